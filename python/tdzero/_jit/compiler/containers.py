"""What compiled code can do with a constant list, dict or set."""

import operator
from typing import Any

import numpy as np
from numba.core import types

from . import codecs
from .calls import extend, extend_method, inline
from .constants import Column, ContainerType, arrays

_SHORTEST_LOOKUP = 5
"""Fewer items than this are compared one by one."""


def _is(kind: Any, *families: str) -> bool:
    return isinstance(kind, ContainerType) and (not families or kind.family in families)


def _ends(kind: ContainerType) -> tuple[Any, Any]:
    return kind.starts.function(), kind.stops.function()


def _finder(kind: ContainerType, key: Any) -> Any:
    """A function from a container and a key to the key's place among all items, or -1."""
    (start, stop), item, items = _ends(kind), kind.items.function(), list(kind.values[0])
    if not any(kind.values):
        return inline(lambda _container, _key: -1)
    if len(kind.values) == 1 and len(items) >= _SHORTEST_LOOKUP:
        codec = codecs.numeric_codec(items)
        if codec and codecs.is_like(key, codec.kind) and len(set(items)) == len(items):
            position = codec.position
            return inline(lambda _, key: position(key))

    def search(container: Any, key: Any) -> int:
        for place in range(start(container), stop(container)):
            if item(place) == key:
                return place
        return -1

    return inline(search)


def _named(kind: ContainerType, key: Any) -> Any:
    """For a key that is written out, whose value may then have a type of its own."""
    name = getattr(key, "literal_value", None)
    if isinstance(name, str) and all(name in each for each in kind.values):
        return kind.column(("key", name), lambda each: each[name]).function()
    return None


@extend(len)
def _length(container: Any) -> Any:
    if not _is(container):
        return None
    start, stop = _ends(container)
    return lambda container: stop(container) - start(container)


@extend(bool)
@extend(operator.truth)
def _truth(container: Any) -> Any:
    return (lambda container: len(container) > 0) if _is(container) else None


@extend(operator.not_)
def _emptiness(container: Any) -> Any:
    return (lambda container: len(container) == 0) if _is(container) else None


@extend(sum)
def _sum(container: Any, start: Any = 0) -> Any:
    def add(container: Any, start: Any = 0) -> Any:
        total = start
        for item in container:
            total = total + item
        return total

    return add if _is(container) else None


@extend(operator.contains)
def _contains(container: Any, key: Any) -> Any:
    if not _is(container):
        return None
    find = _finder(container, key)
    return lambda container, key: find(container, key) >= 0


@extend(operator.getitem)
def _list_item(container: Any, index: Any) -> Any:
    if not (_is(container, "list", "tuple") and isinstance(index, types.Integer | types.Boolean)):
        return None
    (start, stop), item = _ends(container), container.items.function()

    def get(container: Any, index: Any) -> Any:
        place = np.int64(index) + (start(container) if index >= 0 else stop(container))
        if not start(container) <= place < stop(container):
            raise IndexError
        return item(place)

    return get


@extend(operator.getitem, prefer_literal=True)
def _dict_item(container: Any, key: Any) -> Any:
    if not _is(container, "dict"):
        return None
    if named := _named(container, key):
        return lambda container, key: named(container)
    find, value = _finder(container, key), container.dict_values.function()

    def get(container: Any, key: Any) -> Any:
        place = find(container, key)
        if place < 0:
            raise KeyError
        return value(place)

    return get


@extend_method(ContainerType, "get", prefer_literal=True)
def _get(container: Any, key: Any, default: Any = None) -> Any:
    if not _is(container, "dict"):
        return None
    if named := _named(container, key):
        return lambda container, key, default=None: named(container)
    name = getattr(key, "literal_value", None)
    if isinstance(name, str) and not any(name in each for each in container.values):
        return lambda container, key, default=None: default
    find, value = _finder(container, key), container.dict_values.function()

    def get(container: Any, key: Any, default: Any = None) -> Any:
        place = find(container, key)
        return default if place < 0 else value(place)

    return get


@extend_method(ContainerType, "index")
def _index(container: Any, item: Any) -> Any:
    if not _is(container, "list", "tuple"):
        return None
    find, start = _finder(container, item), container.starts.function()

    def index(container: Any, item: Any) -> Any:
        place = find(container, item)
        if place < 0:
            raise ValueError
        return place - start(container)

    return index


@extend_method(ContainerType, "count")
def _count(container: Any, item: Any) -> Any:
    is_list = _is(container, "list", "tuple")
    return (lambda container, item: list(container).count(item)) if is_list else None


def _add_view(name: str) -> None:
    def view(container: Any) -> Any:
        if not _is(container, "dict"):
            return None
        listed = container.column(name, lambda each: list(getattr(each, name)())).function()
        return lambda container: listed(container)

    extend_method(ContainerType, name)(view)


for _name in ("keys", "values", "items"):
    _add_view(_name)


def array_column(kind: Any) -> Column | None:
    """Constant lists of numbers as arrays, if they have one shape."""
    if not _is(kind, "list", "tuple"):
        return None
    if "array" not in kind._columns:
        try:
            stacked = np.array(kind.values)
        except ValueError:
            return None
        if stacked.dtype.kind not in "biuf":
            return None
        kind._columns["array"] = arrays(stacked)
    return kind._columns["array"]  # type: ignore[no-any-return]
