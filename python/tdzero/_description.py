"""Frozen descriptions, whose fields may be arrays."""

import dataclasses
from typing import Any, TypeVar, dataclass_transform

import numpy as np

T = TypeVar("T")


@dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field,))
def description(cls: type[T]) -> type[T]:
    """Make a subclass of `Description` a frozen dataclass that keeps its base's comparisons."""
    return dataclasses.dataclass(frozen=True, eq=False, repr=False)(cls)


class Description:
    """Equal when its fields are. Its repr leaves out defaults, and a pickle leaves out caches."""

    def _fields(self) -> dict[str, Any]:
        fields = dataclasses.fields(self)  # type: ignore[arg-type]
        return {field.name: getattr(self, field.name) for field in fields}

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Description) or type(other) is not type(self):
            return NotImplemented
        return all(map(_same, self._fields().values(), other._fields().values()))

    def __hash__(self) -> int:
        numbers = (value for value in self._fields().values() if isinstance(value, int | float))
        return hash((type(self), *numbers))

    def __getstate__(self) -> dict[str, Any]:
        return self._fields()

    def __setstate__(self, state: dict[str, Any]) -> None:
        for value in state.values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False
        vars(self).update(state)

    def __repr__(self) -> str:
        fields = dataclasses.fields(self)  # type: ignore[arg-type]
        given = ((field, getattr(self, field.name)) for field in fields if field.repr)
        shown = (f"{f.name}={_brief(value)}" for f, value in given if not _same(value, f.default))
        return f"{type(self).__name__}({', '.join(shown)})"


def _same(a: object, b: object) -> bool:
    if isinstance(a, np.ndarray) or isinstance(b, np.ndarray):
        return isinstance(a, np.ndarray) and isinstance(b, np.ndarray) and np.array_equal(a, b)
    return bool(a.equals(b) if hasattr(a, "equals") else a == b)


def _brief(value: object) -> str:
    if not isinstance(value, np.ndarray):
        return repr(value).partition("\n")[0]
    if value.size > 6:
        return f"<array of shape {value.shape}>"
    return " ".join(np.array2string(value, precision=4, separator=", ").split())
