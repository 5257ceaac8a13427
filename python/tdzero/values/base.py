"""What every kind of action values has in common."""

from collections.abc import Callable
from typing import Any, ClassVar, Final, TypeAlias

import numpy as np

from .._base import checks
from .._base.checks import Booleans, Floats
from .._base.labels import Labels
from .._base.plotting import draw
from .._base.saved import Saved
from ..environment import Environment
from ..environment.flat import unnested

EVERY: Final[Any] = object()
"""Stands for an action left out, since None is a valid label."""


MaskFunction: TypeAlias = Callable[[Any], list[bool]]


def masks_of_run(
    env: Environment, seen: Booleans, features: object
) -> tuple[Booleans, MaskFunction | None]:
    """What a run knows of the masks, as `ActionValues._set_seen_masks` takes it."""
    # With features the rows are not states, and only tell whether any action was masked.
    by_state = seen if features is None else np.array([seen.all()])
    return by_state, getattr(env, "_mask_function", None)


class Drawable(Saved):
    """Values that `td.plots.values` can draw."""

    def plot(self, *, ax: Any = None, **keywords: Any) -> Any:
        """Draw a heat map, or the values over a line or a plane; for a solution, the policy too.

        Args:
            ax: The Matplotlib axes to draw on; new ones by default.
            keywords: As for `td.plots.values`.

        Returns:
            The axes.
        """
        return draw("values", self, ax=ax, **keywords)


class ActionValues(Drawable):
    """A value for each action in each state. `q(state)` is a row and `q(state, action)` a float."""

    actions: Labels
    states: Labels | None
    allowed: Booleans | None
    """A flag for each state and action, or None if no action is known to be masked."""
    minimize: bool = False
    """Whether the values are costs, so that policies prefer the lowest."""
    _unknown: Booleans | bool = False
    """Marks each state whose mask is not known, or all at once. Its row of `allowed` is True."""
    _mask_function: MaskFunction | None = None
    """Gives a state's mask. It runs the user's code, so copies and files leave it out."""
    _mapping: str | None = None
    """How observations became the states that it learned from, as in `Environment`."""
    _arrays_are_masks = False
    """Whether its actions are 0 and 1, and were masked by arrays that could pass for labels."""

    _saved_as: ClassVar[dict[str, str]] = {
        "_unknown": "unknown_masks",
        "_mapping": "mapping",
        "_arrays_are_masks": "arrays_are_masks",
    }

    def __call__(self, state: Any, action: Any = EVERY) -> Any:
        if action is EVERY:
            return self._row(state)
        return self._value(state, self.actions.position(action))

    def correct(self, state: Any, action: Any, target: float, alpha: float = 1.0) -> float:
        """Move one value toward a target: `q(s, a) += alpha · (target − q(s, a))`.

        Args:
            state: A label, or a point.
            action: An action's label.
            target: The value to move toward.
            alpha: The step size.

        Returns:
            The error before the move, `target − q(s, a)`.
        """
        target = checks.number("target", target)
        alpha = checks.number("alpha", alpha, 0, self._largest_alpha)
        state, column = unnested(state, self._mapping), self.actions.position(action)
        error = target - self._value(state, column)
        self._move(state, column, alpha * error)
        return error

    @property
    def _largest_alpha(self) -> float:
        return 1.0

    def _row(self, state: Any) -> Floats:
        """A new array of one state's values."""
        raise NotImplementedError

    def _value(self, state: Any, column: int) -> float:
        return float(self._row(state)[column])

    def _move(self, state: Any, column: int, change: float) -> None:
        raise NotImplementedError

    def _known_mask(self, state: Any) -> list[bool] | None:
        """A flag for each action, none if all are allowed, or None if that is not known."""
        unknown = self._unknown
        if self.allowed is not None and self.states is not None:
            row = self.states.position(state)
            if not (unknown if isinstance(unknown, bool) else unknown[row]):
                flags: list[bool] = self.allowed[row].tolist()
                return flags
        if self._mask_function is not None:
            return self._mask_function(state)
        return [] if unknown is False else None

    def _set_seen_masks(self, seen: Booleans, function: MaskFunction | None = None) -> None:
        """Take the masks that learning saw, in place of `allowed`.

        `seen` has a row for each of the first states, and may be flat. The mask of any later
        state, of one whose row allows nothing and of every continuous state is not known, unless
        `seen` masks no action at all. `function` then gives it, if there is one.
        """
        self.allowed, self._mask_function = None, function
        self._unknown = not seen.all()
        if self._unknown and self.states is not None and seen.any():
            self.allowed = np.zeros((len(self.states), len(self.actions)), np.bool_)
            self.allowed.reshape(-1)[: seen.size] = seen.ravel()[: self.allowed.size]
            self._unknown = np.asarray(~self.allowed.any(axis=1))
            self.allowed[self._unknown] = True

    def _set_masks_of_run(self, env: Environment, seen: Booleans, features: object) -> None:
        """The same from a run's snapshot, unless the environment lists its masks in advance."""
        if env._mapping is not None:
            self._mapping = env._mapping
        if not env._fixed_allowed:
            self._set_seen_masks(*masks_of_run(env, seen, features))
        if env._publishes_masks and self.actions == range(2):
            self._arrays_are_masks = True

    def _as_published(self, allowed: Any) -> Any:
        """`allowed`, as booleans if it is a mask, or rows of them, to the environment."""
        if not (self._arrays_are_masks and isinstance(allowed, np.ndarray)):
            return allowed
        if allowed.shape[-1:] != (2,) or not ((allowed == 0) | (allowed == 1)).all():
            return allowed
        # This is also what `np.flatnonzero` makes of a mask that allows both.
        if allowed.dtype == np.intp and allowed.tolist() == [0, 1]:
            raise ValueError(
                f"allowed is the {allowed.dtype} array [0, 1], which could be a mask or both"
                " actions: give a mask as mask.astype(bool), or actions as a list"
            )
        return allowed.astype(np.bool_)

    def _saved_state(self) -> dict[str, Any]:
        state = super()._saved_state()
        state.pop("_mask_function", None)
        return state

    def _set_allowed(self, allowed: object) -> None:
        if allowed is None:
            self.allowed = None
        elif self.states is None:
            raise TypeError("allowed needs states, to say which row is whose")
        else:
            self.allowed = checks.mask("allowed", allowed, (len(self.states), len(self.actions)))
