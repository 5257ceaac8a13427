"""Confidence intervals for weighted means, which hold for rare events and heavy weights."""

from typing import Any, NamedTuple

import numpy as np

from . import checks
from .checks import Floats

_NEARLY_NORMAL = 1e6
"""A Beta distribution whose shapes both exceed this is taken as normal."""


class Range(NamedTuple):
    """How low and high one more observation is taken to be, and the limits known to hold."""

    low: Any
    high: Any
    floor: Any = -np.inf
    ceiling: Any = np.inf


def checked_confidence(confidence: object, level: object = None) -> float:
    """`level` is the parameter's second name, in the calls that have one."""
    if level is not None and confidence != 0.95:
        raise TypeError("level is another name for confidence: give only one of them")
    name, value = ("confidence", confidence) if level is None else ("level", level)
    clean = checks.number(name, value, 0, 1, above=True)
    if clean == 1:
        raise ValueError(f"{name} must be below 1, such as 0.95")
    return clean


def stated_range(given: Any, lowest: float, highest: float) -> Range:
    """The user's `reward_range`, which must hold the rewards seen."""
    ends = checks.bounded("reward_range", given)
    if ends.shape != (2,) or not ends[0] < ends[1]:
        raise ValueError(f"reward_range must be (lowest, highest), not {checks.describe(given)}")
    low, high = ends.tolist()
    if lowest < low or highest > high:
        raise ValueError(
            f"reward_range is ({low:g}, {high:g}), but the rewards go from {lowest:g} to"
            f" {highest:g}: widen it"
        )
    return Range(low, high, low, high)


def known_limits(lowest: float, highest: float) -> tuple[float, float]:
    """Bounds assumed from a sample: [0, 1] if it lies there and reaches 1, or 0 if it ends at 0."""
    if lowest >= 0 and highest == 1:
        return 0.0, 1.0
    return 0.0 if lowest == 0 < highest else -np.inf, 0.0 if lowest < 0 == highest else np.inf


def sample_range(
    lowest: Any, highest: Any, mean: Any, squares: Any, limits: tuple[float, float]
) -> Range:
    """The range of a sample, whose squared deviations sum to `squares`.

    An end that is not a known limit moves outwards by as much as it dominates the variance,
    since that is the mark of a long tail.
    """

    def end(seen: Any, limit: float) -> Any:
        if np.isfinite(limit):
            return limit
        gap = seen - mean
        return seen + 2 * gap * (gap**2 / np.maximum(squares, gap**2 + 1e-300))

    return Range(end(lowest, limits[0]), end(highest, limits[1]), *limits)


def interval(value: Any, se: Any, count: Any, share: Any, extent: Range, confidence: Any) -> Floats:
    """The lower and upper ends for means of `count` terms, as an array of two rows.

    Each end supposes one more observation, at that end of `extent`, which takes `share` of the
    total weight. It is a quantile of the Beta distribution that has the moments of the Bayesian
    bootstrap of that sample. For zeros and ones of equal weight this is Clopper and Pearson's
    interval. Towards an unknown limit it is at least as wide as Student's.
    """
    from scipy.special import betaincinv, ndtri, stdtrit

    quantile, span = 0.5 + confidence / 2, extent.high - extent.low
    with np.errstate(all="ignore"):
        student = np.where(se > 0, stdtrit(count - 1, quantile) * se, np.inf)
        # The lower end is the upper end of the mirror image.
        room = np.clip(np.array([value - extent.low, extent.high - value]) / span, 0, 1)
        rest = room * (1 - share)
        variance = (1 - share) * (se / span) ** 2 * (1 - 1 / count) + (share * room) ** 2
        variance *= (1 - share) / (1 + share)
        size = rest * (1 - rest) / variance - 1
        near, far = size * rest, size * (1 - rest)
        normal = np.minimum(near, far) > _NEARLY_NORMAL
        left = betaincinv(np.where(normal, 1, near), np.where(normal, 1, far), 1 - quantile)
        left = np.where(normal, rest - ndtri(quantile) * np.sqrt(variance), left)
        reach = span * (room - np.where(left >= 0, left, 0))
        # Terms that can leave the range, as a doubly robust estimate's do, may fit no such Beta.
        fits = (far > 0.99) | ((room == 0) & (se == 0))
        known = np.array([np.isfinite(limit + 0 * value) for limit in extent[2:]])
        reach = np.where(fits & known, reach, np.fmax(reach, student))
    ends = np.fmax(value - reach[0], extent.floor), np.fmin(value + reach[1], extent.ceiling)
    return np.array([np.fmin(ends[0], value), np.fmax(ends[1], value)])


def missing_share(mean_weight: Any, se: Any, threshold: float = 2.0) -> Any:
    """How much of a policy's behaviour a log may lack, going by weights that should average 1.

    It is 0 until the mean is `threshold` standard errors short. It then grows at twice the rate of
    the shortfall, without a jump, until it meets the shortfall's upper confidence limit.
    """
    shortfall = 1 - mean_weight
    return np.clip(np.minimum(2 * (shortfall - threshold * se), shortfall + 3 * se), 0, 1)
