"""The bounds that grids and tilings cover."""

import numpy as np

from .._base import checks
from .._base.checks import Floats
from ._transformer import transformer
from .base import Features

UNBOUNDED = 1e38
"""Gymnasium marks a missing bound with infinity or with the largest float32."""


@transformer
class BoxFeatures(Features):
    """Features that cover a box.

    Args:
        low: The lowest corner of the box, with a number for each dimension.
        high: Its highest corner.
    """

    low: Floats
    high: Floats

    def __post_init__(self) -> None:
        low, high = bounds(self.low, self.high)
        checks.set_frozen(self, low=low, high=high)
        super().__post_init__()

    @property
    def dimensions(self) -> int:
        return len(self.low)

    def _box(self) -> tuple[Floats, Floats]:
        return self.low, self.high

    def _scaling(self) -> dict[str, list[float]]:
        """What maps the box to ±1."""
        middle, reach = (self.high + self.low) / 2, (self.high - self.low) / 2
        return {"middle": middle.tolist(), "reach": reach.tolist()}


def bounds(low: object, high: object) -> tuple[Floats, Floats]:
    """Finite bounds with one entry a dimension, and `low` below `high`."""
    lows = np.atleast_1d(checks.floats("low", low, finite=False))
    highs = np.atleast_1d(checks.floats("high", high, finite=False))
    if lows.ndim != 1 or lows.size == 0 or lows.shape != highs.shape:
        shapes = f"{lows.shape} and {highs.shape}"
        raise ValueError(f"low and high must each have one number a dimension, not {shapes}")
    if missing := unbounded(lows, highs):
        raise ValueError(f"low and high must be finite, but dimensions {missing} need bounds")
    if flat := np.flatnonzero(~(highs - lows > 1e-200)).tolist():
        raise ValueError(f"low must be below high, but is not in dimensions {flat}")
    return checks.bounded("low", lows), checks.bounded("high", highs)


def unbounded(low: Floats, high: Floats) -> list[int]:
    dimensions: list[int] = np.flatnonzero(~(np.maximum(abs(low), abs(high)) < UNBOUNDED)).tolist()
    return dimensions


def per_dimension(name: str, counts: object, dimensions: int, most: int) -> tuple[int, ...]:
    """A whole number for each dimension, given one for all or one each."""
    each = list(counts) if np.iterable(counts) else [counts] * dimensions
    if len(each) != dimensions:
        raise ValueError(f"{name} must be one number, or one for each of {dimensions} dimensions")
    return tuple(checks.count(name, count, 1, most) for count in each)
