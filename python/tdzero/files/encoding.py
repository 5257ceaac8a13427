"""Objects as JSON and arrays. docs/saving.md describes each kind of node."""

import datetime
import hashlib
import math
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np

from .._base import checks
from .._base.saved import Saved, Stream, format_fields, name_of
from .._core.models import Model
from .._jit import Params
from ..environment import Environment
from ..models._listing import Listing
from .archive import ChunkWriter
from .env_stub import EnvStub

AS_TEXT: dict[Any, Any] = {kind: kind for kind in (float, complex, Fraction, Decimal)}
AS_TEXT |= {kind: kind.fromisoformat for kind in (datetime.date, datetime.time, datetime.datetime)}
COLLECTIONS: dict[str, Any] = {"list": list, "set": set, "frozenset": frozenset}
_AGENT_FIELDS = {"Result": "agent", "Learner": "agent", "Replay": "agent", "bandits.Bandit": "rule"}
"""The fields that `load(agent=)` can fill, where they hold the user's code."""


class Encoder:
    """`store` keeps an array and returns its number."""

    def __init__(self, store: Callable[[Any], int]) -> None:
        self._store = store
        # Each object is held too, so that its id is not used again.
        self._seen: dict[int, tuple[int, object]] = {}

    def node(self, value: Any) -> Any:
        kind = type(value)
        if value is None or kind in (bool, int, str) or (kind is float and math.isfinite(value)):
            return value
        if kind is Model or (name_of(kind) and isinstance(value, Saved | tuple | dict)):
            return self._object(value)
        if isinstance(value, tuple):
            return [self.node(part) for part in value]
        if isinstance(value, np.generic) and not isinstance(value.item(), np.generic):
            return self.node(value.item())
        if kind in AS_TEXT:
            return {"type": kind.__name__, "text": str(value)}
        if kind in COLLECTIONS.values():
            return {"type": kind.__name__, "items": self.node(tuple(value))}
        if kind is dict:
            return {"type": "dict", "items": self.node(tuple(value.items()))}
        if kind is range:
            return {"type": "range", "items": [value.start, value.stop, value.step]}
        if kind is bytes:
            return {"type": "bytes", "array": self._store(np.frombuffer(value, np.uint8))}
        if kind is Stream:
            value.write(chunks := ChunkWriter(self._store))
            return {"type": "stream", "arrays": chunks.finish()}
        if isinstance(value, np.ndarray):
            return self._array(value)
        if hasattr(value, "iloc"):
            parts = value.to_numpy(float), *(axis.tolist() for axis in value.axes)
            return {"type": "pandas", "items": self.node(parts)}
        return self._foreign(value)

    def _foreign(self, value: Any) -> Any:
        raise TypeError(
            f"a file holds only plain data and tdzero's own objects, not {checks.describe(value)}"
            f" (a {type(value).__name__}): use pickle for what holds your own code or classes"
        )

    def _array(self, array: Any) -> Any:
        if array.dtype.hasobject:
            return {"type": "objects", "shape": array.shape, "items": self.node(tuple(array.flat))}
        if isinstance(array, np.ma.MaskedArray):
            return self._foreign(array)
        return {"type": "array", "array": self._store(array), "fixed": not array.flags["W"]}

    def _object(self, value: Any) -> Any:
        if id(value) in self._seen:
            return {"type": "same", "id": self._seen[id(value)][0]}
        saved = Listing(value) if isinstance(value, Model) else value
        name = name_of(type(saved))
        node: dict[str, Any] = {"type": "object", "class": name}
        if isinstance(saved, Saved):
            fields = format_fields(saved) | dict.fromkeys(saved._pickled_only)
            agent = _AGENT_FIELDS.get(str(name))
            node["fields"] = {
                field: (self._agent if field == agent else self._field)(part)
                for field, part in fields.items()
            }
        elif hasattr(value, "_make"):
            node["arguments"] = self.node(tuple(value))
        else:
            node["arguments"] = self.node((dict(value) if isinstance(value, dict) else [*value],))
        node["id"] = len(self._seen)
        self._seen[id(value)] = node["id"], value
        return node

    def _field(self, value: Any) -> Any:
        holds_code = isinstance(value, Environment) and value._holds_code
        return self.node(EnvStub(value) if holds_code else value)

    def _agent(self, agent: Any) -> Any:
        outline = Outline(agent)
        if outline.holds_code:
            return {"type": "agent", "text": repr(agent), "arrays": outline.arrays}
        return self.node(agent)


class Outline(Encoder):
    """Whether an agent holds the user's code, and a digest of the arrays that its repr omits."""

    def __init__(self, agent: Any) -> None:
        super().__init__(self._collect)
        self.holds_code = False
        self._arrays: list[Any] = []
        self.node(agent)

    @property
    def arrays(self) -> str:
        digests = sorted(hashlib.sha256(array.tobytes()).digest() for array in self._arrays)
        return hashlib.sha256(b"".join(digests)).hexdigest()

    def _collect(self, array: Any) -> int:
        if array.dtype.kind == "f":
            self._arrays.append(array)
        return 0

    def _object(self, value: Any) -> Any:
        if isinstance(value, Params):
            arrays = (each for each in value.values() if isinstance(each, np.ndarray))
            self._arrays += (array for array in arrays if array.dtype.kind != "f")
        return super()._object(value)

    def _foreign(self, value: Any) -> None:
        self.holds_code = True
