"""A policy and a rule, as the engine's "weigh" and "update" calls."""

import math
from collections.abc import Mapping
from typing import Any

import numba
import numpy as np
from numba.core import cgutils
from numba.extending import intrinsic
from numba.types import (
    Array,
    BaseTuple,
    CPointer,
    UniTuple,
    boolean,
    float64,
    int64,
    uint64,
    voidptr,
)

from ..checks import EntryPoint
from ..params import Params, record_class
from . import codecs, functions
from .calls import (
    LANES,
    array_at,
    attempt,
    entry_point,
    inline,
    offset,
    on_stack,
    params_type,
    prefetch,
    struct_reader,
)
from .codecs import floats
from .stream import GENERATOR, STREAMS, generator

_NUMBERS, _INTEGERS = CPointer(float64), CPointer(int64)
_WEIGH = {"lanes": uint64} | dict.fromkeys(("actions", "stride", "counted"), int64)
_WEIGH |= {"values": _NUMBERS, "counts": _INTEGERS, "steps": _INTEGERS, "weights": _NUMBERS}
_UPDATE = {"steps": voidptr, "first": int64, "rngs": STREAMS, "errors": _NUMBERS, "log_row": int64}
_STEPS = {"cells": _INTEGERS, "count": int64, "shape": UniTuple(int64, 3)}
_STEPS |= dict.fromkeys(("states", "actions", "next_states", "next_actions"), _INTEGERS)
_STEPS |= dict.fromkeys(("rewards", "alphas", "gammas", "first_times"), _NUMBERS)
_STEPS |= dict.fromkeys(("elapsed", "terminated", "truncated"), int64)
_STEP_FIELDS = (int64, int64, float64, int64, int64, boolean, boolean, float64, float64, int64)
NO_ACTION = 2**62
"""`next_action` without `on_policy`. As an index it fails, and the plain rule then says why."""


def compile_policy(function: Any, keywords: tuple[str, ...], params: Params | None) -> EntryPoint:
    """`keywords` are the function's "counts" and "step", and then its name for any `params`."""
    extras = keywords[: len(keywords) - (params is not None)]
    kinds = ({"counts": int64[::1], "step": int64}[name] for name in extras)
    policy, returned = functions.jitted(
        "the policy", function, float64[::1], *kinds, params=params, keywords=keywords
    )
    if codecs.is_number(returned) or not codecs.is_flat_numbers(returned):
        raise TypeError(f"a policy must return a probability for each value, not {returned}")
    # The function gets copies, since it may change them.
    calls = {
        (): lambda row, _, __, params: policy(row, params),
        ("counts",): lambda row, counts, _, params: policy(row, counts.copy(), params),
        ("step",): lambda row, _, step, params: policy(row, step, params),
        ("counts", "step"): lambda row, counts, step, params: policy(
            row, counts.copy(), step, params
        ),
    }
    weights_of = inline(calls[extras])

    def weigh(call: Any, params: Any) -> int:
        done = 0
        for lane in range(64):
            left = call.lanes >> uint64(lane)
            if not left:
                break
            if not left & uint64(1):
                continue
            first, row = (lane & -LANES) * call.actions + lane % LANES, np.empty(call.actions)
            for action in range(call.actions):
                row[uint64(action)] = call.values[first + action * call.stride]
            counts = numba.carray(offset(call.counts, done * call.counted), call.counted)
            weights, total = floats(weights_of(row, counts, call.steps[done], params)), 0.0
            if len(weights) != call.actions:
                return 0
            for action in range(call.actions):
                call.weights[first + action * call.stride] = weight = float(weights[action])
                total += weight if weight >= 0 else math.nan
            if not 0 < total < 1e300:
                return 0
            done += 1
        return 1

    return entry_point("the policy", weigh, _read_weights, _WEIGH, params)


def _read_weights(values: list[float], outcome: Any) -> tuple[str, dict[str, Any]]:
    # NumPy's sort and Numba's may put tied values in different orders, and neither is wrong.
    weights = np.array(outcome[0])
    weights[np.argsort(values, kind="stable")] = weights[np.lexsort(np.array([weights, values]))]
    return f"given the values {values}", {"weights": weights}


def jitted_rule(function: Any, q_kind: Any, step_kind: Any, params: Params | None) -> Any:
    rule, returned = functions.jitted("the rule", function, q_kind, step_kind, params=params)
    if returned != numba.none and not codecs.is_number(getattr(returned, "type", returned)):
        raise TypeError(f"a rule must return a number or None, not {returned}")
    return rule


def named_arrays(shapes: Mapping[str, tuple[int, ...]]) -> tuple[Any, Any, Any]:
    """The type of memory that is a record of arrays, its reader, and its size."""
    kinds = [Array(float64, len(shape), "C") for shape in shapes.values()]
    kind = BaseTuple.from_types(kinds, record_class(tuple(shapes)))
    size = sum(map(math.prod, shapes.values()))

    def build(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        arrays, start = [], arguments[0]
        for own, shape in zip(kinds, shapes.values(), strict=True):
            arrays.append(array_at(context, builder, own, start, [*map(cgutils.intp_t, shape)]))
            start = builder.gep(start, [cgutils.intp_t(math.prod(shape))])
        return context.make_tuple(builder, kind, arrays)

    read = intrinsic(lambda _typing, start, call: (kind(start, call), build))
    return kind, read, inline(lambda _: size)


def compile_rule(
    function: Any,
    step_type: Any,
    params: Params | None = None,
    columns: Params | None = None,
    *,
    on_policy: bool,
    named: Mapping[str, tuple[int, ...]] | None = None,
) -> EntryPoint:
    """`step_type` is the named tuple that the rule is given, and `columns` are those of a log.

    `named` has the shapes of a memory that is arrays by name.
    """
    fields = len(step_type._fields)
    if named is None:
        memory_kind, memory_of = float64[:, :, ::1], inline(lambda _, tables: tables[1:])
    else:
        memory_kind, memory_of, _ = named_arrays(named)
    needed = sum(map(math.prod, (named or {}).values()))
    kinds = *_STEP_FIELDS, memory_kind, GENERATOR, row_type(params_type(columns))
    step_kind = numba.types.NamedTuple(kinds[:fields], step_type)
    rule = jitted_rule(function, float64[:, ::1], step_kind, params)

    read_steps = struct_reader(_STEPS)

    @inline  # type: ignore[untyped-decorator]
    def update_lane(call: Any, steps: Any, lane: int, params: Any, columns: Any) -> Any:
        start, stream = _cells(steps, lane), on_stack(call.rngs[lane])
        tables = numba.carray(start, steps.shape)
        if tables.size != steps.cells[2 * lane + 1] or (needed and needed > tables[1:].size):
            return False
        state, next_state = steps.states[lane], steps.next_states[lane]
        next_action, is_over = steps.next_actions[lane], steps.terminated >> lane & 1 == 1
        moved = state, steps.actions[lane], steps.rewards[lane]
        next_action = 0 if is_over else next_action
        moved_to = state if is_over else next_state, next_action if on_policy else NO_ACTION
        ending = is_over, steps.truncated >> lane & 1 == 1
        rates = steps.alphas[lane], steps.gammas[lane], int(steps.first_times[lane]) + steps.elapsed
        memory = memory_of(offset(start, steps.shape[1] * steps.shape[2]), tables)
        rest = memory, generator(stream), row_of(columns, call.log_row)
        step = step_type(*(*moved, *moved_to, *ending, *rates, *rest)[:fields])
        if not report(rule(tables[0], step, params), offset(call.errors, lane)):
            return False
        call.rngs[lane] = stream[0]
        return True

    def update(call: Any, params: Any, columns: Any) -> Any:
        steps = read_steps(call.steps)
        # The tables of a group outgrow the cache, and most rules read the next state's row.
        for lane in range(1, steps.count):
            row = offset(_cells(steps, lane), steps.next_states[lane] * steps.shape[2])
            prefetch(row)
            prefetch(offset(row, steps.shape[2] - 1))
        for lane in range(call.first, steps.count):
            if not attempt(update_lane, (call, steps, lane, params, columns)):
                return lane
        return steps.count

    return entry_point("the rule", update, _read_update, _UPDATE, params, columns)


@inline  # type: ignore[untyped-decorator]
def report(error: Any, out: Any) -> bool:
    if error is None:
        out[0] = math.nan
        return True
    out[0] = error
    return math.isfinite(out[0])


@intrinsic  # type: ignore[untyped-decorator]
def _as_floats(_typing: Any, _address: Any) -> Any:
    def build(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(_NUMBERS))

    return _NUMBERS(int64), build


_cells = inline(lambda steps, lane: _as_floats(steps.cells[2 * lane]))
"""Where a lane's cells start. The word after that address is their length."""


def row_type(columns: Any) -> Any:
    if columns == numba.none:
        return columns
    return numba.types.BaseTuple.from_types([x.dtype for x in columns], columns.instance_class)


@intrinsic  # type: ignore[untyped-decorator]
def row_of(_typing: Any, columns: Any, _row: Any) -> Any:
    """The entries of one row of a record of columns, or None without them."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if columns == numba.none:
            return arguments[0]
        entries = []
        for kind, value in zip(columns, cgutils.unpack_tuple(builder, arguments[0]), strict=True):
            column = context.make_array(kind)(context, builder, value)
            cgutils.do_boundscheck(context, builder, arguments[1], column.nitems)
            entry = builder.gep(column.data, [arguments[1]])
            entries.append(context.unpack_value(builder, kind.dtype, entry))
        return context.make_tuple(builder, signature.return_type, entries)

    return row_type(columns)(columns, int64), build


def _read_update(pair: tuple[int, int], outcome: Any) -> tuple[str, dict[str, Any]]:
    tables, error, draw = outcome
    parts = {"q": tables[0], "step.memory": tables[1:], "the error": np.array(error, np.float64)}
    return f"when updating q{list(pair)}", parts | {"the next draw of step.rng": draw}
