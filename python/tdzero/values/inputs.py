"""Action values that are some function of a state's inputs."""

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
from .base import EVERY, ActionValues
from .linear import checked_features

_STATES_AT_ONCE = 4096


class InputValues(ActionValues):
    """The inputs are a state's `features`. Without features they are one-hot for finite `states`,
    and otherwise the `dimensions` coordinates themselves. A batch of points gives a row each.
    """

    _saved_as: ClassVar = {"_dimensions": "dimensions"}

    def __init__(
        self,
        features: Features | None,
        actions: int | Iterable[Hashable],
        states: int | Iterable[Hashable] | None,
        allowed: ArrayLike | None,
        dimensions: int = 0,
    ) -> None:
        self.features = None if features is None else checked_features(features)
        self.actions = Labels("action", actions)
        self.states = None if states is None else Labels("state", states)
        self._dimensions = dimensions if features is None else features.dimensions
        self._set_allowed(allowed)

    def __call__(self, state: Any, action: Any = EVERY) -> Any:
        state = unnested(state, self._mapping)
        given = None if self._by_label else checks.floats("state", state)
        if given is None or (given.size == self._dimensions and given.shape != (1, given.size)):
            return super().__call__(state, action)
        line = self._dimensions == 1 and given.ndim == 1
        if not line and given.shape[-1:] != (self._dimensions,):
            wanted = f"({self._dimensions},) or (n, {self._dimensions})"
            raise ValueError(f"state must have shape {wanted}, not {given.shape}")
        points = given.reshape(-1, self._dimensions)
        _core.ensure_memory(8.0 * len(points) * len(self.actions), "these values", "pass fewer")
        values = np.empty((len(points), len(self.actions)))
        for first in range(0, len(points), _STATES_AT_ONCE):
            some = slice(first, first + _STATES_AT_ONCE)
            values[some] = self._predict(self._of_points(points[some]))
        values = values.reshape(*(given.shape if line else given.shape[:-1]), len(self.actions))
        return values if action is EVERY else values[..., self.actions.position(action)]

    def _predict(self, inputs: Floats) -> Floats:
        """A row of values for each row of inputs."""
        raise NotImplementedError

    def _row(self, state: Any) -> Floats:
        row: Floats = self._predict(self._inputs(state))[0]
        return row

    @property
    def _by_label(self) -> bool:
        return self.states is not None and (self.features is None or self.features._by_label)

    def _inputs(self, state: Any) -> Floats:
        """One state's inputs, as a batch of one."""
        if self.states is not None and self.features is None:
            return np.eye(1, len(self.states), self.states.position(state))
        if self.states is not None and self.features is not None and self.features._by_label:
            return self.features._dense(
                np.array([[self.features._row_of(state, self.states)]], float)
            )
        point = checks.floats("state", state).reshape(1, -1)
        if point.size != self._dimensions:
            wanted = self._dimensions
            raise ValueError(f"state must be one point of {wanted} numbers, not {point.size}")
        return self._of_points(point)

    def _of_points(self, points: Floats) -> Floats:
        return points if self.features is None else self.features._dense(points)
