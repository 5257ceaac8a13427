"""Reading a model from a table with a row for each transition."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .. import _data
from .._base.labels import Labels
from .._core.models import Model, from_listing
from .._data.states import completed
from . import _keywords, _terminal_rewards

_NEEDED = ("state", "action", "next_state", "probability", "reward")


def read(
    table: Any, renamed: Mapping[str, Any], states: Any, actions: Any, start: Any, terminal: Any
) -> tuple[Model, Labels, Labels]:
    given = _data.Table(table, "table")
    names = given.names(_NEEDED, ["terminated"], renamed)
    if "terminated" not in names and "terminated" not in renamed:
        given.refuse_lookalike("terminated", "from_table(table", list(names.values()))
    with given.row_numbers():
        columns = {role: given.read(role, name) for role, name in names.items()}
        given.require_one_length(columns)
        return _model(columns, states, actions, start, terminal)


def _model(
    columns: dict[str, Any], states: Any, actions: Any, start: Any, terminal: Any
) -> tuple[Model, Labels, Labels]:
    def positions(kind: str, given: Any, *names: str) -> tuple[Labels, list[Any]]:
        held = {name: columns[name] for name in names}
        labels, found = _data.encoded(kind, given, held, _keywords.numbers_first)
        return labels, [column.astype(np.uint32) for column in found]

    def numbers(name: str) -> Any:
        _data.require_filled(name, columns[name])
        return _data.numbers(name, columns[name])

    here, there = columns["state"], columns["next_state"]
    terminated = _data.flags("terminated", columns.get("terminated", np.zeros(len(here))))
    # An ending may leave its next state blank.
    columns["state"], columns["next_state"] = completed(
        here, there, terminated & _data.blank(there)
    )
    states, (state, following) = positions("state", states, "state", "next_state")
    actions, (action,) = positions("action", actions, "action")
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
    probabilities, rewards = numbers("probability"), numbers("reward")
    _terminal_rewards.check_pairs(
        rewards, state, ends, states, "put it on the rows that lead there"
    )
    outcomes = (column[order] for column in (probabilities, following, rewards, terminated))
    first = _keywords.start_distribution(start, states)
    return from_listing(states, actions, first, (*pairs, *outcomes)), states, actions
