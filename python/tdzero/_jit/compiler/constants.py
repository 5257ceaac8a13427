"""The user's lists, dicts, sets and objects, as read-only values in compiled code.

A type stands for some Python values, and a value of that type is a position among them. Whatever
the code reads of them, such as an attribute or their items, is gathered into a column when it is
first asked for. So the parts that it never reads may be anything.
"""

import enum
import inspect
import itertools
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from types import MethodType
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.core import cgutils, imputils, types
from numba.core.typeconv import Conversion
from numba.core.typing import templates
from numba.extending import intrinsic, lower_cast, lower_getattr_generic, models, register_model

from .calls import array_at
from .refusals import refusal

Freeze = Callable[[Any], Any]
"""Gives a value as compiled code should see it."""
CONTAINERS = (list, tuple, range, Mapping, set, frozenset)
_serial_numbers = itertools.count()


class Column(NamedTuple):
    """Values of one Numba type."""

    kind: Any
    load: Callable[[Any, Any, Any], Any]
    """Takes a context, a builder and a position, and emits the value there."""

    def function(self) -> Any:
        """A compiled function from a position, or a constant that stands for one, to its value."""

        def build(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            return self.load(context, builder, arguments[0])

        return intrinsic(
            lambda _, at: (self.kind(at if isinstance(at, ConstantType) else types.intp), build)
        )


class ConstantType(types.Type):  # type: ignore[misc]
    def __init__(self, values: Sequence[Any], freeze: Freeze) -> None:
        self.values, self.freeze = values, freeze
        self._columns: dict[Any, Column] = {}
        # Types of one name are equal, and a list may have changed since its last type was made.
        super().__init__(f"constant {type(values[0]).__name__} #{next(_serial_numbers)}")

    def column(self, key: object, read: Callable[[Any], Any]) -> Column:
        """What `read` gives for each value. Type inference needs the same type for the same key."""
        if key not in self._columns:
            self._columns[key] = column([read(value) for value in self.values], self.freeze)
        return self._columns[key]

    @cached_property
    def positions(self) -> dict[int, int]:
        return {id(value): position for position, value in enumerate(self.values)}

    def can_convert_to(self, _context: Any, other: Any) -> Any:
        fits = type(other) is type(self) and self.positions.keys() <= other.positions.keys()
        return Conversion.safe if fits else None

    def unify(self, context: Any, other: Any) -> Any:
        if type(other) is not type(self) or _family(other.values[0]) != _family(self.values[0]):
            return None
        if other.can_convert_to(context, self):
            return self
        if self.can_convert_to(context, other):
            return other
        return type(self)([*self.values, *other.values], self.freeze)


class ObjectType(ConstantType, types.Callable):  # type: ignore[misc]
    """Objects, classes or modules, whose attributes are read."""

    def get_call_type(self, context: Any, arguments: Any, keywords: Any) -> Any:
        if isinstance(called := self.values[0], type):
            raise refusal(
                f"it makes an object of the class {called.__name__}. Use a tuple, a list or an"
                " array, or make the class a typing.NamedTuple"
            )
        if not isinstance(getattr(called, "__call__", None), MethodType):  # noqa: B004
            raise refusal(
                f"it calls {called!r:.60}, which is not written in Python. Write that out, or"
                " compute it beforehand into an array"
            )
        return self.attribute("__call__").kind.get_call_type(context, arguments, keywords)

    def get_call_signatures(self) -> tuple[list[Any], bool]:
        return [], True

    def get_impl_key(self, signature: Any) -> Any:
        return self.attribute("__call__").kind.get_impl_key(signature)

    def attribute(self, name: str) -> Column:
        return self.column(name, lambda value: getattr(value, name))


class ContainerType(ConstantType, types.IterableType):  # type: ignore[misc]
    """Lists, sets or dicts. The items of all of them follow each other in one column."""

    @property
    def family(self) -> str:
        return _family(self.values[0])

    @cached_property
    def starts(self) -> Column:
        return numbers(np.cumsum([0, *map(len, self.values)])[:-1])

    @cached_property
    def stops(self) -> Column:
        return numbers(np.cumsum([*map(len, self.values)]))

    @cached_property
    def items(self) -> Column:
        """What iterating gives: a dict's keys."""
        return column([item for value in self.values for item in value], self.freeze)

    @cached_property
    def dict_values(self) -> Column:
        return column([item for value in self.values for item in value.values()], self.freeze)

    @property
    def dtype(self) -> Any:
        return self.items.kind

    @cached_property
    def iterator_type(self) -> Any:
        return IteratorType(self)


class IteratorType(types.SimpleIteratorType):  # type: ignore[misc]
    def __init__(self, container: ContainerType) -> None:
        self.container = container
        super().__init__(f"iterator over {container}", container.dtype)


class Constant:
    """Stands for a container or an object among a compiled function's globals."""

    def __init__(self, value: Any, freeze: Freeze) -> None:
        kind = ContainerType if isinstance(value, CONTAINERS) else ObjectType
        self._numba_type_ = kind([value], freeze)

    def __bool__(self) -> bool:
        """Numba prunes a branch on a global by this."""
        return bool(self._numba_type_.values[0])


def column(values: Sequence[Any], freeze: Freeze) -> Column:
    if not values:
        return numbers(np.zeros(1, np.int64))
    first = values[0]
    if all(value is first for value in values):
        return _repeated(freeze(first))
    families = {_family(value) for value in values}
    if families == {"number"} and (array := np.array(values)).dtype != object:
        return numbers(array)
    if families == {"text"}:
        return _texts(values)
    if families == {"array"} and len({(value.shape, value.dtype) for value in values}) == 1:
        return arrays(np.array(values))
    if families == {"enum"} and len(set(map(type, values))) == 1:
        return Column(numba.typeof(first), column([x.value for x in values], freeze).load)
    if families == {"tuple"} and len({(type(value), len(value)) for value in values}) == 1:
        return tuples([column(parts, freeze) for parts in zip(*values, strict=True)], type(first))
    if families <= {"list", "tuple"} or families in ({"dict"}, {"set"}, {"object"}):
        kind = ObjectType if families == {"object"} else ContainerType
        return Column(kind(values, freeze), lambda _context, _builder, position: position)
    other = next((value for value in values if _family(value) != _family(first)), values[-1])
    raise refusal(
        f"it picks among values of different kinds or shapes, such as {first!r:.40} and"
        f" {other!r:.40}. Make them alike, or choose between them with if"
    )


def _family(value: Any) -> str:
    """Values of one family can share a column, unless they are functions or None."""
    families: dict[str, Any] = {
        "enum": enum.Enum,
        "number": int | float | np.number | np.bool_,
        "text": str,
        "array": np.ndarray,
        "tuple": tuple,
        "list": list | range,
        "dict": Mapping,
        "set": set | frozenset,
    }
    other = "other" if value is None or inspect.isroutine(value) else "object"
    return next((name for name, kinds in families.items() if isinstance(value, kinds)), other)


def _repeated(value: Any) -> Column:
    kind = numba.core.registry.cpu_target.typing_context.resolve_value_type(value)

    def load(context: Any, builder: Any, _position: Any) -> Any:
        if isinstance(kind, types.Dummy):
            return context.get_dummy_value()
        return context.get_constant_generic(builder, kind, value)

    return Column(kind, load)


def _address(context: Any, builder: Any, array: Any, position: Any) -> Any:
    """Of an array's entry. Numba copies a small array, and keeps the address of a large one."""
    kind = numba.typeof(array)
    constant = context.make_constant_array(builder, kind, array)
    return builder.gep(context.make_array(kind)(context, builder, constant).data, [position])


def numbers(array: Any) -> Column:
    kind = numba.from_dtype(array.dtype)

    def load(context: Any, builder: Any, position: Any) -> Any:
        return context.unpack_value(builder, kind, _address(context, builder, array, position))

    return Column(kind, load)


def arrays(stacked: Any) -> Column:
    """The entries along an array's first axis, each an array."""
    kind = types.Array(numba.from_dtype(stacked.dtype), stacked.ndim - 1, "C", readonly=True)

    def load(context: Any, builder: Any, position: Any) -> Any:
        start = builder.mul(position, cgutils.intp_t(stacked[0].size))
        shape = [cgutils.intp_t(side) for side in stacked.shape[1:]]
        return array_at(context, builder, kind, _address(context, builder, stacked, start), shape)

    return Column(kind, load)


def _texts(texts: Sequence[str]) -> Column:
    """Each is a stretch of one long string."""
    joined, lengths = "".join(texts), np.array([len(text) for text in texts], np.int64)
    starts, sizes = numbers(np.cumsum(lengths) - lengths), numbers(lengths)

    def load(context: Any, builder: Any, position: Any) -> Any:
        whole = context.get_constant_generic(builder, types.unicode_type, joined)
        text = cgutils.create_struct_proxy(types.unicode_type)(context, builder, value=whole)
        width = builder.sext(text.kind, cgutils.intp_t)
        start = builder.mul(starts.load(context, builder, position), width)
        text.data, text.length = (
            builder.gep(text.data, [start]),
            sizes.load(context, builder, position),
        )
        text.hash = text.hash.type(-1)
        return text._getvalue()

    return Column(types.unicode_type, load)


def tuples(parts: list[Column], python_class: type) -> Column:
    kind = types.BaseTuple.from_types([part.kind for part in parts], python_class)

    def load(context: Any, builder: Any, position: Any) -> Any:
        return context.make_tuple(
            builder, kind, [x.load(context, builder, position) for x in parts]
        )

    return Column(kind, load)


@register_model(ObjectType)
@register_model(ContainerType)
class _PositionModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, cgutils.intp_t)


@register_model(IteratorType)
class _IteratorModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        members = [("next", types.EphemeralPointer(types.intp)), ("stop", types.intp)]
        super().__init__(manager, kind, members)


@templates.infer_getattr
class _Attributes(templates.AttributeTemplate):  # type: ignore[misc]
    key = ObjectType

    def generic_resolve(self, owner: ObjectType, name: str) -> Any:
        # Numba would follow `__call__` without end, in place of asking `get_call_type`.
        if name == "__call__" or not all(hasattr(value, name) for value in owner.values):
            return None
        # A literal can index a tuple of mixed types, as a global integer can.
        value = getattr(owner.values[0], name)
        is_literal = len(owner.values) == 1 and type(value) in (int, str)
        return types.literal(value) if is_literal else owner.attribute(name).kind


def _attribute(context: Any, builder: Any, owner: ObjectType, position: Any, name: str) -> Any:
    return owner.attribute(name).load(context, builder, position)


def _widened(context: Any, builder: Any, source: Any, target: Any, position: Any) -> Any:
    places = np.array([target.positions[id(value)] for value in source.values], np.int64)
    return source._columns.setdefault(target, numbers(places)).load(context, builder, position)


def _iterator(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    container, made = signature.args[0], context.make_helper(builder, signature.return_type)
    start = container.starts.load(context, builder, arguments[0])
    made.next = cgutils.alloca_once_value(builder, start)
    made.stop = container.stops.load(context, builder, arguments[0])
    return made._getvalue()


def _next(context: Any, builder: Any, signature: Any, arguments: Any, result: Any) -> None:
    iterator = context.make_helper(builder, signature.args[0], arguments[0])
    position = builder.load(iterator.next)
    result.set_valid(goes_on := builder.icmp_signed("<", position, iterator.stop))
    with builder.if_then(goes_on):
        result.yield_(signature.args[0].container.items.load(context, builder, position))
        builder.store(cgutils.increment_index(builder, position), iterator.next)


imputils.lower_constant(ConstantType)(lambda *_: cgutils.intp_t(0))
lower_getattr_generic(ObjectType)(_attribute)
lower_cast(ConstantType, ConstantType)(_widened)
imputils.lower_builtin("getiter", ContainerType)(_iterator)
imputils.lower_builtin("iternext", IteratorType)(
    imputils.iternext_impl(imputils.RefType.UNTRACKED)(_next)
)
