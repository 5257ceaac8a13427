"""Finite problems, given by their transition probabilities and rewards."""

from .mdp import MDP
from .pomdp import POMDP

__all__ = ["MDP", "POMDP"]
