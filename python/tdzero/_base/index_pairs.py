"""The labels (x, y) of a table's cells, which are too many to store."""

import itertools
import operator
from collections.abc import Iterator, Sequence
from typing import Any

from . import checks
from .saved import Saved


class IndexPairs(Saved, Sequence[Any]):
    """(0, 0), (0, 1) and so on to (xs − 1, ys − 1)."""

    def __init__(self, xs: int, ys: int) -> None:
        self.xs, self.ys = checks.count("xs", xs), checks.count("ys", ys)

    def index(self, value: Any, start: int = 0, stop: int | None = None) -> int:
        if type(value) is tuple and len(value) == 2:
            # A float is more likely a point of the grid, such as a wealth, than its index.
            x, y = map(operator.index, value)
            if 0 <= x < self.xs and 0 <= y < self.ys:
                return x * self.ys + y
        raise ValueError(f"{value!r} is not among the pairs")

    def _set_saved_state(self, state: dict[str, Any]) -> None:
        IndexPairs.__init__(self, **state)

    def __getitem__(self, position: Any) -> Any:
        found = range(len(self))[position]
        if isinstance(found, range):
            return tuple(divmod(number, self.ys) for number in found)
        return divmod(found, self.ys)

    def __iter__(self) -> Iterator[tuple[int, int]]:
        return itertools.product(range(self.xs), range(self.ys))

    def __len__(self) -> int:
        return self.xs * self.ys

    def __eq__(self, other: object) -> bool:
        return isinstance(other, IndexPairs) and (self.xs, self.ys) == (other.xs, other.ys)

    def __hash__(self) -> int:
        return hash((self.xs, self.ys))
