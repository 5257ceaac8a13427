"""A user's table, whichever library holds it."""

import datetime
from collections.abc import Hashable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from .._base import checks
from .._base.checks import Integers
from . import headings, states
from .columns import array, blank, is_column, is_missing, renumbering, unpacked


def is_frame(value: object) -> bool:
    """Whether it is a data frame or a structured array."""
    if isinstance(value, np.ndarray):
        return value.dtype.names is not None
    is_pandas_frame = hasattr(value, "iloc") and getattr(value, "ndim", 0) == 2
    return is_pandas_frame or hasattr(type(value), "columns")


def is_table(value: object) -> bool:
    if isinstance(value, list | tuple):
        return bool(value) and isinstance(value[0], Mapping)
    return isinstance(value, Mapping) or is_frame(value)


class Table:
    """Columns as NumPy arrays, found by heading whatever its case and spaces.

    Args:
        data: A data frame, a structured array, a dict of columns, a list of records, or None.
        what: What to call it in messages.
        keep_blank: Whether rows with nothing in them stay.

    Attributes:
        index: The pandas index of the rows, blank ones included, or None.
        length: The number of rows, blank ones included.
        rows: The numbers of the rows that are not blank, or None if that is all of them.
    """

    def __init__(self, data: Any, what: str = "log", *, keep_blank: bool = False) -> None:
        self._what, self._is_empty_list = what, isinstance(data, list | tuple) and not data
        self.index: Any = data.index if hasattr(data, "iloc") else None
        self.rows: Integers | None = None
        self._arrays: dict[int, Any] = {}
        self.headings, self._columns = _split(data, what)
        if isinstance(data, Mapping):
            pairs = zip(self.headings, self._columns, strict=True)
            self._columns = [self._by_index(*pair) for pair in pairs]
        lengths = (len(column) for column in self._columns if is_column(column))
        self.length: int = next(lengths, 0)
        if not keep_blank:
            self._drop_blank_rows()
        if hasattr(data, "iloc"):
            for level, name in enumerate(data.index.names):
                if name is not None and name not in self.headings:
                    self.headings.append(name)
                    self._columns.append(data.index.get_level_values(level))

    def __contains__(self, name: object) -> bool:
        return bool(self._matches(name))

    def column(self, name: object, role: str) -> Any:
        """The column of this name, which the argument `role` can change. It may be the user's own.

        In a dict, one value may stand in place of a column, and is returned as it is.
        """
        if self._is_empty_list:
            return np.empty(0, object)
        place = self._place(name, role)
        if not is_column(self._columns[place]):
            return self._columns[place]
        return self._kept(self._array(place))

    def parts(self, name: Any) -> Sequence[Any]:
        """The headings in `name`, if it lists several, and otherwise none."""
        several = isinstance(name, list) or (isinstance(name, tuple) and name not in self)
        return name if several else ()

    def read(self, role: str, name: Any) -> Any:
        """The array for a heading, for a list of headings, or for an array in their place."""
        if isinstance(name, list) and not name:
            raise ValueError(f"{role} is empty: name at least one column")
        if parts := self.parts(name):
            held = [array(role, self.column(part, role)) for part in parts]
            self.require_one_length(dict(zip(map(str, parts), held, strict=True)))
            return states.joined(held)
        is_heading = isinstance(name, Hashable) and not hasattr(name, "__array__")
        return array(role, self.column(name, role) if is_heading else self.get(role, name))

    def is_categorical(self, name: object) -> bool:
        """Whether the column's type says that even its numbers are only names."""
        column = self._columns[self._place(name, "context")]
        kind = str(getattr(column, "dtype", getattr(column, "type", ""))).lower()
        return kind.startswith(("categor", "enum", "dictionary"))

    def date_headings(self) -> list[Any]:
        """The columns that hold dates, going by their type or else by their first cell."""
        found = []
        for heading, column in zip(self.headings, self._columns, strict=True):
            kind = str(getattr(column, "dtype", getattr(column, "type", "object"))).lower()
            first = next(iter(column), None) if kind == "object" and is_column(column) else None
            if kind.startswith(("date", "timestamp")) or isinstance(first, datetime.date):
                found.append(heading)
        return found

    def get(self, role: str, given: Any) -> Any:
        """The column of a heading, or else what was given in its place, matched to the rows."""
        if isinstance(given, str):
            return self.column(given, role)
        given = self.align(role, given)
        return array(role, given) if is_column(given) and not _is_matrix(given) else given

    def optional(self, role: str, given: Any) -> Any:
        """`get`, or for None the column that is named after the role, if it holds anything."""
        if given is not None:
            return self.get(role, given)
        found: Any = self.column(role, role) if role in self else None
        return None if is_column(found) and all(map(is_missing, found)) else found

    def align(self, name: str, given: Any) -> Any:
        """Anything with an entry for each row, in the order of the rows and without blank ones."""
        is_indexed = hasattr(given, "iloc") and self.index is not None
        if is_indexed and self.rows is not None and not given.index.equals(self.index):
            return _reindexed(name, given, self.index[self.rows])
        return self._kept(self._by_index(name, given))

    def contexts(self, given: Any, names: Sequence[str] | None) -> tuple[Any, Any]:
        """The contexts, for `features`, and the names of their features if they have any.

        `given` is a list of headings, the heading of a column of lists or dicts, or the contexts.
        """
        if given is None and "context" not in self and names:
            given = names
        if isinstance(given, list | tuple) and given and all(isinstance(x, str) for x in given):
            return self, list(names if names and set(names) == set(given) else given)
        found = self.optional("context", given)
        if not names and is_frame(found):
            named = Table(found, keep_blank=True).headings
            return found, named if all(isinstance(name, str) for name in named) else None
        first = unpacked(found[0]) if isinstance(found, np.ndarray) and len(found) else None
        return found, names or (list(first) if isinstance(first, Mapping) else None)

    def row_numbers(self) -> AbstractContextManager[None]:
        """Within it, the "row" that an error names counts blank rows too, as the user does."""
        return renumbering(self.rows)

    def names(
        self, needed: Sequence[str], optional: Sequence[str], renamed: Mapping[str, Any]
    ) -> dict[str, Any]:
        """The heading of each role that has a column. `renamed` gives headings, or None."""
        roles = [*needed, *optional]
        if unknown := [role for role in renamed if role not in roles]:
            raise TypeError(f"unknown argument {unknown[0]}=: columns are named by {roles}")
        given = {role: name for role, name in renamed.items() if name is not None}
        claimed = {headings.normalized(name) for name in given.values() if isinstance(name, str)}
        free = [role for role in optional if role not in renamed and role not in claimed]
        return {role: role for role in (*needed, *filter(self.__contains__, free))} | given

    def refuse_lookalike(self, role: str, call: str, used: Sequence[Any] = ()) -> None:
        """Raise if a column, other than those `used`, may be the one that the role lacks.

        `call` is the start of the call that takes the role as a keyword, as in "td.Log(log".
        """
        taken = {headings.normalized(name) for name in used}
        for heading in self.headings:
            if headings.normalized(heading) not in taken and headings.resembles(heading, role):
                hint = ". A time limit is no termination" if role == "terminated" else ""
                raise ValueError(
                    f"the {self._what} has no column {role!r}, but it has {heading!r}: if that is"
                    f" the one, say {call}, {role}={heading!r}), and otherwise {role}=None{hint}"
                )

    def require_one_length(self, columns: Mapping[str, Any]) -> None:
        lengths = {role: len(column) for role, column in columns.items()}
        if len(set(lengths.values())) > 1:
            raise ValueError(f"the {self._what}'s columns must be of one length, not {lengths}")
        if not any(lengths.values()):
            raise ValueError(f"the {self._what} has no rows")

    def _matches(self, name: object) -> list[int]:
        if not isinstance(name, Hashable):
            raise TypeError(f"a column must be given by its name, not {checks.describe(name)}")
        wanted = headings.normalized(name)
        alike = [i for i, one in enumerate(self.headings) if headings.normalized(one) == wanted]
        return [i for i in alike if self.headings[i] == name] or alike

    def _place(self, name: object, role: str) -> int:
        if len(found := self._matches(name)) == 1:
            return found[0]
        fix = None if found else headings.misreading(self.headings)
        fix = fix or f"give {role}= the name of the right one"
        raise ValueError(
            f"the {self._what} has {'more than one' if found else 'no'} column {name!r}: its"
            f" columns are {self.headings[:20]}, so {fix}"
        )

    def _array(self, place: int) -> Any:
        if place not in self._arrays:
            self._arrays[place] = array(str(self.headings[place]), self._columns[place])
        return self._arrays[place]

    def _by_index(self, name: object, given: Any) -> Any:
        """The first pandas object sets the order of the rows, and later ones are matched to it."""
        if not hasattr(given, "iloc"):
            return given
        if self.index is None:
            self.index = given.index
        return given if given.index.equals(self.index) else _reindexed(name, given, self.index)

    def _kept(self, given: Any) -> Any:
        """Without the blank rows, if it has an entry for every row."""
        if self.rows is None or not (is_column(given) or is_frame(given)):
            return given
        if (given.shape[0] if hasattr(given, "shape") else len(given)) != self.length:
            return given
        if isinstance(given, list | tuple | range):
            return [given[row] for row in self.rows.tolist()]
        if hasattr(given, "tocsr"):
            return given.tocsr()[self.rows]
        by_take = hasattr(given, "take") and not isinstance(given, np.ndarray)
        return given.take(self.rows) if by_take else given[self.rows]

    def _drop_blank_rows(self) -> None:
        kinds = {
            place: getattr(getattr(column, "dtype", None), "char", "O")
            for place, column in enumerate(self._columns)
            if is_column(column) and len(column) == self.length
        }
        if not kinds:
            return
        # One column without blanks proves that no row is blank, so search the cheapest first.
        empty: Any = None
        for place in sorted(kinds, key=lambda place: (kinds[place] in "OU", kinds[place] in "fd")):
            column = self._array(place)
            empty = np.flatnonzero(blank(column)) if empty is None else empty[blank(column[empty])]
            if not len(empty):
                return
        self.rows = np.delete(np.arange(self.length, dtype=np.int64), empty)


def _split(data: Any, what: str) -> tuple[list[Any], list[Any]]:
    """The headings, and the columns as their library holds them."""
    if data is None or isinstance(data, Mapping):
        return list(data or ()), list((data or {}).values())
    if isinstance(data, list | tuple):
        for row, record in enumerate(data):
            if not isinstance(record, Mapping):
                raise TypeError(f"row {row}: {checks.describe(record)} is not a record")
        names = list({heading: None for record in data for heading in record})
        return names, [[record.get(name) for record in data] for name in names]
    if not is_frame(data):
        raise TypeError(
            f"a {what} must be a DataFrame, a dict of columns, a list of records or a structured"
            f" array, not {checks.describe(data)}"
        )
    if isinstance(data, np.ndarray):
        names = list(data.dtype.names or ())
        return names, [np.atleast_1d(data)[name] for name in names]
    if hasattr(data, "iloc"):
        return list(data.columns), [column for _, column in data.items()]
    import narwhals as nw

    frame = nw.from_native(data, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    elif not isinstance(frame, nw.DataFrame):
        frame = nw.from_arrow(data, backend="pyarrow")
    return list(frame.columns), [column.to_native() for column in frame.iter_columns()]


def _is_matrix(value: object) -> bool:
    return is_frame(value) or hasattr(value, "tocsr")


def _reindexed(name: object, given: Any, index: Any) -> Any:
    if given.index.is_unique and index.is_unique:
        places = given.index.get_indexer(index)
        if (places >= 0).all():
            return given.take(places)
        cause = f"it has no entry for {index[places < 0][:1].tolist()[0]!r}"
    else:
        cause = "they differ, and one of them repeats a label"
    raise ValueError(
        f"{name} is matched to the other columns by its index, but {cause}: give it their index,"
        " or pass its .to_numpy() to go by position"
    )
