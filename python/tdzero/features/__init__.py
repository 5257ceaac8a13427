"""Maps from a continuous state to the features that values are linear in."""

from typing import TYPE_CHECKING

from .._base.extras import on_first_use
from .._base.saved import publish
from .base import Features
from .bins import Bins
from .fitting import LinearFit
from .lookup import Lookup
from .tiles import Tiles

if TYPE_CHECKING:
    from .coarse import Coarse
    from .custom import CustomFeatures
    from .fourier import Fourier
    from .joined import JoinedFeatures
    from .kanerva import Kanerva
    from .polynomial import Polynomial
    from .rbf import RBF
    from .scaled import Scaled

__all__ = [
    "RBF",
    "Bins",
    "Coarse",
    "CustomFeatures",
    "Features",
    "Fourier",
    "JoinedFeatures",
    "Kanerva",
    "LinearFit",
    "Lookup",
    "Polynomial",
    "Scaled",
    "Tiles",
]

publish("tdzero", Bins, Features, LinearFit, Lookup, Tiles)

if not TYPE_CHECKING:
    # Every script that trains loads this package, and few of them use these.
    _MODULES = ("scaled", "fourier", "rbf", "polynomial", "coarse", "kanerva", "joined", "custom")
    __getattr__ = on_first_use(__name__, __all__, _MODULES)
