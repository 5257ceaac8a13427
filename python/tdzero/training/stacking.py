"""Learned values as plain arrays."""

from typing import Any

import numpy as np

from .._base.checks import Floats
from .._base.labels import Labels
from ..agents import Agent
from ..agents.setup import Setup
from ..policies import FirstBest
from ..values import LinearQ, QTable, StateValues
from ..values.growing import GrowingQ


def estimates_name(agent: Agent) -> str:
    """Whether a result's "q" or its "v" holds values. A policy gradient's `q` holds preferences."""
    has_q = isinstance(agent._learned_rule(), FirstBest)
    return "q" if has_q and getattr(agent, "learn", "q") == "q" else "v"


def holds_table(setup: Setup, name: str, states: Labels, actions: Labels) -> bool:
    """Whether a run's weights are, as they stand, its "q" or "v" at these labels."""
    agent, env = setup.agent, setup.env
    return (
        setup.features is None
        and setup._family == "agent"
        and not (env._grows or getattr(agent, "_solves_equations", False))
        and name == getattr(agent, "learn", "q")
        and (env.states, env.actions) == (states, actions)
    )


def at_states(learned: Any, states: Labels, actions: Labels) -> Floats:
    """(states, actions) for action values, and (states,) for state values."""
    if isinstance(learned, StateValues):
        return at_states(learned._column, states, learned._column.actions)[:, 0]
    if isinstance(learned, QTable) and learned.states == states:
        table = learned.values
    elif isinstance(learned, GrowingQ):
        table = learned._rows(states)
    elif type(learned) is LinearQ:
        points = learned.features._coordinates(states).reshape(-1)
        table = learned.features._weigh(points, learned.weights)
    else:
        table = np.array([learned(state) for state in states])
    if learned.actions == actions:
        return table
    return table[:, [learned.actions.position(action) for action in actions]]
