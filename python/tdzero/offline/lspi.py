"""Least-squares policy iteration."""

from collections.abc import Iterator
from dataclasses import KW_ONLY
from typing import Any, ClassVar

import numpy as np

from .._base import checks, linalg
from .._base.checks import Floats, Integers
from .._base.description import description
from ..features import RBF, Features, box
from ..features.fitting import used_columns
from ..values import ActionValues, QTable
from ..values.tabulated import linear_class
from . import _linear
from .batch import Dataset, below_tried
from .fit import BatchMethod, Fit

MAX_DENSE_WEIGHTS = 4096
_DEFAULT_CENTERS = 100
_TIE = 1e-9
"""The share of the largest value that a new action must gain, or rounding could cycle."""
_PLAIN_ITERATIONS = 10
_LARGE_CHANGE = 0.1
"""The share of the largest value by which values must still change to count as oscillating."""
_SMOOTHING = 1 / 150
"""Times the root of the number of rows, so that its effect fades as they grow."""


@description
class LSPI(BatchMethod):
    """Policy iteration on linear values, with each policy evaluated from the data by one solve.

    The weights satisfy `(Σ φ(s, a) (φ(s, a) − gamma · φ(s′, π(s′)))ᵀ + ridge · I) w = Σ φ(s, a) r`.
    Then π becomes greedy, until it stops changing. With features it may cycle instead, which
    `converged` reports. Source: Lagoudakis and Parr (2003), "Least-Squares Policy Iteration".

    Args:
        features: By default a table for finite states, and otherwise about 100 normalised RBFs,
            whose weights are drawn toward their mean if the values still oscillate after 10
            iterations.
        gamma: The discount, in [0, 1].
        iterations: The most policies to evaluate.
        ridge: What is added to the diagonal, so that the equations have one solution.
    """

    features: Features | None = None
    gamma: float = 0.99
    _: KW_ONLY
    iterations: int = 50
    ridge: float = 1e-6

    _checks: ClassVar = {"iterations": checks.count, "ridge": checks.within(0, above=True)}

    def _iterations(self, data: Dataset, seed: int) -> Iterator[Fit]:
        if may_smooth := data.features is None and data.states is None:
            data.features = _default_features(data.here, seed)
        system = _System(data, self.gamma, self.ridge)
        rows = np.arange(len(system.taken))
        futures = np.zeros((len(rows), len(data.actions)))
        changes: list[float] = []
        policy, stable = data.masked(futures).argmax(axis=1), False
        while not stable and len(changes) < self.iterations:
            weights = system.solve(policy)
            earlier, futures = futures, system.values_there(weights)
            changes.append(np.abs(futures - earlier).max(initial=0))
            values, margin = data.masked(futures), _TIE * np.abs(futures).max(initial=0)
            better = values.max(axis=1) > values[rows, policy] + margin
            policy, stable = np.where(better, values.argmax(axis=1), policy), not better.any()
            yield Fit(_values(data, weights, system.used), np.array(changes), stable, seed)
            is_large = changes[-1] > _LARGE_CHANGE * np.abs(futures).max(initial=0)
            if may_smooth and is_large and len(changes) >= _PLAIN_ITERATIONS:
                system.smooth(_SMOOTHING * len(data.taken) ** 0.5)
                may_smooth = False


class _System:
    """The equations of a policy's values, with a block of unknowns for each action."""

    def __init__(self, data: Dataset, gamma: float, ridge: float) -> None:
        self.sparse = data.features is None or data.features._sparse
        self.actions, self.gamma, self.ridge = len(data.actions), gamma, ridge
        if not self.sparse and len(data.features or ()) * self.actions > MAX_DENSE_WEIGHTS:
            raise ValueError(
                f"LSPI takes at most {MAX_DENSE_WEIGHTS:,} dense features times actions: use"
                " fewer, or sparse ones such as Tiles"
            )
        self.per_action = data.features is not None and data.features._per_action
        here, there = (self._inputs(data, s) for s in (data.here, data.there[data.goes_on]))
        here = self._picked(here, data.taken)
        self.used: Any = slice(None)
        if self.sparse:
            (here, there), self.used = used_columns(here, there)
        self.ties = None
        if data.features is not None and self.per_action:
            self.ties = _linear.ties(data.features._shared[self.used], self.actions)
        self.going_on, self.there = here[data.goes_on], there
        self.taken, self.width = data.taken[data.goes_on], here.shape[1]
        self.gram = _linear.products(here, data.taken, here, data.taken, self.actions)
        self.payoffs = _linear.weighted_sum(here, data.taken, data.rewards, self.actions)

    def _inputs(self, data: Dataset, states: Any) -> Any:
        """A row for each state, and all of those for each action if the features depend on it."""
        if not self.per_action:
            return data.inputs(states, sparse=True)
        return _linear.stacked([data.inputs(states, a, sparse=True) for a in range(self.actions)])

    def _picked(self, inputs: Any, actions: Integers) -> Any:
        """Of `_inputs`, the row of each state's action."""
        rows = len(actions)
        return inputs[actions * rows + np.arange(rows)] if self.per_action else inputs

    def values_there(self, weights: Floats) -> Floats:
        """A row of values for each next state."""
        parts = [self.there @ weights] if self.sparse else linalg.products(self.there, weights)
        values: Floats = np.concatenate(parts)
        if not self.per_action:
            return values
        return np.einsum("ana->na", values.reshape(self.actions, -1, self.actions))  # type: ignore[no-any-return]

    def smooth(self, penalty: float) -> None:
        """Penalise the weights' spread, since RBFs that few rows reach extrapolate wildly."""
        size = len(self.payoffs)
        self.gram = self.gram + penalty * (np.eye(size) - 1 / size)

    def solve(self, policy: Integers) -> Floats:
        """The weights, a column an action, of the policy that takes these actions next."""
        there, ties = self._picked(self.there, policy), self.ties
        onward = _linear.products(self.going_on, self.taken, there, policy, self.actions)
        matrix, payoffs = self.gram - self.gamma * onward, self.payoffs
        if ties is not None:
            matrix, payoffs = ties.T @ matrix @ ties, ties.T @ payoffs
        size = len(payoffs)
        if self.sparse:
            from scipy.sparse import identity

            matrix = matrix + self.ridge * identity(size)
            flat = _linear.factored(matrix).solve(payoffs) if size else payoffs
        else:
            flat = linalg.solve(matrix + self.ridge * np.eye(size), payoffs)
        flat = flat if ties is None else ties @ flat
        weights: Floats = flat.reshape(self.actions, self.width).T
        return weights


def _values(data: Dataset, weights: Floats, used: Any) -> ActionValues:
    if data.features is None:
        assert data.states is not None
        assert data.tried is not None
        table = QTable(data.states, data.actions)
        table.values[used] = weights
        table.values[:] = below_tried(table.values, data.tried)
        return data.restricted(table)
    kind = linear_class(data.features)
    linear = kind(data.features, data.actions, states=data.states)
    linear.weights[used] = weights
    return data.restricted(linear)


def _default_features(points: Floats, seed: int) -> Features:
    low, high = points.min(axis=0), points.max(axis=0)
    low, high = box.bounds(low, np.where(high > low, high, low + np.maximum(1, abs(low))))
    side = min(10, round(_DEFAULT_CENTERS ** (1 / len(low))))
    if side ** len(low) <= 2 * _DEFAULT_CENTERS and side > 1:
        return RBF.grid(low, high, side, normalize=True)
    return RBF.random(low, high, _DEFAULT_CENTERS, normalize=True, seed=seed)
