"""Built-in environments."""

from typing import TYPE_CHECKING

from .._base.extras import on_first_use

if TYPE_CHECKING:
    from .continuous import (
        Acrobot,
        CartPole,
        ContinuousWalk,
        MountainCar,
        MountainCarContinuous,
        Pendulum,
    )
    from .exploration import CartPoleSwingUp, DeepSea, NoisyTV, SparseMountainCar, SwimmerGather
    from .finite.blackjack import Blackjack
    from .finite.car_rental import CarRental
    from .finite.grids import CliffWalking, Gridworld, SmallGridworld
    from .finite.inventory import Inventory
    from .finite.maze import Maze
    from .finite.random_walk import RandomWalk
    from .finite.small import Gambler, RiverSwim, Student
    from .finite.tiger import Tiger

__all__ = [
    "Acrobot",
    "Blackjack",
    "CarRental",
    "CartPole",
    "CartPoleSwingUp",
    "CliffWalking",
    "ContinuousWalk",
    "DeepSea",
    "Gambler",
    "Gridworld",
    "Inventory",
    "Maze",
    "MountainCar",
    "MountainCarContinuous",
    "NoisyTV",
    "Pendulum",
    "RandomWalk",
    "RiverSwim",
    "SmallGridworld",
    "SparseMountainCar",
    "Student",
    "SwimmerGather",
    "Tiger",
]

# Those that import least come first.
_MODULES = (
    "finite.random_walk",
    "finite.small",
    "finite.maze",
    "finite.grids",
    "finite.inventory",
    "finite.car_rental",
    "finite.blackjack",
    "finite.tiger",
    "continuous",
    "exploration",
)

if not TYPE_CHECKING:
    __getattr__ = on_first_use(__name__, __all__, _MODULES)

    def __dir__() -> list[str]:
        return __all__
