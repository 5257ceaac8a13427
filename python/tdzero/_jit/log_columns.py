"""The other columns of a log, which a rule reads while that log is replayed."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from contextvars import ContextVar
from typing import Any

from .._base import checks
from .._core import training
from .params import Params, record_class

_offered: ContextVar[Mapping[str, Any] | None] = ContextVar("log_columns", default=None)


def checked_names(name: str, given: Any) -> tuple[str, ...]:
    """The check of `columns=`."""
    names = (given,) if isinstance(given, str) else given
    if not isinstance(names, list | tuple) or not all(isinstance(x, str) for x in names):
        shown = checks.describe(given)
        raise TypeError(f'{name} must be a list of headings, as in ["stake"], not {shown}')
    return tuple(dict.fromkeys(names))


@contextlib.contextmanager
def offering(columns: Mapping[str, Any]) -> Iterator[None]:
    """Rules whose hooks are made within it read these columns."""
    token = _offered.set(columns)
    try:
        yield
    finally:
        _offered.reset(token)


def offered(names: Sequence[str]) -> Params | None:
    """The columns of these names, or None if there are no names or no log."""
    if not names or (columns := _offered.get()) is None:
        return None
    if missing := [name for name in names if name not in columns]:
        raise ValueError(
            f"the rule reads the column {missing[0]!r}, which this Log has not kept: make it with"
            f" td.Log(data, keep={list(names)})"
        )
    return Params({name: columns[name] for name in names})


def present_row(names: Sequence[str], columns: Params | None) -> Any:
    """What a plain rule gets as `step.columns`."""
    if not names:
        return None
    if columns is None:
        raise ValueError(
            f"the rule reads the columns {list(names)} of a log, so it can learn only in td.replay"
        )
    row = training.log_row()
    return record_class(tuple(names))(*(column.item(row) for column in columns.values()))
