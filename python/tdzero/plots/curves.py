"""Means over runs, with their confidence bands."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base import checks
from ..bandits import Curves
from ..training import Result
from . import _canvas
from ._episodes import Samples, episodes_by_step

_LEARNING = {
    "returns": "return",
    "lengths": "steps per episode",
    "terminated": "share of episodes that end in time",
    "reward_rate": "reward per step",
    "bonus": "bonus per step",
    "evaluation": "return of the learned policy",
    "gap": "gap of the learned policy",
    "value_error": "RMS error of the values",
    "regret": "regret",
}
_MAX_CROSSES = 40
_BANDIT = {"reward": "reward", "optimal": "share of pulls on the best arm", "regret": "regret"}


def mean_curve(x: ArrayLike, samples: ArrayLike, *, ax: Any = None, label: Any = None) -> Any:
    """The mean over some runs, and its 95% confidence band.

    Args:
        x: Where the samples were taken.
        samples: A row for each run. Crosses mark where the mean leaves out a run that is NaN.
        ax: The axes to draw on. By default, those of a new figure.
        label: The name in the legend.

    Returns:
        The axes.
    """
    x = checks.floats("x", x)
    runs = np.atleast_2d(checks.floats("samples", samples, finite=False))
    if x.ndim != 1 or runs.shape[1:] != x.shape:
        raise ValueError(
            f"samples must have a row for each run and a column for each of x, but x has shape"
            f" {x.shape} and samples {runs.shape}"
        )
    return _weighted_curve(ax, x, runs, 1.0, label)


def _weighted_curve(ax: Any, x: Any, runs: Any, weights: Any, label: Any) -> Any:
    """The band is that of a ratio of two means, which with equal weights is the usual one."""
    known = np.isfinite(runs)
    seen = known.any(axis=0)
    values, shares = np.where(known, runs, 0)[:, seen], (known * weights)[:, seen]
    shares /= shares.sum(axis=0)
    count, mean = known.sum(axis=0)[seen], (shares * values).sum(axis=0)
    squares = np.square(shares * (values - mean)).sum(axis=0)
    error = np.sqrt(squares * count / np.maximum(count - 1, 1))
    ax = _band(_canvas.axes(ax), x[seen], mean, error, count, label)
    if (fewer := count < len(runs)).any():
        note = f"the mean leaves out up to {len(runs) - count.min():,} of {len(runs):,} runs"
        mark_failures(ax, ax.lines[-1], x[seen][fewer], note)
    return ax


def mark_failures(ax: Any, line: Any, x: Any, note: str) -> None:
    """Crosses in a line's colour at the foot of the picture, with a note in the legend."""
    x = x[np.unique(np.linspace(0, len(x) - 1, _MAX_CROSSES).astype(int))] if len(x) else x
    # Each line has a row of its own, so that no crosses hide others.
    row = sum(other.get_gid() == "failures" for other in ax.lines) % 8
    style = {"color": line.get_color(), "transform": ax.get_xaxis_transform(), "gid": "failures"}
    ax.plot(x, np.full(len(x), 0.03 * (1 + row)), "x", label=note, **style)
    ax.legend()


def learning_curves(
    results: Any, curve: str | None = None, *, ax: Any = None, label: Any = None
) -> Any:
    """The mean over each result's runs, with its 95% confidence band.

    A run that has stopped finishing episodes counts with its episode so far. Crosses at the foot
    of the picture mark where that is so, and where a run had been stopped by an error.

    Args:
        results: A result, a list of them, or a dict of them by their names in the legend.
        curve: "returns", "lengths", "terminated", "reward_rate", "bonus" or "regret"; or, with
            `evaluate_every`, "evaluation", "gap" or "value_error". By default "returns", or
            "reward_rate" if a result has finished no episode.
        ax: The axes to draw on. By default, those of a new figure.
        label: The name in the legend of a single result.

    Returns:
        The axes.
    """
    listed = named("results", results, (Result,), "agent", label)
    if len(units := {result.unit for _, result in listed}) > 1:
        raise ValueError("some of these results count steps and some episodes: train them alike")
    if curve is None:
        endless = any(result.steps.any() and not result.episodes.any() for _, result in listed)
        curve = "reward_rate" if endless and units == {"steps"} else "returns"
    measure = measure_of(curve, _LEARNING)
    sampled = [(name, *_samples(result, curve)) for name, result in listed]
    for name, x, samples, weights, unfinished in sampled:
        first = 0 if ax is None else len(_canvas.axes(ax).lines)
        ax = _weighted_curve(ax, x, samples, weights, name)
        if unfinished is not None and (stuck := np.count_nonzero(unfinished[:, -1:])):
            note = f"{stuck:,} of {len(samples):,} runs stuck in an episode"
            since = np.logical_and.accumulate(unfinished[:, ::-1], axis=1)[:, ::-1].any(axis=0)
            mark_failures(ax, ax.lines[first], x[since], note)
    return titled(ax, units.pop(), measure)


def bandit_curves(curves: Any, curve: str = "reward", *, ax: Any = None, label: Any = None) -> Any:
    """The mean over the runs of simulated bandits, with its 95% confidence band.

    Args:
        curves: What `td.bandits.simulate` returned, a list of such, or a dict of them by name.
        curve: "reward", "optimal" (the share of pulls on the best arm) or "regret".
        ax: The axes to draw on. By default, those of a new figure.
        label: The name in the legend of a single simulation.

    Returns:
        The axes.
    """
    listed, measure = named("curves", curves, (Curves,), "rule", label), measure_of(curve, _BANDIT)
    ax = _canvas.axes(ax)
    for name, one in listed:
        _band(ax, one.x, getattr(one, curve), getattr(one, f"{curve}_se"), one.runs, name)
    return titled(ax, "pulls", measure)


def _samples(result: Any, curve: str) -> Samples:
    if curve == "evaluation":
        return Samples(result.evaluation.x, result.evaluation.returns)
    if curve in ("gap", "value_error"):
        return Samples(result.evaluation.x, getattr(result.evaluation, curve))
    if curve == "regret":
        return Samples(result.x, result.regret())
    if result.unit == "steps" and curve not in ("reward_rate", "bonus"):
        return episodes_by_step(result, curve)
    return Samples(result.x, getattr(result, curve))


def named(
    name: str, sources: Any, kinds: tuple[type, ...], by: str | None, label: Any
) -> list[tuple[Any, Any]]:
    """Each curve's name in the legend and its source. A list names them by `by` or position."""
    if isinstance(sources, kinds):
        return [(label, sources)]
    items = sources.values() if isinstance(sources, Mapping) else sources
    items = list(items) if np.iterable(items) else [items]
    for item in items:
        if not isinstance(item, kinds):
            raise TypeError(
                f"{name} must be a {kinds[0].__name__}, or a list or dict of them, not hold"
                f" {checks.describe(item)}"
            )
    if not items:
        raise ValueError(f"{name} is empty: give at least one")
    if label is not None:
        raise TypeError(f"label names one curve: to name several, give {name} as a dict")
    names: Any = sources
    if not isinstance(sources, Mapping):
        names = [getattr(item, by) for item in items] if by else range(len(items))
    return list(zip(map(str, names), items, strict=True))


def measure_of(curve: object, known: dict[str, str]) -> str:
    if not isinstance(curve, str) or curve not in known:
        raise ValueError(f"curve must be one of {list(known)}, not {checks.describe(curve)}")
    return known[curve]


def _band(ax: Any, x: Any, mean: Any, error: Any, count: Any, label: Any) -> Any:
    from scipy.special import stdtrit

    (line,) = ax.plot(x, mean, linewidth=1.2, marker="o" if len(x) == 1 else None)
    if np.any(count > 1):
        half = np.where(count > 1, stdtrit(np.maximum(count - 1, 1), 0.975) * error, np.nan)
        ax.fill_between(x, mean - half, mean + half, color=line.get_color(), alpha=0.25, lw=0)
    _canvas.name_line(line, label)
    return ax


def titled(ax: Any, unit: str, measure: str) -> Any:
    _canvas.count_ticks(ax.xaxis)
    ax.set(xlabel=unit, ylabel=measure)
    return ax
