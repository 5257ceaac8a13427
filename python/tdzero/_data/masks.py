"""A log's columns of allowed actions."""

from collections.abc import Hashable, Iterable, Mapping
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from .._base.checks import Booleans, Integers
from .._base.labels import Labels, plain
from . import columns
from .labels import ascending, require_one_spelling

_SAMPLE = 256


class Masks:
    """A column of masks or of lists of actions, in which each distinct cell is read once."""

    def __init__(self, name: str, column: Any, kind: str = "action") -> None:
        self._name, self._kind, self._column = name, kind, column
        self._is_matrix = column.ndim == 2 and _are_masks(column)
        self._is_varied = _is_varied(column)
        self._read: tuple[Labels | None, Any] = None, None

    def actions(self, taken: list[Any]) -> list[Any]:
        """The actions that were `taken`, with those that were only allowed."""
        if self._is_matrix:
            return self._in_order(taken, self._column.shape[1])
        cells = _lists(self._grouped[0])
        for cell in cells[:_SAMPLE]:
            entries = [plain(entry) for entry in cell]
            if not isinstance(cell, Mapping) and _is_mask(cell, entries, taken):
                return self._in_order(taken, len(entries))
        found = _with_entries(taken, cells)
        if self._is_varied:
            # Only a cell that the actions found so far cannot explain may hold another.
            unread = self._column[self._read_plain(Labels(self._kind, found))[1]]
            found = _with_entries(found, _lists(columns.lists(self._name, unread)[0]))
        require_one_spelling(self._kind, found)
        return found

    @cached_property
    def _grouped(self) -> tuple[list[Any], Integers]:
        """The distinct cells and each row's place: of the first rows only, if few repeat."""
        return columns.lists(self._name, self._column[: _SAMPLE if self._is_varied else None])

    def _read_plain(self, actions: Labels) -> tuple[Booleans, Booleans]:
        """The flags of the cells that the bindings can read, and which rows are left."""
        if self._read[0] != actions:
            self._read = actions, actions.plain_flag_rows(self._name, self._column.tolist())
        found: tuple[Booleans, Booleans] = self._read[1]
        return found

    def _in_order(self, taken: list[Any], width: int) -> list[Any]:
        if all(action in range(width) for action in taken):
            return list(range(width))
        if len(taken) == width and all(isinstance(action, int | float) for action in taken):
            return taken
        raise ValueError(
            f"{self._name} holds masks of {width} entries: give {self._kind}s=, to say which"
            f" {self._kind} each entry is for"
        )

    def flags(self, actions: Labels, skip: Booleans | None) -> Booleans:
        """A new (rows, actions) array. A blank allows everything. Rows to `skip` go unchecked."""
        if self._is_matrix:
            flags: Booleans = self._column.astype(np.bool_, order="C")
            if flags.shape[1] != len(actions):
                return actions.flag_rows(self._name, flags, skip)
            unread = ~_allows_some(flags)
        elif self._is_varied:
            flags, unread = self._read_plain(actions)
            self._read = None, None
        else:
            return self._of_kinds(actions, *self._grouped, skip)
        if skip is not None:
            flags[np.flatnonzero(unread & skip)], unread = True, unread & ~skip
        rows = np.flatnonzero(unread)
        with columns.renumbering(rows):
            flags[rows] = self._of_kinds(actions, *columns.lists(self._name, self._column[rows]))
        return flags

    def _of_kinds(
        self, actions: Labels, cells: list[Any], places: Integers, skip: Booleans | None = None
    ) -> Booleans:
        rows = np.arange(len(places), dtype=np.int64)
        # Each cell's first row, for messages. A cell in skipped rows only gets `len(rows)`.
        firsts = np.full(len(cells), len(rows), np.int64)
        read = slice(None) if skip is None else ~skip
        np.minimum.at(firsts, places[read], rows[read])
        with columns.renumbering(firsts):
            flags = actions.flag_rows(self._name, cells, firsts == len(rows))
        return flags.take(places, axis=0)


def require_taken(name: str, flags: Booleans, taken: Integers, labels: Labels) -> None:
    """Refuse a row whose own mask rules out the action that it took."""
    firsts = np.arange(0, flags.size, len(labels), dtype=np.int64)
    if not (fine := flags.ravel().take(firsts + taken)).all():
        row = fine.argmin()
        raise ValueError(f"row {row} takes {labels[taken[row]]!r}, which its {name} does not list")


def _lists(cells: list[Any]) -> list[Any]:
    return [cell for cell in cells if isinstance(cell, Iterable) and not isinstance(cell, str)]


def _with_entries(actions: list[Any], cells: list[Any]) -> list[Any]:
    """The actions and any others in the cells, sorted."""
    try:
        offered = list(dict.fromkeys(chain.from_iterable(cells)))
    except TypeError:
        offered = list(chain.from_iterable(cells))
    listed = (action for action in map(plain, offered) if isinstance(action, Hashable))
    return ascending(list(dict.fromkeys([*actions, *listed])))


def _are_masks(rows: Any) -> bool:
    """With two entries, only the type of the array tells a mask from two actions."""
    if rows.dtype == np.bool_:
        return True
    may_be = rows.dtype == np.int8 or (rows.dtype.kind in "iuf" and rows.shape[1] > 2)
    return may_be and bool(((rows == 0) | (rows == 1)).all())


def _is_varied(column: Any) -> bool:
    """Whether the cells seldom repeat, so that it is quicker to read each than to group them."""
    if column.dtype != object or column.ndim != 1 or len(column) < 4 * _SAMPLE:
        return False
    return 2 * len(columns.numbered(column[:_SAMPLE])[1]) >= _SAMPLE


def _allows_some(masks: Booleans) -> Booleans:
    """`any(axis=1)`, several times as fast on short rows."""
    found: Booleans = np.einsum("ij->i", masks)
    return found


def _is_mask(cell: Any, entries: list[Any], taken: list[Any]) -> bool:
    if not entries or not all(isinstance(x, int | float) and x in (0, 1) for x in entries):
        return False
    if getattr(cell, "dtype", None) in (np.bool_, np.int8) or len(set(entries)) < len(entries):
        return True
    if isinstance(entries[0], bool):
        return not isinstance(taken[0], bool)
    return len(entries) > 1 and not any(isinstance(action, int | float) for action in taken)
