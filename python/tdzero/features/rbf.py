"""Gaussian radial basis functions."""

import dataclasses
import math
from functools import cached_property, reduce
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from .. import _core
from .._base import checks
from .._base.checks import Floats
from .._base.saved import publish
from . import box, centers
from ._transformer import transformer
from .base import MAX_FEATURES

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

_GRID_SIGMA = 0.75
"""In spacings of the grid: wide enough to generalise, and narrow enough to learn a cliff."""


@transformer
class RBF(centers.CenteredFeatures):
    """A bump `exp(−Σ((x − c) / sigma)² / 2)` around each centre c.

    Args:
        centers: A row for each centre. In one dimension it may be flat.
        sigma: The standard deviation: one number, one for each dimension, or one for each centre
            and dimension.
        normalize: Whether the features are divided by their sum, which makes each value an average
            of the weights.

    >>> td.RBF([0.0, 1.0], sigma=1.0)(0.0).round(3).tolist()
    [1.0, 0.607]
    """

    _saved_as: ClassVar = {"_shape": "shape"}

    centers: Floats
    sigma: Floats
    normalize: bool = False
    _shape: tuple[int, ...] | None = dataclasses.field(default=None, repr=False, init=False)
    """The sides of the grid that the centres form, where `sigma` lets it factor by dimension."""

    _checks: ClassVar = {"normalize": checks.flag}

    def __post_init__(self) -> None:
        super().__post_init__()
        points = centers.checked("centers", self.centers)
        sigma = centers.widths("sigma", self.sigma, *points.shape)
        checks.set_frozen(self, centers=points, sigma=sigma)
        # Only features from a file have a shape at this point; `grid` sets it afterwards.
        if self._shape is not None:
            sides = box.per_dimension("its grid", self._shape, points.shape[1], MAX_FEATURES)
            if sides != self._shape or math.prod(sides) != len(points) or sigma.ndim != 1:
                raise ValueError(f"its centres are no grid of shape {sides}")

    @classmethod
    def grid(
        cls,
        low: "ArrayLike",
        high: "ArrayLike",
        n: "ArrayLike",
        sigma: "ArrayLike | None" = None,
        *,
        normalize: bool = False,
    ) -> "RBF":
        """Centres on a grid that reaches the edges of a box, the last dimension fastest.

        Args:
            low: The lowest corner of the box, with a number for each dimension.
            high: Its highest corner.
            n: The number of centres, for all dimensions or for each.
            sigma: In the units of the points. By default, 0.75 of the spacing.
            normalize: Whether the features are divided by their sum.

        Returns:
            The features.
        """
        low, high = box.bounds(low, high)
        shape = box.per_dimension("n", n, len(low), MAX_FEATURES)
        count = math.prod(shape)
        fix = "lower n, or use Tiles in many dimensions"
        if count > MAX_FEATURES:
            raise ValueError(f"this grid has more than {MAX_FEATURES:,} centres: {fix}")
        _core.ensure_memory(24.0 * count * len(low), "a grid of this size", fix)
        points = np.empty((count, len(low)))
        for dimension, side in enumerate(shape):
            ends = low[dimension], high[dimension]
            axis = np.linspace(*ends, side) if side > 1 else np.array([sum(ends) / 2])
            later = math.prod(shape[dimension + 1 :])
            points.reshape(-1, side, later, len(low))[..., dimension] = axis[:, None]
        spacing = (high - low) / np.maximum(np.array(shape) - 1, 1)
        rbf = cls(points, _GRID_SIGMA * spacing if sigma is None else sigma, normalize)  # type: ignore[arg-type]
        if rbf.sigma.ndim == 1 and not normalize:
            checks.set_frozen(rbf, _shape=shape)
        return rbf

    @classmethod
    def random(
        cls,
        low: "ArrayLike",
        high: "ArrayLike",
        n: int,
        sigma: "ArrayLike | None" = None,
        *,
        normalize: bool = False,
        seed: int | None = None,
    ) -> "RBF":
        """Centres spread over a box, at random but evenly.

        Args:
            low: The lowest corner of the box, with a number for each dimension.
            high: Its highest corner.
            n: The number of centres.
            sigma: As in `RBF`. By default it follows the spacing of the centres.
            normalize: Whether the features are divided by their sum.
            seed: Decides where the centres fall. With None, they differ at each call.

        Returns:
            The features.
        """
        points, sides = centers.scattered(low, high, n, seed)
        width: Any = sides * _scattered_sigma(points / sides) if sigma is None else sigma
        return cls(points, width, normalize)

    @classmethod
    def kmeans(
        cls,
        points: "ArrayLike",
        n: int,
        sigma: "ArrayLike | None" = None,
        *,
        normalize: bool = False,
        seed: int | None = None,
    ) -> "RBF":
        """A centre on each of `n` clusters of the points, found by scikit-learn.

        Each dimension is measured in its standard deviation, so its units do not matter.

        Args:
            points: A row for each point. Later data frames must have the same columns, in order.
            n: The number of clusters.
            sigma: As in `RBF`. By default it follows the spacing of the centres.
            normalize: Whether the features are divided by their sum.
            seed: Decides where the centres fall. With None, they differ at each call.

        Returns:
            The features.
        """
        model, mean, spread = centers.clustered("sklearn.cluster.KMeans", points, n, seed, n_init=1)
        found = model.cluster_centers_
        width: Any = spread * _scattered_sigma(found) if sigma is None else sigma
        return cls(mean + spread * found, width, normalize)._fix_columns(points)

    @classmethod
    def gmm(
        cls,
        points: "ArrayLike",
        n: int,
        widen: float = 3.0,
        *,
        normalize: bool = False,
        seed: int | None = None,
    ) -> "RBF":
        """A bump on each of the `n` components of a Gaussian mixture, fitted by scikit-learn.

        Args:
            points: A row for each point. Later data frames must have the same columns, in order.
            n: The number of components.
            widen: `sigma` over the standard deviations of the components, which barely overlap.
            normalize: Whether the features are divided by their sum.
            seed: Decides where the centres fall. With None, they differ at each call.

        Returns:
            The features.
        """
        widen = checks.number("widen", widen, 0, 1e6, above=True)
        kind = "sklearn.mixture.GaussianMixture"
        model, mean, spread = centers.clustered(
            kind, points, n, seed, covariance_type="diag", max_iter=1000
        )
        sigma = widen * spread * np.sqrt(model.covariances_)
        return cls(mean + spread * model.means_, sigma, normalize)._fix_columns(points)

    @cached_property
    def alpha_divisor(self) -> float:
        """The largest squared norm of the features at a centre."""
        if self.normalize:
            squares = self._sums_at_centers(self.sigma / math.sqrt(2))
            return float((squares / self._sums_at_centers(self.sigma) ** 2).max())
        return float(self._sums_at_centers(self.sigma / math.sqrt(2)).max())

    def _unit_weights(self) -> Floats:
        return np.ones(len(self)) if self.normalize else 1 / self._sums_at_centers(self.sigma)

    def _sums_at_centers(self, sigma: Floats) -> Floats:
        """The sum of the features at each centre, if they had this sigma."""
        if self._shape is None:
            return RBF(self.centers, sigma)._weigh(self.centers, np.ones(len(self)))
        pairs = zip(self._axes(self._shape), sigma, strict=True)
        sums = (RBF(axis, width)._weigh(axis, np.ones(len(axis))) for axis, width in pairs)
        return reduce(lambda product, axis: np.outer(product, axis).ravel(), sums)

    def _axes(self, shape: tuple[int, ...]) -> list[Floats]:
        strides = (math.prod(shape[dimension + 1 :]) for dimension in range(len(shape)))
        return [self.centers[::stride, d][: shape[d]] for d, stride in enumerate(strides)]

    def _spec(self) -> Any:
        if self._shape is not None:
            axes = [axis.tolist() for axis in self._axes(self._shape)]
            return {"RbfGrid": {"axes": axes, "sigma": self.sigma.tolist()}}
        return {"Normalized" if self.normalize else "Rbf": centers.spec(self.centers, self.sigma)}


def _scattered_sigma(points: Floats) -> float:
    """About what a grid would have, where the nearest 2d neighbours are one spacing away."""
    neighbours = 2 * min(points.shape[1], 2)
    return _GRID_SIGMA * float(np.median(centers.rank_distances(points, neighbours)))


publish("tdzero", RBF)
