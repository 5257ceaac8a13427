"""What features around centres share: checks, and ways to place them."""

import math
from typing import Any

import numpy as np

from .. import _core
from .._base import checks, extras
from .._base.checks import Floats
from .._base.interruptible import run_interruptibly
from . import box
from .base import MAX_FEATURES, Features

_MAX_EVEN_DIMENSIONS = 4
"""In more dimensions a short low-discrepancy sequence forms stripes, so draws are i.i.d."""


class CenteredFeatures(Features):
    """A feature for each of some points."""

    @property
    def _centers(self) -> Floats:
        return self.centers  # type: ignore[attr-defined, no-any-return]

    @property
    def dimensions(self) -> int:
        return int(self._centers.shape[1])

    def __len__(self) -> int:
        return len(self._centers)

    def _box(self) -> tuple[Floats, Floats]:
        low, high = self._centers.min(axis=0), self._centers.max(axis=0)
        # Centres in a line cover nothing across it but their own width.
        width = np.max(getattr(self, "sigma", getattr(self, "radius", 1.0)))
        margin = np.where(low < high, 0, 3 * width)
        return low - margin, high + margin


def checked(name: str, given: object) -> Floats:
    """A read-only array with a row for each centre. A flat one is in one dimension."""
    centers = checks.bounded(name, given)
    centers = centers.reshape(-1, 1) if centers.ndim < 2 else centers
    if centers.ndim != 2 or centers.size == 0:
        raise ValueError(f"{name} must have a row for each centre, not shape {centers.shape}")
    return centers


def widths(name: str, given: object, count: int, dimensions: int) -> Floats:
    """One for each dimension, or one for each centre and dimension."""
    width = checks.bounded(name, given)
    if width.size == 0 or width.min() < 1e-200:
        raise ValueError(f"{name} must be positive")
    if width.size == 1 or width.shape == (dimensions,):
        return np.broadcast_to(np.full(dimensions, width.reshape(-1)), (dimensions,))
    if width.shape in ((count, dimensions), (count, 1)) or (dimensions, *width.shape) == (1, count):
        return np.broadcast_to(width.reshape(count, -1), (count, dimensions))
    raise ValueError(
        f"{name} must be a number or have shape ({dimensions},), ({count}, 1) or"
        f" ({count}, {dimensions}), not {width.shape}"
    )


def spec(centers: Floats, width: Floats) -> dict[str, Any]:
    sigma = np.broadcast_to(width, centers.shape).ravel().tolist()
    return {"dimensions": centers.shape[1], "centers": centers.ravel().tolist(), "sigma": sigma}


def scattered(low: object, high: object, n: object, seed: object) -> tuple[Floats, Floats]:
    """`n` points spread evenly over a box, and the box's sides.

    Independent draws leave clumps and holes, on which Q-learning does far worse. These are a
    randomly shifted sequence of low discrepancy, in which each point is still uniform.
    """
    lows, highs = box.bounds(low, high)
    shape = (checks.count("n", n, 1, MAX_FEATURES), len(lows))
    _core.ensure_memory(150.0 * math.prod(shape), "this many centres", "lower n")
    rng = np.random.default_rng(checks.seed(seed))
    if len(lows) > _MAX_EVEN_DIMENSIONS:
        return rng.uniform(lows, highs, shape), highs - lows
    ratio = 2.0
    for _ in range(60):
        ratio = (1 + ratio) ** (1 / (len(lows) + 1))
    strides = ratio ** -np.arange(1.0, len(lows) + 1)
    shares = (rng.random(len(lows)) + np.arange(shape[0])[:, None] * strides) % 1
    return lows + shares * (highs - lows), highs - lows


def rank_distances(centers: Floats, rank: int) -> Floats:
    """From each centre to its `rank`th nearest other, or its furthest. One alone gives 1."""
    if len(centers) == 1:
        return np.ones(1)
    from scipy.spatial import KDTree

    # A sample is enough for a typical distance, and keeps the time linear in many dimensions.
    sample = centers[:: math.ceil(len(centers) / 256)]
    distances: Floats = KDTree(centers).query(sample, [min(rank + 1, len(centers))])[0][:, 0]
    return distances


def clustered(model: str, points: object, n: object, seed: object, **settings: Any) -> Any:
    """A scikit-learn model fitted to standardised points, with their mean and spread."""
    data = checked("points", points)
    count = checks.count("n", n)
    if count > (distinct := run_interruptibly(lambda: _distinct_rows(data), data.size)):
        raise ValueError(f"n must be at most the {distinct:,} distinct points, not {count:,}")
    mean, spread = data.mean(axis=0), np.where(np.ptp(data, axis=0) > 0, data.std(axis=0), 1.0)
    module, _, name = model.rpartition(".")
    state = np.random.RandomState(np.random.MT19937(checks.seed(seed)))
    made = getattr(extras.require(module), name)(count, random_state=state, **settings)
    # Always on a new thread: after a fork, OpenMP hangs on a thread that had used it before.
    return run_interruptibly(lambda: made.fit((data - mean) / spread)), mean, spread


def _distinct_rows(rows: Floats) -> int:
    """Their number. `np.unique` would keep the GIL while it sorts."""
    ordered = rows[np.lexsort(rows.T)]
    return 1 + int((ordered[1:] != ordered[:-1]).any(axis=1).sum())
