"""Each run's own instance of a Python environment: making, pausing and closing them."""

import contextlib
import pickle
from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, Self

from .. import _core
from .._base.copies import generators
from .._base.copies.generators import SharedState, StateSwitcher
from .._base.copies.snapshot import Copy, ObjectGraph, Snapshot, UncopyableError
from .._core import training
from ..environment.base import INITIAL, Environment, Statistics, Template
from .copies import Copies, in_copies

_IN_USE: set[int] = set()
"""The ids of what factories have made and runs are stepping now."""


@dataclass(frozen=True)
class Paused:
    """What is kept of a run's environment once it has been closed."""

    snapshot: Snapshot | None = None
    """None if a new one would be the same, or if it is `unresumable`."""
    generator_states: dict[str, bytes] = field(default_factory=dict)
    """The run's state of each shared generator that it has drawn from."""
    statistics: Statistics = field(default_factory=dict)
    unresumable: str | None = None
    """Why the run cannot be resumed exactly, if it cannot."""
    states: dict[str, Any] | None = None
    """The states that it has numbered, if it numbers its own in Python."""

    @property
    def has_state(self) -> bool:
        return bool(self.snapshot or self.generator_states or self.unresumable)


def saved_fields(paused: list[Paused] | None) -> dict[str, Any]:
    """The saved form. Only a pickle keeps "instances", which hold the user's objects. A file
    keeps the "outlines": each run's statistics, and whether it had state that is now lost."""
    return {
        "instances": paused and [(x.snapshot, x.generator_states, x.unresumable) for x in paused],
        "outlines": paused and [(x.statistics, x.has_state) for x in paused],
        "states": [x.states for x in paused] if paused and any(x.states for x in paused) else None,
    }


def from_saved_fields(state: dict[str, Any]) -> list[Paused] | None:
    instances, outlines = state["instances"], state["outlines"]
    if not outlines:
        return None
    lost = "a file cannot keep its inner state, as pickle can"
    instances = instances or [(None, {}, lost if has_state else None) for _, has_state in outlines]
    return [
        Paused(snapshot, generators, statistics, unresumable, states)
        for (snapshot, generators, unresumable), (statistics, _), states in zip(
            instances, outlines, state.get("states") or [None] * len(outlines), strict=True
        )
    ]


class Prebuilt:
    """The factory of one run, whose instance has been made already."""

    _shared_by_copies = True

    def __init__(self, instance: Any) -> None:
        self.instance = instance

    def __call__(self) -> Any:
        return self.instance


class Instances:
    """An environment for each of some runs, open until `close` or the end of a `with` block.

    Args:
        plan: Its "seed" and "evaluation", with the runs' `numbers`, decide every generator. With
            "copies", a run's instance holds so many.
        paused: Where each run stopped, if they are to go on.
        statistics: What wrappers start from. In an evaluation they stay frozen.
        template: What to make them from, if not the environment's own.
    """

    def __init__(
        self,
        env: Environment,
        plan: dict[str, Any],
        numbers: Sequence[int],
        paused: Sequence[Paused] | None = None,
        statistics: Statistics | None = None,
        template: Template | None = None,
    ) -> None:
        template = template or env._template()
        self._single = env, template
        if isinstance(env := in_copies(env, plan.get("copies")), Copies):
            template = env.template_from(template)
        self.env, self._closing = env, contextlib.ExitStack()
        self._copies: list[Copy] = []
        self.views: list[Environment] = []
        """Each run's own view of `env`, which numbers states that are not listed."""
        template = template or (paused[0].snapshot if paused else None)
        if template is None:
            self.env_factory = env._env_factory([None] * len(numbers))
            return
        self._template: Template | None = template
        frozen = plan.get("evaluation", False)
        # A run that goes on in a changed environment must not make its first draws again.
        changed = plan.get("changed_at", {})
        self._keys = [(plan["seed"], int(frozen), n, *changed.get(n, ())[:1]) for n in numbers]
        self._paused = paused or [Paused(statistics=statistics or {})] * len(numbers)
        self._switcher = StateSwitcher(self._keys, [run.generator_states for run in self._paused])
        self._closing.callback(self._switcher.close)
        try:
            self._make_all()
            if isinstance(env, Copies):
                for made in self._copies:
                    env.share_statistics(made.value)
            self._initial = self._first = [env._read_statistics(x.value) for x in self._copies]
            if any(run.statistics for run in self._paused):
                for made, run in zip(self._copies, self._paused, strict=True):
                    if run.snapshot is None:
                        env._write_statistics(made.value, run.statistics, frozen)
                self._first = [env._read_statistics(made.value) for made in self._copies]
            self.views = [env._for_run(run.states) for run in self._paused]
            pairs = zip(self.views, self._copies, strict=True)
            factories = [view._env_factory([made]) for view, made in pairs]
            labels = [view._label_at for view in self.views if view._numbers_in_python]
            self.env_factory = training.EnvFactory.per_run(factories, self._switcher.switch, labels)
        except BaseException:
            self.close()
            raise

    def _make_all(self) -> None:
        template, sources = self._template, [run.snapshot for run in self._paused]
        if isinstance(template, Snapshot):
            sources = [source or template for source in sources]
        size = sum(3.0 * len(source.data) for source in sources if source)
        _core.ensure_memory(size, f"{len(sources):,} copies of the environment", "lower runs")
        shared, graphs = SharedState(), {}
        if callable(template):
            factory = ObjectGraph(template)
            shared.add(factory.shared, factory.generators)
            self._switcher.include(shared)
        for position, source in enumerate(sources):
            if source is None:
                graphs[position] = self._call_factory(position)
                shared.add(graphs[position].shared, graphs[position].in_globals)
                continue
            self._copies.append(made := source.restore())
            self._closing.callback(self.env._close, made.value)
            shared.add(source.shared)
            if self._paused[position].snapshot is None:
                generators.reseed_all(made.generators, self._keys[position])
        for position, graph in graphs.items():
            own = [generator for generator in graph.generators if generator not in shared]
            generators.reseed_all(own, self._keys[position])
        self._switcher.include(shared)

    def _call_factory(self, position: int) -> ObjectGraph:
        assert callable(self._template)
        self._switcher.switch(position)
        instance = self._template()
        with contextlib.ExitStack() as on_error:
            on_error.callback(self.env._close, instance)
            identity = id(self.env._check_made(instance))
            on_error.pop_all()
        if identity in _IN_USE:
            raise self.env._shared_error()
        _IN_USE.add(identity)
        self._closing.callback(_IN_USE.discard, identity)
        self._closing.callback(self.env._close, instance)
        self._copies.append(Copy(instance, []))
        self._switcher.reseed_used(position)
        return ObjectGraph(instance)

    def __len__(self) -> int:
        """0 where the engine holds all the state."""
        return len(self._copies)

    def statistics(self, position: int) -> Statistics:
        """What a run's wrappers have learned so far."""
        if not self:
            return {}
        now, first = self.env._read_statistics(self._copies[position].value), self._first[position]
        earlier = self._paused[position].statistics
        changed = (key for key in now if key not in first or not _same(now[key], first[key]))
        learned = {key: now[key] for key in (*earlier, *changed) if key in now}
        initial = {(*key, INITIAL): self._initial[position].get(key) for key in learned}
        if self._paused[position].snapshot is not None:
            # A resumed run's instance does not show what it began with.
            initial = {key: earlier.get(key, value) for key, value in initial.items()}
        return learned | {key: value for key, value in initial.items() if isinstance(value, Real)}

    def template_like(self, position: int) -> Template | None:
        """A template for the same problem as a run's. A factory may give each run another."""
        if not self:
            return None
        env, instance, template = self.env, self._copies[position].value, self._template
        if isinstance(env, Copies):
            instance, (env, template) = env.first(instance), self._single
        return (env._factory_may_vary and _exact_snapshot(env, instance)[0]) or template

    def suspended(self) -> contextlib.AbstractContextManager[None]:
        """Meanwhile `np.random` and the like are the user's own, and no run's."""
        return self._switcher.suspended() if self else contextlib.nullcontext()

    def pause(self) -> list[Paused] | None:
        """What each run needs to go on. None where the engine holds it all."""
        if not self:
            return None
        untouched = None
        if isinstance(self._template, Snapshot) and self.env._keeps_state_in_engine:
            untouched = self.env._snapshot(self._template.restore().value).data
        return [self._pause(position, untouched) for position in range(len(self))]

    def _pause(self, position: int, untouched: bytes | None) -> Paused:
        snapshot, unresumable = _exact_snapshot(self.env, self._copies[position].value)
        if snapshot is not None and snapshot.data == untouched:
            snapshot = None
        learned, states = self.statistics(position), self.views[position]._kept_states()
        return Paused(snapshot, self._switcher.states(position), learned, unresumable, states)

    def close(self) -> None:
        """Close every one, even if some fail to."""
        self._copies = []
        self._closing.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *raised: object) -> None:
        self.close()


def _exact_snapshot(env: Environment, instance: Any) -> tuple[Snapshot | None, str | None]:
    """An instance as it is now, or else why there is no exact copy of it."""
    try:
        snapshot = env._snapshot(instance)
    except (UncopyableError, MemoryError) as error:
        return None, f"it cannot be copied ({error})"
    return (snapshot, None) if snapshot.is_exact else (None, "a copy of it starts afresh")


def _same(first: Any, second: Any) -> bool:
    return pickle.dumps(first) == pickle.dumps(second)
