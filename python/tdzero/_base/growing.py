"""The labels of states that nobody listed, which are numbered as they appear."""

import enum
import operator
import sys
import types
from collections.abc import Iterable, Mapping
from typing import Any, NoReturn, Self

import numpy as np

from .. import _core
from . import checks
from .labels import Labels

MAX_STATES = 10_000_000
"""The most states that one table grows to."""
_ATOMS = frozenset((int, str, bool, bytes, types.NoneType))
_SHARED_BY_COPIES = (enum.Enum, type, types.FunctionType)
_BYTES_PER_LABEL = 120
"""What the list and the dict need for a label, besides the label itself."""


class FrozenDict(dict[Any, Any]):
    """A dict that can be a label."""

    __slots__ = ()

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))

    def _refuse(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise TypeError("a state that labels a table cannot be changed: change dict(state)")

    __setitem__ = __delitem__ = __ior__ = _refuse
    clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return FrozenDict, (dict(self),)


def frozen(state: Any) -> Any:
    """A state as a label: arrays and lists become nested tuples, and dicts and sets are frozen."""
    kind = type(state)
    if kind in _ATOMS or kind is float:
        return state
    if isinstance(state, np.ndarray) and state.ndim and state.size and state.dtype.kind in "biuf":
        checks.ensure_room_for_objects("this state", state.size)
        parts: Any = state.ravel().tolist()
        for side in state.shape[:0:-1]:
            parts = zip(*[iter(parts)] * side, strict=False)
        return tuple(parts)
    if isinstance(state, np.ndarray | np.generic):
        listed = state.tolist()
        return listed if isinstance(listed, np.generic) else frozen(listed)
    if kind is tuple or kind is list:
        return tuple(state) if _ATOMS.issuperset(map(type, state)) else tuple(map(frozen, state))
    if isinstance(state, tuple) and hasattr(state, "_make"):
        return state._make(map(frozen, state))
    if isinstance(state, dict) or (isinstance(state, Mapping) and kind.__hash__ is None):
        return FrozenDict(zip(state, map(frozen, state.values()), strict=True))
    return frozenset(state) if kind is set else state


def refusal() -> str:
    """The message for a table that has reached its limit."""
    return (
        f"the table has grown to its limit of {MAX_STATES:,} states: merge states that are alike"
        " with state=, or learn with features. Continuous states need low= and high="
    )


class GrowingLabels(Labels):
    """The states that have been seen, in order of appearance, of a problem that may have more."""

    _positions: dict[Any, int]

    def __init__(self, labels: Iterable[Any] = ()) -> None:
        self.kind, self._labels = "state", tuple(labels)
        known = labels._positions if isinstance(labels, Labels) else None
        self._positions = dict(known or zip(self._labels, range(len(self._labels)), strict=True))

    def find(self, state: Any) -> int | None:
        """Where a state stands, or None if it has not been seen."""
        try:
            return self._positions.get(state)
        except TypeError:
            return self._find_label(frozen(state))

    def _find_label(self, label: Any) -> int | None:
        try:
            return self._positions.get(label)
        except TypeError as error:
            raise TypeError(
                "a state must be hashable, or be made of arrays, lists and dicts, which"
                f" {checks.describe(label)} is not ({error}): make it a tuple or a frozen dataclass"
            ) from None

    def position(self, label: object) -> int:
        if (found := self.find(label)) is None:
            raise ValueError(f"the state {checks.describe(label)} has not been seen")
        return found

    def first(self, count: int) -> "GrowingLabels":
        """The first so many, which no later state joins."""
        stays = count >= len(self) and type(self) is GrowingLabels
        return self if stays else GrowingLabels(self if count >= len(self) else self[:count])

    def _set_saved_state(self, state: dict[str, Any]) -> None:
        GrowingLabels.__init__(self, state["_labels"])
        if len(self._positions) < len(self):
            raise ValueError("the saved states are not distinct")

    def __contains__(self, label: object) -> bool:
        try:
            return self.find(label) is not None
        except TypeError:
            return False

    def __bool__(self) -> bool:
        """True even before the first state, as any finite states are."""
        return True

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self


class Numbering(GrowingLabels):
    """The states of one run or learner. `position` gives a new state the next number.

    Args:
        copied: Whether the states come from a copy of the user's objects.
        handed_back: Whether the user's code is given these labels, in place of its own objects.
    """

    _labels: list[Any]

    def __init__(
        self, labels: Iterable[Any] = (), *, copied: bool = False, handed_back: bool = False
    ) -> None:
        super().__init__(labels)
        self._labels = list(self._labels)
        self._copied, self._handed_back, self.limit = copied, handed_back, MAX_STATES

    def position(self, label: object) -> int:
        try:
            found = self._positions.get(label)
        except TypeError:
            if self._handed_back:
                raise TypeError(
                    f"a state that is not listed must be hashable, unlike {checks.describe(label)}:"
                    " return a tuple, give train a state= that makes one, or give low= and high="
                    " for continuous states"
                ) from None
        else:
            if found is not None:
                return found
        label = frozen(label)
        found = self._find_label(label)
        return self._add(label) if found is None else found

    def _add(self, label: Any) -> int:
        count = len(self._labels)
        if count >= self.limit:
            raise ValueError(refusal())
        self._check(label, label)
        if count & (count - 1) == 0:
            size = count * float(_size_of(label) + _BYTES_PER_LABEL)
            fix = "lower runs, or make states smaller or fewer with state="
            _core.ensure_memory(size, f"another {count:,} states", fix)
        self._positions[label] = count
        self._labels.append(label)
        return count

    def _check(self, part: Any, label: Any) -> None:
        """Refuse a state that would never be found again."""
        if isinstance(part, tuple | frozenset | dict):
            parts = part.values() if isinstance(part, dict) else part
            if not _ATOMS.issuperset(map(type, parts)):
                for inner in parts:
                    self._check(inner, label)
        elif isinstance(part, float) and operator.ne(part, part):
            raise ValueError(f"a state cannot hold NaN, as {checks.describe(label)} does")
        elif (
            self._copied
            and type(part).__eq__ is object.__eq__  # type: ignore[comparison-overlap]
            and not (part is None or isinstance(part, _SHARED_BY_COPIES))
        ):
            raise TypeError(
                f"a {type(part).__name__} equals only itself, so it cannot be told again as a"
                " state: make it a frozen dataclass or a tuple, or give a state= that does"
            )

    def shrink(self, count: int) -> None:
        """Forget all but the first so many."""
        while len(self._labels) > count:
            del self._positions[self._labels.pop()]


class Present(GrowingLabels):
    """Keeps only the latest state, as it is. It need not be hashable, and its number is 0."""

    _labels: list[Any]
    limit = 0
    """The engine adds none by itself."""

    def __init__(self, state: Any = None) -> None:
        super().__init__()
        self._labels = [state]

    def position(self, label: object) -> int:
        self._labels[0] = label
        return 0


def _size_of(label: Any) -> int:
    """About the bytes of a label. Small integers take none of their own."""
    if isinstance(label, tuple | frozenset | dict):
        parts = label.values() if isinstance(label, dict) else label
        return sys.getsizeof(label) + sum(map(_size_of, parts))
    return 0 if type(label) is int and label <= 256 else sys.getsizeof(label)
