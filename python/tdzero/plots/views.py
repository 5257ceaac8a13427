"""The picture that suits some values, and that picture over time."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._base import checks
from ..features.box import unbounded
from ..models import MDP
from ..planning import Solution
from ..policies import ValuePolicy
from ..training import Result
from ..values import ActionValues, StateValues
from . import _canvas, _reading
from ._canvas import Limits
from .blackjack import is_blackjack, strategy_card
from .continuous import policy_map, value_lines, value_map
from .finite import heat_map, state_values
from .grids import grid_of, maze, takes_arrows

_MAX_PANELS, _PANELS_ACROSS = 36, 6
_PANEL_SIZES = {heat_map: (1.9, 3.0), maze: (4.2, 3.0), strategy_card: (3.2, 6.0)}


def values(source: Any, *, ax: Any = None, **keywords: Any) -> Any:
    """Draw action values, state values, a solution or a one-run result in the way that suits it.

    That is `maze` where the states are cells, `strategy_card` for Blackjack, `heat_map` for a
    table, `state_values` for a number a state, and `value_lines` or `value_map` for continuous
    states.

    Args:
        source: What to draw.
        ax: The axes to draw on. By default, those of a new figure.
        **keywords: Passed on to the picture that is chosen.

    Returns:
        The axes.
    """
    env, found = _env_of(source), _reading.learned(source)
    picture = _picture(found, env, keywords.get("low"))
    if picture is maze:
        return maze(env, source, ax=ax, **keywords)
    if picture is strategy_card:
        return strategy_card(source, ax=ax, **keywords)
    return picture(found, ax=ax, **_corners(env) | keywords)


def policy_picture(policy: ValuePolicy, *, ax: Any = None, **keywords: Any) -> Any:
    env = policy._env
    if is_blackjack(policy.q.states):
        return strategy_card(policy, ax=ax, **keywords)
    if isinstance(env, MDP) and takes_arrows(env) and _reading.cells(env.states) is not None:
        return maze(env, policy=policy, ax=ax, **keywords)
    return policy_map(policy, ax=ax, **keywords)


def snapshots(source: Any, *, ax: Any = None, limits: Limits = None) -> Any:
    """A panel for each snapshot of the values, all on one scale.

    Args:
        source: A one-run result trained with `snapshots=`, or a dict of values by title.
        ax: Axes for each panel. By default, those of a new figure.
        limits: The values at the two ends of the scale. By default, those drawn.

    Returns:
        The axes of the panels.
    """
    env, panels = _env_of(source), _panels(source)
    pictures = {_picture(one, env, None) for one in panels.values()}
    if len(pictures) > 1:
        raise ValueError("the snapshots must all be values of one kind")
    picture, corners = pictures.pop(), _corners(env)
    drawn = [_drawn(picture, one, corners).ravel() for one in panels.values()]
    limits = low, high = _canvas.span(np.concatenate(drawn), limits)
    if ax is None:
        ax = _new_panels(len(panels), _PANEL_SIZES.get(picture, (2.9, 2.6)))
    axes = list(np.ravel(ax))
    if len(axes) != len(panels):
        raise ValueError(f"ax must hold axes for each of {len(panels)} snapshots, not {len(axes)}")
    for panel, (title, one) in zip(map(_canvas.axes, axes), panels.items(), strict=True):
        if picture in (value_lines, state_values):
            picture(one, ax=panel, **corners)
            panel.set_ylim(low - (high - low) / 20, high + (high - low) / 20)
        else:
            drawing = (env, one) if picture is maze else (one,)
            picture(*drawing, ax=panel, limits=limits, colorbar=panel is axes[-1], **corners)
        if panel is not axes[0] and panel.get_legend():
            panel.get_legend().remove()
        if (place := panel.get_subplotspec()) and not place.is_first_col():
            panel.set_ylabel("")
            panel.tick_params(labelleft=False)
        panel.set_title(_canvas.text(title), size="medium")
    return ax


def _env_of(source: Any) -> Any:
    if isinstance(source, Result):
        return source.env
    if isinstance(source, Solution):
        return source.mdp
    if isinstance(source, StateValues) and source._env is not None:
        return source._env
    return grid_of(source) if isinstance(source, _reading.VALUES) else None


def _corners(env: Any) -> dict[str, Any]:
    bounded = env is not None and env.low is not None and not unbounded(env.low, env.high)
    return {"low": env.low, "high": env.high} if bounded else {}


def _picture(source: Any, env: Any, low: Any) -> Any:
    if (states := _reading.states_of(source)) is None:
        features = getattr(source, "features", None)
        dimensions = getattr(_reading.columns(source), "_dimensions", np.size(low))
        return value_lines if getattr(features, "dimensions", dimensions) == 1 else value_map
    if is_blackjack(states):
        return strategy_card
    if hasattr(env, "terminal") and _reading.cells(states) is not None:
        return maze
    return heat_map if isinstance(source, ActionValues) else state_values


def _drawn(picture: Any, source: Any, corners: dict[str, Any]) -> Any:
    """The numbers that a picture will show."""
    if picture is heat_map:
        return _reading.table(source)
    if picture in (maze, state_values, strategy_card):
        return _reading.by_state(source)
    rows = _reading.sampled(source, corners.get("low"), corners.get("high"), (1, 2))[1]
    return rows if picture is value_lines else _reading.best(source, rows)


def _panels(source: Any) -> Mapping[Any, Any]:
    if isinstance(source, Result):
        source = {f"{x:,} {source.unit}": one for x, one in source.snapshots.items()}
    if not isinstance(source, Mapping):
        raise TypeError(f"source must be a result or dict of values, not {checks.describe(source)}")
    if not source:
        raise ValueError("there are no snapshots: train with snapshots=[100, 200], say")
    if len(source) > _MAX_PANELS:
        raise ValueError(f"at most {_MAX_PANELS} snapshots can be drawn: give a dict of some")
    return {title: x.q if isinstance(x, ValuePolicy) else x for title, x in source.items()}


def _new_panels(count: int, size: tuple[float, float]) -> Any:
    rows = math.ceil(count / min(_PANELS_ACROSS, 13 // size[0]))
    columns = math.ceil(count / rows)
    figure = _canvas.figure((size[0] * columns + 1.4, size[1] * rows))
    grid = figure.add_gridspec(rows, columns)
    return np.array([figure.add_subplot(grid[place]) for place in range(count)])
