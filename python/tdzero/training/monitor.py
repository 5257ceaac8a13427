"""Snapshots of values and evaluations of policies, taken while runs train."""

import bisect
import heapq
import itertools
import math
import pickle
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np

from .. import _core
from .._base import checks
from .._base.checks import Booleans, Floats, Integers
from .._base.labels import Labels
from .._base.saved import Saved
from .._core import training
from ..agents.setup import Parts, Setup
from ..environment import Environment
from ..models import MDP
from ..values import QTable
from . import statistics

_MAX_SNAPSHOTS = 1_000_000
_EXACT_OUTCOMES = 100_000
"""A model of up to so many outcomes is evaluated exactly by default."""
_NOT_EXACT = (
    "no exact evaluation was made: that needs a finite model, and for one of over"
    f" {_EXACT_OUTCOMES:,} outcomes evaluate_exactly=True"
)

_RESULTS = ("snapshots", "returns", "gap", "value_error")

Taken = dict[int, dict[int, Any]]
"""By the step or episode at which it was taken, and then by the run's number."""


@dataclass(frozen=True)
class EvaluationCurve(Saved):
    """The evaluations of `result.policy` during training."""

    x: Integers
    """When each was made, in the budget's unit."""
    returns: Floats
    """(runs, evaluations): the mean undiscounted return; NaN where a run had not got that far."""
    _exact: dict[str, Floats | str] | None = field(default=None, repr=False)
    """Each exact curve, or why there is none."""

    _saved_as: ClassVar = {"_exact": "exact"}

    @property
    def gap(self) -> Floats:
        """(runs, evaluations): `result.gap()` as it was at each."""
        return self._exact_curve("gap")

    @property
    def value_error(self) -> Floats:
        """(runs, evaluations): `result.value_error()` as it was at each."""
        return self._exact_curve("value_error")

    def _exact_curve(self, name: str) -> Floats:
        if isinstance(curve := (self._exact or {}).get(name, _NOT_EXACT), str):
            raise ValueError(curve)
        return curve


@dataclass
class Monitor(Saved):
    """When to take snapshots and evaluate, and the results so far.

    Copies share the results of each time, so those are replaced and never changed.
    """

    snapshot_at: tuple[int, ...] = ()
    evaluate_every: int | None = None
    evaluation_episodes: int = 10
    evaluation_steps: int = 1000
    evaluate_exactly: bool | None = None
    evaluation_env: Environment | None = None
    """Where to evaluate, if not where the runs train."""
    lost_env: str | None = None
    """The name of such an environment, if a file could not keep its code."""
    snapshots: Taken = field(default_factory=dict)
    """The weights, the action masks, and the wrappers' statistics if there are any."""
    returns: Taken = field(default_factory=dict)
    gap: Taken = field(default_factory=dict)
    value_error: Taken = field(default_factory=dict)
    refusals: dict[str, str] = field(default_factory=dict)
    """Why an exact measure could not be taken, by its name."""

    _pickled_only = ("evaluation_code",)

    @classmethod
    def of(
        cls, snapshots: Any, every: object, episodes: object, steps: object, exactly: object
    ) -> "Monitor":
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
            None if exactly is None else checks.flag("evaluate_exactly", exactly),
        )

    def checkpoints(self, first: int) -> Iterator[int]:
        """The times of all snapshots and evaluations from `first` on, in order."""
        every = self.evaluate_every
        periodic = (
            () if every is None else itertools.count(-(-max(first, 1) // every) * every, every)
        )
        later = range(bisect.bisect_left(self.snapshot_at, first), len(self.snapshot_at))
        return heapq.merge((self.snapshot_at[place] for place in later), periodic)

    def copy(self, numbers: Iterable[int] | None = None) -> "Monitor":
        """A copy with the results of some runs, or by default of all."""
        kept = None if numbers is None else list(numbers)

        def chosen(taken: Taken) -> Taken:
            if kept is None:
                return taken.copy()
            return {at: {n: runs[n] for n in kept if n in runs} for at, runs in taken.items()}

        results: dict[str, Any] = {name: chosen(getattr(self, name)) for name in _RESULTS}
        return replace(self, refusals=self.refusals.copy(), **results)

    def add(self, name: str, at: int, found: dict[int, Any]) -> None:
        """Keep some runs' results of the kind `name`."""
        taken = getattr(self, name)
        taken[at] = taken.get(at, {}) | found

    def merge(self, other: "Monitor") -> None:
        """Keep what a copy has recorded since."""
        self.refusals |= other.refusals
        for name in _RESULTS:
            for at, found in getattr(other, name).items():
                if not found.keys() <= getattr(self, name).get(at, {}).keys():
                    self.add(name, at, found)

    def ensure_memory(self, runs: training.Runs, count: int, total: int) -> None:
        """`total` is the budget of all `count` runs together."""
        size = len(pickle.dumps(runs.snapshot(0), protocol=5)) if self.snapshot_at else 0
        needed = count * len(self.snapshot_at) * (size + 300.0)
        needed += 300.0 * total / (self.evaluate_every or math.inf)
        _core.ensure_memory(needed, "these snapshots and evaluations", "take fewer, or lower runs")

    def takes_snapshot_at(self, at: int) -> bool:
        place = bisect.bisect_left(self.snapshot_at, at)
        return self.snapshot_at[place : place + 1] == (at,)

    def is_exact_on(self, env: Environment) -> bool:
        if self.evaluate_exactly is not None:
            return self.evaluate_exactly
        return isinstance(env, MDP) and env._model.outcome_count <= _EXACT_OUTCOMES

    def evaluates_at(self, at: int) -> bool:
        return at > 0 and self.evaluate_every is not None and at % self.evaluate_every == 0

    def evaluation(self, numbers: list[int]) -> EvaluationCurve:
        x = sorted(self.returns)

        def curve(taken: Taken) -> Floats:
            rows = [[taken.get(at, {}).get(number, math.nan) for at in x] for number in numbers]
            return np.array(rows).reshape(len(numbers), len(x))

        exact = {"gap": self.gap, "value_error": self.value_error}
        curves: dict[str, Floats | str] = {k: curve(v) for k, v in exact.items() if v or not x}
        return EvaluationCurve(np.array(x, np.int64), curve(self.returns), curves | self.refusals)

    def values(self, setup: Setup, number: int) -> dict[int, Any]:
        taken = (
            (at, runs[number]) for at, runs in sorted(self.snapshots.items()) if number in runs
        )
        return {
            at: statistics.attach(_learned(setup, weights, allowed), dict(*learned))
            for at, (weights, allowed, *learned) in taken
        }

    def _saved_state(self) -> dict[str, Any]:
        state, env = super()._saved_state(), self.evaluation_env
        if env is not None and env._holds_code:
            state |= {"evaluation_env": None, "evaluation_code": env, "lost_env": repr(env)}
        return state

    def _set_saved_state(self, state: dict[str, Any]) -> None:
        code = state.pop("evaluation_code", None)
        vars(self).update(vars(Monitor()) | state)
        if code is not None:
            self.evaluation_env, self.lost_env = code, None


def _learned(setup: Setup, parts: Parts, allowed: Booleans) -> Any:
    """A snapshot's values. One from before a maze opened more cells has only the earlier ones."""
    values = setup.learned(parts.copy(), allowed)
    table = getattr(values, "_column", values)
    if type(table) is QTable and len(table.values) < len(table.states):
        table.states = Labels("state", itertools.islice(table.states, len(table.values)))
    return values
