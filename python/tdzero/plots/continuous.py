"""Values and policies over a line or a plane."""

from typing import Any

import numpy as np

from .._base import checks, extras
from .._base.checks import Floats
from .._base.labels import Labels
from ..features.box import unbounded
from ..policies import GaussianPolicy, ValuePolicy
from ..values import ActionValues
from ..values.base import EVERY
from . import _canvas, _reading
from ._canvas import Limits

_MAX_DISTINCT_COLOURS = 10


def value_lines(values: Any, *, low: Any = None, high: Any = None, ax: Any = None) -> Any:
    """Over states of one coordinate, a line for each action's value, or one for `result.v`.

    Args:
        values: Action values or state values, such as `result.q` or `result.v`.
        low: The lowest corner of the states to draw. By default, of what the features cover.
        high: The highest corner.
        ax: The axes to draw on. By default, those of a new figure.

    Returns:
        The axes.
    """
    points, heights = _reading.sampled(values, low, high, (1,))
    ax = _canvas.axes(ax)
    if isinstance(values, ActionValues):
        for action, line in zip(values.actions, heights.T, strict=True):
            ax.plot(points[:, 0], line, label=_canvas.text(action))
        if len(values.actions) <= _MAX_DISTINCT_COLOURS:
            ax.legend(title="action")
    else:
        ax.plot(points[:, 0], heights[:, 0])
    ax.set(xlabel="state", ylabel="value")
    return ax


def value_map(
    values: Any,
    action: Any = EVERY,
    *,
    low: Any = None,
    high: Any = None,
    ax: Any = None,
    limits: Limits = None,
    colorbar: bool = True,
) -> Any:
    """Over states of two coordinates, the value of the best action, or of one, as a colour.

    Args:
        values: Action values or state values, such as `result.q` or `result.v`.
        action: The action whose value to draw. By default, the best that each state allows.
        low: The lowest corner of the states to draw. By default, of what the features cover.
        high: The highest corner.
        ax: The axes to draw on. By default, those of a new figure.
        limits: The values at the two ends of the colour scale. By default, those drawn.
        colorbar: Whether to draw the colour scale.

    Returns:
        The axes.
    """
    points, heights = _heights(values, action, low, high)
    limits, ax = _canvas.span(heights, limits), _canvas.axes(ax)
    image = plane(ax, points, heights, limits)
    if colorbar:
        _canvas.colour_bar(ax, image, "value")
    return ax


def value_surface(
    values: Any, action: Any = EVERY, *, low: Any = None, high: Any = None, ax: Any = None
) -> Any:
    """`value_map` as a surface in three dimensions.

    Args:
        values: Action values or state values, such as `result.q` or `result.v`.
        action: The action whose value to draw. By default, the best that each state allows.
        low: The lowest corner of the states to draw. By default, of what the features cover.
        high: The highest corner.
        ax: Axes with `projection="3d"`. By default, those of a new figure.

    Returns:
        The axes.
    """
    points, heights = _heights(values, action, low, high)
    ax = _canvas.axes(ax, projection="3d")
    if ax.name != "3d":
        raise TypeError('ax must be made with projection="3d"; td.plots.value_map draws flat')
    colours = extras.require("matplotlib").rcParams["image.cmap"]
    ax.plot_surface(points[..., 0], points[..., 1], heights, cmap=colours, rstride=2, cstride=2)
    ax.locator_params(nbins=4)
    ax.tick_params(labelsize="small", pad=1)
    ax.set_box_aspect(None, zoom=0.88)
    ax.set(xlabel="state[0]", ylabel="state[1]", zlabel="value")
    return ax


def policy_map(policy: Any, *, low: Any = None, high: Any = None, ax: Any = None) -> Any:
    """The likeliest action, as a colour, over states of two coordinates or (row, column).

    A continuous action is drawn as a colour too, or over states of one coordinate as lines.

    Args:
        policy: `result.policy` or `solution.policy`, or action values to be greedy on.
        low: The lowest corner of the states to draw. By default, of what the features cover.
        high: The highest corner.
        ax: The axes to draw on. By default, those of a new figure.

    Returns:
        The axes.
    """
    if isinstance(policy, GaussianPolicy):
        return _continuous_actions(policy, low, high, ax)
    policy = _reading.first_stage(policy)
    q = policy.q if isinstance(policy, ValuePolicy) else policy
    wanted = "result.policy, solution.policy or action values"
    checks.require_instance("policy", policy, ValuePolicy | ActionValues, wanted)
    limits = (-0.5, len(q.actions) - 0.5)
    if q.states is None:
        if getattr(q, "features", None) is None:
            low, high = _corners(policy, low, high)
        points, rows = _reading.sampled(q, low, high, (2,))
        chosen, ax = _reading.best_action(q, rows), _canvas.axes(ax)
        image = plane(ax, points, chosen, limits)
    else:
        if (places := _reading.cells(q.states)) is None:
            raise ValueError(f"a map needs states that are (row, column), not {q.states!r}")
        chosen = _reading.best_action(q, _reading.table(q))
        chosen[getattr(getattr(policy, "_env", None), "terminal", [])] = np.nan
        ax = _canvas.axes(ax)
        image = _canvas.colour_cells(ax, _reading.on_grid(places, chosen), limits)
        _canvas.whole_ticks(ax.xaxis)
        _canvas.whole_ticks(ax.yaxis)
    image.set_cmap(_action_colours(q.actions))
    _canvas.name_ticks(_canvas.colour_bar(ax, image, "action").ax.yaxis, q.actions)
    return ax


def _corners(policy: Any, low: Any, high: Any) -> tuple[Any, Any]:
    """Those given, or else the bounds of the environment in which the policy was learned."""
    env = getattr(policy, "_env", None)
    if env is None or unbounded(env.low, env.high):
        return low, high
    return env.low if low is None else low, env.high if high is None else high


def _continuous_actions(policy: GaussianPolicy, low: Any, high: Any, ax: Any) -> Any:
    dimensions, size = policy._dimensions or 0, policy.actions.size
    if not (dimensions == 1 or (dimensions, size) == (2, 1)):
        raise ValueError(
            "this picture needs states of one coordinate, or of two with an action of one, unlike"
            f" those of {policy!r}"
        )
    low, high = _corners(policy, low, high)
    points = _reading.mesh(*_reading.box(policy._features, low, high, (dimensions,)))
    actions = policy(points.reshape(-1, dimensions), sample=False).reshape(*points.shape[:-1], -1)
    ax = _canvas.axes(ax)
    if dimensions == 2:
        image = plane(ax, points, actions[..., 0], _canvas.span(actions, None))
        image.set_cmap("coolwarm")
        _canvas.colour_bar(ax, image, "action")
        return ax
    ax.plot(points[:, 0], actions)
    if 1 < size <= _MAX_DISTINCT_COLOURS:
        ax.legend([f"action[{axis}]" for axis in range(size)])
    ax.set(xlabel="state", ylabel="action")
    return ax


def plane(ax: Any, points: Floats, heights: Any, limits: tuple[float, float]) -> Any:
    """An image with a pixel centred on each point of a mesh."""
    low, high = points[0, 0], points[-1, -1]
    extent = np.ravel(np.c_[low, high] + np.outer(points[1, 1] - low, [-0.5, 0.5]))
    image = _canvas.colour_cells(ax, heights, limits, origin="lower", aspect="auto", extent=extent)
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), xlabel="state[0]", ylabel="state[1]")
    return image


def _heights(values: Any, action: Any, low: Any, high: Any) -> tuple[Floats, Floats]:
    points, rows = _reading.sampled(values, low, high, (2,))
    if action is EVERY:
        return points, _reading.best(values, rows)
    return points, rows[..., _reading.columns(values).actions.position(action)]


def _action_colours(actions: Labels) -> Any:
    """Numbers are ordered, as pushes from left to right are; other labels are only distinct."""
    matplotlib = extras.require("matplotlib")
    if len(actions) > _MAX_DISTINCT_COLOURS or all(type(a) in (int, float) for a in actions):
        return matplotlib.colormaps["coolwarm"].resampled(len(actions))
    distinct = matplotlib.colormaps["tab10"].colors[: len(actions)]
    return extras.require("matplotlib.colors").ListedColormap(distinct)
