"""Where runs have been."""

from typing import Any

import numpy as np

from ..training import Result
from . import _canvas, _reading


def plot_visits(result: Result, ax: Any) -> Any:
    counts, spans = result._visits_and_spans()
    mean, states = counts.mean(axis=0), result.states
    ax = _canvas.axes(ax)
    if len(spans) == 2:
        _heat(ax, mean.T, origin="lower", aspect="auto", extent=np.ravel(spans))
        ax.set(xlabel="coordinate 0", ylabel="coordinate 1")
    elif states is not None and (places := _reading.cells(states)) is not None:
        grid = _reading.on_grid(places, mean)
        # States that were never visited are pale, and places that are no state are blank.
        ax.imshow(np.where(grid == 0, 0.1, np.nan), cmap="Greys", vmin=0, vmax=1)
        _heat(ax, grid)
        ax.locator_params(integer=True)
        ax.set(xlabel="column", ylabel="row")
    else:
        edges = np.linspace(*(spans[0] if spans else (-0.5, len(mean) - 0.5)), len(mean) + 1)
        ax.stairs(mean, edges, fill=True)
        ax.set(xlabel="state", ylabel="visits", yscale="symlog")
        if states is not None:
            _canvas.name_ticks(ax.xaxis, states)
    return ax


def _heat(ax: Any, grid: Any, **placing: Any) -> None:
    image = ax.imshow(np.where(grid > 0, grid, np.nan), norm="log", **placing)
    ax.figure.colorbar(image, ax=ax, label="visits")
