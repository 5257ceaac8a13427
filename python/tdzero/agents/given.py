"""Policies that are given to a prediction agent."""

import copy
from typing import Any

import numpy as np

from .. import _checks
from .._checks import Floats
from ..environment import Environment
from ..features import Features
from ..policies import EpsilonGreedy, Policy
from ..values import ActionValues, LinearQ, QTable, ValuePolicy, arrays

_FLOAT32_ROUNDING = 1e-6


class Proportional(Policy):
    """Each action in proportion to its entry in the row."""

    def _spec(self) -> Any:
        return "Proportional"

    def __repr__(self) -> str:
        return "given probabilities"


def frozen(name: str, policy: Any) -> Any:
    """A checked policy, copied so that a later change to the user's object changes no agent."""
    if isinstance(policy, Policy | ActionValues) or (
        isinstance(policy, str) and policy != "uniform"
    ):
        raise TypeError(
            f'{name} must be "uniform", an array of probabilities, or a function of the state such'
            f" as result.policy or td.Softmax().on(q), not {_checks.describe(policy)}"
        )
    if isinstance(policy, ValuePolicy):
        if policy.rule._schedules or policy.rule._counts_visits:
            raise ValueError(f"{name} must stay the same, but {policy.rule!r} changes as it acts")
        return copy.deepcopy(policy)
    if isinstance(policy, str) or callable(policy):
        return policy
    chances = _checks.bounded(name, policy)
    if chances.ndim != 2 or (chances < 0).any():
        raise ValueError(f"{name} must have a row of probabilities for each state")
    return policy.copy() if hasattr(policy, "columns") else chances


class Given:
    """A policy fitted to an environment. Finite states get a table of `chances`, unless uniform."""

    def __init__(self, name: str, policy: Any, env: Environment, features: Features | None) -> None:
        self.name, self.policy, self.env, self.features = name, policy, env, features
        self.chances: Floats | None = None
        self.is_opaque = False
        """Whether it can only be asked for an action, state by state."""
        if isinstance(policy, str):
            return
        if env.states is not None:
            self.chances = self._tabulated()
        else:
            q = getattr(policy, "q", None)
            shared = isinstance(q, LinearQ) and (q.features, q.actions) == (features, env.actions)
            self.is_opaque = not (isinstance(policy, ValuePolicy) and shared)
            if not callable(policy):
                raise TypeError(f"on continuous states {name} must be a function, not an array")

    def spec(self) -> Any:
        if self.chances is not None:
            return {"Chances": self.chances.ravel().tolist()}
        if isinstance(self.policy, str) or self.is_opaque:
            return "Uniform"
        q = self.policy.q
        weights = (-q.weights if q.minimize else q.weights).ravel().tolist()
        return {"Rule": {"policy": self.policy.rule._spec(), "weights": weights}}

    def as_value_policy(self, seed: int) -> Any:
        env = self.env
        if self.is_opaque:
            return self.policy
        if env.states is not None:
            chances = 1.0 if self.chances is None else self.chances
            table = QTable(env.states, env.actions, chances, allowed=getattr(env, "allowed", None))
            return Proportional().on(table, seed)
        if isinstance(self.policy, ValuePolicy):
            return self.policy.rule.on(copy.deepcopy(self.policy.q), seed)
        assert self.features is not None
        return EpsilonGreedy(1.0).on(LinearQ(self.features, env.actions), seed)

    def check_covers(self, target: "Given") -> None:
        """Raise unless it may take every action that `target` may."""
        states, actions = self.env.states, self.env.actions
        if self.chances is None or states is None:
            rule = getattr(self.policy, "rule", None)
            if rule is not None and not rule.probabilities([0.0, 1e-300]).all():
                raise ValueError(f"behavior must be able to take every action, unlike {rule!r}")
            return
        wanted = self._allowed() if target.chances is None else target.chances > 0
        if len(missed := np.argwhere(wanted & (self.chances == 0) & self._live()[:, None])):
            state, action = states[missed[0, 0]], actions[missed[0, 1]]
            raise ValueError(
                f"behavior never takes {action!r} in state {state!r}, but policy does, so its value"
                " cannot be learned: give that action some probability"
            )

    def _allowed(self) -> Any:
        shape = (len(self.env.states or ()), len(self.env.actions))
        return np.broadcast_to(getattr(self.env, "allowed", True), shape)

    def _live(self) -> Any:
        return self._allowed().any(axis=1) & np.logical_not(getattr(self.env, "terminal", False))

    def _tabulated(self) -> Floats:
        name, states, actions = self.name, self.env.states, self.env.actions
        assert states is not None
        allowed, live = self._allowed(), self._live()
        chances = arrays.filled(name, 0 if callable(self.policy) else self.policy, states, actions)
        if callable(self.policy):
            for row in np.flatnonzero(live).tolist():
                chances[row] = self._ask(states[row], allowed[row])
        chances[~live] = 1 / len(actions)
        if len(barred := np.argwhere((chances > 0) & ~allowed & live[:, None])):
            state, action = states[barred[0, 0]], actions[barred[0, 1]]
            raise ValueError(f"{name} takes {action!r}, which state {state!r} does not allow")
        sums = chances.sum(axis=1)
        if len(off := np.flatnonzero(np.abs(sums - 1) > _FLOAT32_ROUNDING)):
            raise ValueError(
                f"the probabilities of {name} in state {states[off[0]]!r} must sum to 1, not"
                f" {sums[off[0]]:g}"
            )
        chances /= sums[:, None]
        return chances

    def _ask(self, state: Any, allowed: Any) -> Floats:
        """One state's probabilities."""
        policy, actions = self.policy, self.env.actions
        row = np.zeros(len(actions))
        if isinstance(policy, ValuePolicy):
            among = [action for action, ok in zip(actions, allowed, strict=True) if ok]
            columns = [policy.q.actions.position(action) for action in actions]
            return policy.probabilities(state, among)[columns]
        answer = policy(state)
        if isinstance(answer, dict):
            for action, chance in answer.items():
                row[actions.position(action)] = _checks.number("a probability", chance, 0, 1)
            return row
        row[actions.position(answer)] = 1
        if policy(state) != answer:
            raise ValueError(
                f"{self.name} gave two actions for state {state!r}: a policy that draws at random"
                " must return a dict of probabilities by action"
            )
        return row
