"""Compiling again whenever the code, or anything that it reads, has changed."""

import contextlib
import types
import weakref
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

from .checks import CheckedFunction, EntryPoint
from .fingerprint import Fingerprint, fingerprint
from .params import Params

_MAX_CACHED = 32
_cache: dict[Any, tuple[EntryPoint, list[object]]] = {}
"""Shared by equal functions, as in the settings of a sweep or the pieces that a worker gets."""
_helper_digests: weakref.WeakKeyDictionary[Any, str] = weakref.WeakKeyDictionary()
_single_steps = ContextVar("single_steps", default=False)


@contextlib.contextmanager
def single_steps() -> Iterator[None]:
    """For making what the user's own loop steps, such as a `Learner`.

    That loop may change a global between any two steps, and a fingerprint costs more than a step.
    So functions that read the user's variables stay uncompiled there.
    """
    token = _single_steps.set(True)
    try:
        yield
    finally:
        _single_steps.reset(token)


def in_single_steps() -> bool:
    return _single_steps.get()


class Compilable:
    """Holds functions that Numba compiles if `compile` is set."""

    compile: bool
    params: Params | None = None

    def _inputs(self) -> tuple[Params | None, ...]:
        """The values that machine code reads as it runs, so that only their types are fixed."""
        return (self.params,)

    def _functions(self) -> tuple[Any, ...]:
        raise NotImplementedError

    def _compile_options(self) -> object:
        """Whatever else the machine code depends on. It never changes."""
        return None

    def _build(self) -> EntryPoint:
        """The functions, compiled with the values that they read now."""
        raise NotImplementedError

    def _machine_code(self) -> CheckedFunction | None:
        """What the engine runs for the length of one call, or None to run the plain functions."""
        if not self.compile:
            return None
        functions, inputs = self._functions(), self._inputs()
        code = Fingerprint(functions)
        if _single_steps.get() and (code.reads_variables or any(map(_holds_values, functions))):
            return None
        _refresh(code.numba_helpers)
        layouts = (None if each is None else each.layout for each in inputs)
        version = code.digest, *layouts, *map(id, code.opaque)
        known = vars(self).get("_compiled")
        if known is None or known[0] != version or known[1].failed:
            key = type(self), version, fingerprint(self._compile_options())
            entry = _cache.pop(key, None)
            if entry is None or entry[0].failed:
                # The opaque objects are held, so that their ids are not used again.
                entry = self._build(), code.opaque
            _cache[key] = entry
            for old in list(_cache)[:-_MAX_CACHED]:
                _cache.pop(old, None)
            vars(self)["_compiled"] = known = version, *entry
        return CheckedFunction(known[1], inputs)


def _holds_values(function: Any) -> bool:
    """Whether it is a method, a partial or an object, whose contents may change."""
    plain = getattr(function, "py_func", function)
    return plain is not None and not isinstance(plain, types.FunctionType)


def _refresh(helpers: list[Any]) -> None:
    """A helper under `numba.njit` keeps its first globals, and the plain function calls it."""
    for helper in helpers:
        if _helper_digests.get(helper) != (digest := fingerprint(helper)):
            helper.recompile()
            _helper_digests[helper] = digest
