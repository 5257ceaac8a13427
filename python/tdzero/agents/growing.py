"""What an agent makes of states that nobody listed: the keys of a table that grows, or points."""

from typing import Any

from .._base import checks, growing
from ..environment import Environment
from ..envs.mapped import seen_as_keys, seen_as_points
from ..values import ActionValues, QTable, StateValues
from .base import Agent


def as_seen_by(agent: Agent, env: Environment, is_network: bool) -> Environment:
    """The environment with the kind of states that the agent learns from."""
    init = _action_values(agent._init_values)
    features = agent.features or getattr(init, "features", None)
    if is_network or features is not None:
        return seen_as_points(env, getattr(features, "dimensions", None))
    env = seen_as_keys(env, init.states if isinstance(init, QTable) else None)
    if env._grows and (cause := why_cannot_grow(agent)):
        raise ValueError(f"the states of {env!r} are not listed, but {cause}")
    return env


def why_cannot_grow(agent: Agent) -> str | None:
    """The end of a message, if the agent needs all its states in advance."""
    if getattr(agent, "_named_memory", None):
        return "memory is a dict: list them, or give it as a count of tables, which grow with q"
    if not isinstance(_action_values(agent._init_values), float | QTable):
        given = checks.describe(agent.init)
        return f"init is {given}: give a number, or a table such as an earlier result.q"
    for part in agent.bonus._parts() if agent.bonus else ():
        if not part._can_grow:
            return f"{part!r} needs them all in advance: list them, or use td.bonus.Count()"
    return None


def new_value(init: Any) -> float:
    """The value of a state that `init` does not hold."""
    return init if isinstance(init, float) else getattr(_action_values(init), "init", 0.0)


def spec(env: Environment, rows: int) -> dict[str, Any]:
    """How a table of so many `rows` grows, as the engine reads it."""
    assert env.states is not None
    width, words = env._words(env.states)
    sizes = {"rows": rows, "states": len(env.states), "limit": growing.MAX_STATES}
    return sizes | {"width": width, "words": words, "refusal": growing.refusal()}


def _action_values(init: Any) -> ActionValues | Any:
    return init._column if isinstance(init, StateValues) else init
