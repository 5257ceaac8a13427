"""Finite problems, given by their transition probabilities and rewards."""

from typing import TYPE_CHECKING

from .._base.extras import on_first_use
from .._base.saved import publish
from . import _listing as _listing
from .mdp import MDP

if TYPE_CHECKING:
    from .pomdp import POMDP

__all__ = ["MDP", "POMDP"]


publish("tdzero", MDP)

if not TYPE_CHECKING:
    __getattr__ = on_first_use(__name__, __all__, ["pomdp"])
