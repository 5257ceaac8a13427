"""Reading logs: a DataFrame, a dict of columns, a list of records, or bare arrays."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from .. import _checks, _core
from .._checks import Floats, Integers
from .._labels import plain


class Log:
    """Columns by name. Without a table there are none, and each must be given as an array."""

    def __init__(self, table: Any) -> None:
        self._table: Any = table
        self._records = isinstance(table, list | tuple)
        if table is None:
            self.names: list[Any] = []
        elif isinstance(table, list | tuple):
            for row, record in enumerate(table):
                if not isinstance(record, Mapping):
                    raise TypeError(f"row {row}: {_checks.describe(record)} is not a record")
            self.names = list({name: None for record in table for name in record})
        elif isinstance(table, Mapping) or hasattr(table, "columns"):
            self.names = list(table if isinstance(table, Mapping) else table.columns)
        else:
            raise TypeError(
                "log must be a DataFrame, a dict of columns or a list of records, "
                f"not {_checks.describe(table)}"
            )

    def column(self, role: str, given: Any) -> Any:
        """The column of the given name, or else the given array."""
        if not isinstance(given, str):
            return given
        if self._records and not self._table:
            return []
        if self.names.count(given) != 1:
            raise ValueError(
                f"the log needs one column {given!r}, but its columns are {self.names[:20]}: "
                f"give {role}= the name of the right column, or an array"
            )
        return [row.get(given) for row in self._table] if self._records else self._table[given]

    def optional(self, role: str, given: Any) -> Any:
        """For None, the column that is named after the role, if it holds anything."""
        if given is not None:
            return self.column(role, given)
        found = self.column(role, role) if role in self.names else ()
        return found if any(not is_missing(value) for value in found) else None

    def contexts(self, given: Any, names: Sequence[str] | None) -> Any:
        """A table of features, from the names of columns, a column of lists, or an array."""
        if given is None and "context" not in self.names and names:
            given = names
        if isinstance(given, list | tuple) and given and all(isinstance(x, str) for x in given):
            order = names if names and set(names) == set(given) else given
            return np.column_stack([numbers(name, self.column("context", name)) for name in order])
        return self.optional("context", given)


def is_missing(value: object) -> bool:
    if isinstance(value, float):
        return value != value
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def is_column(value: object) -> bool:
    return isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) > 0


def numbers(name: str, column: Any, rows: int | None = None) -> Floats:
    """A flat array, which may hold NaN. An entry that is no number is refused by its row."""
    try:
        array = _checks.floats(name, column, finite=False)
    except (TypeError, ValueError):
        for row, value in enumerate(column if is_column(column) else ()):
            try:
                if not isinstance(value, str):
                    _checks.number(name, value, -np.inf, np.inf)
                float(value)
            except (TypeError, ValueError):
                problem = f"{name} must be a number, not {_checks.describe(plain(value))}"
                raise ValueError(f"row {row}: {problem}") from None
        raise
    if array.ndim != 1 or rows not in (None, len(array)):
        wanted = "be a flat list" if rows is None else f"have one number for each of {rows:,} rows"
        raise ValueError(f"{name} must {wanted}, but its shape is {array.shape}")
    return array


def require_rows(name: str, values: Floats, fine: Any, wanted: str) -> None:
    if not fine.all():
        place = np.unravel_index(fine.argmin(), fine.shape)
        raise ValueError(f"row {place[0]}: {name} must be {wanted}, not {values[place]}")


def features(given: Any, names: Sequence[str] | None, width: int | None = None) -> Floats:
    """One context or a table of them. Features that have names are put in the order of `names`."""
    if hasattr(given, "columns"):
        log = Log(given)
        return np.column_stack(
            [
                numbers(str(n), log.column("context", n) if names else given[n])
                for n in names or log.names
            ]
        )
    labelled_row = names and hasattr(given, "keys") and any(name in given for name in names)
    if isinstance(given, Mapping) or labelled_row:
        if not names:
            raise TypeError("a context by name needs the names: give the Bandit features=[...]")
        if missing := [name for name in names if name not in given]:
            raise ValueError(f"context lacks the feature {missing[0]!r}")
        given = [given[name] for name in names]
    elif getattr(given, "dtype", None) == np.object_:
        given = given.tolist()
    if isinstance(given, list | tuple) and any(
        is_column(x) or isinstance(x, Mapping) for x in given
    ):
        return _stacked(given, names, width)
    array = _checks.floats("context", given, finite=False)
    if array.ndim not in (1, 2):
        raise ValueError(
            f"context must be a list of features or a table, not of shape {array.shape}"
        )
    return array


def _stacked(rows: Iterable[Any], names: Sequence[str] | None, width: int | None) -> Floats:
    table = []
    for row, given in enumerate(rows):
        try:
            plain_row = type(given) is list
            context = given if plain_row else features(given, names)
            width = len(context) if width is None else width
            if len(context) != width:
                raise ValueError(f"context must have {width} features, not {len(context)}")
            table.append(numbers("context", context))
        except (TypeError, ValueError) as error:
            cause = str(error).replace("row", "feature", 1) if str(error)[:3] == "row" else error
            raise type(error)(f"row {row}: {cause}") from None
    return np.array(table)


def distinct(column: Any) -> tuple[list[Any], Integers]:
    """The arms that a column holds, and for each row the place of its arm among them."""
    if not is_column(column):
        raise TypeError(
            f"arm must be a list with an arm for each row, not {_checks.describe(column)}"
        )
    if hasattr(column, "factorize") and not _is_packed(column) and column.dtype != np.object_:
        places, found = column.factorize(use_na_sentinel=False)
        labels = list(found)
    elif _is_packed(column) and column.ndim == 1:
        array = np.ascontiguousarray(column)
        places, firsts = _core.bandit.number_distinct(array.view(np.uint8), array.itemsize)
        labels = array[firsts].tolist()
    else:
        _checks.ensure_room_for_objects("arm", getattr(column, "size", len(column)))
        column = column.tolist() if hasattr(column, "tolist") else column
        try:
            seen = dict.fromkeys(column)
        except TypeError:
            column = [plain(label) for label in column]
            seen = dict.fromkeys(column)
        labels = list(seen)
        seen.update(zip(labels, range(len(labels)), strict=True))
        places = np.fromiter(map(seen.__getitem__, column), np.int64, len(column))
    labels = [plain(label) for label in labels]
    for place, label in enumerate(labels):
        if is_missing(label):
            raise ValueError(f"row {np.argmax(places == place)}: the arm is missing")
    return labels, np.asarray(places, dtype=np.int64)


def _is_packed(column: object) -> bool:
    kind = getattr(column, "dtype", None)
    return isinstance(kind, np.dtype) and kind.kind in "biufU" and kind.itemsize > 0
