"""Gymnasium's spaces as states and actions."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces

from ..._base.labels import Labels
from ...environment.action_box import ActionBox

_MAX_COMBINED = 3
"""Up to so many dimensions, the hint for continuous actions combines the levels of all."""


def values(space: Any) -> range:
    """The members of a `Discrete`. Python's integers do not wrap around as its `dtype` may."""
    return range(int(space.start), int(space.start) + int(space.n))


def actions_of(space: Any) -> Labels:
    if isinstance(space, spaces.Discrete):
        return Labels("action", values(space))
    if isinstance(space, spaces.Box) and space.dtype in (np.float32, np.float64):
        return ActionBox(space.low, space.high, space.dtype)
    message = f"tdzero needs Discrete actions, or a Box of float32 or float64, not {space}"
    raise TypeError(message + discretising_hint(space))


def discretising_hint(space: Any) -> str:
    """The end of a message: code that gives an environment a few of the actions in its space."""
    message = ""
    if choices := _choices(space):
        message += (
            ". A Gymnasium environment can offer a few of its actions instead:\n"
            f"    space = env.action_space\n    {choices}\n"
            "    env = gym.wrappers.TransformAction(\n"
            "        env, lambda i: choices[i], gym.spaces.Discrete(len(choices))\n"
            "    )"
        )
    return message


def _choices(space: Any) -> str | None:
    """Code that lists some members of the space."""
    if isinstance(space, spaces.MultiDiscrete | spaces.MultiBinary):
        each, start = "space.nvec.flat", " + space.start"
        if isinstance(space, spaces.MultiBinary):
            each, start = f"[2] * {math.prod(space.shape)}", ""
        point = f"np.array(x, space.dtype).reshape(space.shape){start}"
        return f"choices = [{point} for x in np.ndindex(*{each})]"
    if not isinstance(space, spaces.Box):
        return None
    levels = [
        _levels(low, high, space.dtype.kind != "f")
        for low, high in zip(space.low.flat, space.high.flat, strict=True)
    ]
    if len(levels) <= _MAX_COMBINED:
        points = f"np.stack(np.meshgrid(*{levels}), -1).reshape(-1, {len(levels)})"
    else:
        low, middle, high = ([level[i] for level in levels] for i in (0, 1, -1))
        moved = f"np.where(np.eye({len(levels)}), end, middle) for end in ({low}, {high})"
        points = f"np.vstack([middle, *({moved})])"
        return f"middle = {middle}\n    {_listed(points)}"
    return _listed(points)


def _listed(points: str) -> str:
    return f"points = {points}\n    choices = points.astype(space.dtype).reshape(-1, *space.shape)"


def _levels(least: Any, most: Any, whole: bool) -> list[float]:
    """Both ends and the middle. An end that is unbounded is put 2 from the other, or at ±1."""
    # The shortest text of a float32 reads back as the same float32.
    low, high = (int(end) if whole else float(str(end)) for end in (least, most))
    has_low, has_high = abs(low) < 1e30, abs(high) < 1e30
    low = low if has_low else high - 2 if has_high else -1.0
    high = high if has_high else low + 2
    return [low, (low + high) // 2 if whole else (low + high) / 2, high]


def digits(space: Any) -> list[range] | None:
    """The values of each part of an observation that is a row of whole numbers, if it is one."""
    if isinstance(space, spaces.MultiDiscrete) and space.nvec.ndim == 1:
        parts = zip(space.start.tolist(), space.nvec.tolist(), strict=True)
        return [range(start, start + count) for start, count in parts]
    if isinstance(space, spaces.Tuple) and all(isinstance(s, spaces.Discrete) for s in space):
        return [values(part) for part in space]
    return None


def _leaves(space: Any) -> list[Any]:
    """The spaces that a nested one is made of, in the order in which `flat` reads them."""
    if isinstance(space, spaces.Dict):
        return [leaf for key in sorted(space.spaces, key=str) for leaf in _leaves(space[key])]
    if isinstance(space, spaces.Tuple):
        return [leaf for part in space for leaf in _leaves(part)]
    return [space]


def has_keys(space: Any) -> bool:
    """Whether its members are states to tell apart, rather than points to measure."""
    if isinstance(space, spaces.Box):
        return space.dtype.kind != "f" and len(space.shape) > 1
    return not any(isinstance(x, spaces.Box) and x.dtype.kind == "f" for x in _leaves(space))


def has_one_structure(space: Any) -> bool:
    """Whether all its members have the same keys and lengths, text apart, unlike a `Sequence`'s."""
    return all(x.shape is not None or x.dtype == np.dtype(str) for x in _leaves(space))


def bounds(space: Any) -> tuple[Any, Any]:
    """The ends of each coordinate of a flattened member. None if it is not a row of numbers."""
    ends = [_ends(leaf) for leaf in _leaves(space)]
    if not ends or any(pair is None for pair in ends):
        return None, None
    low, high = (np.concatenate(list(map(np.ravel, end))) for end in zip(*ends, strict=True))
    return low.astype(np.float64), high.astype(np.float64)


def _ends(space: Any) -> Any:
    if isinstance(space, spaces.Box):
        return space.low, space.high
    if isinstance(space, spaces.Discrete):
        return values(space)[0], values(space)[-1]
    if isinstance(space, spaces.MultiDiscrete):
        return space.start, space.start.astype(np.float64) + space.nvec - 1
    if isinstance(space, spaces.MultiBinary):
        return np.zeros(space.shape), np.ones(space.shape)
    return None
