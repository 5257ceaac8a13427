"""A Gymnasium environment that is stepped in Python."""

import copy
import itertools
import math
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from .. import _core
from .._core import learn
from .._labels import Labels
from ..environment import Environment


class Stepped(Environment):
    """Each run steps a copy of `env`, or one made by `factory`. The original is never stepped."""

    def __init__(self, env: Any, action_mask: bool, factory: Any = None) -> None:
        self.action_mask, self._factory = action_mask, factory
        self.actions = Labels("action", _action_range(env.action_space))
        space = env.observation_space
        self._observations: dict[str, Any]
        if isinstance(space, spaces.Box):
            self.low, self.high = (x.astype(np.float64).ravel() for x in (space.low, space.high))
            self._observations = {"Box": space.low.size}
        elif isinstance(space, spaces.Discrete):
            self.states = Labels("state", _range(space))
            self._observations = {"Discrete": (int(space.start), int(space.n))}
        else:
            digits = _digits(space)
            count = min(math.prod(map(len, digits)), 10**30)
            fix = "give a Box observation space, and learn with features"
            _core.ensure_memory(300.0 * count, f"a table of {count:,} states", fix)
            self.states = Labels("state", itertools.product(*digits))
            self._observations = {"Digits": [(digit.start, len(digit)) for digit in digits]}
        self._env = _copied(env) if factory is None else env

    @property
    def _native(self) -> bool:
        return False

    @property
    def _fixed_allowed(self) -> bool:
        return not self.action_mask

    @property
    def _holds_code(self) -> bool:
        return True

    def to_gymnasium(self) -> Any:
        return self._instances(1)[0]

    def _instances(self, runs: int) -> list[Any]:
        if self._factory is None:
            return [_copied(self._env) for _ in range(runs)]
        made = [self._factory() for _ in range(runs)]
        if len({id(env.unwrapped) for env in [self._env, *made]}) <= runs:
            raise ValueError("a factory must make a new environment each time that it is called")
        spaces = self._env.observation_space, self._env.action_space
        if any((env.observation_space, env.action_space) != spaces for env in made):
            raise ValueError("a factory must make environments with the same spaces each time")
        return made

    def _continued(self, instances: list[Any]) -> list[Any]:
        if isinstance(instances[0].unwrapped, gymnasium.utils.EzPickle):
            raise ValueError(
                f"{self!r} cannot be resumed exactly, since a copy of it starts afresh:"
                " train again with init=result.q"
            )
        return [_copied(instance) for instance in instances]

    def _world(self, instances: list[Any] | None) -> learn.World:
        spec = {
            "observations": self._observations,
            "first_action": self.actions[0],
            "actions": len(self.actions),
            "masked": self.action_mask,
            "time_limit": self.time_limit,
        }
        return learn.World.gymnasium(spec, [(env.reset, env.step) for env in instances or ()])

    def __repr__(self) -> str:
        return f"Gymnasium's {self._env.unwrapped}"


def _copied(env: Any) -> Any:
    try:
        twin = copy.deepcopy(env)
    except Exception as error:
        raise TypeError(
            f"each run needs its own copy of {env}, but it cannot be copied ({error}):"
            " pass a function that makes one, though such runs cannot be resumed"
        ) from error
    if isinstance(env.unwrapped, gymnasium.utils.EzPickle):
        # Such a copy is built anew from the constructor's arguments, which loses later settings.
        for name, value in vars(env.unwrapped).items():
            if isinstance(value, int | float | str | np.generic | np.ndarray):
                setattr(twin.unwrapped, name, copy.copy(value))
    return twin


def _range(space: Any) -> range:
    return range(int(space.start), int(space.start + space.n))


def _action_range(space: Any) -> range:
    if isinstance(space, spaces.Discrete):
        return _range(space)
    raise TypeError(
        f"tdzero needs Discrete actions, not {space}. Choose among a few of them:\n"
        "    choices = [np.array([-1.0]), np.array([0.0]), np.array([1.0])]\n"
        "    env = gym.wrappers.TransformAction(\n"
        "        env, lambda i: choices[i], gym.spaces.Discrete(len(choices))\n"
        "    )"
    )


def _digits(space: Any) -> list[range]:
    if isinstance(space, spaces.MultiDiscrete) and space.nvec.ndim == 1:
        ends = zip(space.start.tolist(), (space.start + space.nvec).tolist(), strict=True)
        return [range(*pair) for pair in ends]
    if isinstance(space, spaces.Tuple) and all(isinstance(s, spaces.Discrete) for s in space):
        return [_range(part) for part in space]
    raise TypeError(
        "tdzero needs observations that are Discrete, MultiDiscrete, a Tuple of Discrete, or a Box,"
        f" not {space}: gym.wrappers.FlattenObservation(env) makes them a Box"
    )
