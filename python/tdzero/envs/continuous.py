"""Environments with continuous states, whose equations are in Rust."""

from typing import Any

from .. import _checks
from .._labels import Labels
from ..environment import Environment, checked_time_limit

__all__ = ["ContinuousWalk", "MountainCar"]


class _Dynamics(Environment):
    def __init__(self, actions: Any, low: Any, high: Any, time_limit: int | None) -> None:
        self.actions = Labels("action", actions)
        self.low, self.high = _checks.bounded("low", low), _checks.bounded("high", high)
        self.time_limit = checked_time_limit(time_limit)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(time_limit={self.time_limit})"


class ContinuousWalk(_Dynamics):
    """A walk on [0, 1] from 0.5, by steps `left` or `right` of uniform length in [0.15, 0.2].

    It ends at either side, and pays 1 at the right one.
    """

    def __init__(self, time_limit: int | None = None) -> None:
        super().__init__(["left", "right"], [0.0], [1.0], time_limit)

    def _engine(self) -> Any:
        return {"ContinuousWalk": {}}


class MountainCar(_Dynamics):
    """An underpowered car that must rock its way out of a valley: Gymnasium's MountainCar-v0.

    The state is (position, velocity), and actions 0, 1 and 2 push left, coast and push right:

        velocity += 0.001 · (action − 1) − 0.0025 · cos(3 · position)
        position += velocity

    Each step costs 1, until the car passes the flag at 0.5.
    """

    def __init__(self, time_limit: int | None = 200) -> None:
        super().__init__(3, [-1.2, -0.07], [0.6, 0.07], time_limit)

    def _engine(self) -> Any:
        return {"MountainCar": {}}
