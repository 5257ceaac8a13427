"""Problems whose reward a random walk hardly ever finds."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._base import checks
from .._base.saved import publish
from ..models import MDP
from .continuous import MountainCar, _Dynamics, _efforts
from .finite.maze import Cell, Maze

_TV_MAZE = """
    S..#...
    ...#...
    .......
    #.###.#
    ...#...
    .......
    ...#..G
"""


class DeepSea(MDP):
    """A diver sinks a row each step, and moves a column left or right. States are (row, column).

    Each move right costs `0.01 / size`, and `size` of them in a row find a treasure worth 1. Which
    of the actions 0 and 1 goes right is drawn for each cell.

    Args:
        size: The steps of an episode, up to 1,000.
        seed: Decides that draw. It is fixed by default, so that `DeepSea(20)` is one problem.
    """

    def __init__(self, size: int = 20, *, seed: int = 0) -> None:
        size = checks.count("size", size, 1, 1000)
        rights = np.random.default_rng(checks.seed(seed)).integers(2, size=(size, size)).tolist()

        def outcomes(cell: Cell, action: int) -> Iterator[tuple[float, Cell, float, bool]]:
            row, column = cell
            right = action == rights[row][column]
            column = column + 1 if right else max(column - 1, 0)
            yield 1.0, (row + 1, column), (column == size) - right * 0.01 / size, row + 1 == size

        cells = [(row, column) for row in range(size + 1) for column in range(row + 1)]
        self._become(
            MDP.explore((0, 0), lambda cell: (0, 1) * (cell[0] < size), outcomes, states=cells)
        )


class NoisyTV(Maze):
    """Four rooms, with a television near the start that shows nothing but static.

    The state is the cell. `Prediction` and `ICM` see it one-hot, followed by 8 numbers that are
    fresh N(0, 1) draws at `NoisyTV.screen`, and 0 elsewhere.

    Args:
        tv: Whether the television is on.
        goal: Whether the far corner pays 1 and ends the episode. If not, nothing pays.
        time_limit: The steps after which an episode is truncated.
    """

    screen: Cell = (1, 1)

    def __init__(self, *, tv: bool = True, goal: bool = True, time_limit: int | None = 50) -> None:
        text = _TV_MAZE if checks.flag("goal", goal) else _TV_MAZE.replace("G", ".")
        super().__init__(text, time_limit=time_limit)
        self.tv = checks.flag("tv", tv)

    @property
    def _noise(self) -> tuple[tuple[int, ...], int]:
        """The positions of the noisy states, and how many numbers the noise has."""
        return (self.states.position(self.screen),) * self.tv, 8


class _Pushed(_Dynamics):
    """A cart whose push is one of a few, or with `continuous=True` any from −1 to 1."""

    def _set_continuous(self, continuous: bool) -> None:
        if checks.flag("continuous", continuous):
            self.actions = _efforts(1)

    def __repr__(self) -> str:
        option = "" if self._action_box is None else ", continuous=True"
        return f"{type(self).__name__}(time_limit={self.time_limit}{option})"


class SparseMountainCar(_Pushed, MountainCar):
    """`MountainCar`, but paying 1 at the flag and nothing on the way.

    Args:
        time_limit: The steps after which an episode is truncated.
        continuous: Whether the action is any push from −1 (full left) to 1 (full right).
    """

    _equations = "SparseCar"

    def __init__(self, time_limit: int | None = 500, *, continuous: bool = False) -> None:
        super().__init__(time_limit)
        self._set_continuous(continuous)


class CartPoleSwingUp(_Pushed):
    """`CartPole`, but the pole starts hanging down.

    A step pays 1 if it leaves the pole within 18° of upright and turning at under 1 radian a
    second. The episode ends if the cart is 2.4 from the middle. The angle lies in [−π, π].

    Args:
        time_limit: The steps after which an episode is truncated.
        continuous: Whether the action is any push from −1 (full left) to 1 (full right).
    """

    _equations = "SwingUp"
    _stays_in_bounds = False

    def __init__(self, time_limit: int | None = 500, *, continuous: bool = False) -> None:
        high = np.array([2.4, 6.0, math.pi, 12.0])
        super().__init__(2, -high, high, time_limit)
        self._set_continuous(continuous)


class SwimmerGather(_Dynamics):
    """A swimmer of three links in a viscous fluid, paid 1 for an apple and −1 for a bomb.

    It starts at the origin, heading along the x axis. Each episode puts eight apples and eight
    bombs on other points with even coordinates within ±6. One is caught, and gone, when the
    swimmer's centre of mass comes within 1 of it. The action is the effort at each of the two
    joints, from −1 to 1. The state has 31 numbers:

    | Positions | Are |
    |---|---|
    | 0, 1 | x and y of the centre of mass |
    | 2, 3 | the cosine and sine of the front link's heading |
    | 4, 5 | the angles of the front and rear joints |
    | 6, 7 | the velocity of the centre of mass, along that heading and to its left |
    | 8 to 10 | the angular velocities of the front link and of the two joints |
    | 11 to 20 | the apple sensors, from right to left |
    | 21 to 30 | the bomb sensors |

    Each sensor covers 18° of the half circle ahead. It reads `1 − distance / 6` for the nearest
    object of its kind there, and 0 if none is within 6.

    Source: Duan et al. (2016), whose swimmer is simulated by MuJoCo, with other drag.

    Args:
        time_limit: The steps after which an episode is truncated. A step is 0.05 seconds.
    """

    _equations = "SwimmerGather"
    _stays_in_bounds = False
    _drag = 15.0
    """The force on a link that moves sideways at unit speed."""

    def __init__(self, time_limit: int | None = 500) -> None:
        body = np.array([7, 7, 1, 1, 2.2, 2.2, 1.5, 1.5, 6, 12, 12])
        super().__init__(_efforts(2), [*-body, *[0] * 20], [*body, *[1] * 20], time_limit)

    def _engine(self) -> Any:
        return {self._equations: {"drag": self._drag}}


publish("tdzero.envs", CartPoleSwingUp, DeepSea, NoisyTV, SparseMountainCar, SwimmerGather)
