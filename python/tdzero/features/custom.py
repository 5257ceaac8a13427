"""Features given as a function."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from .. import _core
from .._base import checks
from .._base.checks import Floats
from .._base.labels import Labels
from .._base.saved import publish
from .._jit import Compilable, checked_params, signatures, with_params
from ._transformer import transformer
from .base import MAX_FEATURES
from .composite import Composite

_FEW_POINTS = 2000
"""Up to this many, the plain function is done before the compiled one has been checked."""
_NUMBERS_AT_ONCE = 2**20


@transformer
class CustomFeatures(Composite, Compilable):
    """The `size` numbers that `function(state)` returns, or `function(state, action)`.

    It is given a listed state or an action as its label, and any other state as an array of
    floats. It must give the same numbers whenever it is given the same.

    >>> def powers(state):
    ...     return 1.0, state[0], state[0] ** 2
    >>> td.CustomFeatures(powers, size=3)([2.0]).tolist()
    [1.0, 2.0, 4.0]

    Args:
        function: It returns a tuple, a list or an array. Compiled, a tuple is the quickest.
        size: How many numbers it returns.
        per_action: Whether it takes the action too. All actions then share one weight for each
            feature, and a state's own value is linear in the mean of its actions' features.
        compile: Whether Numba compiles the function.
        params: Numbers and arrays by name, which the function gets as its last argument.
        alpha_divisor: What `alpha` is divided by. With None, each run divides it by the largest
            squared norm of the features that it has met so far.
    """

    function: Callable[..., Any]
    size: int
    _: dataclasses.KW_ONLY
    per_action: bool = False
    compile: bool = False
    params: Mapping[str, Any] | None = None  # type: ignore[assignment]
    alpha_divisor: float | None = None  # type: ignore[assignment]

    _takes_labels = True
    _takes_any_point = False
    _checks: ClassVar = {
        "size": checks.counting(1, MAX_FEATURES),
        "per_action": checks.flag,
        "compile": checks.flag,
        "params": checked_params,
        "alpha_divisor": checks.optional(checks.within(1e-100)),
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        parameters = "state, action" if self.per_action else "state"
        if_more = "" if self.per_action else "if it takes the action too, give per_action=True"
        signatures.checked("function", self.function, parameters, self.params, if_more)

    def __len__(self) -> int:
        return self.size

    @property
    def _per_action(self) -> bool:  # type: ignore[override]
        return self.per_action

    @property
    def _max_active(self) -> float:
        return self.size * self._shape[0]

    @property
    def _shape(self) -> tuple[int, int]:
        """That of one state's features, which have a row for each action if they depend on it."""
        return len(self._known.actions or [0]) if self.per_action else 1, self.size

    def _unit_weights(self) -> Floats:
        raise ValueError(
            "no weights on CustomFeatures are known to give one value everywhere: give init as an"
            " array of weights, or join td.Polynomial or td.Tiles to them"
        )

    def _spec(self) -> Any:
        raise TypeError("CustomFeatures can be the features of an agent, but not of a bonus")

    def _as_part(self, states: Labels | None) -> tuple[Any, Any]:
        spec = {"Function": {"count": self.size, "per_action": self.per_action}}
        return spec, self._for_engine()

    def _for_engine(self) -> _core.training.FeatureFunction:
        sizes = self._known.dimensions or 0, len(self._known.states or ())
        return _core.training.FeatureFunction(self._rows, self._machine_code(), self._shape, *sizes)

    def _functions(self) -> tuple[Any, ...]:
        return (self.function,)

    def _compile_options(self) -> object:
        return self._shape, self.per_action, tuple(self._known)[:4]

    def _build(self) -> Any:
        from .._jit.compiler.features import compile_features

        actions, states, dimensions, allowed = self._known[:4]
        given: Any = states or dimensions
        actions = actions if self.per_action else None
        return compile_features(self.function, self.size, given, actions, allowed, *self._inputs())

    def _rows(self, given: Any) -> Floats:
        """The rows of a point, or of the finite state at a position, in one flat array."""
        known = self._known
        state = given if known.states is None else known.states[given]
        if not self.per_action:
            return self._checked(state)
        rows = np.zeros(self._shape)
        for column, action in enumerate(known.actions or ()):
            if known.allowed is None or known.allowed[given, column]:
                rows[column] = self._checked(state, action)
        return rows.reshape(-1)

    def _checked(self, state: Any, *action: Any) -> Floats:
        try:
            # It gets a copy of a point, which it may change.
            given = state.copy() if isinstance(state, np.ndarray) else state
            returned = with_params(self.function, *self._inputs())(given, *action)
        except Exception as error:
            error.add_note(
                f"The function of features raised this {_where(state, action)}." + _hint(state)
            )
            raise
        try:
            row = checks.floats("it", returned, finite=False).reshape(-1)
        except (TypeError, ValueError):
            raise TypeError(
                f"the function of features must return {self.size:,} numbers, but gave"
                f" {checks.describe(returned)} {_where(state, action)}.{_hint(state)}"
            ) from None
        if len(row) != self.size:
            raise ValueError(
                f"size is {self.size:,}, but the function of features gave {len(row):,} numbers"
                f" {_where(state, action)}"
            )
        if not (fine := abs(row) <= checks.LARGEST_MAGNITUDE).all():
            raise ValueError(
                f"features must be finite and within ±{checks.LARGEST_MAGNITUDE:g}, but feature"
                f" {fine.argmin()} is {row[fine.argmin()]} {_where(state, action)}"
            )
        return row

    def _all(self, points: Floats) -> Floats:
        """(points, rows, size)."""
        points = np.reshape(points, (-1, self.dimensions))
        shape = len(points), *self._shape
        _core.ensure_memory(
            8.0 * np.prod(shape, dtype=float), "these features", "pass fewer points"
        )
        out = np.empty(shape)
        rows = out.reshape(len(points), shape[1] * shape[2])
        if self._by_label:
            positions, places = np.unique(points[:, 0].astype(np.intp), return_inverse=True)
            for row, position in zip(rows, positions.tolist(), strict=False):
                row[:] = self._rows(position)
            return out[places]
        if self.compile and len(points) > _FEW_POINTS:
            self._for_engine().fill(np.ravel(points), out.reshape(-1))
        else:
            for row, point in zip(rows, points, strict=True):
                row[:] = self._rows(point)
        return out

    def _dense(self, points: Floats, column: int | None = None) -> Floats:
        if not self.per_action:
            return self._all(points)[:, 0]
        if column is None or self._known.actions is None:
            raise ValueError(
                "features with per_action=True are for linear agents and LSPI: here, give a"
                " function of the state alone"
            )
        return self._only(self._known.actions[column])._all(points)[:, 0]

    def _weigh(self, flat: Floats, weights: Floats) -> Floats:
        points = flat.reshape(-1, self.dimensions)
        length = max(2 * _FEW_POINTS, _NUMBERS_AT_ONCE // int(self._max_active))
        pieces = (points[first : first + length] for first in range(0, max(1, len(points)), length))
        return np.concatenate([self._values(self._all(piece), weights) for piece in pieces])

    def _values(self, rows: Floats, weights: Floats) -> Floats:
        """Weights that have no column for each action are those of state values."""
        if self.per_action and weights.shape[1:] == rows.shape[1:2]:
            return np.einsum("nai,ia->na", rows, weights)  # type: ignore[no-any-return]
        return rows.mean(axis=1) @ weights  # type: ignore[no-any-return]

    def _add(self, point: Floats, weights: Floats, column: int, change: float) -> None:
        rows = self._all(point)[0]
        if self.per_action:
            weights += change * rows[column, :, None]
        else:
            weights[:, column] += change * rows[0]

    def _squared_norm(self, point: Floats) -> float:
        return float(np.square(self._all(point)[0]).sum(axis=1).max())


def _where(state: Any, action: Sequence[Any]) -> str:
    shown = state.tolist() if isinstance(state, np.ndarray) else state
    return f"at the state {shown!r}" + "".join(f" and the action {label!r}" for label in action)


def _hint(state: Any) -> str:
    if not isinstance(state, np.ndarray):
        return ""
    return (
        " A state that is not listed comes as an array of floats: read a number as state[0], and"
        " whole numbers as state.astype(np.int64)."
    )


publish("tdzero", CustomFeatures)
