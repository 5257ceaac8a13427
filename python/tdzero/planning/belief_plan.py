"""Solving a `POMDP`: bounds on its value at the start, and a policy on beliefs."""

import math
import time
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from .._base import checks
from .._base.checks import Floats, Integers
from .._base.progress import Progress
from .._base.saved import Saved
from .._core import planning
from ..errors import attach_result
from ..models import POMDP

DEFAULT_SECONDS = 10.0
"""How long a search runs that is given neither `tol` nor `seconds`."""
_STATES_PER_THREAD = 16


class BeliefPolicy(Saved):
    """A function from a belief to an action: that of the α-vector that is worth most there."""

    _saved_as: ClassVar = {"_vectors": "vectors", "_rewards": "rewards"}

    def __init__(
        self, pomdp: POMDP, gamma: float, rewards: Floats, vectors: tuple[Any, ...]
    ) -> None:
        self.pomdp, self.gamma, self._rewards, self._vectors = pomdp, gamma, rewards, vectors

    def __call__(self, belief: Any) -> Any:
        """Return an action for a belief.

        Args:
            belief: S probabilities, or a dict of them by state.
        """
        return self.pomdp.actions[int(self._positions(self.pomdp._belief(belief)[None])[0])]

    @cached_property
    def _blocks(self) -> list[tuple[Integers, Integers, Floats]]:
        """The states of each block, and the actions and (vectors, states) values of its vectors.

        After the first step, every belief that the start can reach lies within one block.
        """
        blocks, counts, actions, values = self._vectors
        sizes = np.bincount(blocks)
        members = np.split(np.argsort(blocks, kind="stable"), sizes.cumsum()[:-1])
        taken = np.split(actions, counts.cumsum()[:-1])
        worths = np.split(values, (sizes * counts).cumsum()[:-1])
        parts = zip(members, taken, worths, strict=True)
        return [(states, own, worth.reshape(len(own), -1)) for states, own, worth in parts]

    def _positions(self, beliefs: Floats) -> Integers:
        """The position of the action for each row."""
        blocks, chosen = self._vectors[0], np.empty(len(beliefs), np.int64)
        likeliest = blocks[beliefs.argmax(axis=1)]
        spanning = ((beliefs > 0) & (blocks != likeliest[:, None])).any(axis=1)
        for block in np.unique(likeliest[~spanning]).tolist():
            states, actions, values = self._blocks[block]
            rows = np.flatnonzero(likeliest == block)
            chosen[rows] = actions[(beliefs[np.ix_(rows, states)] @ values.T).argmax(axis=1)]
        known: dict[bytes, int] = {}
        for row in np.flatnonzero(spanning).tolist():
            if (key := beliefs[row].tobytes()) not in known:
                known[key] = self._look_ahead(beliefs[row])
            chosen[row] = known[key]
        return chosen

    def _look_ahead(self, belief: Floats) -> int:
        """No vector covers a belief that spans blocks, so it is backed up by one step."""
        q = belief @ self._rewards
        for action in range(len(q)):
            for weights in self.pomdp._successors(belief, action):
                for block in np.unique(self._vectors[0][weights > 0]).tolist():
                    states, _, values = self._blocks[block]
                    q[action] += self.gamma * (values @ weights[states]).max()
        return int(q.argmax())

    def __repr__(self) -> str:
        return f"<policy on beliefs: {len(self._vectors[2]):,} α-vectors>"


class BeliefPlan(Saved):
    """What `solve` gives for a `POMDP`: proven bounds on the optimal value at the start, and a
    policy that earns the lower one. With `minimize=True` it costs at most the upper one.
    """

    lower: float
    upper: float
    policy: BeliefPolicy
    converged: bool
    """Whether the bounds came within the tolerance, rather than the time running out."""
    iterations: int
    """The backups that it took, each of one belief."""

    def __init__(
        self, policy: BeliefPolicy, bounds: tuple[float, float], converged: bool, iterations: int
    ) -> None:
        self.policy, (self.lower, self.upper) = policy, bounds
        self.converged, self.iterations = converged, iterations

    @property
    def pomdp(self) -> POMDP:
        return self.policy.pomdp

    @property
    def gamma(self) -> float:
        return self.policy.gamma

    def __repr__(self) -> str:
        size, bounds = f"{len(self.pomdp.states):,}", f"[{self.lower:.7g}, {self.upper:.7g}]"
        return f"<BeliefPlan for {size} hidden states, gamma {self.gamma}: start value in {bounds}>"


def own_discount(pomdp: POMDP) -> float:
    """The gamma of a solve that is given none."""
    if pomdp.discount is None:
        raise TypeError("this POMDP has no discount of its own: give gamma, such as 0.95")
    if pomdp.discount == 1:
        raise ValueError(
            "this file's discount is 1, but a POMDP never ends: give a gamma below 1, or for a"
            " horizon or an average, solve its to_mdp()"
        )
    return pomdp.discount


def plan(
    pomdp: POMDP,
    wanted: dict[str, Any],
    others: dict[str, Any],
    seconds: object,
    threads: object,
    show: bool | None,
) -> BeliefPlan:
    """`wanted` holds the checked settings of `solve`, and `others` its arguments for MDPs alone."""
    began, tol, minimize = time.monotonic(), wanted["tol"], wanted["minimize"]
    if wanted["gamma"] == 1 or wanted["horizon"] is not None:
        raise ValueError(
            "a POMDP never ends, so it needs a gamma below 1: for a horizon or an average, solve"
            " its to_mdp()"
        )
    unused = [name for name, value in others.items() if value is not None]
    unused += ["method"] * (wanted["method"] != "auto") + ["history"] * wanted["history"]
    if unused:
        raise ValueError(f"a POMDP has one kind of search: leave out {unused[0]}")
    if minimize and pomdp._negated:
        raise ValueError("this file's costs were read as negative rewards: leave out minimize")
    if seconds is None:
        limit = DEFAULT_SECONDS if tol is None else math.inf
    else:
        limit = checks.number("seconds", seconds, 0, math.inf)
    count = checks.threads(threads, len(pomdp.states) // _STATES_PER_THREAD)
    rewards = 0.0 - pomdp.R if minimize else pomdp.R
    transitions, seen = (
        (rows.indptr.astype(np.uintp), rows.indices.astype(np.uint32), rows.data)
        for rows in pomdp._sparse()
    )
    problem = {
        "transitions": transitions,
        "seen": seen,
        "observations": len(pomdp.observations),
        "reward_error": pomdp._reward_error,
        "observed": pomdp._observed(rewards),
        "settings": wanted | {"tol": None, "minimize": False},
    }
    with Progress(None, "backups", show) as report:
        found = planning.solve_pomdp(problem, tol, limit - time.monotonic() + began, count, report)
    lower, upper = found["bounds"]
    policy = BeliefPolicy(pomdp, wanted["gamma"], rewards, found["policy"])
    bounds = (0.0 - upper, 0.0 - lower) if minimize else (lower, upper)
    made = BeliefPlan(policy, bounds, found["converged"], found["backups"])
    if "error" in found:
        attach_result(found["error"], made)
        raise found.pop("error")
    return made
