"""Polynomials."""

import itertools
import math
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from .. import _core
from .._base import checks
from .._base.checks import Floats, Integers
from .._base.saved import publish
from ._transformer import transformer
from .box import BoxFeatures

MAX_TERMS = 2**20


@transformer
class Polynomial(BoxFeatures):
    """Every product of at most `degree` coordinates, each scaled to ±1 and clipped to that.

    They come in order of degree: for (x, y), that is 1, x, y, x², xy, y², and so on.

    Args:
        degree: The most coordinates in a product.

    >>> td.Polynomial([0, 0], [4, 4], degree=2)([3, 0]).tolist()
    [1.0, 0.5, -1.0, 0.25, -0.5, 1.0]
    """

    degree: int = 3

    _checks: ClassVar = {"degree": checks.counting(1, MAX_TERMS)}

    def __post_init__(self) -> None:
        super().__post_init__()
        # There are at least 2 to the smaller of the two, which spares a huge binomial.
        if min(self.degree, self.dimensions) > math.log2(MAX_TERMS) or self._count > MAX_TERMS:
            raise ValueError(
                f"degree {self.degree} in {self.dimensions} dimensions makes more than"
                f" {MAX_TERMS:,} features: lower degree"
            )

    @cached_property
    def powers(self) -> Integers:
        """The power of each coordinate in each feature."""
        _core.ensure_memory(8.0 * len(self) * self.dimensions, "these powers", "lower degree")
        powers, axes = np.zeros((len(self), self.dimensions), np.int64), range(self.dimensions)
        products = (
            itertools.combinations_with_replacement(axes, n) for n in range(self.degree + 1)
        )
        for row, factors in zip(powers, itertools.chain.from_iterable(products), strict=True):
            np.add.at(row, list(factors), 1)
        powers.flags.writeable = False
        return powers

    def __len__(self) -> int:
        return self._count

    @cached_property
    def _count(self) -> int:
        return math.comb(self.dimensions + self.degree, self.degree)

    @property
    def alpha_divisor(self) -> float:
        """The number of features, which is their squared norm at a corner of the box."""
        return float(len(self))

    def _unit_weights(self) -> Floats:
        return np.eye(1, len(self))[0]  # type: ignore[no-any-return]

    def _spec(self) -> Any:
        return {"Polynomial": self._scaling() | {"degree": self.degree}}


publish("tdzero", Polynomial)
