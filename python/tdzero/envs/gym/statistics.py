"""What wrappers such as `NormalizeObservation` learn during a run, as plain data."""

import collections
import copy
import inspect
import numbers
from collections.abc import Iterable, Iterator
from typing import Any

from ..._base.copies.slots import is_plain
from ..._base.copies.variables import package
from ...environment.base import INITIAL, Statistics
from ...models.gym import recognise

_UPDATE_FLAGS = ("update_running_mean", "training")
_MAX_DEPTH = 3


def read(env: Any) -> Statistics:
    """The numbers in each wrapper that may learn. A key is the wrapper's class name, its position
    among wrappers of that name, and then the attributes that lead to the number."""
    return {
        path: value
        for key, wrapper in _stateful_wrappers(env)
        for path, value in _numbers(wrapper, key, _MAX_DEPTH)
    }


def write(env: Any, learned: Statistics, frozen: bool) -> None:
    """A wrapper that the user has frozen keeps the statistics that it was given. So does a
    parameter of its constructor that has another value than the one that training began with."""
    for key, wrapper in _stateful_wrappers(env):
        flags = [name for name in _UPDATE_FLAGS if isinstance(getattr(wrapper, name, None), bool)]
        own = {path[2:]: value for path, value in learned.items() if path[:2] == key}
        if not own or not all(getattr(wrapper, name) for name in flags):
            continue
        parameters = inspect.signature(type(wrapper).__init__).parameters
        for path, value in own.items():
            present = getattr(wrapper, path[0], None)
            is_setting = path[0].lstrip("_") in parameters and isinstance(present, numbers.Real)
            is_changed = is_setting and present != own.get((*path, INITIAL), present)
            if path[-1] != INITIAL and not is_changed:
                _assign(wrapper, path, copy.deepcopy(value))
        for name in flags if frozen else ():
            setattr(wrapper, name, False)


def share(envs: Iterable[Any]) -> None:
    """Give like wrappers one running mean, so that one policy sees all on the same scale.

    Their other numbers may belong to an episode, as the discounted return does, and stay apart.
    """
    first: dict[tuple[Any, ...], Any] = {}
    for env in envs:
        for key, wrapper in _stateful_wrappers(env):
            if not getattr(wrapper, _UPDATE_FLAGS[0], True):
                continue
            for name, value in vars(wrapper).items():
                # By name, since many libraries and users have their own copy of this class.
                if type(value).__name__ == "RunningMeanStd":
                    vars(wrapper)[name] = first.setdefault((*key, name), value)


def _stateful_wrappers(env: Any) -> Iterator[tuple[tuple[str, int], Any]]:
    counts: collections.Counter[str] = collections.Counter()
    for wrapper in reversed(recognise.layers_of(env)[:-1]):
        name = type(wrapper).__name__
        if hasattr(wrapper, _UPDATE_FLAGS[0]) or package(type(wrapper)) not in (
            "gymnasium",
            "tdzero",
        ):
            yield (name, counts[name]), wrapper
            counts[name] += 1


def _numbers(owner: Any, path: tuple[Any, ...], depth: int) -> Iterator[tuple[Any, Any]]:
    for name, value in vars(owner).items():
        if name == "_saved_kwargs" or name.lstrip("_") in _UPDATE_FLAGS:
            continue
        for general, plain in ((dict, dict), (set, set), (collections.deque, list)):
            value = plain(value) if isinstance(value, general) else value
        if is_plain(value):
            yield (*path, name), copy.deepcopy(value)
        elif depth and _is_record(value):
            yield from _numbers(value, (*path, name), depth - 1)


def _is_record(value: Any) -> bool:
    """Whether it is an object that only holds things, such as a running mean."""
    is_part_of_env = any(hasattr(value, name) for name in ("unwrapped", "np_random", "entry_point"))
    is_code = isinstance(value, type) or hasattr(value, "__name__")
    return hasattr(value, "__dict__") and not (is_part_of_env or is_code)


def _assign(owner: Any, path: tuple[str, ...], value: Any) -> None:
    for name in path[:-1]:
        if (owner := getattr(owner, name, None)) is None:
            raise ValueError(
                f"a wrapper learned {'.'.join(path)} in training, but makes {name!r} only as it"
                " runs, so that cannot be put back: make it in the wrapper's __init__"
            )
    present = getattr(owner, path[-1], None)
    if isinstance(present, dict) and isinstance(value, dict):
        present.clear()
        present.update(value)
    elif isinstance(present, collections.deque) and isinstance(value, list):
        present.clear()
        present.extend(value)
    else:
        vars(owner)[path[-1]] = value
