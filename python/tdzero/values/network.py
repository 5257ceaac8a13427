"""Action values that are the outputs of a small network."""

from collections.abc import Hashable, Iterable
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._base import checks
from .._base.checks import Floats
from .._base.saved import publish
from .._core import network
from ..errors import DivergenceError
from ..features import Features
from .inputs import InputValues

MAX_WEIGHTS = 2**22
MAX_LAYERS = 64
_PRODUCTS_AT_ONCE = 2**28


class NetworkQ(InputValues):
    """A network of ReLU layers with an output for each action. It starts from random `weights`.

    `correct` takes a step of gradient descent on half the squared error, with `alpha` as the
    learning rate.

    Args:
        features: Its inputs, such as `td.Scaled(low, high)`; or None for one-hot `states`.
        actions: The labels of the actions, or their count.
        hidden: The units of each hidden layer.
        states: The labels of finite states, or their count.
        allowed: (states, actions) booleans: the actions that a policy on these values may take.
        seed: Decides the first weights; a fresh one by default.
    """

    weights: Floats
    """Every weight and bias, in one flat array."""

    def __init__(
        self,
        features: Features | None,
        actions: int | Iterable[Hashable],
        hidden: int | Iterable[int] = (64, 64),
        *,
        states: int | Iterable[Hashable] | None = None,
        allowed: ArrayLike | None = None,
        seed: int | None = None,
    ) -> None:
        super().__init__(features, actions, states, allowed)
        if (inputs := self.features or self.states) is None:
            raise TypeError("give features, such as td.Scaled(low, high), or finite states=")
        self.sizes = (len(inputs), *checked_hidden(hidden), len(self.actions))
        weight_count(self.sizes)
        self.weights = network.random_weights(self.sizes, checks.seed(seed))

    @property
    def layers(self) -> list[tuple[Floats, Floats]]:
        """Each layer's (inputs, units) matrix and its biases, as views of `weights`."""
        layers, first = [], 0
        for inputs, units in pairwise(self.sizes):
            block = self.weights[first : first + (inputs + 1) * units].reshape(-1, units)
            layers.append((block[:-1], block[-1]))
            first += block.size
        return layers

    def _activations(self, inputs: Floats) -> list[Floats]:
        """The inputs, each hidden layer, and the outputs, in float64."""
        values, layers = [inputs], self.layers
        for depth, (matrix, biases) in enumerate(layers, 1):
            sums = values[-1].dot(matrix)
            sums += biases
            values.append(np.maximum(sums, 0.0, out=sums) if depth < len(layers) else sums)
        return values

    def _predict(self, inputs: Floats) -> Floats:
        rows = max(1, _PRODUCTS_AT_ONCE // len(self.weights))
        pieces = (inputs[first : first + rows] for first in range(0, len(inputs), rows))
        with np.errstate(all="ignore"):
            return np.concatenate([self._activations(piece)[-1] for piece in pieces])

    def _move(self, state: Any, column: int, change: float) -> None:
        gradient, parts = change * np.eye(1, len(self.actions), column)[0], []
        with np.errstate(all="ignore"):
            values = self._activations(self._inputs(state)[0])
            for (matrix, _), below in zip(self.layers[::-1], values[-2::-1], strict=True):
                parts += [gradient, (below[:, None] * gradient).ravel()]
                gradient = matrix.dot(gradient) * (below > 0)
        step = np.concatenate(parts[::-1])
        if not np.abs(step).max() <= checks.LARGEST_MAGNITUDE:
            raise DivergenceError("the network's weights diverged: lower alpha")
        self.weights += step

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, NetworkQ):
            return NotImplemented
        parts = ((q.features, q.states, q.actions, q.sizes) for q in (self, other))
        return next(parts) == next(parts) and np.array_equal(self.weights, other.weights)

    def __repr__(self) -> str:
        return f"NetworkQ({' → '.join(map(str, self.sizes))}, actions={self.actions!r})"


def checked_hidden(hidden: Any) -> tuple[int, ...]:
    widths = list(hidden) if np.iterable(hidden) else [hidden]
    if len(widths) > MAX_LAYERS:
        raise ValueError(f"hidden must have at most {MAX_LAYERS} layers")
    return tuple(checks.count("each of hidden", width, 1, MAX_WEIGHTS) for width in widths)


def weight_count(sizes: tuple[int, ...]) -> int:
    count = sum((inputs + 1) * units for inputs, units in pairwise(sizes))
    if count > MAX_WEIGHTS:
        raise ValueError(
            f"layers of {sizes} make {count:,} weights, and the limit is {MAX_WEIGHTS:,}:"
            " lower hidden, or give features that are fewer inputs"
        )
    _core.ensure_memory(16.0 * count, "the network", "lower hidden")
    return count


publish("tdzero", NetworkQ)
