"""Problems whose state is hidden."""

import itertools
import math
import os
from collections.abc import Hashable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from .._base import checks
from .._base.by_label import by_label
from .._base.checks import Floats
from .._base.labels import Labels
from .._base.probabilities import FLOAT32_ROUNDING, normalised, sums_to_one
from .._base.saved import Saved, publish
from . import _arrays, _keywords, _layouts
from .mdp import MDP

Belief = tuple[float, ...]
_MAX_DENSE_ENTRIES = 1_000_000


class POMDP(Saved):
    """A finite process that is seen only through observations, and never ends.

    Args:
        P: Transition probabilities: an (S, A, S) array, a sparse (S*A, S) matrix as `MDP` takes,
            or a list with a sparse (S, S) matrix for each action.
        R: (S, A) rewards, or any other form that `MDP` takes.
        seen: The probability of each observation, once an action has led to a state: an (A, S, Z)
            array, a sparse (A*S, Z) matrix, or a list with a sparse (S, Z) matrix for each action.
        states: Their labels, in order.
        actions: Likewise.
        observations: Likewise.
        start: The first belief, in any form that `MDP` takes; uniform by default.
    """

    _saved_as: ClassVar = {"_negated": "negated", "_reward_error": "reward_error"}

    P: Any
    """(S, A, S), or a sparse (S*A, S) matrix if it was given sparse."""
    R: Floats
    """(S, A): the mean reward of each pair."""
    seen: Any
    """(A, S, Z), or a sparse (A*S, Z) matrix if it was given sparse."""
    discount: float | None = None
    """That of the file that it was read from, which `solve` uses unless it is given another."""
    _negated = False
    """Whether `R` is minus the costs in a file."""
    _reward_error = 0.0
    """The most by which rounding has moved an entry of `R` from the mean of the given rewards."""

    def __init__(
        self,
        P: Any,
        R: Any,
        seen: Any,
        *,
        states: int | Iterable[Hashable] | None = None,
        actions: int | Iterable[Hashable] | None = None,
        observations: int | Iterable[Hashable] | None = None,
        start: Any = None,
    ) -> None:
        if _layouts._holds_sparse(P):
            R = _layouts.by_state("R", R, None) if _layouts._holds_sparse(R) else R
            P = _layouts.by_state("P", P, None)
        P = P if _arrays.is_sparse(P) else checks.floats("P", P)
        known = MDP(P, R, states=states, actions=actions, start=start)
        self.states, self.actions, self.start = known.states, known.actions, known.start
        height, width = len(self.states), len(self.actions)
        self.P, self.R = _normalised(P, (height, width, height)), known.expected_rewards
        if error := known._model.reward_error:
            self._reward_error = error
        seen = _observation_table(seen, width, height)
        self.observations: Labels = _arrays.labels("observation", observations, seen.shape[-1])
        if len(wrong := np.flatnonzero(~_are_distributions(seen))):
            action, state = divmod(int(wrong[0]), height)
            raise ValueError(
                f"the probabilities of the observations after action {self.actions[action]!r}, in"
                f" state {self.states[state]!r}, must be at least 0 and sum to 1"
            )
        self.seen = _normalised(seen, (width, height, len(self.observations)))

    @staticmethod
    def read(path: str | os.PathLike[str]) -> "POMDP":
        """Read a file in Cassandra's `.pomdp` format. A bad line raises an error with its number.

        The costs of a file with `values: cost` become negative rewards.

        Args:
            path: The file.

        Returns:
            The model, with the file's `discount`. `P` and `seen` are sparse if either would have
            over a million entries as an array.
        """
        from . import _cassandra

        found = _cassandra.read(path)
        P, seen, (states, actions) = found.P, found.seen, found.R.shape
        if max(math.prod(P.shape), math.prod(seen.shape)) <= _MAX_DENSE_ENTRIES:
            P, seen = P.toarray(), seen.toarray().reshape(actions, states, -1)
        rewards = 0.0 - found.R if found.are_costs else found.R
        pomdp = POMDP(P, rewards, seen, start=found.start, **found.labels)
        pomdp.discount, pomdp._negated = found.discount, found.are_costs
        if found.reward_error:
            pomdp._reward_error = found.reward_error
        return pomdp

    def update(self, belief: Any, action: Any, observation: Any) -> Floats:
        """Update a belief by Bayes' rule: `b'(s') ∝ seen[a, s', z] · Σ b(s) · P[s, a, s']`.

        Args:
            belief: S probabilities, or a dict of them by state.
            action: The action that was taken.
            observation: The observation that followed.

        Returns:
            The next belief, as S probabilities.
        """
        prior, taken = self._belief(belief), self.actions.position(action)
        weights = self._weigh(prior[None], taken, [self.observations.position(observation)])[0]
        if not weights.any():
            raise ValueError(f"observation {observation!r} cannot follow {action!r} in that belief")
        return normalised(weights)

    def to_mdp(
        self,
        resolution: float = 1e-6,
        *,
        time_limit: int | None = None,
        max_states: int = 100_000,
        progress: bool | None = None,
    ) -> "BeliefMDP":
        """Explore the beliefs that the start can reach.

        Args:
            resolution: Beliefs that round to the same multiples of this are one state, the first
                found. The bound of a solution covers what that changes.
            time_limit: The steps after which an episode is truncated.
            max_states: Finding more beliefs than this is an error.
            progress: Whether a long search shows a bar; by default, in terminals and notebooks.

        Returns:
            An `MDP` whose states are beliefs, each a tuple of probabilities.
        """
        return BeliefMDP(self, resolution, time_limit, max_states, progress)

    def _sparse(self) -> tuple[Any, Any]:
        """`P` as (S*A, S) and `seen` as (A*S, Z), in compressed rows."""
        return _compressed(self.P), _compressed(self.seen)

    def _observed(self, rewards: Floats, time_limit: int | None = None) -> MDP:
        """The same process with its state in view."""
        labels: Any = {"states": self.states, "actions": self.actions}
        return MDP(self.P, rewards, start=self.start, time_limit=time_limit, **labels)

    @cached_property
    def _by_action(self) -> list[tuple[Any, Any]]:
        """Each action's (S, S) transitions and (Z, S) observations, dense or sparse as given."""
        P, seen, height, width = self.P, self.seen, len(self.states), len(self.actions)
        return [
            (
                P[action::width] if P.ndim == 2 else P[:, action],
                seen[action * height :][:height].T.tocsr() if seen.ndim == 2 else seen[action].T,
            )
            for action in range(width)
        ]

    def _weigh(self, beliefs: Floats, action: int, observations: Any) -> Floats:
        """(n, S): for each belief, the probability of each next state with its observation."""
        transitions, seen = self._by_action[action]
        likelihoods = seen[observations]
        likelihoods = likelihoods.toarray() if _arrays.is_sparse(seen) else likelihoods
        weights: Floats = likelihoods * (beliefs @ transitions)
        return weights

    def _successors(self, belief: Floats, action: int) -> Iterator[Floats]:
        """The probability of each next state together with each observation that can follow."""
        transitions, seen = self._by_action[action]
        predicted = belief @ transitions
        for observation in np.flatnonzero(seen @ predicted).tolist():
            likelihoods = (
                seen[[observation]].toarray()[0] if _arrays.is_sparse(seen) else seen[observation]
            )
            yield likelihoods * predicted

    def _belief(self, given: Any) -> Floats:
        if isinstance(given, Mapping):
            given = _keywords.start_distribution(given, self.states)
        belief = checks.floats("belief", by_label("belief", given, self.states))
        if belief.shape != self.start.shape or not _is_distribution(belief):
            raise ValueError(f"belief must be {len(self.states)} probabilities that sum to 1")
        return normalised(belief)

    def _saved_state(self) -> dict[str, Any]:
        state = super()._saved_state()
        for name in ("P", "seen"):
            if _arrays.is_sparse(rows := state[name]):
                state[name] = rows.data, rows.indices, rows.indptr
        return state

    def _set_saved_state(self, state: dict[str, Any]) -> None:
        super()._set_saved_state(state)
        for name, columns in (("P", self.states), ("seen", self.observations)):
            if isinstance(parts := state[name], tuple):
                from scipy import sparse

                rows = sparse.csr_array(parts, (self.R.size, len(columns)))
                rows.check_format()
                setattr(self, name, rows)

    def __repr__(self) -> str:
        sizes = f"{len(self.states):,} states, {len(self.actions):,} actions"
        return f"<POMDP: {sizes}, {len(self.observations):,} observations>"


class BeliefMDP(MDP):
    """A `POMDP` over its reachable beliefs. A state is a tuple of probabilities."""

    _saved_as: ClassVar = {"_moved": "displacements"}
    _moved: Floats | None = None

    def __init__(
        self,
        pomdp: POMDP,
        resolution: float,
        time_limit: int | None = None,
        max_states: int = 100_000,
        progress: bool | None = None,
    ) -> None:
        self.pomdp, self.resolution = pomdp, checks.number("resolution", resolution, 1e-15, 1)
        cells: dict[bytes, Belief] = {}
        moved: dict[Belief, list[float]] = {}

        def state(belief: Floats) -> Belief:
            cell = np.rint(belief / self.resolution).tobytes()
            return cells.setdefault(cell, tuple(belief.tolist()))

        def outcomes(belief: Belief, action: Any) -> Iterator[tuple[float, Belief, float, bool]]:
            prior, column = np.array(belief), pomdp.actions.position(action)
            reward = float(prior @ pomdp.R[:, column])
            row = moved.setdefault(belief, [0.0] * len(pomdp.actions))
            for weights in pomdp._successors(prior, column):
                if probability := float(weights.sum()):
                    rounded = state(exact := weights / probability)
                    row[column] += probability * float(np.abs(exact - rounded).sum())
                    yield probability, rounded, reward, False

        try:
            limits: Any = {"time_limit": time_limit, "max_states": max_states, "progress": progress}
            self._become(MDP.explore(state(pomdp.start), pomdp.actions, outcomes, **limits))
        except ValueError as error:
            if "max_states=" not in str(error):
                raise
            fitting = _resolution_that_fits(len(pomdp.states), max_states)
            example = "" if fitting is None else f", such as {fitting:g}, which surely fits"
            raise ValueError(
                f"resolution={self.resolution:g} gives more beliefs than max_states={max_states:,}"
                f" allows: use a coarser one{example}, or raise max_states. With a gamma below 1,"
                " td.solve takes the POMDP itself"
            ) from error
        self._moved = np.array([moved[belief] for belief in self.states])

    def _displacements(self) -> Floats:
        """(S, A): how far rounding moves the next belief on average, or else at most."""
        if self._moved is not None:
            return self._moved
        return np.full(self.allowed.shape, min(2.0, len(self.pomdp.states) * self.resolution))

    def nearest(self, belief: Any) -> Belief:
        """Find the state to look up for a belief's value or action.

        Args:
            belief: S probabilities, or a dict of them by state.

        Returns:
            The state with the least sum of differences from it.
        """
        distances = np.abs(np.array(list(self.states)) - self.pomdp._belief(belief)).sum(axis=1)
        found: Belief = self.states[int(distances.argmin())]
        return found


def _resolution_that_fits(states: int, max_states: int) -> float | None:
    """The finest round resolution at which all rounded beliefs number at most `max_states`."""
    found = None
    for multiples in (digit * 10**power for power in range(15) for digit in (1, 2, 5)):
        # Each entry is rounded by up to a half, and so their sum by up to half their number.
        sums = range(max(multiples - states // 2, 0), multiples + states // 2 + 1)
        counts = itertools.accumulate(math.comb(total + states - 1, total) for total in sums)
        if any(count > max_states for count in counts):
            break
        found = 1 / multiples
    return found


def _is_distribution(rows: Floats) -> Any:
    return (rows >= -4 * FLOAT32_ROUNDING).all(axis=-1) & sums_to_one(rows)


def _observation_table(seen: Any, actions: int, states: int) -> Any:
    """`seen` as an (A, S, Z) array, or as the compressed rows of an (A*S, Z) matrix."""
    refusal = f"seen must have shape ({actions}, {states}, Z), or ({actions * states}, Z) if sparse"
    if _layouts._holds_sparse(seen):
        from scipy import sparse

        parts = [sparse.csr_array(part) for part in seen]
        if any(part.shape != (states, parts[0].shape[-1]) for part in parts):
            raise ValueError(f"{refusal}, but its matrices are {[part.shape for part in parts]}")
        seen = sparse.vstack(parts)
    shapes: list[tuple[int, ...]] = [(actions, states)]
    if _arrays.is_sparse(seen):
        shapes.append((actions * states,))
    else:
        seen = checks.floats("seen", seen)
    if seen.shape[:-1] not in shapes or not seen.shape[-1]:
        raise ValueError(f"{refusal}, not {seen.shape}")
    return _compressed(seen) if _arrays.is_sparse(seen) else seen


def _compressed(table: Any) -> Any:
    """A new matrix of compressed rows, one for each distribution, with no zeros or repeats."""
    from scipy import sparse

    rows = sparse.csr_array(table.reshape((-1, table.shape[-1])), copy=True)
    rows.data = checks.floats("seen", rows.data, finite=False)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    return rows


def _are_distributions(table: Any) -> Any:
    """For each row of an array, or of compressed rows."""
    if not _arrays.is_sparse(table):
        return _is_distribution(table)
    lengths = np.diff(table.indptr)
    verdicts = np.zeros(len(lengths), np.bool_)
    for length in np.unique(lengths).tolist():
        starts = table.indptr[:-1][lengths == length]
        entries = table.data[np.add.outer(starts, np.arange(length))]
        verdicts[lengths == length] = _is_distribution(entries)
    return verdicts


def _normalised(table: Any, shape: tuple[int, ...]) -> Any:
    """A copy whose rows sum to 1: an array of this shape, or compressed rows if it is sparse."""
    if not _arrays.is_sparse(table):
        return normalised(table.reshape(shape))
    rows = _compressed(table)
    np.maximum(rows.data, 0.0, out=rows.data)
    rows.eliminate_zeros()
    rows.data /= np.add.reduceat(rows.data, rows.indptr[:-1]).repeat(np.diff(rows.indptr))
    return rows


publish("tdzero", POMDP)
