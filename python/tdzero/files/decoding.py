"""Objects from the JSON and arrays of any version of the format."""

import functools
import re
from typing import Any

import numpy as np

from .._base import extras, migrations
from .._base.former import from_arguments
from .._base.saved import Saved, class_named, restored
from ..environment import Environment
from ..envs.mapped import Mapped
from .archive import ChunkReader, Reader, RefusalError
from .encoding import AS_TEXT, COLLECTIONS, Outline
from .env_stub import EnvStub

_FROM_TEXT = {kind.__name__: read for kind, read in AS_TEXT.items()}
_CODE = re.compile(r"=(?:<(?!array)[^<>]*(?:<[^<>]*>[^<>]*)*>|[a-z_][\w.]*)(?:\([^()]*\))?")
"""A function in an agent's repr. Its name is no setting, and may hold an address."""


class Decoder:
    """`env`, `agent` and `state` stand in for code. `unused` names those that nothing needed."""

    def __init__(
        self, file: Reader, env: Environment | None, agent: Any, state: Any = None
    ) -> None:
        self._file, self._env, self._agent, self._state = file, env, agent, state
        self._seen: dict[int, Any] = {}
        given = {"env": env, "agent": agent, "state": state}
        self.unused = {name for name, code in given.items() if code is not None}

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
                return self._file.array(node["array"]).tobytes()
            case "stream":
                return functools.partial(ChunkReader, self._file.array, node["arrays"])
            case "array":
                array = self._file.array(node["array"])
                array.flags.writeable = not node["fixed"]
                return array
            case "objects":
                return np.fromiter(self.value(node["items"]), object).reshape(node["shape"])
            case "dict":
                return dict(self.value(node["items"]))
            case "range":
                return range(*node["items"])
            case "pandas":
                pandas, parts = extras.require("pandas"), self.value(node["items"])
                return (pandas.Series if len(parts) == 2 else pandas.DataFrame)(*parts)
        if kind in COLLECTIONS:
            return COLLECTIONS[kind](self.value(node["items"]))
        return _FROM_TEXT[kind](node["text"])

    def _object(self, node: dict[str, Any]) -> Any:
        name, version = node["class"], self._file.version
        if version == 1 and name in migrations.ARGUMENTS_1:
            return from_arguments(name, self.value(node["arguments"]))
        if version == 1 and name in migrations.TUPLES_1:
            return self.value(node["arguments"])
        kind: Any = class_named(name)
        if kind is None or not issubclass(kind, Saved | tuple | dict):
            raise RefusalError(f"it holds a {name!r}, which this version of tdzero does not have")
        if not issubclass(kind, Saved):
            return kind(*self.value(node["arguments"]))
        fields = {field: self.value(part) for field, part in node["fields"].items()}
        made = restored(kind, fields, version)
        if hasattr(made, "__post_init__"):
            # The engine trusts its settings, so they are checked as when first made.
            made.__post_init__()
        if kind is Mapped and made._has_function and self._state is not None:
            self.unused.discard("state")
            made._state = self._state
        if kind is not EnvStub or self._env is None:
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
        given, saved = (_CODE.sub("=code", text) for text in (repr(self._agent), node["text"]))
        arrays = Outline(self._agent).arrays
        if given != saved or arrays != node.get("arrays", arrays):
            raise RefusalError(f"agent must be the {node['text']} that was saved")
        self.unused.discard("agent")
        return self._agent
