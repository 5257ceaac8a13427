"""Objects as JSON and arrays, and back. docs/saving.md describes each kind of node."""

import datetime
import math
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np

from .. import _checks, _extras
from .._labels import Labels
from ..environment import Environment
from . import kinds
from .absent import Absent
from .fingerprint import fingerprint, lasting

_AS_TEXT: dict[Any, Any] = {kind: kind for kind in (float, complex, Fraction, Decimal)}
_AS_TEXT |= {kind: kind.fromisoformat for kind in (datetime.date, datetime.time, datetime.datetime)}
_FROM_TEXT = {kind.__name__: read for kind, read in _AS_TEXT.items()}
_COLLECTIONS: dict[str, Any] = {"list": list, "set": set, "frozenset": frozenset}
_AGENT_ARGUMENT = {"Result": 0, "Learner": 0, "bandits.Bandit": 2}
"""Where the agent or rule stands among the arguments that rebuild each."""


class UnsavableError(TypeError):
    """A value is neither plain data nor one of tdzero's own objects."""


class RefusalError(ValueError):
    """A file is whole, but cannot be loaded as asked."""


class Encoder:
    def __init__(self) -> None:
        self.arrays: list[Any] = []
        # Each object is held too, so that its id is not used again.
        self._seen: dict[int, tuple[int, object]] = {}

    def node(self, value: Any) -> Any:
        kind = type(value)
        if value is None or kind in (bool, int, str) or (kind is float and math.isfinite(value)):
            return value
        if kind in kinds.names():
            return self._object(kinds.names()[kind], value)
        if isinstance(value, tuple):
            return [self.node(part) for part in value]
        if isinstance(value, np.generic) and not isinstance(value.item(), np.generic):
            return self.node(value.item())
        if kind in _AS_TEXT:
            return {"type": kind.__name__, "text": str(value)}
        if kind in _COLLECTIONS.values():
            return {"type": kind.__name__, "items": self.node(tuple(value))}
        if kind is dict:
            return {"type": "dict", "items": self.node(tuple(value.items()))}
        if kind is range:
            return {"type": "range", "items": [value.start, value.stop, value.step]}
        if kind is bytes:
            return {"type": "bytes", "array": self._number(np.frombuffer(value, np.uint8))}
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            return {"type": "array", "array": self._number(value), "fixed": not value.flags["W"]}
        if hasattr(value, "iloc"):
            parts = value.to_numpy(float), *(axis.tolist() for axis in value.axes)
            return {"type": "pandas", "items": self.node(parts)}
        raise UnsavableError(
            f"a file holds only plain data and tdzero's own objects, not {_checks.describe(value)}"
            f" (a {kind.__name__}): use pickle for what holds your own code or classes"
        )

    def _number(self, array: Any) -> int:
        self.arrays.append(array)
        return len(self.arrays) - 1

    def _object(self, name: str, value: Any) -> Any:
        if id(value) in self._seen:
            return {"type": "same", "id": self._seen[id(value)][0]}
        node: dict[str, Any] = {"type": "object", "class": name}
        if isinstance(value, Labels):
            node["arguments"] = self.node((value.kind, value._labels))
        elif isinstance(value, tuple):
            node["arguments"] = self.node(tuple(value) if hasattr(value, "_make") else ([*value],))
        elif isinstance(value, dict):
            node["arguments"] = self.node((dict(value),))
        elif any("__reduce__" in vars(base) for base in type(value).__mro__[:-1]):
            node["arguments"] = self._arguments(name, list(value.__reduce__()[1]))
        else:
            state = lasting(value, value.__getstate__() or {})
            node["fields"] = {field: self._field(part) for field, part in state.items()}
        node["id"] = len(self._seen)
        self._seen[id(value)] = node["id"], value
        return node

    def _field(self, value: Any) -> Any:
        holds_code = isinstance(value, Environment) and value._holds_code
        return self.node(Absent(value) if holds_code else value)

    def _arguments(self, name: str, arguments: list[Any]) -> list[Any]:
        if name == "bandits.Bandit":
            # The first is its class, which the node already names.
            arguments[0] = None
        if name == "Result":
            # Instances of a Gymnasium environment stay behind.
            arguments[5] = None
        place = _AGENT_ARGUMENT.get(name)
        return [(self._agent if i == place else self._field)(x) for i, x in enumerate(arguments)]

    def _agent(self, agent: Any) -> Any:
        try:
            Encoder().node(agent)
        except UnsavableError:
            return {"type": "agent", "text": repr(agent), "outline": fingerprint(agent, code=False)}
        return self.node(agent)


class Decoder:
    """`env` and `agent` stand in for what held code. `unused` names those that nothing needed."""

    def __init__(self, arrays: list[Any], env: Environment | None, agent: Any) -> None:
        self._arrays, self._env, self._agent = arrays, env, agent
        self._seen: dict[int, Any] = {}
        self.unused = {name for name, x in (("env", env), ("agent", agent)) if x is not None}

    def value(self, node: Any) -> Any:
        if isinstance(node, list):
            return tuple(map(self.value, node))
        if not isinstance(node, dict):
            return node
        match kind := node["type"]:
            case "object":
                self._seen[node["id"]] = made = self._object(node)
                return made
            case "same":
                return self._seen[node["id"]]
            case "agent":
                return self._given_agent(node)
            case "bytes":
                return self._arrays[node["array"]].tobytes()
            case "array":
                array = self._arrays[node["array"]]
                array.flags.writeable = not node["fixed"]
                return array
            case "dict":
                return dict(self.value(node["items"]))
            case "range":
                return range(*node["items"])
            case "pandas":
                pandas, parts = _extras.require("pandas"), self.value(node["items"])
                return (pandas.Series if len(parts) == 2 else pandas.DataFrame)(*parts)
        if kind in _COLLECTIONS:
            return _COLLECTIONS[kind](self.value(node["items"]))
        return _FROM_TEXT[kind](node["text"])

    def _object(self, node: dict[str, Any]) -> Any:
        name = node["class"]
        if name not in kinds.classes():
            raise RefusalError(f"it holds a {name!r}, which this version of tdzero does not have")
        kind: Any = kinds.classes()[name]
        if "arguments" in node:
            arguments = self.value(node["arguments"])
            if name == "bandits.Bandit":
                # A pickled bandit starts a new random stream, but a loaded one goes on.
                return kind._from_plain_state(arguments[1], None, arguments[2])
            return kinds.maker(name)(*arguments)
        made = kind.__new__(kind)
        fields = {field: self.value(part) for field, part in node["fields"].items()}
        getattr(made, "__setstate__", vars(made).update)(fields)
        if hasattr(made, "__post_init__"):
            # The engine trusts its settings, so they are checked as when first made.
            made.__post_init__()
        if kind is not Absent or self._env is None:
            return made
        self.unused.discard("env")
        try:
            return made.replaced_by(self._env)
        except ValueError as error:
            raise RefusalError(error) from None

    def _given_agent(self, node: dict[str, Any]) -> Any:
        if self._agent is None:
            raise RefusalError(
                f"a file cannot keep the code in {node['text']}: pass it again, as in"
                " td.load(path, agent=agent)"
            )
        if fingerprint(self._agent, code=False) != node["outline"]:
            raise RefusalError(f"agent must be the {node['text']} that was saved")
        self.unused.discard("agent")
        return self._agent
