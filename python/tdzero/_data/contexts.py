"""A bandit's contexts, as features.

The numeric features come first, in the order of their names. A column of 0 and 1 follows for each
category, which is a pair `(name, value)`, so a new category moves no other column.
"""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from .. import _core
from .._base import checks
from .._base.checks import Floats
from . import columns
from .labels import distinct, require_one_spelling
from .table import Table, is_frame

Category: TypeAlias = tuple[str, Any]


def categories(
    given: Any, names: Sequence[str] | None, known: Sequence[Category] = ()
) -> list[Category]:
    """The `known` categories, and then any others that the contexts hold."""
    found = dict.fromkeys((name, value) for name, value in known)
    table = _named(given, names)
    if table is None or not names:
        return list(found)
    categorical = {name for name, _ in found}
    for name in names:
        column = table.column(name, "context")
        if name in categorical or table.is_categorical(name) or _holds_text(column):
            found |= dict.fromkeys((name, value) for value in distinct(name, column)[0])
            require_one_spelling(f"{name} value", (value for own, value in found if own == name))
    return list(found)


def _holds_text(column: Any) -> bool:
    """Numbers with a stray word among them, or with decimal commas, are no categories."""
    if column.dtype.kind in "biuf":
        return False
    cells = [cell for cell in columns.lists("context", column)[0] if cell is not None]
    return bool(cells) and all(
        isinstance(cell, str)
        and columns.number(cell) is None
        and not columns.FORMATTED_NUMBER.fullmatch(cell)
        for cell in cells
    )


def features(
    given: Any,
    names: Sequence[str] | None,
    width: int | None = None,
    categories: Sequence[Category] = (),
) -> Floats:
    """One context as a flat array, or a row for each of several. It may be the caller's own."""
    if _is_one_named(given, names):
        return _of_one(given, names, categories)
    if (table := _named(given, names)) is not None:
        return _of_table(table, names or table.headings, categories)
    if hasattr(given, "toarray"):
        size = float(np.prod(given.shape, dtype=np.float64))
        _core.ensure_memory(8 * size, "these contexts as a dense array", "pass fewer rows")
        given = given.toarray()
    elif columns.is_column(given) and not isinstance(given, list | tuple | range):
        given = columns.array("context", given)
        given = given.tolist() if given.dtype.kind in "OU" else given
    if isinstance(given, list | tuple) and any(map(_is_row, given)):
        return _stacked(given, names, width, categories)
    array = checks.floats("context", given, finite=False)
    if array.ndim not in (1, 2):
        raise ValueError(
            f"context must be a list of features or a table, not of shape {array.shape}"
        )
    return array


def as_given(row: Floats, names: Sequence[str] | None, categories: Sequence[Category] = ()) -> Any:
    """A context as plain data. Features keep their names, so that none is taken for another."""
    values = row.tolist()
    if not names:
        return values
    numeric = _numeric(names, categories)
    found = dict(zip(numeric, values, strict=False))
    found.update(pair for pair, on in zip(categories, values[len(numeric) :], strict=True) if on)
    return {name: found.get(name) for name in names}


def _numeric(names: Sequence[str], categories: Sequence[Category]) -> list[str]:
    categorical = {name for name, _ in categories}
    return [name for name in names if name not in categorical]


def _is_row(value: object) -> bool:
    if type(value) is float:
        return False
    return columns.is_column(value) or isinstance(columns.unpacked(value), list | tuple | Mapping)


def _is_one_named(given: Any, names: Sequence[str] | None) -> bool:
    """A dict, or a row of a pandas frame."""
    if isinstance(given, Mapping):
        return True
    is_series = hasattr(given, "keys") and not is_frame(given)
    return is_series and any(name in given for name in names or ())


def _named(given: Any, names: Sequence[str] | None) -> Table | None:
    """The contexts as a table, if they hold their features by name."""
    if isinstance(given, Table):
        return given
    if is_frame(given):
        return Table(given, "context", keep_blank=True)
    if not names or hasattr(given, "toarray"):
        return None
    if _is_one_named(given, names):
        _require_names(given, names)
        return Table({name: [given[name]] for name in names}, keep_blank=True)
    if not columns.is_column(given) or not len(given):
        return None
    given = given if isinstance(given, list | tuple) else columns.array("context", given)
    if not isinstance(columns.unpacked(given[0]), Mapping):
        return None
    records = [columns.unpacked(record) for record in given]
    try:
        return Table({name: [one[name] for one in records] for name in names}, keep_blank=True)
    except (KeyError, TypeError, IndexError):
        # The caller then reads the records one by one, and its error names the faulty row.
        return None


def _require_names(given: Any, names: Sequence[str]) -> None:
    if missing := [name for name in names if name not in given]:
        raise ValueError(f"context lacks the feature {missing[0]!r}")


def _of_one(given: Any, names: Sequence[str] | None, categories: Sequence[Category]) -> Floats:
    if not names:
        raise TypeError("a context by name needs the names: give the Bandit features=[...]")
    _require_names(given, names)
    numeric = _numeric(names, categories)
    values = [given[name] for name in numeric]
    for name in names if categories else ():
        if name not in numeric and not any(x == name and v == given[name] for x, v in categories):
            raise ValueError(_unknown(name, given[name], categories))
    values += [float(given[name] == value) for name, value in categories]
    try:
        return checks.floats("context", values, finite=False).reshape(len(values))
    except (TypeError, ValueError):
        numbers = [columns.number(value) for value in values]
    if None in numbers:
        name = numeric[numbers.index(None)]
        raise TypeError(
            f"the feature {name!r} must be a number, not {checks.describe(given[name])}"
        )
    return np.array(numbers, np.float64)


def _of_table(table: Table, names: Sequence[str], categories: Sequence[Category]) -> Floats:
    held = {name: table.column(name, "context") for name in names}
    held = {name: columns.array(str(name), column) for name, column in held.items()}
    if any(map(len, held.values())):
        table.require_one_length(held)
    rows, numeric = max(map(len, held.values()), default=0), _numeric(names, categories)
    width = len(numeric) + len(categories)
    if rows * width > 1_000_000:
        fix = "use fewer rows, or leave out a feature with many categories"
        _core.ensure_memory(8.0 * rows * width, "these contexts", fix)
    found = np.zeros((rows, width))
    for place, name in enumerate(numeric):
        found[:, place] = columns.numbers(str(name), held.pop(name))
    positions = {(name, value): i for i, (name, value) in enumerate(categories, len(numeric))}
    for name, column in held.items():
        values, places = distinct(name, column)
        for place, value in enumerate(values):
            if (name, value) not in positions:
                row = np.argmax(places == place)
                raise ValueError(f"row {row}: {_unknown(name, value, categories)}")
        own = np.array([positions[name, value] for value in values], np.int64)
        found[np.arange(rows), own[places]] = 1
    return found


def _unknown(name: str, value: object, categories: Sequence[Category]) -> str:
    known = [one for own, one in categories if own == name]
    return f"the feature {name!r} is {value!r}, but its categories are {known[:20]}"


def _stacked(
    rows: Any, names: Sequence[str] | None, width: int | None, categories: Sequence[Category]
) -> Floats:
    table = []
    for row, given in enumerate(rows):
        try:
            context = given
            if type(given) is not list:
                context = features(columns.unpacked(given), names, None, categories)
                context = context[0] if hasattr(given, "toarray") and context.ndim == 2 else context
            width = len(context) if width is None else width
            if len(context) != width:
                raise ValueError(f"context must have {width} features, not {len(context)}")
            table.append(columns.numbers("context", context))
        except (TypeError, ValueError) as error:
            cause = str(error).replace("row", "feature", 1) if str(error)[:3] == "row" else error
            raise type(error)(f"row {row}: {cause}") from None
    return np.array(table)
