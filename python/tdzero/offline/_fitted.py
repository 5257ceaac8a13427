"""Fitted Q evaluation on linear values, whose fixed point one system of equations gives."""

import math
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np

from .. import _core
from .._base import intervals
from .._base.checks import Booleans, Floats
from .._base.intervals import Range
from .._base.labels import Labels
from ..bandits import Estimate
from ..features import RBF, Features
from ..features.domain import Domain
from . import _linear
from ._steps import Steps, range_of

_RIDGE = 1e-6
"""The ridge penalty, relative to the mean diagonal of the features' Gram matrix."""
_MAX_CENTERS = 150
_MAX_FACTORED = 2000
"""Factors of larger sparse systems may fill in, so those are iterated first."""
_NUMBERS_AT_ONCE = 2**21


class OneHot:
    """One feature for each finite state."""

    def __init__(self, size: int) -> None:
        self.size = size

    def matrices(self, steps: Steps) -> Iterator[tuple[Steps, Any, Any]]:
        here, there = (_linear.one_hot(s, self.size) for s in (steps.states, steps.next_states))
        yield steps, here, there

    def weigh(self, states: Any, weights: Floats) -> Floats:
        values: Floats = weights[states]
        return values


class FeatureEncoding:
    """Features of points, or of finite states that lie at the given `points`."""

    def __init__(self, features: Features, points: Floats | None = None) -> None:
        self.features, self.points, self.size = features, points, len(features)

    def matrices(self, steps: Steps) -> Iterator[tuple[Steps, Any, Any]]:
        """The steps in pieces, with the features of their states and next states."""
        length = _NUMBERS_AT_ONCE // (16 if self.features._sparse else self.size) + 1
        for first in range(0, len(steps), length):
            piece = steps[first : first + length]
            here, there = (self._located(s) for s in (piece.states, piece.next_states))
            yield piece, self.features._matrix(here), self.features._matrix(there)

    def weigh(self, states: Any, weights: Floats) -> Floats:
        """`features @ weights`."""
        return self.features._weigh(self._located(states).reshape(-1), weights)

    def _located(self, states: Any) -> Any:
        return states if self.points is None else self.points[states]


Encoding: TypeAlias = OneHot | FeatureEncoding


def encodings(steps: Steps, states: Labels | None, features: Features | None) -> list[Encoding]:
    """The encoding to fit, and then any coarser one that shows how much the choice matters."""
    if features is None:
        return _default_rbfs(steps.states) if states is None else [OneHot(len(states))]
    features = features._on(Domain.of_data(None, states, steps.states))
    if states is not None:
        return [FeatureEncoding(features, features._coordinates(states).reshape(len(states), -1))]
    features._check_continuous()
    features._points(steps.states[:1], "the states")
    return [FeatureEncoding(features)]


def estimate(
    fits: list["FittedValues"], at: Steps, shares: Floats, confidence: float
) -> tuple[Estimate, float]:
    """The first fit's estimate, widened by how far any other is from it."""
    (value, low, high, se), unseen = fits[0].estimate(at, shares, confidence)
    gap = max(abs(float(shares @ fit.v(at.states, at.policy)) - value) for fit in fits)
    extent = fits[0].extent
    low, high = max(low - gap, extent.floor), min(high + gap, extent.ceiling)
    return Estimate(value, low, high, se), unseen


def _default_rbfs(points: Floats) -> list[Encoding]:
    """Normalised RBFs around some of the points, and around a third as many."""
    spread = np.where(np.ptp(points, axis=0) > 0, points.std(axis=0), 1.0)
    rng, count = np.random.default_rng(0), min(_MAX_CENTERS, 4 + math.isqrt(len(points)) // 2)
    candidates = points[rng.permutation(len(points))[: 10 * count]]
    centers: list[Floats] = []
    gaps: list[float] = []
    nearest = np.full(len(candidates), np.inf)
    # Each centre is the candidate furthest from those before it, so that any first few are spread.
    while len(centers) < count and nearest.max() > 0:
        centers.append(candidates[nearest.argmax()])
        nearest = np.minimum(nearest, np.linalg.norm((candidates - centers[-1]) / spread, axis=1))
        gaps.append(nearest.max() or (gaps[-1] / 2 if gaps else 1.0))
    sizes = len(centers), (len(centers) + 2) // 3
    return [FeatureEncoding(RBF(np.array(centers[:n]), gaps[n - 1] * spread, True)) for n in sizes]


class FittedValues:
    """The Q that regression on `r + gamma · Σ π(a′ | s′) Q(s′, a′)` leaves unchanged.

    Where the steps say nothing, Q is `default`.
    """

    def __init__(
        self, steps: Steps, encoding: Encoding, gamma: float, default: float, extent: Range
    ) -> None:
        from scipy.sparse import csr_array

        self.encoding, self.gamma, self.default, self.extent = encoding, gamma, default, extent
        self.shape = steps.policy.shape[1], encoding.size
        if gamma == 1 and isinstance(encoding, OneHot):
            steps = steps[_can_end(steps, encoding.size)]
        self.steps, size = steps, math.prod(self.shape)
        _core.ensure_memory(64.0 * size, "the fitted values", "use fewer features or states")
        gram: Any = 0 if len(steps) else csr_array((size, size))
        onward, payoffs = 0 * gram, np.zeros(size)
        for piece, here, there in encoding.matrices(steps) if len(steps) else ():
            gram += _linear.products(here, piece.actions, here, piece.actions, self.shape[0])
            onward += _expected_products(here, there, piece)
            excess = piece.rewards + default * (gamma * ~piece.terminated - 1)
            payoffs += _linear.weighted_sum(here, piece.actions, excess, self.shape[0])
        self.counts: Floats = gram.diagonal()
        ridge = 0.0 if isinstance(encoding, OneHot) else _RIDGE * self.counts.mean()
        self._solve = _solver(gram - gamma * onward, np.where(self.counts > 0, ridge, 1.0))
        self.weights = self._solve(payoffs, False).reshape(self.shape).T

    def q(self, states: Any) -> Floats:
        return self.default + self.encoding.weigh(states, self.weights)

    def v(self, states: Any, policy: Floats) -> Floats:
        values: Floats = (self.q(states) * policy).sum(axis=1)
        return values

    def estimate(self, at: Steps, shares: Floats, confidence: float) -> tuple[Estimate, float]:
        """The weighted mean value of the states of `at`, and the share of it that is a default.

        Its error is, to first order, a weighted sum of the TD errors of the log.
        """
        steps, extent, values = self.steps, self.extent, self.v(at.states, at.policy)
        value, wanted, total = float(shares @ values), np.zeros(self.shape), 0.0
        first = 0
        for piece, here, _ in self.encoding.matrices(at):
            own = shares[first : first + len(piece)]
            wanted += (here.T @ (piece.policy * own[:, None])).T
            first, total = first + len(piece), total + own @ (abs(here) @ np.ones(self.shape[1]))
        adjoint = self._solve(wanted.ravel(), True)
        unseen = min(1.0, abs(adjoint[self.counts == 0]).sum() / total) if total else 1.0
        unseen = unseen if unseen > 1e-9 else 0.0
        if not len(steps):
            return Estimate(value, extent.floor, extent.ceiling, math.nan), unseen

        taken = np.arange(len(steps)), steps.actions
        leverage = self.encoding.weigh(steps.states, adjoint.reshape(self.shape).T)[taken]
        targets = steps.rewards + self.gamma * self.v(steps.next_states, steps.next_policy)
        errors = targets - self.q(steps.states)[taken]
        terms, spread = leverage * self._unbiased(errors), shares * (values - value)
        episodes = np.bincount(np.r_[steps.episodes, at.episodes], np.r_[leverage * errors, spread])
        variance = max(terms @ terms + spread @ spread, episodes @ episodes)
        se = math.sqrt(variance * steps.variance_factor)
        se = se if se > 1e-12 * abs(value) else 0.0

        # The interval allows for one more transition, of extreme target and the largest leverage.
        horizon, seen = abs(leverage).sum() or 1.0, range_of(targets)
        typical = abs(leverage) @ targets / horizon
        reach = typical - seen.low, seen.high - typical
        surprises = np.maximum(reach, [-errors.min(), errors.max()])
        value = min(max(value, extent.floor), extent.ceiling)
        rooms = np.minimum(horizon * surprises, [value - extent.floor, extent.ceiling - value])
        shifts = abs(leverage).max() * surprises
        share = shifts / (shifts + rooms + 1e-300)
        around = Range(value - rooms[0], value + rooms[1], *extent[2:])
        low, high = intervals.interval(value, se, len(steps), share, around, confidence).tolist()
        if unseen:
            low -= unseen * (self.default - extent.low)
            high += unseen * (extent.high - self.default)
        return Estimate(value, low, high, se or math.nan), unseen

    def _unbiased(self, errors: Floats) -> Floats:
        """Errors scaled up for the fit's having seen them. A pair seen once takes the others'."""
        if not isinstance(self.encoding, OneHot):
            used = int(np.count_nonzero(self.counts))
            return errors * math.sqrt(len(errors) / max(len(errors) - used, 1))
        counts = self.counts.reshape(self.shape)[self.steps.actions, self.steps.states]
        scaled, repeated = errors * np.sqrt(counts / np.maximum(counts - 1, 1)), counts > 1
        pooled = scaled[repeated] if repeated.any() else self.steps.rewards
        return np.asarray(np.where(repeated, scaled, pooled.std()))


def _expected_products(here: Any, there: Any, steps: Steps) -> Any:
    """The sum over the steps of `φ(s, a) Σ π(a′ | s′) φ(s′, a′)ᵀ`."""
    total, count = 0, steps.next_policy.shape[1]
    for action, probabilities in enumerate(steps.next_policy.T):
        rows = np.flatnonzero(probabilities)
        right = there[rows]
        if isinstance(right, np.ndarray):
            right *= probabilities[rows, None]
        else:
            right.data *= probabilities[rows].repeat(np.diff(right.indptr))
        next_actions = np.full(len(rows), action, np.int64)
        total += _linear.products(here[rows], steps.actions[rows], right, next_actions, count)
    return total


def _solver(matrix: Any, diagonal: Floats) -> Callable[[Floats, bool], Floats]:
    """Solves with the matrix plus the diagonal, or with the transpose of that."""
    from scipy import linalg, sparse
    from scipy.sparse.linalg import bicgstab

    if isinstance(matrix, np.ndarray):
        dense = linalg.lu_factor(matrix + np.diag(diagonal))
        return lambda right, transposed: linalg.lu_solve(dense, right, int(transposed))
    system = sparse.csc_array(matrix + sparse.diags(diagonal))
    factors: list[Any] = []

    def solve(right: Floats, transposed: bool) -> Floats:
        if len(right) > _MAX_FACTORED and not factors:
            own, found = system.T if transposed else system, np.zeros(len(right))
            jacobi = sparse.diags(1 / np.maximum(abs(system.diagonal()), 1e-9))
            # Each pass gains about five digits.
            for _ in range(4):
                rest = right - own @ found
                if (size := np.linalg.norm(rest)) <= 1e-11 * np.linalg.norm(right):
                    return found
                with np.errstate(all="ignore"):
                    found += size * bicgstab(own, rest / size, atol=0, maxiter=300, M=jacobi)[0]
        if not factors:
            factors.append(_linear.factored(system))
        solved: Floats = factors[0].solve(right, "T" if transposed else "N")
        return solved

    return solve


def _can_end(steps: Steps, states: int) -> Booleans:
    """The steps after which the policy can reach an ending, or a pair that the log lacks.

    Without a discount the others have no finite value to go by.
    """
    from scipy.sparse import csgraph, csr_array

    count = steps.policy.shape[1]
    pairs, end = steps.states * count + steps.actions, states * count
    rows, actions = steps.next_policy.nonzero()
    exits = np.concatenate([pairs[steps.terminated], np.setdiff1d(np.arange(end), pairs)])
    later = np.concatenate([steps.next_states[rows] * count + actions, np.full(len(exits), end)])
    edges = np.int32(later), np.int32(np.concatenate([pairs[rows], exits]))
    graph = csr_array((np.ones(len(later)), edges), (end + 1, end + 1))
    return np.isin(pairs, csgraph.breadth_first_order(graph, end, return_predecessors=False))
