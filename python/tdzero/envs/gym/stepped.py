"""A Gymnasium environment that is stepped in Python."""

import contextlib
import itertools
import math
from collections.abc import Callable
from typing import Any, Self

import gymnasium
import numpy as np

from ..._base.copies.snapshot import Copy, Snapshot, UncopyableError
from ..._base.description import kept
from ..._base.growing import Present
from ..._base.labels import Labels
from ..._core import training
from ...environment.base import Environment, Statistics, Template
from ...models.gym import masks, recognise, spaces
from . import statistics

MAX_LISTED = 1_000_000
"""Rows of whole numbers with more combinations than this are numbered as they appear."""


class Stepped(Environment):
    """Each run steps a copy of `env`, or one made by `factory`. The original is never stepped,
    unless the factory made it."""

    _keeps_state_in_engine = False
    _is_wrapped = True
    _info_mask: str | None = None
    _obeys_method = False
    _spaces: tuple[Any, Any] | None = None
    _present: Present | None = None
    """Where the engine leaves each observation, if it is not to read them."""

    def __init__(self, env: Any, action_mask: bool | None, factory: Any = None) -> None:
        self._read_spaces(env)
        self._name, self._factory = str(env.unwrapped), factory
        self._is_wrapped = recognise.is_wrapped(env)
        if factory is not None:
            self._env, found = None, self._published(env, action_mask)
            self._spaces = env.observation_space, env.action_space
        else:
            self._env = self._checked_snapshot(env)
            with contextlib.closing(self._env.restore().value) as probe:
                found = self._published(probe, action_mask)
        self._info_mask, self._obeys_method = found
        self.action_mask = found.info == "obey" or found.method

    def _published(self, probe: Any, asked: bool | None) -> masks.Masks:
        return masks.published(probe, asked)

    def _read_spaces(self, env: Any) -> None:
        self.actions = spaces.actions_of(env.action_space)
        space = env.observation_space
        self._observations: Any
        digits = spaces.digits(space)
        if isinstance(space, gymnasium.spaces.Discrete):
            self.states = Labels("state", spaces.values(space))
            self._observations = {"Discrete": (int(space.start), int(space.n))}
        elif digits is not None and math.prod(map(len, digits)) <= MAX_LISTED:
            self._observations = {"Digits": [(digit.start, len(digit)) for digit in digits]}
        else:
            self.low, self.high = spaces.bounds(space)
            self._has_keys = spaces.has_keys(space)
            self._has_one_structure = spaces.has_one_structure(space)
            self._is_raw = not isinstance(space, gymnasium.spaces.Box)
            self._observations = "Other" if self._is_raw else {"Box": self._dimensions}
            if not self._is_raw and len(space.shape) > 1 and space.shape[0] == 1:
                self._state_shape = space.shape

    @kept
    def states(self) -> Labels | None:
        """Listed on first use, since that may take seconds and a network may not need them."""
        digits = self._digits
        return Labels("state", itertools.product(*digits)) if digits else None

    @property
    def _digits(self) -> list[range]:
        listed = () if self._is_raw else self._observations.get("Digits", ())
        return [range(start, start + count) for start, count in listed]

    @property
    def _grows(self) -> bool:
        return False

    def _unlisted(self, limit: int = 0) -> Self:
        if not (digits := self._digits) or math.prod(map(len, digits)) <= limit:
            return self
        low, high = (np.array([digit[end] for digit in digits], np.float64) for end in (0, -1))
        return self._replaced(
            states=None, low=low, high=high, _has_keys=True, _is_raw=True, _observations="Other"
        )

    def _unread(self, present: Present) -> tuple[Self, Callable[[Any], Any]]:
        return self._replaced(_present=present), present._labels.__getitem__

    def _checked_snapshot(self, env: Any) -> Snapshot:
        try:
            return self._snapshot(env)
        except UncopyableError as error:
            raise TypeError(
                f"each run needs its own copy of {env}, but it cannot be copied ({error}):"
                " pass a function that makes one, though such runs cannot be resumed"
            ) from error

    @property
    def _native(self) -> bool:
        return False

    @property
    def _fixed_allowed(self) -> bool:
        return not self.action_mask

    @property
    def _publishes_masks(self) -> bool:
        return self.action_mask

    @property
    def _holds_code(self) -> bool:
        return True

    def to_gymnasium(self) -> Any:
        """A new copy of the Gymnasium environment, which the caller closes."""
        return self._factory() if self._env is None else self._env.restore().value

    def _template(self) -> Template:
        return self._factory if self._env is None else self._env

    @property
    def _factory_may_vary(self) -> bool:
        return super()._factory_may_vary and getattr(self._factory, "func", 0) is not gymnasium.make

    def _snapshot(self, instance: Any) -> Snapshot:
        return Snapshot(instance, strict=True)

    def _check_made(self, instance: Any) -> object:
        found = instance.observation_space, instance.action_space
        if self._spaces is not None and found != self._spaces:
            raise ValueError("a factory must make environments with the same spaces each time")
        return instance.unwrapped

    def _close(self, instance: Any) -> None:
        instance.close()

    def _read_statistics(self, instance: Any) -> Statistics:
        return statistics.read(instance)

    def _write_statistics(self, instance: Any, learned: Statistics, frozen: bool) -> None:
        statistics.write(instance, learned, frozen)

    def _share_statistics(self, instances: list[Any]) -> None:
        statistics.share(instances)

    def _env_factory(self, instances: list[Copy | None] | None) -> training.EnvFactory:
        spec = {
            "observations": self._observations,
            **self._gymnasium_actions(),
            "masked": self.action_mask,
            "info_mask": self._info_mask or ("obey" if self.action_mask else "ignore"),
            "time_limit": self.time_limit,
        }
        methods = [self._methods(made) for made in instances or ()]
        present = None if self._present is None else self._present._labels
        return training.EnvFactory.gymnasium(spec, methods, present)

    def _methods(self, made: Copy | None) -> tuple[Any, ...]:
        if made is None:
            return None, None
        env = made.value
        method = masks.method_of(env) if self._obeys_method else None
        return (env.reset, env.step) if method is None else (env.reset, env.step, method)

    def _saved_state(self) -> dict[str, Any]:
        # Only the `states` of digits can be listed again.
        return super()._saved_state() if self._digits else dict(vars(self))

    def _set_saved_state(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if isinstance(env := state["_env"], gymnasium.Env):
            # Version 0.1.0 pickled the environment itself. A migration cannot import `Snapshot`.
            self._name = str(env.unwrapped)
            self._env = self._snapshot(env) if self._factory is None else None

    def __repr__(self) -> str:
        return f"Gymnasium's {self._name}"
