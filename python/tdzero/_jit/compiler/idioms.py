"""Ordinary calls that Numba lacks. Each gives what it gives in Python."""

import math
import operator
from typing import Any

import numpy as np
from numba.core import cgutils, types
from numba.extending import intrinsic

from .calls import extend, extend_method, inline
from .codecs import floats, is_flat_numbers, is_number, unified
from .constants import ContainerType
from .containers import array_column
from .refusals import refusal


def is_absent(kind: Any) -> bool:
    """Whether an optional argument is None."""
    return kind is None or kind == types.none or getattr(kind, "value", ...) is None


def is_mixed(kind: Any) -> bool:
    """Whether it is a tuple of both integers and floats, which Numba can only unpack."""
    return isinstance(kind, types.Tuple | types.NamedTuple) and is_flat_numbers(kind)


@extend(float)
def _float_of_flag(flag: Any) -> Any:
    """`float(x >= 1)` is how rewards are often written."""
    return (lambda flag: 1.0 if flag else 0.0) if isinstance(flag, types.Boolean) else None


@extend(np.clip)
def _clip(a: Any, a_min: Any = None, a_max: Any = None) -> Any:
    if not is_number(a) or not all(is_number(end) or is_absent(end) for end in (a_min, a_max)):
        return None

    def clip(a: Any, a_min: Any = None, a_max: Any = None) -> Any:
        if a_min is not None:
            a = a_min if a < a_min else a
        if a_max is not None:
            a = a_max if a > a_max else a
        return a

    return clip


@extend(operator.getitem)
def _item_of_mixed(numbers: Any, index: Any) -> Any:
    if is_mixed(numbers) and isinstance(index, types.Integer):
        return lambda numbers, index: unified(numbers)[index]
    if isinstance(numbers, types.BaseTuple | types.List) and isinstance(index, types.Boolean):
        return lambda numbers, index: numbers[int(index)]
    return None


@extend(list)
def _list_of_mixed(numbers: Any) -> Any:
    return (lambda numbers: list(unified(numbers))) if is_mixed(numbers) else None


@extend_method(types.BaseTuple, "count")
def _count_in_tuple(entries: Any, wanted: Any) -> Any:
    return lambda entries, wanted: list(entries).count(wanted)


def as_array(value: Any) -> Any:
    """A list or tuple of numbers as an array, for NumPy's functions. All else stays as it is."""


@extend(as_array)
def _as_array(value: Any) -> Any:
    if (column := array_column(value)) is not None:
        array = column.function()
        return lambda value: array(value)
    if isinstance(value, ContainerType) and is_flat_numbers(value):
        return lambda value: np.array(list(value))
    if isinstance(value, types.List | types.BaseTuple) and is_flat_numbers(value):
        return lambda value: np.array(value)
    return lambda value: value


def as_arrays(parts: Any, takes_numbers: bool) -> Any:
    """The tuple that `np.concatenate` or `np.hstack` joins, with each part as an array."""


@extend(as_arrays, prefer_literal=True)
def _as_arrays(parts: Any, takes_numbers: Any) -> Any:
    if not isinstance(parts, types.BaseTuple):
        return lambda parts, takes_numbers: parts
    if not isinstance(takes_numbers, types.BooleanLiteral):
        return None
    entries = "".join(
        f"as_array((parts[{place}]{',' * (takes_numbers.literal_value and is_number(kind))})), "
        for place, kind in enumerate(parts)
    )
    return eval(f"lambda parts, takes_numbers: ({entries})")


@extend(np.array)
@extend(np.asarray)
def _array_of_constant(value: Any, dtype: Any = None) -> Any:
    if not isinstance(value, ContainerType):
        return None
    if is_absent(dtype):
        return lambda value, dtype=None: as_array(value).copy()
    return lambda value, dtype=None: as_array(value).astype(dtype)


@extend(np.array)
def _copy_of_array(value: Any, dtype: Any = None) -> Any:
    if not isinstance(value, types.Array):
        return None
    if is_absent(dtype):
        return lambda value, dtype=None: value.copy()
    return lambda value, dtype=None: value.astype(dtype)


def as_tuple(value: Any, length: int) -> Any:
    """`tuple(value)`. A compiled tuple's length is part of its type, so it must be known before.

    For a `length` of 0 it gives a list.
    """


@extend(as_tuple, prefer_literal=True)
def _as_tuple(value: Any, length: Any) -> Any:
    if isinstance(value, types.BaseTuple):
        return lambda value, length: value[:]
    if not isinstance(length, types.IntegerLiteral):
        return None
    if not (count := length.literal_value):
        return lambda value, length: list(value)
    entries = "".join(f"value[{place}], " for place in range(count))
    first = inline(eval(f"lambda value: ({entries})"))

    def fixed(value: Any, length: Any) -> Any:
        if len(value) != count:
            raise ValueError
        return first(value)

    return fixed


@intrinsic(prefer_literal=True)  # type: ignore[untyped-decorator]
def replaced(typing: Any, record: Any, name: Any, value: Any) -> Any:
    """`record._replace(name=value)`."""
    if not isinstance(record, types.BaseNamedTuple) or not isinstance(name, types.StringLiteral):
        return None
    if name.literal_value not in record.fields:
        raise refusal(f"there is no field {name.literal_value!r}. Use one of {record.fields}")
    kinds, place = list(record), record.fields.index(name.literal_value)
    kinds[place] = types.unliteral(value)
    changed = types.BaseTuple.from_types(kinds, record.instance_class)

    def build(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        parts = cgutils.unpack_tuple(builder, arguments[0])
        parts[place] = arguments[2]
        made = context.make_tuple(builder, changed, parts)
        context.nrt.incref(builder, changed, made)
        return made

    return changed(record, name, kinds[place]), build


def _add_quantifier(function: Any, decisive: bool) -> None:
    def quantify(items: Any) -> bool:
        for item in items:
            if bool(item) == decisive:
                return decisive
        return not decisive

    extend(function)(lambda items: quantify if isinstance(items, types.IterableType) else None)


_add_quantifier(any, True)
_add_quantifier(all, False)


@extend(math.prod)
def _product(numbers: Any) -> Any:
    def product(numbers: Any) -> Any:
        total = 1
        for number in numbers:
            if isinstance(number, int) and abs(float(total) * number) >= 2.0**63:
                raise OverflowError
            total *= number
        return total

    return product


@extend(math.comb)
def _combinations(n: Any, k: Any) -> Any:
    def count(n: int, k: int) -> int:
        if n < 0 or k < 0:
            raise ValueError
        ways = int(k <= n)
        for taken in range(min(k, n - k)):
            if float(ways) * (n - taken) >= 2.0**63:
                raise OverflowError
            ways = ways * (n - taken) // (taken + 1)
        return ways

    return count if isinstance(n, types.Integer) and isinstance(k, types.Integer) else None


@extend(math.dist)
def _distance(p: Any, q: Any) -> Any:
    def distance(p: Any, q: Any) -> float:
        here, there, total = floats(p), floats(q), 0.0
        if len(here) != len(there):
            raise ValueError
        for axis in range(len(here)):
            total = math.hypot(total, here[axis] - there[axis])
        return total

    return distance if is_flat_numbers(p) and is_flat_numbers(q) else None


@extend(math.isclose)
def _is_close(a: Any, b: Any, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> Any:
    def is_close(a: Any, b: Any, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> Any:
        gap = abs(float(a) - b)
        return a == b or (gap < math.inf and gap <= max(rel_tol * max(abs(a), abs(b)), abs_tol))

    return is_close
