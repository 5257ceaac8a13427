"""Reading a model from a table with a row for each transition."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .. import _columns
from .._core.model import Model, from_listing
from .._labels import Labels
from . import _keywords

_NEEDED = ("state", "action", "next_state", "probability", "reward")


def read(
    table: Any, renamed: Mapping[str, Any], states: Any, actions: Any, start: Any, terminal: Any
) -> tuple[Model, Labels, Labels]:
    filled = (
        table.dropna(how="all") if hasattr(table, "columns") and hasattr(table, "iloc") else table
    )
    given = _columns.Columns(filled, "table")
    columns = given.read(_NEEDED, ["terminated"], renamed, "from_table(table")
    try:
        return _model(columns, states, actions, start, terminal)
    except ValueError as error:
        if filled is not table and len(filled) < len(table):
            error.add_note("Empty rows are not counted.")
        raise


def _model(
    columns: dict[str, Any], states: Any, actions: Any, start: Any, terminal: Any
) -> tuple[Model, Labels, Labels]:
    def positions(kind: str, given: Any, *names: str) -> tuple[Labels, list[Any]]:
        held = {name: columns[name] for name in names}
        labels, found = _columns.encoded(kind, given, held, _keywords.numbers_first)
        return labels, [column.astype(np.uint32) for column in found]

    def numbers(name: str) -> Any:
        _columns.require_filled(name, columns[name])
        return _columns.numbers(name, columns[name])

    states, (state, following) = positions("state", states, "state", "next_state")
    actions, (action,) = positions("action", actions, "action")
    terminated = _columns.flags("terminated", columns.get("terminated", np.zeros(len(state))))
    ends = _keywords.terminal_mask(terminal, states)
    has_rows = np.bincount(state, minlength=len(states)) > 0
    if len(lost := np.flatnonzero(~(terminated | (has_rows | ends)[following] | ends[state]))):
        raise ValueError(
            f"row {lost[0]} leads to state {states[following[lost[0]]]!r}, which has no rows of its"
            " own: check its spelling, or list it in terminal="
        )
    order = np.lexsort((action, state))
    order = order[~ends[state[order]]]
    keys = state[order].astype(np.int64) * len(actions) + action[order]
    _, firsts, counts = np.unique(keys, return_index=True, return_counts=True)
    pairs = state[order[firsts]], action[order[firsts]], counts.astype(np.uint32)
    chances, rewards = numbers("probability"), numbers("reward")
    outcomes = (column[order] for column in (chances, following, rewards, terminated))
    first = _keywords.start_distribution(start, states)
    return from_listing(states, actions, first, (*pairs, *outcomes)), states, actions
