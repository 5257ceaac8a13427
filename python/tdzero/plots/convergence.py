"""How solvers approach their answers."""

from typing import Any

import numpy as np

from ..planning import Solution
from ..planning.solution import History
from . import _canvas
from .curves import measure_of, named, titled

_MEASURES = {
    "residual": "Bellman residual",
    "error": "largest distance from the final values",
    "switches": "states that change action",
}
_MAX_MARKED = 30


def convergence(
    solutions: Any, curve: str = "residual", *, ax: Any = None, label: Any = None
) -> Any:
    """A line for each solve, over its iterations. A zero falls off a logarithmic axis.

    Args:
        solutions: What `td.solve(..., history=True)` returned, its `history`, or a dict of such by
            their names in the legend.
        curve: "residual", "error" (from the final values) or "switches" (of the greedy action).
        ax: The axes to draw on. By default, those of a new figure.
        label: The name in the legend of a single solution.

    Returns:
        The axes.
    """
    listed = named("solutions", solutions, (Solution, History), None, label)
    measure = measure_of(curve, _MEASURES)
    lines = [(name, _heights(getattr(one, "history", one), curve)) for name, one in listed]
    ax = _canvas.axes(ax)
    for name, heights in lines:
        (line,) = ax.plot(heights, marker="o" if len(heights) <= _MAX_MARKED else None, ms=4)
        _canvas.name_line(line, name)
    if curve != "switches" and any((heights > 0).any() for _, heights in lines):
        ax.set_yscale("log")
    return titled(ax, "iteration", measure)


def _heights(history: History | None, curve: str) -> Any:
    if history is None:
        raise ValueError("this solution has no history: solve with history=True")
    if curve != "error":
        return getattr(history, curve)
    finite = history.v[:, np.isfinite(history.v[-1])]
    return np.abs(finite - finite[-1]).max(axis=1, initial=0)
