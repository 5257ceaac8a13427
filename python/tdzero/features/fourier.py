"""The Fourier basis."""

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

MAX_FREQUENCIES = 2**20


@transformer
class Fourier(BoxFeatures):
    """The features `cos(π · c · x)`, with x scaled to the unit box and clipped to it.

    There is one for each vector c of whole frequencies from 0 to `order`, the last dimension
    fastest.

    Args:
        order: The highest frequency along each dimension.
        coupling: Keeps only the vectors c with at most so many non-zero entries. By default, all.
    """

    order: int = 5
    coupling: int | None = None

    _checks: ClassVar = {
        "order": checks.counting(1, MAX_FREQUENCIES),
        "coupling": checks.optional(checks.counting()),
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        if self._count > MAX_FREQUENCIES:
            raise ValueError(
                f"order {self.order} in {self.dimensions} dimensions makes more than"
                f" {MAX_FREQUENCIES:,} features: lower order, or set coupling=2"
            )

    @cached_property
    def frequencies(self) -> Integers:
        """The vector c of each feature."""
        _core.ensure_memory(80.0 * len(self) * self.dimensions, "these features", "lower order")
        # Grown a dimension at a time, so that the vectors which coupling excludes are never listed.
        varied, steps = np.zeros(1, np.int64), []
        for _ in range(self.dimensions):
            choices = np.where(varied < (self.coupling or self.dimensions), self.order + 1, 1)
            parents = np.repeat(np.arange(len(varied)), choices)
            frequency = np.arange(len(parents)) - (np.cumsum(choices) - choices)[parents]
            varied = varied[parents] + (frequency > 0)
            steps.append((parents, frequency))
        vectors, rows = np.empty((len(self), self.dimensions), np.int64), np.arange(len(self))
        for dimension, (parents, frequency) in reversed(list(enumerate(steps))):
            vectors[:, dimension], rows = frequency[rows], parents[rows]
        vectors.flags.writeable = False
        return vectors

    def __len__(self) -> int:
        return self._count

    @cached_property
    def _count(self) -> int:
        """The number of features, or a lower bound on it that is over the limit already."""
        most = min(self.coupling or self.dimensions, self.dimensions, MAX_FREQUENCIES.bit_length())
        return sum(math.comb(self.dimensions, k) * int(self.order**k) for k in range(most + 1))

    @property
    def alpha_divisor(self) -> float:
        """The number of features, which is their squared norm at a corner of the box."""
        return float(len(self))

    def _unit_weights(self) -> Floats:
        return np.eye(1, len(self))[0]  # type: ignore[no-any-return]

    def _spec(self) -> Any:
        bounds = {"low": self.low.tolist(), "high": self.high.tolist()}
        return {
            "Fourier": bounds | {"frequencies": self.frequencies.ravel().astype(float).tolist()}
        }


publish("tdzero", Fourier)
