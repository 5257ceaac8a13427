"""A set of runs inside the engine, with what is needed to copy and rebuild it."""

import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from functools import cached_property
from typing import Any, Self, TypeVar

from .. import _core
from .._base import checks
from .._base.progress import Progress
from .._base.saved import opened
from .._core import training
from ..environment.base import Environment, Statistics, Template
from ..errors import EpisodeTooLongError, attach_result, explain_divergence
from . import interrupts
from .instances import Instances, Paused
from .monitor import Monitor

EPISODE_CAP = 10_000_000
"""The default cap on an episode's steps."""
MAX_RUNS = 10**9

MakeLearners = Callable[[training.EnvFactory], training.LearnerFactory]
RunUntil = Callable[[int | None], None]
"""Takes the runs to a count in the budget's unit, or with None to the end of the budget."""
Answer = TypeVar("Answer")


class Batch:
    """Runs of one learner in one environment. `numbers` are the keys of their random streams.

    `create` and `reopened` open the runs' copies of the environment, and `playing` closes them.
    Any other batch is closed: it can be read and copied, but not played.
    """

    def __init__(
        self,
        env: Environment,
        runs: training.Runs,
        numbers: Sequence[int],
        plan: dict[str, Any],
        instances: Instances | None = None,
    ) -> None:
        self.env, self.runs, self.instances = env, runs, instances
        self.numbers, self.plan = numbers, plan
        self.paused: list[Paused] | None = None
        self.monitor: Monitor | None = None

    @classmethod
    def create(
        cls,
        env: Environment,
        learners: MakeLearners,
        numbers: range,
        plan: dict[str, Any],
        length: int,
        threads: int,
        statistics: Statistics | None = None,
        template: Template | None = None,
    ) -> Self:
        """Fresh runs with a budget of `length`. `plan` has the seed and what to record."""
        # Refuse an absurd number before copying an environment that many times.
        _core.ensure_memory(2000.0 * len(numbers), f"{len(numbers):,} runs", "lower runs")
        with ExitStack() as on_error:
            instances = Instances(env, plan, numbers, None, statistics, template)
            envs = on_error.enter_context(instances).env_factory
            runs = _new_runs(env, envs, learners, numbers, plan, length, threads)
            on_error.pop_all()
        return cls(env, runs, numbers, plan, instances)

    @classmethod
    def closed(
        cls,
        env: Environment,
        learners: MakeLearners,
        numbers: Sequence[int],
        plan: dict[str, Any],
        length: int = 0,
        threads: int = 1,
    ) -> Self:
        """Fresh runs, for which no environment is made. Unless `numbers` is a range, they are only
        fit to be replaced by saved ones."""
        _core.ensure_memory(2000.0 * len(numbers), f"{len(numbers):,} runs", "lower runs")
        envs = env._env_factory([None] * len(numbers))
        keys = numbers if isinstance(numbers, range) else range(len(numbers))
        return cls(env, _new_runs(env, envs, learners, keys, plan, length, threads), numbers, plan)

    @classmethod
    def restore(
        cls,
        env: Environment,
        learners: MakeLearners,
        numbers: Sequence[int],
        plan: dict[str, Any],
        saved: Iterable[Any],
    ) -> Self:
        """Saved runs."""
        batch = cls.closed(env, learners, numbers, plan)
        for position, run in enumerate(saved):
            batch.runs.read(position, opened(run))
        return batch

    def check_resumable(self, chosen: Sequence[int], hint: str, *, same_env: bool = True) -> None:
        for position, (steps, _, mid_step) in zip(chosen, self.runs.status(chosen), strict=True):
            if mid_step:
                raise ValueError(
                    f"run {self.numbers[position]} was stopped in the middle of step {steps:,}, so"
                    " it cannot go on exactly: train again with init= set to what it learned"
                )
            if same_env and self.paused and (reason := self.paused[position].unresumable):
                raise ValueError(
                    f"this result can be read but not resumed, since its runs changed {self.env!r}"
                    f" and {reason}: train again with {hint}"
                )

    def copy(self, chosen: Sequence[int], threads: int = 1, length: int = 0) -> "Batch":
        """A closed copy of some runs, which must have room to go on for `length`."""
        envs = self.env._env_factory([None] * len(chosen))
        copy = self._holding(self.runs.duplicate(envs, chosen, length, threads), chosen)
        copy.paused = self.paused and [self.paused[position] for position in chosen]
        return copy

    def reopened(self, chosen: Sequence[int], threads: int, length: int = 0) -> "Batch":
        """The same with their environments, as they were when the runs stopped."""
        numbers = [self.numbers[position] for position in chosen]
        paused = self.paused and [self.paused[position] for position in chosen]
        with ExitStack() as on_error:
            instances = on_error.enter_context(Instances(self.env, self.plan, numbers, paused))
            runs = self.runs.duplicate(instances.env_factory, chosen, length, threads)
            copy = self._holding(runs, chosen)
            copy.instances = instances
            on_error.pop_all()
        return copy

    def moved(
        self,
        chosen: Sequence[int],
        env: Environment,
        learners: MakeLearners,
        closed: list[bool] | None,
        threads: int,
        rows: int | None = None,
    ) -> "Batch":
        """A closed copy of some runs in `env`, with learners that are made anew and then loaded.

        `closed` flags the states from which an episode cannot go on. With None, none can.
        `rows` is the number of states, if tables must grow to it.
        """
        fresh = Batch.closed(env, learners, range(len(chosen)), self.plan, 0, threads)
        fresh.runs.take_over(self.runs, chosen, closed, rows, threads)
        copy = self._holding(fresh.runs, chosen)
        copy.env, copy.paused = env, self.paused and [self.paused[run] for run in chosen]
        return copy

    def _holding(self, runs: training.Runs, chosen: Sequence[int]) -> "Batch":
        """A batch of `runs`, which are copies of the chosen ones."""
        copy = Batch(self.env, runs, [self.numbers[position] for position in chosen], self.plan)
        is_whole = len(chosen) == len(self.numbers)
        copy.monitor = self.monitor and self.monitor.copy(None if is_whole else copy.numbers)
        return copy

    def replace_runs(self, first: int, later: "Batch") -> None:
        """Take the runs of a copy that has been played since, from position `first` on."""
        self.runs.swap(first, later.runs)
        if later.paused:
            self.paused = self.paused or [Paused()] * len(self.numbers)
            self.paused[first : first + len(later.paused)] = later.paused
        if self.monitor and later.monitor:
            self.monitor.merge(later.monitor)

    def lend(self, borrower: Callable[["Batch"], Answer]) -> Answer:
        """Show the runs as they stand to the user's code. They are copied only if it keeps them."""
        lent = _Lent(self)
        alive = weakref.ref(lent)
        try:
            with self.instances.suspended() if self.instances else nullcontext():
                return borrower(lent)
        finally:
            del lent
            if (kept := alive()) is not None:
                kept.detach()

    def statistics(self, position: int) -> Statistics:
        """What the wrappers of a run's environment have learned."""
        if self.instances is not None:
            return self.instances.statistics(position)
        return self.paused[position].statistics if self.paused else {}

    def reached(self, unit: str | None = None) -> list[int]:
        """How far each run has come, by default in the unit of its curves."""
        column = ("steps", "episodes").index(unit or self.plan["unit"])
        return [status[column] for status in self.runs.status(range(len(self.numbers)))]

    def finish(self, result: Any, cap: object, threads: int, show: bool | None) -> None:
        """Run to the end of the budget. Any exception carries `result`, the work done so far."""
        assert self.instances is not None
        with self.instances:
            cap, (unit, total) = checks.count("episode_cap", cap), self.runs.remaining()
            with Progress(total, unit, show) as bar, self.playing(result, cap, threads, bar) as run:
                run(None)

    @contextmanager
    def playing(
        self, result: Any, cap: int, threads: int, progress: Callable[[int], None]
    ) -> Iterator[RunUntil]:
        """Lets the runs be played in stages. Any exception carries `result`, as in `finish`."""
        total = self.runs.remaining()[1]

        def advance(pause: int | None) -> None:
            before = total - self.runs.remaining()[1]

            def report(done: int) -> None:
                check_interrupt()
                progress(before + done)

            report(0)
            self.runs.finish(cap, threads, report, pause)

        def run_until(pause: int | None) -> None:
            for at in self.monitor.checkpoints(min(self.reached())) if self.monitor else ():
                if pause is not None and at > pause:
                    break
                advance(at)
                self._record(at, result)
                if self.runs.remaining()[1] == 0 and at >= max(self.reached()):
                    break
            advance(pause)

        try:
            with ExitStack() as stack:
                stack.callback(self._pause)
                check_interrupt = stack.enter_context(interrupts.deferred(self.runs.calls_python))
                yield run_until
        except BaseException as error:
            self._explain(error, cap)
            setup = getattr(result, "_setup", None)
            if setup and isinstance(error, Exception) and hasattr(setup.agent, "_explain"):
                setup.agent._explain(error, setup)
            attach_result(error, result)
            raise

    def _pause(self) -> None:
        """Close the environments, and keep what is needed to resume them."""
        instances, self.instances = self.instances, None
        assert instances is not None
        with instances:
            if instances and not self.plan["evaluation"]:
                lost = Paused(unresumable="the copying of it was interrupted")
                self.paused = [replace(lost, states=x._kept_states()) for x in instances.views]
                self.paused = instances.pause()

    def _record(self, at: int, result: Any) -> None:
        """Take the snapshot and the evaluation that are due from each run that stands at `at`."""
        monitor = self.monitor
        assert monitor is not None
        there = {self.numbers[run]: run for run, now in enumerate(self.reached()) if now == at}

        def lacking(taken: dict[int, dict[int, Any]]) -> dict[int, int]:
            return {number: run for number, run in there.items() if number not in taken.get(at, ())}

        if monitor.takes_snapshot_at(at) and (due := lacking(monitor.snapshots)):
            monitor.add("snapshots", at, {n: self._snapshot(run) for n, run in due.items()})
        if monitor.evaluates_at(at) and (due := lacking(monitor.returns)):
            result._evaluator(at, {number: result[run] for number, run in due.items()})

    def _snapshot(self, position: int) -> tuple[Any, ...]:
        return *self.runs.snapshot(position), *filter(None, [self.statistics(position)])

    def _explain(self, error: BaseException, cap: int) -> None:
        position = self.runs.culprit
        if position is None or not isinstance(error, Exception):
            return
        run, step = self.numbers[position], self.runs.status([position])[0][0]
        if isinstance(error, EpisodeTooLongError):
            error.run, error.step = run, step
            fix = "give the environment a time limit, train by steps="
            if self.plan["evaluation"]:
                fix = "the policy may be going in circles, so give time_limit="
            error.args = (
                f"an episode of run {run} had not ended after {cap:,} steps, and may never: {fix},"
                " or raise episode_cap",
            )
        elif not explain_divergence(error, run, step):
            told = " ".join([str(error), *getattr(error, "__notes__", ())])
            when = "" if "at step " in told else f", after {step:,} step{'s' * (step != 1)}"
            error.add_note(f"This happened in run {run}{when}.")


class _Lent(Batch):
    """Shares the runs of a batch that is being played, until `detach`."""

    def __init__(self, batch: Batch) -> None:
        vars(self).update(vars(batch))
        if batch.instances:
            del self.paused

    @cached_property
    def paused(self) -> list[Paused] | None:  # type: ignore[override]
        """Environments are slow to copy, and most callbacks never need that."""
        assert self.instances is not None
        return self.instances.pause()

    def detach(self) -> None:
        vars(self).update(vars(self.copy(range(len(self.numbers)))))


def _new_runs(
    env: Environment,
    envs: training.EnvFactory,
    learners: MakeLearners,
    numbers: range,
    plan: dict[str, Any],
    length: int,
    threads: int,
) -> training.Runs:
    sizes = {"first_run": numbers[0], "runs": len(numbers), "dimensions": env._dimensions}
    sizes["action_size"] = env._action_size
    runs = training.Runs(envs, learners(envs), plan | sizes, length, threads)
    runs.allow(plan["unit"], length)
    return runs
