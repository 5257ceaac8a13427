"""A simulator as the engine's "move" call."""

import functools
import math
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.types import CPointer, float64, int64, uint8

from ..._base.checks import LARGEST_MAGNITUDE
from ..._base.labels import Labels
from ..checks import RESET, EntryPoint, describe_move
from ..params import Params
from . import codecs, functions
from .calls import entry_point, inline, offset, on_stack
from .codecs import UNKNOWN, floats
from .stream import GENERATOR, STREAMS, generator

_MOVE = {"count": int64} | dict.fromkeys(("states", "actions", "next"), CPointer(int64))
_MOVE |= {"rewards": CPointer(float64), "terminated": CPointer(int64), "rngs": STREAMS}
_MOVE |= {"points": CPointer(float64), "allowed": CPointer(uint8)}


class SimulatorParts(NamedTuple):
    """What there is to compile. `states` is None where they have `dimensions` coordinates."""

    reset: Any
    step: Any
    allowed: Any
    states: Labels | None
    actions: Labels
    dimensions: int
    params: Params | None


def compile_simulator(*parts: Any) -> EntryPoint:
    """Takes the fields of `SimulatorParts`."""
    simulator = SimulatorParts(*parts)
    actions = codecs.labels_codec(simulator.actions)
    jitted = functools.partial(functions.jitted, params=simulator.params)
    reset, first = jitted("reset", simulator.reset, GENERATOR)
    kind, read, fits, write = _state_functions(simulator, first)
    step, returned = jitted("step", simulator.step, kind, actions.kind, GENERATOR)
    _check_types(simulator, kind, first, returned)
    write_mask = _mask_writer(simulator, kind, actions)
    action_label, dimensions = actions.label, simulator.dimensions
    flags = 0 if simulator.allowed is None else len(simulator.actions)

    @inline  # type: ignore[untyped-decorator]
    def arrive(call: Any, lane: int, state: Any, ends: bool, stream: Any, params: Any) -> bool:
        """Checks everything before it writes, so that a failure leaves the lane as it was."""
        found, allowed = fits(state), offset(call.allowed, lane * flags)
        if found == UNKNOWN or not (ends or write_mask(state, found, allowed, params)):
            return False
        call.next[lane], call.terminated[lane], call.rngs[lane] = found, ends, stream[0]
        write(state, offset(call.points, lane * dimensions))
        return True

    def move(call: Any, params: Any) -> Any:
        if call.actions[0] == RESET:
            stream = on_stack(call.rngs[0])
            return arrive(call, 0, reset(generator(stream), params), False, stream, params)
        for lane in range(call.count):
            stream, action = on_stack(call.rngs[lane]), action_label(call.actions[lane])
            state = read(call.states[lane], offset(call.points, lane * dimensions))
            reached, reward, ends = step(state, action, generator(stream), params)
            call.rewards[lane] = paid = floats(reward)[0]
            if not (abs(paid) <= LARGEST_MAGNITUDE and 0 <= ends <= 1):
                return False
            if not arrive(call, lane, reached, ends == 1, stream, params):
                return False
        return True

    reader = functools.partial(_read_move, simulator.states, simulator.actions)
    return entry_point("the simulator", move, reader, _MOVE, simulator.params)


def _read_move(
    states: Any, actions: Labels, inputs: Any, outcome: Any
) -> tuple[str, dict[str, Any]]:
    action, before, coordinates = inputs
    where = describe_move(action, actions, lambda: states[before] if states else coordinates)
    index, point, flags, reward, terminated, draw = outcome
    return where, {
        "the next state": states[index] if states else np.array(point),
        "the reward": np.array(reward),
        "terminated": terminated,
        "the list of allowed actions": [actions[i] for i, flag in enumerate(flags) if flag],
        "the next draw of rng": draw,
    }


def _state_functions(simulator: SimulatorParts, first: Any) -> tuple[Any, Any, Any, Any]:
    """A state's type, and functions that read one, give its index or `UNKNOWN`, and write it."""
    if simulator.states is not None:
        kind, label, position = codecs.labels_codec(simulator.states)
        return kind, inline(lambda index, _: label(index)), position, inline(lambda _, __: None)
    dimensions = simulator.dimensions
    kind, from_floats = codecs.point_reader(first, dimensions)

    def fits(state: Any) -> int:
        parts = floats(state)
        finite = len(parts) == dimensions
        for part in parts:
            finite &= math.isfinite(part)
        return 0 if finite else UNKNOWN

    def write(state: Any, point: Any) -> None:
        for place, part in enumerate(floats(state)):
            point[place] = part

    return (
        kind,
        inline(lambda _, point: from_floats(numba.carray(point, dimensions))),
        inline(fits),
        inline(write),
    )


def _mask_writer(simulator: SimulatorParts, kind: Any, actions: codecs.Codec) -> Any:
    """A function that writes a state's allowed flags, and says whether they are valid."""
    if simulator.allowed is None:
        return inline(lambda _state, _found, _flags, _params: True)
    allowed, listed = functions.jitted("allowed", simulator.allowed, kind, params=simulator.params)
    entry = getattr(getattr(listed, "iterator_type", None), "yield_type", None)
    if entry is None or not (_is_like(entry, actions.kind) or codecs.is_number(entry)):
        raise TypeError(f"allowed must return a list of actions or a mask, not {listed}")
    write_flags = codecs.flags_writer(
        listed, entry, simulator.actions, _is_like(entry, actions.kind)
    )
    if simulator.states is not None:
        label = codecs.labels_codec(simulator.states).label
        as_argument = inline(lambda _, found: label(found))
    else:
        from_floats = codecs.point_reader(kind, simulator.dimensions)[1]
        as_argument = inline(lambda state, _: from_floats(np.asarray(floats(state), np.float64)))

    return inline(
        lambda state, found, flags, params: write_flags(
            allowed(as_argument(state, found), params), flags
        )
    )


def _check_types(simulator: SimulatorParts, kind: Any, first: Any, returned: Any) -> None:
    if not isinstance(returned, numba.types.BaseTuple) or len(returned) != 3:
        raise TypeError(f"step must return (next_state, reward, terminated), not {returned}")
    arrived, reward, terminated = returned
    if not codecs.is_number(reward):
        raise TypeError(f"step must return a number as the reward, not {reward}")
    if not isinstance(terminated, numba.types.Boolean | numba.types.Integer):
        raise TypeError(f"step must return True or False as terminated, not {terminated}")
    for name, state in (("reset", first), ("step", arrived)):
        if simulator.states is None and not codecs.is_flat_numbers(state):
            raise TypeError(f"{name} must return a state of numbers in a flat shape, not {state}")
        if simulator.states is not None and not _is_like(state, kind):
            raise TypeError(f"{name} must return a state like {simulator.states[0]!r}, not {state}")


def _is_like(given: Any, label: Any) -> bool:
    """Whether a value of the given type could be one of the labels."""
    if isinstance(label, numba.types.BaseTuple):
        return codecs.is_flat_numbers(given) and not codecs.is_number(given)
    return (
        codecs.is_number(given)
        if codecs.is_number(label)
        else numba.types.unliteral(given) == label
    )
