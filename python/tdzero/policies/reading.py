"""A policy in any of its forms, read as checked actions or probabilities at many states."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._base import checks
from .._base.checks import Booleans, Floats
from .._base.probabilities import normalised, sums_to_one
from .._base.saved import name_of
from .._core import planning
from ..environment import Environment
from ..values import ActionValues, LinearQ, QTable
from . import forms
from .base import ValuePolicy
from .planned import PlannedPolicy
from .rules import FirstBest, Proportional

Tabulated: TypeAlias = NDArray[Any] | str
"""Positions of actions (uint32), a flat table of probabilities (float64), or "uniform"."""

_REPEATED_QUESTIONS = 200
"""How often a function is asked again, to notice one that draws its action at random."""


@dataclass
class _Query:
    """The states that a policy is asked about."""

    name: str
    env: Environment
    states: Sequence[Any] | Floats
    """Their labels, or their points."""
    positions: NDArray[Any] | slice
    """Their rows in a table of all the finite states."""
    allowed: Booleans | None
    """None if it is not known. A state that allows nothing is not asked about."""

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.states), len(self.env.actions)

    @property
    def live(self) -> Booleans:
        if self.allowed is None:
            return np.ones(len(self.states), np.bool_)
        if self.allowed is getattr(self.env, "allowed", None) and hasattr(self.env, "terminal"):
            return ~np.asarray(self.env.terminal, np.bool_)
        return np.asarray(self.allowed.any(axis=1))

    def zeros(self) -> Floats:
        size = 24.0 * self.shape[0] * self.shape[1]
        _core.ensure_memory(size, f"the probabilities of {self.name}", "use fewer states")
        return np.zeros(self.shape)


def tabulate(
    policy: Any, env: Environment, name: str = "policy", horizon: int | None = None
) -> Tabulated:
    """A policy at every finite state, in its most compact form.

    A plan that changes with the step needs its `horizon`, and gives each step's actions in turn.
    """
    forms.check_form(policy, name)
    if isinstance(policy, str):
        return policy
    query = _all_states(env, name)
    if isinstance(policy, PlannedPolicy) and policy._indices.shape[:-1] == (horizon,):
        if (policy.mdp.states, policy.mdp.actions) == (env.states, env.actions):
            return policy._indices.reshape(-1)
        steps = (PlannedPolicy(policy.mdp, row) for row in policy._indices)
        return np.concatenate([_read(step, query) for step in steps])
    return _read(policy, query).reshape(-1)


def probabilities(
    policy: Any,
    env: Environment,
    states: NDArray[Any] | None = None,
    allowed: Booleans | None = None,
    name: str = "policy",
) -> Floats:
    """A new (n, A) array of a policy's probabilities. A state that allows nothing gets zeros.

    Args:
        policy: In any form.
        env: Gives the labels, and the allowed actions if it has a table of them.
        states: (n,) positions in `env.states`, or (n, d) points; by default every finite state.
        allowed: (n, A) flags for these states, in place of the environment's.
        name: What messages call the policy.
    """
    forms.check_form(policy, name)
    repeats: Any = slice(None)
    if states is None:
        query = _all_states(env, name)
    elif env.states is None:
        query = _Query(name, env, states, slice(0), allowed)
    else:
        keys = states
        if allowed is not None:
            keys = np.column_stack([states, np.packbits(allowed, axis=1)])
        _, firsts, repeats = np.unique(keys, True, True, axis=None if allowed is None else 0)
        positions, repeats, known = states[firsts], repeats.ravel(), getattr(env, "allowed", None)
        if allowed is not None or known is not None:
            allowed = allowed[firsts] if allowed is not None else np.asarray(known)[positions]
        labels = [env.states[position] for position in positions.tolist()]
        query = _Query(name, env, labels, positions, allowed)
    if isinstance(policy, str):
        found = query.zeros() + (1.0 if query.allowed is None else query.allowed)
    else:
        found = _read(policy, query)
    if found.ndim == 1:
        found = _one_hot(found, query)
    rows: Floats = normalised(found)[repeats]
    return rows


def as_value_policy(table: Floats, env: Environment, seed: int) -> ValuePolicy:
    """A policy that draws from the (S, A) probabilities. Any action will do in a row of zeros."""
    assert env.states is not None
    rows = np.where(table.any(axis=1, keepdims=True), table, 1.0)
    allowed = getattr(env, "allowed", None)
    return Proportional().on(QTable(env.states, env.actions, rows, allowed=allowed), seed)


def check_rows(
    rows: Floats, allowed: Booleans | None, env: Environment, state: Callable[[int], Any], name: str
) -> None:
    """Refuse rows that are no distribution over the allowed actions, and name `state(row)`."""
    if not (valid := rows >= 0).all():
        row, column = np.argwhere(~valid)[0].tolist()
        raise ValueError(
            f"{name} gives action {env.actions[column]!r} in state {state(row)!r} the probability"
            f" {rows[row, column]}"
        )
    whole = sums_to_one(rows)
    if allowed is not None:
        if (masked := (rows > 0) & ~allowed).any():
            row, column = np.argwhere(masked)[0].tolist()
            raise not_allowed(name, env.actions[column], state(row))
        whole |= ~allowed.any(axis=1)
    if not whole.all():
        row = int(whole.argmin())
        raise ValueError(
            f"the probabilities of {name} in state {state(row)!r} must sum to 1, not"
            f" {rows[row].sum():.9g}"
        )


def not_allowed(name: str, action: Any, state: Any) -> ValueError:
    return ValueError(f"{name} takes action {action!r}, which state {state!r} does not allow")


def _all_states(env: Environment, name: str) -> _Query:
    assert env.states is not None
    return _Query(name, env, env.states, slice(None), getattr(env, "allowed", None))


def _read(policy: Any, query: _Query) -> NDArray[Any]:
    """(n,) positions of actions, or (n, A) probabilities, checked."""
    if isinstance(policy, PlannedPolicy):
        found = _from_plan(policy, query)
    elif isinstance(policy, ValuePolicy):
        return _from_values(policy, query)
    elif callable(policy) or isinstance(policy, Mapping):
        function = forms.as_function(policy, query.env, query.name)
        found = _from_answers(
            lambda row: function(query.states[row]), query, repeat=callable(policy)
        )
    else:
        found = _from_rows(forms.rows_of(policy, query.env, query.name), query)
    if found.ndim == 2:
        check_rows(found, query.allowed, query.env, query.states.__getitem__, query.name)
    elif query.allowed is not None:
        masked = ~query.allowed[np.arange(len(found)), found] & query.live
        if masked.any():
            row = int(masked.argmax())
            raise not_allowed(query.name, query.env.actions[found[row]], query.states[row])
    return found


def _from_plan(policy: PlannedPolicy, query: _Query) -> NDArray[Any]:
    policy._require_stationary()
    if (policy.mdp.states, policy.mdp.actions) == (query.env.states, query.env.actions):
        return policy._indices[query.positions]
    return _from_answers(lambda row: policy(query.states[row]), query)


def _from_values(policy: ValuePolicy, query: _Query) -> NDArray[Any]:
    q, rule, allowed = policy.q, policy.rule, query.allowed
    is_plain = not (rule._keeps_time or rule._counts_visits or rule._hooks())
    has_table = allowed is not None or (q._unknown is False and q._mask_function is None)
    values = _all_values(q, query) if is_plain and has_table else None
    if values is None:
        found = _from_answers(lambda row: _by_action(policy, query, row), query)
        if found.ndim == 2:
            check_rows(found, allowed, query.env, query.states.__getitem__, query.name)
        return found
    values = checks.floats(f"the values of {query.name}", -values if q.minimize else values)
    if allowed is None:
        allowed = np.ones(query.shape, np.bool_)
    if q.allowed is not None and (query.allowed is None or query.env._fixed_allowed):
        both = allowed & q.allowed[query.positions]
        allowed = np.where(both.any(axis=1, keepdims=True), both, allowed)
    if isinstance(rule, FirstBest):
        first: NDArray[Any] = np.where(allowed, values, -np.inf).argmax(axis=1)
        return first.astype(np.uint32)
    table = np.where(allowed, values, 0.0)
    planning.rule_probabilities(
        rule._spec(), table.reshape(-1), allowed.reshape(-1), query.shape[1]
    )
    return table


def _all_values(q: ActionValues, query: _Query) -> Floats | None:
    """Every state's values at once, if they line up with the environment's states and actions."""
    env = query.env
    if q.actions != env.actions or (q.states is not None and q.states != env.states):
        return None
    if env.states is None:
        # A user's subclass need not take a batch.
        takes_batch = name_of(type(q)) is not None and len(query.states)
        return np.reshape(q(query.states), query.shape) if takes_batch else None
    if type(q) is LinearQ and q.features.dimensions is not None:
        points = q.features._coordinates(env.states).reshape(len(env.states), -1)
        return q.features._weigh(points[query.positions].reshape(-1), q.weights)
    return q.values[query.positions] if type(q) is QTable else None


def _by_action(policy: ValuePolicy, query: _Query, row: int) -> dict[Any, float]:
    state, flags = query.states[row], None if query.allowed is None else query.allowed[row].tolist()
    found = policy.probabilities(state, offered(policy, query.env, state, flags)).tolist()
    return {action: p for action, p in zip(policy.q.actions, found, strict=True) if p}


def offered(
    policy: ValuePolicy, env: Environment, state: Any, flags: list[bool] | None
) -> list[Any] | None:
    """The labels that `policy` chooses among, where the environment allows those flagged."""
    if not flags:
        return None
    q = policy.q
    known = [a for a, ok in zip(env.actions, flags, strict=True) if ok and a in q.actions]
    if not known:
        raise ValueError(f"the policy has values for none of the actions that {state!r} allows")
    if q.allowed is None or q.states is None or not env._fixed_allowed or state not in q.states:
        return known
    own = q.allowed[q.states.position(state)]
    return [action for action in known if own[q.actions.position(action)]] or known


def _from_rows(rows: Any, query: _Query) -> NDArray[Any]:
    actions, live = query.env.actions, query.live
    positions = np.arange(len(rows))[query.positions]
    if isinstance(rows, np.ndarray) and rows.ndim == 1:
        # Copied before it is checked, since another thread may change the user's array.
        rows = rows.copy()
        is_position = rows.dtype.kind in "iu" and actions == range(len(actions))
        if is_position and 0 <= rows.min() <= rows.max() < len(actions):
            return np.array(rows[query.positions], dtype=np.uint32)
    elif live.any() and _is_table(rows[positions[live.argmax()]], actions):
        table = checks.floats(query.name, rows, finite=False)
        if table.shape != (shape := (len(rows), len(actions))):
            raise ValueError(
                f"the probabilities of {query.name} must have shape {shape}, not {table.shape}"
            )
        return np.where(live[:, None], table[query.positions], 0.0)
    return _from_answers(lambda row: rows[positions[row]], query)


def _is_table(first: Any, actions: Any) -> bool:
    """Where actions are tuples, a tuple may be one, but a list or an array holds probabilities."""
    if isinstance(first, tuple):
        return first not in actions
    return isinstance(first, list | np.ndarray) and (
        len(first) == len(actions) or first not in actions
    )


def _from_answers(ask: Callable[[int], Any], query: _Query, repeat: bool = False) -> NDArray[Any]:
    """The answers of `ask(row)`. With `repeat`, it must give the same ones again."""
    actions, live = query.env.actions, np.flatnonzero(query.live).tolist()

    def answer(row: int) -> int | Floats:
        try:
            return forms.read_answer(ask(row), actions)
        except Exception as error:
            error.add_note(f"while asking {query.name} about state {query.states[row]!r}")
            raise

    chosen, table = np.zeros(len(query.states), np.uint32), None
    is_chosen = np.zeros(len(chosen), np.bool_)
    for row in live:
        if isinstance(found := answer(row), int):
            chosen[row], is_chosen[row] = found, True
        else:
            table = query.zeros() if table is None else table
            table[row] = found
    sure = np.flatnonzero(is_chosen)
    if repeat and len(sure):
        for row in sure[np.arange(_REPEATED_QUESTIONS) * len(sure) // _REPEATED_QUESTIONS].tolist():
            if not isinstance(found := answer(row), int) or found != chosen[row]:
                raise ValueError(
                    f"{query.name} gave two actions for state {query.states[row]!r}: a function"
                    " that draws at random must return a dict of probabilities by action instead"
                )
    if table is None:
        return chosen
    table[sure, chosen[sure]] = 1.0
    return table


def _one_hot(chosen: NDArray[Any], query: _Query) -> Floats:
    table = query.zeros()
    table[np.arange(len(chosen)), chosen] = query.live
    return table
