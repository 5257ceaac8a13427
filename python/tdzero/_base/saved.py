"""What files and pickles have in common: the names of classes, and each object's versioned state.

The format has its own names, so code can be renamed and moved. docs/saving.md describes it.
"""

import functools
import io
from collections.abc import Callable
from importlib import import_module
from typing import Any, ClassVar, Self, SupportsIndex

import numpy as np

from . import migrations
from .checks import inherited
from .docstrings import inherit_parameters

PRIVATE_CLASSES = {
    "Absent": "files.env_stub.EnvStub",
    "ActionBox": "environment.action_box.ActionBox",
    "BeliefMDP": "models.pomdp.BeliefMDP",
    "BinnedQ": "values.tabulated.BinnedQ",
    "CategoricalPolicy": "policies.network.CategoricalPolicy",
    "EstimatedMDP": "models.mdp.EstimatedMDP",
    "Evaluation": "training.monitor.EvaluationCurve",
    "Exported": "environment.export.Exported",
    "FirstBest": "policies.rules.FirstBest",
    "IndexPairs": "_base.index_pairs.IndexPairs",
    "FrozenDict": "_base.growing.FrozenDict",
    "GaussianNetworkPolicy": "policies.network.GaussianNetworkPolicy",
    "GrowingLabels": "_base.growing.GrowingLabels",
    "GrowingQ": "values.growing.GrowingQ",
    "Labels": "_base.labels.Labels",
    "LinearGaussianPolicy": "agents.gaussian.LinearGaussianPolicy",
    "LookupQ": "values.tabulated.LookupQ",
    "Mapped": "envs.mapped.Mapped",
    "Model": "models._listing.Listing",
    "Params": "_jit.params.Params",
    "PlannedPolicy": "policies.planned.PlannedPolicy",
    "Proportional": "policies.rules.Proportional",
    "Snapshot": "_base.copies.snapshot.Snapshot",
    "Spaces": "environment.spaces.Spaces",
    "Stepped": "envs.gym.stepped.Stepped",
    "TanhNetwork": "values.tanh_network.TanhNetwork",
    "Vectorised": "envs.gym.vector.Vectorised",
    "Watch": "training.monitor.Monitor",
}
"""The format's name of each class that has no public one, and where that class is today."""

_PRIVATE_NAMES = {f"tdzero.{path}": name for name, path in PRIVATE_CLASSES.items()}
_NAMESPACES = ("bandits", "bonus", "envs")
_PUBLIC_MODULES = {"tdzero": ""} | {f"tdzero.{name}": f"{name}." for name in _NAMESPACES}
_VERSION_KEY = "format version"


def publish(module: str, *kinds: type) -> None:
    """Make classes print and pickle as members of `module`, and complete their docstrings."""
    for kind in kinds:
        kind.__module__ = module
        inherit_parameters(kind)


def publish_all(module: str, namespace: dict[str, Any]) -> None:
    """`publish` the classes in a package's `__all__`."""
    members = (namespace[name] for name in namespace["__all__"])
    publish(module, *(member for member in members if isinstance(member, type)))


def name_of(kind: type) -> str | None:
    """The format's name for a class, such as "QLearning" or "envs.Maze". None for a user's."""
    if kind.__module__ in _PUBLIC_MODULES:
        return _PUBLIC_MODULES[kind.__module__] + kind.__name__
    return _PRIVATE_NAMES.get(f"{kind.__module__}.{kind.__name__}")


def class_named(name: str) -> type | None:
    """The reverse of `name_of`. No name leads to anything but one of tdzero's own classes."""
    module, _, member = f"tdzero.{PRIVATE_CLASSES.get(name, name)}".rpartition(".")
    if name not in PRIVATE_CLASSES and module not in _PUBLIC_MODULES:
        return None
    kind = getattr(import_module(module), member, None)
    return kind if isinstance(kind, type) and name_of(kind) == name else None


class Saved:
    """An object whose state is its attributes, less its cached properties.

    A subclass overrides `_saved_state` and `_set_saved_state`, and not pickle's own hooks.
    """

    _saved_as: ClassVar[dict[str, str]] = {}
    """The format's name for each attribute that the code calls something else."""
    _pickled_only: ClassVar[tuple[str, ...]] = ()
    """Fields that hold the user's own objects. A file has None for them."""

    def _saved_state(self) -> dict[str, Any]:
        kind = type(self)
        return {
            name: value
            for name, value in vars(self).items()
            if not isinstance(getattr(kind, name, None), functools.cached_property)
        }

    def _set_saved_state(self, state: dict[str, Any]) -> None:
        vars(self).update(state)

    @classmethod
    def _from_saved_state(cls, state: dict[str, Any]) -> Self:
        made = cls.__new__(cls)
        made._set_saved_state(state)
        return made

    def __getstate__(self) -> dict[str, Any]:
        return format_fields(self) | {_VERSION_KEY: migrations.VERSION}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        self._set_saved_state(_state_from(type(self), saved))

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        kind = type(self)
        if name := _PRIVATE_NAMES.get(f"{kind.__module__}.{kind.__name__}"):
            return _restore, (name, self.__getstate__())
        if kind._from_saved_state.__func__ is not Saved._from_saved_state.__func__:  # type: ignore[attr-defined]
            return _restore, (kind, self.__getstate__())
        return super().__reduce_ex__(protocol)


def format_fields(value: Saved) -> dict[str, Any]:
    """An object's state under the format's names."""
    kind: type = type(value)
    names = inherited(kind, "_saved_as")
    return {names.get(name, name): part for name, part in value._saved_state().items()}


def restored(kind: Any, fields: dict[str, Any], version: int) -> Any:
    """An object from its fields, as some version of the format has them."""
    return _restore(kind, fields | {_VERSION_KEY: version})


def _restore(kind: Any, saved: dict[str, Any]) -> Any:
    """What a pickle calls, as `tdzero._restore`, with a class or the format's name for one."""
    kind = class_named(kind) if isinstance(kind, str) else kind
    return kind._from_saved_state(_state_from(kind, saved))


_restore.__module__ = "tdzero"


def _state_from(kind: type, saved: dict[str, Any]) -> dict[str, Any]:
    fields = {name: _aligned(part) for name, part in saved.items()}
    attributes = {name: attribute for attribute, name in inherited(kind, "_saved_as").items()}
    if (version := fields.pop(_VERSION_KEY, 1)) != migrations.VERSION:
        lineage = [name for base in reversed(kind.__mro__) if (name := name_of(base))]
        fields = migrations.upgraded(fields, version, lineage, attributes.keys())
    return {attributes.get(name, name): part for name, part in fields.items()}


def _aligned(value: Any) -> Any:
    """Dask unpickles arrays in place from one packed buffer, but Rust needs them aligned."""
    if isinstance(value, np.ndarray) and not value.flags.aligned:
        copy = value.copy()
        copy.flags.writeable = value.flags.writeable
        return copy
    if type(value) is dict:
        return {key: _aligned(part) for key, part in value.items()}
    # A long sequence holds labels, unless it starts with an array.
    if type(value) in (list, tuple) and (len(value) < 16 or isinstance(value[0], np.ndarray)):
        return type(value)(map(_aligned, value))
    return value


class Stream:
    """Bytes that `write` produces on demand, so that a file is saved without a copy in memory."""

    def __init__(self, write: Callable[[Any], object]) -> None:
        self.write = write

    def __bytes__(self) -> bytes:
        self.write(buffer := io.BytesIO())
        return buffer.getvalue()

    def __reduce__(self) -> tuple[Any, ...]:
        return bytes, (bytes(self),)


def opened(stream: Any) -> Any:
    """What a `Stream` wrote: a pickle holds the bytes, and a file gives a function to open them."""
    return stream() if callable(stream) else io.BytesIO(bytes(stream))
