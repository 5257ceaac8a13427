"""Frozen descriptions, whose fields may be arrays."""

import dataclasses
import functools
import types
from collections.abc import Mapping
from typing import Any, TypeVar, dataclass_transform

import numpy as np

from .checks import Checked
from .copies.variables import enclosed
from .saved import Saved

T = TypeVar("T")


@dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field,))
def description(cls: type[T]) -> type[T]:
    """Make a subclass of `Description` a frozen dataclass that keeps its base's comparisons."""
    made: Any = dataclasses.dataclass(frozen=True, eq=False, repr=False)(cls)
    generated, defaults = made.__init__, {f.name: f.default for f in dataclasses.fields(made)}

    @functools.wraps(generated)
    def checked(self: T, /, *arguments: Any, **keywords: Any) -> None:
        if unknown := keywords.keys() - defaults.keys():
            name, fix = min(unknown), f"it has {', '.join(defaults)}"
            if owner := owner_of(name, defaults):
                fix = f"give {owner}=td.{type(defaults[owner]).__name__}({name}=...)"
            raise TypeError(f"{cls.__name__} has no parameter {name!r}: {fix}")
        generated(self, *arguments, **keywords)

    made.__init__ = checked
    return cls


class kept(functools.cached_property[T]):
    """A `cached_property` without Python 3.11's lock, which a fork may copy while it is held."""

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        if instance is None:
            return self
        return vars(instance).setdefault(self.func.__name__, self.func(instance))


def fields_of(value: Any) -> dict[str, Any]:
    """The parameters of a dataclass, and none of anything else."""
    fields = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
    return {field.name: getattr(value, field.name, None) for field in fields}


def owner_of(name: str, parameters: Mapping[str, Any]) -> str | None:
    """The parameter that has one of this name itself, as `policy` has `epsilon`."""
    return next((owner for owner, value in parameters.items() if name in fields_of(value)), None)


class Description(Checked, Saved):
    """Equal when its fields are. Its repr leaves out defaults, and a pickle leaves out caches."""

    def _fields(self) -> dict[str, Any]:
        kind: type = type(self)
        return {name: getattr(self, name) for name in _field_names(kind)}

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Description) or type(other) is not type(self):
            return NotImplemented
        return all(map(_same, self._fields().values(), other._fields().values()))

    def __hash__(self) -> int:
        numbers = (value for value in self._fields().values() if isinstance(value, int | float))
        return hash((type(self), *numbers))

    def _saved_state(self) -> dict[str, Any]:
        return self._fields()

    def _set_saved_state(self, state: dict[str, Any]) -> None:
        for value in state.values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False
        vars(self).update(state)

    def __repr__(self) -> str:
        fields = dataclasses.fields(self)  # type: ignore[arg-type]
        given = ((field, getattr(self, field.name)) for field in fields if field.repr)
        shown = (f"{f.name}={_brief(value)}" for f, value in given if not _same(value, f.default))
        return f"{type(self).__name__}({', '.join(shown)})"


@functools.lru_cache(256)
def _field_names(kind: type) -> list[str]:
    return [field.name for field in dataclasses.fields(kind)]


def _same(a: object, b: object) -> bool:
    if isinstance(a, np.ndarray) or isinstance(b, np.ndarray):
        return isinstance(a, np.ndarray) and isinstance(b, np.ndarray) and np.array_equal(a, b)
    return bool(a.equals(b) if hasattr(a, "equals") else a == b)


def _brief(value: object) -> str:
    if isinstance(value, types.FunctionType):
        return _function(value)
    if type(value) is float:
        # Without the rounding that a grid's arithmetic leaves, as in 0.30000000000000004.
        return repr(float(f"{value:.15g}"))
    if not isinstance(value, np.ndarray):
        return repr(value).partition("\n")[0]
    if value.size > 6:
        return f"<array of shape {value.shape}>"
    return " ".join(np.array2string(value, precision=4, separator=", ").split())


def _function(function: types.FunctionType) -> str:
    """Its name, with the numbers and words that it encloses, which tell closures apart."""
    variables = enclosed(function).items()
    held = [f"{name}={_brief(x)}" for name, x in variables if isinstance(x, int | float | str)]
    return function.__name__ + (f"({', '.join(held)})" if held else "")
