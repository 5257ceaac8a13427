"""The networks that PPO trains."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from .. import _core
from .._base import checks
from .._base.checks import Floats
from .._base.labels import Labels
from .._core import training
from ..environment.flat import flat, unbatched, unnested
from ..features import Features
from .base import EVERY
from .inputs import InputValues

_PRODUCTS_AT_ONCE = 2**23
"""A batch goes through in pieces of this size, which stay in the cache and let Ctrl-C in."""


class TanhNetwork(InputValues):
    """A trained network of tanh layers, with an output for each of `actions`.

    A point enters as `(point − means) · factors`, clipped to ±10. Features and one-hot states
    enter as they are, and those two arrays are then empty. Outputs are multiplied by `unit`.
    """

    _saved_as: ClassVar = {"_training": "training", "_state_shape": "state_shape"}

    weights: Floats
    """For each layer of `sizes`, a row for each input and then the biases, all in one array."""
    _training: dict[str, Floats] | None = None
    """If it is a policy's, what else `init=` needs: the critic and the running moments."""
    _state_shape: tuple[int, ...] | None = None
    """As in `Environment`."""

    def __init__(
        self,
        inputs: tuple[Features | None, Labels | None, int],
        hidden: tuple[int, ...],
        actions: Labels,
        weights: Floats,
        scaling: tuple[Floats, Floats],
        unit: float = 1.0,
    ) -> None:
        features, states, dimensions = inputs
        super().__init__(features, actions, states, None, dimensions)
        self.sizes = (len(features or states or ()) or dimensions, *hidden, len(actions))
        self.weights, (self.means, self.factors), self.unit = weights, scaling, unit
        self._freeze()

    def _freeze(self) -> None:
        """The engine holds a copy of the arrays, which a change to them would not reach."""
        for array in (self.weights, self.means, self.factors):
            array.flags.writeable = False

    def __call__(self, state: Any, action: Any = EVERY) -> Any:
        if (batch := self._batch(state)) is None:
            is_shaped = self._state_shape is not None and np.shape(state) == self._state_shape
            return super().__call__(np.ravel(state) if is_shaped else state, action)
        rows = self._rows(batch)
        return rows if action is EVERY else rows[:, self.actions.position(action)]

    def _batch(self, state: Any) -> Any:
        """A list of labels or an array of points, or None if this is no batch of states."""
        if self._by_label:
            assert self.states is not None
            if state in self.states:
                return None
            state = unbatched(state)
            is_listing = isinstance(state, list) or (isinstance(state, np.ndarray) and state.ndim)
            return list(state) if is_listing else None
        points, size = checks.floats("state", unnested(state, self._mapping)), self._dimensions
        if self._mapping == "flat" and points.size != size:
            points = checks.floats("state", unnested(unbatched(state), self._mapping))
        first = state[0] if isinstance(state, list) and state else state
        if isinstance(first, Mapping) and points.shape[-1:] != (size,):
            raise ValueError(
                f"state must have every key of an observation and no other, with {size} numbers in"
                f" all, but has the keys {list(first)} with {len(flat(first))}"
            )
        is_one = points.ndim < 2 or len(points) > 1 or points.shape == self._state_shape
        if points.size == size and is_one:
            return None
        if points.ndim and points.size == len(points) * size:
            return points.reshape(len(points), size)
        if points.shape[-1:] == (size,):
            return None
        raise ValueError(f"state must have shape ({size},) or (n, {size}), not {points.shape}")

    def _rows(self, batch: Any) -> Floats:
        _core.ensure_memory(
            24.0 * len(batch) * self.sizes[-1], "these outputs", "pass fewer states"
        )
        rows = np.empty((len(batch), self.sizes[-1]))
        size = max(1, _PRODUCTS_AT_ONCE // len(self.weights))
        for first in range(0, len(batch), size):
            some = batch[first : first + size]
            if self._by_label:
                inputs = np.concatenate([self._inputs(state) for state in some])
            else:
                inputs = self._of_points(some)
            rows[first : first + size] = self._predict(inputs)
        return rows

    def _predict(self, inputs: Floats) -> Floats:
        outputs = self._engine.outputs(inputs.ravel()).reshape(len(inputs), -1)
        return self.unit * outputs.astype(np.float64)

    def _move(self, state: Any, column: int, change: float) -> None:
        raise TypeError("PPO's networks cannot be corrected: train on with td.resume")

    @property
    def _takes_points(self) -> bool:
        """Whether a state's coordinates are its inputs."""
        return self.features is None and self.states is None

    def _spec(self) -> dict[str, Any]:
        """The network as the engine reads it."""
        return {
            "sizes": self.sizes,
            "actions": {"Finite": self.sizes[-1]},
            "weights": self.weights.tolist(),
            "log_std": [],
            "scaling": {"means": self.means.tolist(), "factors": self.factors.tolist()},
        }

    @cached_property
    def _engine(self) -> training.PolicyNetwork:
        return training.PolicyNetwork(self._spec())

    def _set_saved_state(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._freeze()

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, TanhNetwork):
            return NotImplemented
        parts = ((x.features, x.states, x.actions, x.unit, x._spec()) for x in (self, other))
        return next(parts) == next(parts)

    def __repr__(self) -> str:
        return f"<network: {' → '.join(map(str, self.sizes))}>"
