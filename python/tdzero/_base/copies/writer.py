"""Writing a user's objects as a pickle that shares their classes and copies their functions."""

import copy
import copyreg
import inspect
import io
import pickle
import sys
import types
import weakref
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from ..labels import Labels
from . import arrays, generators, variables
from .generators import RngProxy, gymnasium_class
from .reader import ORIGINS, Reader
from .variables import ASSIGNED, MISSING, package

LARGE_ARRAY_BYTES = 2**23
CONSTANT = (type(None), int, float, complex, str, bytes, range, np.generic, type, types.ModuleType)
# Locks, loggers, progress bars and the like: they serve the program, and are no part of a problem.
_SERVICES = {
    *("threading", "_thread", "queue", "_queue", "multiprocessing", "concurrent", "logging"),
    *("tqdm", "matplotlib", "IPython", "ipykernel", "unittest", "_pytest", "ctypes"),
}
_USERS_CLASSES: weakref.WeakKeyDictionary[type, bool] = weakref.WeakKeyDictionary()
_CALLS = {call for call in vars(Reader).values() if isinstance(call, types.FunctionType)}


class UncopyableError(TypeError):
    """Something that may hold state can be neither copied nor shared."""


class _Kept(NamedTuple):
    """Marks a value that copies share."""

    value: Any


class Writer(pickle.Pickler):
    """Writes the value, and then assignments that give its functions their own variables.

    `keep` and `strict` are as for `Snapshot`. A `dry_run` only finds what would be copied.
    """

    def __init__(self, keep: Iterable[Any], strict: bool, dry_run: bool = False) -> None:
        self.file = io.BytesIO()
        super().__init__(self.file, pickle.HIGHEST_PROTOCOL)
        self.shared: list[Any] = []
        self.generators: list[Any] = []
        self.generators_in_globals: list[Any] = []
        self.read: set[Any] = set()
        self.assigned: set[Any] = set()
        self.is_exact, self.has_state = True, False
        self._keep = {id(thing): thing for thing in keep}
        self._strict, self._dry_run, self._in_global = strict, dry_run, False
        self._numbers: dict[int, int] = {}
        self._functions: list[types.FunctionType] = []
        self._objects: list[Any] = []
        self._mujoco: list[Any] = []
        self._object_ids: set[int] = set()
        self._owned_generators: set[int] = set()

    def write(self, value: Any) -> None:
        self.dump(value)
        self._strict = False
        passive: list[tuple[Any, ...]] = []
        done = objects_done = 0
        while done < len(self._functions) or objects_done < len(self._objects):
            if done < len(self._functions):
                passive += self._write_variables(self._functions[done])
                done += 1
            else:
                self._write_class_members(self._objects[objects_done])
                objects_done += 1
        # A list that is only appended to stays shared, so that the user sees what runs log in it,
        # unless it has been copied for another reason.
        copied = self.memo.copy() if passive else {}
        for assignment in passive:
            if id(assignment[-1]) in copied:
                self.dump(assignment)
        self.dump(None)
        self.dump(self.generators)

    def _write_variables(self, function: types.FunctionType) -> list[tuple[Any, ...]]:
        passive, is_users = [], variables.is_users(function)
        for name, value, used, cell in variables.variables(function):
            if cell is None and not is_users:
                continue
            place = (id(function.__globals__), name) if cell is None else id(cell)
            if self._is_fixed(value) and not (callable(value) or inspect.ismodule(value)):
                self.read.add(place)
            if ASSIGNED in used:
                self.assigned.add(place)
                self.has_state = True
            elif cell is None and self._is_fixed(value):
                if self._dry_run and not isinstance(value, CONSTANT):
                    self._share(value)
                continue
            if value is MISSING:
                continue
            assignment = "variable", function, name, value
            if variables.is_passive(used) and not callable(value):
                passive.append(assignment)
                continue
            self.has_state |= not self._is_fixed(value) and type(value) is not types.FunctionType
            self._in_global = cell is None
            self.dump(assignment)
        self._in_global = False
        for name in ("__defaults__", "__kwdefaults__", "__dict__"):
            if (value := getattr(function, name)) and not self._is_fixed(value):
                self.has_state = True
                self.dump(("attribute", function, name, value))
        return passive

    def _write_class_members(self, thing: Any) -> None:
        """Copies share their class, so give the object its own copy of each mutable class
        attribute, and of each method that reads the original through a global or a closure."""
        kind, own = type(thing), vars(thing)
        used: dict[str, set[str]] = {}
        for name, method in variables.methods(kind):
            if name in ("__init__", "__new__") or not variables.is_users(method):
                continue
            for key, found in variables.names_read(method.__code__).uses.items():
                used.setdefault(key, set()).update(found)
            if name in own or not (stale := self._original_read_by(method, set())):
                continue
            if self._dry_run:
                self.dump(method)
            elif getattr(kind, name) is method and not name.startswith("__"):
                self.dump(("method", thing, name, method))
            elif isinstance(stale.value, gymnasium_class("Env")):
                raise UncopyableError(
                    f"{method.__qualname__} reads the original through the variable {stale.name!r}"
                    " and not through self"
                )
        for key, found in used.items():
            name = key.removeprefix("self.")
            if name == key or name in own or f".{name}" in used or variables.is_passive(found):
                continue
            value = next((vars(base)[name] for base in kind.__mro__ if name in vars(base)), None)
            if isinstance(value, list | dict | set | np.ndarray) or self._is_original(value):
                self.dump(("member", thing, name, value))

    def _original_read_by(self, function: Any, seen: set[int]) -> variables.Variable | None:
        seen.add(id(function))
        for variable in variables.variables(function):
            value = variable.value
            if self._is_original(value) and not variables.is_passive(variable.uses):
                return variable
            is_helper = isinstance(value, types.FunctionType) and variables.is_users(value)
            is_new = is_helper and id(value) not in seen
            if is_new and (found := self._original_read_by(value, seen)):
                return found
        return None

    def _is_original(self, value: Any) -> bool:
        """Whether it is an object that is being copied, or in a dry run one that might be."""
        is_env = isinstance(value, gymnasium_class("Env"))
        if self._dry_run:
            return is_env or _has_users_methods(type(value))
        return id(value.unwrapped if is_env else value) in self._object_ids

    def _is_fixed(self, value: Any) -> bool:
        """Whether every copy can use this very object."""
        if isinstance(value, tuple | frozenset):
            return all(map(self._is_fixed, value))
        if isinstance(value, types.FunctionType):
            return not self._is_copied(value)
        if isinstance(value, types.BuiltinFunctionType):
            return isinstance(value.__self__, CONSTANT)
        kind = type(value)
        return (
            isinstance(value, (*CONSTANT, Labels, np.ufunc, types.CodeType, types.EllipsisType))
            or kind is object
            # The user may expect to catch this very exception.
            or isinstance(value, BaseException)
            or id(value) in self._keep
            or getattr(kind, "_shared_by_copies", False) is True
            or package(kind) == "numba"
            or (package(kind) == "numpy" and callable(value) and hasattr(value, "__wrapped__"))
            or (not self._strict and self._is_service(value))
        )

    def _is_service(self, value: Any) -> bool:
        if isinstance(value, io.IOBase):
            return value.closed or not value.readable()
        return package(type(value)) in _SERVICES

    def _is_copied(self, function: types.FunctionType) -> bool:
        if variables.is_users(function):
            return True
        named = getattr(sys.modules.get(function.__module__), function.__qualname__, None)
        is_proxied = function.__globals__ is vars(generators)
        is_local = named is not function or variables.is_users(_unwrapped(function))
        return function.__closure__ is not None and is_local and not is_proxied

    def _share(self, thing: Any) -> tuple[Any, ...]:
        self.shared.append(thing)
        return Reader.shared, (len(self.shared) - 1,)

    def _number(self, thing: Any) -> int:
        return self._numbers.setdefault(id(thing), len(self._numbers))

    def reducer_override(self, thing: Any) -> Any:
        """Pickle asks this about everything but numbers, text and built-in containers."""
        kind = type(thing)
        if kind is types.FunctionType:
            return self._reduce_function(thing)
        if kind is _Kept:
            return self._share(thing.value)
        if kind in weakref.ProxyTypes or kind is weakref.ref:
            return self._reduce_weak(thing)
        if isinstance(thing, np.generic | np.dtype):
            return NotImplemented
        if not isinstance(thing, tuple) and self._is_fixed(thing):
            return self._share(thing)
        if kind is types.MethodType:
            return self._reduce_method(thing)
        if kind is RngProxy or (kind is np.random.Generator and not generators.is_generator(thing)):
            return Reader.rng_proxy, ()
        if self._dry_run and package(kind) == "tdzero" and not hasattr(thing, "unwrapped"):
            return self._share(thing)
        self._add_generator(thing)
        return self._reduce_array(thing) if kind is np.ndarray else self._reduce_object(thing)

    def _add_generator(self, thing: Any) -> None:
        """Gymnasium's environments and spaces make their generator lazily. They are listed in its
        place, so that the list is the same before and after."""
        is_env = isinstance(thing, gymnasium_class("Env")) and thing.unwrapped is thing
        if (is_env or generators.is_generator(thing)) and id(thing) not in self._owned_generators:
            self.generators.append(thing)
            self.generators_in_globals += [thing] * self._in_global
            inner = getattr(thing, "_np_random", thing)
            self._owned_generators |= {id(inner), id(getattr(inner, "bit_generator", inner))}

    def _reduce_function(self, function: types.FunctionType) -> Any:
        if function in _CALLS:
            return NotImplemented
        if function.__globals__ is vars(generators) and function.__closure__:
            # A method of an `RngProxy`, which the simulator has kept.
            cells = variables.enclosed(function)
            return getattr, (cells["self"], cells["name"])
        if not self._is_copied(function):
            return self._share(function)
        self._functions.append(function)
        cells_numbers = tuple(map(self._number, function.__closure__ or ()))
        scope = self._number(function.__globals__) if variables.is_users(function) else None
        return Reader.function, (_Kept(ORIGINS.get(function, function)), scope, cells_numbers)

    def _reduce_method(self, method: types.MethodType) -> Any:
        function, owner = method.__func__, method.__self__
        self.has_state = True
        if not isinstance(function, types.FunctionType):
            return NotImplemented
        bases = (owner if isinstance(owner, type) else type(owner)).__mro__
        members = (member for base in bases for member in vars(base).values())
        is_member = any(getattr(member, "__func__", member) is function for member in members)
        # The owner may not have been written yet.
        self._object_ids.add(id(owner))
        if is_member and not self._original_read_by(function, set()):
            return Reader.method, (_Kept(function), owner)
        return Reader.method, (function, owner)

    def _reduce_weak(self, weak: Any) -> Any:
        is_proxy = type(weak) is not weakref.ref
        target = weak.__init__.__self__ if is_proxy else weak()
        if not isinstance(target, gymnasium_class("Env")):
            return self._share(weak)
        return (weakref.proxy if is_proxy else weakref.ref), (target,)

    def _reduce_array(self, array: Any) -> Any:
        if self._dry_run:
            return int, ()
        if array.nbytes > LARGE_ARRAY_BYTES and not self._strict:
            return Reader.read_only, (_Kept(array),)
        base = array.base
        if isinstance(base, np.ndarray) and base.nbytes > LARGE_ARRAY_BYTES > array.nbytes:
            # A slice of a large table need not bring all of it along.
            return NotImplemented
        return arrays.as_view(array, self._mujoco) or NotImplemented

    def _reduce_object(self, thing: Any) -> Any:
        kind = type(thing)
        self.has_state = True
        self._object_ids.add(id(thing))
        if kind in copyreg.dispatch_table:
            return NotImplemented
        if package(kind) == "mujoco":
            if part := arrays.as_part(thing, self._mujoco):
                return part
            if kind.__name__ in ("MjModel", "MjData"):
                self._mujoco.append(thing)
        if isinstance(getattr(thing, "__dict__", None), dict) and _has_users_methods(kind):
            self._objects.append(thing)
        if hasattr(thing, "_ezpickle_args") and hasattr(kind, "__setstate__"):
            return self._reduce_rebuilt(thing)
        if kind.__name__ == "MujocoRenderer":
            return _by_attributes(thing, vars(thing) | {"_viewers": {}, "viewer": None})
        if kind is getattr(gymnasium_class("vector"), "SyncVectorEnv", None):
            # It never calls its factories again, and those of `make_vec` cannot be pickled.
            return _by_attributes(thing, vars(thing) | {"env_fns": ()})
        deepcopy = getattr(kind, "__deepcopy__", None)
        if not (isinstance(deepcopy, types.FunctionType) and variables.is_users(deepcopy)):
            try:
                reduced = self._reduced(thing)
            except Exception as error:
                if deepcopy is None:
                    return self._reduce_uncopyable(thing, error)
            else:
                return self._share(thing) if isinstance(reduced, str) else reduced
        if self._dry_run:
            return _by_attributes(thing, getattr(thing, "__dict__", {}))
        return Reader.deepcopy, (_Kept(copy.deepcopy(thing)),)

    def _reduced(self, thing: Any) -> Any:
        kind: Any = type(thing)
        # pybind11 aborts the process if an object with no state to give is reduced.
        is_bound = type(kind).__name__ == "pybind11_type" and not hasattr(kind, "__setstate__")
        if is_bound and kind.__reduce__ is object.__reduce__:
            raise TypeError(f"cannot pickle {kind.__name__!r} object")
        reduced = thing.__reduce_ex__(4)
        # pickle would ask the empty copy for `__setstate__`, on which a wrapper that forwards
        # attributes, as shimmy's do, recurses for ever.
        forwards = hasattr(kind, "__getattr__") and not hasattr(kind, "__setstate__")
        if forwards and len(reduced) == 5 and type(reduced[2]) is dict:
            return *reduced, Reader.set_attributes
        return reduced

    def _reduce_uncopyable(self, thing: Any, error: Exception) -> Any:
        # A module's own resource, such as a connection, serves every environment in it.
        steps = isinstance(thing, types.GeneratorType) or package(type(thing)) == "mujoco"
        if self._dry_run or (self._in_global and not steps) or hasattr(thing, "getrandbits"):
            return self._share(thing)
        raise UncopyableError(str(error)) from error

    def _reduce_rebuilt(self, thing: Any) -> Any:
        """Gymnasium's `EzPickle` keeps only the constructor's arguments, and loses edits."""
        state = vars(thing)
        if self._dry_run or any(package(type(part)) == "mujoco" for part in state.values()):
            return _by_attributes(thing, state)
        kept = {name: part for name, part in state.items() if _can_copy(part, thing)}
        self.is_exact &= len(kept) == len(state)
        arguments = type(thing), thing._ezpickle_args, thing._ezpickle_kwargs
        return Reader.construct, arguments, kept, None, None, Reader.set_attributes


def _unwrapped(function: Any) -> Any:
    inner = getattr(function, "__wrapped__", None)
    return inner if isinstance(inner, types.FunctionType) else function


def _has_users_methods(kind: type) -> bool:
    if kind not in _USERS_CLASSES:
        _USERS_CLASSES[kind] = any(variables.is_users(f) for _, f in variables.methods(kind))
    return _USERS_CLASSES[kind]


def _can_copy(part: Any, whole: Any) -> bool:
    try:
        Writer([whole], strict=True).write(part)
    except Exception:
        return False
    return True


def _by_attributes(thing: Any, state: dict[str, Any]) -> tuple[Any, ...]:
    return Reader.blank, (type(thing),), state, None, None, Reader.set_attributes
