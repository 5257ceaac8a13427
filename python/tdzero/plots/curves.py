"""Means over runs, with their confidence bands."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _checks
from ..learning import Result
from . import _canvas

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

_LEARNING = {
    "returns": "return",
    "lengths": "steps per episode",
    "terminated": "share of episodes that end in time",
    "reward_rate": "reward per step",
    "bonus": "bonus per step",
    "evaluation": "return of the learned policy",
}
_BANDIT = {"reward": "reward", "optimal": "share of pulls on the best arm", "regret": "regret"}


def mean_curve(x: "ArrayLike", samples: "ArrayLike", *, ax: Any = None, label: Any = None) -> Any:
    """The mean of `samples`, which has a row for each run, and its 95% band. NaN is left out."""
    x, runs = (
        _checks.floats("x", x),
        np.atleast_2d(_checks.floats("samples", samples, finite=False)),
    )
    if x.ndim != 1 or runs.shape[1:] != x.shape:
        raise ValueError(
            f"samples must have a row for each run and a column for each of x, but x has shape"
            f" {x.shape} and samples {runs.shape}"
        )
    seen = np.isfinite(runs).any(axis=0)
    kept = np.ma.masked_invalid(runs[:, seen])
    count, mean = kept.count(axis=0), np.ma.filled(kept.mean(axis=0), np.nan)
    squares = np.ma.filled(np.square(kept - mean).sum(axis=0), np.nan)
    error = np.sqrt(squares / (count * np.maximum(count - 1, 1)))
    return _band(_canvas.axes(ax), x[seen], mean, error, count, label)


def learning_curves(
    results: Any, curve: str = "returns", *, ax: Any = None, label: Any = None
) -> Any:
    """The mean over each result's runs, with its 95% confidence band.

    Args:
        results: A result, a list of them, or a dict of them by their names in the legend.
        curve: "returns", "lengths", "terminated", "reward_rate", "bonus" or "evaluation".
        label: The name in the legend of a single result.
    """
    named = _named("results", results, Result, "agent", label)
    measure = _measure(curve, _LEARNING)
    if len(units := {result.unit for _, result in named}) > 1:
        raise ValueError("some of these results count steps and some episodes: train them alike")
    for name, x, samples in [(name, *_samples(result, curve)) for name, result in named]:
        ax = mean_curve(x, samples, ax=ax, label=name)
    return _titled(ax, units.pop(), measure)


def bandit_curves(curves: Any, curve: str = "reward", *, ax: Any = None, label: Any = None) -> Any:
    """The "reward", "optimal" or "regret" of simulated bandits, with its 95% confidence band.

    `curves` comes from `td.bandits.simulate`, or is a list of such, or a dict of them by name.
    """
    from ..bandits import Curves

    named, measure = _named("curves", curves, Curves, "rule", label), _measure(curve, _BANDIT)
    ax = _canvas.axes(ax)
    for name, one in named:
        _band(ax, one.x, getattr(one, curve), getattr(one, f"{curve}_se"), one.runs, name)
    return _titled(ax, "pulls", measure)


def _samples(result: Any, curve: str) -> tuple[Any, Any]:
    if curve == "evaluation":
        return result.evaluation.x, result.evaluation.returns
    if result.unit == "steps" and curve not in ("reward_rate", "bonus"):
        return _latest(result.x, getattr(result, curve), result.steps)
    return result.x, getattr(result, curve)


def _latest(x: Any, samples: Any, steps: Any) -> tuple[Any, Any]:
    """Each run's latest value, once a quarter of the runs that ever have one do.

    Where windows are shorter than episodes, the runs that end one in a window are a lucky few.
    """
    ended = np.isfinite(samples)
    last = np.maximum.accumulate(np.where(ended, np.arange(len(x)), 0), axis=1)
    held = np.take_along_axis(samples, last, axis=1)
    drawn = ended.any(axis=0) & (4 * np.isfinite(held).sum(axis=0) >= ended.any(axis=1).sum())
    held[~ended & (x > steps[:, None])] = np.nan
    return x[drawn], held[:, drawn]


def _named(name: str, given: Any, kind: type, by: str, label: Any) -> list[tuple[Any, Any]]:
    """Each curve's name in the legend, which in a list is its attribute `by`, and its source."""
    if isinstance(given, kind):
        return [(label, given)]
    items = list(given.values()) if isinstance(given, Mapping) else given
    items = list(items) if np.iterable(items) else [items]
    for item in items:
        if not isinstance(item, kind):
            raise TypeError(
                f"{name} must be a {kind.__name__}, or a list or dict of them, not hold"
                f" {_checks.describe(item)}"
            )
    if not items:
        raise ValueError(f"{name} is empty: give at least one")
    if label is not None:
        raise TypeError(f"label names one curve: to name several, give {name} as a dict")
    names = given if isinstance(given, Mapping) else (getattr(item, by) for item in items)
    return list(zip(map(str, names), items, strict=True))


def _measure(curve: object, known: dict[str, str]) -> str:
    if not isinstance(curve, str) or curve not in known:
        raise ValueError(f"curve must be one of {list(known)}, not {_checks.describe(curve)}")
    return known[curve]


def _band(ax: Any, x: Any, mean: Any, error: Any, count: Any, label: Any) -> Any:
    from scipy.special import stdtrit

    name = None if label is None else _canvas.text(label)
    (line,) = ax.plot(x, mean, label=name, linewidth=1.2, marker="o" if len(x) == 1 else None)
    if np.any(count > 1):
        half = np.where(count > 1, stdtrit(np.maximum(count - 1, 1), 0.975) * error, np.nan)
        ax.fill_between(x, mean - half, mean + half, color=line.get_color(), alpha=0.25, lw=0)
    if name:
        ax.legend()
    return ax


def _titled(ax: Any, unit: str, measure: str) -> Any:
    _canvas.count_ticks(ax.xaxis)
    ax.set(xlabel=unit, ylabel=measure)
    return ax
