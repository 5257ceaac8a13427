"""The Markov chain that a policy makes of a model."""

import math
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from .. import _core
from .._base import checks, extras
from .._base.checks import Booleans, Floats
from .._base.interruptible import run_interruptibly
from .._base.labels import Labels
from .._base.saved import Saved
from .._core import planning
from ..envs.as_model import as_model
from ..policies.reading import tabulate

_RESTART = 1e-12
"""The probability that a step starts afresh, which makes the stationary equations solvable."""
_MAX_REFINEMENTS = 50
_CONVERGED = 1e-12


class MarkovChain(Saved):
    """What happens in a model under a policy.

    Args:
        mdp: A finite model, in any form that `solve` takes.
        policy: In any form that `evaluate` takes.
    """

    _saved_as: ClassVar = {"_rows": "rows"}

    states: Labels
    start: Floats
    R: Floats
    """(S,): the mean reward of a step from each state."""
    ending: Floats
    """(S,): the probability that a step from each state ends the episode; 1 in a terminal state."""
    _later_ending: Floats = np.empty(0)
    """The same by afterstate. A policy in a model with shared shocks may have fewer transitions
    as two half steps, to an afterstate and on from there. Their rows follow those of the states."""

    def __init__(self, mdp: Any, policy: Any) -> None:
        mdp = as_model(mdp)
        self.states, self.start = mdp.states, mdp.start
        entries, columns, starts, R, ending = planning.chain_rows(mdp, tabulate(policy, mdp))
        self._rows, count = (entries, columns, starts), len(self.states)
        self.R, self.ending = R[:count], ending[:count]
        if len(ending) > count:
            self._later_ending = ending[count:]
            self.ending += self._steps[:count] @ ending

    @cached_property
    def P(self) -> Any:
        """(S, S), SciPy sparse: the steps that continue. With `ending`, each row sums to 1."""
        if not len(self._later_ending):
            return self._steps
        count, steps = len(self.states), self._steps
        size = float(np.diff(steps.indptr)[steps.indices[: steps.indptr[count]]].sum())
        _core.ensure_memory(16 * size, "this chain's matrix", "use visits() or distribution()")
        return run_interruptibly(lambda: (steps[:count] @ steps[:, :count]).sorted_indices(), size)

    @cached_property
    def _steps(self) -> Any:
        from scipy import sparse

        shape = (len(self._start),) * 2
        return run_interruptibly(
            lambda: sparse.csr_array(self._rows, shape, copy=True), len(self._rows[0])
        )

    @cached_property
    def _start(self) -> Floats:
        return np.pad(self.start, (0, len(self._later_ending)))

    def visits(self, gamma: float = 1.0) -> Floats:
        """The expected steps that an episode takes from each state.

        Args:
            gamma: Step t counts for `gamma**t`. At 1, a state that can recur for ever has `inf`.

        Returns:
            S numbers.
        """
        gamma = checks.number("gamma", gamma, 0, 1)
        discount = math.sqrt(gamma) if len(self._later_ending) else gamma
        return self._visits(discount)[: len(self.states)]

    def _visits(self, gamma: float) -> Floats:
        reached, recurrent, _ = self._structure
        visits = np.zeros(len(self._start))
        counted = reached if gamma < 1 else reached & ~recurrent
        visits[counted] = _flow(_among(self._steps, counted), gamma, self._start[counted])
        visits[reached & ~counted] = np.inf
        return visits

    def distribution(self) -> Floats:
        """(S,): the long-run share of the steps that is taken from each state, from the start.

        An episode that ends starts again, as it does in training.
        """
        shares = self._long_run_visits()[: len(self.states)]
        shares /= shares.sum()
        return shares

    def _long_run_visits(self) -> Floats:
        _, recurrent, classes = self._structure
        visits = self._visits(1.0)
        if not recurrent.any():
            return visits
        visits[recurrent] = 0.0
        classes = classes[recurrent]
        absorbed = np.bincount(classes, (self._start + visits @ self._steps)[recurrent])
        shares = np.zeros(len(visits))
        within = _stationary(
            _among(self._steps, recurrent), classes, recurrent[: len(self.states)].sum()
        )
        shares[recurrent] = within * absorbed[classes]
        return shares

    def to_pandas(self) -> Any:
        """A DataFrame with each state's reward, ending probability, visits and long-run share."""
        pandas = extras.require("pandas")
        columns = {"reward": self.R, "ending": self.ending}
        columns |= {"visits": self.visits(), "share": self.distribution()}
        index = pandas.Index(list(self.states), name="state", tupleize_cols=False)
        return pandas.DataFrame(columns, index=index)

    @property
    def _reached(self) -> Booleans:
        """(S,): the states that the start can lead to."""
        return self._structure[0][: len(self.states)]

    @cached_property
    def _structure(self) -> tuple[Booleans, Booleans, Any]:
        """The states that the start reaches, those of them that recur, and each state's class."""
        _, columns, starts = self._rows
        count, ending = len(self._start), np.concatenate([self.ending, self._later_ending])
        # All that is never reached counts as one more class.
        classes = np.minimum(planning.chain_classes(starts, columns, self._start), count).astype(
            np.intp
        )
        leaks = np.zeros(count + 1, dtype=np.bool_)
        leaks[classes[ending > 0]] = leaks[count] = True

        def left() -> Any:
            source = classes.repeat(np.diff(starts))
            return source[source != classes[columns]]

        if (classes != classes[0]).any():
            leaks[run_interruptibly(left, len(columns))] = True
        return classes < count, ~leaks[classes], classes

    def __repr__(self) -> str:
        return f"<MarkovChain: {len(self.states):,} states, {len(self._rows[0]):,} transitions>"


def _among(P: Any, chosen: Booleans) -> Any:
    return P if chosen.all() else run_interruptibly(lambda: P[chosen][:, chosen], P.nnz)


def _flow(P: Any, gamma: float, inflow: Floats) -> Floats:
    """The `x` of `x = inflow + γ · x · P`."""
    if not len(inflow):
        return inflow
    back = run_interruptibly(lambda: P.T.tocsr().sorted_indices(), P.nnz)
    layout = back.indptr.astype(np.uintp), back.indices.astype(np.uint32)
    flow = planning.solve_linear(*layout, back.data, gamma, inflow)
    # One part in 1e16 of each step is rounding, so far longer episodes have no correct digit.
    if gamma == 1 and not np.abs(flow).sum() < 1e12:
        raise ValueError("episodes last over 1e12 steps, too long to count the visits: lower gamma")
    return np.maximum(flow, 0.0)


def _power_iteration(P: Any, classes: Any, states: int) -> Floats | None:
    """The stationary distributions of a chain that forgets its start within a few dozen steps.

    It iterates from two random starts until they agree: one alone also stops changing where the
    chain mixes very slowly. Any rows beyond the `states` are afterstates.
    """
    starts = np.random.default_rng(0).random((2, len(classes)))
    starts[:, states:] = 0
    pair = np.column_stack([start / np.bincount(classes, start)[classes] for start in starts])
    gap, back = math.inf, P.T
    while gap > _CONVERGED:
        for _ in range(4 if states == len(classes) else 8):
            pair = back @ pair
        earlier, gap = gap, np.bincount(classes, np.abs(pair[:, 0] - pair[:, 1])).max()
        if gap > earlier / 4:
            return None
    shares: Floats = pair[:, 0] + back @ pair[:, 0]
    shares /= np.bincount(classes, shares)[classes]
    return shares


def _stationary(P: Any, classes: Any, states: int) -> Floats:
    """The stationary distribution of each closed class, if need be by inverse iteration."""
    if (
        mixed := run_interruptibly(lambda: _power_iteration(P, classes, states), P.nnz)
    ) is not None:
        return mixed
    shares: Floats = 1.0 / np.bincount(classes)[classes]
    noise = 4 * np.finfo(float).eps * (4 + np.bincount(P.indices).max())
    for _ in range(_MAX_REFINEMENTS):
        earlier, shares = shares, _flow(P, 1 - _RESTART, shares)
        shares /= np.bincount(classes, shares)[classes]
        if np.abs(shares - earlier).max() < 1e-9 and np.abs(shares @ P - shares).max() <= noise:
            return shares
    raise ValueError("parts of this chain are too weakly linked to find its long-run distribution")
