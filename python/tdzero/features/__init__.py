"""Maps from a continuous state to the features that values are linear in."""

from .._base.saved import publish_all
from .base import Features
from .bins import Bins
from .coarse import Coarse
from .custom import CustomFeatures
from .fitting import LinearFit
from .fourier import Fourier
from .joined import JoinedFeatures
from .kanerva import Kanerva
from .lookup import Lookup
from .polynomial import Polynomial
from .rbf import RBF
from .scaled import Scaled
from .tiles import Tiles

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


publish_all("tdzero", globals())
