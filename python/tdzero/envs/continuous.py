"""Environments with continuous states, whose equations are in Rust."""

import math
from typing import Any, ClassVar

import numpy as np

from .._base import checks
from .._base.checks import Floats
from .._base.saved import publish
from ..environment.action_box import ActionBox
from ..environment.base import Environment, as_actions, checked_time_limit

_CAR_BOUNDS = [-1.2, -0.07], [0.6, 0.07]


def _efforts(count: int, most: float = 1.0) -> ActionBox:
    """Continuous actions within `most` of zero, in single precision as Gymnasium's are."""
    return ActionBox([-most] * count, [most] * count, np.float32)


class _Dynamics(Environment):
    _equations: ClassVar[str]
    """Their name in the engine."""
    _stays_in_bounds: ClassVar[bool] = True

    def __init__(self, actions: Any, low: Any, high: Any, time_limit: int | None) -> None:
        self.actions = as_actions(actions)
        self.low, self.high = checks.bounded("low", low), checks.bounded("high", high)
        self.time_limit = checked_time_limit(time_limit)

    def _engine(self) -> Any:
        return {self._equations: {}}

    def _hard_bounds(self) -> tuple[Floats, Floats]:
        if not self._stays_in_bounds:
            return super()._hard_bounds()
        # A state may be shown in single precision, and so round to just outside.
        ends = np.array([self.low, self.high])
        rounded = ends.astype(np.float32)
        return np.minimum(ends[0], rounded[0]), np.maximum(ends[1], rounded[1])

    def __repr__(self) -> str:
        return f"{type(self).__name__}(time_limit={self.time_limit})"


class ContinuousWalk(_Dynamics):
    """A walk on [0, 1] from 0.5, by steps `left` or `right` of uniform length in [0.15, 0.2].

    It ends at either side, and pays 1 at the right one.

    Args:
        time_limit: The steps after which an episode is truncated.
    """

    _equations = "ContinuousWalk"

    def __init__(self, time_limit: int | None = None) -> None:
        super().__init__(["left", "right"], [0.0], [1.0], time_limit)


class MountainCar(_Dynamics):
    """An underpowered car that must rock its way out of a valley: Gymnasium's MountainCar-v0.

    The state is (position, velocity), and actions 0, 1 and 2 push left, coast and push right:

        velocity += 0.001 · (action − 1) − 0.0025 · cos(3 · position)
        position += velocity

    Each step costs 1, until the car passes the flag at 0.5.

    Args:
        time_limit: The steps after which an episode is truncated.
    """

    _equations = "MountainCar"

    def __init__(self, time_limit: int | None = 200) -> None:
        super().__init__(3, *_CAR_BOUNDS, time_limit)


class MountainCarContinuous(_Dynamics):
    """The car with a continuous push, from −1 to 1: Gymnasium's MountainCarContinuous-v0.

    The state is (position, velocity):

        velocity += 0.0015 · push − 0.0025 · cos(3 · position)
        position += velocity

    Each step costs `0.1 · push²`. Passing the flag at 0.45 pays 100, and ends the episode.

    Args:
        time_limit: The steps after which an episode is truncated.
    """

    _equations = "MountainCarContinuous"

    def __init__(self, time_limit: int | None = 999) -> None:
        super().__init__(_efforts(1), *_CAR_BOUNDS, time_limit)


class Pendulum(_Dynamics):
    """A pendulum to swing up and hold with a weak motor: Gymnasium's Pendulum-v1.

    The state is (cos θ, sin θ, θ′), where θ is 0 upright. The action is a torque from −2 to 2:

        θ′ += 0.05 · (15 · sin θ + 3 · torque), to at most ±8
        θ += 0.05 · θ′

    Each step costs `θ² + 0.1 · θ′² + 0.001 · torque²`, with θ in [−π, π], and nothing terminates.

    Args:
        time_limit: The steps after which an episode is truncated.
    """

    _equations = "Pendulum"

    def __init__(self, time_limit: int | None = 200) -> None:
        super().__init__(_efforts(1, 2.0), [-1, -1, -8], [1, 1, 8], time_limit)


class CartPole(_Dynamics):
    """A pole to balance by pushing the cart that it stands on: Gymnasium's CartPole-v1.

    The state is (position, velocity, angle, angular velocity), and actions 0 and 1 push left and
    right. Each step pays 1, until the cart is 2.4 from the middle or the pole 12° from upright.

    `low` and `high` are the box that features should cover. They limit nothing: a state that ends
    an episode, or a very fast one, lies outside.

    Args:
        time_limit: The steps after which an episode is truncated.
    """

    _equations = "CartPole"
    _stays_in_bounds = False

    def __init__(self, time_limit: int | None = 500) -> None:
        high = np.array([2.4, 3.0, math.radians(12), 3.5])
        super().__init__(2, -high, high, time_limit)


class Acrobot(_Dynamics):
    """Two hanging links to swing up with a motor at the elbow: Gymnasium's Acrobot-v1.

    The state is (cos θ₁, sin θ₁, cos θ₂, sin θ₂, θ₁′, θ₂′), and actions 0, 1 and 2 apply torques
    −1, 0 and 1. Each step costs 1, but for the one that lifts the tip a link above the shoulder.

    Args:
        time_limit: The steps after which an episode is truncated.
    """

    _equations = "Acrobot"

    def __init__(self, time_limit: int | None = 500) -> None:
        high = np.array([1, 1, 1, 1, 4 * math.pi, 9 * math.pi], dtype=np.float32)
        super().__init__(3, -high, high, time_limit)


publish(
    "tdzero.envs", Acrobot, CartPole, ContinuousWalk, MountainCar, MountainCarContinuous, Pendulum
)
