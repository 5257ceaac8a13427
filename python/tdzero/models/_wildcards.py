"""A table that is written entry by entry, with wildcards, and where the last entry counts."""

import math
from array import array
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .. import _core
from .._base.checks import Floats, Integers

ANY = -1
"""In a key, every position along its axis."""


class WildcardTable:
    """Entries are kept as they were written, so a wildcard costs nothing until it is read."""

    def __init__(self, shape: Sequence[int]) -> None:
        self.shape = list(shape)
        self._keys, self._values, self._lines = array("q"), array("d"), array("q")
        self.set([ANY] * len(shape), 0.0, 0)

    def set(self, key: Sequence[int], value: float, line: int) -> None:
        self._keys.extend(key)
        self._values.append(value)
        self._lines.append(line)

    def set_each(self, key: Sequence[Any], values: Floats, line: int) -> None:
        """`set` for each of the values. A part of the key may be an array of the same length."""
        self._keys.frombytes(np.stack(np.broadcast_arrays(*key), 1, dtype=np.int64).tobytes())
        self._values.frombytes(values.tobytes())
        self._lines.extend(array("q", [line]) * len(values))

    def last_line(self, key: Sequence[int]) -> int:
        """That of the last entry to cover any cell whose position begins with `key`."""
        keys = np.array(self._keys).reshape(-1, len(self.shape))[:, : len(key)]
        return self._lines[int(np.flatnonzero(((keys == key) | (keys == ANY)).all(axis=1))[-1])]

    def axes_used(self) -> int:
        """The number of axes up to the last along which any entry names a position."""
        return max((axis + 1 for axes, _, _ in self._patterns() for axis in axes), default=0)

    def cells(self) -> tuple[Integers, ...]:
        """The positions, by axis, of the cells that any entry other than 0 covers."""
        found, nonzero, count = [], np.array(self._values) != 0, 0
        strides = [math.prod(self.shape[axis + 1 :]) for axis in range(len(self.shape))]
        for axes, entries, keys in self._patterns():
            flat = np.unique(keys[nonzero[entries]][:, axes] @ np.array(strides)[axes])
            free = [axis for axis in range(len(self.shape)) if axis not in axes]
            count += len(flat) * math.prod(self.shape[axis] for axis in free)
            _core.ensure_memory(120.0 * count, "the model in this file", "use a smaller one")
            for axis in free if len(flat) else ():
                flat = np.add.outer(flat, strides[axis] * np.arange(self.shape[axis])).reshape(-1)
            found.append(flat)
        flat = np.sort(np.concatenate(found))
        return np.unravel_index(flat[np.diff(flat, prepend=-1) > 0], self.shape)

    def look_up(self, cells: Sequence[Any]) -> Floats:
        """The value of each cell. Unused axes may be left off."""
        latest = np.zeros(len(cells[0]), np.int64)
        for axes, entries, keys in self._patterns():
            written, wanted = np.zeros_like(entries), np.zeros_like(latest)
            span = 1
            for axis in axes:
                if (span := span * self.shape[axis]) >= 2**63:
                    # Ranks keep the cells apart where their own numbers would overflow.
                    ranks = np.unique(np.concatenate([written, wanted]), return_inverse=True)[1]
                    written, wanted = np.split(ranks, [len(written)])
                    span = len(ranks) * self.shape[axis]
                written = written * self.shape[axis] + keys[:, axis]
                wanted = wanted * self.shape[axis] + cells[axis]
            order = np.argsort(written, kind="stable")
            last = order[np.searchsorted(written[order], wanted, side="right") - 1]
            latest = np.maximum(latest, np.where(written[last] == wanted, entries[last], 0))
        return np.array(self._values)[latest]

    def _patterns(self) -> Iterator[tuple[list[int], Integers, Integers]]:
        """For each set of axes that some entries name: those axes, the entries, and their keys."""
        keys = np.array(self._keys).reshape(-1, len(self.shape))
        patterns = (keys != ANY) @ (1 << np.arange(len(self.shape)))
        for pattern in np.flatnonzero(np.bincount(patterns)).tolist():
            entries = np.flatnonzero(patterns == pattern)
            yield [a for a in range(len(self.shape)) if pattern >> a & 1], entries, keys[entries]
