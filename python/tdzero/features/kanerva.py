"""Kanerva coding."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from .._base import checks
from .._base.checks import Floats
from .._base.saved import publish
from . import centers
from ._transformer import transformer
from .base import SparseFeatures

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


@transformer
class Kanerva(centers.CenteredFeatures, SparseFeatures):
    """A feature for each prototype, which is 1 for the `active` nearest and 0 for the rest.

    Distance is `Σ((x − p) / scale)²`, which on binary points is the Hamming distance. A tie goes to
    the earlier prototype. The cost is that of the prototypes times the dimensions.

    Args:
        prototypes: A row for each prototype. In one dimension it may be flat.
        active: The number of features that are on.
        scale: One number, one for each dimension, or one for each prototype and dimension.
    """

    prototypes: Floats
    active: int
    scale: "ArrayLike" = 1.0

    def __post_init__(self) -> None:
        points = centers.checked("prototypes", self.prototypes)
        active = checks.count("active", self.active, 1, len(points))
        scale = centers.widths("scale", self.scale, *points.shape)
        checks.set_frozen(self, prototypes=points, active=active, scale=scale)

    @classmethod
    def random(
        cls,
        low: "ArrayLike",
        high: "ArrayLike",
        n: int,
        active: int | None = None,
        *,
        seed: int | None = None,
    ) -> "Kanerva":
        """Prototypes spread over a box, with distance measured in shares of its sides.

        Args:
            low: The lowest corner of the box, with a number for each dimension.
            high: Its highest corner.
            n: The number of prototypes.
            active: The number of features that are on. By default, √n.
            seed: Decides where the prototypes fall. With None, they differ at each call.

        Returns:
            The features.
        """
        points, sides = centers.scattered(low, high, n, seed)
        return cls(points, math.isqrt(len(points)) if active is None else active, sides)

    @property
    def _centers(self) -> Floats:
        return self.prototypes

    @property
    def alpha_divisor(self) -> float:
        """The number that are active."""
        return float(self.active)

    def _unit_weights(self) -> Floats:
        return np.full(len(self), 1 / self.active)

    def _spec(self) -> Any:
        prototypes = centers.spec(self.prototypes, np.asarray(self.scale))
        return {"Kanerva": {"prototypes": prototypes, "active": self.active}}


publish("tdzero", Kanerva)
