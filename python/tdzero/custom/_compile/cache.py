"""Not compiling the same code twice, as each setting of a sweep or piece on a worker would."""

import hashlib
import pickle
import types
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any

from .jit import Compiled, names_used

_MOST_KEPT = 64
_kept: OrderedDict[Hashable, Compiled] = OrderedDict()


def compiled_once(build: Callable[[], Compiled], *inputs: object) -> Compiled:
    """What `build` gives, or gave before for the same inputs and all that their code reads."""
    key = _fingerprint(inputs, set(), ())
    compiled = _kept.pop(key, None) or build()
    _kept[key] = compiled
    while len(_kept) > _MOST_KEPT:
        _kept.popitem(last=False)
    return compiled


def _fingerprint(value: Any, names: set[str], within: tuple[int, ...]) -> Hashable:
    """`names` are those that the code reading `value` uses, and so the attributes that matter."""
    if id(value) in within:
        return within.index(id(value))
    within = (*within, id(value))
    value = getattr(value, "py_func", value)
    if isinstance(value, types.FunctionType) and not str(value.__module__).startswith("numpy"):
        names = names_used(value.__code__)
        read = [value.__globals__.get(name) for name in sorted(names)]
        held = [cell.cell_contents for cell in value.__closure__ or ()]
        parts = [*read, *held, *(value.__defaults__ or ())]
        return value.__code__, tuple(_fingerprint(part, names, within) for part in parts)
    if isinstance(value, types.ModuleType):
        used = (vars(value)[name] for name in sorted(names & vars(value).keys()))
        return value.__name__, tuple(_fingerprint(part, names, within) for part in used)
    if type(value) is tuple:
        return tuple(_fingerprint(part, names, within) for part in value)
    try:
        return hashlib.blake2b(pickle.dumps(value)).digest()
    except (pickle.PicklingError, TypeError, AttributeError):
        # Nothing can be said of it, so it matches nothing.
        return object()
