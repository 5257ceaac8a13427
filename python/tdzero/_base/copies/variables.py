"""What a function's bytecode reads from outside itself, and whether it is the user's code."""

import contextlib
import dis
import functools
import importlib.util
import itertools
import os
import re
import sys
import types
from collections.abc import Iterator
from typing import Any, NamedTuple

ASSIGNED = "="
"""Stands, among a variable's uses, for giving it a new value."""
OTHER = ""
"""Stands for any use that takes no attribute."""

_LOGGING = {"append", "appendleft", "extend", "add", "write", "put"}
_SPACES = {"action_space", "observation_space"}
_GLOBAL_LOADS = ("LOAD_GLOBAL", "LOAD_NAME")
LOADS = (*_GLOBAL_LOADS, "LOAD_DEREF")
_STORES = ("STORE_GLOBAL", "STORE_DEREF", "DELETE_GLOBAL", "DELETE_DEREF")
ATTRIBUTES = ("LOAD_ATTR", "LOAD_METHOD")
_MEMBER_LOADS = (*ATTRIBUTES, "LOAD_SUPER_ATTR", "IMPORT_FROM")
_INCREMENTS = (("LOAD_GLOBAL", "COPY"), ("LOAD_DEREF", "COPY"))
"""How `Shop.visits += 1` begins. Such a counter differs at every call, and is not a setting."""
_TDZERO = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
_LIBRARY_ROOTS = ("<frozen ", os.path.dirname(dis.__file__) + os.sep, _TDZERO + os.sep)
MISSING = object()


class Variable(NamedTuple):
    name: str
    value: Any
    """`MISSING` if it has none yet."""
    uses: set[str]
    """The attributes that are taken of it, with `ASSIGNED` and `OTHER`."""
    cell: types.CellType | None
    """What holds it in a closure. None for a global."""


class Names(NamedTuple):
    """What some code reads, together with the functions inside it."""

    uses: dict[str, set[str]]
    """As in `Variable`, by name. "self.x" is an attribute of a local, and ".x" of anything else."""
    globals: frozenset[str]
    attributes: frozenset[str]
    initialised: frozenset[tuple[str, str]]
    """What it sets before reading it: (global, ""), or (outer variable, attribute)."""
    imports: list[tuple[str, Any, int]]
    """The module, members and level of each import statement."""


@functools.lru_cache(4096)
def names_read(code: types.CodeType) -> Names:
    uses: dict[str, set[str]] = {name: set() for name in code.co_freevars}
    loaded, attributes, initialised, imports = set(), set(), set(), []
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for position, (step, after) in enumerate(itertools.pairwise(steps)):
        before = tuple(earlier.opname for earlier in steps[max(position - 2, 0) : position])
        use = after.argval if after.opname in ATTRIBUTES else OTHER
        if step.opname in LOADS:
            uses.setdefault(step.argval, set()).add(use)
        elif step.opname in _STORES:
            uses.setdefault(step.argval, set()).add(ASSIGNED)
        elif step.opname in ATTRIBUTES:
            owner = "self" if "LOAD_FAST" in before[-1] else ""
            uses.setdefault(f"{owner}.{step.argval}", set()).add(use)
        if step.opname in _GLOBAL_LOADS:
            loaded.add(step.argval)
        elif step.opname in _MEMBER_LOADS and before not in _INCREMENTS:
            attributes.add(step.argval)
        elif step.opname == "IMPORT_NAME":
            imports.append((step.argval, steps[position - 1].argval, steps[position - 2].argval))
        if step.opname == "STORE_GLOBAL" and step.argval not in loaded:
            initialised.add((step.argval, ""))
        elif (
            after.opname == "STORE_ATTR" and step.opname in LOADS and after.argval not in attributes
        ):
            initialised.add((step.argval, after.argval))
    for inner in (names_read(x) for x in code.co_consts if isinstance(x, types.CodeType)):
        loaded |= inner.globals
        attributes |= inner.attributes
        imports += inner.imports
        for name, used in inner.uses.items():
            uses.setdefault(name, set()).update(used)
    outer = {name: used for name, used in uses.items() if name not in code.co_cellvars}
    return Names(outer, frozenset(loaded), frozenset(attributes), frozenset(initialised), imports)


def variables(function: types.FunctionType) -> Iterator[Variable]:
    """Its closure, and the globals that it or the functions inside it name."""
    code = function.__code__
    cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
    for name, used in names_read(code).uses.items():
        if name in cells:
            yield Variable(name, _contents(cells[name]), used, cells[name])
        elif name in function.__globals__ or ASSIGNED in used:
            yield Variable(name, function.__globals__.get(name, MISSING), used, None)


def enclosed(function: types.FunctionType) -> dict[str, Any]:
    """The variables of its closure that have a value."""
    values = map(_contents, function.__closure__ or ())
    pairs = zip(function.__code__.co_freevars, values, strict=True)
    return {name: value for name, value in pairs if value is not MISSING}


def imported(function: types.FunctionType) -> list[types.ModuleType]:
    """The user's modules that a function imports in its body. This imports them."""
    modules = []
    for name, members, level in names_read(function.__code__).imports:
        # If the import fails, the function will meet that failure itself when it runs.
        with contextlib.suppress(Exception):
            if level or not _is_library_package(name.partition(".")[0]):
                modules.append(__import__(name, function.__globals__, None, members, level))
    return modules


def _is_library_package(name: str) -> bool:
    """Decided without importing it, which may be slow."""
    spec: Any = None if name == "__main__" else importlib.util.find_spec(name)
    origin = spec and (spec.origin or spec.submodule_search_locations[0])
    return bool(origin) and (origin in ("built-in", "frozen") or _is_library_file(origin))


def _contents(cell: types.CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return MISSING


def is_passive(used: set[str]) -> bool:
    """Whether such uses cannot carry state between steps: they only log, or look at spaces."""
    return used <= _LOGGING or used <= _SPACES


def is_users(function: types.FunctionType) -> bool:
    """Whether it is the user's own code, rather than an installed library's."""
    return not _is_library_file(function.__code__.co_filename)


def is_library_module(module: types.ModuleType) -> bool:
    members = vars(module)
    if members.get("__name__") == "__main__":
        return False
    if getattr(members.get("__spec__"), "origin", None) in ("built-in", "frozen"):
        return True
    return _is_library_file(members.get("__file__") or "")


@functools.lru_cache(1024)
def _is_library_file(file: str) -> bool:
    """Whether it belongs to Python, to tdzero or to an installed package."""
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(re.split(r"[/\\]", file))
    # These may be installed anywhere, as `pip install --target` does.
    loaded = (sys.modules.get(name) for name in ("gymnasium", "numba", "numpy", "scipy"))
    roots = (folder + os.sep for module in loaded for folder in getattr(module, "__path__", ()))
    return is_installed or file.startswith((*_LIBRARY_ROOTS, *roots))


def package(thing: Any) -> str:
    """The top-level package that defines a class or a function."""
    home = getattr(thing, "__module__", None) or getattr(type(thing), "__module__", "")
    return str(home).partition(".")[0]


def methods(kind: type) -> Iterator[tuple[str, types.FunctionType]]:
    """The functions of a class and its bases, those inside properties and the like included."""
    for base in kind.__mro__:
        if package(base) not in ("builtins", "typing", "gymnasium", "tdzero"):
            for name, member in vars(base).items():
                if isinstance(member, property):
                    member = member.fget
                function = (
                    member.__func__ if type(member) in (staticmethod, classmethod) else member
                )
                if isinstance(function, types.FunctionType):
                    yield name, function
