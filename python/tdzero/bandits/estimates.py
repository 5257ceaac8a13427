"""Numbers with confidence intervals: those of a live bandit's arms, and of a target policy."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from .._base import formatting, intervals
from .._base.checks import Floats
from .._base.extras import require
from .._base.saved import Saved


class ArmSummary(NamedTuple):
    """An arm's pulls, its mean reward (NaN before any), and a confidence interval for that."""

    pulls: int
    mean: float
    low: float
    high: float


class Summary(dict[Any, ArmSummary]):
    """An `ArmSummary` for each arm, which prints as a table."""

    def to_pandas(self) -> Any:
        """A DataFrame with a row for each arm."""
        pandas = require("pandas")
        arms = pandas.Index(list(self), name="arm", tupleize_cols=False)
        return pandas.DataFrame(list(self.values()), index=arms)

    def _cells(self) -> list[tuple[str, ...]]:
        shown = list(self.items())[:20]
        rows = [(str(arm), f"{n:,}", *(f"{x:.4g}" for x in rest)) for arm, (n, *rest) in shown]
        return [("arm", *ArmSummary._fields), *rows]

    def __repr__(self) -> str:
        rest = f"\n... {len(self):,} arms in all" if len(self) > 20 else ""
        return formatting.text(self._cells()) + rest

    def _repr_html_(self) -> str:
        caption = f"the first 20 of {len(self):,} arms" if len(self) > 20 else ""
        return formatting.html(caption, self._cells())


class Estimate(NamedTuple):
    """A policy's value, the ends of its confidence interval, and its standard error."""

    value: float
    low: float
    high: float
    se: float


class Estimates(Saved):
    """A result whose attributes include several estimates of one number."""

    confidence: float
    _saved_as: ClassVar[dict[str, str]] = {"confidence": "level"}

    def _estimates(self) -> dict[str, Estimate]:
        return {name: value for name, value in vars(self).items() if isinstance(value, Estimate)}

    def to_pandas(self) -> Any:
        """A DataFrame with a row for each estimate."""
        found = self._estimates()
        return require("pandas").DataFrame(list(found.values()), index=list(found))

    def _cells(self) -> list[tuple[str, ...]]:
        rows = [(name, *(f"{x:.4g}" for x in e[:3])) for name, e in self._estimates().items()]
        return [(f"{100 * self.confidence:g}% intervals", "value", "low", "high"), *rows]

    def _note(self) -> str:
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"{formatting.text(self._cells())}\n{self._note()}"

    def _repr_html_(self) -> str:
        return formatting.html(self._note(), self._cells())


@dataclass(frozen=True, repr=False)
class Evaluation(Estimates):
    """What a log says of a policy. A row's weight is its arm's probability under the policy, over
    its logged probability.

    Attributes:
        replay: The mean reward of the rows kept, with probabilities in proportion to the weights.
            For a rule that learns it is the only estimate, and the others are None.
        ips: The mean of weight × reward.
        snips: The same, over the mean weight.
        direct: The mean reward that a model predicts.
        doubly_robust: That, plus the mean of weight × the model's error. Both are None if the
            policy was given only by the probabilities of the logged arms. For a log without
            probabilities, all but `direct` are None.
        ess: The effective sample size, sum(weight)² / sum(weight²).
        mean_weight: Near 1, unless the logged probabilities are wrong or the policy takes arms
            that the logging one would not.
        unseen: The share of the policy's choices that go to arms which the log never shows.
        replayed: The rows that `replay` kept.
    """

    replay: Estimate | None
    ips: Estimate | None
    snips: Estimate | None
    direct: Estimate | None
    doubly_robust: Estimate | None
    ess: float
    mean_weight: float
    unseen: float
    rows: int
    replayed: int
    confidence: float

    def _note(self) -> str:
        weights = f", effectively {self.ess:,.0f}; mean weight {self.mean_weight:.3g}"
        note = f"{self.rows:,} rows{' without probabilities' if self.replay is None else weights}"
        if self.mean_weight > 1.01 + 4 * mean_weight_error(self.mean_weight, self.ess, self.rows):
            note += ", which should be 1: the logged probabilities are too small, so ips is wrong"
        if self.unseen:
            note += f"; {self.unseen:.1%} of the choices go to arms never logged"
        return note


def mean_weight_error(mean_weight: float, ess: float, rows: int) -> float:
    """The standard error of the mean weight."""
    return mean_weight * math.sqrt(max(rows / ess - 1, 0) / rows) if ess else 0.0


def arm_intervals(
    totals: Floats, extremes: Floats, unit_rewards: bool, confidence: float
) -> Floats:
    """The lower and upper ends for arms' means, from rows of (count, mean, squared deviations, _)
    and of (lowest, highest) rewards. `unit_rewards` says that rewards are held to [0, 1].
    """
    ends = np.full((2, len(totals)), [[-np.inf], [np.inf]])
    pulled = totals[:, 0] > 0
    if not pulled.any():
        return ends
    (count, mean, squares, _), (lowest, highest) = totals[pulled].T, extremes[pulled].T
    lowest, highest = np.where(lowest <= highest, [lowest, highest], _guess(count, mean, squares))
    least, most = lowest.min(), highest.max()
    limits = (0.0, 1.0) if unit_rewards else intervals.known_limits(least, most)
    # A rare reward that one arm has paid may yet come from any other.
    lowest = np.maximum(mean - (mean - lowest).max(), least)
    highest = np.minimum(mean + (highest - mean).max(), most)
    extent = intervals.sample_range(lowest, highest, mean, squares, limits)
    se = np.sqrt(squares / (count * np.maximum(count - 1, 1)))
    # A rule drops an arm just when it looks bad. So the upper end shares its error rate
    # among the doublings of the count at which that could have happened.
    doublings = 1 + np.log2(count.max() / count)
    levels = np.array([np.full(len(count), confidence), 1 - (1 - confidence) / doublings])
    ends[:, pulled] = intervals.interval(mean, se, count, 1 / (count + 1), extent, levels)
    return ends


def _guess(count: Floats, mean: Floats, squares: Floats) -> Floats:
    """Extremes for rewards of which only the moments are known, as in an old save.

    Unless they fit zeros and ones, they are twice as far out as the sales among zeros would be if
    all were equal, since real ones vary.
    """
    variance = squares / count
    binary = np.isclose(variance, mean * (1 - mean), rtol=1e-9, atol=0)
    reach = np.maximum(2 * variance / (abs(mean) + 1e-100), 3 * np.sqrt(variance))
    reach = np.minimum(reach, np.sqrt(squares))
    return np.where(binary, [mean == 1, mean > 0], [mean - reach, mean + reach])
