"""The names of states, actions and arms."""

import operator
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from .. import _core
from .._core import training
from . import checks
from .checks import Booleans
from .index_pairs import IndexPairs
from .saved import Saved

MAX_LABELS = 2**31 - 1
_MASK_TYPES = (np.dtype(np.bool_), np.dtype(np.int8))
_NUMBERS = (int, float, np.bool_, np.integer, np.floating)


class Labels(Saved, Sequence[Any]):
    """Distinct labels in order. A count `n` stands for the labels 0 to n − 1, and stores nothing.

    `kind` is what one label names, such as "state", for messages.
    """

    _saved_as: ClassVar = {"_labels": "labels"}

    grid: tuple[tuple[str, ...], tuple[str, ...]] | None = None
    """Where states number the cells of a grid, row by row: its rows, in the characters of a
    `Maze`, and the direction of each action."""

    def __init__(self, kind: str, labels: int | Iterable[Hashable]) -> None:
        self.kind = kind
        self._labels: Sequence[Any]
        self._positions: dict[Any, int] | None = None
        if isinstance(labels, Labels):
            self._labels, self._positions = labels._labels, labels._positions
            self.grid = labels.grid
        elif type(labels) is IndexPairs:
            checks.count(f"the number of {kind}s", labels.xs * labels.ys, 1, MAX_LABELS)
            self._labels = labels
        elif isinstance(labels, range):
            # Sliced, since `len` overflows on a range that is long enough.
            checks.count(f"the number of {kind}s", len(labels[: MAX_LABELS + 1]), 1, MAX_LABELS)
            self._labels = labels
        elif isinstance(labels, str | bytes | set | frozenset):
            raise TypeError(f"{kind}s must be a list of labels, in order, or a count")
        elif isinstance(labels, Iterable):
            checks.ensure_room_for_objects(f"these {kind}s", operator.length_hint(labels))
            self._labels = tuple(map(plain, labels))
            self._positions = self._number()
        elif type(labels).__name__ == "Discrete":
            raise TypeError(f"{kind}s must be a count or a list: for {labels!r}, give space.n")
        else:
            self._labels = range(checks.count(f"{kind}s", labels, 1, MAX_LABELS))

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
                if type(self._labels) is IndexPairs:
                    return self._labels.index(plain(label))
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
        form = "pairs of integer indices, " * (type(self._labels) is IndexPairs)
        raise ValueError(f"unknown {self.kind} {label!r}: the {self.kind}s are {form}{self!r}")

    def flags(self, name: str, chosen: Any, *, may_be_empty: bool = False) -> list[bool]:
        """Whether each label is chosen. This is the one reader of allowed actions and arms.

        `chosen` lists labels, or is a mask: one 0/1 entry for each label, or a dict of booleans.
        Where `[0, 1]` could be either, boolean and int8 arrays are masks and the rest are labels.
        `name` is the argument, for messages.
        """
        entries, mask_type = self._entries(name, chosen)
        if self._is_mask(name, entries, mask_type):
            flags = [bool(entries[i]) for i in self._mask_order(name, chosen)]
        else:
            flags = [False] * len(self)
            try:
                for label in entries:
                    flags[self.position(label)] = True
            except ValueError as error:
                raise ValueError(f"{name} has an {error}") from None
        if not (may_be_empty or any(flags)):
            raise ValueError(f"{name} must hold at least one {self.kind}")
        return flags

    def flag_rows(self, name: str, column: Any, skip: Booleans | None = None) -> Booleans:
        """`flags` for each row of a 2-D array, or each cell of a column, as (rows, labels).

        A cell of None allows everything. So does a row that `skip` marks, which is not read.
        """
        cells = list(column)
        flags, unread = self.plain_flag_rows(name, cells)
        blank = np.fromiter((cell is None for cell in cells), np.bool_)
        blank = blank if skip is None else blank | skip
        flags[blank], unread[blank] = True, False
        for row in np.flatnonzero(unread).tolist():
            flags[row] = self.flags(f"{name} in row {row}", cells[row])
        return flags

    def plain_flag_rows(self, name: str, cells: list[Any]) -> tuple[Booleans, Booleans]:
        """The quick part of `flag_rows`: the flags of the usual cells, and which rows are left."""
        size = float(len(cells)) * len(self)
        _core.ensure_memory(size, f"the masks of {name}", "pass fewer rows")
        flags, unread = np.zeros((len(cells), len(self)), np.bool_), np.ones(len(cells), np.bool_)
        training.read_plain_masks(self, cells, flags.reshape(-1), unread)
        return flags, unread

    def _entries(self, name: str, chosen: Any) -> tuple[list[Any], bool]:
        """The entries, and whether they came in the type of array that masks have."""
        if hasattr(chosen, "__array__"):
            array = np.asarray(chosen)
            if array.ndim:
                checks.ensure_room_for_objects(name, array.size)
                return array.tolist(), array.dtype in _MASK_TYPES
        elif isinstance(chosen, Mapping) and all(map(_is_boolean, chosen.values())):
            return [label for label, flag in chosen.items() if flag], False
        elif isinstance(chosen, Iterable) and not isinstance(chosen, str | bytes):
            checks.ensure_room_for_objects(name, operator.length_hint(chosen))
            return list(chosen), False
        raise TypeError(f"{name} must be a list of {self.kind}s or a mask, not {chosen!r}")

    def _is_mask(self, name: str, entries: list[Any], mask_type: bool) -> bool:
        booleans = any(map(_is_boolean, entries)) and not any(map(_is_boolean, self))
        binary = all(isinstance(x, _NUMBERS) and x in (0, 1) for x in entries)
        fits = binary and len(entries) == len(self)
        if fits and (mask_type or booleans):
            return True
        repeats = binary and len(set(entries)) < len(entries)
        if fits and repeats and len(self) == 2 and 0 in self and 1 in self:
            raise ValueError(
                f"{name} is {entries}, which could be a mask or one {self.kind} twice: give a mask"
                f" as booleans or as an int8 array, or list each {self.kind} once"
            )
        if fits:
            return repeats or not all(x in self for x in entries)
        if booleans or repeats:
            raise ValueError(
                f"{name} must list each {self.kind} once, or be a mask with a 0 or 1 for each of"
                f" the {len(self):,} {self.kind}s, not {checks.describe(entries)}"
            )
        return False

    def _mask_order(self, name: str, mask: Any) -> Iterable[int]:
        """Where each label's entry is. A pandas Series is matched by its index."""
        index = getattr(mask, "index", None)
        if not isinstance(index, Iterable):
            return range(len(self))
        found = {plain(label): i for i, label in enumerate(index)}
        if all(label in found for label in self):
            return [found[label] for label in self]
        if list(found) != list(range(len(self))):
            raise ValueError(f"the index of {name} must be the {self.kind}s, {self!r}")
        return range(len(self))

    def _saved_state(self) -> dict[str, Any]:
        state = {"kind": self.kind, "_labels": self._labels}
        return state if self.grid is None else state | {"grid": self.grid}

    def _set_saved_state(self, state: dict[str, Any]) -> None:
        Labels.__init__(self, state["kind"], state["_labels"])
        self.grid = state.get("grid")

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


def _is_boolean(value: object) -> bool:
    return isinstance(value, bool | np.bool_)


def plain(label: Any) -> Any:
    """A label as Python writes it: NumPy scalars become Python's, and lists or rows tuples."""
    if type(label) in (int, str):
        return label
    if isinstance(label, np.generic | np.ndarray):
        checks.ensure_room_for_objects("this array", label.size)
        label = label.tolist()
    return tuple(map(plain, label)) if type(label) in (list, tuple) else label
