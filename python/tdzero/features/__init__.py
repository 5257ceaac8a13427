"""Maps from a continuous state to the features that values are linear in."""

from .base import Features
from .bins import Bins
from .lookup import Lookup
from .rbf import RBF
from .tiles import Tiles

__all__ = ["RBF", "Bins", "Features", "Lookup", "Tiles"]
