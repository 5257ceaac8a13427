"""Tries each mutant of target/mutation on the tests that reach it. Carries on where it stopped."""

import argparse
import ctypes
import gc
import importlib
import json
import mmap
import os
import random
import re
import resource
import signal
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest
from _pytest.runner import runtestprotocol
from hypothesis import Phase, given, settings, strategies

ROOT = Path(__file__).resolve().parents[2]
COPY = ROOT / "target" / "mutation"
PROGRESS = COPY / "progress.json"
TESTS = ["agents", "training", "ppo", "planning", "bandits", "offline"]
MEMORY = 8 << 30


def forked(work: Callable[[], bool]) -> tuple[str, float]:
    """How `work` ends in a process of its own, and the processor time that it takes."""
    if not (child := os.fork()):
        try:
            resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
            os._exit(0 if work() else 1)
        finally:
            os._exit(1)
    _, status, usage = os.wait4(child, 0)
    endings = {0: "passed", -signal.SIGPROF: "timed out", -signal.SIGALRM: "timed out"}
    return endings.get(os.waitstatus_to_exitcode(status), "caught"), usage.ru_utime + usage.ru_stime


def passes(item: pytest.Item, seconds: float) -> bool:
    signal.setitimer(signal.ITIMER_PROF, seconds)
    signal.alarm(int(10 * seconds) + 10)
    return not any(report.failed for report in runtestprotocol(item, log=False))


def kinds(mutant: dict[str, Any], test: str) -> list[tuple[str, str]]:
    """The groups, widest first, whose record says how likely this test is to catch this mutant."""
    file, family = mutant["name"].split(":")[0], test.split("[")[0]
    return [(file.split("/")[0], family), (file, family), (file, test), (str(mutant["site"]), test)]


class Campaign:
    """A pytest plugin that takes the place of its loop over the tests."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.deadline = options, time.monotonic() + options.seconds
        self.mutants = json.loads((COPY / "mutants.json").read_text())
        saved = json.loads(PROGRESS.read_text()) if PROGRESS.exists() else [{}, {}]
        self.tests: dict[str, dict[str, Any]] = saved[0]
        self.trials: dict[str, dict[str, Any]] = saved[1]
        self.tried: Counter[tuple[str, str]] = Counter()
        self.lethal: Counter[tuple[str, str]] = Counter()
        for mutant in self.mutants:
            trial = self.trials.setdefault(str(mutant["number"]), {"passed": []})
            self.learn(mutant, trial["passed"], trial.get("by"))
        sys.path.insert(0, str(COPY / "python"))
        core = ctypes.CDLL(importlib.import_module("tdzero._core").__file__)
        self.active = ctypes.c_size_t.in_dll(core, "ACTIVE_MUTANT")
        self.reached = (ctypes.c_char * len(self.mutants)).in_dll(core, "REACHED_SITES")
        self.shared = mmap.mmap(-1, len(self.mutants))

    def learn(self, mutant: dict[str, Any], passed: list[str], killer: str | None) -> None:
        self.tried.update(key for test in passed for key in kinds(mutant, test))
        if killer:
            self.tried.update(kinds(mutant, killer))
            self.lethal.update(kinds(mutant, killer))

    def pytest_collection(self) -> None:
        settings.register_profile("mutants", settings(), phases=[Phase.explicit, Phase.generate])
        settings.load_profile("mutants")

    @pytest.hookimpl(tryfirst=True, wrapper=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Any:
        # Describing a failure takes longer than finding it.
        if call.excinfo and not call.excinfo.errisinstance(pytest.skip.Exception):
            os._exit(1)
        return (yield)

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        items = {item.nodeid: item for item in session.items}
        # Hypothesis sets itself up on first use, which no fork should have to repeat.
        given(strategies.floats(), strategies.integers())(lambda x, n: None)()
        gc.freeze()
        self.tests = {name: test for name, test in self.tests.items() if name in items}
        for trial in self.trials.values():
            if "by" in trial and trial["by"] not in items:
                del trial["by"], trial["ending"]
        self.unmeasured = [name for name in items if name not in self.tests]
        try:
            for name in list(self.unmeasured):
                if re.search(self.options.tests, name) and time.monotonic() < self.deadline:
                    self.tests[name] = self.measure(items[name])
                    self.unmeasured.remove(name)
            # Shuffled, so that a run that is cut short has tried a fair sample.
            for mutant in random.Random(0).sample(self.mutants, len(self.mutants)):
                wanted = re.search(self.options.only, mutant["name"])
                if wanted and time.monotonic() < self.deadline:
                    self.attack(mutant, items)
        finally:
            PROGRESS.write_text(json.dumps([self.tests, self.trials]))
        return True

    def measure(self, item: pytest.Item) -> dict[str, Any]:
        """What a test costs and reaches with no mutant active."""

        def work() -> bool:
            self.reached.raw = bytes(len(self.mutants))
            passed = passes(item, 60)
            self.shared[:] = self.reached.raw
            return passed

        ending, seconds = forked(work)
        if ending != "passed":
            print(f"{item.nodeid} fails without a mutant, and is left out")
        sites = "".join("01"[flag * (ending == "passed")] for flag in self.shared[:])
        return {"seconds": seconds, "sites": sites}

    def untried(self, mutant: dict[str, Any]) -> list[str]:
        passed = set(self.trials[str(mutant["number"])]["passed"])
        reaching = (name for name, t in self.tests.items() if t["sites"][mutant["site"]] == "1")
        return [name for name in reaching if name not in passed]

    def attack(self, mutant: dict[str, Any], items: dict[str, pytest.Item]) -> None:
        trial = self.trials[str(mutant["number"])]
        if mutant["site"] is None or "by" in trial:
            return

        def cost(name: str) -> float:
            return float(self.tests[name]["seconds"]) if name in self.tests else 0.0

        def cost_of_a_catch(name: str) -> float:
            chance = 0.3
            for key in kinds(mutant, name):
                chance = (self.lethal[key] + chance) / (self.tried[key] + 1)
            # Quick tests are also the weakest, so they do not go first for their speed alone.
            return (cost(name) + 0.2) / chance

        chosen, spent = [], sum(map(cost, trial["passed"]))
        for name in sorted(self.untried(mutant), key=cost_of_a_catch):
            if spent < self.options.effort and re.search(self.options.tests, name):
                chosen.append(name)
                spent += cost(name)

        def work() -> bool:
            self.active.value = mutant["number"]
            for place, name in enumerate(chosen):
                self.shared[:4] = place.to_bytes(4)
                if not passes(items[name], 0.5 + 4 * cost(name)):
                    return False
            return True

        if chosen:
            self.shared[:4] = bytes(4)
            ending, _ = forked(work)
            if ending != "passed":
                place = int.from_bytes(self.shared[:4])
                trial |= {"ending": ending, "by": chosen[place]}
                del chosen[place:]
            trial["passed"] += chosen
            self.learn(mutant, chosen, trial.get("by"))

    def verdict(self, mutant: dict[str, Any]) -> str:
        trial = self.trials[str(mutant["number"])]
        if mutant["site"] is None:
            return "unviable"
        if "ending" in trial:
            return str(trial["ending"])
        if not trial["passed"] and (self.unmeasured or self.untried(mutant)):
            return "untried"
        return "unfinished" if self.unmeasured or self.untried(mutant) else "surviving"

    def report(self) -> None:
        verdicts = {mutant["name"]: self.verdict(mutant) for mutant in self.mutants}
        (COPY / "verdicts.txt").write_text("".join(f"{v}: {n}\n" for n, v in verdicts.items()))
        by_area: defaultdict[Path, Counter[str]] = defaultdict(Counter)
        for name, verdict in verdicts.items():
            by_area[Path(name.split(":")[0]).parent][verdict] += 1
        for area, counts in sorted(by_area.items()):
            print(f"{area!s:28}", ", ".join(f"{n} {v}" for v, n in sorted(counts.items())))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add, never = parser.add_argument, float("inf")
    add("--only", default="", help="a pattern for the names of the mutants to try")
    add("--tests", default="", help="a pattern for the names of the tests to try them on")
    add("--effort", type=float, default=never, help="the seconds of tests to give each, in all")
    add("--seconds", type=float, default=never, help="when to start no more mutants")
    campaign = Campaign(parser.parse_args())
    paths = [str(ROOT / "tests" / name) for name in TESTS]
    if pytest.main(["-qq", "--assert=plain", "-p", "no:cacheprovider", *paths], plugins=[campaign]):
        sys.exit(1)
    campaign.report()


if __name__ == "__main__":
    main()
