"""Learned values as plain arrays."""

from typing import Any

import numpy as np

from .._base.checks import Floats
from .._base.labels import Labels
from ..values import LinearQ, QTable, StateValues
from ..values.growing import GrowingQ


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
