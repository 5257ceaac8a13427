"""Weighted per-decision importance sampling."""

import math

import numpy as np

from .._base import intervals
from .._base.checks import Booleans, Floats
from .._base.intervals import Range
from ..bandits import Estimate
from ._steps import Steps

_MAX_SHORTFALL = 2.5
"""Standard errors by which a mean weight may fall short, given that each step has its own."""


class Weights:
    """Each step's product of the ratios `π(a | s) / probability` so far in its episode.

    The steps must be whole episodes from their starts. One that has ended keeps its last weight.
    """

    def __init__(self, steps: Steps, gamma: float) -> None:
        assert steps.probabilities is not None
        self.steps, times = steps, steps.times
        self.firsts = np.flatnonzero(times == 0)
        self.lasts = np.append(self.firsts[1:], len(steps)) - 1
        self.count, self.discounts = len(self.firsts), gamma ** np.arange(times.max() + 1.0)
        ratios = steps.target_probabilities / steps.probabilities
        logarithms = self._so_far(np.log(np.where(ratios > 0, ratios, 1)))
        self.weights = np.exp(np.minimum(logarithms, 300)) * (self._so_far(ratios == 0) == 0)
        self.totals = self._by_time(self.weights)
        self.scales = self.discounts / np.where(self.totals > 1e-280, self.totals, np.inf)
        self.shares: Floats = self.weights * self.scales[times]
        """Each step's weight in the estimate, discount included."""

    @property
    def ess(self) -> float:
        last = self.weights[self.lasts]
        top = last.max()
        return float(last.sum() / top) ** 2 / ((last / top) ** 2).sum() if top else 0.0

    def unfinished(self) -> Booleans:
        """The steps after which an episode was cut short, or no episode follows the policy."""
        cut = self.steps.times == np.count_nonzero(self.totals > 1e-280) - 1
        cut[self.lasts] = True
        return np.asarray(cut & ~self.steps.terminated)

    def returns(self, rewards: Floats) -> Floats:
        return np.add.reduceat(self.discounts[self.steps.times] * rewards, self.firsts)

    def missing(self, ruled_out: Floats) -> float:
        """The discounted share of the policy's episodes that the log may not represent.

        `ruled_out` is each step's probability, under the policy, of actions that the logger
        surely would not have taken.
        """
        mean, squares = self.totals / self.count, self._by_time(self.weights**2) / self.count
        se = np.sqrt(np.maximum(squares - mean**2, 0) / self.count)
        lost = np.maximum.accumulate(intervals.missing_share(mean + 1e-9, se, _MAX_SHORTFALL))
        before = np.where(self.steps.times == 0, 1, np.roll(self.weights, 1))
        parts = self.returns(before * ruled_out)
        sure = parts.mean() + 2 * parts.std() / math.sqrt(self.count)
        return min(1.0, max(float(self.discounts @ np.diff(lost, prepend=0)), sure))

    def estimate(self, starts: Floats, terms: Floats, extent: Range, confidence: float) -> Estimate:
        """The mean of `starts`, plus the discounted sum of each time's weighted mean of `terms`."""
        times = self.steps.times
        means = np.bincount(times, self.weights * terms) / np.maximum(self.totals, 1e-280)
        value = float(starts.mean() + self.discounts @ means)
        # An episode that has ended still pulls each later mean towards 0.
        later = np.append(np.cumsum((self.scales * means)[::-1])[::-1], 0)
        influence = np.add.reduceat(self.shares * (terms - means[times]), self.firsts)
        influence -= self.weights[self.lasts] * later[times[self.lasts] + 1]
        influence += (starts - starts.mean()) / self.count
        variance = influence @ influence * self.count / max(self.count - 1, 1)
        se = math.sqrt(variance * self.steps.variance_factor)
        se = se if se > 1e-12 * abs(value) else 0.0
        leverage = max(self.shares.max(), 1 / self.count)
        around = extent._replace(low=min(extent.low, value), high=max(extent.high, value))
        share = leverage / (1 + leverage)
        low, high = intervals.interval(value, se, self.count, share, around, confidence).tolist()
        return Estimate(value, low, high, se or math.nan)

    def _so_far(self, terms: Floats | Booleans) -> Floats:
        """Sums that begin again with each episode."""
        sums = np.cumsum(terms, dtype=np.float64)
        earlier: Floats = (sums - terms)[np.arange(len(terms)) - self.steps.times]
        return sums - earlier

    def _by_time(self, weights: Floats) -> Floats:
        times = self.steps.times
        ended = np.bincount(times[self.lasts] + 1, weights[self.lasts]).cumsum()
        totals: Floats = np.bincount(times, weights) + ended[:-1]
        return totals
