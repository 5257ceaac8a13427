"""Compiling a user's function, with bounds checks and a short message for any failure."""

import functools
import linecache
import re
import types
from typing import Any

import numba
import numpy as np

from ..._base.copies.variables import enclosed, is_library_module, names_read
from ..params import Params
from .calls import params_type
from .lowering import CheckedCompiler, GlobalRandomnessError


def _float_of_flag(flag: Any) -> Any:
    """Numba lacks `float(x >= 1)`, which is how rewards are often written."""
    return (lambda flag: 1.0 if flag else 0.0) if isinstance(flag, numba.types.Boolean) else None


numba.extending.overload(float, strict=False)(_float_of_flag)


def jitted(
    name: str,
    function: Any,
    *arguments: Any,
    params: Params | None = None,
    keywords: tuple[str, ...] = (),
) -> tuple[Any, Any]:
    """The function compiled for these argument types, and the type that it returns.

    Compiled code calls it with `params` last, which the user's function gets unless it is None.
    `keywords` are the names by which that function takes its last arguments.
    """
    plain = getattr(function, "py_func", function)
    if not isinstance(plain, types.FunctionType):
        raise TypeError(f"with compile=True, {name} must be a plain function, not {function!r}")
    dispatcher = _dispatcher(plain, {}, forceinline=True)
    kinds = [*arguments, *[params_type(params)] * (params is not None)]
    ordered = len(kinds) - len(keywords)
    named = dict(zip(keywords, kinds[ordered:], strict=True))
    try:
        signature = dispatcher.typingctx.resolve_function_type(
            numba.typeof(dispatcher), tuple(kinds[:ordered]), named
        )
    except GlobalRandomnessError as error:
        raise ValueError(
            f"with compile=True, {name} cannot draw from {error}: no seed would reach Numba's own"
            " generator. Draw from the rng that a simulator or a rule is given"
        ) from None
    except Exception as error:
        raise TypeError(_short_error(name, plain, str(error))) from None
    names = [f"a{place}" for place in range(len(arguments) + 1)]
    passed = [*names[:ordered], *map("{}={}".format, keywords, names[ordered:])]
    call = eval(f"lambda {', '.join(names)}: f({', '.join(passed)})", {"f": dispatcher})
    return numba.njit(call, inline="always"), signature.return_type


def _dispatcher(function: types.FunctionType, made: dict[Any, Any], **options: Any) -> Any:
    """A compiled copy of the function, which reads copies of its globals and closure."""
    if function in made:
        return made[function]
    code, namespace = function.__code__, dict(function.__globals__)
    cells = {name: types.CellType() for name in code.co_freevars}
    copy = types.FunctionType(code, namespace, None, function.__defaults__, (*cells.values(),))
    options |= {"boundscheck": True, "pipeline_class": CheckedCompiler}
    options |= {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    made[function] = numba.njit(functools.update_wrapper(copy, function), **options)
    names = names_read(code)
    for name in names.globals & namespace.keys():
        namespace[name] = _frozen(namespace[name], names.attributes, made)
    for name, value in enclosed(function).items():
        cells[name].cell_contents = _frozen(value, names.attributes, made)
    return made[function]


def _frozen(value: Any, attributes: frozenset[str], made: dict[Any, Any]) -> Any:
    """A value as compiled code should see it. `attributes` are those that the code names."""
    plain = getattr(value, "py_func", value)
    if isinstance(plain, types.FunctionType):
        # Helpers are compiled too, so that none of them skips a check or keeps old globals.
        return value if _numba_knows(plain) else _dispatcher(plain, made)
    if isinstance(value, np.ndarray):
        # Numba would keep only the address of a large array.
        return value.copy()
    if isinstance(value, tuple):
        parts = [_frozen(part, attributes, made) for part in value]
        return getattr(value, "_make", tuple)(parts)
    if isinstance(value, types.ModuleType):
        return value if is_library_module(value) else _as_module(value, attributes, made)
    is_namespace = isinstance(value, type) or type(value).__module__ != "builtins"
    if is_namespace and not _numba_knows(value):
        return _as_module(value, attributes, made)
    return value


def _as_module(owner: Any, attributes: frozenset[str], made: dict[Any, Any]) -> Any:
    """Numba reads the attributes of a module, but not those of a class or an object."""
    if (key := (id(owner), attributes)) not in made:
        made[key] = module = types.ModuleType(getattr(owner, "__name__", type(owner).__name__))
        for name in attributes & set(dir(owner)):
            setattr(module, name, _frozen(getattr(owner, name), attributes, made))
    return made[key]


def _numba_knows(function: Any) -> bool:
    """Whether Numba has its own version, as of NumPy's functions."""
    context = numba.core.registry.cpu_target.typing_context
    context.refresh()
    try:
        context.resolve_value_type(function)
    except ValueError:
        return False
    return True


def _short_error(name: str, function: types.FunctionType, report: str) -> str:
    """Numba's report runs to pages. Keep the reason, and the first line that is the user's."""
    lines = [line.strip() for line in re.sub(r"\x1b\[[\d;]*m", "", report).splitlines()]
    reasons = [line for line in lines if line and not line.startswith("Failed in ")]
    reason = " ".join(reasons[:2] if reasons[0].endswith(":") else reasons[:1])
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
