"""A bandit's log, whose columns may also be given as bare arrays, and its contexts."""

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .. import _checks
from .._checks import Floats
from .._columns import Columns, is_column, is_missing, numbers, unpacked

_ROWS = (list, tuple, Mapping)


class Log:
    """Columns by name. Without a table there are none, and each must be given as an array."""

    def __init__(self, table: Any) -> None:
        self._columns = Columns({} if table is None else table)

    def column(self, role: str, given: Any) -> Any:
        """The column of the given name, or else the given array."""
        return self._columns.column(given, role) if isinstance(given, str) else given

    def optional(self, role: str, given: Any) -> Any:
        """For None, the column that is named after the role, if it holds anything."""
        if given is not None:
            return self.column(role, given)
        found = self.column(role, role) if role in self._columns else ()
        return found if any(not is_missing(value) for value in found) else None

    def contexts(self, given: Any, names: Sequence[str] | None) -> tuple[Any, Any]:
        """Features from the names of columns, a column of lists or dicts, or an array.

        With them come their names, if the log or `names` has any.
        """
        if given is None and "context" not in self._columns and names:
            given = names
        if isinstance(given, list | tuple) and given and all(isinstance(x, str) for x in given):
            order = names if names and set(names) == set(given) else given
            columns = [numbers(name, self.column("context", name)) for name in order]
            return np.column_stack(columns), order
        found = self.optional("context", given)
        if not names and hasattr(found, "columns"):
            named = all(isinstance(heading, str) for heading in found.columns)
            return found, list(found.columns) if named else None
        first = unpacked(next(iter(found), None)) if is_column(found) else None
        return found, names or (list(first) if isinstance(first, Mapping) else None)


def as_given(context: Floats, names: Sequence[str] | None) -> Any:
    """Features that have names keep them, so that no reader can take one for another."""
    return dict(zip(names, context.tolist(), strict=True)) if names else context.tolist()


def require_rows(name: str, values: Floats, fine: Any, wanted: str) -> None:
    if not fine.all():
        place = np.unravel_index(fine.argmin(), fine.shape)
        raise ValueError(f"row {place[0]}: {name} must be {wanted}, not {values[place]}")


def features(given: Any, names: Sequence[str] | None, width: int | None = None) -> Floats:
    """One context or a table of them. Features that have names are put in the order of `names`."""
    if hasattr(given, "columns"):
        columns = Columns(given)
        return np.column_stack(
            [numbers(str(n), columns.column(n, "context")) for n in names or given.columns]
        )
    if isinstance(given, Mapping) or (
        names and hasattr(given, "keys") and any(name in given for name in names)
    ):
        if not names:
            raise TypeError("a context by name needs the names: give the Bandit features=[...]")
        if missing := [name for name in names if name not in given]:
            raise ValueError(f"context lacks the feature {missing[0]!r}")
        given = [given[name] for name in names]
    elif getattr(getattr(given, "dtype", None), "kind", None) == "O":
        given = given.tolist()
    if isinstance(given, list | tuple) and any(
        type(x) is not float and (is_column(x) or isinstance(unpacked(x), _ROWS)) for x in given
    ):
        return _stacked(given, names, width)
    array = _checks.floats("context", given, finite=False)
    if array.ndim not in (1, 2):
        raise ValueError(
            f"context must be a list of features or a table, not of shape {array.shape}"
        )
    return array


def _stacked(rows: Sequence[Any], names: Sequence[str] | None, width: int | None) -> Floats:
    if names and all(type(row) is dict for row in rows):
        # Records come in thousands. Whatever is wrong with one is named by the loop below.
        with contextlib.suppress(KeyError, TypeError, ValueError):
            whole = _checks.floats("context", [[row[name] for name in names] for row in rows])
            return whole.reshape(len(rows), len(names))
    table = []
    for row, given in enumerate(rows):
        try:
            plain_row = type(given) is list
            context = given if plain_row else features(unpacked(given), names)
            width = len(context) if width is None else width
            if len(context) != width:
                raise ValueError(f"context must have {width} features, not {len(context)}")
            table.append(numbers("context", context))
        except (TypeError, ValueError) as error:
            cause = str(error).replace("row", "feature", 1) if str(error)[:3] == "row" else error
            raise type(error)(f"row {row}: {cause}") from None
    return np.array(table)
