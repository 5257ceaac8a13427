"""Which rows of a log belong together, and where their episodes end."""

import datetime
import numbers
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.checks import Booleans, Integers
from . import columns, states
from .table import Table

_COUNTERS = ("step", "timestep", "time_step")
_CLOCKS = (*_COUNTERS, "t", "timestamp")
_POSSIBLE_CLOCKS = ("date", "datetime", "created_at", "time", "day")
"""These may also hold something else, such as a duration or a weekday."""


def neighbours(
    keys: Integers | None, rows: int, times: Integers | None = None
) -> tuple[Integers, Integers]:
    """Each row that has a later one with the same key, and the first such, by `times` if given."""
    if keys is None:
        order = np.arange(rows, dtype=np.int64)
        return order[:-1], order[1:]
    order = in_order(keys, times)
    same = keys[order[:-1]] == keys[order[1:]]
    return order[:-1][same], order[1:][same]


def in_order(keys: Integers, times: Integers | None) -> Integers:
    order = np.argsort(keys, kind="stable") if times is None else np.lexsort((times, keys))
    return order.astype(np.int64, copy=False)


def equal_rows(a: Any, b: Any) -> Booleans:
    same = a == b
    return np.asarray(same.all(axis=tuple(range(1, same.ndim))) if same.ndim > 1 else same)


@dataclass
class Steps:
    """What each row of a table did, missed trials included."""

    here: Any
    there: Any
    terminated: Booleans
    truncated: Booleans
    censored: Booleans | None = None
    """The episode went on, but the log does not say to which state."""
    after_gap: Booleans | None = None
    """The row before it in its episode is a missed trial."""


def steps(
    found: Mapping[str, Any], keys: Integers | None, missed: Booleans, times: Integers | None
) -> Steps:
    """`keys` tells the groups and the episodes apart."""
    rows = len(missed)
    here = found.get("state", np.zeros(rows, np.int64))
    terminated, truncated = (
        columns.flags(name, found[name], missed) if name in found else np.zeros(rows, np.bool_)
        for name in ("terminated", "truncated")
    )
    if "episode" not in found and "next_state" not in found:
        if "terminated" in found and not (terminated | missed).all():
            raise ValueError(
                "the log needs a column 'next_state' or 'episode', since not every row terminates"
            )
        return Steps(here, here, np.ones(rows, np.bool_), truncated)
    made = Steps(here, found.get("next_state", here), terminated, truncated)
    if "terminated" not in found or "next_state" not in found or missed.any():
        _link(made, found, missed, *neighbours(keys, rows, times))
    unknown = terminated & columns.blank(made.there) if terminated.any() else terminated
    if "next_state" in found and truncated.any():
        made.censored = truncated & ~terminated & columns.blank(made.there)
    unknown = unknown if made.censored is None else unknown | made.censored
    made.here, made.there = states.completed(here, made.there, unknown)
    return made


def _link(
    made: Steps, found: Mapping[str, Any], missed: Booleans, before: Integers, after: Integers
) -> None:
    """Fill in the endings and next states that the log leaves to the order of its rows."""
    terminated, truncated, last = made.terminated, made.truncated, np.ones_like(missed)
    last[before] = False
    has_state = ~(missed & columns.blank(made.here))
    if "terminated" not in found:
        terminated |= last & ~truncated & has_state
    ended = terminated | truncated
    if "next_state" not in found:
        known = has_state[after] & (~ended[before] | missed[after])
        made.there = made.here.copy()
        made.there[before[known]] = made.here[after[known]]
        made.censored = np.ones_like(missed)
        made.censored[before[known]] = False
    # A last row without an action holds the state in which the episode ended.
    closes = missed[after] & ended[after] & ~ended[before]
    if "next_state" not in found or "terminated" not in found:
        terminated[before[closes]] = terminated[after[closes]]
    truncated[before[closes]] = ~terminated[before[closes]]
    if made.censored is not None:
        made.censored &= ~terminated
    if missed.any():
        made.after_gap = np.zeros_like(missed)
        made.after_gap[after] = missed[before] & ~ended[before]


def _unused(table: Table, name: Any, used: list[Any], rows: int) -> Any:
    """The flat column of this name, if there is just one and it has no other role."""
    is_free = name in table and name not in used and table.headings.count(name) < 2
    column: Any = table.column(name, "episode") if is_free else None
    return column if columns.is_column(column) and column.shape == (rows,) else None


def _from_iso(text: str) -> datetime.datetime:
    return datetime.datetime.fromisoformat(text.strip())


def _clock(table: Table, name: str, used: list[Any], rows: int) -> Any:
    """The column of this name, if it has no other role and holds numbers or dates."""
    if (clock := _unused(table, name, used, rows)) is None or clock.dtype.kind in "iufmM":
        return clock
    try:
        if isinstance(clock[0], str):
            places, firsts = columns.numbered(clock)
            parse = float if columns.number(clock[0]) is not None else _from_iso
            clock = columns.boxed(map(parse, clock[firsts]))[places]
        first = min(clock[~columns.blank(clock)])
        if isinstance(first, numbers.Real):
            return columns.numbers(name, clock)
        are_dates = isinstance(first, datetime.date) and not columns.blank(clock).any()
        return clock if are_dates else None
    except (TypeError, ValueError):
        return None


def _clocks(table: Table, keys: Integers, used: list[Any]) -> dict[Any, Any]:
    """The columns that say in which order an episode's rows happened."""

    def read(names: Iterable[Any]) -> dict[Any, Any]:
        return {x: c for x in names if (c := _clock(table, x, used, len(keys))) is not None}

    if clocks := read(_CLOCKS):
        return clocks
    for name, clock in read([*_POSSIBLE_CLOCKS, *table.date_headings()]).items():
        before, after = (clock[rows] for rows in neighbours(keys, len(keys)))
        rises, falls = (after > before).any(), (after < before).any()
        if rises and not falls and clock.dtype.kind in "MO":
            return {}
        # A number that both rises and falls may be a duration.
        if falls and (clock.dtype.kind in "MO" or not rises):
            clocks[name] = clock
    return clocks


def checked_times(
    table: Table, found: Mapping[str, Any], keys: Integers, used: list[Any]
) -> Integers | None:
    """Each row's rank in time, if a column of steps shows that the rows are out of order.

    Only next states can confirm that order. Without them, a log that is in doubt is refused.
    """
    for name, clock in _clocks(table, keys, used).items():
        before, after = neighbours(keys, len(keys))
        back, times = after[clock[after] < clock[before]], None
        if len(back) and "next_state" not in found:
            raise ValueError(
                f"row {back.min()} has an earlier {name!r} than the row before it in its episode:"
                f" sort the log by {name!r}, or if episodes share a name, give episode= several"
                " columns that tell them apart. If it does not order the rows, drop it"
            )
        if name in _COUNTERS:
            in_time = neighbours(keys, len(keys), clock) if len(back) else (before, after)
            _require_no_copies(name, clock, found, *in_time)
        if len(back):
            times = np.unique(clock, return_inverse=True)[1].astype(np.int64)
            pairs = (before, after), neighbours(keys, len(keys), times)
            here, there = states.completed(found["state"], found["next_state"], np.zeros(0, bool))
            as_given, by_time = (equal_rows(there[a], here[b]).sum() for a, b in pairs)
            if by_time <= as_given:
                continue
            before, after = pairs[1]
        if name in _COUNTERS and clock.dtype.kind in "iuf":
            _require_consecutive(name, clock[after] - clock[before], after, "next_state" in found)
        if times is not None:
            return times
    return None


def _require_no_copies(
    name: str, clock: Any, found: Mapping[str, Any], before: Integers, after: Integers
) -> None:
    """Episodes that only share a name differ somewhere, whereas copied rows never do."""
    same = clock[before] == clock[after]
    if same.all() or not same.any():
        return
    rows = np.r_[before[same], after[same]]
    cells = (columns.numbered(column[rows])[0].reshape(2, -1) for column in found.values())
    if all((first == second).all() for first, second in cells):
        raise _repeat_error(name, after[same].min())


def _repeat_error(name: str, row: int) -> ValueError:
    return ValueError(
        f"row {row} repeats a {name!r} of its episode: drop the duplicate rows, or if they are"
        f" steps of their own, the column {name!r}"
    )


def _require_consecutive(name: str, gaps: Any, rows: Integers, may_skip: bool) -> None:
    """Where most rows count one step on, a repeat would be learned twice and a skip as one step."""
    if 2 * np.count_nonzero(gaps == 1) <= len(gaps):
        return
    if (gaps == 0).any():
        raise _repeat_error(name, rows[gaps == 0].min())
    if not may_skip and (gaps > 1).any():
        raise ValueError(
            f"row {rows[gaps > 1].min()} skips a {name!r} of its episode: add a row without an"
            f" action for each missing step, or if none is missing, drop the column {name!r}"
        )


def require_single_steps(table: Table, found: Mapping[str, Any], used: list[Any]) -> None:
    """Refuse to read each row as an episode where a count of steps runs several times."""
    rows = len(found["action"])
    for name in (*_COUNTERS, "t"):
        if (clock := _clock(table, name, used, rows)) is None:
            continue
        groups = columns.numbered(found.get("group", np.zeros(rows)))[0]
        counts = np.bincount(places := _pairs(groups, clock))
        if len(counts) == groups.max() + 1 or 2 * np.count_nonzero(counts == 1) >= rows:
            continue
        owner = None
        for heading in table.headings:
            if (column := _unused(table, heading, used, rows)) is not None:
                # An episode has each step once, and most have the commonest one.
                is_few = _pairs(groups, column).max() < counts.max() * (groups.max() + 1)
                if is_few and _pairs(places, column).max() == rows - 1:
                    owner = heading
                    break
        if owner is not None or name in _COUNTERS:
            raise ValueError(
                f"the log has neither 'episode' nor 'next_state', so each row would be an episode"
                f" of its own, but its {name!r} counts the same steps several times: name the"
                f" column that tells episodes apart, as in td.Log(log, episode="
                f"{'user' if owner is None else owner!r}), and otherwise say episode=None"
            )


def _pairs(numbers: Integers, column: Any) -> Integers:
    """A number for each row, which rows share only if they agree in both."""
    return columns.numbered(np.column_stack([numbers, columns.numbered(column)[0]]))[0]


def has_shuffled_trials(table: Table, found: Mapping[str, Any], used: list[Any]) -> bool:
    """Whether a column "trial" often runs backward in a group, other than to start a new block."""
    rows = len(found["action"])
    if (trial := _clock(table, "trial", used, rows)) is None:
        return False
    groups = columns.numbered(found["group"])[0] if "group" in found else None
    before, after = (trial[x] for x in neighbours(groups, rows))
    is_first = after == np.fmin.reduce(trial)
    return bool(4 * np.count_nonzero((after < before) & ~is_first) > len(before))


def require_distinct_names(keys: Integers) -> None:
    """Refuse whole episodes whose count starts again, as in logs that were joined end to end."""
    changes = np.flatnonzero(keys[1:] != keys[:-1]) + 1
    runs = columns.numbered(keys[np.r_[0, changes]])[0]
    restarts = runs[1:] == 0
    if restarts.any() and 2 * len(runs) <= len(keys) and (restarts | (np.diff(runs) == 1)).all():
        raise ValueError(
            f"row {changes[restarts.argmax()]} is in the first episode again. If the count starts"
            " afresh there, give episode= several columns, as in episode=['subject', 'episode']."
            " If it is the same episode, sort the log by episode"
        )
