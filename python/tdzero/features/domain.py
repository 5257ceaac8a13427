"""The problem that features are used on, for those that do not state it themselves."""

from typing import Any, NamedTuple, Self

from .._base.checks import Booleans, Floats
from .._base.labels import Labels


class Domain(NamedTuple):
    """None stands for what is not known."""

    actions: Labels | None = None
    states: Labels | None = None
    """Where there are any, a point is the position of one of them."""
    dimensions: int | None = None
    """Those of continuous states."""
    allowed: Booleans | None = None
    low: Floats | None = None
    high: Floats | None = None

    @classmethod
    def of(cls, env: Any) -> Self:
        """That of an environment."""
        actions = None if env._action_box else env.actions
        if env.states is not None:
            return cls(actions, env.states, allowed=getattr(env, "allowed", None))
        return cls(actions, None, len(env.low), None, env.low, env.high)

    @classmethod
    def of_data(
        cls,
        actions: Labels | None,
        states: Labels | None,
        points: Any,
        allowed: Booleans | None = None,
    ) -> Self:
        """That of a log, whose `points` are read only if it has no finite `states`."""
        if states is not None:
            return cls(actions, states, allowed=allowed)
        return cls(actions, None, points.shape[1])
