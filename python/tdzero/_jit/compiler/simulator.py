"""A simulator as the engine's "move" call."""

import functools
import math
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.types import CPointer, float64, int64, uint8, uint64

from ..._base.checks import LARGEST_MAGNITUDE
from ..._base.labels import Labels
from .. import words
from ..checks import RESET, EntryPoint, describe_move
from ..params import Params
from . import codecs, functions, unlisted
from .calls import entry_point, inline, offset, on_stack
from .codecs import UNKNOWN, floats
from .stream import GENERATOR, STREAMS, generator

_MOVE = {"count": int64} | dict.fromkeys(("states", "actions", "next"), CPointer(int64))
_MOVE |= {"rewards": CPointer(float64), "terminated": CPointer(int64), "rngs": STREAMS}
_MOVE |= {"points": CPointer(float64), "allowed": CPointer(uint8), "coordinates": CPointer(float64)}


class SimulatorParts(NamedTuple):
    """What there is to compile. `states` is None where they have `dimensions` coordinates, and
    where they are not listed at all: then `first` is one that the plain `reset` has returned."""

    reset: Any
    step: Any
    allowed: Any
    states: Labels | None
    actions: Labels
    dimensions: int
    params: Params | None
    first: Any


class _States(NamedTuple):
    """How compiled code keeps a state: as an index, or in the words of a point."""

    kind: Any
    read: Any
    """From an index and a point."""
    index: Any
    """From a state, or `UNKNOWN` if it is not valid."""
    write: Any
    """Puts a state in a point."""
    as_read: Any
    """From a state and its index to what `read` would give."""
    layout: Any = None


def compile_simulator(*parts: Any) -> EntryPoint:
    """Takes the fields of `SimulatorParts`."""
    simulator = SimulatorParts(*parts)
    actions, read_action = _actions(simulator.actions)
    sample = simulator.states[0] if simulator.states else simulator.first
    jitted = functools.partial(
        functions.jitted,
        params=simulator.params,
        tuple_length=simulator.dimensions or _longest_tuple(sample),
    )
    reset, first = jitted("reset", simulator.reset, GENERATOR)

    def compile_step(kind: Any) -> tuple[Any, Any]:
        step, returned = jitted("step", simulator.step, kind, actions.kind, GENERATOR)
        return step, _checked_outcome(returned)

    if simulator.states is None and not simulator.dimensions:
        step, states = _unlisted(compile_step, first, sample)
    else:
        states = _listed(simulator.states) if simulator.states else _points(simulator, first)
        step, reached = compile_step(states.kind)
        _check_states(simulator, states.kind, reset=first, step=reached)
    write_mask = _mask_writer(simulator, jitted, states, actions)
    read, fits, write = states.read, states.index, states.write
    dimensions = simulator.dimensions
    dimensions += 0 if states.layout is None else words.width(states.layout)
    flags = 0 if simulator.allowed is None else len(simulator.actions)
    # A point and a continuous action have the index 0.
    state_count = np.uint64(len(simulator.states) if simulator.states else 1)
    action_count = np.uint64(1 if actions.label is None else len(simulator.actions))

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
            # The indices may come from a file.
            if (
                uint64(call.states[lane]) >= state_count
                or uint64(call.actions[lane]) >= action_count
            ):
                return False
            stream, action = on_stack(call.rngs[lane]), read_action(call, lane)
            state = read(call.states[lane], offset(call.points, lane * dimensions))
            reached, reward, ends = step(state, action, generator(stream), params)
            call.rewards[lane] = paid = floats(reward)[0]
            if not (abs(paid) <= LARGEST_MAGNITUDE and 0 <= ends <= 1):
                return False
            if not arrive(call, lane, reached, ends == 1, stream, params):
                return False
        return True

    reader = functools.partial(_read_move, simulator.states, states.layout, simulator.actions)
    entry = entry_point("the simulator", move, reader, _MOVE, simulator.params)
    entry.layout = states.layout
    return entry


def _actions(actions: Any) -> tuple[codecs.Codec, Any]:
    """Their codec, and a function that reads a lane's action from the call."""
    if shape := getattr(actions, "shape", None):
        codec = codecs.Codec(numba.types.Array(float64, len(shape), "C"), None, None)
        return codec, inline(lambda call, _: numba.carray(call.coordinates, shape))
    codec = codecs.labels_codec(actions)
    label = codec.label
    return codec, inline(lambda call, lane: label(call.actions[lane]))


def _read_move(
    states: Any, layout: Any, actions: Labels, inputs: Any, outcome: Any
) -> tuple[str, dict[str, Any]]:
    def state(index: int, point: list[float]) -> Any:
        if layout is not None:
            return words.states_of(layout, np.array([point]).view(np.int64))[0]
        return states[index] if states else point

    where = describe_move(inputs[0], actions, lambda: state(*inputs[1:]))
    index, point, flags, reward, terminated, draw = outcome
    return where, {
        "the next state": state(index, point) if states or layout else np.array(point),
        "the reward": np.array(reward),
        "terminated": terminated,
        "the list of allowed actions": [actions[i] for i, flag in enumerate(flags) if flag],
        "the next draw of rng": draw,
    }


def _longest_tuple(state: Any) -> int:
    """The length of a state, or of its longest part, such as a board."""
    return max([len(state), *map(_longest_tuple, state)]) if isinstance(state, tuple) else 0


def _listed(labels: Labels) -> _States:
    kind, label, position = codecs.labels_codec(labels)
    read, as_read = inline(lambda index, _: label(index)), inline(lambda _, index: label(index))
    return _States(kind, read, position, inline(lambda _, __: None), as_read)


def _points(simulator: SimulatorParts, first: Any) -> _States:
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

    read = inline(lambda _, point: from_floats(numba.carray(point, dimensions)))
    as_read = inline(lambda state, _: from_floats(np.asarray(floats(state), np.float64)))
    return _States(kind, read, inline(fits), inline(write), as_read)


def _unlisted(compile_step: Any, first: Any, sample: Any) -> tuple[Any, _States]:
    """The step, for a type that holds every state: one that starts as 0 may go on as 0.5."""
    typing, kind, known = (
        numba.core.registry.cpu_target.typing_context,
        unlisted.widened(first),
        None,
    )
    while kind != known:
        known, (step, reached) = kind, compile_step(kind)
        if (kind := typing.unify_pairs(known, unlisted.widened(reached))) is None:
            raise TypeError(
                f"with compile=True, step must return a state like reset's, {sample!r}, not"
                f" {reached}: fill a tuple to one length, or give states="
            )
    layout = unlisted.layout_of(kind, sample)
    read, fits, write = unlisted.state_functions(kind, layout)
    index = inline(lambda state: 0 if fits(state) else UNKNOWN)
    as_read = numba.extending.intrinsic(
        lambda _, state, index: (kind(kind, index), codecs.unchanged)
    )
    return step, _States(kind, inline(lambda _, point: read(point)), index, write, as_read, layout)


def _mask_writer(
    simulator: SimulatorParts, jitted: Any, states: _States, actions: codecs.Codec
) -> Any:
    """A function that writes a state's allowed flags, and says whether they are valid."""
    if simulator.allowed is None:
        return inline(lambda _state, _found, _flags, _params: True)
    allowed, listed = jitted("allowed", simulator.allowed, states.kind)
    entry = getattr(getattr(listed, "iterator_type", None), "yield_type", None)
    may_be_labels = entry is not None and codecs.is_like(entry, actions.kind)
    if not (may_be_labels or codecs.is_number(entry)):
        raise TypeError(f"allowed must return a list of actions or a mask, not {listed}")
    write_flags = codecs.flags_writer(listed, entry, simulator.actions, may_be_labels)
    as_read = states.as_read

    def write(state: Any, found: int, flags: Any, params: Any) -> Any:
        return write_flags(allowed(as_read(state, found), params), flags)

    return inline(write)


def _checked_outcome(returned: Any) -> Any:
    """The type of the next state."""
    if not isinstance(returned, numba.types.BaseTuple) or len(returned) != 3:
        raise TypeError(f"step must return (next_state, reward, terminated), not {returned}")
    reached, reward, terminated = returned
    if isinstance(reached, numba.types.Optional | numba.types.NoneType):
        raise TypeError(
            "with compile=True, step cannot return None as a state: where it terminates, return the"
            " state that it was given, whose value is then not used"
        )
    if not codecs.is_number(reward):
        raise TypeError(f"step must return a number as the reward, not {reward}")
    if not isinstance(terminated, numba.types.Boolean | numba.types.Integer):
        raise TypeError(f"step must return True or False as terminated, not {terminated}")
    return reached


def _check_states(simulator: SimulatorParts, kind: Any, **returned: Any) -> None:
    for name, state in returned.items():
        if simulator.states is None and not codecs.is_flat_numbers(state):
            raise TypeError(f"{name} must return a state of numbers in a flat shape, not {state}")
        if simulator.states is not None and not codecs.is_like(state, kind):
            raise TypeError(f"{name} must return a state like {simulator.states[0]!r}, not {state}")
