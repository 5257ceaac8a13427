"""A problem given as a `reset` and a `step`."""

import math
import operator
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from .._base import checks
from .._base.checks import Floats
from .._base.copies.generators import SharedState
from .._base.copies.snapshot import Copy, ObjectGraph, Snapshot, UncopyableError
from .._base.saved import publish_all
from .._core import training
from .._jit import Compilable, checked_params, signatures, with_params, words
from .._jit.checks import RESET, action_of, describe_move
from ..environment.base import Environment, Template, as_actions, checked_time_limit

__all__ = ["Simulator"]
if TYPE_CHECKING:
    from numpy.typing import ArrayLike


class Simulator(Environment, Compilable):
    """An environment made of two functions, which draw all their randomness from `rng`.

    They may be methods or closures. Each run then steps its own copy of what they hold.

    Args:
        reset: `reset(rng)` returns the first state. `rng` is a `numpy.random.Generator`.
        step: `step(state, action, rng)` returns `(next_state, reward, terminated)`.
        actions: Labels, or a count, for discrete actions.
        states: Labels or a count, for finite states. Without it or bounds, a state is anything
            hashable, and the table grows as states appear.
        low: The lower bounds of continuous states, which may be infinite. They say what features
            should cover, and limit nothing. `step` is given floats, as a number, a tuple, a list
            or an array: whichever `reset` returns.
        high: The upper bounds.
        action_low: The lower bounds of continuous actions, which may be infinite. `step` is always
            given a float64 array of their shape, and within them.
        action_high: The upper bounds.
        time_limit: The steps after which an episode is truncated.
        allowed: `allowed(state)` returns the actions that a state allows, or a mask with a 0 or 1
            for each. With the two actions 0 and 1, a mask must be of booleans or `int8`.
        params: Numbers and arrays by name. Each function gets them as a last argument, and reads
            them as in `params.price`. New values need no new compile, and can be swept.
        compile: Whether Numba compiles the functions, which then run on all threads and give the
            same results. They compile again when a value that they read has changed.

    Example:
        >>> def step(stock, order, rng):
        ...     sold = min(stock + order, rng.integers(3))
        ...     return min(stock + order - sold, 5), 2.0 * sold - order, False
        >>> shop = td.Simulator(lambda rng: 0, step, states=6, actions=3)
        >>> td.train(td.QLearning(), shop, steps=1000).q.values.shape
        (6, 3)
    """

    _factory: Callable[[], Any] | None = None
    _tells_masks = True

    def __init__(
        self,
        reset: Callable[..., Any],
        step: Callable[..., tuple[Any, float, bool]],
        *,
        actions: int | Iterable[Hashable] | None = None,
        states: int | Iterable[Hashable] | None = None,
        low: "ArrayLike | None" = None,
        high: "ArrayLike | None" = None,
        action_low: "ArrayLike | None" = None,
        action_high: "ArrayLike | None" = None,
        time_limit: int | None = None,
        allowed: Callable[..., Iterable[Any]] | None = None,
        params: Mapping[str, Any] | None = None,
        compile: bool = False,
    ) -> None:
        self.params = checked_params("params", params)
        checked = partial(signatures.checked, params=self.params)
        self._reset = checked("reset", reset, "rng")
        self._step = checked("step", step, "state, action, rng")
        self._allowed = None if allowed is None else checked("allowed", allowed, "state")
        self._set_spaces(as_actions(actions, action_low, action_high), states, low, high)
        if (box := self._action_box) is not None:
            if allowed is not None:
                raise TypeError("allowed needs discrete actions: let step limit continuous ones")
            ends = (np.asarray(end, np.float64) for end in (box.low, box.high))
            self.actions = as_actions(None, *ends)
        self.time_limit = checked_time_limit(time_limit)
        self.compile = checks.flag("compile", compile)
        # What cannot be compiled should fail here, and not in the middle of an experiment.
        self._compile()

    def _compile(self) -> None:
        if (compiled := self._machine_code()) is not None and self._grows:
            self._layout = compiled.entry.layout

    @property
    def _native(self) -> bool:
        return self.compile

    @property
    def _fixed_allowed(self) -> bool:
        return self._allowed is None

    @property
    def _mask_function(self) -> Callable[[Any], list[bool]] | None:
        """Tells learned policies what a state allows."""
        return self._mask_of if self._allowed is not None and self._tells_masks else None

    def _allowed_reads_state(self) -> bool:
        return ObjectGraph(self._allowed).reads_state_of((self._reset, self._step))

    def _mask_of(self, state: Any) -> list[bool]:
        assert self._allowed is not None
        if self._grows:
            typed = state if self._layout is None else words.named_like(self._first, state)
        else:
            typed = self._decode(*self._encode(state if self.states else np.ravel(state)))
        return self._flags(typed, with_params(self._allowed, self.params)(typed), may_be_empty=True)

    def _flags(self, state: Any, listed: Any, may_be_empty: bool = False) -> list[bool]:
        """What `allowed` returned, as a mask. The state's repr is slow, so only errors get it."""
        try:
            return self.actions.flags("allowed(state)", listed, may_be_empty=may_be_empty)
        except (TypeError, ValueError) as error:
            error.args = (str(error).replace("allowed(state)", f"allowed({state!r})"),)
            raise

    @property
    def _holds_code(self) -> bool:
        return True

    def _made_by(self, factory: Callable[[], Any]) -> Self:
        return self._replaced(_factory=factory) if callable(self._template()) else self

    def _with_params(self, changes: Mapping[str, Any]) -> Self:
        """The same simulator with new values for some of its params."""
        if self.params is None:
            raise ValueError(f"{self!r} has no params: give td.Simulator(..., params={{...}})")
        changed = self._replaced(params=self.params.changed(changes))
        if self._layout is not None:
            # They may change how long a state is.
            for name in ("_first", "_compiled"):
                vars(changed).pop(name, None)
        changed._compile()
        return changed

    def _template(self) -> Template | None:
        if self.compile:
            return None
        if (factory := self._factory) is not None:
            return lambda: factory()._functions()
        try:
            snapshot = self._snapshot(self._functions())
        except UncopyableError:
            # One run at a time can still step the original.
            return self._functions
        is_needed = self._grows or snapshot.has_state or SharedState(snapshot.shared).may_be_used
        return snapshot if is_needed else None

    def _snapshot(self, instance: Any) -> Snapshot:
        return Snapshot(instance, self._label_objects)

    @cached_property
    def _label_objects(self) -> list[Any]:
        """The parts of labels that a copy might not equal."""
        listed = (labels for labels in (self.states, self.actions) if labels and labels._positions)
        return [part for labels in listed for part in _objects_in(labels)]

    def _check_made(self, instance: Any) -> object:
        return getattr(instance[1], "__self__", instance[1])

    def _shared_error(self) -> Exception:
        try:
            self._snapshot(self._functions())
        except UncopyableError as error:
            return TypeError(
                f"each run and each evaluation needs its own copy of what {self!r} holds, but that"
                f" cannot be copied ({error}): pass a function that makes a new simulator"
            )
        return super()._shared_error()

    def _env_factory(self, instances: list[Copy | None] | None) -> training.EnvFactory:
        own = instances[0] if instances else None
        functions = self._functions() if own is None else own.value
        reset, step, allowed = (with_params(function, self.params) for function in functions)
        if own is not None and own.rng_proxy is not None:
            reset, step = own.rng_proxy.around(reset), own.rng_proxy.around(step)
        direct = {
            "step": step,
            "actions": self.actions,
            "states": self.states,
            "state": self._decode,
        }
        compiled = self._machine_code()
        if compiled is not None and compiled.entry.layout != self._layout:
            raise ValueError(
                f"the states of {self!r} were {words.described(self._layout)}, but a value that it"
                " reads has changed their type: make the simulator again"
            )
        return training.EnvFactory.simulator(
            {
                "direct": None if self.compile or self._allowed is not None else direct,
                "plain": partial(self._move, reset, step, allowed),
                "compiled": compiled,
                "dimensions": words.width(self._layout) if self._layout else self._dimensions,
                "flags": 0 if self._allowed is None else len(self.actions),
                "action_box": self._action_box,
                "time_limit": self.time_limit,
            }
        )

    def _hard_bounds(self) -> tuple[Floats, Floats]:
        least, most = super()._hard_bounds()
        assert self.low is not None
        assert self.high is not None
        return np.maximum(least, self.low), np.minimum(most, self.high)

    def _functions(self) -> tuple[Any, ...]:
        return self._reset, self._step, self._allowed

    def _compile_options(self) -> tuple[Any, ...]:
        states = words.outline(self._first) if self._grows else self.states
        return states, box.shape if (box := self._action_box) else self.actions, self._dimensions

    def _build(self) -> Any:
        from .._jit.compiler.simulator import compile_simulator

        states, first = (None, self._first) if self._grows else (self.states, None)
        spaces = states, self.actions, self._dimensions
        return compile_simulator(*self._functions(), *spaces, self.params, first)

    @cached_property
    def _first(self) -> Any:
        """A state, to show what they look like."""
        return with_params(self._reset, self.params)(np.random.default_rng(0))

    @cached_property
    def _form(self) -> Callable[[list[float]], Any]:
        """Makes a continuous state of the type that `reset` returns. The first reset sets it."""
        return _form_of(self._first)

    def _move(
        self,
        reset: Callable[..., Any],
        step: Callable[..., Any],
        allowed: Callable[..., Any] | None,
        action: int | list[float],
        index: int,
        point: list[float],
        steps: int,
        rng: "np.random.Generator",
        called: tuple[Any, BaseException | None] | None,
    ) -> tuple[int, list[float], list[bool], float, bool]:
        """One reset or step, with everything that comes back checked.

        `called` holds what the step returned or raised, if the engine has made it already.
        """
        try:
            if action == RESET:
                arrived, reward, terminated = reset(rng), 0.0, False
                if self.states is None:
                    vars(self).setdefault("_form", _form_of(arrived))
            else:
                state = self._decode(index, point)
                returned, raised = called or (
                    step(state, action_of(action, self.actions), rng),
                    None,
                )
                if raised is not None:
                    raise raised
                arrived, reward, terminated = _checked_outcome(returned)
            if (
                arrived is None
                and terminated
                and not self._grows
                and None not in (self.states or ())
            ):
                raise _BadReturnError(
                    "None is not a state: where step terminates, return the state that it was"
                    " given, whose value is then not used"
                )
            encoded = self._encode(arrived)
            flags = []
            if allowed is not None and not terminated:
                listed = allowed(self._decode(*encoded))
                flags = _checked(self._flags, arrived, listed)
        except Exception as error:
            where = describe_move(action, self.actions, lambda: self._decode(index, point))
            if isinstance(error, _BadReturnError):
                raise error.kind(f"at step {steps:,}, {where}: {error}") from None
            error.add_note(f"The simulator raised this at step {steps:,}, {where}.")
            raise
        return *encoded, flags, reward, terminated

    def _decode(self, index: int, point: list[float]) -> Any:
        """The user's state, from the engine's: an index if finite, and otherwise a point."""
        if self._layout is not None:
            (state,) = words.states_of(self._layout, np.array([point]).view(np.int64))
            return words.named_like(self._first, state)
        return self._form(point) if self.states is None else self.states[index]

    def _encode(self, state: Any) -> tuple[int, list[float]]:
        if self._layout is not None:
            written = np.array(_checked(words.words_of, self._layout, state), np.int64)
            return 0, written.view(np.float64).tolist()
        if self.states is not None:
            return _checked(self.states.position, state), []
        if type(state) is float:
            point = [state]
        elif (array := _checked(checks.floats, "the state", state, finite=False)).ndim <= 1:
            point = array.reshape(-1).tolist()
        else:
            point = []
        if len(point) != self._dimensions or not all(map(math.isfinite, point)):
            wanted = (
                f"{self._dimensions} finite number{'s' * (self._dimensions > 1)} in a flat shape"
            )
            raise _BadReturnError(f"a state must be {wanted}, like low and high, not {state!r}")
        return 0, point

    def _saved_state(self) -> dict[str, Any]:
        caches = ("_compiled", "_label_objects", "_first")
        return {name: value for name, value in vars(self).items() if name not in caches}

    def __repr__(self) -> str:
        size = f"{len(self.states):,} states" if self.states else f"{self._dimensions} dimensions"
        size = "states not listed" if self._grows else size
        compiled = ", compiled" * self.compile
        params = "" if self.params is None else f", params={self.params}"
        box = self._action_box
        actions = f"actions in {box!r}" if box else f"{len(self.actions):,} actions"
        return f"<Simulator: {size}, {actions}{params}{compiled}>"


class _BadReturnError(Exception):
    """A bad value from the user's code, as opposed to an exception that the code raised."""

    def __init__(self, message: str, kind: type[Exception] = ValueError) -> None:
        super().__init__(message)
        self.kind = kind


def _checked(check: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    try:
        return check(*arguments, **keywords)
    except (TypeError, ValueError) as error:
        raise _BadReturnError(str(error), type(error)) from None


def _checked_outcome(returned: Any) -> tuple[Any, float, bool]:
    if not isinstance(returned, tuple | list) or len(returned) != 3:
        message = f"step must return (next_state, reward, terminated), not {returned!r}"
        raise _BadReturnError(message, TypeError)
    arrived, reward, terminated = returned
    if type(reward) is not float or not abs(reward) <= checks.LARGEST_MAGNITUDE:
        given = bool(reward) if isinstance(reward, np.bool_) else reward
        reward = _checked(checks.number, "the reward", given)
    if type(terminated) is not bool:
        if not isinstance(terminated, int | np.bool_ | np.integer) or terminated not in (0, 1):
            raise _BadReturnError(
                f"terminated must be True or False, not {terminated!r}", TypeError
            )
        terminated = bool(terminated)
    return arrived, reward, terminated


def _objects_in(labels: Iterable[Any]) -> Iterator[Any]:
    for label in labels:
        if type(label) is tuple:
            yield from _objects_in(label)
        elif type(label) not in (int, str, float, bool):
            yield label


_first = operator.itemgetter(0)


def _form_of(state: Any) -> Callable[[list[float]], Any]:
    if isinstance(state, tuple):
        return getattr(state, "_make", tuple)
    if isinstance(state, list):
        return list
    return np.array if np.ndim(state) else _first


publish_all("tdzero", globals())
