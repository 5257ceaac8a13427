"""An environment whose observations become keys or points on their way to the agent."""

import contextlib
import copy
import itertools
import math
from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np

from .._base import checks
from .._base.copies.generators import gymnasium_class
from .._base.copies.snapshot import Copy, ObjectGraph, Snapshot, UncopyableError
from .._base.growing import GrowingLabels, Present, frozen
from .._base.labels import Labels
from .._core import training
from .._jit import signatures
from ..environment.base import Environment, Statistics, Template
from ..environment.flat import flat


def seen_as_keys(env: Environment, first: Labels | None = None) -> Environment:
    """The environment as an agent without features sees it. A table that grows has the `first`
    states from the start."""
    if env._has_keys or env._is_raw:
        env = Mapped(env, None)
    if isinstance(env, Mapped) and env._is_continuous:
        return seen_as_points(env)
    if not (env._grows or isinstance(env, Mapped)):
        return env
    return env._replaced(states=GrowingLabels(first or ()), low=None, high=None)


def seen_as_points(env: Environment, dimensions: int | None = None) -> Environment:
    """The environment as features or a network see it, which may know their `dimensions`."""
    if not isinstance(env, Mapped):
        if not (env._grows or env._is_raw):
            return env
        env = Mapped(env, None)
    if env.low is not None:
        return env
    low, high = env.source.low, env.source.high
    if env._has_function or low is None:
        high = np.full(dimensions or env._first_dimensions(), np.inf)
        low = -high
    return env._replaced(states=None, low=low, high=high)


def _memoryless(state: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """`state`, which now and then is asked twice, and is refused if its answers differ.

    All runs and evaluations share it, so any history that it kept would mix their episodes.
    """
    calls = itertools.count(1)

    def checked(observation: Any) -> Any:
        if next(calls).bit_count() > 1:
            return state(observation)
        # It may change its argument in place.
        is_container = isinstance(observation, np.ndarray | list | dict)
        first = repr(frozen(state(copy.deepcopy(observation) if is_container else observation)))
        if repr(frozen(answer := state(observation))) != first:
            raise ValueError(
                f"state gave two results for the observation {checks.describe(observation)}, but"
                " all runs share it: keep any history or noise in the environment, as"
                " gymnasium.wrappers.FrameStackObservation does"
            )
        return answer

    return checked


class Mapped(Environment):
    """Shows `state(observation)`, or else the observation: as a key, or flattened to a point.

    Args:
        original: The object that the user gave for `source`, which `state` may read.
    """

    _saved_as = {  # noqa: RUF012
        "_state": "state",
        "_together": "together",
        "_has_function": "has_function",
        "_is_continuous": "continuous",
        "_has_one_structure": "one_structure",
    }
    _pickled_only = ("state", "together")
    source: Environment
    _present: Present | None = None
    """In one run's own view, holds the observation of a source that does not list its states."""
    _shown: Present | None = None
    """Likewise, holds the state as the user's functions gave it."""
    _numbers_states = True

    def __init__(
        self, source: Environment, state: Callable[[Any], Any] | None, original: Any = None
    ) -> None:
        self.source = source.source if isinstance(source, Mapped) else source
        self.actions, self.time_limit = source.actions, source.time_limit
        self.states = GrowingLabels()
        self._state = None if state is None else signatures.checked("state", state, "observation")
        self._has_function = state is not None
        self._is_continuous = state is None and source._is_raw and not source._has_keys
        self._has_one_structure = source._has_one_structure
        self._together: Snapshot | None = None
        """A copy of the environment along with a `state` that reads it."""
        if isinstance(source, Mapped) and state is source._state:
            self._together = source._together
        elif state is not None:
            self._together = self._copied_together(state, original)

    def _copied_together(self, state: Any, original: Any) -> Snapshot | None:
        reached, problem = ObjectGraph(state), "it is not the one that is stepped"
        if isinstance(self.source._template(), Snapshot) and reached.reads_state_of(original):
            try:
                return self.source._snapshot((original, state))
            except UncopyableError as error:
                problem = f"they cannot be copied together ({error})"
        elif not any(isinstance(x, gymnasium_class("Env")) for x in reached.mutable.values()):
            return None
        raise TypeError(
            f"state reads an environment, but {problem}: pass that very environment as env, or"
            " let state decide from the observation alone"
        )

    @property
    def _native(self) -> bool:
        return False

    @property
    def _fixed_allowed(self) -> bool:
        return not self.source._restricts_actions

    @property
    def _publishes_masks(self) -> bool:
        return self.source._publishes_masks

    @property
    def _is_wrapped(self) -> bool:  # type: ignore[override]
        return self.source._is_wrapped

    @property
    def _vector_size(self) -> int | None:  # type: ignore[override]
        return self.source._vector_size

    @property
    def _keeps_state_in_engine(self) -> bool:  # type: ignore[override]
        return self.source._keeps_state_in_engine

    @property
    def _mapping(self) -> str:  # type: ignore[override]
        keys = "keys" if self._has_one_structure else "ragged"
        return "function" if self._has_function else keys if self._grows else "flat"

    @property
    def params(self) -> Any:
        """Those of a simulator."""
        return getattr(self.source, "params", None)

    def _with_params(self, changes: Mapping[str, Any]) -> Self:
        simulator: Any = self.source
        return self._replaced(source=simulator._with_params(changes))

    def to_gymnasium(self) -> Any:
        """The environment without `state`, as a Gymnasium one."""
        return self.source.to_gymnasium()

    def _for_run(self, kept: Mapping[str, Any] | None) -> Self:
        own = super()._for_run(kept) if self._numbers_states else self._replaced(states=Present())
        # A simulator may change its state in place, which must not reach the paused run.
        present = Present(copy.deepcopy(kept["present"]) if kept and "present" in kept else None)
        return own._replaced(_present=present, _shown=Present())

    def _kept_states(self) -> dict[str, Any] | None:
        kept = super()._kept_states()
        if self._present is not None and self.source._numbers_in_python:
            return (kept or {}) | {"present": self._present[0]}
        return kept

    def _label_at(self, index: int) -> Any:
        assert self._shown is not None
        return self._shown[0]

    def _env_factory(self, instances: list[Copy | None] | None) -> training.EnvFactory:
        source, state = self.source._replaced(time_limit=self.time_limit), self._state
        instances = instances or [None]
        if (made := instances[0]) is not None and self._together:
            instances, state = [made._replace(value=made.value[0])], made.value[1]
        elif made is not None and made.value is None:
            instances = [None]
        if self._present is None or self._shown is None:
            # A loaded run is only read.
            return source._env_factory(instances)
        source, observed = source._unread(self._present)
        encode = self._point if self.states is None else self.states.position
        shown = self._shown._labels
        if state is not None and not self._together:
            state = _memoryless(state)

        def function(seen: Any) -> Any:
            shown[0] = observed(seen) if state is None else state(observed(seen))
            if shown[0] is None and observed(seen) is not None:
                raise TypeError(f"state returned None for {checks.describe(observed(seen))}")
            return encode(shown[0])

        return training.EnvFactory.mapped(source._env_factory(instances), function)

    def _point(self, state: Any) -> list[float]:
        point = flat(state)
        if self.low is not None and len(point) != len(self.low):
            wanted = f"{len(self.low)} number{'s' * (len(self.low) > 1)}"
            raise ValueError(f"a state must be {wanted} here, not {checks.describe(state)}")
        if not (point and all(map(math.isfinite, point))):
            raise ValueError(f"a state must be finite numbers, not {checks.describe(state)}")
        return point

    def _first_dimensions(self) -> int:
        """The coordinates of a first state."""
        template, probe = self._template(), self._replaced(states=None)._for_run(None)
        made = template.restore() if isinstance(template, Snapshot) else Copy(template(), [])
        with contextlib.ExitStack() as closing:
            closing.callback(self._close, made.value)
            return len(training.Stepper(probe._env_factory([made])).reset(0)[1])

    def _state_function(self) -> Any:
        if self._has_function and self._state is None:
            raise ValueError(
                "a file cannot keep the function that was given as state=: pass it again, as in"
                " td.load(path, state=function)"
            )
        return self._state

    def _template(self) -> Template:
        self._state_function()
        # Even a source that needs no instances needs its own numbering in each run.
        return self._together or self.source._template() or Snapshot(None)

    @property
    def _factory_may_vary(self) -> bool:
        return self.source._factory_may_vary

    def _inner(self, instance: Any) -> Any:
        return instance[0] if self._together else instance

    def _snapshot(self, instance: Any) -> Snapshot:
        return Snapshot(None) if instance is None else self.source._snapshot(instance)

    def _check_made(self, instance: Any) -> object:
        return self.source._check_made(self._inner(instance))

    def _shared_error(self) -> Exception:
        return self.source._shared_error()

    def _close(self, instance: Any) -> None:
        self.source._close(self._inner(instance))

    def _read_statistics(self, instance: Any) -> Statistics:
        return self.source._read_statistics(self._inner(instance))

    def _write_statistics(self, instance: Any, learned: Statistics, frozen: bool) -> None:
        self.source._write_statistics(self._inner(instance), learned, frozen)

    def _share_statistics(self, instances: list[Any]) -> None:
        self.source._share_statistics([*map(self._inner, instances)])

    def __repr__(self) -> str:
        return repr(self.source) + " seen through state=" * self._has_function
