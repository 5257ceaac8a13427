"""Logged transitions, as users keep them."""

from collections.abc import Hashable, Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from . import _checks
from ._checks import Booleans, Floats, Integers
from ._labels import Labels, plain

_FLAG_WORDS = {"true": True, "false": False, "1": True, "0": False}
_COLUMNS = (
    *("state", "action", "reward", "next_state", "terminated", "truncated"),
    *("allowed", "next_allowed"),
)


class Log:
    """Transitions in the order in which they happened, checked and indexed once.

    Args:
        data: A DataFrame, a dict of columns, or `result.transitions`. The columns are `state`,
            `action`, `reward`, `next_state` and `terminated`, and optionally `truncated`,
            `allowed` and `next_allowed` (lists of actions). Without `next_state` every row is an
            episode of its own, and without `state` too there is one state, labelled 0.
        states: The labels of finite states; by default those in the log, sorted.
        actions: Likewise for the actions. Give them if some action was never taken.
        group: A column, such as a subject, whose every value has a history of its own.
    """

    def __init__(
        self,
        data: Any,
        *,
        states: int | Iterable[Hashable] | None = None,
        actions: int | Iterable[Hashable] | None = None,
        group: Hashable | None = None,
    ) -> None:
        self.bounds: tuple[Floats, Floats] | None = None
        if hasattr(data, "_labelled_columns"):
            self.bounds = None if data.env.low is None else (data.env.low, data.env.high)
            states = data.env.states if states is None else states
            actions = data.env.actions if actions is None else actions
            data = data._labelled_columns() | data._allowed_columns()
        self._columns = columns = _read_columns(data, group)
        self.rewards = _rewards(columns["reward"])
        rows = len(self.rewards)
        self.terminated = _flags("terminated", columns.get("terminated", np.ones(rows, np.bool_)))
        self.truncated = _flags("truncated", columns.get("truncated", np.zeros(rows, np.bool_)))
        if "next_state" not in columns and not self.terminated.all():
            raise ValueError("the log needs a column 'next_state', since not every row terminates")
        self.given_states = None if states is None else Labels("state", states)
        given_actions = None if actions is None else Labels("action", actions)
        self.actions, (self.taken,) = _encoded("action", given_actions, columns, ["action"])
        self.groups: Labels | None = None
        self.group_of: Integers = np.zeros(rows, np.int64)
        if group is not None:
            self.groups, (self.group_of,) = _encoded("group", None, columns, [group])

    def __len__(self) -> int:
        return len(self.rewards)

    @cached_property
    def finite(self) -> tuple[Labels, Integers, Integers]:
        """The labels of the states, and each row's state and next state as positions in them."""
        names = ["state", "next_state"]
        states, (here, there) = _encoded("state", self.given_states, self._states(), names)
        return states, here, there

    @cached_property
    def continuous(self) -> tuple[Floats, Floats]:
        """Each row's state and next state as coordinates."""
        columns = self._states()
        here, there = (
            _checks.floats(name, column.tolist() if column.dtype == object else column)
            for name, column in columns.items()
        )
        if here.shape != there.shape:
            raise ValueError(f"state and next_state differ in shape: {here.shape}, {there.shape}")
        return here.reshape(len(self), -1), there.reshape(len(self), -1)

    @cached_property
    def allowed(self) -> tuple[Booleans | None, Booleans | None]:
        """A row of flags for each row's state and next state, where the log has them."""
        here, there = (self._allowed(name) for name in ("allowed", "next_allowed"))
        if here is None:
            return here, there
        if len(barred := np.flatnonzero(~here[np.arange(len(self)), self.taken])):
            action = self.actions[self.taken[barred[0]]]
            raise ValueError(f"row {barred[0]} takes {action!r}, which its 'allowed' does not list")
        if there is None:
            there, goes_on = np.ones_like(here), self.following >= 0
            there[goes_on] = here[self.following[goes_on]]
        return here, there

    @cached_property
    def order(self) -> Integers:
        """The rows group by group, each in its own order."""
        return np.argsort(self.group_of, kind="stable")

    @cached_property
    def following(self) -> Integers:
        """The row that continues each row's episode, or -1."""
        rows, later = self.order[:-1], self.order[1:]
        goes_on = self.group_of[rows] == self.group_of[later]
        goes_on &= ~(self.terminated | self.truncated)[rows]
        states = self._states()
        joined = states["next_state"][rows] == states["state"][later]
        goes_on &= joined.all(axis=tuple(range(1, joined.ndim)))
        following = np.full(len(self), -1)
        following[rows[goes_on]] = later[goes_on]
        return following

    def _states(self) -> dict[Any, Any]:
        """Both columns of states. An ending may leave its next state blank."""
        here = self._columns.get("state", np.zeros(len(self), np.int64))
        there = self._columns.get("next_state", here)
        blank = _blank(there) & self.terminated
        if blank.any():
            alike = here.dtype.kind in "iuf" and there.dtype.kind == "f"
            there = there.copy() if alike else there.astype(object)
            there[blank] = here[blank] if here.ndim == there.ndim else _boxed(here[blank].tolist())
        if here.ndim != there.ndim:
            here, there = _boxed(here.tolist()), _boxed(there.tolist())
        return {"state": here, "next_state": there}

    def _allowed(self, name: str) -> Booleans | None:
        if name not in self._columns:
            return None
        flags = np.ones((len(self), len(self.actions)), np.bool_)
        needed = ~self.terminated if name == "next_allowed" else np.ones(len(self), np.bool_)
        for row in np.flatnonzero(needed).tolist():
            flags[row] = self.actions.flags(f"{name} in row {row}", self._columns[name][row])
        return flags

    def __repr__(self) -> str:
        groups = "" if self.groups is None else f" in {len(self.groups):,} groups"
        return f"<Log of {len(self):,} transitions{groups}>"


def as_log(data: Any, **keywords: Any) -> Log:
    """A `Log` of the data, unless it is one already."""
    if not isinstance(data, Log):
        return Log(data, **keywords)
    if given := [name for name, value in keywords.items() if value is not None]:
        raise TypeError(f"{given[0]}= belongs in the call that made this Log")
    return data


def _read_columns(data: Any, group: Hashable | None) -> dict[Any, Any]:
    if not isinstance(data, Mapping) and not hasattr(data, "columns"):
        given = _checks.describe(data)
        raise TypeError(f"a log must be a DataFrame or a dict of columns, not {given}")
    names = list(data.keys())
    needed: list[Hashable] = ["action", "reward", *([] if group is None else [group])]
    if "next_state" in names:
        needed += ["state", "terminated"]
    if missing := [name for name in needed if name not in names]:
        raise ValueError(f"the log has no column {missing[0]!r}: its columns are {names}")
    # A column that is only misspelt would otherwise be passed over in silence.
    for name in names:
        meant = str(name).strip().lower().replace(" ", "_")
        if meant in _COLUMNS and meant not in names:
            raise ValueError(f"rename the log's column {name!r} to {meant!r}")
    used = [name for name in names if name in _COLUMNS or name == group]
    columns = {name: _column(name, data[name]) for name in used}
    lengths = {name: len(column) for name, column in columns.items()}
    if len(set(lengths.values())) > 1:
        raise ValueError(f"the log's columns must be of one length, not {lengths}")
    if lengths["reward"] == 0:
        raise ValueError("the log has no rows")
    return columns


def _column(name: Hashable, given: Any) -> Any:
    """A new array with one entry a row. A list stays objects, so that 1 never turns into "1"."""
    if isinstance(given, str) or not np.iterable(given):
        raise TypeError(f"the log's {name!r} must be a column, not {_checks.describe(given)}")
    if not hasattr(given, "__array__"):
        return _boxed(given)
    column = np.array(given)
    return _boxed(column) if column.dtype == object else column


def _boxed(entries: Iterable[Any]) -> Any:
    return np.fromiter(map(plain, entries), object)


def _blank(column: Any) -> Booleans:
    if column.dtype.kind == "f":
        nan: Booleans = np.isnan(column).reshape(len(column), -1).all(axis=1)
        return nan
    if column.dtype != object:
        return np.zeros(len(column), np.bool_)
    # NaN and pandas' NA are the values that do not equal themselves.
    return np.fromiter((x is None or (x == x) is not True for x in column), np.bool_, len(column))


def _rewards(column: Any) -> Floats:
    if len(blank := np.flatnonzero(_blank(column))):
        raise ValueError(f"row {blank[0]} of the log has no reward")
    rewards = _checks.bounded("reward", column.tolist() if column.dtype == object else column)
    if rewards.ndim != 1:
        raise ValueError("reward must have one number a row")
    return rewards


def _flags(name: str, column: Any) -> Booleans:
    if column.dtype.kind in "biuf" and column.ndim == 1 and np.isin(column, (0, 1)).all():
        flags: Booleans = column.astype(np.bool_)
        return flags
    words = [str(entry).strip().lower().removesuffix(".0") for entry in column.tolist()]
    for row, word in enumerate(words):
        if word not in _FLAG_WORDS:
            raise ValueError(f"{name} must be True or False, but is {column[row]!r} in row {row}")
    return np.array([_FLAG_WORDS[word] for word in words])


def _encoded(
    kind: str, labels: Labels | None, columns: Mapping[Any, Any], names: list[Any]
) -> tuple[Labels, list[Integers]]:
    """The labels, found in the named columns unless given, and those columns as positions."""
    found = [_distinct(name, columns[name]) for name in names]
    if labels is None:
        seen = list(dict.fromkeys(label for distinct, _ in found for label in distinct))
        labels = Labels(kind, _sorted(seen))
    positions = []
    for name, (distinct, codes) in zip(names, found, strict=True):
        for code, label in enumerate(distinct):
            if label not in labels:
                where = f"row {np.argmax(codes == code)} of the log has the {name} {label!r}"
                raise ValueError(f"{where}, but the {kind}s are {labels!r}")
        positions.append(np.array([labels.position(label) for label in distinct])[codes])
    return labels, positions


def _distinct(name: Any, column: Any) -> tuple[list[Any], Integers]:
    if len(blank := np.flatnonzero(_blank(column))):
        raise ValueError(f"row {blank[0]} of the log has no {name}")
    if column.dtype != object:
        distinct, codes = np.unique(
            column, return_inverse=True, axis=0 if column.ndim > 1 else None
        )
        return list(plain(distinct)), codes.reshape(-1)
    numbers: dict[Any, int] = {}
    try:
        codes = np.fromiter((numbers.setdefault(x, len(numbers)) for x in column), np.int64)
    except TypeError as error:
        raise TypeError(f"the log's {name} must hold hashable labels: {error}") from None
    return list(numbers), codes


def _sorted(labels: list[Any]) -> list[Any]:
    try:
        return sorted(labels)
    except TypeError:
        return labels
