"""The random generators in users' code: reseeding them, and giving each run its own state of those
that cannot be copied."""

import contextlib
import os
import pickle
import random
import sys
import threading
import types
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from . import variables
from .slots import Slot, slots_of

_DRAWING = ("random.", "numpy.random.")
# Packages that draw from no shared generator, but for `numpy.random`.
_NO_GENERATORS = (
    *("builtins", "math", "operator", "_operator", "functools", "itertools", "collections"),
    *("copyreg", "numpy", "gymnasium", "tdzero"),
)
# Dask's own threads run these, which draw from `random`: for the jitter of heartbeats, above all.
_BACKGROUND_DRAWERS = (
    *("tornado.ioloop", "dask.sizeof", "distributed.comm.core", "distributed.utils_comm"),
    *("distributed.protocol.compression", "distributed.scheduler", "distributed.worker"),
)

Key = tuple[int, ...]
"""Whole numbers that decide all of one run's generators."""


def gymnasium_class(name: str) -> Any:
    """For `isinstance`. Nothing can be an instance unless Gymnasium is loaded already."""
    return getattr(sys.modules.get("gymnasium"), name, ())


def is_generator(thing: Any) -> bool:
    """A Gymnasium space counts as one, since it makes its generator only when first sampled."""
    kind = type(thing)
    if kind is np.random.Generator:
        return isinstance(thing.bit_generator, np.random.BitGenerator)
    kinds = np.random.BitGenerator, np.random.RandomState, random.Random, gymnasium_class("Space")
    return issubclass(kind, kinds) and not issubclass(kind, random.SystemRandom)


def reseed(generator: Any, key: Key, *, spawns: bool = True) -> None:
    """With `spawns`, the child generators that it spawns later follow from the key too."""
    sequence = np.random.SeedSequence(key[0], spawn_key=key[1:])
    generator = _innermost(generator)
    if isinstance(generator, random.Random):
        generator.seed(sequence.generate_state(4).tobytes())
    elif isinstance(generator, np.random.RandomState):
        try:
            generator.seed(sequence.generate_state(4))
        except TypeError:
            # `seed` serves only the Mersenne Twister.
            fresh = type(generator._bit_generator)(sequence)
            generator.set_state(np.random.RandomState(fresh).get_state(legacy=False))
    elif spawns:
        generator.__init__(sequence)
    else:
        generator.state = type(generator)(sequence).state


def reseed_all(generators: Iterable[Any], key: Key) -> None:
    for position, generator in enumerate(generators):
        reseed(generator, (*key, 0, position))


def _innermost(generator: Any) -> Any:
    generator = getattr(generator, "np_random", generator)
    return getattr(generator, "bit_generator", generator)


def _get_state(generator: Any) -> bytes:
    if isinstance(generator, Slot):
        return generator.get()
    generator = _innermost(generator)
    if isinstance(generator, random.Random):
        return pickle.dumps(generator.getstate())
    if isinstance(generator, np.random.RandomState):
        state: Any = generator.get_state(legacy=False)
        # NumPy sets a state several times faster from a list than from an array.
        inner = {k: v.tolist() if k == "key" else v for k, v in state["state"].items()}
        return pickle.dumps(state | {"state": inner})
    return pickle.dumps(generator.state)


def _set_state(generator: Any, saved: bytes) -> None:
    if isinstance(generator, Slot):
        generator.set(saved)
        return
    generator, state = _innermost(generator), pickle.loads(saved)
    if isinstance(generator, random.Random):
        generator.setstate(state)
    elif isinstance(generator, np.random.RandomState):
        generator.set_state(state)
    else:
        generator.state = state


class SharedState:
    """What all copies of an environment reach, by name: the generators of `np.random` and
    `random`, and the generators and `Slot`s that its code keeps in globals or in classes."""

    def __init__(self, code: Iterable[Any] = ()) -> None:
        self.named: dict[str, Any] = {
            "np.random": np.random.random.__self__,  # type: ignore[attr-defined]
            "random": random.random.__self__,  # type: ignore[attr-defined]
        }
        self.are_used = False
        """Whether the code is seen to use any."""
        self.may_be_used = False
        """Whether it does, or calls a library that might."""
        self._seen: set[int] = set()
        self._users_functions: list[types.FunctionType] = []
        self.add(code)

    def add(self, code: Iterable[Any], generators: Iterable[Any] = ()) -> None:
        """Search classes and functions. What these functions enclose is not shared."""
        for part in code:
            self.may_be_used |= _may_draw_unseen(part)
            if not _is_library_function(part):
                self._search(part, enclosed=False)
        for generator in generators:
            self._add(str(len(self.named)), generator)
        for name, slot in slots_of(self._users_functions):
            self.named[name], self.are_used = slot, True
        self.may_be_used |= self.are_used

    def __contains__(self, generator: object) -> bool:
        return any(generator is known for known in self.named.values())

    def _search(self, code: Any, enclosed: bool = True) -> None:
        if id(code) in self._seen or variables.package(code) in _NO_GENERATORS:
            return
        self._seen.add(id(code))
        if isinstance(code, types.FunctionType):
            self._users_functions += [code] * variables.is_users(code)
            self.may_be_used |= any(
                x.endswith(".sample") for x in variables.names_read(code.__code__).uses
            )
            for name, value, used, cell in variables.variables(code):
                if enclosed or cell is None:
                    self._add(f"{code.__module__}.{name}", value)
                self._add_library(value, used)
                same_package = variables.package(value) == variables.package(code)
                if same_package or (variables.is_users(code) and not _is_library_function(value)):
                    self._search(value, enclosed or cell is None)
        elif isinstance(code, type):
            functions = [function for _, function in variables.methods(code)]
            if hasattr(code, "step") or any(map(variables.is_users, functions)):
                for function in functions:
                    self._search(function)
                for base in code.__mro__:
                    for name, value in vars(base).items():
                        self._add(f"{base.__qualname__}.{name}", value)

    def _add_library(self, value: Any, used: set[str]) -> None:
        is_module = isinstance(value, types.ModuleType)
        home = value.__name__ if is_module else str(getattr(value, "__module__", ""))
        draws = (is_module or callable(value)) and f"{home}.".startswith(_DRAWING)
        self.are_used |= draws or (value is np and "random" in used)
        self.may_be_used |= _may_draw_unseen(value)

    def _add(self, name: str, value: Any) -> None:
        if isinstance(value, types.MethodType | types.BuiltinMethodType):
            value = value.__self__
        if not is_generator(value):
            return
        self.are_used |= not isinstance(value, gymnasium_class("Space"))
        if value not in self:
            self.named[name] = value
            parts = getattr(value, "spaces", ())
            for position, part in enumerate(parts.values() if isinstance(parts, dict) else parts):
                self._add(f"{name}.{position}", part)


def _may_draw_unseen(thing: Any) -> bool:
    """Whether it is a module or a library's code, which might draw without that being seen."""
    if isinstance(thing, types.ModuleType):
        return thing.__name__.partition(".")[0] not in _NO_GENERATORS
    if not callable(thing) or variables.package(thing) in _NO_GENERATORS:
        return False
    if isinstance(thing, type):
        return any(_is_library_function(method) for _, method in variables.methods(thing))
    return not isinstance(thing, types.FunctionType) or _is_library_function(thing)


def _is_library_function(thing: Any) -> bool:
    return isinstance(thing, types.FunctionType) and not variables.is_users(thing)


class StateSwitcher:
    """Gives everything in a `SharedState` each run's own state while that run steps, and at
    `close` puts back the state that it had. Only one thread at a time can do so."""

    lock = threading.RLock()

    def __init__(self, keys: Sequence[Key], states: Sequence[dict[str, bytes]]) -> None:
        self._keys, self._states = keys, [dict(known) for known in states]
        self._current: int | None = None
        self._named: dict[str, Any] = {}
        self._original: dict[str, bytes] = {}
        self._installed: dict[str, bytes] = {}
        self._held = self.lock

    def include(self, shared: SharedState) -> None:
        if not shared.may_be_used:
            return
        self._save_current()
        self._current = None
        # Code that is not seen to draw from them should not wait for other threads.
        if self._named or self._held.acquire(blocking=shared.are_used):
            if shared.are_used:
                _divert_background_draws()
            for name, generator in shared.named.items():
                if name not in self._named:
                    self._named[name], self._original[name] = generator, _get_state(generator)

    def switch(self, position: int) -> None:
        if position == self._current:
            return
        self._save_current()
        self._current = None
        for name, generator in self._named.items():
            if name in self._states[position]:
                _set_state(generator, self._states[position][name])
            elif isinstance(generator, Slot):
                generator.set(self._original[name])
            else:
                reseed(generator, (*self._keys[position], zlib.crc32(name.encode())), spawns=False)
            self._installed[name] = _get_state(generator)
        self._current = position

    @contextlib.contextmanager
    def suspended(self) -> Iterator[None]:
        """Put the original states back for a while. They keep whatever changes meanwhile."""
        self._save_current()
        position, self._current = self._current, None
        for name, generator in self._named.items():
            _set_state(generator, self._original[name])
        try:
            yield
        finally:
            self._original = {name: _get_state(thing) for name, thing in self._named.items()}
            if position is not None:
                self.switch(position)

    def reseed_used(self, position: int) -> None:
        """After making a run's environment, whose constructor may have seeded them all alike."""
        for name in self._named.keys() & self.states(position):
            if not isinstance(generator := self._named[name], Slot):
                reseed(
                    generator, (*self._keys[position], zlib.crc32(name.encode()), 1), spawns=False
                )

    def states(self, position: int) -> dict[str, bytes]:
        """The state of each generator that a run has drawn from."""
        if position == self._current:
            self._save_current()
        return dict(self._states[position])

    def _save_current(self) -> None:
        if self._current is not None:
            for name, generator in self._named.items():
                # A slot that had no value may now have the one that another run left in it.
                state = _get_state(generator)
                if state != self._installed[name] or isinstance(generator, Slot):
                    self._states[self._current][name] = self._installed[name] = state

    def close(self) -> None:
        named, self._named = self._named, {}
        try:
            for name, generator in named.items():
                _set_state(generator, self._original[name])
        finally:
            if named:
                self._held.release()


def _divert_background_draws() -> None:
    """Give Dask a generator of its own, or it would take numbers from a run's stream."""
    for module in filter(None, map(sys.modules.get, _BACKGROUND_DRAWERS)):
        names = vars(module)
        if names.get("random") is random:
            names["random"] = random.Random()
        if names.get("randint") is random.randint:
            names["randint"] = random.Random().randint


@contextlib.contextmanager
def preserved() -> Iterator[None]:
    """Afterwards `np.random` and `random` are as they were, even if the code inside seeds them."""
    shared = SharedState()
    shared.may_be_used = True
    with contextlib.closing(StateSwitcher([], [])) as switcher:
        switcher.include(shared)
        yield


if hasattr(os, "register_at_fork"):
    # A thread that holds the lock does not exist in the child.
    os.register_at_fork(after_in_child=lambda: setattr(StateSwitcher, "lock", threading.RLock()))


class RngProxy:
    """Stands for a run's `rng` in the copy of a simulator that kept it from an earlier call."""

    def __init__(self) -> None:
        self._rng: Any = None

    def around(self, function: Any) -> Any:
        """`function`, whose last argument is the `rng` that this then stands for."""

        def bound(*arguments: Any) -> Any:
            self._rng = arguments[-1]
            return function(*arguments)

        return bound

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return lambda *arguments, **keywords: getattr(self._rng, name)(*arguments, **keywords)
