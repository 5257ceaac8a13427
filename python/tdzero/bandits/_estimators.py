"""The estimates of a policy's mean reward from checked columns, with their intervals."""

import dataclasses
import math
from typing import Any, NamedTuple

import numpy as np

from .. import _core, _data
from .._base import intervals
from .._base.checks import Floats
from .._base.intervals import Range
from ._reward_model import RewardModel
from ._support import Support
from .estimates import Estimate, Evaluation, mean_weight_error

_REPLAY, _IPS, _SNIPS, _DIRECT, _ROBUST = range(5)
_NEGLIGIBLE = 0.02
"""One row's influence is ignored below this share of the standard error."""
_NO_ESTIMATE = Estimate(math.nan, -math.inf, math.inf, math.nan)


class Pulls(NamedTuple):
    """What every estimate needs, whatever the target policy."""

    rewards: Floats
    probabilities: Floats | None
    extent: Range
    confidence: float
    seed: int


def range_of(rewards: Floats, stated: Any) -> Range:
    """The range that the intervals assume for an unseen reward."""
    lowest, highest = float(rewards.min()), float(rewards.max())
    if not -1e100 <= lowest <= highest <= 1e100:
        _data.require_rows("reward", rewards, abs(rewards) <= 1e100, "finite and within ±1e100")
    if stated is not None:
        return intervals.stated_range(stated, lowest, highest)
    limits = intervals.known_limits(lowest, highest)
    if limits == (0, 1):
        return Range(*limits, *limits)
    mean = rewards.mean()
    centred = rewards - mean
    return intervals.sample_range(lowest, highest, mean, np.einsum("i,i", centred, centred), limits)


def direct_only(model: RewardModel, unseen: float, pulls: Pulls) -> Evaluation:
    """The direct estimate alone, for a log without probabilities."""
    whole = evaluation(np.ones(len(pulls.rewards)), model, Support(unseen, fixed=True), pulls)
    lacking: dict[str, Any] = dict.fromkeys(["replay", "ips", "snips", "doubly_robust"])
    return dataclasses.replace(whole, **lacking, ess=math.nan, mean_weight=math.nan, replayed=0)


def evaluation(
    weights: Floats, model: RewardModel | None, support: Support, pulls: Pulls
) -> Evaluation:
    """Every estimate. The direct and doubly robust ones need a `model`."""
    rewards, _, extent, confidence, seed = pulls
    keywords = model.keywords if model else {}
    found, ess, mean_weight = _core.bandits.estimate_value(weights, rewards, seed, **keywords)
    values, errors, counts = np.array(found).T
    rows, lightest, heaviest = len(weights), weights.min(), weights.max()
    leverage, weighted = model.leverage if model else 0.0, heaviest / (rows * mean_weight or 1)
    leverages = np.array([1 / (found[_REPLAY][2] or 1), 1 / rows, weighted, leverage, weighted])
    lows, highs = np.full(5, extent.low), np.full(5, extent.high)
    lows[_IPS] = min(lightest * extent.low, heaviest * extent.low)
    highs[_IPS] = max(lightest * extent.high, heaviest * extent.high)
    # If the rewards that count never vary, whatever variance there is comes from the weights.
    varies = errors[_SNIPS] > 0 or math.isfinite(extent.ceiling - extent.floor)
    if ess and leverages.max() * (extent.high - extent.low) > _NEGLIGIBLE * errors[_SNIPS]:
        # A row that is both the heaviest and the most extreme is too rare to allow for. It is the
        # heaviest with a usual reward for that side, or of usual weight with the most extreme.
        usual = np.minimum(1, 1 / (ess * np.maximum(leverages, 1e-300)))
        usual[_REPLAY], usual[_IPS] = 1, usual[_SNIPS]
        leverages = leverages * np.maximum(usual, _usual_extremes(rewards, extent))
    shares, ranges = leverages / (1 + leverages), Range(lows, highs, *extent[2:])
    ends = intervals.interval(values, errors * varies, counts, shares, ranges, confidence)

    weight_error = mean_weight_error(mean_weight, ess, rows)
    threshold = 4.0 if support.fixed else 2.0
    missing = float(intervals.missing_share(mean_weight + 1e-9, weight_error, threshold))
    if support.withheld_error < weight_error:
        # The count of withheld arms is the sharper test. The mean weight still bounds their share.
        missing = max(missing, min(support.withheld, 1 - mean_weight + 3 * weight_error))
    if support.unseen and (missing or support.fixed):
        # An arm that is never logged may pay anything within the known limits.
        pulls = pulls._replace(extent=Range(*extent[2:], *extent[2:]))
    if missing := min(1, max(missing, support.unseen + support.ruled_out)):
        ends = _widened(ends, values, missing, support.unseen, weights, pulls)
    if mean_weight > 1 + 4 * weight_error + 1e-9:
        # The logged probabilities are too small, which inflates IPS but cancels in the ratio.
        ends[:, _IPS] = ends[0, [_IPS, _SNIPS]].min(), ends[1, [_IPS, _SNIPS]].max()
    if rows == 1:
        ends[0], ends[1] = -np.inf, np.inf

    replay, ips, snips, direct, doubly_robust = (
        Estimate(value, low, high, se or math.nan) if count else _NO_ESTIMATE
        for (value, se, count), (low, high) in zip(found, ends.T.tolist(), strict=True)
    )
    return Evaluation(
        replay=replay,
        ips=ips,
        snips=snips,
        direct=direct if model else None,
        doubly_robust=doubly_robust if model else None,
        ess=ess,
        mean_weight=mean_weight,
        unseen=support.unseen,
        rows=rows,
        replayed=found[_REPLAY][2],
        confidence=confidence,
    )


def _usual_extremes(rewards: Floats, extent: Range) -> Floats:
    """For each side and estimate, how far out the rewards that make the variance lie.

    It is a share of the way to the end of `extent`: 1 for clicks, and far less for a bell curve.
    """
    mean, found = rewards.mean(), np.ones((2, 5))
    for side, end in enumerate(extent[:2]):
        parts = np.maximum((rewards - mean) / (end - mean), 0) if end != mean else 0 * rewards
        if (squares := parts * parts).any():
            found[side] = (squares * parts).sum() / squares.sum()
            # IPS measures its terms from 0.
            distance = abs(end - mean)
            found[side, _IPS] = 1 - (1 - found[side, _IPS]) * distance / (distance + abs(mean))
    return found


def _widened(
    ends: Floats, values: Floats, missing: float, unseen: float, weights: Floats, pulls: Pulls
) -> Floats:
    """The ends, allowing any reward for a `missing` share of the policy's choices."""
    widened, (low, high) = ends.copy(), pulls.extent[:2]
    for side, (sign, worst, best) in enumerate([(1, low, high), (-1, high, low)]):
        # What each estimate in effect takes those choices to pay.
        assumed = np.where(np.isnan(values), worst, values)
        assumed[_IPS], assumed[_ROBUST] = 0, best if math.isfinite(best) else values[_DIRECT]
        with np.errstate(invalid="ignore"):
            losses = np.fmax(sign * (assumed - worst), 0)
        moved = sign * ends[side] - missing * losses
        moved = np.maximum(moved, sign * worst + _least_gain(weights, worst, pulls))
        # The model is trusted, except on arms that it never saw.
        moved[_DIRECT] = sign * ends[side, _DIRECT] - (unseen and unseen * losses[_DIRECT])
        widened[side] = sign * np.minimum(sign * ends[side], np.maximum(moved, sign * worst))
    return widened


def _least_gain(weights: Floats, worst: float, pulls: Pulls) -> float:
    """A lower confidence limit on how far the value is from `worst`, whatever the log lacks."""
    if not math.isfinite(worst):
        return 0.0
    gains, rows, confidence = weights * abs(pulls.rewards - worst), len(weights), pulls.confidence
    se, extent = gains.std() / math.sqrt(max(rows - 1, 1)), Range(0, gains.max(), 0, gains.max())
    return float(intervals.interval(gains.mean(), se, rows, 1 / (rows + 1), extent, confidence)[0])
