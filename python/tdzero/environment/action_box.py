"""Continuous actions: arrays of one shape, within bounds."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from .._base import checks
from .._base.checks import Floats
from .._base.labels import Labels

MAX_SIZE = 10_000
"""The most numbers in one action."""
CONTINUOUS_AGENTS = "td.PPO, td.ActorCritic and td.Reinforce"
_UNBOUNDED = 1e30
"""Environments write the largest float32, or the like, for no bound."""


class ActionBox(Labels):
    """What `env.actions` is where actions are continuous. It has no labels, so whatever tries to
    count or list them is refused.

    Policies work in units where `center ± scale` is ±1. Those are the bounds, where there are two.
    """

    low: NDArray[Any]
    high: NDArray[Any]

    def __init__(self, low: ArrayLike, high: ArrayLike, dtype: DTypeLike = np.float64) -> None:
        least, most = (
            checks.floats(*end, finite=False)
            for end in (("action_low", low), ("action_high", high))
        )
        if least.shape != most.shape and least.ndim and most.ndim:
            shapes = f"{least.shape} and {most.shape}"
            raise ValueError(f"action_low and action_high must have one shape, not {shapes}")
        least, most = np.broadcast_arrays(least, most)
        checks.count("the numbers in an action", least.size, 1, MAX_SIZE)
        if not ((least <= most) & (least < np.inf) & (most > -np.inf)).all():
            raise ValueError(
                "action_low must be at most action_high, with a finite number between them, but"
                f" they are {least} and {most}"
            )
        self.kind, self.low, self.high = "action", least.astype(dtype), most.astype(dtype)
        self.low.flags.writeable = self.high.flags.writeable = False

    @property
    def shape(self) -> tuple[int, ...]:
        return self.low.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.low.dtype

    @property
    def size(self) -> int:
        return self.low.size

    @cached_property
    def _limits(self) -> tuple[Floats, Floats]:
        """The flat bounds, with the largest number of `dtype` for one that is infinite."""
        largest = float(np.finfo(self.dtype).max)
        low, high = np.array([self.low.ravel(), self.high.ravel()], float).clip(-largest, largest)
        return low, high

    @cached_property
    def _units(self) -> tuple[Floats, Floats]:
        low, high = self._limits
        bounded = (np.abs(low) < _UNBOUNDED) & (np.abs(high) < _UNBOUNDED)
        center = np.where(bounded, low / 2 + high / 2, np.clip(0.0, low + 1, high - 1))
        reach = high / 2 - low / 2
        return center, np.where(bounded & (reach > 0), reach, 1.0)

    @property
    def center(self) -> Floats:
        return self._units[0]

    @property
    def scale(self) -> Floats:
        return self._units[1]

    def shaped(self, rows: Floats) -> Floats:
        """Flat actions, along the last axis, in the shape of an action."""
        return rows.reshape(rows.shape[:-1] + self.shape)

    def clipped(self, rows: Floats) -> NDArray[Any]:
        """Flat actions as the environment takes them: in its bounds, shape and dtype."""
        low, high = self._limits
        return self.shaped(np.minimum(np.maximum(rows, low), high)).astype(self.dtype)

    def from_unit(self, rows: Floats) -> NDArray[Any]:
        """The same for actions in a policy's units."""
        return self.clipped(self.center + self.scale * rows)

    def read(self, name: str, action: Any) -> Floats:
        """One action that a user gave, flat and not yet clipped. Axes of length 1 do not matter."""
        given = checks.floats(name, action, finite=False)
        fits = given.shape in (self.shape, (self.size,))
        if not (fits or given.squeeze().shape == self.low.squeeze().shape):
            raise ValueError(
                f"{name} must be an array of shape {self.shape}, not {checks.describe(action)}"
            )
        if not np.isfinite(given).all():
            raise ValueError(f"{name} must be finite, not {checks.describe(action)}")
        return given.ravel()

    def uniform(self, rng: "np.random.Generator") -> Callable[[Any], Floats]:
        """The policy that draws every action uniformly, whatever the state."""
        low, high = self._limits
        if max(np.abs(low).max(), np.abs(high).max()) >= _UNBOUNDED:
            raise ValueError(f"a uniform policy needs bounds, but the actions are in {self!r}")
        return lambda _: low + (high - low) * rng.random(len(low))

    def _spec(self) -> dict[str, Any]:
        """The box as the engine reads it."""
        names, parts = ("low", "high", "center", "scale"), (*self._limits, *self._units)
        spec = {name: part.tolist() for name, part in zip(names, parts, strict=True)}
        return spec | {"shape": list(self.shape), "single": bool(self.dtype == np.float32)}

    def _refuse(self, *_: Any) -> NoReturn:
        raise TypeError(
            f"this needs actions that can be listed, but they are continuous, in {self!r}."
            f" {CONTINUOUS_AGENTS} can act continuously, in td.train, td.sweep and td.Learner"
        )

    _labels = property(_refuse)
    _positions = None
    position = __contains__ = _refuse  # type: ignore[assignment]

    def _saved_state(self) -> dict[str, Any]:
        ends = {"low": self.low.astype(np.float64), "high": self.high.astype(np.float64)}
        return ends | {"single": bool(self.dtype == np.float32)}

    def _set_saved_state(self, state: dict[str, Any]) -> None:
        dtype = np.float32 if state["single"] else np.float64
        ActionBox.__init__(self, state["low"], state["high"], dtype)

    def __bool__(self) -> bool:
        return True

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ActionBox) and self._spec() == other._spec()

    def __hash__(self) -> int:
        return hash(self.shape)

    def __repr__(self) -> str:
        ends = (end.flat[0] if (end == end.flat[0]).all() else end for end in (self.low, self.high))
        return f"Box({', '.join(map(str, ends))}, {self.shape}, {self.dtype})"
