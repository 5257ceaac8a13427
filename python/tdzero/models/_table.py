"""Reading a model from a table with a row for each transition."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .. import _checks
from .._checks import Floats
from .._core.model import Model, from_listing
from .._labels import Labels, plain
from . import _keywords

_REQUIRED = ("state", "action", "next_state", "probability", "reward")
_FLAGS: dict[Any, bool] = {False: False, True: True, "false": False, "true": True}


def read(
    table: Any, states: Any, actions: Any, start: Any, terminal: Any
) -> tuple[Model, Labels, Labels]:
    columns = _columns(table)
    here, there, taken = columns["state"], columns["next_state"], columns["action"]
    states = Labels("state", dict.fromkeys(here + there) if states is None else states)
    actions = Labels("action", dict.fromkeys(taken) if actions is None else actions)
    state, following = _positions(here, states), _positions(there, states)
    action, terminated = _positions(taken, actions), _flags(columns.get("terminated"), len(here))
    ends = _keywords.terminal_mask(terminal, states)
    has_rows = np.bincount(state, minlength=len(states)) > 0
    if len(lost := np.flatnonzero(~(terminated | (has_rows | ends)[following] | ends[state]))):
        raise ValueError(
            f"row {lost[0] + 1} leads to state {there[lost[0]]!r}, which has no rows of its own:"
            " check its spelling, or list it in terminal="
        )
    order = np.lexsort((action, state))
    order = order[~ends[state[order]]]
    keys = state[order].astype(np.int64) * len(actions) + action[order]
    _, firsts, counts = np.unique(keys, return_index=True, return_counts=True)
    pairs = state[order[firsts]], action[order[firsts]], counts.astype(np.uint32)
    chances, rewards = (_numbers(name, columns[name]) for name in ("probability", "reward"))
    outcomes = (column[order] for column in (chances, following, rewards, terminated))
    first = _keywords.start_distribution(start, states)
    return from_listing(states, actions, first, (*pairs, *outcomes)), states, actions


def _columns(table: Any) -> dict[str, list[Any]]:
    """The columns by their plain names, less the rows that are empty."""
    if hasattr(table, "iloc"):
        table = table.dropna(how="all")
        table = table.astype(object).where(table.notna(), None)
    elif not isinstance(table, Mapping):
        raise TypeError(
            f"table must be a DataFrame or a dict of columns, not {type(table).__name__}"
        )
    columns: dict[str, list[Any]] = {}
    for heading, column in table.items():
        name = "_".join(str(heading).lower().split())
        if name in columns:
            raise ValueError(f"the table has two columns named {name!r}")
        if name in (*_REQUIRED, "terminated"):
            if isinstance(column, str) or not hasattr(column, "__len__"):
                raise TypeError(f"column {name!r} must be a list, not {_checks.describe(column)}")
            columns[name] = [plain(cell) for cell in column]
    if missing := [name for name in _REQUIRED if name not in columns]:
        raise ValueError(f"the table lacks the columns {missing}: it has {list(table.keys())}")
    lengths = {name: len(column) for name, column in columns.items()}
    if len(set(lengths.values())) > 1 or not lengths["state"]:
        raise ValueError(f"the columns must be equally long and not empty, but have {lengths} rows")
    for name, column in columns.items():
        for row, cell in enumerate(column, 1):
            if cell is None or cell != cell:
                raise ValueError(f"row {row} of the table has no {name}")
    return columns


def _positions(column: list[Any], labels: Labels) -> Any:
    return np.fromiter(map(labels.position, column), np.uint32, len(column))


def _numbers(name: str, column: list[Any]) -> Floats:
    numbers = np.empty(len(column))
    for row, cell in enumerate(column):
        try:
            numbers[row] = float(cell)
        except (TypeError, ValueError, OverflowError):
            raise ValueError(f"the {name} in row {row + 1} is {cell!r}, not a number") from None
    return numbers


def _flags(column: list[Any] | None, length: int) -> Any:
    flags = np.zeros(length, dtype=np.bool_)
    for row, cell in enumerate(column or ()):
        key = cell.strip().lower() if isinstance(cell, str) else cell
        if key not in _FLAGS:
            raise ValueError(f"terminated in row {row + 1} is {cell!r}, not True or False")
        flags[row] = _FLAGS[key]
    return flags
