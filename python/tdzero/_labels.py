"""The names of states, actions and arms."""

import operator
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from . import _checks

MOST_LABELS = 2**31 - 1


class Labels(Sequence[Any]):
    """Distinct labels in order. A count `n` stands for the labels 0 to n − 1, and stores nothing.

    `kind` is what one label names, such as "state", for messages.
    """

    def __init__(self, kind: str, labels: int | Iterable[Hashable]) -> None:
        self.kind = kind
        self._labels: Sequence[Any]
        self._positions: dict[Any, int] | None = None
        if isinstance(labels, Labels):
            self._labels, self._positions = labels._labels, labels._positions
        elif isinstance(labels, range):
            # Sliced, since `len` overflows on a range that is long enough.
            _checks.count(f"the number of {kind}s", len(labels[: MOST_LABELS + 1]), 1, MOST_LABELS)
            self._labels = labels
        elif isinstance(labels, str | bytes | set | frozenset):
            raise TypeError(f"{kind}s must be a list of labels, in order, or a count")
        elif isinstance(labels, Iterable):
            _checks.ensure_room_for_objects(f"these {kind}s", operator.length_hint(labels))
            self._labels = tuple(map(plain, labels))
            self._positions = self._number()
        else:
            self._labels = range(_checks.count(f"{kind}s", labels, 1, MOST_LABELS))

    def _number(self) -> dict[Any, int]:
        if not self._labels:
            raise ValueError(f"{self.kind}s is empty: give at least one")
        try:
            positions = {label: position for position, label in enumerate(self._labels)}
        except TypeError as error:
            raise TypeError(f"{self.kind} labels must be hashable: {error}") from None
        if len(positions) < len(self._labels):
            twice = next(x for i, x in enumerate(self._labels) if positions[x] != i)
            raise ValueError(f"{self.kind}s must be distinct, but {twice!r} appears twice")
        return positions

    def position(self, label: object) -> int:
        """Where a label stands. An integer is a label too, never an index."""
        try:
            if self._positions is None:
                whole = int(label)  # type: ignore[call-overload]
                if whole == label:
                    return self._labels.index(whole)
            else:
                try:
                    return self._positions[label]
                except TypeError:
                    return self._positions[plain(label)]
        except (KeyError, TypeError, ValueError, OverflowError):
            pass
        raise ValueError(f"unknown {self.kind} {label!r}: the {self.kind}s are {self!r}")

    def flags(self, name: str, chosen: Iterable[object]) -> list[bool]:
        """Whether each label is among those chosen, which must be at least one."""
        if isinstance(chosen, str) or not isinstance(chosen, Iterable):
            raise TypeError(f"{name} must be a list of {self.kind}s, not {chosen!r}")
        flags = [False] * len(self)
        for label in chosen:
            if isinstance(label, bool | np.bool_) and not isinstance(self[0], bool):
                raise TypeError(f"{name} must list the {self.kind}s themselves, not flags")
            flags[self.position(label)] = True
        if not any(flags):
            raise ValueError(f"{name} must hold at least one {self.kind}")
        return flags

    def __contains__(self, label: object) -> bool:
        try:
            self.position(label)
        except ValueError:
            return False
        return True

    def __getitem__(self, position: Any) -> Any:
        return self._labels[position]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._labels)

    def __len__(self) -> int:
        return len(self._labels)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Labels) and self._labels == other._labels:
            return True
        if not isinstance(other, Sequence) or isinstance(other, str):
            return NotImplemented
        return len(self) == len(other) and all(a == b for a, b in zip(self, other, strict=True))

    def __hash__(self) -> int:
        return hash(len(self))

    def __repr__(self) -> str:
        if len(self) <= 8:
            return repr(list(self))
        return f"[{', '.join(map(repr, self[:5]))}, ..., {self[-1]!r}] ({len(self):,} in all)"


def plain(label: Any) -> Any:
    """A label as Python writes it: NumPy scalars become Python's, and lists or rows tuples."""
    if type(label) in (int, str):
        return label
    if isinstance(label, np.generic | np.ndarray):
        _checks.ensure_room_for_objects("this array", label.size)
        label = label.tolist()
    return tuple(map(plain, label)) if type(label) in (list, tuple) else label
