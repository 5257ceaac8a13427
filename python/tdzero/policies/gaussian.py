"""A policy for continuous actions."""

import copy
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from .._base import checks
from .._base.checks import Floats
from .._base.plotting import draw
from .._base.saved import Saved
from .._core import training
from ..environment import Environment
from ..environment.action_box import ActionBox


class GaussianPolicy(Saved):
    """What `result.policy` is where actions are continuous: a function from a state to an action.

    Each coordinate of the action is normal, and is clipped to its bounds. A batch of points gives
    an action for each.
    """

    _saved_as: ClassVar = {"_samples": "samples", "_rng": "rng", "_mapping": "mapping"}

    actions: ActionBox
    """The bounds, shape and dtype of an action."""
    _samples = False
    _mapping: str | None = None
    """How observations became the states that it learned from, as in `Environment`."""
    _env: Any = None
    """Where it was learned. A pickle leaves it out."""
    _dimensions: int | None = None
    """The coordinates of a state, unless states are finite."""

    _features: Any = None
    """What it reads states through, if anything."""

    def __init__(self, actions: ActionBox, seed: int) -> None:
        self.actions, self._rng = actions, np.random.Generator(np.random.SFC64(seed))

    def __call__(self, state: Any, *, sample: bool | None = None) -> NDArray[Any]:
        """Return an action for a state, within the bounds.

        Args:
            state: A label, a point, or a batch of points.
            sample: Whether to draw the action, as in training, rather than take the mean. By
                default only a policy from `sampling` does.
        """
        means, stds = self._distribution(state)
        if self._samples if sample is None else checks.flag("sample", sample):
            means = means + stds * self._rng.standard_normal(means.shape)
        return self.actions.from_unit(means)

    def mean(self, state: Any) -> Floats:
        """The mean of each coordinate before clipping, so that it may lie outside the bounds.

        Args:
            state: A label, a point, or a batch of points.

        Returns:
            An array in the shape and the units of an action, or one for each point.
        """
        box = self.actions
        return box.shaped(box.center + box.scale * self._distribution(state)[0])

    def std(self, state: Any) -> Floats:
        """The standard deviation of each coordinate before clipping.

        Args:
            state: A label, a point, or a batch of points.

        Returns:
            An array in the shape and the units of an action, or one for each point.
        """
        means, stds = self._distribution(state)
        return self.actions.shaped(self.actions.scale * np.broadcast_to(stds, means.shape))

    def sampling(self, seed: int | None = None) -> Self:
        """The same policy, except that it draws its actions unless told not to.

        Args:
            seed: Decides its draws; a fresh one by default. `rollout` has a seed of its own.

        Returns:
            A copy, for `rollout` or your own loop.
        """
        twin = copy.copy(self)
        GaussianPolicy.__init__(twin, self.actions, checks.seed(seed))
        twin._samples, twin._env = True, self._env
        return twin

    def plot(self, *, ax: Any = None, **keywords: Any) -> Any:
        """Draw the action over states of one or two coordinates.

        Args:
            ax: The Matplotlib axes to draw on; new ones by default.
            keywords: As for `td.plots.policy_map`.

        Returns:
            The axes.
        """
        return draw("policy_map", self, ax=ax, **keywords)

    def _distribution(self, state: Any) -> tuple[Floats, Floats]:
        """The flat means and standard deviations, in the units of `ActionBox.from_unit`."""
        raise NotImplementedError

    def _player(
        self, env: Environment
    ) -> Callable[[training.EnvFactory], training.LearnerFactory] | None:
        """What plays it there without Python, if anything does."""
        return None

    def _saved_state(self) -> dict[str, Any]:
        kept = {name: value for name, value in super()._saved_state().items() if name != "_env"}
        return kept | {"_rng": self._rng.bit_generator.state["state"]["state"]}

    def _set_saved_state(self, state: dict[str, Any]) -> None:
        bits = np.random.SFC64(0)
        words = np.asarray(state["_rng"], np.uint64).reshape(4)
        bits.state = bits.state | {"state": {"state": words}}
        vars(self).update(state, _rng=np.random.Generator(bits))
