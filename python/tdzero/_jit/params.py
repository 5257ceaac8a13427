"""Named numbers and arrays that reach a user's function as an argument, and not as constants."""

import collections
import functools
import keyword
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from .._base import checks
from .._base.description import _brief, _same
from .._base.saved import Saved

Layout = tuple[tuple[str, str, int], ...]
"""The name, dtype and number of axes of each value: all that machine code depends on."""

_WORD_TYPES = {"b": np.bool_, "i": np.int64, "u": np.int64, "f": np.float64}


class Params(Mapping[str, Any], Saved):
    """A read-only dict of checked values."""

    _saved_as: ClassVar = {"_values": "values"}

    def __init__(self, values: dict[str, Any]) -> None:
        self._values = values

    def __getitem__(self, name: str) -> Any:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Mapping):
            return NotImplemented
        return self.keys() == other.keys() and all(_same(self[x], other[x]) for x in self)

    def __hash__(self) -> int:
        return hash(frozenset(self))

    def __or__(self, other: Mapping[str, Any]) -> dict[str, Any]:
        return {**self, **other}

    def __repr__(self) -> str:
        return "{" + ", ".join(f"{name!r}: {_brief(value)}" for name, value in self.items()) + "}"

    def _set_saved_state(self, state: dict[str, Any]) -> None:
        self._values = _checked_values("params", state["_values"])

    def changed(self, changes: Mapping[str, Any]) -> "Params":
        """A copy with new values for some of its names."""
        if unknown := [name for name in changes if name not in self]:
            raise ValueError(f"params has no {unknown[0]!r}: it has {', '.join(self) or 'nothing'}")
        return Params(self._values | _checked_values("params", changes))

    @cached_property
    def argument(self) -> Any:
        """What the user's function is given."""
        return record_class(tuple(self))(*self.values())

    @cached_property
    def layout(self) -> Layout:
        arrays = map(np.asarray, self.values())
        return tuple((name, x.dtype.str, x.ndim) for name, x in zip(self, arrays, strict=True))

    @cached_property
    def words(self) -> bytes:
        """For compiled code: a word for each number, and an array's address and shape."""
        parts = []
        for value in self.values():
            if isinstance(value, np.ndarray):
                parts.append(np.array([value.ctypes.data, *value.shape], np.uint64).tobytes())
            else:
                parts.append((np.float64 if type(value) is float else np.int64)(value).tobytes())
        return b"".join(parts)


class Record(tuple[Any, ...]):
    """A named tuple that can also be read as `record["name"]`."""

    __slots__ = ()
    _names: ClassVar[tuple[str, ...]]

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str) and key not in self._names:
            raise KeyError(f"there is no {key!r}, only {', '.join(self._names)}")
        return super().__getitem__(self._names.index(key) if isinstance(key, str) else key)


@functools.cache
def record_class(names: tuple[str, ...]) -> Any:
    """One class for each set of names, since compiled code is specialised on the class."""
    named = collections.namedtuple("record", names, rename=True)  # type: ignore[misc]
    return type("record", (Record, named), {"__slots__": (), "_names": names})


def checked_params(name: str, given: Any) -> Params | None:
    """The check of `params=`."""
    if given is None or isinstance(given, Params):
        return given
    if not isinstance(given, Mapping) and not (hasattr(given, "iloc") and given.ndim == 1):
        raise TypeError(
            f'{name} must be a dict of numbers and arrays, as in {{"price": 2.0}}, not'
            f" {checks.describe(given)}"
        )
    return Params(_checked_values(name, given))


def _checked_values(name: str, given: Any) -> dict[str, Any]:
    values = {}
    for key, value in given.items():
        is_name = isinstance(key, str) and key.isidentifier() and not keyword.iskeyword(key)
        if not is_name or key.startswith("_"):
            raise ValueError(
                f"the keys of {name} are read as attributes, so each must be a Python name that"
                f" does not start with an underscore, not {key!r}"
            )
        values[str(key)] = _checked_value(f"{name}[{key!r}]", value)
    return values


def _checked_value(name: str, value: object) -> Any:
    """A Python number, or a read-only array of 64-bit numbers or of flags."""
    numbers = checks.floats(name, value, finite=False)
    if np.isnan(numbers).any():
        raise ValueError(f"{name} must not hold NaN")
    given = np.asarray(value)
    kind = _WORD_TYPES.get(given.dtype.kind, np.float64)
    if given.dtype.kind == "u" and given.max(initial=0) >= 2**63:
        raise ValueError(f"{name} must hold integers below 2**63, or floats")
    array: Any = np.array(numbers if kind is np.float64 else given, kind, order="C")
    array.flags.writeable = False
    return array if given.ndim else array.item()


def with_params(function: Any, params: Params | None) -> Callable[..., Any]:
    """The function with its last argument filled in, if it has `params`."""
    if params is None or function is None:
        return function  # type: ignore[no-any-return]
    argument = params.argument
    return lambda *arguments: function(*arguments, argument)
