"""Reading a policy in any of its forms. Rust checks the actions and the probabilities."""

import sys
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .. import _checks, _core
from .._checks import Floats
from .._core import plan
from ..models import MDP, _keywords
from ..policies import FirstBest, Policy
from ..values import ActionValues, LinearQ, QTable, ValuePolicy
from .planned import PlannedPolicy

Tabulated: TypeAlias = NDArray[Any] | str
"""Positions of actions (uint32), a flat table of probabilities (float64), or "uniform"."""

_FORMS = (
    "policy must be a function or dict from states to actions, a list of actions, an (S, A) array"
    ' of probabilities, or "uniform"'
)


def as_model(env: object) -> MDP:
    if isinstance(env, MDP):
        return env
    gymnasium = sys.modules.get("gymnasium")
    if gymnasium is not None and isinstance(env, gymnasium.Env):
        return MDP.from_gymnasium(env)
    hint = ": call its to_mdp()" if hasattr(env, "to_mdp") else ""
    raise TypeError(f"mdp must be a finite model, a td.MDP, not {_checks.describe(env)}{hint}")


def tabulate(mdp: MDP, policy: Any, horizon: int | None = None) -> Tabulated:
    if isinstance(policy, str):
        if policy != "uniform":
            raise ValueError(f"{_FORMS}, not {policy!r}")
        return policy
    if isinstance(policy, ActionValues | Policy):
        raise TypeError(f"{_FORMS}; to act on values, pass a rule on them: td.Greedy().on(q)")
    if isinstance(policy, PlannedPolicy):
        return _planned(mdp, policy, horizon)
    if isinstance(policy, ValuePolicy):
        return _valued(mdp, policy)
    if isinstance(policy, Mapping):
        return _asked(mdp, lambda state: _entry(policy, state))
    return _asked(mdp, policy) if callable(policy) else _listed(mdp, policy)


def _planned(mdp: MDP, policy: PlannedPolicy, horizon: int | None) -> Tabulated:
    indices = policy.indices
    if indices.ndim == 2 and len(indices) != horizon:
        raise ValueError(
            f"this policy changes over its {len(indices):,} steps, so it needs horizon="
            f"{len(indices)}; to repeat its first step for ever, pass lambda state: policy(state)"
        )
    if (policy.mdp.states, policy.mdp.actions) == (mdp.states, mdp.actions):
        return indices.reshape(-1)
    rows = indices.reshape(-1, indices.shape[-1])
    plans = (PlannedPolicy(policy.mdp, row) for row in rows)
    return np.concatenate([_asked(mdp, step) for step in plans])


def _valued(mdp: MDP, policy: ValuePolicy) -> Tabulated:
    q, rule = policy.q, policy.rule
    values = _all_values(mdp, q)
    if values is None or rule._schedules or rule._counts_visits:

        def chances(state: Any) -> dict[Any, float]:
            flags = mdp.allowed[mdp.states.position(state)]
            offered = [mdp.actions[at] for at in np.flatnonzero(flags)]
            own = q._allowed_in(state)
            known = [
                a for a in offered if a in q.actions and (not own or own[q.actions.position(a)])
            ]
            given = policy.probabilities(state, known or None).tolist()
            return {action: p for action, p in zip(q.actions, given, strict=True) if p}

        return _asked(mdp, chances)
    values = _checks.floats("the policy's values", -values if q.minimize else values)
    allowed = mdp.allowed
    if q.allowed is not None:
        both = allowed & q.allowed
        allowed = np.where(both.any(axis=1, keepdims=True), both, allowed)
    if isinstance(rule, FirstBest):
        first: NDArray[Any] = np.where(allowed, values, -np.inf).argmax(axis=1)
        return first.astype(np.uint32)
    table = values.flatten()
    plan.rule_chances(rule._spec(), table, allowed.reshape(-1), len(mdp.actions))
    return table


def _all_values(mdp: MDP, q: ActionValues) -> Floats | None:
    """Every state's values at once, if they line up with the model's states and actions."""
    if q.actions != mdp.actions or (q.states is not None and q.states != mdp.states):
        return None
    if type(q) is LinearQ:
        return q.features._weigh(q.features._coordinates(mdp.states), q.weights)
    return q.values if type(q) is QTable else None


def _entry(policy: Mapping[Any, Any], state: Any) -> Any:
    try:
        return policy[state]
    except KeyError:
        raise ValueError(f"the policy has no action for state {state!r}") from None


def _asked(mdp: MDP, policy: Callable[[Any], Any]) -> NDArray[Any]:
    states, position = mdp.states, mdp.actions.position
    indices = np.zeros(len(states), dtype=np.uint32)
    mixed: dict[int, dict[int, float]] = {}
    for at in np.flatnonzero(~mdp.terminal).tolist():
        try:
            answer = policy(states[at])
            if isinstance(answer, Mapping):
                chances = answer.items()
                mixed[at] = {position(a): _checks.number("a probability", p) for a, p in chances}
            else:
                indices[at] = position(answer)
        except Exception as error:
            error.add_note(f"while asking the policy about state {states[at]!r}")
            raise
    if not mixed:
        return indices
    _core.ensure_memory(8.0 * len(states) * len(mdp.actions), "this policy", "use a smaller model")
    table = np.zeros((len(states), len(mdp.actions)))
    table[np.arange(len(states)), indices] = 1.0
    for at, row in mixed.items():
        table[at] = 0.0
        table[at, list(row)] = list(row.values())
    return table.reshape(-1)


def _listed(mdp: MDP, policy: Any) -> Tabulated:
    states, actions = mdp.states, mdp.actions
    if not hasattr(policy, "__len__") or isinstance(policy, set | frozenset):
        raise TypeError(f"{_FORMS}, not {_checks.describe(policy)}")
    policy = _keywords.by_label("policy", policy, states, actions)
    if len(policy) != len(states):
        raise ValueError(
            f"policy has {len(policy):,} rows, but the model has {len(states):,} states"
        )
    rows = policy.to_numpy() if hasattr(policy, "iloc") else policy
    first = rows[int(np.argmin(mdp.terminal))]
    is_label = isinstance(first, tuple) and first in actions
    if is_label or not isinstance(first, list | tuple | np.ndarray):
        whole = isinstance(rows, np.ndarray) and rows.dtype.kind in "iu"
        if (
            whole
            and actions == range(len(actions))
            and 0 <= rows.min() <= rows.max() < len(actions)
        ):
            return np.array(rows, dtype=np.uint32)
        return _asked(mdp, lambda state: rows[states.position(state)])
    table = _checks.floats("policy", rows, finite=False)
    if table.shape != (len(states), len(actions)):
        shape = (len(states), len(actions))
        raise ValueError(f"a policy's probabilities must have shape {shape}, not {table.shape}")
    return table.flatten()
