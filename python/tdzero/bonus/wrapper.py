"""Bonuses for agents from other libraries."""

import math
from typing import Any, ClassVar

import gymnasium
import numpy as np
from gymnasium import spaces

from .._base import checks
from .._base.checks import Floats
from .._base.saved import Saved, publish
from .._core import bonus as engine
from ..environment.action_box import ActionBox
from ..environment.spaces import Spaces
from ._fitting import fitted
from ._views import BonusContext
from .base import Bonus, checked_bonus

_NO_POINT = np.empty(0)


class Wrapper(Saved, gymnasium.Wrapper[Any, Any, Any, Any], gymnasium.utils.RecordConstructorArgs):
    """Adds a bonus to the rewards of any Gymnasium environment.

    `info["task_reward"]` is the reward without it, and `info["bonus"]` what was added. Spaces other
    than `Discrete` are flattened. What the bonus has learned lasts through every reset.

    Args:
        env: One Gymnasium environment.
        bonus: A bonus, or a list of them.
        seed: Decides the bonus's planes and first weights. By default the first reset's seed.
    """

    _saved_as: ClassVar = {"_seed": "seed", "_payer": "payer", "_unit": "unit"}
    _unit = 0.0
    """The size of the rewards so far, which default weights follow. 0 until there is one."""

    def __init__(self, env: gymnasium.Env[Any, Any], bonus: Bonus, seed: int | None = None) -> None:
        checks.require_instance("env", env, gymnasium.Env, "one Gymnasium environment")
        gymnasium.utils.RecordConstructorArgs.__init__(self, bonus=bonus, seed=seed)
        gymnasium.Wrapper.__init__(self, env)
        self.bonus = checked_bonus(bonus)
        self._seed = None if seed is None else checks.seed(seed)
        self._payer: engine.Payer | None = None
        self._fit()

    def _fit(self) -> None:
        self._seen = _Reader("observation", self.env.observation_space)
        self._taken = _Reader("action", self.env.action_space)
        seen, taken = self._seen, self._taken
        actions = taken.count or ActionBox(taken.low, taken.high)
        problem = Spaces(actions, seen.count, seen.low, seen.high)
        self._fitted = fitted(self.bonus, BonusContext(problem))[0]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Start an episode.

        Args:
            seed: Passed to the environment.
            options: Passed to the environment.

        Returns:
            The environment's observation and info.
        """
        observation, info = self.env.reset(seed=seed, options=options)
        if self._payer is None:
            self._seed = checks.seed(seed if self._seed is None else self._seed)
            self._payer = engine.Payer(self._fitted, self._seed)
        self._payer.begin(self._seen(observation))
        return observation, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Take a step, and add the bonus to its reward.

        Args:
            action: Passed to the environment.

        Returns:
            The observation, the reward with the bonus, terminated, truncated and info.
        """
        if self._payer is None:
            raise gymnasium.error.ResetNeeded("no episode is under way: call reset before step")
        taken = self._taken(action)
        observation, reward, terminated, truncated, info = self.env.step(action)
        reached = (0, _NO_POINT) if terminated else self._seen(observation)
        bonus = self._payer.pay(taken, reached, (bool(terminated), bool(truncated)))
        if self.bonus._has_default_weights and math.isfinite(reward):
            self._unit = max(self._unit or abs(float(reward)), float(reward))
        bonus *= self._unit or 1.0
        info = info | {"task_reward": reward, "bonus": bonus}
        return observation, float(reward) + bonus, terminated, truncated, info

    def _saved_state(self) -> dict[str, Any]:
        derived = ("_seen", "_taken", "_fitted")
        state = {name: part for name, part in vars(self).items() if name not in derived}
        return state | {"_payer": self._payer and self._payer.save()}

    def _set_saved_state(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._fit()
        if state["_payer"] is not None:
            self._payer = engine.Payer(self._fitted, state["_seed"])
            self._payer.load(state["_payer"])


class _Reader:
    """Checks the members of a space, and turns each into an index or a point."""

    def __init__(self, name: str, space: gymnasium.Space[Any]) -> None:
        self.name, self.space = name, space
        self.count: int | None = None
        self.low: Any = None
        self.high: Any = None
        self.dimensions = 0
        if isinstance(space, spaces.Discrete):
            self.count = int(space.n)
            return
        flat = spaces.flatten_space(space) if space.is_np_flattenable else None
        if not isinstance(flat, spaces.Box):
            raise TypeError(f"the {name} space must flatten to a Box, but is {space}")
        self.low, self.high = flat.low.astype(np.float64), flat.high.astype(np.float64)
        self.dimensions = len(self.low)

    def __call__(self, member: Any) -> tuple[int, Floats]:
        space = self.space
        if isinstance(space, spaces.Discrete):
            first = int(space.start)
            is_boxed = isinstance(member, np.ndarray) and member.size == 1
            number = member.item() if is_boxed else member
            last = first + int(space.n) - 1
            return checks.count(self.name, number, first, last) - first, _NO_POINT
        flat = member if isinstance(space, spaces.Box) else spaces.flatten(space, member)
        point = checks.floats(self.name, flat).ravel()
        if len(point) != self.dimensions:
            raise ValueError(f"{self.name} must have {self.dimensions} numbers, not {len(point)}")
        return 0, point


publish("tdzero.bonus", Wrapper)
