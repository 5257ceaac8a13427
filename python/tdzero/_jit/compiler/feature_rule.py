"""A rule on features, as the engine's "update_weights" call."""

from collections.abc import Mapping
from typing import Any

import numba
import numpy as np
from numba.core import cgutils
from numba.extending import intrinsic
from numba.types import Array, CPointer, UniTuple, boolean, float64, int64, uint32

from ..checks import EntryPoint
from ..params import Params
from .calls import entry_point, inline, offset, params_type
from .hooks import jitted_rule, named_arrays, report, row_of, row_type
from .stream import GENERATOR, STREAMS, generator

_NUMBERS = CPointer(float64)
_FIELDS = {"cells": _NUMBERS} | dict.fromkeys(("memory", "length", "width", "actions"), int64)
_FIELDS |= {
    name: UniTuple(kind, 2)
    for name, kind in [
        *[("state", int64), ("action", int64), ("x", _NUMBERS), ("active", CPointer(uint32))],
        *[("count", int64), ("values", _NUMBERS)],
    ]
}
_FIELDS |= {"terminated": boolean, "truncated": boolean, "time": int64}
_FIELDS |= dict.fromkeys(("reward", "alpha", "gamma"), float64)
_FIELDS |= {"log_row": int64, "rng": STREAMS, "error": _NUMBERS}
_ROW, _ACTIVE = (Array(entry, 1, "C", readonly=True) for entry in (float64, uint32))


def compile_feature_rule(
    function: Any,
    step_type: Any,
    per_action: bool,
    memory: int | Mapping[str, tuple[int, ...]],
    params: Params | None,
    columns: Params | None,
) -> EntryPoint:
    """`step_type` is the named tuple that the rule is given, and `columns` are those of a log."""
    if per_action:
        q_kind, x_kind = float64[::1], Array(float64, 2, "C", readonly=True)
        q_shape = inline(lambda call: ((call.width,), (1,)))
        x_shape = inline(lambda call: ((call.actions, call.width), (call.width, 1)))
    else:
        q_kind, x_kind = float64[::1, :], _ROW
        q_shape = inline(lambda call: ((call.width, call.actions), (1, call.width)))
        x_shape = inline(lambda call: ((call.width,), (1,)))
    memory_kind, memory_of, size_of = (
        _tables(memory, q_kind, q_shape) if isinstance(memory, int) else named_arrays(memory)
    )
    kinds = (
        *(x_kind, int64, float64, x_kind, int64, boolean, boolean, float64, float64, int64),
        *(_ROW, _ROW, _ACTIVE, _ACTIVE, int64, int64),
        *(memory_kind, GENERATOR, row_type(params_type(columns))),
    )
    rule = jitted_rule(function, q_kind, numba.types.NamedTuple(kinds, step_type), params)
    weights, features, row, places = map(_viewer, (q_kind, x_kind, _ROW, _ACTIVE))

    def update_weights(call: Any, params: Any, columns: Any) -> Any:
        if call.memory + size_of(call) != call.length:
            return False
        step = step_type(
            x=features(call.x[0], x_shape(call)),
            action=call.action[0],
            reward=call.reward,
            next_x=features(call.x[1], x_shape(call)),
            next_action=call.action[1],
            terminated=call.terminated,
            truncated=call.truncated,
            alpha=call.alpha,
            gamma=call.gamma,
            time=call.time,
            values=row(call.values[0], ((call.actions,), (1,))),
            next_values=row(call.values[1], ((call.actions,), (1,))),
            active=places(call.active[0], ((call.count[0],), (1,))),
            next_active=places(call.active[1], ((call.count[1],), (1,))),
            state=call.state[0],
            next_state=call.state[1],
            memory=memory_of(offset(call.cells, call.memory), call),
            rng=generator(call.rng),
            columns=row_of(columns, call.log_row),
        )
        return report(rule(weights(call.cells, q_shape(call)), step, params), call.error)

    return entry_point("the rule", update_weights, _read_update, _FIELDS, params, columns)


def _viewer(kind: Any) -> Any:
    """A function from a pointer and (shape, strides in entries) to an array of this type."""

    def build(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        size = cgutils.intp_t(kind.dtype.bitwidth // 8)
        shape, strides = (
            cgutils.unpack_tuple(builder, part)
            for part in cgutils.unpack_tuple(builder, arguments[1])
        )
        array = context.make_array(kind)(context, builder)
        strides = [builder.mul(stride, size) for stride in strides]
        context.populate_array(
            array, data=arguments[0], shape=shape, strides=strides, itemsize=size, meminfo=None
        )
        return array._getvalue()

    layout = UniTuple(UniTuple(int64, kind.ndim), 2)
    return intrinsic(lambda _typing, pointer, _layout: (kind(pointer, layout), build))


def _tables(count: int, q_kind: Any, q_shape: Any) -> tuple[Any, Any, Any]:
    """The type of memory that is so many arrays like the weights, its reader, and its size."""
    kind = Array(float64, q_kind.ndim + 1, "C" if q_kind.ndim == 1 else "A")
    view = _viewer(kind)
    each = inline(lambda call: q_shape(call)[0][-1] * q_shape(call)[1][-1])

    def read(start: Any, call: Any) -> Any:
        shape, strides = q_shape(call)
        return view(start, ((count, *shape), (each(call), *strides)))

    return kind, inline(read), inline(lambda call: count * each(call))


def _read_update(memory: int, outcome: Any) -> tuple[str, dict[str, Any]]:
    cells, error, draw = outcome
    flat = cells.reshape(-1)
    parts = {"q, column by column,": flat[:memory], "step.memory, flattened,": flat[memory:]}
    parts |= {"the error": np.array(error, np.float64), "the next draw of step.rng": draw}
    return "when updating q", parts
