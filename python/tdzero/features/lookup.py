"""Features that are written down for each finite state."""

from functools import cached_property
from typing import Any

import numpy as np

from .._base import checks
from .._base.checks import Floats
from .._base.interruptible import run_interruptibly
from .._base.labels import Labels
from ._transformer import transformer
from .base import Features


@transformer
class Lookup(Features):
    """Features given as a `matrix` with a row for each finite state.

    Called by itself, it takes the numbers of rows.

    Args:
        matrix: A row for each state, and a column for each feature.
        states: The label of each row. By default, the index of a DataFrame, or else the rows are
            in the order of `env.states`.
    """

    matrix: Floats
    states: Any = None

    _takes_any_point = False
    _takes_labels = _by_label = True

    def __post_init__(self) -> None:
        source: Any = self.matrix
        matrix = checks.bounded(
            "matrix", source.toarray() if hasattr(source, "toarray") else source
        )
        if matrix.ndim != 2 or matrix.size == 0:
            raise ValueError(
                "matrix must have a row for each state and a column for each feature, not shape"
                f" {matrix.shape}"
            )
        if not np.square(matrix).any():
            raise ValueError("matrix is all zeros, so nothing could be learned")
        states = self.states
        if states is None and hasattr(source, "columns") and not hasattr(source.index, "step"):
            states = source.index
        if states is not None and len(states := Labels("state", states)) != len(matrix):
            raise ValueError(f"matrix has {len(matrix):,} rows, but states has {len(states):,}")
        checks.set_frozen(self, matrix=matrix, states=states)

    @property
    def dimensions(self) -> int:
        return 1

    def __len__(self) -> int:
        return self.matrix.shape[1]  # type: ignore[no-any-return]

    @cached_property
    def alpha_divisor(self) -> float:
        """The largest squared norm of a row."""
        return float(np.einsum("ij,ij->i", self.matrix, self.matrix).max())

    def _unit_weights(self) -> Floats:
        # A row of zeros, as for a terminal state, has the value 0 whatever the weights.
        target = self.matrix.any(axis=1).astype(np.float64)
        sums = self.matrix.sum(axis=1)[target > 0]
        if sums[0] != 0 and (sums == sums[0]).all():
            return np.full(len(self), 1 / sums[0])
        found = run_interruptibly(
            lambda: np.linalg.lstsq(self.matrix, target, rcond=None), self.matrix.size
        )
        return found[0].astype(np.float64)

    def _points(
        self, points: object, name: str = "points", *, finite: bool = True
    ) -> tuple[Floats, tuple[int, ...]]:
        flat, batch = super()._points(points, name)
        if (bad := flat[(flat < 0) | (flat >= len(self.matrix)) | (flat % 1 != 0)]).size:
            last = len(self.matrix) - 1
            raise ValueError(f"{name} must be numbers of rows, from 0 to {last}, not {bad[0]:g}")
        return flat, batch

    def _coordinates(self, states: Labels) -> Floats:
        if self.states is not None:
            return np.array([self._row_of(state, states) for state in states], dtype=np.float64)
        if len(states) != len(self.matrix):
            raise ValueError(
                f"matrix has {len(self.matrix):,} rows, but needs one for each of the"
                f" {len(states):,} states, terminal ones included: {states!r}"
            )
        return np.arange(len(states), dtype=np.float64)

    def _row_of(self, state: Any, states: Labels) -> int:
        if self.states is not None and state not in self.states:
            raise ValueError(f"matrix has no row for state {state!r}, only for {self.states!r}")
        return (self.states or states).position(state)

    def _check_continuous(self) -> None:
        raise ValueError("Lookup needs finite states: for continuous ones use Tiles, RBF or Bins")

    def _weigh(self, flat: Floats, weights: Floats) -> Floats:
        return self.matrix[self._points(flat, "state")[0].astype(np.intp)] @ weights

    def _spec(self) -> Any:
        rows, columns = np.nonzero(self.matrix)
        offsets = np.searchsorted(rows, np.arange(len(self.matrix) + 1))
        entries = {"columns": columns.tolist(), "values": self.matrix[rows, columns].tolist()}
        return {"Lookup": {"count": len(self), "offsets": offsets.tolist(), **entries}}
