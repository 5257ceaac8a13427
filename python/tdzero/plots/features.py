"""Basis functions, and their fits to data."""

from typing import Any

import numpy as np

from .._base import checks
from .._base.checks import Floats
from ..features import Features, LinearFit, Lookup
from ..values.linear import checked_features
from . import _canvas, _reading
from .continuous import plane

_MAX_DRAWN = 1024


def basis(features: Features, *, low: Any = None, high: Any = None, ax: Any = None) -> Any:
    """Each feature: a curve in one dimension, or in two the outline of where it passes a half.

    Args:
        features: Any features of continuous states.
        low: The lowest corner of the states to draw. By default, of what the features cover.
        high: The highest corner.
        ax: The axes to draw on. By default, those of a new figure.

    Returns:
        The axes.
    """
    features = _continuous(checked_features(features))
    if len(features) > _MAX_DRAWN:
        raise ValueError(f"at most {_MAX_DRAWN:,} features can be drawn, not {len(features):,}")
    points = _reading.mesh(*_reading.box(features, low, high, (1, 2)))
    heights, ax = features(points), _canvas.axes(ax)
    if points.shape[-1] == 1:
        ax.plot(points[:, 0], heights, linewidth=1.2)
        ax.set(xlabel="state", ylabel="feature")
        return ax
    x, y = np.moveaxis(points, -1, 0)
    for number, one in enumerate(np.moveaxis(heights, -1, 0)):
        if one.min() < (half := one.max() / 2):
            ax.contour(x, y, one, [half], colors=f"C{number % 10}", linewidths=0.8)
    if (centers := getattr(features, "_centers", None)) is not None:
        ax.plot(*centers.T, "k.", markersize=3)
    ax.set(xlim=x[0, [0, -1]], ylim=y[[0, -1], 0], xlabel="state[0]", ylabel="state[1]")
    return ax


def fit(
    fitted: LinearFit,
    points: Any = None,
    targets: Any = None,
    *,
    low: Any = None,
    high: Any = None,
    ax: Any = None,
    label: Any = None,
) -> Any:
    """What `features.least_squares` found, in one or two dimensions.

    Args:
        fitted: The `LinearFit`.
        points: The points of the data, to draw as dots.
        targets: Their targets.
        low: The lowest corner to draw. By default, of what the features and the points cover.
        high: The highest corner.
        ax: The axes to draw on. By default, those of a new figure.
        label: The name in the legend.

    Returns:
        The axes.
    """
    if not isinstance(fitted, LinearFit):
        raise TypeError(f"fitted must come from least_squares, not be {checks.describe(fitted)}")
    features = _continuous(fitted.features)
    outputs = fitted.weights.size // len(features)
    if features.dimensions == 2 and outputs > 1:
        raise ValueError("in two dimensions, only a fit to one target a point can be drawn")
    dots, wanted = _data(features, points, targets, outputs)
    corners = _reading.box(features, low, high, (1, 2))
    low = np.vstack([corners[0], dots]).min(axis=0) if low is None else corners[0]
    high = np.vstack([corners[1], dots]).max(axis=0) if high is None else corners[1]
    mesh = _reading.mesh(low, high)
    heights, ax = fitted(mesh).reshape(*mesh.shape[:-1], outputs), _canvas.axes(ax)
    if features.dimensions == 2:
        limits = _canvas.span(np.append(heights, wanted))
        image = plane(ax, mesh, heights[..., 0], limits)
        ax.scatter(*dots.T, c=wanted[:, 0], s=16, norm=image.norm, edgecolors="white", lw=0.4)
        _canvas.colour_bar(ax, image, "fit")
        return ax
    first, *_ = ax.plot(mesh[:, 0], heights)
    if len(dots):
        ax.plot(dots[:, 0], wanted, ".", color="0.6", markersize=4, zorder=1)
    _canvas.name_line(first, label)
    return ax


def _data(features: Features, points: Any, targets: Any, outputs: int) -> tuple[Floats, Floats]:
    if points is None and targets is None:
        return np.empty((0, features.dimensions)), np.empty((0, outputs))
    if points is None or targets is None:
        raise TypeError("give both points and targets, or neither")
    dots = features._points(points)[0].reshape(-1, features.dimensions)
    wanted = checks.floats("targets", targets)
    if wanted.size != len(dots) * outputs:
        raise ValueError(f"targets has shape {wanted.shape}, but there are {len(dots):,} points")
    return dots, wanted.reshape(-1, outputs)


def _continuous(features: Features) -> Features:
    if any(isinstance(part, Lookup) for part in features._parts) or features._by_label:
        raise TypeError("a Lookup has a row for each finite state: draw ax.imshow(lookup.matrix)")
    return features
