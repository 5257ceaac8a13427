"""Reading users' tables: a DataFrame, a dict of columns or a list of records. Rows count from 0."""

import ast
import difflib
import functools
import unicodedata
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from . import _checks, _core
from ._checks import Booleans, Floats, Integers
from ._labels import Labels, plain

_FLAG_WORDS = {"true": True, "false": False, "1": True, "0": False}
_STATE_WORDS = ("state", "obs", "observation", "s")
_NEXT_FORMS = ("next_{}", "new_{}", "{}_next", "{}_prime", "{}'", "{}2", "{}_2", "{}_tp1")
_OTHER_NAMES = {
    "state": {*_STATE_WORDS, "current_state", "s_t", "stimulus"},
    "next_state": {form.format(word) for form in _NEXT_FORMS for word in _STATE_WORDS} | {"next"},
    "terminated": {"done", "is_done", "terminal", "is_terminal", "end", "ends", "ended"},
    "truncated": {"timeout", "truncation", "timelimit.truncated"},
    "allowed": {"action_mask", "allowed_actions", "legal_actions", "valid_actions"},
}
"""What other programs call the columns whose absence changes the problem."""


class Columns:
    """A table's columns by heading, whatever its case and spaces. `what` names it in messages."""

    def __init__(self, table: Any, what: str = "log") -> None:
        self.headings: list[Any]
        if isinstance(table, list | tuple):
            for row, record in enumerate(table):
                if not isinstance(record, Mapping):
                    raise TypeError(f"row {row}: {_checks.describe(record)} is not a record")
            self.headings = list({heading: None for record in table for heading in record})
        elif isinstance(table, Mapping):
            self.headings = list(table)
        elif hasattr(table, "columns"):
            levels = table.index.names if hasattr(table, "iloc") else ()
            if named := [name for name in levels if name is not None and name not in table]:
                table = table.reset_index(named)
            self.headings = list(table.columns)
        else:
            raise TypeError(
                f"a {what} must be a DataFrame, a dict of columns or a list of records, "
                f"not {_checks.describe(table)}"
            )
        self._table: Any = table
        self._what = what

    def __contains__(self, name: object) -> bool:
        return bool(self._matches(name))

    def column(self, name: object, role: str) -> Any:
        """The column of this name, which the argument `role` can change."""
        is_records = isinstance(self._table, list | tuple)
        if is_records and not self._table:
            return []
        if len(found := self._matches(name)) != 1:
            count = "more than one" if found else "no"
            raise ValueError(
                f"the {self._what} has {count} column {name!r}: its columns are"
                f" {self.headings[:20]}, so give {role}= the name of the right one"
            )
        return [row.get(found[0]) for row in self._table] if is_records else self._table[found[0]]

    def read(
        self, needed: Sequence[str], optional: Sequence[str], renamed: Mapping[str, Any], call: str
    ) -> dict[str, Any]:
        """A new array for each role that has a column. `renamed` gives headings, or None for none.

        `call` shows where to give them.
        """
        roles = [*needed, *optional]
        if unknown := [role for role in renamed if role not in roles]:
            raise TypeError(f"unknown argument {unknown[0]}=: columns are named by {roles}")
        names = {role: role for role in roles if role in needed or role in self}
        names |= {role: name for role, name in renamed.items() if name is not None}
        names = {r: n for r, n in names.items() if r in needed or renamed.get(r, n) is not None}
        taken = {_plain_heading(name) for name in (*roles, *names.values())}
        spare = [heading for heading in self.headings if _plain_heading(heading) not in taken]
        for role in (role for role in optional if role not in names and role not in renamed):
            if alike := [heading for heading in spare if _resembles(heading, role)]:
                raise ValueError(
                    f"the {self._what} has no column {role!r}, but it has {alike[0]!r}: if that is"
                    f" the one, say {call}, {role}={alike[0]!r}), and otherwise {role}=None"
                    + ". A time limit is no termination"
                    * (role == "terminated")
                )
        columns = {role: array(role, self.column(name, role)) for role, name in names.items()}
        lengths = {role: len(column) for role, column in columns.items()}
        if len(set(lengths.values())) > 1:
            raise ValueError(f"the {self._what}'s columns must be of one length, not {lengths}")
        if not any(lengths.values()):
            raise ValueError(f"the {self._what} has no rows")
        return columns

    def _matches(self, name: object) -> list[Any]:
        if not isinstance(name, Hashable):
            raise TypeError(f"a column must be given by its name, not {_checks.describe(name)}")
        if name in self.headings:
            return [name] * self.headings.count(name)
        return [one for one in self.headings if _plain_heading(one) == _plain_heading(name)]


def _plain_heading(heading: object) -> str:
    return _plain_text(str(heading))


@functools.lru_cache(256)
def _plain_text(text: str) -> str:
    return "_".join(text.lower().replace("-", " ").split())


def _resembles(heading: object, role: str) -> bool:
    known = _OTHER_NAMES.get(role, set()) | {role}
    word = _plain_heading(heading)
    is_misspelt = difflib.SequenceMatcher(None, word, role).ratio() > 0.85
    return is_misspelt or not known.isdisjoint({word, word.removesuffix("s")})


def is_column(value: object) -> bool:
    return isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) > 0


def is_missing(value: object) -> bool:
    if isinstance(value, float):
        return value != value
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def array(name: str, given: Any) -> Any:
    """A new array with one entry a row. A list stays objects, so that 1 never turns into "1"."""
    if isinstance(given, str) or not np.iterable(given):
        raise TypeError(f"{name} must be a column, not {_checks.describe(given)}")
    if not hasattr(given, "__array__"):
        return boxed(given)
    column = np.array(given)
    return boxed(column) if column.dtype == object else column


def boxed(entries: Iterable[Any]) -> Any:
    return np.fromiter(map(plain, entries), object)


def blank(column: Any) -> Booleans:
    if column.dtype.kind == "f":
        nan: Booleans = np.isnan(column).reshape(len(column), -1).all(axis=1)
        return nan
    if column.dtype != object:
        return np.zeros(len(column), np.bool_)
    return np.fromiter(map(is_missing, column), np.bool_, len(column))


def require_filled(name: str, column: Any) -> None:
    if len(rows := np.flatnonzero(blank(column))):
        raise ValueError(f"row {rows[0]} has no {name}")


def unpacked(cell: Any) -> Any:
    """A list, tuple or dict again, where a CSV file has made text of it."""
    if not isinstance(cell, str) or not cell.lstrip().startswith(("[", "(", "{")):
        return cell
    try:
        return ast.literal_eval(cell.strip())
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return cell


def numbers(name: str, column: Any, rows: int | None = None) -> Floats:
    """A flat array, which may hold NaN. An entry that is no number is refused by its row."""
    try:
        found = _checks.floats(name, column, finite=False)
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
    if found.ndim != 1 or rows not in (None, len(found)):
        wanted = "be a flat list" if rows is None else f"have one number for each of {rows:,} rows"
        raise ValueError(f"{name} must {wanted}, but its shape is {found.shape}")
    return found


def flags(name: str, column: Any) -> Booleans:
    is_numbers = column.dtype.kind in "biuf" and column.ndim == 1
    if is_numbers and (column.dtype.kind == "b" or ((column == 0) | (column == 1)).all()):
        found: Booleans = column.astype(np.bool_)
        return found
    cells = column.tolist()
    words = [str(cell).strip().lower().removesuffix(".0") for cell in cells]
    for row, word in enumerate(words):
        if word not in _FLAG_WORDS:
            raise ValueError(f"row {row}: {name} must be True or False, not {cells[row]!r}")
    return np.array([_FLAG_WORDS[word] for word in words])


def distinct(name: str, column: Any) -> tuple[list[Any], Integers]:
    """The labels that a column holds, as they come, and each row's place among them."""
    if not is_column(column):
        raise TypeError(
            f"{name} must be a list with one for each row, not {_checks.describe(column)}"
        )
    if hasattr(column, "factorize") and not _is_packed(column) and column.dtype != np.object_:
        places, found = column.factorize(use_na_sentinel=False)
        labels = list(found)
    elif _is_packed(column) and column.ndim == 1:
        packed = np.ascontiguousarray(column)
        places, firsts = _core.bandit.number_distinct(packed.view(np.uint8), packed.itemsize)
        labels = packed[firsts].tolist()
    else:
        _checks.ensure_room_for_objects(name, getattr(column, "size", len(column)))
        column = column.tolist() if hasattr(column, "tolist") else column
        try:
            seen = dict.fromkeys(column)
        except TypeError:
            column = [plain(label) for label in column]
            try:
                seen = dict.fromkeys(column)
            except TypeError as error:
                raise TypeError(f"{name} must hold hashable labels: {error}") from None
        labels = list(seen)
        seen.update(zip(labels, range(len(labels)), strict=True))
        places = np.fromiter(map(seen.__getitem__, column), np.int64, len(column))
    labels = [plain(label) for label in labels]
    for place, label in enumerate(labels):
        if is_missing(label):
            raise ValueError(f"row {np.argmax(places == place)} has no {name}")
    return labels, np.asarray(places, dtype=np.int64)


def _is_packed(column: object) -> bool:
    kind = getattr(column, "dtype", None)
    return isinstance(kind, np.dtype) and kind.kind in "biufU" and kind.itemsize > 0


def encoded(
    kind: str, given: Any, columns: Mapping[str, Any], order: Callable[[list[Any]], list[Any]]
) -> tuple[Labels, list[Integers]]:
    """The labels, which unless given are the columns' in `order`, and each column as positions."""
    found = {name: distinct(name, column) for name, column in columns.items()}
    if given is None:
        seen = list(dict.fromkeys(label for held, _ in found.values() for label in held))
        _require_one_spelling(kind, seen)
        given = order(seen)
    labels, positions = Labels(kind, given), []
    for name, (held, places) in found.items():
        for place, label in enumerate(held):
            if label not in labels:
                where = f"row {np.argmax(places == place)} has the {name} {label!r}"
                raise ValueError(f"{where}, but the {kind}s are {labels!r}")
        positions.append(np.array([labels.position(label) for label in held])[places])
    return labels, positions


def _require_one_spelling(kind: str, labels: list[Any]) -> None:
    """One label that is typed in two ways would silently count as two."""
    if not any(isinstance(label, str) for label in labels):
        return
    spellings: dict[str, Any] = {}
    for label in labels:
        text = unicodedata.normalize("NFKC", str(label)).casefold()
        twin = spellings.setdefault(text.strip(), label)
        if twin is label or _are_boards(twin, label):
            continue
        fix = "or else number the groups" if kind == "group" else f"or list both in {kind}s="
        if type(twin) is not type(label):
            fix = "as reading the file with dtype=str does"
        raise ValueError(
            f"the {kind}s {twin!r} and {label!r} look like one: spell them alike, {fix}"
        )


def _are_boards(a: Any, b: Any) -> bool:
    """Texts of one length with their spaces in different places, such as "X  " and " X "."""
    if not (isinstance(a, str) and isinstance(b, str)):
        return False
    return len(a) == len(b) and a.strip() == b.strip()
