"""A digest of a description, code included, that is the same in every process."""

import hashlib
import types
from functools import cached_property
from typing import Any

import numpy as np

from .._labels import Labels

_LIBRARIES = ("numpy", "scipy", "gymnasium", "numba", "tdzero")
"""Their functions are known by name alone."""


def fingerprint(value: object, *, code: bool = True) -> str:
    """Without `code`, every function counts as the same."""
    return hashlib.sha256(repr(_outline(value, code, ())).encode()).hexdigest()


def lasting(value: object, state: dict[str, Any]) -> dict[str, Any]:
    """An object's attributes without its caches."""
    kind = type(value)
    return {k: v for k, v in state.items() if not isinstance(getattr(kind, k, 0), cached_property)}


def _outline(value: Any, code: bool, within: tuple[int, ...]) -> Any:
    if value is None or isinstance(value, int | float | complex | str | bytes | range | np.generic):
        return value
    if id(value) in within or isinstance(value, np.random.Generator):
        return None

    def each(parts: Any) -> list[Any]:
        inside = (*within, id(value))
        return [_outline(part, code, inside) for part in parts]

    if isinstance(value, np.ndarray):
        if value.dtype.hasobject:
            return each(value.tolist())
        return value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).digest()
    if isinstance(value, tuple | list | Labels):
        return each(value)
    if isinstance(value, dict):
        return each(value.items())
    if isinstance(value, set | frozenset):
        return sorted(map(repr, each(value)))
    if isinstance(value, types.ModuleType | type):
        return value.__name__
    if isinstance(value, types.CodeType):
        return value.co_code, value.co_names, each(value.co_consts)
    function = getattr(value, "py_func", value)
    if isinstance(function, types.FunctionType):
        if not code or str(function.__module__).partition(".")[0] in _LIBRARIES:
            return code and function.__qualname__
        read = [function.__globals__.get(name) for name in _names(function.__code__)]
        held = [cell.cell_contents for cell in function.__closure__ or ()]
        return each([function.__code__, read, held, function.__defaults__, function.__kwdefaults__])
    kind = type(value)
    methods = [part for part in vars(kind).values() if isinstance(part, types.FunctionType)]
    if not code or kind.__module__.partition(".")[0] in _LIBRARIES:
        methods = []
    return kind.__name__, each([_contents(value), [method.__code__ for method in methods]])


def _contents(value: Any) -> Any:
    if hasattr(value, "iloc"):
        return [value.to_numpy(), *(axis.tolist() for axis in value.axes)]
    try:
        reduced = value.__reduce_ex__(2)
    except TypeError:
        return None
    if isinstance(reduced, str):
        return reduced
    state = reduced[2] if len(reduced) > 2 else None
    if isinstance(state, dict):
        state = dict(sorted(lasting(value, state).items()))
    return reduced[1], state, [list(items or ()) for items in reduced[3:5]]


def _names(code: types.CodeType) -> list[str]:
    inner = (part for part in code.co_consts if isinstance(part, types.CodeType))
    return [*code.co_names, *(name for part in inner for name in _names(part))]
