"""Means and interquartile means over runs, with bootstrap intervals."""

import html
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np

from .._base import checks
from .._base.checks import Floats, Integers
from .._base.saved import Saved
from .settings import describe

STATISTICS = {"mean": 0.0, "iqm": 0.25}
"""The share of the runs that each drops at either end."""
RESAMPLES = 9999
_NUMBERS_AT_ONCE = 2_000_000
_ROWS_SHOWN = 20


@dataclass(frozen=True, eq=False)
class Score(Saved):
    """How one setting did: a statistic of a metric over its runs, with a confidence interval.

    Attributes:
        index: The setting's place in the sweep.
        parameters: What was swept, by name.
        agent: The agent or bandit rule, ready to use.
        failures: The runs without a finite metric, as in "2 diverged". Empty if there are none.
    """

    index: int
    parameters: dict[str, Any]
    agent: Any
    metric: str
    value: float
    low: float
    high: float
    failures: str = ""

    @classmethod
    def _of_runs(cls, runs: Floats, statistic: str, level: float, **fields: Any) -> Self:
        """A score whose interval is found when first read: few of a long ranking's ever are."""
        return cls._from_saved_state(fields | {"_sample": (runs, statistic, level)})

    def __getattr__(self, name: str) -> Any:
        if name not in ("low", "high"):
            raise AttributeError(f"'Score' object has no attribute {name!r}")
        runs, statistic, level = self._sample
        vars(self).update(zip(("low", "high"), interval(runs[None], statistic, level), strict=True))
        return vars(self)[name]

    def _saved_state(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    def __repr__(self) -> str:
        return f"<{describe(self.parameters)}: {self.metric} {_with_interval(self)}>"


class Scores(tuple[Score, ...]):
    """The scores of several settings, best first."""

    def _cells(self) -> list[tuple[str, str]]:
        rows = [(describe(s.parameters), _with_interval(s)) for s in self[:_ROWS_SHOWN]]
        failed = sum(bool(score.failures) for score in self[_ROWS_SHOWN:])
        note = f"{failed:,} with failed runs" if failed else ""
        more = [(f"and {len(self) - len(rows):,} more", note)] * (len(self) > len(rows))
        return [("setting", self[0].metric), *rows, *more]

    def __repr__(self) -> str:
        cells = self._cells()
        width = max(len(name) for name, _ in cells)
        return "\n".join(f"{name:{width}}  {score}".rstrip() for name, score in cells)

    def _repr_html_(self) -> str:
        rows = ("".join(f"<td>{html.escape(cell)}</td>" for cell in row) for row in self._cells())
        return f"<table>{''.join(f'<tr>{row}</tr>' for row in rows)}</table>"


@dataclass(frozen=True, eq=False)
class Comparison(Saved):
    """The statistic of the first setting minus that of the second, on the same seeds.

    Attributes:
        low, high: The confidence interval of `difference`.
        share_higher: The share of the seeds on which the first is higher, where a tie counts half.
    """

    first: dict[str, Any]
    second: dict[str, Any]
    metric: str
    difference: float
    low: float
    high: float
    share_higher: float

    @property
    def clear(self) -> bool:
        """Whether the interval leaves out zero."""
        return self.low > 0 or self.high < 0

    def __repr__(self) -> str:
        pair = f"({describe(self.first)}) minus ({describe(self.second)})"
        found = f"{self.difference:.4g} [{self.low:.4g}, {self.high:.4g}]"
        return f"<{self.metric} of {pair}: {found}, {'clear' if self.clear else 'not clear'}>"


def point_estimate(values: Floats, statistic: str) -> Any:
    """The statistic along the last axis. It is NaN where any value is."""
    if statistic not in STATISTICS:
        raise ValueError(f'statistic must be "mean" or "iqm", not {statistic!r}')
    with np.errstate(invalid="ignore"):
        if statistic == "mean":
            return values.mean(axis=-1)
        from scipy.stats import trim_mean

        unknown = np.isnan(values)
        trimmed = trim_mean(np.where(unknown, 0.0, values), STATISTICS[statistic], axis=-1)
        return np.where(unknown.any(axis=-1), np.nan, trimmed)


def checked_level(confidence: object) -> float:
    return checks.number("confidence", confidence, 0.5, 0.999)


def interval(samples: Floats, statistic: str, level: float) -> tuple[float, float]:
    """The bootstrap interval of one row's statistic, or of the difference of two paired rows'.

    Plain percentiles are too narrow for a few runs, so the level is expanded by Student's t. They
    also never leave the range of the runs, so the interval is at least Student's own.
    """
    from scipy.special import ndtr, stdtrit

    runs = samples.shape[-1]
    if runs < 2 or not np.isfinite(samples).all():
        return np.nan, np.nan
    signs = np.array([1.0, -1.0])[: len(samples)]
    batches = [_few_resamples(runs)] if runs * RESAMPLES <= _NUMBERS_AT_ONCE else _resamples(runs)
    found = [
        signs @ point_estimate(samples.take(at, axis=1).swapaxes(1, 2), statistic) for at in batches
    ]
    kept = runs - 2 * int(STATISTICS[statistic] * runs)
    tail = max(ndtr(-np.sqrt(runs / (runs - 1)) * stdtrit(kept - 1, (1 + level) / 2)), 1e-9)
    ordered = np.sort(np.concatenate(found))
    low, high = np.interp([tail, 1 - tail], np.arange(RESAMPLES) / (RESAMPLES - 1), ordered)
    student = _student_interval(samples, statistic, level)
    return float(min(low, student[0])), float(max(high, student[1]))


def _resamples(runs: int) -> Iterator[Integers]:
    """The runs that each resample picks, in batches with a column for each. They never vary."""
    rng, batch = np.random.default_rng(0), max(1, _NUMBERS_AT_ONCE // runs)
    for first in range(0, RESAMPLES, batch):
        yield rng.integers(runs, size=(min(batch, RESAMPLES - first), runs)).T


@lru_cache(1)
def _few_resamples(runs: int) -> Integers:
    """The only batch, laid out so that a mean adds whole rows."""
    return np.ascontiguousarray(next(_resamples(runs)))


def _student_interval(samples: Floats, statistic: str, level: float) -> tuple[float, float]:
    """Student's interval, or for a trimmed mean Yuen's, which rests on the winsorised variance."""
    from scipy.special import stdtrit

    runs = samples.shape[-1]
    cut = int(STATISTICS[statistic] * runs)
    kept, ordered = runs - 2 * cut, np.sort(samples)
    signs = np.array([1.0, -1.0])[: len(samples)]
    winsorised = signs @ np.clip(samples, ordered[:, [cut]], ordered[:, [-1 - cut]])
    error = np.sqrt(winsorised.var() * runs / (kept * (kept - 1)))
    middle = signs @ point_estimate(samples, statistic)
    half = error * stdtrit(kept - 1, (1 + level) / 2)
    return middle - half, middle + half


def _with_interval(score: Score) -> str:
    if score.failures:
        value = "none" if np.isnan(score.value) else f"{score.value:.4g}"
        return f"{value} ({score.failures})"
    return f"{score.value:.4g} [{score.low:.4g}, {score.high:.4g}]"
