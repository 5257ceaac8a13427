"""The one signature by which the engine calls machine code, and the memory that it passes."""

import collections
import operator
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, overload, overload_method

from ..checks import EntryPoint
from ..params import Params, record_class
from .allocation import PoolingCompiler

LANES = 8
"""The length of the engine's vectors."""
inline = numba.njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)
"""For functions that only compiled code calls."""
_Overload = Callable[[Callable[..., Any]], Callable[..., Any]]
_OVERLOAD_OPTIONS = {"strict": False, "jit_options": {"forceinline": True}}


def extend(function: Any, **options: Any) -> _Overload:
    """Numba's `overload`, which takes argument types and gives the code for them, or None."""
    return overload(function, **_OVERLOAD_OPTIONS, **options)  # type: ignore[no-any-return]


def extend_method(kind: Any, name: str, **options: Any) -> _Overload:
    return overload_method(kind, name, **_OVERLOAD_OPTIONS, **options)  # type: ignore[no-any-return]


def entry_point(
    name: str, function: Any, read: Any, fields: dict[str, Any], *inputs: Params | None
) -> EntryPoint:
    """Compile `function(call, *inputs)`, which returns 0 on failure, as it will too if it raises.

    `call` is a named tuple of `fields`, which are those of the engine's struct whose `NAME` is the
    function's own. `inputs` are the owner's `_inputs()`. The rest is as in `EntryPoint`.
    """
    read_call = struct_reader(fields)
    read_inputs = _reader(types.Tuple([params_type(each) for each in inputs]))
    inner = inline(function)
    entry = numba.cfunc(types.int64(types.voidptr, types.voidptr), pipeline_class=PoolingCompiler)(
        lambda call, words: attempt(inner, (read_call(call), *read_inputs(words)))
    )
    return EntryPoint(function.__name__, entry.address, entry, name, read)


def params_type(params: Params | None) -> Any:
    if params is None:
        return types.none
    kinds = []
    for _, dtype, axes in params.layout:
        entry = numba.from_dtype(np.dtype(dtype))
        kinds.append(types.Array(entry, axes, "C", readonly=True) if axes else entry)
    return types.BaseTuple.from_types(kinds, record_class(tuple(params)))


@extend(operator.getitem, prefer_literal=True)
def _read_by_name(record: Any, name: Any) -> Any:
    names = getattr(getattr(record, "instance_class", None), "_names", ())
    if getattr(name, "literal_value", None) in names:
        place = names.index(name.literal_value)
        return lambda record, name: record[place]
    return None


def struct_type(fields: dict[str, Any]) -> Any:
    """The named tuple that stands for one of the engine's structs."""
    named = collections.namedtuple("struct", fields)  # type: ignore[misc]
    return types.BaseTuple.from_types(list(fields.values()), named)


def struct_reader(fields: dict[str, Any]) -> Any:
    """A function from the address of a struct with these fields to its `struct_type`."""
    return _reader(struct_type(fields))


def _reader(kind: Any) -> Any:
    """A function that reads a value of this type from consecutive words of memory."""

    def typed(_typing: Any, _address: Any) -> Any:
        def build(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            words, used = builder.bitcast(arguments[0], cgutils.intp_t.as_pointer()), 0

            def load(word_type: Any) -> Any:
                nonlocal used
                used += 1
                word = builder.gep(words, [cgutils.intp_t(used - 1)])
                pointer = context.get_value_type(word_type).as_pointer()
                return builder.load(builder.bitcast(word, pointer))

            return _loaded(context, builder, kind, load)

        return kind(types.voidptr), build

    return intrinsic(typed)


def _loaded(context: Any, builder: Any, kind: Any, load: Any) -> Any:
    if kind == types.none:
        return context.get_dummy_value()
    if kind == types.boolean:
        return context.cast(builder, load(types.int64), types.int64, kind)
    if isinstance(kind, types.BaseTuple):
        parts = [_loaded(context, builder, part, load) for part in kind]
        return context.make_tuple(builder, kind, parts)
    if isinstance(kind, types.Array):
        data = load(types.CPointer(kind.dtype))
        return array_at(context, builder, kind, data, [load(types.intp) for _ in range(kind.ndim)])
    return load(kind)


def array_at(context: Any, builder: Any, kind: Any, data: Any, shape: list[Any]) -> Any:
    """An array in C order over memory that something else owns."""
    strides = [size := cgutils.intp_t(context.get_abi_sizeof(context.get_data_type(kind.dtype)))]
    for side in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], side))
    array = context.make_array(kind)(context, builder)
    context.populate_array(
        array, data=data, shape=shape, strides=strides, itemsize=size, meminfo=None
    )
    return array._getvalue()


def _attempt(typing: Any, function: Any, arguments: Any) -> Any:
    """`function(*arguments)`, which returns an integer or a flag, or 0 if it raises."""
    called = function.get_call_type(typing, tuple(arguments), {})

    def build(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        compiled = function.dispatcher.overloads[called.args]
        context.add_linking_libs([compiled.library])
        given = zip(cgutils.unpack_tuple(builder, values[1]), arguments, called.args, strict=True)
        status, returned = context.call_internal_no_propagate(
            builder, compiled.fndesc, called, [context.cast(builder, *each) for each in given]
        )
        returned = context.cast(builder, returned, called.return_type, types.int64)
        return builder.select(status.is_error, returned.type(0), returned)

    return types.int64(function, arguments), build


def _offset(_typing: Any, pointer: Any, _count: Any) -> Any:
    """The pointer, so many entries further on."""
    return pointer(pointer, types.intp), lambda _, builder, __, at: builder.gep(at[0], [at[1]])


def _on_stack(_typing: Any, value: Any) -> Any:
    """A pointer to a copy of a number, which the optimiser can keep in a register."""
    signature = types.CPointer(value)(value)
    return signature, lambda _, builder, __, given: cgutils.alloca_once_value(builder, given[0])


def _prefetch(_typing: Any, pointer: Any) -> Any:
    """Start to load what a pointer leads to. It need not be valid."""

    def build(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        signature = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        for_reading_data = map(cgutils.int32_t, (0, 3, 1))
        builder.call(
            function, [builder.bitcast(arguments[0], cgutils.voidptr_t), *for_reading_data]
        )
        return context.get_dummy_value()

    return types.none(pointer), build


attempt, offset, on_stack, prefetch = map(intrinsic, (_attempt, _offset, _on_stack, _prefetch))
