"""What a sweep returns."""

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from .._base import checks
from .._base.checks import Booleans, Floats
from .._base.description import _same
from .._base.extras import require
from .._base.plotting import draw
from .._base.saved import Saved
from . import stored
from .settings import Setting, cells, describe
from .statistics import Comparison, Score, Scores, checked_level, interval, point_estimate
from .status import DIVERGED, ENDLESS, STALLED, WAITING, failure_counts, spent_budget

OTHER_COLUMNS = ("run", "diverged", "endless", "stalled")
EPISODE_METRICS = tuple(
    f"{part}{name}" for part in ("", "final_") for name in ("returns", "lengths", "terminated")
)
_LOWEST_IS_BEST = {"regret": True, "gap": True} | dict.fromkeys(
    ("reward", "returns", "reward_rate", "final_returns", "final_reward_rate"), False
)


class Sweep(Saved):
    """The metrics of every run of every setting. `sweep["returns"]` is a (settings, runs) array.

    A run that did not finish has NaN for every metric, and so has any statistic of its setting.
    One that `stalled` has NaN for the metrics of episodes.

    Attributes:
        metrics: The names of the metrics.
        unit, length: The budget of each run.
        seed: The seed that was given, or drawn.
    """

    _saved_as: ClassVar = {"_settings": "settings", "_status": "status", "_values": "values"}

    def __init__(
        self,
        settings: Sequence[Setting],
        metrics: tuple[str, ...],
        status: np.ndarray[Any, np.dtype[np.uint8]],
        values: Floats,
        unit: str,
        length: int,
        seed: int,
    ) -> None:
        self._settings, self.metrics = settings, metrics
        self._status = status.reshape(len(settings), -1)
        self._values = values.reshape(*self._status.shape, len(metrics))
        self.unit, self.length, self.seed = unit, length, seed

    @classmethod
    def _from_folder(cls, folder: Path) -> Self:
        """What `td.load` gives for a folder."""
        return cls(*stored.read_table(folder))

    def _saved_state(self) -> dict[str, Any]:
        return super()._saved_state() | {"_settings": list(map(tuple, self._settings))}

    def _set_saved_state(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _settings=[Setting(*setting) for setting in state["_settings"]])

    @property
    def settings(self) -> list[dict[str, Any]]:
        """The swept parameters of each setting."""
        return [dict(setting.parameters) for setting in self._settings]

    @property
    def agents(self) -> list[Any]:
        """The agent or bandit rule of each setting."""
        return [setting.agent for setting in self._settings]

    @property
    def parameters(self) -> tuple[str, ...]:
        """The names of what was swept."""
        return tuple({name: None for setting in self._settings for name in setting.parameters})

    @property
    def runs(self) -> int:
        """The runs of each setting."""
        return int(self._status.shape[1])

    @property
    def diverged(self) -> Booleans:
        """(settings, runs): whether the values passed any plausible size."""
        return np.asarray(self._status == DIVERGED)

    @property
    def endless(self) -> Booleans:
        """(settings, runs): whether an episode passed `episode_cap`."""
        return np.asarray(self._status == ENDLESS)

    @property
    def stalled(self) -> Booleans:
        """(settings, runs): whether the run stopped finishing episodes before its steps ran out."""
        return np.asarray(self._status == STALLED)

    @property
    def finished(self) -> Booleans:
        """(settings, runs): whether the run spent its whole budget."""
        return np.asarray(spent_budget(self._status))

    def __getitem__(self, metric: str) -> Floats:
        if not isinstance(metric, str) or metric not in self.metrics:
            raise ValueError(f"unknown metric {metric!r}: this sweep has {', '.join(self.metrics)}")
        values = self._values[..., self.metrics.index(metric)]
        return np.where(self.finished, values, np.nan)

    def __len__(self) -> int:
        return len(self._settings)

    def best(
        self,
        metric: str,
        *,
        lowest: bool | None = None,
        statistic: str = "mean",
        confidence: float = 0.95,
    ) -> Score:
        """The setting with the best statistic of a metric, among those whose runs all have one.

        Args:
            metric: One of `metrics`.
            lowest: Whether less is better. It is known for rewards, returns, regret and "gap".
            statistic: "mean", or "iqm" for the mean of the middle half of the runs.
            confidence: The probability with which an interval should hold the true value.

        Returns:
            Its `Score`, with the agent ready to use.
        """
        how: dict[str, Any] = {"lowest": lowest, "statistic": statistic, "confidence": confidence}
        (score,) = self.ranking(metric, top=1, **how)
        if np.isnan(score.value):
            raise ValueError(
                f"no setting has {metric} for every run. Of the {self._status.size:,} runs,"
                f" {self._failures(metric, slice(None))}{self._other_metric(metric)}"
            )
        if score.value == (np.inf if _lowest_is_best(metric, lowest) else -np.inf):
            raise ValueError(
                f"no setting has a finite {statistic} of {metric}, so none is best. The fewest runs"
                f" failed in {describe(score.parameters)} ({score.failures}): see ranking(), or"
                " train for longer"
            )
        return score

    def ranking(
        self,
        metric: str,
        *,
        top: int | None = None,
        lowest: bool | None = None,
        statistic: str = "mean",
        confidence: float = 0.95,
    ) -> Scores:
        """The scores of every setting, or of the `top` few, best first.

        Ties are broken by the number of infinite runs. A setting with a NaN comes last.

        Args:
            metric: One of `metrics`.
            top: How many to give. By default, all.
            lowest: Whether less is better. It is known for rewards, returns, regret and "gap".
            statistic: "mean", or "iqm" for the mean of the middle half of the runs.
            confidence: The probability with which an interval should hold the true value.

        Returns:
            A tuple of `Score`, which prints as a table.
        """
        values, sign = self[metric], 1 if _lowest_is_best(metric, lowest) else -1
        found = point_estimate(values, statistic)
        infinite = np.isposinf(values).sum(axis=1) - np.isneginf(values).sum(axis=1)
        order = np.lexsort([sign * infinite, sign * found]).tolist()
        level, scores = checked_level(confidence), []
        estimates, is_sound = found.tolist(), np.asarray(np.isfinite(values).all(axis=1))
        for i in order[: None if top is None else checks.count("top", top)]:
            parameters, agent, _ = self._settings[i]
            named = {"index": i, "parameters": dict(parameters), "agent": agent, "metric": metric}
            scored = {
                "value": estimates[i],
                "failures": "" if is_sound[i] else self._failures(metric, i),
            }
            scores.append(Score._of_runs(values[i], statistic, level, **named, **scored))
        return Scores(scores)

    def compare(
        self,
        first: Any,
        second: Any,
        metric: str,
        *,
        statistic: str = "mean",
        confidence: float = 0.95,
    ) -> Comparison:
        """How much higher a metric is for one setting than for another, seed by seed.

        Args:
            first: A setting: a dict of some of its parameters, its agent or that agent's name, a
                `Score`, or its index.
            second: The setting to subtract, named likewise.
            metric: One of `metrics`.
            statistic: "mean", or "iqm" for the mean of the middle half of the runs.
            confidence: The probability with which an interval should hold the true value.

        Returns:
            The difference, with its confidence interval.
        """
        pair = [self._find(first), self._find(second)]
        values = self[metric][pair]
        named = [dict(self._settings[index].parameters) for index in pair]
        for index, parameters, row in zip(pair, named, values, strict=True):
            if missing := np.count_nonzero(~np.isfinite(row)):
                raise ValueError(
                    f"{missing} of the {self.runs} runs of the setting {describe(parameters)} have"
                    f" no finite {metric}, so it cannot be compared:"
                    f" {self._failures(metric, index)}"
                )
        higher, lower = point_estimate(values, statistic).tolist()
        low, high = interval(values, statistic, checked_level(confidence))
        share = float(np.mean(np.sign(values[0] - values[1]) + 1) / 2)
        return Comparison(named[0], named[1], metric, higher - lower, low, high, share)

    def to_pandas(self) -> Any:
        """A row for each run of each setting: its parameters, `run`, its failures and metrics.

        A parameter that is not a number or text appears in brief. A sweep that was stopped has
        no rows for the runs that it never finished.
        """
        pandas = require("pandas")
        setting, run = np.nonzero(self._status != WAITING)
        frame = pandas.DataFrame(cells(self._settings), index=range(len(self)))
        frame = frame.take(setting).reset_index(drop=True)
        columns = {"diverged": self.diverged, "endless": self.endless, "stalled": self.stalled}
        columns |= {metric: self[metric] for metric in self.metrics}  # type: ignore[misc]
        frame["run"] = run
        for name, column in columns.items():
            frame[name] = column[setting, run]
        return frame

    def plot(self, parameter: str | None = None, metric: str | None = None, ax: Any = None) -> Any:
        """Draw a metric against a parameter, with a line for each value of the others.

        Args:
            parameter: By default, the first that is a number.
            metric: By default the first, or "reward_rate" if no episode ended.
            ax: The axes to draw on. By default, those of a new figure.

        Returns:
            The axes.
        """
        return draw("sweeps.sensitivity", self, parameter, metric, ax)

    def _failures(self, metric: str, settings: int | slice) -> str:
        """Why runs of some settings lack a finite metric, as in "2 diverged, 1 stalled"."""
        values = self._values[settings, :, self.metrics.index(metric)]
        status = self._status[settings]
        status = status[np.isnan(values) | ~spent_budget(status)]
        counts = failure_counts(status)
        other = "ended no episode" if metric in EPISODE_METRICS else "gave NaN"
        counts[other] = len(status) - sum(counts.values())
        counts[f"of {values.size:,} infinite"] = int(np.isinf(values).sum())
        return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)

    def _other_metric(self, metric: str) -> str:
        helps = metric in EPISODE_METRICS and self.finished.all(axis=1).any()
        return ": use reward_rate or final_reward_rate, which need no episode to end" * bool(helps)

    def _find(self, wanted: Any) -> int:
        if isinstance(wanted, Score):
            wanted = wanted.index
        if hasattr(wanted, "__index__"):
            return checks.count("a setting's index", operator.index(wanted), 0, len(self) - 1)
        if isinstance(wanted, str):
            wanted = {"agent": wanted}
        if isinstance(wanted, Mapping):
            found = self._matching(wanted, _same) or self._matching(wanted, _close)
        else:
            found = [i for i, s in enumerate(self._settings) if _same(s.agent, wanted)]
        if len(found) != 1:
            raise ValueError(
                f"{len(found)} settings match {wanted!r}, and one must: name it as in"
                f" {self._settings[0].parameters}, or by its index"
            )
        return found[0]

    def _matching(self, wanted: Mapping[str, Any], alike: Callable[[Any, Any], bool]) -> list[int]:
        return [
            index
            for index, (swept, _, _) in enumerate(self._settings)
            if all(name in swept and alike(swept[name], wanted[name]) for name in wanted)
        ]

    def __repr__(self) -> str:
        over = f" of {', '.join(self.parameters)}" if self.parameters else ""
        size = f"{len(self):,} settings × {self.runs:,} runs × {self.length:,} {self.unit}"
        counts = failure_counts(self._status)
        trouble = "".join(f", {count:,} {name}" for name, count in counts.items() if count)
        return f"<Sweep{over}: {size}, seed {self.seed}{trouble}>"


def _lowest_is_best(metric: str, lowest: object) -> bool:
    if lowest is None and metric not in _LOWEST_IS_BEST:
        raise ValueError(f"say whether less of {metric} is better, with lowest=True or False")
    return _LOWEST_IS_BEST[metric] if lowest is None else checks.flag("lowest", lowest)


def _close(a: object, b: object) -> bool:
    """Equal up to rounding, since a computed grid may hold 0.30000000000000004 for 0.3."""
    if isinstance(a, int | float) and isinstance(b, int | float):
        return math.isclose(a, b, rel_tol=1e-7, abs_tol=1e-15)
    return _same(a, b)
