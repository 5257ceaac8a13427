"""Checks of users' arguments. Each returns the clean value, or raises and names the argument."""

import functools
import math
import numbers
import os
from collections.abc import Callable
from typing import Any, ClassVar, TypeAlias

import numpy as np

from .. import _core

Floats: TypeAlias = np.ndarray[Any, np.dtype[np.float64]]
Integers: TypeAlias = np.ndarray[Any, np.dtype[np.int64]]
Booleans: TypeAlias = np.ndarray[Any, np.dtype[np.bool_]]

LARGEST_COUNT = 2**62
LARGEST_MAGNITUDE = 1e100
"""The limit on rewards and values, which leaves room to add and square them."""
MAX_THREADS = 1024


def number(
    name: str,
    value: object,
    low: float = -LARGEST_MAGNITUDE,
    high: float = LARGEST_MAGNITUDE,
    *,
    above: bool = False,
) -> float:
    """A real number in [low, high], or in (low, high] with `above`."""
    if type(value) is float and low < value <= high:
        return value
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if not isinstance(value, int | float | numbers.Real):
        raise TypeError(f"{name} must be a number, not {describe(value)}")
    try:
        clean = float(value)
    except OverflowError:
        clean = math.inf
    if not low <= clean <= high or (above and clean == low):
        bracket = "(" if above else "["
        raise ValueError(f"{name} must be in {bracket}{low:g}, {high:g}], not {clean!r}")
    return clean


def count(name: str, value: object, low: int = 1, high: int = LARGEST_COUNT) -> int:
    """A whole number in [low, high]. A float such as 1e6 counts when it is whole."""
    if type(value) is int and low <= value <= high:
        return value
    if isinstance(value, float | np.floating) and float(value).is_integer():
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, int | np.integer):
        raise TypeError(f"{name} must be a whole number, not {describe(value)}")
    if value < low:
        raise ValueError(f"{name} must be at least {low}, not {value}")
    if value > high:
        raise ValueError(f"{name} must be at most {high:,}")
    return int(value)


def flag(name: str, value: object) -> bool:
    require_instance(name, value, (bool, np.bool_), "True or False")
    return bool(value)


def require_instance(name: str, value: object, kind: Any, wanted: str) -> None:
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be {wanted}, not {describe(value)}")


def seed(value: object) -> int:
    """The given seed, or a fresh one for None."""
    if value is None:
        return int.from_bytes(os.urandom(8)) >> 1
    return count("seed", value, 0, 2**64 - 1)


def threads(value: object, tasks: int = MAX_THREADS) -> int:
    """The threads to use for so many tasks: every core for None."""
    if value is None:
        return min(_core.available_threads(), tasks) if tasks > 1 else 1
    return max(1, min(count("threads", value, 1, MAX_THREADS), tasks))


def floats(name: str, value: object, *, finite: bool = True) -> Floats:
    """An aligned float64 array in C order. It may be the caller's own: copy it to keep it."""
    try:
        given = np.asarray(value)
        if given.dtype.kind not in "biufO" or value is None:
            raise TypeError(f"got {describe(value)}")
        if given.size > 1_000_000 and not (given.dtype == np.float64 and given.flags.carray):
            _core.ensure_memory(8.0 * given.size, f"{name} as float64", "pass less at a time")
        array: Floats = np.asarray(given, dtype=np.float64, order="C")
    except (TypeError, OverflowError) as error:
        raise TypeError(f"{name} must hold real numbers: {error}") from None
    except ValueError as error:
        raise ValueError(f"{name} must be a rectangular array of numbers: {error}") from None
    if finite and np.count_nonzero(fine := np.isfinite(array)) < array.size:
        place = tuple(np.argwhere(~fine)[0].tolist())
        where = f"{name}[{', '.join(map(str, place))}]" if place else "it"
        raise ValueError(f"{name} must be finite, but {where} is {array[place]}")
    return array if array.flags.aligned else array.copy()


def dense(value: Any) -> Any:
    """A sparse matrix as an array. Anything else is returned as it is."""
    return value.toarray() if hasattr(value, "toarray") else value


def bounded(name: str, value: object) -> Floats:
    """A read-only copy of an array whose numbers are all within the limit on values."""
    array = floats(name, value).copy()
    if array.size and max(array.max(), -array.min()) > LARGEST_MAGNITUDE:
        raise ValueError(f"{name} must be within ±{LARGEST_MAGNITUDE:g}")
    array.flags.writeable = False
    return array


def mask(name: str, value: object, shape: tuple[int, ...]) -> Booleans:
    """A new array of flags, given as booleans or as zeros and ones."""
    array = floats(name, value)
    if array.shape != shape or not ((array == 0) | (array == 1)).all():
        raise ValueError(f"{name} must be an array of True and False with shape {shape}")
    return array.astype(np.bool_)


def ensure_room_for_objects(what: str, count: int) -> None:
    """Refuse to unpack something, such as a range, that is far larger than it looks."""
    if count > 1_000_000:
        _core.ensure_memory(100.0 * count, f"{what} as Python objects", "pass less at a time")


def describe(value: object) -> str:
    """A short account of a value, for a message."""
    if isinstance(value, type):
        return f"the class {value.__name__} (call it to make one)"
    shown = repr(value)
    return shown if len(shown) <= 60 else f"a value of type {type(value).__name__}"


def set_frozen(frozen: object, **fields: object) -> None:
    """Store checked values on a frozen dataclass."""
    for name, value in fields.items():
        object.__setattr__(frozen, name, value)


Check: TypeAlias = Callable[[str, Any], Any]
"""Takes a parameter's name and value. It returns the clean value, or raises."""


def within(low: float, high: float = LARGEST_MAGNITUDE, *, above: bool = False) -> Check:
    """The check of a `number`."""
    return lambda name, value: number(name, value, low, high, above=above)


def counting(low: int = 1, high: int = LARGEST_COUNT) -> Check:
    """The check of a `count`."""
    return lambda name, value: count(name, value, low, high)


def optional(check: Check) -> Check:
    """A check that lets None pass."""
    return lambda name, value: None if value is None else check(name, value)


class Checked:
    """A frozen dataclass whose parameters are checked by a table when it is made or loaded."""

    _checks: ClassVar[dict[str, Check]] = {}
    """By parameter. A subclass's entries add to those of its bases, or replace them."""

    def __post_init__(self) -> None:
        kind: type = type(self)
        for name, check in inherited(kind, "_checks").items():
            object.__setattr__(self, name, check(name, getattr(self, name)))


@functools.lru_cache(512)
def inherited(kind: type, table: str) -> dict[str, Any]:
    """A class's dict of this name, merged with those of its bases."""
    tables = (vars(base).get(table, {}) for base in reversed(kind.__mro__))
    return {key: value for own in tables for key, value in own.items()}
