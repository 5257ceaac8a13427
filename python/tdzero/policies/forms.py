"""The forms in which users give a policy, and what each says about one state."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .._base import checks
from .._base.by_label import by_headings, by_label
from .._base.checks import Floats
from .._base.growing import frozen
from .._base.labels import Labels
from ..environment import Environment
from ..values import ActionValues, StateValues
from .base import Policy

_FORMS = (
    "a function of the state such as result.policy, a dict by state, a list of actions, an (S, A)"
    ' array of probabilities, or "uniform"'
)


def check_form(policy: Any, name: str = "policy") -> None:
    """Refuse what is no policy in any environment."""
    if isinstance(policy, str):
        if policy != "uniform":
            raise ValueError(f"{name} must be {_FORMS}, not {checks.describe(policy)}")
        return
    if isinstance(policy, ActionValues | StateValues | Policy):
        hint = "; to act on values, apply a rule to them: td.Greedy().on(q)"
    elif callable(policy) or isinstance(policy, Mapping):
        return
    elif hasattr(type(policy), "policy"):
        hint = ": pass its .policy"
    elif (
        not hasattr(policy, "__len__")
        or isinstance(policy, set | frozenset | bytes)
        or getattr(policy, "ndim", 1) == 0
    ):
        hint = ""
    else:
        return
    raise TypeError(f"{name} must be {_FORMS}, not {checks.describe(policy)}{hint}")


def rows_of(policy: Any, env: Environment, name: str) -> Any:
    """A list, array or data frame as an entry for each state, in the order of the labels."""
    states, actions = env.states, env.actions
    if states is None:
        raise TypeError(f"on continuous states {name} must be a function, not a table")
    if env._grows:
        raise TypeError(f"where states are not listed, {name} must be a function or a dict")
    if hasattr(policy, "tocsr"):
        policy = policy.toarray()
    if hasattr(policy, "iloc"):
        if "action" in getattr(policy, "columns", ()) and "action" not in actions:
            policy = policy["action"]
        if (rows := _rows_without_terminal(policy.index, env)) is not None:
            table = by_label(name, policy.T, actions).T if policy.ndim == 2 else policy
            return table.to_numpy()[rows]
    if len(policy) != len(states) and hasattr(env, "_by_state"):
        policy = env._by_state(policy)
    if len(policy) != len(states):
        sizes = f"{len(policy):,} rows, but the model has {len(states):,} states"
        raise ValueError(f"{name} has {sizes}")
    if hasattr(policy, "iloc"):
        return by_label(name, policy, states, actions).to_numpy()
    if hasattr(policy, "columns"):
        return by_headings(policy, actions)
    return policy if isinstance(policy, list | tuple) else np.asarray(policy)


def _rows_without_terminal(index: Any, env: Any) -> Any:
    """Each state's row, if `index` lists the states but for some terminal ones, which get row 0."""
    states, terminal = env.states, getattr(env, "terminal", None)
    if terminal is None or len(index) >= len(states):
        return None
    if not index.is_unique or not all(label in states for label in index):
        return None
    rows = np.where(terminal, 0, -1)
    rows[[states.position(label) for label in index]] = np.arange(len(index))
    return rows if rows.min() >= 0 else None


def as_function(policy: Any, env: Environment, name: str) -> Callable[[Any], Any]:
    """Any policy but "uniform" as a function from a state to what `read_answer` takes."""
    if isinstance(policy, Mapping):
        if env.states is None:
            raise TypeError(f"on continuous states {name} must be a function, not a dict")

        def entry(state: Any) -> Any:
            try:
                return policy[frozen(state) if env._grows else state]
            except KeyError:
                raise ValueError(f"{name} has no action for state {state!r}") from None

        return entry
    if callable(policy):
        function: Callable[[Any], Any] = policy
        return function
    rows, states = rows_of(policy, env, name), env.states
    assert states is not None
    return lambda state: rows[states.position(state)]


def is_row(answer: Any, actions: Labels) -> bool:
    """Whether what a policy gave for a state is a row of probabilities, rather than an action."""
    if not isinstance(answer, list | tuple | np.ndarray) or getattr(answer, "ndim", 1) == 0:
        return False
    return answer not in actions if len(answer) != 1 else len(actions) == 1 and answer[0] == 1


def read_answer(answer: Any, actions: Labels) -> int | Floats:
    """The position of an action, or unchecked probabilities from a row or a dict by action."""
    if type(answer) in (int, str):
        return actions.position(answer)
    if isinstance(answer, Mapping) or hasattr(answer, "iloc"):
        row = np.zeros(len(actions))
        for action, probability in answer.items():
            row[actions.position(action)] = checks.number("a probability", probability)
        return row
    if is_row(answer, actions) and len(answer) == len(actions):
        row = checks.floats("probabilities", answer, finite=False)
        if row.ndim == 1:
            return row
    return actions.position(answer)
