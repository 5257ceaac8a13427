"""Mazes, and other problems whose states are (row, column)."""

from typing import Any

import numpy as np

from .._base import checks, extras
from .._base.checks import Floats
from ..envs import Maze
from ..envs.as_model import as_model
from ..envs.finite.maze import DIRECTIONS
from ..models import MDP
from ..policies.reading import probabilities
from . import _canvas, _reading
from ._canvas import Limits

_TERRAIN = {"#": "#3b3b3b", "C": "#d9b99b", "G": "#bfe3c0", "X": "#f2b8b5"}
_MARKED = ["G", "X", "C"]
_WIDEST_WRITTEN, _MAX_ARROWED, _MAX_BADGES = 14, 2500, 20


def maze(
    env: Any,
    values: Any = None,
    policy: Any = None,
    *,
    ax: Any = None,
    limits: Limits = None,
    colorbar: bool = True,
) -> Any:
    """A maze, or any model whose states are (row, column), with values and a policy's arrows.

    Args:
        env: The maze or model, or Gymnasium's FrozenLake or CliffWalking, or its id.
        values: A solution, a result of one run, `result.q`, `result.v`, or a number for each state.
        policy: A policy in any form that `td.evaluate` takes. By default it is that of the
            solution or result, or greedy on `q`. Likelier actions have longer arrows.
        ax: The axes to draw on. By default, those of a new figure.
        limits: The values at the two ends of the colour scale. By default, those drawn.
        colorbar: Whether to draw the colour scale.

    Returns:
        The axes.
    """
    if isinstance(env, str) or callable(env) or hasattr(env, "unwrapped"):
        env = as_model(env)
    own = getattr(values, "env", None)
    if isinstance(env, Maze) and isinstance(own, Maze) and own.grid == env.grid:
        # After `resume(env=)`, a result's maze also has the cells of the earlier one.
        env = own
    if not isinstance(env, MDP) or (places := _reading.cells(env.states)) is None:
        raise TypeError(
            "env must be a td.envs.Maze, or a model whose states are (row, column), not"
            f" {checks.describe(env)}"
        )
    kinds = _terrain(env)
    # Gymnasium's models give actions even to cells in which nothing is ever chosen.
    blank = env.terminal | (kinds is not None and np.isin(kinds[tuple(places.T)], _MARKED))
    heights = np.where(blank, np.nan, _heights(env, values))
    grid = _reading.on_grid(places, heights, None if kinds is None else kinds.shape)
    limits, arrows = _canvas.span(grid, limits), _arrows(env, values, policy)
    rows, columns = grid.shape
    side = min(0.7, 8 / columns, 5.5 / rows)
    ax = _canvas.axes(ax, (side * columns + 2.2, side * rows + 0.5))
    image = _canvas.colour_cells(ax, grid, limits)
    small = max(rows, columns) <= _WIDEST_WRITTEN
    if kinds is not None:
        _draw_terrain(ax, kinds, small)
        _mark_starts(ax, kinds, _canvas.text_colours(image), small)
    if small:
        _canvas.write_cells(ax, image, 8, drop=0.33 if len(arrows) else 0)
        ax.hlines(np.arange(rows - 1) + 0.5, -0.5, columns - 0.5, "0.75", linewidth=0.5)
        ax.vlines(np.arange(columns - 1) + 0.5, -0.5, rows - 0.5, "0.75", linewidth=0.5)
    if len(arrows):
        arrows[blank] = 0
        raised = 0.11 if small and values is not None else 0.0
        _draw_arrows(ax, places, arrows, _canvas.text_colours(image), raised)
    _canvas.whole_ticks(ax.xaxis)
    _canvas.whole_ticks(ax.yaxis)
    if colorbar and values is not None:
        _canvas.colour_bar(ax, image, "value")
    return ax


def grid_of(values: Any) -> MDP | None:
    """For values that come without their model, one with their cells and moves to draw them on.

    None unless the states are a Gymnasium grid, or cells in which the actions are directions,
    and it is known which actions each allows.
    """
    from scipy import sparse

    states, q = _reading.states_of(values), _reading.columns(values)
    if states is None or not len(states) or np.any(q._unknown):
        return None
    moves = all(action in DIRECTIONS for action in q.actions)
    if states.grid is None and not (moves and _reading.cells(states) is not None):
        return None
    shape = len(states), len(q.actions)
    allowed = np.ones(shape, np.bool_) if q.allowed is None else q.allowed
    stay = sparse.kron(sparse.identity(shape[0]), np.ones((shape[1], 1)))
    ends = ~allowed.any(axis=1)
    labels: dict[str, Any] = {"states": states, "actions": q.actions}
    return MDP(stay, np.zeros(shape), allowed=allowed, terminal=ends, **labels)


def _terrain(env: MDP) -> Any:
    """The character of each cell, where the model has them."""
    rows = env.grid if isinstance(env, Maze) else env.states.grid and env.states.grid[0]
    return np.array([list(row) for row in rows]) if rows else None


def _directions(env: MDP) -> Any:
    return env.actions if env.states.grid is None else env.states.grid[1]


def _heights(env: MDP, values: Any) -> Floats:
    values = _reading.learned(values)
    if values is None:
        return np.full(len(env.states), np.nan)
    if isinstance(values, _reading.VALUES):
        if _reading.states_of(values) != env.states:
            raise ValueError(f"these values are not of the states of {env!r}")
        return _reading.by_state(values)
    heights = checks.floats("values", values, finite=False)
    if heights.shape != (len(env.states),):
        wanted = f"each of the {len(env.states):,} states"
        raise ValueError(f"values must have a number for {wanted}, not shape {heights.shape}")
    return heights


def takes_arrows(env: MDP) -> bool:
    return len(env.states) <= _MAX_ARROWED and all(a in DIRECTIONS for a in _directions(env))


def _arrows(env: MDP, values: Any, policy: Any) -> Floats:
    """For each state and direction, its probability over the largest. Empty for no arrows."""
    drawable = takes_arrows(env)
    if policy is not None and not drawable:
        raise ValueError(
            f"arrows need at most {_MAX_ARROWED:,} states, and actions among {list(DIRECTIONS)}:"
            " draw this policy with td.plots.policy_map"
        )
    policy = _reading.policy_of(values) if policy is None else policy
    if policy is None or not drawable:
        return np.empty((0, len(DIRECTIONS)))
    shares = probabilities(_reading.first_stage(policy), env)
    lengths = np.zeros((len(env.states), len(DIRECTIONS)))
    order = [list(DIRECTIONS).index(action) for action in _directions(env)]
    lengths[:, order] = shares / np.where(env.terminal, 1, shares.max(axis=1))[:, None]
    return lengths


def _draw_terrain(ax: Any, kinds: Any, small: bool) -> None:
    colours = np.zeros((*kinds.shape, 4))
    for kind, colour in _TERRAIN.items():
        colours[kinds == kind] = extras.require("matplotlib.colors").to_rgba(colour)
    ax.imshow(colours, interpolation="nearest")
    if small:
        for row, column in np.argwhere(np.isin(kinds, _MARKED)):
            ax.text(column, row, kinds[row, column], ha="center", va="center", weight="bold")
    else:
        _draw_badges(ax, kinds, "G")


def _mark_starts(ax: Any, kinds: Any, text_colours: Any, small: bool) -> None:
    if not small:
        _draw_badges(ax, kinds, "S")
    # Where an episode may start anywhere, marks would only be in the way.
    elif (kinds == ".").any() or (kinds == "S").sum() == 1:
        for row, column in np.argwhere(kinds == "S"):
            corner = (column - 0.44, row - 0.44)
            ax.text(*corner, "S", color=text_colours[row, column], size=8, va="top", weight="bold")


def _draw_badges(ax: Any, kinds: Any, kind: str) -> None:
    """Letters on discs, which can be read however small the cells are."""
    disc = {"boxstyle": "circle,pad=0.15", "facecolor": "white", "linewidth": 0.6}
    if len(places := np.argwhere(kinds == kind)) <= _MAX_BADGES:
        for row, column in places:
            ax.text(column, row, kind, ha="center", va="center", size=8, weight="bold", bbox=disc)


def _draw_arrows(ax: Any, places: Any, arrows: Floats, text_colours: Any, raised: float) -> None:
    state, direction = np.nonzero(arrows > 0.05)
    row, column = places[state].T
    down, right = np.array(list(DIRECTIONS.values()))[direction].T * arrows[state, direction] * 0.3
    # An arrow on its own is centred in its cell; several fan out from the middle.
    alone = np.bincount(state)[state] == 1
    x, y = column - alone * right * 0.7, row - raised - alone * down * 0.7
    stretch = 1 + 0.4 * alone
    in_cells = {"angles": "xy", "scale_units": "xy", "scale": 1, "units": "xy"}
    shape = {"width": 0.035, "headwidth": 4.5, "headlength": 4, "headaxislength": 3.5}
    colours = text_colours[row, column]
    ax.quiver(x, y, right * stretch, down * stretch, color=colours, **in_cells, **shape)
