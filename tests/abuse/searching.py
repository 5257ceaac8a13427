"""Runs Hypothesis searches where an abort or a hang can be seen: in a child with a memory cap.

A test file that calls `main` can also be run by hand, with `tests` on the path:
`python FILE EXAMPLES SEED [PATTERN]` sets the length of each search whose name matches.
"""

import contextlib
import faulthandler
import gc
import os
import random
import re
import signal
import subprocess
import sys
import tempfile
import traceback
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import hypothesis
import pytest

MEMORY_CAP = 3 * 2**30
PATIENCE = 0.2
"""The seconds after which a call gets Ctrl-C."""
HANG = 20

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux obeys the memory cap")


class Search(NamedTuple):
    attempt: Callable
    """Tries one case, and raises on a fault."""
    strategy: hypothesis.strategies.SearchStrategy
    """Draws cases that change several things."""
    singles: Iterable
    """Every case that changes one thing. A long search tries them all, and a short one some."""


def faults_of(file, examples):
    """What the searches of a test file find. A thorough profile searches afresh and for longer."""
    seeded = hypothesis.settings().derandomize
    arguments = (examples, 0) if seeded else (20 * examples, int.from_bytes(os.urandom(4)))
    paths = [str(Path(__file__).parents[1]), *sys.path]
    variables = os.environ | {"PYTHONPATH": os.pathsep.join(paths), "OPENBLAS_NUM_THREADS": "1"}
    variables.pop("RUST_BACKTRACE", None)
    command = [sys.executable, file, *map(str, arguments)]
    done = subprocess.run(command, env=variables, capture_output=True, text=True)
    lines = done.stdout.splitlines()
    assert done.returncode == 0, f"{lines[-1:]}\n{done.stderr[-2000:]}"
    assert len(lines) > 20 * examples
    return [line for line in lines if line.startswith("fault")]


def main(make_searches):
    """`make_searches()` gives each `Search` by name."""
    import resource

    examples, seed, pattern = int(sys.argv[1]), sys.argv[2], "".join(sys.argv[3:])
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGALRM, _interrupt)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        chosen = {name: x for name, x in make_searches().items() if re.match(pattern, name)}
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
        gc.freeze()
        for name, search in chosen.items():
            _run(name, search, examples, seed)


def _run(name, search, examples, seed):
    reported = set()

    def attempt(case):
        shown = " ".join(repr(case).split())[:300]
        # Should the process die or hang, this is the last thing that it said.
        print(f"trying {name} on {shown}", flush=True)
        faulthandler.dump_traceback_later(HANG, exit=True)
        try:
            try:
                signal.setitimer(signal.ITIMER_REAL, PATIENCE, PATIENCE)
                search.attempt(case)
            finally:
                signal.setitimer(signal.ITIMER_REAL, 0)
        except BaseException as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            where = f"{Path(place.filename).name}:{place.lineno}"
            if not _interrupted(error) and where not in reported:
                reported.add(where)
                print(f"fault in {name} on {shown}: {error!r:.200} at {where}")

    singles = list(search.singles)
    for case in random.Random(seed).sample(singles, min(len(singles), 3 * examples)):
        attempt(case)
    settings = hypothesis.settings(
        max_examples=examples,
        deadline=None,
        database=None,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    given = hypothesis.given(search.strategy)
    hypothesis.seed(f"{name} {seed}")(settings(given(attempt)))()


def _interrupt(number, frame):
    """Ctrl-C, except inside what it could leave broken for the tries that follow."""
    files = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(frame))
    if not any(re.search("importlib|matplotlib|numba|junkdrawer", file) for file in files):
        raise KeyboardInterrupt


def _interrupted(error):
    return isinstance(error, KeyboardInterrupt) or (error and _interrupted(error.__context__))
