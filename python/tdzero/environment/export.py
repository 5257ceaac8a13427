"""A tdzero environment as a Gymnasium one."""

from typing import Any, ClassVar

import gymnasium
import numpy as np
from gymnasium import spaces

from .. import _jit
from .._base.copies import generators
from .._base.copies.snapshot import Copy, Snapshot
from .._base.saved import Saved
from .._core import training


class Exported(Saved, gymnasium.Env[Any, Any]):
    """Finite states and actions are positions in `source.states` and `source.actions`.

    `info["action_mask"]` and `action_masks()` flag the allowed actions. Gymnasium lets an agent
    take any action, so one that is not allowed is replaced by the first that is, which
    `info["action"]` gives. Continuous actions have no masks, and are clipped to their bounds.
    """

    _saved_as: ClassVar = {"_stepper": "stepper", "_instance": "instance"}
    _instance: Copy | None = None

    def __init__(self, source: Any) -> None:
        """`source` is an `Environment`, whose module imports this one."""
        self.source = source
        if box := source._action_box:
            self.action_space = spaces.Box(box.low, box.high, box.shape, box.dtype)
        else:
            self.action_space = spaces.Discrete(len(source.actions))
        if source.states is None:
            self.observation_space = spaces.Box(*source._hard_bounds(), dtype=np.float64)
        else:
            self.observation_space = spaces.Discrete(len(source.states))
        if isinstance(template := source._template(), Snapshot):
            self._instance = template.restore()
        elif template is not None:
            self._instance = Copy(template(), [])
        self._stepper = self._new_stepper()
        self._is_new = True
        self._mask = np.ones(0 if box else len(source.actions), np.int8)
        self._age: int | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._age = None
        if self._instance and self._instance.generators and (seed is not None or self._is_new):
            key = (int(self.np_random.integers(2**63)),)
            generators.reseed_all(self._instance.generators, key)
        self._is_new = False
        observation = self._observation(*self._stepper.reset(int(self.np_random.integers(2**63))))
        self._age = 0
        return observation, self._info()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self._age is None:
            raise gymnasium.error.ResetNeeded("no episode is under way: call reset before step")
        if box := self.source._action_box:
            taken = box.clipped(box.read("action", action))
            seen, reward, terminated = self._stepper.step_continuous(taken.ravel().tolist())
        elif self.action_space.contains(action):
            taken = int(action if self._mask[int(action)] else self._mask.argmax())
            seen, reward, terminated = self._stepper.step(taken)
        else:
            raise ValueError(f"action must be in {self.action_space}, not {action!r}")
        self._age += 1
        limit = self.source.time_limit
        truncated = not terminated and limit is not None and self._age >= limit
        self._age = None if terminated else self._age
        observation = self._observation(*seen)
        return observation, reward, terminated, truncated, self._info() | {"action": taken}

    def _info(self) -> dict[str, Any]:
        return {"action_mask": self._mask.copy()} if self._mask.size else {}

    def action_masks(self) -> Any:
        """Whether the present state allows each action."""
        return self._mask.astype(np.bool_)

    def _new_stepper(self) -> training.Stepper:
        with _jit.single_steps():
            return training.Stepper(self.source._env_factory([self._instance]))

    def _observation(self, index: int, point: list[float], allowed: list[bool]) -> Any:
        self._mask[:] = allowed if any(allowed) else 1
        return np.array(point) if self.source.states is None else index

    def _saved_state(self) -> dict[str, Any]:
        instance = self._instance and self.source._snapshot(self._instance.value)
        return vars(self) | {"_stepper": self._stepper.save(), "_instance": instance}

    def _set_saved_state(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if snapshot := state.get("_instance"):
            self._instance = snapshot.restore()
        self._stepper = self._new_stepper()
        self._stepper.load(*state["_stepper"])
