"""The states that runs have visited, and their picture."""

from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core
from .._checks import Integers
from .._core import bonus as engine
from ._views import visit_map

if TYPE_CHECKING:
    from ..learning import Result

Span = tuple[float, float]
_MOST_NAMED, _MOST_PIXELS = 30, 4_000_000


def visits(result: "Result") -> tuple[Integers, list[Span]]:
    """The counts of each run, and what the grid spans if states are continuous."""
    env, side = result.env, engine.MAP_SIDE
    layout = visit_map(env)
    spans = [(low, low + side / scale) for low, scale in layout["axes"]]
    shape = (layout["cells"],) if env.states else (side,) * min(env._dimensions, 2)
    _core.ensure_memory(16.0 * len(result) * float(np.prod(shape)), "visits", "read fewer runs")
    if result.agent.bonus is not None and (env.states or spans):
        kept = [result._batch.runs.visits(position) for position in result._chosen]
        return np.array(kept, dtype=np.int64).reshape(-1, *shape), spans
    if not result._batch.plan["record"]:
        bonus = ", or a bonus such as td.bonus.Constant(0)" if env.states or spans else ""
        raise ValueError(f"no visits were kept: train with record=True{bonus}")
    paths = [run.transitions.states for run in result]
    if env.states:
        return np.array([np.bincount(path, minlength=shape[0]) for path in paths]), spans
    paths = [path[:, :2] for path in paths]
    if not spans:
        points = np.concatenate(paths)
        edges = (np.histogram_bin_edges(coordinate, 1) for coordinate in points.T)
        spans = [(float(low), float(high)) for low, high in edges]
    grids = [np.histogramdd(path.clip(*np.transpose(spans)), side, spans)[0] for path in paths]
    return np.array(grids, dtype=np.int64), spans


def plot_visits(result: "Result", ax: Any) -> Any:
    from ..plots._canvas import axes

    counts, spans = visits(result)
    mean, states = counts.mean(axis=0), result.env.states
    ax = axes(ax)
    if len(spans) == 2:
        _heat(ax, mean.T, origin="lower", aspect="auto", extent=np.ravel(spans))
        ax.set(xlabel="coordinate 0", ylabel="coordinate 1")
    elif (cells := _cells(states)) is not None:
        grid = np.full(cells.max(axis=0) + 1, np.nan)
        grid[tuple(cells.T)] = mean
        # States that were never visited are pale, and places that are no state are blank.
        ax.imshow(np.where(grid == 0, 0.1, np.nan), cmap="Greys", vmin=0, vmax=1)
        _heat(ax, grid)
        ax.locator_params(integer=True)
        ax.set(xlabel="column", ylabel="row")
    else:
        edges = np.linspace(*(spans[0] if spans else (-0.5, len(mean) - 0.5)), len(mean) + 1)
        ax.stairs(mean, edges, fill=True)
        ax.set(xlabel="state", ylabel="visits", yscale="symlog")
        if states is not None and len(states) <= _MOST_NAMED:
            ax.set_xticks(range(len(states)), [str(s).replace("$", r"\$") for s in states])
    return ax


def _heat(ax: Any, grid: Any, **placing: Any) -> None:
    image = ax.imshow(np.where(grid > 0, grid, np.nan), norm="log", **placing)
    ax.figure.colorbar(image, ax=ax, label="visits")


def _cells(states: Any) -> Integers | None:
    """The states as rows and columns, if that is what their labels are."""
    if states is None or not all(isinstance(s, tuple) and len(s) == 2 for s in states):
        return None
    if not all(isinstance(x, int) and 0 <= x < _MOST_PIXELS for state in states for x in state):
        return None
    cells: Integers = np.array(list(states))
    return cells if np.prod(cells.max(axis=0) + 1) <= _MOST_PIXELS else None
