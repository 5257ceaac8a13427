"""An environment that has states and actions, and no dynamics."""

from typing import Any, Self

import numpy as np

from .base import Environment


class Spaces(Environment):
    """The states and actions of a problem that someone else steps."""

    def __init__(self, actions: Any, states: Any, low: Any, high: Any) -> None:
        self._set_spaces(actions, states, low, high)

    @classmethod
    def for_agent(cls, agent: object, actions: Any, states: Any, low: Any, high: Any) -> Self:
        """With neither states nor bounds, an agent with features takes points, and one with a
        table takes any states at all."""
        if states is None and low is None and high is None:
            features = getattr(agent, "features", None)
            if dimensions := getattr(features, "dimensions", None):
                high = np.full(dimensions, np.inf)
                low = -high
            elif features is not None or hasattr(agent, "hidden"):
                raise TypeError("give states=, or low= and high=: this agent needs their number")
        return cls(actions, states, low, high)

    def __repr__(self) -> str:
        return "this learner"
