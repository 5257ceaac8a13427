"""Action values that are linear in features."""

from collections.abc import Hashable, Iterable
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._base import checks
from .._base.checks import Floats
from .._base.labels import Labels
from ..environment.flat import unnested
from ..features import Features
from ..features.base import checked_features as checked_features
from ..features.base import naming_bad_points
from ..features.composite import Composite
from . import arrays
from .base import EVERY, ActionValues

LARGEST_RAW_ALPHA = 1e6
_MIN_DIVISOR = 1e-12
"""Features that have been all but 0 so far would otherwise get weights of any size."""


class LinearQ(ActionValues):
    """`q(state) = features(state) @ weights`. A batch of states gives a row each.

    A feature that depends on the action has the same weight in every column.

    Args:
        features: Such as `td.Tiles` or `td.RBF`.
        actions: The labels of the actions, or their count.
        init: The (features, actions) weights, or a number that the values start close to.
        scale_alpha: Whether `correct` divides `alpha` by `features.alpha_divisor`.
        states: The labels of finite states, or their count.
        allowed: (states, actions) booleans: the actions that a policy on these values may take.
    """

    weights: Floats
    _divisor: float = _MIN_DIVISOR
    """For features with no `alpha_divisor`, the largest squared norm that `correct` has met."""
    _saved_as: ClassVar = {"_divisor": "divisor"}

    def __init__(
        self,
        features: Features,
        actions: int | Iterable[Hashable],
        init: ArrayLike = 0.0,
        *,
        scale_alpha: bool = True,
        states: int | Iterable[Hashable] | None = None,
        allowed: ArrayLike | None = None,
    ) -> None:
        self.features = checked_features(features)
        self.actions = Labels("action", actions)
        self.states = None if states is None else Labels("state", states)
        if isinstance(features, Composite):
            self.features = features = features._for_values(self.actions, self.states)
        self.scale_alpha = checks.flag("scale_alpha", scale_alpha)
        self.weights = arrays.filled("init", init, Labels("feature", len(features)), self.actions)
        if np.ndim(init) == 0 and self.weights[0, 0] != 0:
            self.weights *= features._unit_weights()[:, None]
        if features._per_action and np.ptp(self.weights[features._shared], axis=1).any():
            raise ValueError(
                "all actions share the weight of a feature with per_action=True, so its row of init"
                " must hold one number in every column"
            )
        self._set_allowed(allowed)

    def __call__(self, state: Any, action: Any = EVERY) -> Any:
        values = self._plain_row(state)
        if values is None:
            state = unnested(state, self._mapping)
            self.features._check_columns("state", state)
            values = self._rows(state)
        if action is EVERY:
            return values
        column = values[..., self.actions.position(action)]
        return column if column.ndim else float(column)

    def _point(self, state: Any) -> Floats:
        point = checks.floats("state", state).reshape(-1)
        if len(point) != self.features.dimensions:
            wanted = self.features.dimensions
            raise ValueError(f"state must be one point of {wanted} numbers, not {len(point)}")
        return point

    def _rows(self, state: Any) -> Floats:
        if self._reads_states:
            features, points, batch = self.features._read(state, "state")  # type: ignore[attr-defined]
            return features._weigh(points, self.weights).reshape(*batch, len(self.actions))  # type: ignore[no-any-return]
        # The engine checks the points of dense features as it goes.
        finite, dimensions = self.features._sparse, self.features.dimensions
        given = checks.floats("state", state, finite=finite)
        # An environment may hand over one state as a matrix, or as an array of one number.
        if given.size == dimensions and given.shape != (1, dimensions):
            return self._row(given)
        flat, batch = self.features._points(given, "state", finite=False)
        size = 16.0 * (flat.size // dimensions) * len(self.actions)
        _core.ensure_memory(size, "these values", "pass fewer states at a time")
        with naming_bad_points("state", given):
            return self.features._weigh(flat, self.weights).reshape(*batch, len(self.actions))

    @property
    def _reads_states(self) -> bool:
        """Whether the features decide for themselves what a state is."""
        return self.features._takes_labels and isinstance(self.features, Composite)

    def _located(self, state: Any) -> tuple[Features, Floats]:
        """One state's point, and the features as they must be to take it."""
        if not self._reads_states:
            return self.features, self._point(state)
        features, points, _ = self.features._read(state, "state")  # type: ignore[attr-defined]
        if len(points) != 1:
            raise ValueError(f"state must be one point, not {len(points):,}")
        return features, points[0]

    def _plain_row(self, state: Any) -> Floats | None:
        """The values of one point that needs no converting."""
        features = self.features
        return (
            features._engine.weigh_point(state, self.weights) if features._takes_any_point else None
        )

    def _row(self, state: Any) -> Floats:
        if (row := self._plain_row(state)) is not None:
            return row
        features, point = self._located(state)
        row = self._plain_row(point)
        return features._weigh(point, self.weights)[0] if row is None else row

    @property
    def _largest_alpha(self) -> float:
        return 1.0 if self.scale_alpha else LARGEST_RAW_ALPHA

    def _move(self, state: Any, column: int, change: float) -> None:
        features, point = self._located(state)
        divisor: float | None = features.alpha_divisor if self.scale_alpha else 1.0
        if divisor is None:
            divisor = self._divisor = max(self._divisor, features._squared_norm(point))
        features._add(point, self.weights, column, change / divisor)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, LinearQ):
            return NotImplemented
        built_alike = (self.features, self.actions) == (other.features, other.actions)
        return built_alike and np.array_equal(self.weights, other.weights)

    def __repr__(self) -> str:
        features = f"{len(self.features):,} {type(self.features).__name__} features"
        return f"LinearQ({features}, actions={self.actions!r})"
