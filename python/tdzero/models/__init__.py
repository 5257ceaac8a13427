"""Finite problems, given by their transition probabilities and rewards."""

from .mdp import MDP

__all__ = ["MDP"]
