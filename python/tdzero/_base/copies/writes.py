"""What a function's bytecode overwrites in the objects that it can name."""

import dis
import functools
import itertools
import types
from typing import Any, NamedTuple

from .variables import ATTRIBUTES, LOADS, MISSING, is_passive

Path = tuple[str, ...]
"""A variable, and the attributes that are taken of it in turn."""

_ITEM_STORES = ("STORE_SUBSCR", "STORE_SLICE")
_ITEM_LOADS = ("BINARY_SUBSCR", "BINARY_SLICE", "BINARY_OP")


class Writes(NamedTuple):
    refilled: list[tuple[Path, Any]]
    """Containers that it overwrites in place, each with the constant key or else `MISSING`."""
    assigned: list[Path]
    """Attributes that it gives a new value."""
    read: list[Path]
    """What it uses in any other way than to log or to count."""


@functools.lru_cache(4096)
def writes(code: types.CodeType) -> Writes:
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    # A store of an item starts where its container does, and `x[i] += 1` also loads that item.
    loaded = {step.positions for step in steps if step.opname in _ITEM_LOADS}
    stores = {
        _start(step): (step.positions in loaded, _constant(key, step))
        for key, step in itertools.pairwise(steps)
        if step.opname in _ITEM_STORES
    }
    found = Writes([], [], [])
    for position, step in enumerate(steps):
        if step.opname not in LOADS and "LOAD_FAST" not in step.opname:
            continue
        rest = steps[position + 1 :]
        taken = list(itertools.takewhile(lambda x: x.opname in ATTRIBUTES, rest))
        # Newer Pythons load two locals at once.
        name = step.argval[-1] if isinstance(step.argval, tuple) else step.argval
        path, after = (name, *(x.argval for x in taken)), rest[len(taken)]
        if after.opname == "STORE_ATTR":
            found.assigned.append((*path, after.argval))
        elif store := stores.get(_start((taken or [step])[-1])):
            is_increment, key = store
            if not is_increment:
                found.refilled.append((path, key))
        elif taken and path[-1] in ("clear", "fill"):
            found.refilled.append((path[:-1], MISSING))
        elif not (taken and is_passive({path[-1]})):
            found.read.append(path)
    return found


def _start(step: dis.Instruction) -> Any:
    return step.positions and (step.positions.lineno, step.positions.col_offset)


def _constant(key: dis.Instruction, store: dis.Instruction) -> Any:
    is_text = key.opname == "LOAD_CONST" and isinstance(key.argval, str)
    return key.argval if is_text and store.opname == "STORE_SUBSCR" else MISSING
