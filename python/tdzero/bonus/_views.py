"""How a bonus sees states: as cells to count, or as vectors."""

from typing import Any, NamedTuple

import numpy as np

from .._base import checks
from .._core import bonus as engine
from ..environment import Environment
from ..features import Bins, Features, box
from ..values.linear import checked_features

_CELLS = 10_000
"""About the most cells that continuous states are cut into by default."""
_FINEST = 20


class BonusContext(NamedTuple):
    """What a bonus is fitted to."""

    env: Environment
    features: Features | None = None
    """The agent's."""

    @property
    def action_count(self) -> int:
        """A continuous action counts as one, whose coordinates a bonus may read."""
        return 1 if self.env._action_box else len(self.env.actions)


class View(NamedTuple):
    spec: Any
    size: int
    """The number of cells, or the length of a vector."""


def nothing() -> View:
    return View({"Scaled": []}, 0)


def cells(name: str, context: BonusContext, bins: Bins | None) -> View:
    """Finite states; or else the given bins, the agent's, or even ones over the bounds."""
    env = context.env
    if bins is None and env.states is not None:
        return _finite(max(len(env.states), 1))
    if bins is None and isinstance(context.features, Bins):
        bins = context.features
    if bins is None:
        assert env.low is not None
        assert env.high is not None
        side = min(int(_CELLS ** (1 / len(env.low)) + 1e-9), _FINEST)
        if side < 3 or box.unbounded(env.low, env.high):
            raise ValueError(
                f"{name} needs finite states, or at most 8 dimensions with bounds: give it"
                " bins=td.Bins(low, high), or use td.bonus.SimHash"
            )
        bins = Bins(env.low, np.where(env.low == env.high, env.high + 1, env.high), side)
    return _through(bins, env)


def vectors(context: BonusContext, features: Features | None) -> View:
    """The given features; or else one-hot for finite states, and scaled coordinates for others."""
    env = context.env
    if features is not None:
        return _through(features, env)
    if env.states is not None:
        return _finite(len(env.states), *getattr(env, "_noise", ()))
    return View({"Scaled": axes(env.low, env.high)}, env._dimensions)


def axes(low: Any, high: Any) -> list[tuple[float, float] | None]:
    """For each dimension with bounds, their middle and one over their reach."""
    missing = set(box.unbounded(low, high))
    return [
        None if axis in missing or b - a <= 1e-200 else ((a + b) / 2, 2 / (b - a))
        for axis, (a, b) in enumerate(zip(low.tolist(), high.tolist(), strict=True))
    ]


def visit_map(env: Environment) -> dict[str, Any]:
    """Where the engine counts visits. It has one cell if there are no bounds to draw a grid in."""
    if env.states is not None:
        return {"cells": max(len(env.states), 1), "axes": []}
    shown, side = axes(env.low, env.high)[:2], engine.MAP_SIDE
    grid = [(axis[0] - 1 / axis[1], axis[1] * side / 2) for axis in shown if axis and all(shown)]
    return {"cells": side ** len(grid), "axes": grid}


def checked_bins(name: str, bins: object) -> Bins | None:
    if bins is not None and not isinstance(bins, Bins):
        raise TypeError(f"{name} must be td.Bins or None, not {checks.describe(bins)}")
    return bins


OPTIONAL_FEATURES = checks.optional(lambda _, features: checked_features(features))


def _finite(states: int, noisy: tuple[int, ...] = (), channels: int = 0) -> View:
    spec = {"states": states, "noisy": list(noisy), "channels": channels}
    return View({"Finite": spec}, states + channels)


def _through(features: Features, env: Environment) -> View:
    coordinates = []
    if env.states is not None:
        coordinates = features._coordinates(env.states).tolist()
    else:
        features._check_continuous()
        if features.dimensions != env._dimensions:
            raise ValueError(
                f"the bonus's {type(features).__name__} is in {features.dimensions} dimensions,"
                f" but the states have {env._dimensions}"
            )
    spec = {"features": features._spec(), "coordinates": coordinates}
    return View({"Features": spec}, len(features))
