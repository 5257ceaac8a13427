"""Columns of states, actions, arms and other labels."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from .._base import checks
from .._base.checks import Integers
from .._base.labels import Labels, plain
from .columns import array, is_blank, is_column, is_missing, numbered, unpacked

MAX_EXACT = 2**53
"""Floats hold every whole number below this one."""


def distinct(name: str, column: Any, *, empty_text: bool = False) -> tuple[list[Any], Integers]:
    """The labels that a column holds, as they come, and each row's place among them.

    An empty text is a blank, and so an error, unless `empty_text` makes it a label.
    """
    if not is_column(column):
        raise TypeError(
            f"{name} must be a list with one for each row, not {checks.describe(column)}"
        )
    column = array(name, column)
    places, firsts = numbered(column)
    checks.ensure_room_for_objects(name, len(firsts))
    labels = [plain(label) for label in column[firsts].tolist()]
    if column.dtype.kind in "biu":
        return labels, places
    lacks = is_missing if empty_text else is_blank
    for label, row in zip(labels, firsts, strict=True):
        if lacks(label) or (type(label) is tuple and any(map(_is_nan, label))):
            raise ValueError(f"row {row} has no {name}")
    if all(type(label) is float and label.is_integer() for label in labels):
        labels = [_whole(name, *pair) for pair in zip(labels, firsts, strict=True)]
    try:
        numbers = {label: number for number, label in enumerate(dict.fromkeys(labels))}
    except TypeError as error:
        raise TypeError(f"{name} must hold hashable labels: {error}") from None
    if len(numbers) < len(labels):
        places = np.array([numbers[label] for label in labels], np.int64)[places]
    return list(numbers), places


def _is_nan(part: object) -> bool:
    return part is not None and is_missing(part)


def _whole(name: str, label: float, row: int) -> int:
    """One blank cell is enough for pandas to read a column of integers as floats."""
    if abs(label) >= MAX_EXACT:
        raise ValueError(
            f"row {row}: the {name} {label!r} is a float too large to have kept its last digits:"
            ' read the column as integers, as with dtype="Int64"'
        )
    return int(label)


def encoded(
    kind: str, given: Any, columns: Mapping[str, Any], order: Callable[[list[Any]], list[Any]]
) -> tuple[Labels, list[Integers]]:
    """The labels, which unless given are the columns' in `order`, and each column as positions."""
    stated = None if given is None else Labels(kind, given)
    found = {}
    for name, column in columns.items():
        held, places = distinct(name, column, empty_text=kind == "state")
        found[name] = [x if stated and x in stated else parsed_tuple(x) for x in held], places
    if stated is None:
        seen = list(dict.fromkeys(label for held, _ in found.values() for label in held))
        require_one_spelling(kind, seen)
        stated = Labels(kind, order(seen))
    positions = []
    for name, (held, places) in found.items():
        for place, label in enumerate(held):
            if label not in stated:
                where = f"row {np.argmax(places == place)} has the {name} {label!r}"
                raise ValueError(f"{where}, but the {kind}s are {stated!r}")
        positions.append(np.array([stated.position(label) for label in held], np.int64)[places])
    return stated, positions


def parsed_tuple(label: Any) -> Any:
    """A tuple again, where a CSV file has made text of it."""
    found = unpacked(label)
    return plain(found) if found is not label and isinstance(found, list | tuple) else label


def ascending(labels: list[Any]) -> list[Any]:
    """Sorted, if they can be compared."""
    try:
        return sorted(labels)
    except TypeError:
        return labels


def require_one_spelling(kind: str, labels: Iterable[Any]) -> None:
    """One label that is typed in two ways would silently count as two."""
    labels = list(labels)
    if not any(isinstance(label, str) for label in labels):
        return
    spellings: dict[str, Any] = {}
    for label in labels:
        text = unicodedata.normalize("NFKC", str(label)).casefold()
        twin = spellings.setdefault(re.sub(r"(?<=\w\w)\.$", "", text.strip()), label)
        if twin == label or _are_boards(twin, label):
            continue
        can_be_listed = kind in ("state", "action", "arm")
        fix = f"or list both in {kind}s=" if can_be_listed else "or number them"
        if type(twin) is not type(label):
            fix = "as reading the file with dtype=str does"
        raise ValueError(
            f"the {kind}s {twin!r} and {label!r} look like one: spell them alike, {fix}"
        )


def _are_boards(a: Any, b: Any) -> bool:
    """Texts of one length with their spaces in different places, such as "X  " and " X "."""
    if not (isinstance(a, str) and isinstance(b, str)):
        return False
    return len(a) == len(b) and a.strip(" .") == b.strip(" .")
