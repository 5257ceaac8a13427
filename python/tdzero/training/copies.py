"""The copies of a Python environment that one run steps, made and kept as a single instance."""

import contextlib
import functools
from collections.abc import Callable, Mapping
from typing import Any, Self

from .. import _core
from .._base.copies.snapshot import Copy, Snapshot
from .._core import training
from ..environment.base import Environment, Statistics, Template


def in_copies(env: Environment, count: int | None) -> Environment:
    """What `Instances` makes for each run of an agent that steps so many copies."""
    if count is not None and env._vector_size is not None:
        return _VectorCopies(env, count)
    return env if count in (None, 1) else _SeparateCopies(env, count or 1)


class Copies(Environment):
    """The copies of a run share what belongs to no instance, such as its state of `np.random`."""

    def __init__(self, source: Environment, count: int) -> None:
        self.source, self._views = source, [source] * count
        self._keeps_state_in_engine = source._keeps_state_in_engine

    def _split(self, instance: Any) -> list[Any]:
        """An instance of `source` for each copy."""
        raise NotImplementedError

    def _step_all(self, instance: Any) -> tuple[Callable[[Any], None], bool] | None:
        return None

    def first(self, instance: Any) -> Any:
        """The instance of `source` that stands for them all in an evaluation."""
        return instance

    def share_statistics(self, instance: Any) -> None:
        self.source._share_statistics([instance])

    def template_from(self, template: Template | None) -> Template | None:
        """What makes an instance, given what makes one of `source`."""
        return template

    def _env_factory(self, instances: list[Copy | None] | None) -> training.EnvFactory:
        made = (instances or [None])[0]
        if made is None:
            return self.source._env_factory(instances)
        pairs = zip(self._views, self._split(made.value), strict=True)
        factories = [view._env_factory([made._replace(value=own)]) for view, own in pairs]
        return training.EnvFactory.copies(factories, self._step_all(made.value))

    def _for_run(self, kept: Mapping[str, Any] | None) -> Self:
        each = kept["copies"] if kept else [None] * len(self._views)
        return self._replaced(_views=[self.source._for_run(own) for own in each])

    def _kept_states(self) -> dict[str, Any] | None:
        each = [view._kept_states() for view in self._views]
        return {"copies": each} if any(each) else None

    def _snapshot(self, instance: Any) -> Snapshot:
        return self.source._snapshot(instance)

    def _check_made(self, instance: Any) -> object:
        return self.source._check_made(instance)

    def _shared_error(self) -> Exception:
        return self.source._shared_error()

    def _close(self, instance: Any) -> None:
        self.source._close(instance)

    def _read_statistics(self, instance: Any) -> Statistics:
        return self.source._read_statistics(self.first(instance))

    def _write_statistics(self, instance: Any, learned: Statistics, frozen: bool) -> None:
        self.source._write_statistics(instance, learned, frozen)


class _VectorCopies(Copies):
    """An instance is one vector environment."""

    def _split(self, instance: Any) -> list[Any]:
        return list(instance.copies)

    def _step_all(self, instance: Any) -> tuple[Callable[[Any], None], bool]:
        return instance.step_all, instance.resets_in_next_step


class _SeparateCopies(Copies):
    """An instance is a list of those of `source`."""

    def _split(self, instance: Any) -> list[Any]:
        return list(instance)

    def first(self, instance: Any) -> Any:
        return instance[0]

    def share_statistics(self, instance: Any) -> None:
        self.source._share_statistics(instance)

    def template_from(self, template: Template | None) -> Template | None:
        count = len(self._views)
        if not isinstance(template, Snapshot):
            return template and functools.partial(_several, template, count, self.source._close)
        size = 3.0 * len(template.data) * count
        _core.ensure_memory(size, f"{count:,} copies of the environment", "lower envs")
        made = _several(lambda: template.restore().value, count, self.source._close)
        try:
            return self._snapshot(made)
        finally:
            self._close(made)

    def _snapshot(self, instance: Any) -> Snapshot:
        return Snapshot(instance) if instance[0] is None else self.source._snapshot(instance)

    def _check_made(self, instance: Any) -> object:
        own = [self.source._check_made(each) for each in instance]
        if len(set(map(id, own))) < len(own):
            error = self._shared_error()
            error.add_note(f"Each run of this agent steps {len(own)} copies, unless envs=1.")
            raise error
        return own[0]

    def _close(self, instance: Any) -> None:
        with contextlib.ExitStack() as closing:
            for each in instance:
                closing.callback(self.source._close, each)

    def _write_statistics(self, instance: Any, learned: Statistics, frozen: bool) -> None:
        for each in instance:
            self.source._write_statistics(each, learned, frozen)


def _several(make: Callable[[], Any], count: int, close: Callable[[Any], None]) -> list[Any]:
    made = []
    with contextlib.ExitStack() as on_error:
        for _ in range(count):
            made.append(make())
            on_error.callback(close, made[-1])
        on_error.pop_all()
    return made
