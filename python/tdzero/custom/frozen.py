"""Compiled code keeps the globals that it first read, but a pickle of it must compile again."""

import dis
import hashlib
import types
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NoReturn

import numpy as np


class Compilable:
    """Holds functions that Numba may compile. A pickle refuses to run if their globals differ."""

    compile: bool

    def _functions(self) -> tuple[Any, ...]:
        raise NotImplementedError

    def _build(self) -> Any:
        """The functions, compiled with the globals as they are now."""
        raise NotImplementedError

    @cached_property
    def _constants(self) -> dict[str, str]:
        """What the functions read when they were first compiled. It goes into a pickle."""
        return constants(self._functions()) if self.compile else {}

    @cached_property
    def _changed(self) -> list[str]:
        now = constants(self._functions()) if self._constants else {}
        return [name for name, digest in self._constants.items() if now.get(name) != digest]

    @cached_property
    def _compiled(self) -> Any:
        return self._build() if self.compile and not self._changed else None

    def _unless_changed(self, plain: Callable[..., Any]) -> Callable[..., Any]:
        """Only a step fails, so that a result that holds this can still be read."""
        return self._refuse if self._changed else plain

    def _refuse(self, *arguments: Any) -> NoReturn:
        raise ValueError(
            f"{self!r} was compiled when {', '.join(self._changed)} had another value, so this copy"
            " cannot go on exactly: restore that value before unpickling, or make a new one"
        )


def constants(functions: tuple[Any, ...]) -> dict[str, str]:
    """A digest, the same in every process, of each number, text and array that the code reads."""
    found: dict[str, str] = {}
    waiting, seen = list(functions), set()
    while waiting:
        function = getattr(waiting[-1], "py_func", waiting[-1])
        del waiting[-1]
        if not isinstance(function, types.FunctionType) or function in seen:
            continue
        seen.add(function)
        if str(function.__module__).partition(".")[0] in ("numpy", "numba"):
            continue
        for name, value in _read_by(function):
            waiting.append(value)
            if (text := _as_text(value)) is not None:
                key = f"{name} in {function.__name__}"
                found[key] = hashlib.sha256((found.get(key, "") + text).encode()).hexdigest()
    return found


def _read_by(function: types.FunctionType) -> Iterator[tuple[str, Any]]:
    """Its globals, the variables that it encloses, and the attributes that it takes of modules."""
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    held = {name: cell.cell_contents for name, cell in cells}
    yield from held.items()
    name, value = "", None
    for step in _instructions(function.__code__):
        if step.opname == "LOAD_GLOBAL":
            name, value = step.argval, function.__globals__.get(step.argval)
        elif step.opname == "LOAD_DEREF":
            name, value = step.argval, held.get(step.argval)
        elif step.opname in ("LOAD_ATTR", "LOAD_METHOD") and isinstance(value, types.ModuleType):
            name, value = f"{name}.{step.argval}", vars(value).get(step.argval)
        elif step.opname != "EXTENDED_ARG":
            value = None
        if value is not None:
            yield name, value


def _instructions(code: types.CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            yield from _instructions(inner)


def _as_text(value: Any) -> str | None:
    if isinstance(value, np.ndarray | np.generic):
        return f"{value.dtype}{value.shape}{hashlib.sha256(value.tobytes()).hexdigest()}"
    if isinstance(value, tuple):
        return repr([_as_text(part) for part in value])
    return repr(value) if isinstance(value, int | float | complex | str | bytes) else None
