"""What every picture needs: axes, labels that stay text, and cells coloured by value."""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from .._base import checks, extras, formatting
from .._base.checks import Floats

Limits: TypeAlias = tuple[float, float] | None

LONGEST_LABEL = 60
_LONGEST_TICK, _MAX_TICKS = 24, 25
_LETTERS_ACROSS = 50
"""About what fits side by side under axes of the usual width."""


def figure(size: tuple[float, float] | None = None) -> Any:
    return extras.require("matplotlib.pyplot").figure(figsize=size, layout="constrained")


def axes(ax: Any, size: tuple[float, float] | None = None, projection: str | None = None) -> Any:
    """The given axes, or new ones. Call it after every check, so that an error leaves no figure."""
    if ax is None:
        return figure(size).add_subplot(projection=projection)
    checks.require_instance("ax", ax, extras.require("matplotlib.axes").Axes, "one matplotlib Axes")
    return ax


def text(label: object, longest: int = LONGEST_LABEL) -> str:
    """A label that matplotlib shows as it is: not as a formula, and not left out of a legend."""
    shown = formatting.cut(" ".join(str(label).split()), longest)
    return ("\N{ZERO WIDTH SPACE}" if shown.startswith("_") else "") + shown.replace("$", r"\$")


def name_line(line: Any, label: object) -> None:
    """Put a line in the legend, unless the label is None or empty."""
    if label is not None and (name := text(label)):
        line.set_label(name)
        line.axes.legend()


def name_ticks(axis: Any, labels: Sequence[Any]) -> None:
    """Name the positions 0, 1, … along an axis, or evenly spaced ones if there are many."""
    positions = range(0, len(labels), math.ceil(len(labels) / _MAX_TICKS))
    names = list(map(text, formatting.names(labels, positions, _LONGEST_TICK)))
    crowded = axis.axis_name == "x" and max(map(len, names)) * len(names) > _LETTERS_ACROSS
    slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    axis.set_ticks(positions, names, **slant)


def whole_ticks(axis: Any, intervals: int | str = "auto") -> None:
    locator = extras.require("matplotlib.ticker").MaxNLocator
    axis.set_major_locator(locator(intervals, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))


def count_ticks(axis: Any) -> None:
    """Whole numbers with thousands separators, as for steps and episodes."""
    if axis.get_scale() == "linear":
        # Labels such as "15,000" are wider than matplotlib expects, so there are fewer.
        letters = len(f"{axis.get_data_interval()[1]:,.0f}")
        fitting = min(9, max(2, int(4 * axis.get_tick_space() / letters)))
        whole_ticks(axis, fitting if letters > 5 else "auto")
        axis.set_major_formatter("{x:,.0f}")


def span(values: Any, limits: Limits = None) -> tuple[float, float]:
    """The values at the two ends of the colour scale."""
    if limits is not None:
        ends = checks.floats("limits", limits)
        if ends.shape != (2,) or ends[0] >= ends[1]:
            raise ValueError(f"limits must be (lowest, highest), not {checks.describe(limits)}")
        return float(ends[0]), float(ends[1])
    finite = np.asarray(values)[np.isfinite(values)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
    return low, high if high > low else low + max(1.0, abs(low))


def colour_cells(ax: Any, values: Floats, limits: tuple[float, float], **keywords: Any) -> Any:
    """An image of the values, in which NaN is left blank."""
    return ax.imshow(values, vmin=limits[0], vmax=limits[1], interpolation="nearest", **keywords)


def text_colours(image: Any) -> Any:
    """For each cell of an image, whichever of black and white shows on it."""
    colours = image.to_rgba(image.get_array())
    dark = (colours[..., :3] @ [0.299, 0.587, 0.114] < 0.5) & (colours[..., 3] > 0)
    return np.where(dark, "white", "black")


def write_cells(ax: Any, image: Any, size: float, drop: float = 0.0) -> None:
    """Write each cell's value on it, `drop` cells below its middle."""
    values, colours = np.ma.getdata(image.get_array()), text_colours(image)
    largest = max(map(abs, image.get_clim()))
    places = 2 if largest < 10 else 1 if largest < 100 else 0
    style = f"z.{places}f" if 0.1 <= largest < 1e5 else "z.2g"
    for row, column in np.argwhere(~np.isnan(values)):
        shown = format(values[row, column], style).replace("-", "−").replace("inf", "∞")
        colour = colours[row, column]
        ax.text(column, row + drop, shown, color=colour, size=size, ha="center", va="center")


def colour_bar(ax: Any, image: Any, label: str, **keywords: Any) -> Any:
    """A bar as tall as the axes, whatever their shape."""
    beside = ax.inset_axes([1.03, 0, 0.04, 1])
    return ax.figure.colorbar(image, cax=beside, label=label, **keywords)
