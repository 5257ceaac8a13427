"""Gaussian radial basis functions."""

import dataclasses
import math
from functools import cached_property, reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _checks, _core
from .._checks import Floats
from .._description import description
from . import box
from .base import MOST_FEATURES, Features

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

_GRID_SIGMA = 0.75
"""In spacings of the grid: wide enough to generalise, and narrow enough to learn a cliff."""


@description
class RBF(Features):
    """A bump `exp(−Σ((x − c) / sigma)² / 2)` around each centre c.

    `centers` has a row for each centre; in one dimension it may be flat. `sigma` is a standard
    deviation: one number, one for each dimension, or one for each centre and dimension.
    """

    centers: Floats
    sigma: Floats
    _shape: tuple[int, ...] | None = dataclasses.field(default=None, repr=False, init=False)
    """The sides of the grid that the centres form, where `sigma` lets it factor by dimension."""

    def __post_init__(self) -> None:
        centers = _checks.bounded("centers", self.centers)
        centers = centers.reshape(-1, 1) if centers.ndim < 2 else centers
        if centers.ndim != 2 or centers.size == 0:
            raise ValueError(f"centers must have a row for each centre, not shape {centers.shape}")
        _checks.settle(self, centers=centers, sigma=_checked_sigma(self.sigma, *centers.shape))

    @classmethod
    def grid(
        cls, low: "ArrayLike", high: "ArrayLike", n: "ArrayLike", sigma: "ArrayLike | None" = None
    ) -> "RBF":
        """`n` centres along each dimension, from `low` to `high`, the last dimension fastest.

        `sigma` is in the units of the points, and is by default 0.75 of the spacing.
        """
        low, high = box.bounds(low, high)
        shape = box.per_dimension("n", n, len(low), MOST_FEATURES)
        count = math.prod(shape)
        fix = "lower n, or use Tiles in many dimensions"
        _core.ensure_memory(24.0 * min(count, 10**30) * len(low), "a grid of this size", fix)
        centers = np.empty((count, len(low)))
        for dimension, side in enumerate(shape):
            ends = low[dimension], high[dimension]
            axis = np.linspace(*ends, side) if side > 1 else np.array([sum(ends) / 2])
            later = math.prod(shape[dimension + 1 :])
            centers.reshape(-1, side, later, len(low))[..., dimension] = axis[:, None]
        spacing = (high - low) / np.maximum(np.array(shape) - 1, 1)
        rbf = cls(centers, _GRID_SIGMA * spacing if sigma is None else sigma)  # type: ignore[arg-type]
        if rbf.sigma.ndim == 1:
            _checks.settle(rbf, _shape=shape)
        return rbf

    @property
    def dimensions(self) -> int:
        return self.centers.shape[1]  # type: ignore[no-any-return]

    def __len__(self) -> int:
        return len(self.centers)

    @cached_property
    def alpha_divisor(self) -> float:
        """The largest squared norm of the features at a centre."""
        return float(self._sums_at_centers(self.sigma / math.sqrt(2)).max())

    def _unit_weights(self) -> Floats:
        return 1 / self._sums_at_centers(self.sigma)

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
        sigma = np.broadcast_to(self.sigma, self.centers.shape)
        flat = {"centers": self.centers.ravel().tolist(), "sigma": sigma.ravel().tolist()}
        return {"Rbf": {"dimensions": self.dimensions, **flat}}


def _checked_sigma(given: object, count: int, dimensions: int) -> Floats:
    """One for each dimension, or one for each centre and dimension."""
    sigma = _checks.bounded("sigma", given)
    if sigma.size == 0 or sigma.min() < 1e-200:
        raise ValueError("sigma must be positive")
    if sigma.size == 1 or sigma.shape == (dimensions,):
        return np.broadcast_to(sigma.reshape(-1), (dimensions,))
    if sigma.shape in ((count, dimensions), (count, 1)) or (dimensions, *sigma.shape) == (1, count):
        return np.broadcast_to(sigma.reshape(count, -1), (count, dimensions))
    raise ValueError(
        f"sigma must be a number or have shape ({dimensions},), ({count}, 1) or"
        f" ({count}, {dimensions}), not {sigma.shape}"
    )
