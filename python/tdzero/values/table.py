"""A value for each state and action."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base import extras, formatting
from .._base.checks import Floats
from .._base.labels import Labels
from . import arrays
from .base import ActionValues

_COLUMNS_SHOWN = 8
_LONGEST_LABEL = 60


class QTable(ActionValues):
    """A table of action values. `values` is the array itself.

    Args:
        states: The labels of the states, or their count.
        actions: The labels of the actions, or their count.
        init: A number, a (states, actions) array, or a DataFrame, which is matched by label.
        allowed: (states, actions) booleans: the actions that a policy on these values may take.
    """

    states: Labels
    values: Floats

    def __init__(
        self,
        states: int | Iterable[Hashable],
        actions: int | Iterable[Hashable],
        init: ArrayLike = 0.0,
        *,
        allowed: ArrayLike | None = None,
    ) -> None:
        self.states, self.actions = Labels("state", states), Labels("action", actions)
        self.values = arrays.filled("init", init, self.states, self.actions)
        self._set_allowed(allowed)

    def _row(self, state: Any) -> Floats:
        row: Floats = self.values[self.states.position(state)].copy()
        return row

    def _value(self, state: Any, column: int) -> float:
        return self.values.item(self.states.position(state), column)

    def _move(self, state: Any, column: int, change: float) -> None:
        self.values[self.states.position(state), column] += change

    def to_pandas(self) -> Any:
        """A DataFrame with a row for each state. Actions that are not allowed are NaN."""
        values = (
            self.values if self.allowed is None else np.where(self.allowed, self.values, np.nan)
        )
        pandas = extras.require("pandas")
        return pandas.DataFrame(
            values, index=list(self.states), columns=list(self.actions), copy=True
        )

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, QTable):
            return NotImplemented
        labelled_alike = (self.states, self.actions) == (other.states, other.actions)
        alike = labelled_alike and self.minimize == other.minimize
        return alike and np.array_equal(self.values, other.values)

    def _cells(self) -> list[list[str]]:
        """The table as text under its headings, without its middle if it is large."""
        rows, columns = (
            formatting.ends(len(self.states)),
            formatting.ends(len(self.actions), _COLUMNS_SHOWN),
        )

        def cell(row: int | None, column: int | None) -> str:
            if row is None or column is None:
                return "..."
            masked = self.allowed is not None and not self.allowed[row, column]
            return "-" if masked else f"{self.values[row, column]:.4g}"

        def named(labels: Labels, positions: list[int | None]) -> list[str]:
            shown = [position for position in positions if position is not None]
            names = iter(formatting.names(labels, shown, _LONGEST_LABEL))
            return ["..." if position is None else next(names) for position in positions]

        headed = zip(named(self.states, rows), rows, strict=True)
        body = ([name, *(cell(row, column) for column in columns)] for name, row in headed)
        return [["", *named(self.actions, columns)], *body]

    def _title(self) -> str:
        return f"QTable({len(self.states):,} states, {len(self.actions):,} actions)"

    def __repr__(self) -> str:
        return f"{self._title()}\n{formatting.text(self._cells())}"

    def _repr_html_(self) -> str:
        return formatting.html(self._title(), self._cells())
