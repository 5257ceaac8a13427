"""A set of runs inside the engine, with what is needed to copy and rebuild it."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from typing import Any, Self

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


class Batch:
    """Runs of one learner in one environment. `numbers` are the keys of their random streams.

    `create` and `duplicate` open the runs' copies of the environment, and `finish` closes them.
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
    def restore(
        cls,
        env: Environment,
        learners: MakeLearners,
        numbers: Sequence[int],
        plan: dict[str, Any],
        saved: Iterable[Any],
    ) -> Self:
        """Saved runs, to be read or duplicated. No environment is made for them."""
        envs = env._env_factory([None] * len(numbers))
        runs = _new_runs(env, envs, learners, range(len(numbers)), plan, 0, 1)
        for position, run in enumerate(saved):
            runs.read(position, opened(run))
        return cls(env, runs, numbers, plan)

    def duplicate(
        self, chosen: Sequence[int], unit: str | None, length: int, threads: int
    ) -> "Batch":
        """Copies of some runs, with a budget of `length` more. Without a unit they keep theirs."""
        numbers = [self.numbers[position] for position in chosen]
        for number, (steps, _, mid_step) in zip(numbers, self.runs.status(chosen), strict=True):
            if mid_step:
                raise ValueError(
                    f"run {number} was stopped in the middle of step {steps:,}, so"
                    " it cannot go on exactly: train again with init= set to its q"
                )
        paused = self.paused and [self.paused[position] for position in chosen]
        for reason in filter(None, (run.unresumable for run in paused or ())):
            raise ValueError(
                f"this result can be read but not resumed, since its runs changed {self.env!r} and"
                f" {reason}: train again with init=result.q"
            )
        with ExitStack() as on_error:
            instances = on_error.enter_context(Instances(self.env, self.plan, numbers, paused))
            runs = self.runs.duplicate(instances.env_factory, chosen, length, threads)
            if unit is not None:
                runs.allow(unit, length)
            elif runs.remaining()[1] == 0:
                raise TypeError("this result has spent its budget: give steps= or episodes=")
            copy = Batch(self.env, runs, numbers, self.plan, instances)
            copy.monitor = self.monitor and self.monitor.of_runs(numbers)
            on_error.pop_all()
        return copy

    def statistics(self, position: int) -> Statistics:
        """What the wrappers of a run's environment have learned."""
        if self.instances is not None:
            return self.instances.statistics(position)
        return self.paused[position].statistics if self.paused else {}

    def reached(self) -> list[int]:
        """How far each run has come, in the unit of its curves."""
        column = ("steps", "episodes").index(self.plan["unit"])
        return [status[column] for status in self.runs.status(range(len(self.numbers)))]

    def finish(self, result: Any, cap: object, threads: int, show: bool | None) -> None:
        """Run to the end of the budget. Any exception carries `result`, the work done so far."""
        assert self.instances is not None
        with self.instances:
            self._run(result, checks.count("episode_cap", cap), threads, show)

    def _pause(self) -> None:
        """Close the environments, and keep what is needed to resume them."""
        instances, self.instances = self.instances, None
        assert instances is not None
        with instances:
            if instances and not self.plan["evaluation"]:
                lost = Paused(unresumable="the copying of it was interrupted")
                self.paused = [lost] * len(instances)
                self.paused = instances.pause()

    def _run(self, result: Any, cap: int, threads: int, show: bool | None) -> None:
        unit, total = self.runs.remaining()
        progress = Progress(total, unit, show)
        if self.monitor:
            if unit != (own := self.plan["unit"]):
                raise ValueError(f"its snapshots and evaluations go by {own}, so resume by those")
            self.monitor.ensure_memory(self.runs, len(self.numbers), total)

        def run_until(pause: int | None) -> None:
            before = total - self.runs.remaining()[1]

            def report(done: int) -> None:
                check_interrupt()
                progress(before + done)

            report(0)
            self.runs.finish(cap, threads, report, pause)

        try:
            with ExitStack() as stack:
                stack.callback(self._pause)
                stack.enter_context(progress)
                check_interrupt = stack.enter_context(interrupts.deferred(self.runs.calls_python))
                if self.monitor:
                    for at in self.monitor.checkpoints(min(self.reached())):
                        run_until(at)
                        self._record(self.monitor, at, result._evaluate)
                        if self.runs.remaining()[1] == 0 and at >= max(self.reached()):
                            break
                run_until(None)
        except BaseException as error:
            self._explain(error, cap)
            setup = getattr(result, "_setup", None)
            if setup and isinstance(error, Exception) and hasattr(setup.agent, "_explain"):
                setup.agent._explain(error, setup)
            attach_result(error, result)
            raise

    def _record(self, monitor: Monitor, at: int, evaluate: Callable[[int], float]) -> None:
        """Take the snapshot and the evaluation that are due from each run that stands at `at`."""
        for position, (number, reached) in enumerate(
            zip(self.numbers, self.reached(), strict=True)
        ):
            if reached != at:
                continue
            if at in monitor.snapshot_at:
                statistics = filter(None, [self.statistics(position)])
                taken = *self.runs.snapshot(position), *statistics
                monitor.snapshots.setdefault(at, {})[number] = taken
            if monitor.evaluates_at(at) and number not in monitor.returns.setdefault(at, {}):
                monitor.returns[at][number] = evaluate(position)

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
            error.add_note(f"This happened in run {run}, after {step:,} steps.")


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
    runs = training.Runs(envs, learners(envs), plan | sizes, length, threads)
    runs.allow(plan["unit"], length)
    return runs
