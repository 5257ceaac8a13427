"""Compiled conversions between the user's labels or states and the engine's numbers."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.core import errors
from numba.np.unsafe.ndarray import to_fixed_tuple

from ..._base.labels import Labels
from .calls import inline
from .constants import ContainerType, column, numbers, tuples

UNKNOWN = -1
MAX_STRINGS = 1000
_SPARSEST_LOOKUP = 16
"""A lookup table may have this many entries for each label, beyond which labels are searched."""


class Codec(NamedTuple):
    kind: Any
    """The Numba type of a label."""
    label: Any
    """From a position."""
    position: Any
    """From a label, or `UNKNOWN`."""


def labels_codec(labels: Labels) -> Codec:
    listed = labels[:]
    codec = _range_codec(listed) if isinstance(listed, range) else numeric_codec(listed)
    if codec is None and len(labels) <= MAX_STRINGS:
        codec = _searching_codec(listed)
    if codec is None:
        raise TypeError(
            f"with compile=True, {labels.kind}s must be all numbers, all tuples of as many"
            f" integers, or up to {MAX_STRINGS:,} strings, enums or other tuples of one form, not"
            f" {labels!r}"
        )
    return codec


def numeric_codec(labels: Sequence[Any]) -> Codec | None:
    """For numbers, or tuples of as many integers. It finds a label without a search."""
    if all(type(label) in (int, float, bool) for label in labels):
        if (keys := np.array(labels)).dtype == object:
            return None
        return Codec(numbers(keys).kind, numbers(keys).function(), _finder(keys))
    if all(isinstance(x, tuple) and len(x) == len(labels[0]) for x in labels) and all(
        isinstance(part, int | np.integer) and abs(int(part)) < 2**53 for x in labels for part in x
    ):
        return _tuple_codec(np.array(labels, np.int64), type(labels[0]))
    return None


def _range_codec(labels: range) -> Codec:
    start, step, count = labels.start, labels.step, len(labels)

    def position(label: Any) -> int:
        found = (int(label) - start) // step
        return found if 0 <= found < count and start + found * step == label else UNKNOWN

    return Codec(numba.int64, inline(lambda position: start + position * step), inline(position))


def _searching_codec(labels: Sequence[Any]) -> Codec | None:
    try:
        listed = column(list(labels), lambda value: value)
    except (ValueError, errors.TypingError):
        return None
    label, count = listed.function(), len(labels)

    def position(wanted: Any) -> int:
        for found in range(count):
            if label(found) == wanted:
                return found
        return UNKNOWN

    return Codec(listed.kind, label, inline(position)) if _is_plain(listed.kind) else None


def _is_plain(kind: Any) -> bool:
    if isinstance(kind, numba.types.BaseTuple):
        return all(map(_is_plain, kind))
    return is_number(kind) or isinstance(kind, numba.types.UnicodeType | numba.types.EnumMember)


def _finder(keys: Any) -> Any:
    """A function from a key to its position."""
    least, span = keys.min(), float(keys.max()) - float(keys.min()) + 1
    if keys.dtype.kind == "i" and span <= _SPARSEST_LOOKUP * len(keys) + 1000:
        # Every other key reads the last entry, since a test for a wall or a goal is unpredictable.
        table, size = np.full(int(span) + 1, UNKNOWN, np.int32), np.uint64(span)
        table[keys - least] = np.arange(len(keys))

        def look_up(key: Any) -> int:
            offset = np.uint64(int(key) - least)
            return table[min(offset, size) if int(key) == key else size]  # type: ignore[no-any-return]

        return inline(look_up)
    order = np.argsort(keys)
    ordered = keys[order]

    def search(key: Any) -> int:
        found = min(np.searchsorted(ordered, key), len(ordered) - 1)
        return order[found] if ordered[found] == key else UNKNOWN

    return inline(search)


def _tuple_codec(rows: Any, python_class: type) -> Codec | None:
    """A tuple is read as the digits of one number."""
    width, least = rows.shape[1], rows.min(axis=0)
    spans = rows.max(axis=0) - least + 1
    if not width or math.prod(spans.tolist()) >= 2**53:
        return None
    find = _finder(np.ravel_multi_index(tuple((rows - least).T), tuple(spans)))

    def position(label: Any) -> int:
        parts, key = unified(label), 0
        if len(parts) != width:
            return UNKNOWN
        fits = True
        for place in range(width):
            digit = int(parts[place]) - least[place]
            fits &= (np.uint64(digit) < np.uint64(spans[place])) & (
                int(parts[place]) == parts[place]
            )
            key = key * spans[place] + digit
        return find(key | -np.int64(not fits))  # type: ignore[no-any-return]

    listed = tuples([numbers(np.ascontiguousarray(part)) for part in rows.T], python_class)
    return Codec(listed.kind, listed.function(), inline(position))


def flags_writer(listed: Any, entry: Any, actions: Labels, may_be_labels: bool) -> Any:
    """The compiled twin of `Labels.flags`, for a value of the type `listed` that yields `entry`.

    The function writes a flag for each action, and says whether the value was valid.
    """
    count, codec = len(actions), labels_codec(actions)
    booleans = entry == numba.boolean != codec.kind
    position = codec.position if may_be_labels and not booleans else inline(lambda _: UNKNOWN)
    mask_type = booleans or (
        isinstance(listed, numba.types.Array) and entry in (numba.boolean, numba.int8)
    )
    ambiguous = count == 2 and 0 in actions and 1 in actions
    is_zero = inline((lambda x: x == 0) if is_number(entry) else lambda _: False)
    is_one = inline((lambda x: x == 1) if is_number(entry) else lambda _: False)

    def write(chosen: Any, flags: Any) -> bool:
        # Bit 0 of a flag reads the value as labels, and bit 1 as a mask.
        for action in range(count):
            flags[action] = 0
        length, zeros, ones, known = 0, 0, 0, True
        for part in chosen:
            found = position(part)
            if found == UNKNOWN:
                known = False
            else:
                flags[found] |= 1
            if is_one(part) and length < count:
                flags[length] |= 2
            length, zeros, ones = length + 1, zeros + is_zero(part), ones + is_one(part)
        binary = zeros + ones == length
        repeats = binary and max(zeros, ones) > 1
        fits = binary and length == count
        is_mask = fits and (mask_type or (repeats and not ambiguous) or not known)
        for action in range(count):
            flags[action] = flags[action] >> 1 if is_mask else flags[action] & 1
        return ones > 0 if is_mask else known and not repeats and length > 0

    return inline(write)


def point_reader(first: Any, dimensions: int) -> tuple[Any, Any]:
    """The type of a continuous state like `first`, and a function that makes one from an array."""
    if isinstance(first, numba.types.BaseTuple):
        kind = numba.types.UniTuple(numba.float64, dimensions)
        if (named := getattr(first, "instance_class", None)) and len(first) == dimensions:
            kind = numba.types.BaseTuple.from_types(list(kind), named)
            return kind, inline(lambda at: named(*to_fixed_tuple(at, dimensions)))
        return kind, inline(lambda at: to_fixed_tuple(at, dimensions))
    if isinstance(first, numba.types.List | ContainerType):
        return numba.types.List(numba.float64), inline(
            lambda at: [at[i] for i in range(dimensions)]
        )
    if isinstance(first, numba.types.Array):
        # A copy, since the state must outlast a step that changes its argument and then fails.
        return numba.float64[::1], inline(lambda at: at.copy())
    return numba.float64, inline(lambda at: at[0])


def is_flat_numbers(kind: Any) -> bool:
    """Whether `floats` takes this type."""
    if isinstance(kind, numba.types.BaseTuple):
        return len(kind) > 0 and all(map(is_number, kind))
    if isinstance(kind, ContainerType) and kind.family not in ("list", "tuple"):
        return False
    if isinstance(kind, numba.types.Array | numba.types.List | ContainerType):
        return getattr(kind, "ndim", 1) == 1 and is_number(kind.dtype)
    return is_number(kind)


def is_number(kind: Any) -> bool:
    return isinstance(kind, numba.types.Integer | numba.types.Float | numba.types.Boolean)


def is_like(given: Any, label: Any) -> bool:
    """Whether a value of the given type could be one of the labels."""
    if is_number(label) or is_flat_numbers(label):
        return is_flat_numbers(given) and is_number(given) == is_number(label)
    if isinstance(label, numba.types.BaseTuple):
        is_tuple = isinstance(given, numba.types.BaseTuple) and len(given) == len(label)
        return is_tuple and all(map(is_like, given, label))
    return bool(numba.types.unliteral(given) == label)


def _floats(_typing: Any, given: Any) -> Any:
    """A number or a tuple as a tuple of floats, which can be indexed. An array stays as it is."""
    return _converted(given, numba.float64)


def _unified(_typing: Any, given: Any) -> Any:
    """Like `floats`, but a tuple of integers gives integers."""
    is_tuple = isinstance(given, numba.types.BaseTuple)
    is_whole = is_tuple and not any(isinstance(part, numba.types.Float) for part in given)
    return _converted(given, numba.int64 if is_whole else numba.float64)


def _converted(given: Any, number: Any) -> Any:
    if isinstance(given, numba.types.Array | numba.types.List | ContainerType):
        return given(given), unchanged
    is_tuple = isinstance(given, numba.types.BaseTuple)
    kinds = list(given) if is_tuple else [given]
    wanted = numba.types.UniTuple(number, len(kinds))

    def build(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        parts = numba.core.cgutils.unpack_tuple(builder, arguments[0]) if is_tuple else arguments
        pairs = zip(parts, kinds, strict=True)
        cast = [context.cast(builder, part, kind, number) for part, kind in pairs]
        return context.make_tuple(builder, wanted, cast)

    return wanted(given), build


def unchanged(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    context.nrt.incref(builder, signature.return_type, arguments[0])
    return arguments[0]


floats, unified = map(numba.extending.intrinsic, (_floats, _unified))
