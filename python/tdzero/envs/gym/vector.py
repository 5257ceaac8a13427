"""A Gymnasium vector environment, whose copies all move in one call."""

import contextlib
import functools
from collections.abc import Callable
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
_FINAL_KEYS = ("final_obs", "final_observation")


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

    def _share_statistics(self, instances: list[Any]) -> None:
        statistics.share(env for instance in instances for env in _inner_envs(instance.vector))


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
        self.info: Any = {}
        self.info_masks: list[Any] = []
        self.method_masks: Any = None
        self.has_method = False

    def reset_all(self, **keywords: Any) -> None:
        self._see(*self.vector.reset(**keywords))
        self.ended = np.zeros_like(self.ended)

    def reset_ended(self) -> None:
        if self.mode == _DISABLED and self.ended.any():
            ended, before = self.ended.tolist(), self.info_masks
            self.reset_all(options={"reset_mask": self.ended})
            each = zip(ended, self.info_masks, before, strict=True)
            self.info_masks = [new if is_reset else old for is_reset, new, old in each]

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
        if self.resets_in_next_step and any(key in info for key in _FINAL_KEYS):
            raise ValueError(
                f"{self.vector} gives a final observation in its info, so it resets in the same"
                " step: say so in its metadata['autoreset_mode'], and call that key 'final_obs'"
            )

    def _see(self, observations: Any, info: Any) -> None:
        self.observations = list(iterate(self.vector.observation_space, observations))
        self.info, self.method_masks = info, None
        self.info_masks = [_entry(info, i, "action_mask") for i in range(len(self.copies))]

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
        if self.resets_in_next_step and self.ended[0] and seed is None:
            # After a reset of all, an `AsyncVectorEnv` without shared memory would still make this.
            self._step_first(None)
        else:
            self.reset_all(seed=seed, options=options)
        return self.copies[0].reset()

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        self.reset_ended()
        self._step_first(action)
        return self.copies[0].step(action)

    def _step_first(self, action: Any) -> None:
        """The others take any action that they may, as the first does too if given None."""
        space: Any = self.action_space
        if is_discrete := isinstance(space, gymnasium.spaces.Discrete):
            rows = [self._first_allowed(index) for index in range(len(self.copies))]
        else:
            rows = [np.clip(0.0, space.low, space.high)] * len(self.copies)
        if action is not None:
            rows[0] = action - space.start if is_discrete else action
        self.step_all(np.array(rows))

    def _first_allowed(self, index: int) -> int:
        published = self.info_masks[index]
        flags = np.asarray(True if published is None else published, np.bool_)
        if self.has_method:
            flags = flags & np.asarray(self.masks_of(index), np.bool_)
        return int(flags.argmax())

    def close(self) -> None:
        self.vector.close()

    def __str__(self) -> str:
        return str(self.vector)


class _Copy:
    """One copy's share of what the vector environment has returned."""

    def __init__(self, whole: Unbatched, index: int) -> None:
        self._whole, self._index = whole, index
        self._is_behind = False
        """Whether the vector environment has already left the state that was handed out last."""

    def reset(self, seed: int | None = None) -> tuple[Any, dict[str, Any]]:
        whole = self._whole
        if not whole.observations:
            whole.reset_all(seed=seed)
        whole.reset_ended()
        self._is_behind = False
        return whole.observations[self._index], {"action_mask": whole.info_masks[self._index]}

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        whole, index = self._whole, self._index
        reward, terminated, truncated = whole.outcomes[index]
        observation, mask = whole.observations[index], whole.info_masks[index]
        self._is_behind = (terminated or truncated) and whole.mode == _SAME_STEP
        if self._is_behind:
            mask = _entry(whole.info, index, "final_info", "action_mask")
            if (observation := _entry(whole.info, index, "final_obs")) is None:
                raise ValueError(
                    "in the same-step autoreset mode, an ending needs info['final_obs']"
                )
        return observation, reward, terminated, truncated, {"action_mask": mask}

    def action_masks(self) -> Any:
        mask = self._whole.masks_of(self._index)
        return np.ones_like(mask) if self._is_behind else mask


def _entry(info: Any, index: int, *keys: str) -> Any:
    """One copy's part of a batched info, or of a list of infos. None if it has no such part."""
    if is_listed := isinstance(info, list):
        info = info[index]
    for key in keys:
        if (part := info.get(key)) is None:
            return None
        if not is_listed and f"_{key}" in info and not info[f"_{key}"][index]:
            return None
        info = part
    return info if is_listed else info[index]
