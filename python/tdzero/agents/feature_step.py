"""What a `Rule` on features is given, and the memory that it keeps."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._base import checks
from .._base.checks import Floats
from .._jit import checked_params
from .._jit.params import record_class
from .next_action import UNPICKED

Memory: TypeAlias = int | Mapping[str, tuple[int, ...]]
"""So many arrays like `q`, or the shape of each array by name."""

MAX_TABLES = 1000
_MAX_AXES = 8


class FeatureStep(NamedTuple):
    """What a `Rule` on features learns from. Its arrays are read-only, except for `memory`.

    After `terminated` there is no next state: `next_x` and `next_values` are 0, and `next_active`
    is empty.

    Args:
        x: The state's features, or a row of them for each action if they depend on that.
        action: The position of the action taken.
        reward: The step's reward.
        next_x: The features of the state that it led to.
        next_action: With `on_policy=True`, the action that will be taken next. Without it, using
            this is an error.
        terminated: Whether the task is over, so that the target is the reward alone.
        truncated: Whether the episode has been cut short.
        alpha: The step size for this update, already divided by the features' `alpha_divisor`.
        gamma: The discount.
        time: The steps before this one.
        values: `x @ q` before the update, with −inf for an action that the state does not allow.
        next_values: The same for `next_x`.
        active: The places where `x` may not be 0. With sparse features they are few.
        next_active: The same for `next_x`.
        state: The position of a finite state, and otherwise 0.
        next_state: The same for the next state. After `terminated` it is `state`.
        memory: The rule's own arrays. They start at 0.
        rng: The run's own generator for learning.
        columns: In `replay`, this row's entries in the rule's `columns`, by name.
    """

    x: Floats
    action: int
    reward: float
    next_x: Floats
    next_action: int
    terminated: bool
    truncated: bool
    alpha: float
    gamma: float
    time: int
    values: Floats
    next_values: Floats
    active: Any
    next_active: Any
    state: int
    next_state: int
    memory: Any
    rng: "np.random.Generator"
    columns: Any


def checked_memory(name: str, given: Any) -> Memory:
    """The check of `memory=`."""
    if not isinstance(given, Mapping):
        return checks.count(name, given, 0, MAX_TABLES)
    # Its names are read as those of `params` are.
    checked_params(name, dict.fromkeys(given, 0))
    return {key: _checked_shape(f"{name}[{key!r}]", shape) for key, shape in given.items()} or 0


def _checked_shape(name: str, given: Any) -> tuple[int, ...]:
    sides = given if isinstance(given, list | tuple) else [given]
    shape = tuple(checks.count(f"each length of {name}", side) for side in sides)
    if not 1 <= len(shape) <= _MAX_AXES or math.prod(shape) > checks.LARGEST_COUNT // MAX_TABLES:
        raise ValueError(
            f"{name} must be a length, or a shape of 1 to {_MAX_AXES} axes that fits in memory, not"
            f" {given!r}. For one number, give 1"
        )
    return shape


def weights_shape(shared: Any, actions: int) -> tuple[int, ...]:
    """That of `q`. `shared` says of each feature whether it depends on the action."""
    count = int(np.count_nonzero(shared))
    return (count + (len(shared) - count) * actions,) if count else (len(shared), actions)


def memory_size(memory: Memory, shape: tuple[int, ...]) -> int:
    if isinstance(memory, int):
        return memory * math.prod(shape)
    return sum(map(math.prod, memory.values()))


def memory_view(memory: Memory, flat: Floats, shape: tuple[int, ...]) -> Any:
    """The engine's numbers as the rule sees them. Weights of this `shape` lie column by column."""
    if isinstance(memory, int):
        return flat.reshape(memory, *shape[::-1]).swapaxes(1, -1)
    arrays, start = [], 0
    for own in memory.values():
        arrays.append(flat[start : (start := start + math.prod(own))].reshape(own))
    return record_class(tuple(memory))(*arrays)


def plain_arguments(
    on_policy: bool, per_action: bool, memory: Memory, given: tuple[Any, ...], columns: Any
) -> tuple[Floats, FeatureStep]:
    """What the plain function takes, from what the engine has `given`."""
    cells, start, here, there, (reward, *told), rng = given
    (state, action, x, active, values), flat = here, cells.reshape(-1)
    next_state, next_action, next_x, next_active, next_values = there
    next_action = next_action if on_policy else UNPICKED
    for array in (*here[2:], *there[2:]):
        array.flags.writeable = False
    if per_action:
        x, next_x = x.reshape(len(values), -1), next_x.reshape(len(values), -1)
        q = flat[: x.shape[1]]
    else:
        q = flat[: len(x) * len(values)].reshape(len(values), -1).T
    seen = values, next_values, active, next_active, state, next_state
    own = memory_view(memory, flat[start:], q.shape)
    return q, FeatureStep(x, action, reward, next_x, next_action, *told, *seen, own, rng, columns)  # type: ignore[call-arg]
