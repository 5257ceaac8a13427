"""Compiling a user's function, with bounds checks and a short account of any failure."""

import functools
import linecache
import re
import types
from typing import Any, NamedTuple

import numba


class Compiled(NamedTuple):
    """A function for the engine to call. `signature` names its entry in `user/compiled.rs`."""

    signature: str
    address: int
    owner: Any


def _float_of_flag(flag: Any) -> Any:
    """Numba lacks `float(x >= 1)`, which is how rewards are often written."""
    return (lambda flag: 1.0 if flag else 0.0) if isinstance(flag, numba.types.Boolean) else None


numba.extending.overload(float, strict=False)(_float_of_flag)


def entry_point(name: str, function: Any, *parameters: Any) -> Compiled:
    """Compile a function that returns 0 on failure, as it will too if it raises."""
    inner = numba.njit(function, forceinline=True)

    @numba.njit(forceinline=True)  # type: ignore[untyped-decorator]
    def guarded(*arguments: Any) -> Any:
        try:
            return inner(*arguments)
        except Exception:
            return 0

    entries = {
        4: lambda a, b, c, d: guarded(a, b, c, d),
        6: lambda a, b, c, d, e, f: guarded(a, b, c, d, e, f),
    }
    owner = numba.cfunc(numba.int32(*parameters))(entries[len(parameters)])
    return Compiled(name, owner.address, owner)


def jitted(name: str, function: Any, *arguments: Any) -> tuple[Any, Any]:
    """The function compiled for these argument types, and the type that it returns."""
    plain = getattr(function, "py_func", function)
    if not isinstance(plain, types.FunctionType):
        raise TypeError(f"with compile=True, {name} must be a plain function, not {function!r}")
    dispatcher = _dispatcher(plain, {})
    try:
        signature = dispatcher.typingctx.resolve_function_type(
            numba.typeof(dispatcher), arguments, {}
        )
    except Exception as error:
        raise TypeError(_account(name, plain, str(error))) from None
    return dispatcher, signature.return_type


def _dispatcher(function: types.FunctionType, made: dict[Any, Any]) -> Any:
    """The helpers that it calls are compiled too, so that none of them skips bounds checks."""
    if function in made:
        return made[function]
    namespace = dict(function.__globals__)
    cells = tuple(types.CellType() for _ in function.__closure__ or ())
    twin = types.FunctionType(function.__code__, namespace, None, function.__defaults__, cells)
    made[function] = numba.njit(functools.update_wrapper(twin, function), boundscheck=True)

    def compiled(value: Any) -> Any:
        plain = getattr(value, "py_func", value)
        if not isinstance(plain, types.FunctionType) or _numba_knows(plain):
            return value
        return _dispatcher(plain, made)

    for name in names_used(function.__code__) & namespace.keys():
        namespace[name] = compiled(namespace[name])
    for cell, original in zip(cells, function.__closure__ or (), strict=True):
        cell.cell_contents = compiled(original.cell_contents)
    return made[function]


def _numba_knows(function: Any) -> bool:
    """Whether Numba has its own version, as of NumPy's functions."""
    context = numba.core.registry.cpu_target.typing_context
    context.refresh()
    try:
        context.resolve_value_type(function)
    except ValueError:
        return False
    return True


def names_used(code: types.CodeType) -> set[str]:
    """The globals and attributes that some code, or code inside it, refers to."""
    nested = (names_used(inner) for inner in code.co_consts if isinstance(inner, types.CodeType))
    return set(code.co_names).union(*nested)


def _account(name: str, function: types.FunctionType, report: str) -> str:
    """Numba's report runs to pages. Keep the reason, and the first line that is the user's."""
    lines = [line.strip() for line in re.sub(r"\x1b\[[\d;]*m", "", report).splitlines()]
    telling = [line for line in lines if line and not line.startswith("Failed in ")]
    reason = " ".join(telling[:2] if telling[0].endswith(":") else telling[:1])
    places = re.findall(r'File "(.+)", line (\d+)|Raised from (.+) \((\d+)\)', report)
    found = ((path or other, int(line or number)) for path, line, other, number in places)
    start = function.__code__.co_filename, function.__code__.co_firstlineno
    path, line = next(
        (place for place in found if "numba" not in re.split(r"[/\\]", place[0])), start
    )
    source = linecache.getline(path, line).strip()
    return (
        f"Numba cannot compile {name}: {reason[:300]}\n"
        f'  File "{path}", line {line}\n    {source}\n'
        "Keep to numbers, tuples and NumPy arrays there, or leave compile=False."
    )
