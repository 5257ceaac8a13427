"""Built-in problems with finitely many states. Each is an `MDP`."""

from .blackjack import Blackjack
from .car_rental import CarRental
from .grids import CliffWalking, Gridworld, SmallGridworld
from .inventory import Inventory
from .maze import Maze
from .random_walk import RandomWalk
from .small import Gambler, RiverSwim, Student
from .tiger import Tiger

__all__ = [
    "Blackjack",
    "CarRental",
    "CliffWalking",
    "Gambler",
    "Gridworld",
    "Inventory",
    "Maze",
    "RandomWalk",
    "RiverSwim",
    "SmallGridworld",
    "Student",
    "Tiger",
]
