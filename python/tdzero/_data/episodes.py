"""Which rows of a log belong together, and where their episodes end."""

import datetime
import numbers
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.checks import Booleans, Integers
from . import columns, states
from .table import Table

_COUNTERS = ("step", "timestep", "time_step")
_CLOCKS = (*_COUNTERS, "t", "timestamp")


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


def _clock(table: Table, name: str, used: list[Any], rows: int) -> Any:
    """The column of this name, if it has no other role and holds numbers or dates."""
    clock: Any = table.column(name, "episode") if name in table and name not in used else None
    if not columns.is_column(clock) or clock.shape != (rows,):
        return None
    if clock.dtype.kind in "iufmM":
        return clock
    try:
        first = min(clock[~columns.blank(clock)])
        if isinstance(first, numbers.Real):
            return columns.numbers(name, clock)
        are_dates = isinstance(first, datetime.date) and not columns.blank(clock).any()
        return clock if are_dates else None
    except (TypeError, ValueError):
        return None


def checked_times(
    table: Table, found: Mapping[str, Any], keys: Integers, used: list[Any]
) -> Integers | None:
    """Each row's rank in time, if a column of steps shows that the rows are out of order.

    Only next states can confirm that order. Without them, a log that is in doubt is refused.
    """
    clocks = {x: clock for x in _CLOCKS if (clock := _clock(table, x, used, len(keys))) is not None}
    for name, clock in clocks.items():
        before, after = neighbours(keys, len(keys))
        back, times = after[clock[after] < clock[before]], None
        if len(back) and "next_state" not in found:
            raise ValueError(
                f"row {back.min()} has an earlier {name!r} than the row before it in its episode:"
                f" sort the log by {name!r}, or if episodes share a name, give episode= several"
                " columns that tell them apart"
            )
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


def _require_consecutive(name: str, gaps: Any, rows: Integers, may_skip: bool) -> None:
    """Where most rows count one step on, a repeat would be learned twice and a skip as one step."""
    if 2 * np.count_nonzero(gaps == 1) <= len(gaps):
        return
    if (gaps == 0).any():
        raise ValueError(
            f"row {rows[gaps == 0].min()} repeats a {name!r} of its episode: drop the duplicate"
            f" rows, or if they are steps of their own, the column {name!r}"
        )
    if not may_skip and (gaps > 1).any():
        raise ValueError(
            f"row {rows[gaps > 1].min()} skips a {name!r} of its episode: add a row without an"
            f" action for each missing step, or if none is missing, drop the column {name!r}"
        )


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
