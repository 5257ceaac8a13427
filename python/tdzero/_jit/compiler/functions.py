"""Compiling a user's function, with its helpers and the values that it reads."""

import functools
import inspect
import types
import warnings
from typing import Any

import numba
import numpy as np

from ..._base.copies.variables import enclosed, names_read
from ..params import Params
from . import draws  # noqa: F401
from .calls import params_type
from .constants import CONTAINERS, Constant
from .lowering import GlobalRandomnessError
from .pipeline import CheckedCompiler
from .refusals import explained
from .rewriting import FREEZER

_NUMBAS_MODULES = ("numpy", "numba", "math", "cmath", "operator", "random")
"""Numba's passes recognise calls through these, so they stay modules."""
_LONGEST_TUPLE = 100
"""A longer one is kept as a column, since each of its entries would take a register."""


def jitted(
    name: str,
    function: Any,
    *arguments: Any,
    params: Params | None = None,
    keywords: tuple[str, ...] = (),
    tuple_length: int = 0,
) -> tuple[Any, Any]:
    """The function compiled for these argument types, and the type that it returns.

    Compiled code calls it with `params` last, which the user's function gets unless it is None.
    `keywords` are the names by which that function takes its last arguments, and `tuple_length` is
    that of whatever it makes with `tuple(...)`, if known.
    """
    freezer = Freezer(tuple_length)
    plain = freezer.plain_function(function)
    if plain is None and (plain := freezer.plain_function(function.__call__)) is None:
        raise TypeError(f"with compile=True, {name} must be written in Python, not be {function!r}")
    dispatcher = freezer.dispatcher(plain, forceinline=True)
    kinds = [*arguments, *[params_type(params)] * (params is not None)]
    ordered = len(kinds) - len(keywords)
    named = dict(zip(keywords, kinds[ordered:], strict=True))
    try:
        with warnings.catch_warnings():
            # Its advice is about the layout of arrays that the user did not lay out.
            warnings.simplefilter("ignore", numba.NumbaPerformanceWarning)
            signature = dispatcher.typingctx.resolve_function_type(
                numba.typeof(dispatcher), tuple(kinds[:ordered]), named
            )
    except GlobalRandomnessError as error:
        raise ValueError(
            f"with compile=True, {name} cannot draw from {error}: no seed would reach Numba's own"
            " generator. Draw from the rng that a simulator or a rule is given"
        ) from None
    except Exception as error:
        raise TypeError(explained(name, plain, str(error))) from None
    names = [f"a{place}" for place in range(len(arguments) + 1)]
    passed = [*names[:ordered], *map("{}={}".format, keywords, names[ordered:])]
    call = eval(f"lambda {', '.join(names)}: f({', '.join(passed)})", {"f": dispatcher})
    return numba.njit(call, inline="always"), signature.return_type


class Freezer:
    """Gives each value as compiled code should see it: a copy, or a compiled function."""

    def __init__(self, tuple_length: int) -> None:
        self.tuple_length = tuple_length
        # Each value is held too, so that its id is not used again.
        self._made: dict[int, tuple[Any, object]] = {}

    def __call__(self, value: Any) -> Any:
        if id(value) not in self._made:
            self._made[id(value)] = self._frozen(value), value
        return self._made[id(value)][0]

    def _frozen(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            # Numba would keep only the address of a large array.
            copy = value.copy()
            copy.flags.writeable = False
            return copy
        if isinstance(value, Constant):
            return value
        if isinstance(value, tuple) and not _is_table(value):
            return getattr(value, "_make", tuple)(map(self, value))
        if isinstance(value, types.ModuleType):
            is_known = value.__name__.partition(".")[0] in _NUMBAS_MODULES
            return value if is_known else Constant(value, self)
        if not isinstance(value, CONTAINERS) and _numba_knows(getattr(value, "py_func", value)):
            return value
        # Helpers are compiled too, so that none of them skips a check or keeps old globals.
        plain = self.plain_function(value)
        return Constant(value, self) if plain is None else self.dispatcher(plain)

    def plain_function(self, value: Any) -> Any:
        """A function, a partial or a method as a plain function, and None for anything else."""
        if isinstance(value, functools._lru_cache_wrapper):
            value = value.__wrapped__
        if isinstance(plain := getattr(value, "py_func", value), types.FunctionType):
            return plain
        if isinstance(value, functools.partial):
            return _applied(value, value.func, value.args, value.keywords)
        if isinstance(value, types.MethodType):
            owner = value.__self__
            frozen = self(owner) if isinstance(owner, tuple) else Constant(owner, self)
            return _applied(value, value.__func__, (frozen,), {})
        return None

    def dispatcher(self, function: types.FunctionType, **options: Any) -> Any:
        """A compiled copy of the function, which reads copies of its globals and closure."""
        if id(function) in self._made:
            return self._made[id(function)][0]
        code, namespace = function.__code__, function.__globals__ | {FREEZER: self}
        cells = {name: types.CellType() for name in code.co_freevars}
        # Numba takes no defaults for keyword-only parameters, so those become ordinary ones.
        total, by_name = code.co_argcount + code.co_kwonlyargcount, function.__kwdefaults__ or {}
        later = map(by_name.get, code.co_varnames[code.co_argcount : total])
        defaults = tuple(map(self, (*(function.__defaults__ or ()), *later)))
        if not code.co_flags & inspect.CO_VARARGS:
            code = code.replace(co_argcount=total, co_kwonlyargcount=0)
        copy = types.FunctionType(code, namespace, None, defaults or None, (*cells.values(),))
        options |= {"boundscheck": True, "pipeline_class": CheckedCompiler}
        made = numba.njit(copy, no_cpython_wrapper=True, no_cfunc_wrapper=True, **options)
        self._made[id(function)] = made, function
        for name in names_read(code).globals & namespace.keys():
            namespace[name] = self(namespace[name])
        for name, value in enclosed(function).items():
            cells[name].cell_contents = self(value)
        return made


def _is_table(value: tuple[Any, ...]) -> bool:
    """Whether a tuple is better kept as a list: it is long, or its rows differ in type."""
    if type(value) is not tuple or len(value) > _LONGEST_TUPLE:
        return type(value) is tuple
    rows = {tuple(map(type, row)) if isinstance(row, tuple) else None for row in value}
    kinds = set(map(type, value))
    if len(value) < 2 or len(kinds) > 1 or isinstance(value[0], np.ndarray) or callable(value[0]):
        return False
    return len(rows) > 1 or isinstance(value[0], list | dict | set) or not _numba_knows(value)


def _applied(original: Any, function: Any, first: Any, keywords: dict[str, Any]) -> Any:
    """`original`, a partial or a method, as a function that passes on what it holds."""
    try:
        left = list(inspect.signature(original).parameters.values())
    except ValueError:
        left = [inspect.Parameter("rest", inspect.Parameter.VAR_POSITIONAL)]
    held = {f"_first{place}": value for place, value in enumerate(first)}
    taken, passed = [], list(held)
    for parameter in left:
        name = parameter.name
        if parameter.kind is parameter.VAR_POSITIONAL:
            name = f"*{name}"
        elif name in keywords or parameter.kind is parameter.VAR_KEYWORD:
            continue
        elif parameter.default is not parameter.empty:
            held[f"_default_{name}"] = parameter.default
        taken.append(f"{name}=_default_{name}" if f"_default_{name}" in held else name)
        passed.append(f"{name}={name}" if parameter.kind is parameter.KEYWORD_ONLY else name)
    passed += (f"{name}=_keyword_{name}" for name in keywords)
    held |= {f"_keyword_{name}": value for name, value in keywords.items()}
    source = f"lambda {', '.join(taken)}: _function({', '.join(passed)})"
    return eval(source, held | {"_function": function, "__name__": __name__})


def _numba_knows(value: Any) -> bool:
    """Whether Numba has a type for it, as for numbers and NumPy's functions."""
    context = numba.core.registry.cpu_target.typing_context
    context.refresh()
    try:
        context.resolve_value_type(value)
    except (ValueError, numba.core.errors.NumbaError):
        return False
    return True
