"""Learning curves."""

from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _extras

if TYPE_CHECKING:
    from ..learning import Result

_AXIS_LABELS = {
    "returns": "return",
    "lengths": "steps per episode",
    "terminated": "share of episodes that end in time",
    "reward_rate": "reward per step",
}


def learning_curve(result: "Result", curve: str, ax: Any, label: str | None) -> Any:
    from scipy import special

    if curve not in _AXIS_LABELS:
        raise ValueError(f"curve must be one of {list(_AXIS_LABELS)}, not {curve!r}")
    if ax is None:
        ax = _extras.require("matplotlib.pyplot").subplots()[1]
    runs = np.ma.masked_invalid(getattr(result, curve))
    seen = runs.count(axis=0) > 0
    runs, x = runs[:, seen], result.x[seen]
    mean, count = runs.mean(axis=0), runs.count(axis=0)
    (line,) = ax.plot(x, mean, label=label and label.replace("$", r"\$"))
    if len(result) > 1:
        half = special.stdtrit(count - 1, 0.975) * runs.std(axis=0, ddof=1) / np.sqrt(count)
        ax.fill_between(x, mean - half, mean + half, color=line.get_color(), alpha=0.25, lw=0)
    ax.set(xlabel=result.unit, ylabel=_AXIS_LABELS[curve])
    return ax
