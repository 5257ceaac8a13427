"""A function of features, as the engine's "encode" call."""

from functools import partial
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic
from numba.types import CPointer, boolean, float64, int64

from ..._base.checks import LARGEST_MAGNITUDE, Booleans
from ..._base.labels import Labels
from ..checks import EntryPoint
from ..params import Params
from . import codecs, functions
from .calls import LANES, entry_point, inline, offset
from .codecs import floats

_NAME = "the function of features"
_ENCODE = {"state": int64, "point": CPointer(float64), "out": CPointer(float64), "stride": int64}
_ENCODE |= {"pads": boolean}
_MAX_IN_REGISTERS = 24
_MAX_ON_STACK = 1024


def compile_features(
    function: Any,
    size: int,
    states: Labels | int,
    actions: Labels | None,
    allowed: Booleans | None,
    params: Params | None,
) -> EntryPoint:
    """`states` are finite ones, or the dimensions of a point. There are `actions` only if the
    function takes one, and it is not asked about those that a state has not `allowed`."""
    kind, count, hold, state_of = _state_reader(states)
    if actions is None:
        compiled, returned = functions.jitted(_NAME, function, kind, params=params)
        features = inline(lambda state, _, params: compiled(state, params))
    else:
        action_kind, label, _ = codecs.labels_codec(actions)
        compiled, returned = functions.jitted(_NAME, function, kind, action_kind, params=params)
        features = inline(lambda state, row, params: compiled(state, label(row), params))
    if not codecs.is_flat_numbers(returned):
        raise TypeError(f"{_NAME} must return a tuple or a flat array of numbers, not {returned}")
    rows, room = 1 if actions is None else len(actions), _room(states)
    masked = inline(lambda _, __: False)
    if actions is not None and allowed is not None:
        masked = inline(lambda state, row: not allowed[state, row])

    is_short = size <= _MAX_IN_REGISTERS
    write_padded = _padded_writer(size if is_short else 0)

    def encode(call: Any, params: Any) -> Any:
        if not 0 <= call.state < count:
            return 0
        fine, held, scratch = True, hold(call, room()), room()
        for row in range(rows):
            out = offset(call.out, row * call.stride)
            if masked(call.state, row):
                numba.carray(out, size)[:] = 0.0
                continue
            found = floats(features(state_of(held, scratch), row, params))
            if len(found) != size:
                return 0
            if is_short and call.pads:
                fine &= write_padded(found, out)
                continue
            for place in range(size):
                out[place] = found[place]
                fine &= abs(out[place]) <= LARGEST_MAGNITUDE
        return 1 if fine else 0

    return entry_point(_NAME, encode, partial(_read_features, states), _ENCODE, params)


def _padded_writer(size: int) -> Any:
    """A function that writes features and then zeros as whole vectors, which the engine can load
    at once, and says whether all are within bounds."""
    vector, starts = ir.VectorType(ir.DoubleType(), LANES), range(0, size, LANES)

    def build(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        numbers, fine = cgutils.unpack_tuple(builder, arguments[0]), cgutils.true_bit
        for start in starts:
            block = vector([0.0] * LANES)
            for lane, number in enumerate(numbers[start : start + LANES]):
                block = builder.insert_element(block, number, cgutils.int32_t(lane))
            place = builder.gep(arguments[1], [cgutils.intp_t(start)])
            builder.store(block, builder.bitcast(place, vector.as_pointer()), align=8)
            squares, limits = builder.fmul(block, block), vector([LARGEST_MAGNITUDE**2] * LANES)
            flags = builder.bitcast(builder.fcmp_ordered("<=", squares, limits), ir.IntType(LANES))
            fine = builder.and_(fine, builder.icmp_signed("==", flags, flags.type(-1)))
        return fine

    store = intrinsic(lambda _typing, numbers, out: (boolean(numbers, out), build))
    entries = "".join(f"float(found[{place}]), " for place in range(size))
    return inline(eval(f"lambda found, out: store(({entries}), out)", {"store": store}))


def _state_reader(states: Labels | int) -> tuple[Any, int, Any, Any]:
    """The type of a state, how many indices it may have, and two functions, each given room for a
    point: one takes the state from the call, and one makes the function's argument of that."""
    if isinstance(states, Labels):
        kind, label, _ = codecs.labels_codec(states)
        return kind, len(states), inline(lambda call, _: label(call.state)), inline(lambda x, _: x)
    if states > _MAX_ON_STACK:
        in_place = inline(lambda call, _: numba.carray(call.point, states))
        return float64[::1], 1, in_place, inline(lambda point, _: point.copy())

    # The function gets a copy, since it may change it. That is made from an earlier copy, which no
    # write can reach, so that what does not depend on the action is computed once.
    @inline  # type: ignore[untyped-decorator]
    def copied(point: Any, room: Any) -> Any:
        for dimension in range(states):
            room[dimension] = point[dimension]
        return room

    hold = inline(lambda call, room: copied(call.point, room))
    return (
        float64[::1],
        1,
        hold,
        inline(lambda held, room: numba.carray(copied(held, room), states)),
    )


def _room(states: Labels | int) -> Any:
    """A function that makes room for a point on its caller's stack."""
    length = 1 if isinstance(states, Labels) else min(states, _MAX_ON_STACK)

    def build(context: Any, builder: Any, *_: Any) -> Any:
        return cgutils.alloca_once(builder, context.get_value_type(float64), length)

    return intrinsic(lambda _typing: (CPointer(float64)(), build))


def _read_features(states: Labels | int, given: Any, outcome: Any) -> tuple[str, dict[str, Any]]:
    state = states[given] if isinstance(states, Labels) else given.tolist()
    return f"at the state {state!r}", {"features": np.asarray(outcome[0])}
