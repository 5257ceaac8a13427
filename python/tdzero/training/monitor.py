"""Snapshots of values and evaluations of policies, taken while runs train."""

import heapq
import itertools
import math
import pickle
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .. import _core
from .._base import checks
from .._base.checks import Floats, Integers
from .._base.saved import Saved
from .._core import training
from ..agents.setup import Setup
from . import statistics

_MAX_SNAPSHOTS = 1_000_000


@dataclass(frozen=True)
class EvaluationCurve(Saved):
    """The evaluations of `result.policy` during training."""

    x: Integers
    """When each was made, in the budget's unit."""
    returns: Floats
    """(runs, evaluations): the mean undiscounted return; NaN where a run had not got that far."""


@dataclass
class Monitor(Saved):
    """When to take snapshots and evaluate, and the results so far.

    Those are keyed by the step or episode at which they were taken, and then by the run's number.
    """

    snapshot_at: tuple[int, ...] = ()
    evaluate_every: int | None = None
    evaluation_episodes: int = 10
    evaluation_steps: int = 1000
    snapshots: dict[int, dict[int, tuple[Any, ...]]] = field(default_factory=dict)
    """The weights, the action masks, and the wrappers' statistics if there are any."""
    returns: dict[int, dict[int, float]] = field(default_factory=dict)

    @classmethod
    def of(cls, snapshots: Any, every: object, episodes: object, steps: object) -> "Monitor":
        if snapshots is not None and (
            isinstance(snapshots, str) or not isinstance(snapshots, Iterable)
        ):
            raise TypeError(f"snapshots must list when to take them, not be {snapshots!r}")
        times = () if snapshots is None else tuple(itertools.islice(snapshots, _MAX_SNAPSHOTS + 1))
        checks.count("the number of snapshots", len(times), 0, _MAX_SNAPSHOTS)
        return cls(
            tuple(sorted({checks.count("each of snapshots", at, 0) for at in times})),
            None if every is None else checks.count("evaluate_every", every),
            checks.count("evaluation_episodes", episodes),
            checks.count("evaluation_steps", steps),
        )

    def checkpoints(self, first: int) -> Iterator[int]:
        """The times of all snapshots and evaluations from `first` on, in order."""
        every = self.evaluate_every
        periodic = (
            () if every is None else itertools.count(-(-max(first, 1) // every) * every, every)
        )
        return heapq.merge((at for at in self.snapshot_at if at >= first), periodic)

    def of_runs(self, numbers: Iterable[int]) -> "Monitor":
        """A copy that has only some runs' results."""
        kept = list(numbers)

        def chosen(taken: dict[int, dict[int, Any]]) -> dict[int, dict[int, Any]]:
            return {at: {n: runs[n] for n in kept if n in runs} for at, runs in taken.items()}

        return replace(self, snapshots=chosen(self.snapshots), returns=chosen(self.returns))

    def ensure_memory(self, runs: training.Runs, count: int, total: int) -> None:
        """`total` is the budget of all `count` runs together."""
        size = len(pickle.dumps(runs.snapshot(0), protocol=5)) if self.snapshot_at else 0
        needed = count * len(self.snapshot_at) * (size + 300.0)
        needed += 100.0 * total / (self.evaluate_every or math.inf)
        _core.ensure_memory(needed, "these snapshots and evaluations", "take fewer, or lower runs")

    def evaluates_at(self, at: int) -> bool:
        return at > 0 and self.evaluate_every is not None and at % self.evaluate_every == 0

    def evaluation(self, numbers: list[int]) -> EvaluationCurve:
        x = sorted(self.returns)
        returns = [[self.returns[at].get(number, math.nan) for at in x] for number in numbers]
        return EvaluationCurve(
            np.array(x, np.int64), np.array(returns).reshape(len(numbers), len(x))
        )

    def values(self, setup: Setup, number: int) -> dict[int, Any]:
        taken = (
            (at, runs[number]) for at, runs in sorted(self.snapshots.items()) if number in runs
        )
        return {
            at: statistics.attach(setup.learned(weights.copy(), allowed), dict(*learned))
            for at, (weights, allowed, *learned) in taken
        }
