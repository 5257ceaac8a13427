"""A log's two columns of states, which may hold labels or points."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._base import checks
from .._base.checks import Booleans, Floats
from .._base.growing import frozen
from .._base.labels import Labels, plain
from . import columns
from .labels import MAX_EXACT, parsed_tuple


def joined(parts: Sequence[Any]) -> Any:
    """One column of tuples from several. A row is blank if any of its parts is."""
    kinds = {part.dtype.kind for part in parts}
    if len(kinds) == 1 and kinds <= set("iuf"):
        stacked = np.column_stack(parts)
        if kinds == {"f"}:
            stacked[np.isnan(stacked).any(axis=1)] = np.nan
        return stacked
    rows = columns.boxed(zip(*(_integers(part).tolist() for part in parts), strict=True))
    rows[np.any([columns.blank(part) for part in parts], axis=0)] = None
    return rows


def _integers(part: Any) -> Any:
    """Whole floats as integers. What stands in for a blank is never read."""
    filled = np.nan_to_num(part) if part.dtype.kind == "f" else None
    return filled.astype(np.int64) if filled is not None and _is_whole(filled) else part


def _is_whole(floats: Floats) -> bool:
    return bool(((floats == np.rint(floats)) & (np.abs(floats) < MAX_EXACT)).all())


def cleaned(column: Any, given: Labels | None) -> Any:
    """A new array that shares no list with the user's, and has tuples in place of their text."""
    if column.dtype.kind in "biuf":
        return column.copy()
    places, firsts = columns.numbered(column)
    labels = [frozen(cell) for cell in column[firsts].tolist()]
    labels = [None if columns.is_missing(x) else x for x in labels]
    labels = [x if given and x in given else parsed_tuple(x) for x in labels]
    return columns.boxed(labels)[places]


def completed(here: Any, there: Any, unknown: Booleans) -> tuple[Any, Any]:
    """Both columns in one form, with the state standing in for a next state that is `unknown`."""
    if here.shape != there.shape or object in (here.dtype, there.dtype):
        here, there = _objects(here), _objects(there)
    if unknown.any():
        rows = unknown.reshape(-1, *[1] * (here.ndim - 1))
        if here.dtype.kind in "iu" and there.dtype.kind == "f":
            there = np.where(rows, 0, there)
            there = there.astype(np.int64) if _is_whole(there) else there
        there = np.where(rows, here, there)
    floats = [column for column in (here, there) if column.dtype.kind == "f"]
    if here.ndim > 1 and all(map(_is_whole, floats)):
        # Tuples of labels keep their integers where a blank made floats of them.
        here, there = (x.astype(np.int64) if x.dtype.kind == "f" else x for x in (here, there))
    return here, there


def _objects(column: Any) -> Any:
    if column.dtype == object:
        return column
    found = columns.boxed(map(plain, _integers(column).tolist()))
    found[columns.blank(column)] = None
    return found


def points(name: str, column: Any) -> Floats:
    """A row of coordinates for each row. A `TypeError` means that the states are not numbers."""
    if column.dtype == object:
        cells = [columns.unpacked(cell) for cell in column.tolist()]
        for row, cell in enumerate(cells):
            if cell is None:
                raise ValueError(f"row {row} has no {name}")
            if isinstance(cell, str) and (number := columns.number(cell)) is not None:
                cells[row] = number
        column = cells
    found = checks.floats(name, column, finite=False)
    columns.require_rows(name, found, np.isfinite(found), "finite")
    return found.reshape(len(found), -1)


def are_numbers(column: Any, *, fractions: bool) -> bool:
    """Whether the states are numbers or tuples of them, and with `fractions`, not all whole."""
    if column.dtype.kind in "biu":
        return not fractions
    if column.dtype == object:
        column = column[columns.numbered(column)[1]]
        column = column[~columns.blank(column)]
    try:
        found = points("state", column)
    except (TypeError, ValueError):
        # Floats with a NaN or an infinity count as points, so that `points` reports the row.
        return bool(column.dtype.kind == "f")
    return not fractions or bool((found != np.rint(found)).any())
