"""An episode's state that users' code keeps in a class or a module, where copies would share it."""

import inspect
import pickle
import types
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from . import variables
from .variables import MISSING
from .writes import Path, writes

_CONTAINERS = (list, dict, set, deque, np.ndarray)


class Slot(NamedTuple):
    """A global of a namespace, or an attribute of an object. Only plain data in it is saved."""

    owner: Any
    name: str

    def get(self) -> bytes:
        value = self._value()
        return pickle.dumps(value) if is_plain(value) else b""

    def set(self, saved: bytes) -> None:
        # What could not be saved must not be overwritten.
        if saved and saved != (now := self.get()) and (now or self._value() is MISSING):
            self._assign(pickle.loads(saved))

    def _value(self) -> Any:
        members = self.owner if isinstance(self.owner, dict) else vars(self.owner)
        return members.get(self.name, MISSING)

    def _assign(self, value: Any) -> None:
        assign: Any = dict.__setitem__ if isinstance(self.owner, dict) else setattr
        assign(self.owner, self.name, value)


class Contents(Slot):
    """All that a container holds. It stays the same object, as other names may refer to it."""

    def _value(self) -> Any:
        if isinstance(self.owner, np.ndarray):
            return self.owner
        return dict(self.owner) if isinstance(self.owner, dict) else list(self.owner)

    def _assign(self, value: Any) -> None:
        if isinstance(self.owner, np.ndarray):
            self.owner[...] = value
        else:
            self.owner.clear()
            (self.owner.update if isinstance(self.owner, dict | set) else self.owner.extend)(value)


def slots_of(functions: Sequence[types.FunctionType]) -> Iterator[tuple[str, Slot]]:
    """What one of the functions initialises, as a `reset` would, and one of them reads.

    Counters and caches are read before they are set, so they stay the user's own.
    """
    names = [variables.names_read(function.__code__) for function in functions]
    for function, own in zip(functions, names, strict=True):
        if not own.initialised or function.__name__.startswith("__"):
            continue
        scope = function.__globals__ | variables.enclosed(function)
        for name, attribute in sorted(own.initialised):
            label, owner = f"{function.__module__}.{name}.{attribute}", scope.get(name)
            if not attribute and any(name in other.globals for other in names):
                yield label, Slot(function.__globals__, name)
            elif hasattr(owner, "__dict__") and any(attribute in x.attributes for x in names):
                yield label, Slot(owner, attribute)
    for function in functions:
        if "reset" in function.__name__:
            yield from _reset_in_place(function, functions)


def _reset_in_place(
    reset: types.FunctionType, functions: Sequence[types.FunctionType], own: Any = None
) -> Iterator[tuple[str, Slot]]:
    """What a `reset` overwrites inside shared objects, and one of the functions reads.

    If it is the method of a shared object, that is its `own`.
    """
    code, found = reset.__code__, writes(reset.__code__)
    read = {name for x in functions for path in writes(x.__code__).read for name in path}
    scope = {variable.name: variable.value for variable in variables.variables(reset)}
    if own is not None:
        scope[code.co_varnames[0]] = own

    def label(*path: str) -> str:
        return ".".join((reset.__module__, reset.__qualname__, *path))

    for path, key in found.refilled:
        if path[-1] in read and isinstance(container := _follow(path, scope), _CONTAINERS):
            if key is not MISSING and isinstance(container, dict):
                yield label(*path, key), Slot(container, key)
            else:
                yield label(*path), Contents(container, "")
    if own is not None:
        for path in found.assigned:
            if path[:-1] == code.co_varnames[:1] and path[-1] in read:
                yield label(*path), Slot(own, path[-1])
        return
    for path in (path for path in found.read if path[1:] and "reset" in path[-1]):
        owner = _follow(path[:-1], scope)
        methods = dict(variables.methods(type(owner)))
        method = methods.get(path[-1]) if hasattr(owner, "__dict__") else None
        if method and variables.is_users(method) and method.__code__.co_argcount:
            for name, slot in _reset_in_place(method, [*functions, *methods.values()], owner):
                yield label(*path, name), slot


def _follow(path: Path, scope: dict[str, Any]) -> Any:
    """What a path names now. This runs no property."""
    value = scope.get(path[0])
    for name in path[1:]:
        value = inspect.getattr_static(value, name, None)
    return value


def is_plain(value: Any) -> bool:
    """Whether it is only numbers and text, in built-in containers or arrays."""
    if type(value) is dict:
        return is_plain(tuple(value.items()))
    if type(value) in (list, tuple, set):
        return all(map(is_plain, value))
    if type(value) is np.ndarray or isinstance(value, np.generic):
        return bool(value.dtype.kind in "biuf")
    return value is None or type(value) in (bool, int, float, str)
