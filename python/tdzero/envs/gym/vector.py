"""A Gymnasium vector environment, whose copies all move in one call."""

import contextlib
import functools
from collections.abc import Callable, Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv
from gymnasium.vector.utils import iterate

from ..._base.checks import Floats
from ...environment.base import Statistics
from ...models.gym import masks, recognise
from . import statistics
from .stepped import Stepped

_NEXT_STEP, _SAME_STEP, _DISABLED = "NextStep", "SameStep", "Disabled"


def adopt_vector(vector: Any, action_mask: bool | None, factory: Any) -> Stepped:
    """`factory` is the function that made `vector`, if one did."""
    if factory is None:
        return Vectorised(Unbatched(vector), action_mask)
    with contextlib.closing(vector):
        return Vectorised(Unbatched(vector), action_mask, functools.partial(_unbatched, factory))


class Vectorised(Stepped):
    """Its instances are `Unbatched`. PPO steps all their copies, and a rollout plays the first."""

    def __init__(self, env: "Unbatched", action_mask: bool | None, factory: Any = None) -> None:
        super().__init__(env, action_mask, factory)
        self._name, self._vector_size = str(env.vector.unwrapped), len(env.copies)
        self._is_wrapped = True

    def _published(self, probe: Any, asked: bool | None) -> masks.Masks:
        base, found = probe.vector.unwrapped, masks.Masks("refuse", False)
        if isinstance(base, SyncVectorEnv):
            found = _published_by(base.envs[0], asked)
        elif isinstance(base, AsyncVectorEnv):
            with contextlib.closing(base.env_fns[0]()) as copy:
                found = _published_by(copy, asked)
                if any(hasattr(x, "obs_rms") for x in recognise.layers_of(copy)):
                    raise ValueError(
                        "what NormalizeObservation learns inside an AsyncVectorEnv cannot be kept"
                        " with the policy: leave it out, since PPO scales observations itself"
                    )
        if asked is not False and masks.method_of(probe.vector):
            return masks.Masks("obey", True)
        if found.info != "refuse":
            return found
        # Only its info is left to look at, which a layer without `action_masks` shows.
        probe.action_masks = None
        return masks.published(probe, asked)

    def _check_made(self, instance: Any) -> object:
        super()._check_made(instance)
        if len(instance.copies) != self._vector_size:
            raise ValueError("a factory must make vector environments of the same size each time")
        return instance.vector.unwrapped

    def _read_statistics(self, instance: Any) -> Statistics:
        first = _inner_envs(instance.vector)[:1]
        return {k: x for env in (*first, instance.vector) for k, x in statistics.read(env).items()}

    def _write_statistics(self, instance: Any, learned: Statistics, frozen: bool) -> None:
        for env in (*_inner_envs(instance.vector), instance.vector):
            statistics.write(env, learned, frozen)


def _published_by(copy: Any, asked: bool | None) -> masks.Masks:
    """A mask that was asked for may still come from a vector wrapper."""
    if asked:
        with contextlib.suppress(ValueError):
            return masks.published(copy, asked)
        return masks.Masks("refuse", False)
    return masks.published(copy, asked)


def _inner_envs(vector: Any) -> list[Any]:
    return list(vector.unwrapped.envs) if isinstance(vector.unwrapped, SyncVectorEnv) else []


def _unbatched(factory: Callable[[], Any]) -> "Unbatched":
    return Unbatched(factory())


class Unbatched(gymnasium.Env[Any, Any]):
    """Keeps what the last call of a vector environment returned, for `copies` to hand out.

    As an environment itself it is the first copy, while the others merely keep up.
    """

    def __init__(self, vector: Any) -> None:
        self.vector, self.copies = vector, [_Copy(self, i) for i in range(vector.num_envs)]
        self.observation_space = vector.single_observation_space
        self.action_space = vector.single_action_space
        # Vector environments of one class may share their metadata, and overwrite the mode there.
        mode = getattr(vector.unwrapped, "autoreset_mode", None)
        mode = mode or vector.metadata.get("autoreset_mode", _NEXT_STEP)
        self.mode = getattr(mode, "value", mode)
        if self.mode not in (_NEXT_STEP, _SAME_STEP, _DISABLED):
            raise ValueError(f"the autoreset_mode of {vector} is unknown: {mode!r}")
        self.resets_in_next_step = self.mode == _NEXT_STEP
        self.observations: list[Any] = []
        self.outcomes: list[tuple[Any, Any, Any]] = []
        self.ended = np.zeros(vector.num_envs, np.bool_)
        self.info: Mapping[str, Any] = {}
        self.method_masks: Any = None
        self.has_method = False

    def reset_all(self, **keywords: Any) -> None:
        self._see(*self.vector.reset(**keywords))
        self.ended = np.zeros_like(self.ended)

    def reset_ended(self) -> None:
        if self.mode == _DISABLED and self.ended.any():
            self.reset_all(options={"reset_mask": self.ended})

    def step_all(self, rows: Floats) -> None:
        """`rows` is flat: each copy's continuous action, or the position of a discrete one."""
        space: Any = self.action_space
        actions = rows.reshape(len(self.copies), *space.shape).astype(space.dtype)
        if isinstance(space, gymnasium.spaces.Discrete):
            actions += space.start
        observations, *outcomes, info = self.vector.step(actions)
        rewards, terminated, truncated = map(np.asarray, outcomes)
        if not rewards.shape == terminated.shape == truncated.shape == self.ended.shape:
            raise ValueError(
                f"step must return a reward and two flags for each of the {len(self.copies)} copies"
            )
        self._see(observations, info)
        self.outcomes = [
            *zip(rewards.tolist(), terminated.tolist(), truncated.tolist(), strict=True)
        ]
        self.ended = np.logical_or(terminated, truncated)

    def _see(self, observations: Any, info: Mapping[str, Any]) -> None:
        self.observations = list(iterate(self.vector.observation_space, observations))
        self.info, self.method_masks = info, None

    def info_of(self, index: int) -> dict[str, Any]:
        published, has_one = self.info.get("action_mask"), self.info.get("_action_mask")
        if published is None or (has_one is not None and not has_one[index]):
            return {}
        return {"action_mask": published[index]}

    def masks_of(self, index: int) -> Any:
        if self.method_masks is None:
            method = masks.method_of(self.vector)
            self.method_masks = method() if method else self.vector.unwrapped.call("action_masks")
        return self.method_masks[index]

    def action_masks(self) -> Any:
        self.has_method = True
        return self.masks_of(0)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        self.reset_all(seed=seed, options=options)
        return self.copies[0].reset()

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        self.reset_ended()
        space, count = self.action_space, len(self.copies)
        if not isinstance(space, gymnasium.spaces.Discrete):
            self.step_all(np.tile(np.ravel(action), count))
            return self.copies[0].step(action)
        others = map(self._first_allowed, range(1, count))
        self.step_all(np.array([action - space.start, *others]))
        return self.copies[0].step(action)

    def _first_allowed(self, index: int) -> int:
        flags = np.asarray(self.info_of(index).get("action_mask", True), np.bool_)
        if self.has_method:
            flags = flags & np.asarray(self.masks_of(index), np.bool_)
        return int(flags.argmax())

    def close(self) -> None:
        self.vector.close()


class _Copy:
    """One copy's share of what the vector environment has returned."""

    def __init__(self, whole: Unbatched, index: int) -> None:
        self._whole, self._index = whole, index

    def reset(self, seed: int | None = None) -> tuple[Any, dict[str, Any]]:
        whole = self._whole
        if not whole.observations:
            whole.reset_all(seed=seed)
        whole.reset_ended()
        return whole.observations[self._index], whole.info_of(self._index)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        whole, index = self._whole, self._index
        reward, terminated, truncated = whole.outcomes[index]
        if (terminated or truncated) and whole.mode == _SAME_STEP:
            if "final_obs" not in whole.info:
                raise ValueError(
                    "in the same-step autoreset mode, an ending needs info['final_obs']"
                )
            return whole.info["final_obs"][index], reward, terminated, truncated, {}
        return whole.observations[index], reward, terminated, truncated, whole.info_of(index)

    def action_masks(self) -> Any:
        return self._whole.masks_of(self._index)
