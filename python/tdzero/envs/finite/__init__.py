"""Built-in problems with finitely many states. Each is an `MDP`."""

from .random_walk import RandomWalk

__all__ = ["RandomWalk"]
