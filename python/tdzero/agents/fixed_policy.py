"""Policies that are given to a prediction agent."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._base import checks
from .._base.checks import Floats
from .._base.growing import GrowingLabels
from ..environment import Environment
from ..features import Features
from ..policies import EpsilonGreedy, ValuePolicy, forms, reading
from ..policies.rules import Proportional, Softmax
from ..values import LinearQ
from ..values.growing import GrowingQ


def frozen(name: str, policy: Any) -> Any:
    """A checked policy, copied so that a later change to the user's object changes no agent."""
    forms.check_form(policy, name)
    if isinstance(policy, ValuePolicy):
        if policy.rule._keeps_time or policy.rule._counts_visits:
            raise ValueError(f"{name} must stay the same, but {policy.rule!r} changes as it acts")
        return copy.deepcopy(policy)
    if isinstance(policy, Mapping):
        # A defaultdict answers for states that it does not list.
        return copy.deepcopy(policy if isinstance(policy, dict) else dict(policy))
    if isinstance(policy, str) or callable(policy):
        return policy
    if isinstance(policy, list | tuple) and all(isinstance(x, list | np.ndarray) for x in policy):
        policy = checks.floats(name, policy, finite=False)
    if not isinstance(policy, np.ndarray):
        return copy.deepcopy(policy)
    if policy.ndim == 1:
        return policy.tolist()
    table = checks.bounded(name, policy)
    if table.ndim != 2 or (table < 0).any():
        raise ValueError(f"{name} must have a row of probabilities for each state")
    return table


def _needs_masks(policy: Any, env: Environment) -> bool:
    """Whether it must wait for each state's mask to say what it does there."""
    if not isinstance(policy, ValuePolicy) or getattr(env, "allowed", None) is not None:
        return False
    # Dropping masked actions from a table of these gives the same as masking them first.
    renormalises = isinstance(policy.rule, Softmax | Proportional)
    is_known = env._fixed_allowed or renormalises or policy.q.allowed is not None
    return bool(np.any(policy.q._unknown)) or not is_known


class FixedPolicy:
    """A policy fitted to an environment. On finite states it is a table, unless uniform."""

    def __init__(self, name: str, policy: Any, env: Environment, features: Features | None) -> None:
        self.policy, self.env, self.features = policy, env, features
        self.probabilities: Floats | None = None
        self.is_opaque = False
        """Whether it can only be asked for an action, state by state."""
        if isinstance(policy, str):
            return
        if env._grows:
            forms.as_function(policy, env, name)
            self.is_opaque = True
        elif env.states is not None and _needs_masks(policy, env):
            self.is_opaque = True
        elif env.states is not None:
            self.probabilities = reading.probabilities(policy, env, name=name)
            self.probabilities[~self.probabilities.any(axis=1)] = 1 / len(env.actions)
        else:
            forms.as_function(policy, env, name)
            q = getattr(policy, "q", None)
            shared = isinstance(q, LinearQ) and (q.features, q.actions) == (features, env.actions)
            is_native = isinstance(policy, ValuePolicy) and not policy.rule._hooks()
            self.is_opaque = not (is_native and shared)

    def spec(self) -> Any:
        if self.probabilities is not None:
            return {"Probabilities": self.probabilities.ravel().tolist()}
        if isinstance(self.policy, str) or self.is_opaque:
            return "Uniform"
        q = self.policy.q
        weights = (-q.weights if q.minimize else q.weights).ravel().tolist()
        return {"Rule": {"policy": self.policy.rule._spec(), "weights": weights}}

    def as_value_policy(self, seed: int) -> Any:
        env = self.env
        if self.is_opaque:
            return self.policy
        if env._grows:
            rows = np.empty((0, len(env.actions)))
            policy = EpsilonGreedy(1.0).on(GrowingQ(GrowingLabels(), env.actions, rows, 0.0), seed)
        elif env.states is not None:
            table = self.probabilities
            if table is None:
                table = np.ones((len(env.states), len(env.actions)))
            policy = reading.as_value_policy(table, env, seed)
        elif isinstance(self.policy, ValuePolicy):
            return self.policy.rule.on(copy.deepcopy(self.policy.q), seed)
        else:
            assert self.features is not None
            policy = EpsilonGreedy(1.0).on(LinearQ(self.features, env.actions), seed)
        policy.q._set_masks_of_run(env, np.array([False]), self.features)
        return policy

    def check_covers(self, target: "FixedPolicy") -> None:
        """Raise unless it may take every action that `target` may."""
        states, actions = self.env.states, self.env.actions
        if self.probabilities is None or states is None:
            rule = getattr(self.policy, "rule", None)
            if rule is not None and not rule.probabilities([0.0, 1e-300]).all():
                raise ValueError(f"behavior must be able to take every action, unlike {rule!r}")
            return
        wanted = getattr(self.env, "allowed", None)
        wanted = True if wanted is None else wanted
        if target.probabilities is not None:
            wanted = wanted & (target.probabilities > 0)
        if len(missed := np.argwhere(wanted & (self.probabilities == 0))):
            state, action = states[missed[0, 0]], actions[missed[0, 1]]
            raise ValueError(
                f"behavior never takes {action!r} in state {state!r}, but policy does, so its value"
                " cannot be learned: give that action some probability"
            )
