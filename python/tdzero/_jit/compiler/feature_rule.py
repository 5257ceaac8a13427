"""A rule on features, as the engine's "update_weights" call."""

from collections.abc import Mapping
from typing import Any

import numba
import numpy as np
from numba.core import cgutils
from numba.extending import intrinsic
from numba.types import Array, CPointer, UniTuple, boolean, float64, int64, uint32, voidptr

from ..checks import EntryPoint
from ..params import Params
from .calls import entry_point, inline, offset, params_type, struct_reader, struct_type
from .hooks import NO_ACTION, jitted_rule, named_arrays, report, row_of, row_type
from .stream import GENERATOR, STREAMS, generator

_NUMBERS = CPointer(float64)
_ROW, _ACTIVE = (Array(entry, 1, "C", readonly=True) for entry in (float64, uint32))
_SIGHT = struct_type(
    {"state": int64, "action": int64, "x": _ROW, "active": _ACTIVE, "values": _ROW}
)
_STEP = {"here": _SIGHT, "next": _SIGHT, "width": int64, "memory": int64}
_STEP |= {"terminated": boolean, "truncated": boolean, "time": int64}
_STEP |= dict.fromkeys(("reward", "alpha", "gamma"), float64)
_FIELDS = {"step": voidptr, "cells": _NUMBERS, "length": int64, "log_row": int64}
_FIELDS |= {"rng": STREAMS, "error": _NUMBERS}


def compile_feature_rule(
    function: Any,
    step_type: Any,
    on_policy: bool,
    per_action: bool,
    memory: int | Mapping[str, tuple[int, ...]],
    params: Params | None,
    columns: Params | None,
) -> EntryPoint:
    """`step_type` is the named tuple that the rule is given, and `columns` are those of a log."""
    if per_action:
        q_kind, x_kind = float64[::1], Array(float64, 2, "C", readonly=True)
        q_shape = inline(lambda told: ((told.width,), (1,)))
        x_shape = inline(lambda told: ((len(told.here.values), told.width), (told.width, 1)))
    else:
        q_kind, x_kind = float64[::1, :], _ROW
        q_shape = inline(lambda told: ((told.width, len(told.here.values)), (1, told.width)))
        x_shape = inline(lambda told: ((told.width,), (1,)))
    memory_kind, memory_of, size_of = (
        _tables(memory, q_kind, q_shape) if isinstance(memory, int) else named_arrays(memory)
    )
    kinds = (
        *(x_kind, int64, float64, x_kind, int64, boolean, boolean, float64, float64, int64),
        *(_ROW, _ROW, _ACTIVE, _ACTIVE, int64, int64),
        *(memory_kind, GENERATOR, row_type(params_type(columns))),
    )
    rule = jitted_rule(function, q_kind, numba.types.NamedTuple(kinds, step_type), params)
    weights, features, read_step = _viewer(q_kind), _viewer(x_kind), struct_reader(_STEP)

    def update_weights(call: Any, params: Any, columns: Any) -> Any:
        told = read_step(call.step)
        here, there = told.here, told.next
        q, x = weights(call.cells, q_shape(told)), features(here.x, x_shape(told))
        if q.size > told.memory or told.memory + size_of(told) != call.length:
            return False
        if not x.size == len(here.x) == len(there.x):
            return False
        next_action = there.action if on_policy else NO_ACTION
        step = step_type(
            x=x,
            action=here.action,
            reward=told.reward,
            next_x=features(there.x, x_shape(told)),
            next_action=next_action,
            terminated=told.terminated,
            truncated=told.truncated,
            alpha=told.alpha,
            gamma=told.gamma,
            time=told.time,
            values=here.values,
            next_values=there.values,
            active=here.active,
            next_active=there.active,
            state=here.state,
            next_state=there.state,
            memory=memory_of(offset(call.cells, told.memory), told),
            rng=generator(call.rng),
            columns=row_of(columns, call.log_row),
        )
        return report(rule(q, step, params), call.error)

    return entry_point("the rule", update_weights, _read_update, _FIELDS, params, columns)


def _viewer(kind: Any) -> Any:
    """A function from a pointer or an array, and (shape, strides in entries), to this type."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = arguments[0]
        if isinstance(signature.args[0], Array):
            data = context.make_array(signature.args[0])(context, builder, data).data
        size = cgutils.intp_t(kind.dtype.bitwidth // 8)
        shape, strides = (
            cgutils.unpack_tuple(builder, part)
            for part in cgutils.unpack_tuple(builder, arguments[1])
        )
        array = context.make_array(kind)(context, builder)
        strides = [builder.mul(stride, size) for stride in strides]
        context.populate_array(
            array, data=data, shape=shape, strides=strides, itemsize=size, meminfo=None
        )
        return array._getvalue()

    layout = UniTuple(UniTuple(int64, kind.ndim), 2)
    return intrinsic(lambda _typing, pointer, _layout: (kind(pointer, layout), build))


def _tables(count: int, q_kind: Any, q_shape: Any) -> tuple[Any, Any, Any]:
    """The type of memory that is so many arrays like the weights, its reader, and its size."""
    kind = Array(float64, q_kind.ndim + 1, "C" if q_kind.ndim == 1 else "A")
    view = _viewer(kind)
    each = inline(lambda told: q_shape(told)[0][-1] * q_shape(told)[1][-1])

    def read(start: Any, told: Any) -> Any:
        shape, strides = q_shape(told)
        return view(start, ((count, *shape), (each(told), *strides)))

    return kind, inline(read), inline(lambda told: count * each(told))


def _read_update(memory: int, outcome: Any) -> tuple[str, dict[str, Any]]:
    cells, error, draw = outcome
    flat = cells.reshape(-1)
    parts = {"q, column by column,": flat[:memory], "step.memory, flattened,": flat[memory:]}
    parts |= {"the error": np.array(error, np.float64), "the next draw of step.rng": draw}
    return "when updating q", parts
