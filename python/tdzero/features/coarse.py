"""Coarse coding."""

import math
from functools import cached_property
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
class Coarse(centers.CenteredFeatures, SparseFeatures):
    """A feature for each centre c, which is 1 where `Σ((x − c) / radius)² ≤ 1` and 0 elsewhere.

    Args:
        centers: A row for each centre. In one dimension it may be flat.
        radius: One number, one for each dimension, or one for each centre and dimension.
    """

    centers: Floats
    radius: Floats

    def __post_init__(self) -> None:
        points = centers.checked("centers", self.centers)
        radius = centers.widths("radius", self.radius, *points.shape)
        checks.set_frozen(self, centers=points, radius=radius)

    @classmethod
    def random(
        cls,
        low: "ArrayLike",
        high: "ArrayLike",
        n: int,
        radius: "ArrayLike | None" = None,
        *,
        seed: int | None = None,
    ) -> "Coarse":
        """Centres spread over a box, at random but evenly.

        Args:
            low: The lowest corner of the box, with a number for each dimension.
            high: Its highest corner.
            n: The number of centres.
            radius: As in `Coarse`. By default, such that about 2√n features are on at a point.
            seed: Decides where the centres fall. With None, they differ at each call.

        Returns:
            The features.
        """
        points, sides = centers.scattered(low, high, n, seed)
        if radius is None:
            rank = math.isqrt(4 * len(points))
            radius = sides * np.median(centers.rank_distances(points / sides, rank))
        return cls(points, radius)  # type: ignore[arg-type]

    @property
    def alpha_divisor(self) -> float:
        """The most features that are on at a centre."""
        return float(self._overlaps.max())

    def _unit_weights(self) -> Floats:
        return 1 / self._overlaps

    @cached_property
    def _overlaps(self) -> Floats:
        return self._weigh(self.centers, np.ones(len(self)))

    def _spec(self) -> Any:
        return {"Coarse": centers.spec(self.centers, self.radius)}


publish("tdzero", Coarse)
