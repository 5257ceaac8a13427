"""What every setting of a sweep shares, and how a piece of the sweep is played."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np

from .._base import checks
from .._base.checks import Floats
from .._base.copies.generators import StateSwitcher
from .._core import training
from ..agents.setup import fitted, seen_by
from ..bandits import rules, simulate
from ..environment import Environment
from ..training import statistics
from ..training.instances import Instances, Paused
from ..training.result import finished_run
from .settings import Setting, describe_run, naming_errors
from .status import FINISHED, WAITING, spent_budget

_MEASURES = ("returns", "lengths", "terminated", "reward_rate")
_BYTES_AT_ONCE = 16e6
"""About the most memory for one call of the engine: initial values, and runs kept for metrics."""
_POINTS = 1000
_KEPT_CURVE_BYTES = 150.0 * _POINTS


class Block(NamedTuple):
    """Consecutive runs of one setting."""

    setting: Setting
    runs: range


class Outcome(NamedTuple):
    """The status of some runs, and a row of metrics for each."""

    status: np.ndarray[Any, np.dtype[np.uint8]]
    values: Floats

    @classmethod
    def blank(cls, runs: int, metrics: int) -> "Outcome":
        return cls(np.full(runs, WAITING, np.uint8), np.full((runs, metrics), np.nan))

    def part(self, start: int, stop: int) -> "Outcome":
        return Outcome(self.status[start:stop], self.values[start:stop])

    def fill(self, rows: range, source: "Outcome") -> None:
        place = self.part(rows.start, rows.stop)
        place.values[:], place.status[:] = source.values, source.status


_Group: TypeAlias = list[tuple[Block, training.LearnerFactory]]
"""The runs of one call of the engine."""


@dataclass(frozen=True)
class Study(ABC):
    """The environment, budget and seed that all settings share."""

    env: Any
    unit: str
    length: int
    seed: int

    min_piece: ClassVar[int] = 1
    """Fewer runs than this are played less efficiently."""
    built_in: ClassVar[tuple[str, ...]]
    """The metrics that every sweep of this kind has."""

    @property
    @abstractmethod
    def options(self) -> tuple[str, ...]:
        """What may be swept without being a field of the agent."""

    @property
    def metrics(self) -> tuple[str, ...]:
        """The columns of an outcome."""
        return self.built_in

    @abstractmethod
    def check(self, setting: Setting) -> None:
        """Raise if the setting does not suit the environment."""

    @abstractmethod
    def play(
        self, blocks: Sequence[Block], out: Outcome, threads: int, report: Callable[[int], None]
    ) -> None:
        """Fill `out` as runs finish, and tell `report` how many have."""

    def outcome_of(self, blocks: Sequence[Block], threads: int) -> Outcome:
        out = Outcome.blank(sum(len(block.runs) for block in blocks), len(self.metrics))
        self.play(blocks, out, threads, lambda done: None)
        return out


@dataclass(frozen=True)
class AgentStudy(Study):
    env: Environment
    episode_cap: int
    custom: Mapping[str, Callable[[Any], Any]]

    built_in: ClassVar = (*_MEASURES, *(f"final_{name}" for name in _MEASURES))

    @property
    def metrics(self) -> tuple[str, ...]:
        return (*self.built_in, *self.custom)

    @property
    def options(self) -> tuple[str, ...]:
        names = getattr(self.env, "params", None) or ()
        return tuple(f"{owner}params.{name}" for name in names for owner in ("env.", ""))

    def check(self, setting: Setting) -> None:
        fitted(setting.agent, self._with(setting.options).env)

    def outcome_of(self, blocks: Sequence[Block], threads: int) -> Outcome:
        # Threads share the global generators, from which any library that Python calls may draw.
        with nullcontext() if self.env._template() is None else StateSwitcher.lock:
            return super().outcome_of(blocks, threads)

    def _with(self, options: dict[str, Any]) -> "AgentStudy":
        """The same, with these values for some of its simulator's params."""
        changes = {name.rpartition(".")[2]: value for name, value in options.items()}
        simulator: Any = self.env
        return replace(self, env=simulator._with_params(changes)) if changes else self

    def play(
        self, blocks: Sequence[Block], out: Outcome, threads: int, report: Callable[[int], None]
    ) -> None:
        def values(block: Block) -> list[tuple[str, int]]:
            return [(name, id(value)) for name, value in block.setting.options.items()]

        done = 0
        for alike in (list(group) for _, group in itertools.groupby(blocks, values)):
            part = out.part(done, done + sum(len(block.runs) for block in alike))
            study = self._with(alike[0].setting.options)
            study._play(alike, part, threads, lambda more: report(done + more))  # noqa: B023
            done += len(part.status)

    def _play(
        self, blocks: Sequence[Block], out: Outcome, threads: int, report: Callable[[int], None]
    ) -> None:
        plan = {"seed": self.seed, "unit": self.unit, "length": self.length}
        plan |= {"last": -(-self.length // 10), "cap": self.episode_cap}
        plan |= {"keep": _POINTS if self.custom else None}
        done = 0
        for envs, instances, group in self._groups(blocks, threads):
            specs = [(learners, block.runs.start, len(block.runs)) for block, learners in group]
            with instances or nullcontext():
                status, means, saved, error = training.sweep(
                    envs,
                    specs,
                    plan,
                    threads,
                    lambda more: report(done + more),  # noqa: B023
                )
                paused = instances.pause() if instances and saved else None
            part, finished = out.part(done, done + len(status)), spent_budget(status)
            part.values[finished, : len(self.built_in)] = means.reshape(len(status), -1)[finished]
            part.status[:] = np.where(finished, WAITING, status) if self.custom else status
            if error is not None:
                if isinstance(error, Exception):
                    run = describe_run(*_each_run(group)[np.argmax(status == WAITING)])
                    error.add_note(f"The first run that did not finish is {run}.")
                raise error
            if self.custom:
                runs = _each_run(group)
                for position, state in zip(np.flatnonzero(finished), saved, strict=True):
                    scores = self._measure(*runs[position], state, paused)
                    part.values[position, len(self.built_in) :] = scores
                    part.status[position] = status[position]
            done += len(status)
            report(done)

    def _groups(
        self, blocks: Sequence[Block], threads: int
    ) -> Iterator[tuple[training.EnvFactory, Instances | None, _Group]]:
        """As many runs at a time as fit in a little memory, with their environments."""
        template = self.env._template()
        shared: Any = None
        group: _Group = []
        held, count = 0.0, 0
        for block in blocks:
            env = seen_by(block.setting.agent, self.env)
            if template is not None or env._mapping:
                if group:
                    yield shared, None, group
                    group, held, count = [], 0.0, 0
                learned = statistics.of_agent(block.setting.agent)
                plan = {"seed": self.seed, "copies": fitted(block.setting.agent, self.env).copies}
                for run in block.runs:
                    with Instances(env, plan, [run], None, learned, template) as instances:
                        one, own = Block(block.setting, range(run, run + 1)), instances.env_factory
                        yield own, instances, [(one, self._learner_factory(block.setting, own))]
                continue
            envs = shared = shared or env._env_factory(None)
            learners = self._learner_factory(block.setting, envs)
            size = training.learner_bytes(learners) + _KEPT_CURVE_BYTES * bool(self.custom)
            parts = [block]
            if self.custom:
                parts = [Block(block.setting, range(run, run + 1)) for run in block.runs]
            for part in parts:
                group.append((part, learners))
                held, count = held + size, count + len(part.runs)
                if held > _BYTES_AT_ONCE and count >= threads:
                    yield envs, None, group
                    group, held, count = [], 0.0, 0
        if group:
            yield shared, None, group

    def _learner_factory(
        self, setting: Setting, envs: training.EnvFactory
    ) -> training.LearnerFactory:
        with naming_errors(setting.parameters):
            return fitted(setting.agent, self.env).start(envs)

    def _measure(
        self, setting: Setting, run: int, state: bytes, paused: list[Paused] | None
    ) -> list[float]:
        plan = {"seed": self.seed, "evaluation": False, "unit": self.unit}
        setup = fitted(setting.agent, self.env)
        plan |= {"points": _POINTS, "record": False, "copies": setup.copies}
        result = finished_run(setup, plan, run, state, paused)
        try:
            return [_score(name, metric(result)) for name, metric in self.custom.items()]
        except Exception as error:
            error.add_note(f"This happened in a metric of {describe_run(setting, run)}.")
            raise


class BanditStudy(Study):
    options = ("alpha", "init")
    min_piece = 64
    built_in = ("reward", "regret")

    def check(self, setting: Setting) -> None:
        alpha, init = map(setting.options.get, self.options)
        rules.spec(setting.agent, self.env._setting(), alpha, init)

    def play(
        self, blocks: Sequence[Block], out: Outcome, threads: int, report: Callable[[int], None]
    ) -> None:
        done = 0
        for setting, runs in blocks:
            size = {"steps": self.length, "runs": len(runs), "first_run": runs.start, "points": 1}
            how = {"seed": self.seed, "threads": threads, "progress": False}
            curves = simulate(setting.agent, self.env, **size, **how, **setting.options)  # type: ignore[arg-type]
            part = out.part(done, done + len(runs))
            part.values[:, 0] = curves.total_reward / self.length
            part.values[:, 1] = curves.total_regret
            part.status[:] = FINISHED
            done += len(runs)
            report(done)


def _each_run(group: _Group) -> list[tuple[Setting, int]]:
    return [(block.setting, run) for block, _ in group for run in block.runs]


def _score(name: str, value: object) -> float:
    array = checks.floats(f"the metric {name!r}", value, finite=False)
    if array.size != 1:
        raise ValueError(f"the metric {name!r} must give one number, not shape {array.shape}")
    return float(array.item())
