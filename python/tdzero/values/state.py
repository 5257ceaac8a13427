"""A value for each state."""

from typing import Any, ClassVar

import numpy as np

from .._base import formatting
from .._base.checks import Floats
from .._base.labels import Labels
from ..environment import Environment
from .base import ActionValues, Drawable

ONE_COLUMN = Labels("action", ["value"])


class StateValues(Drawable):
    """What `result.v` is: `v(state)` is a float. With features, a batch gives an array.

    A table has `values`, in the order of `states`. Others have `features` and `weights`.
    """

    _saved_as: ClassVar = {"_column": "column"}

    _env: Environment | None = None
    """Whose bounds its picture spans, if no features tell them. A pickle leaves it out."""

    def __init__(self, column: ActionValues, env: Environment | None = None) -> None:
        column.allowed = None
        self._column: Any = column
        self._env = env

    def _saved_state(self) -> dict[str, Any]:
        return {name: part for name, part in super()._saved_state().items() if name != "_env"}

    def __call__(self, state: Any) -> Any:
        return self._column(state, ONE_COLUMN[0])

    @property
    def states(self) -> Labels | None:
        states: Labels | None = self._column.states
        return states

    @property
    def values(self) -> Floats:
        values: Floats = self._part("values")[..., 0]
        return values

    @property
    def weights(self) -> Floats:
        weights: Floats = self._part("weights").reshape(-1)
        return weights

    @property
    def features(self) -> Any:
        """What the values are linear in, or None for a table."""
        return getattr(self._column, "features", None)

    def to_pandas(self) -> Any:
        """A table's values as a Series, indexed by state."""
        return self._part("to_pandas")()[ONE_COLUMN[0]]

    @property
    def _is_table(self) -> bool:
        return self.features is None and hasattr(self._column, "values")

    def _part(self, name: str) -> Any:
        if not hasattr(self._column, name):
            fix = "read .values" if self._is_table else "call them, or read .weights"
            raise AttributeError(f"these state values have no {name}: {fix}")
        return getattr(self._column, name)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, StateValues):
            return NotImplemented
        return bool(np.all(self._column == other._column))

    def __repr__(self) -> str:
        if self.features is not None:
            return f"StateValues({len(self.features):,} {type(self.features).__name__} features)"
        if not self._is_table:
            return f"StateValues({self._column!r})"
        rows = repr(self._column).splitlines()[2:]
        return "\n".join([f"StateValues({len(self.values):,} states)", *rows])

    def _repr_html_(self) -> str | None:
        if not self._is_table:
            return None
        return formatting.html(repr(self).partition("\n")[0], self._column._cells())
