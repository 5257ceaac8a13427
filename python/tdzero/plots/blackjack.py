"""Blackjack's values and policies, laid out as a strategy card."""

from typing import Any

import numpy as np

from .._base import extras
from .._base.labels import Labels
from ..envs import Blackjack
from ..models.gym.blackjack import SHAPE
from ..policies.reading import probabilities
from . import _canvas, _reading
from ._canvas import Limits

_HANDS = [(total, 0) for total in range(4, 22)] + [(total, 1) for total in range(12, 22)]
_OBSERVATIONS = list(np.ndindex(SHAPE))
_CARDS = [*range(2, 11), 1]


def is_blackjack(states: Labels | None) -> bool:
    """Whether these are the observations of Gymnasium's Blackjack."""
    return states is not None and states == _OBSERVATIONS


def strategy_card(
    source: Any, *, ax: Any = None, limits: Limits = None, colorbar: bool = True
) -> Any:
    """Blackjack's hands against the dealer's card, with H where a policy hits, and S to stick.

    A line parts the hands that it hits from those on which it sticks.

    Args:
        source: A solution or a result of one run, whose values give the colours. Or values alone,
            or a policy in any form that `td.evaluate` takes.
        ax: The axes to draw on. By default, those of a new figure.
        limits: The values at the two ends of the colour scale. By default, those drawn.
        colorbar: Whether to draw the colour scale of the values.

    Returns:
        The axes.
    """
    values = _reading.learned(source)
    has_values = isinstance(values, _reading.VALUES)
    if has_values and not is_blackjack(_reading.states_of(values)):
        raise ValueError("these values are not of the states of Blackjack")
    policy = _reading.policy_of(source) if has_values else source
    hits = None if has_values and policy is None else _hits(policy)
    colours: Any = _laid_out(_reading.by_state(values)) if has_values else hits
    span = _canvas.span(colours, limits) if has_values else (-0.4, 1.4)
    ax = _canvas.axes(ax, (4.8, 6.4))
    scale = None if has_values else "coolwarm"
    image = _canvas.colour_cells(ax, colours, span, aspect="auto", cmap=scale)
    if has_values and colorbar:
        _canvas.colour_bar(ax, image, "value")
    if hits is not None:
        _write_actions(ax, hits, _canvas.text_colours(image))
        _draw_boundary(ax, hits)
    ax.axhline(_HANDS.index((12, 1)) - 0.5, color="white", linewidth=3, zorder=1)
    names = [f"{'soft ' * soft}{total}" for total, soft in _HANDS]
    ax.set_yticks(range(len(_HANDS)), names, size="small")
    ax.set_xticks(range(len(_CARDS)), [*map(str, _CARDS[:-1]), "A"])
    ax.set(xlabel="dealer's card", ylabel="player's hand")
    return ax


def _hits(policy: Any) -> Any:
    return _laid_out(probabilities(_reading.first_stage(policy), Blackjack())[:, 1])


def _laid_out(by_state: Any) -> Any:
    totals, soft = np.transpose(_HANDS)
    return by_state.reshape(SHAPE)[totals, :, soft][:, _CARDS]


def _write_actions(ax: Any, hits: Any, colours: Any) -> None:
    for (row, column), probability in np.ndenumerate(hits):
        letter = "H" if probability > 0.5 else "S" if probability < 0.5 else "="
        weight = "bold" if letter == "H" else "normal"
        style = {"color": colours[row, column], "size": 8, "weight": weight}
        ax.text(column, row, letter, ha="center", va="center", **style)


def _draw_boundary(ax: Any, hits: Any) -> None:
    letters = np.sign(hits - 0.5)
    below, beside = np.diff(letters, axis=0), np.diff(letters, axis=1)
    below[_HANDS.index((12, 1)) - 1] = 0  # Hard 21 and soft 12 are not neighbours.
    edges = [[(x - 0.5, y + 0.5), (x + 0.5, y + 0.5)] for y, x in np.argwhere(below)]
    edges += [[(x + 0.5, y - 0.5), (x + 0.5, y + 0.5)] for y, x in np.argwhere(beside)]
    lines = extras.require("matplotlib.collections").LineCollection
    # Black on white shows on every colour.
    for colour, width in (("white", 4.5), ("black", 2.2)):
        drawn = lines(edges, colors=colour, linewidths=width, capstyle="projecting")
        ax.add_collection(drawn, autolim=False)
