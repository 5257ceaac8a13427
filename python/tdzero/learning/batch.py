"""A set of runs inside the engine, with what is needed to copy and rebuild it."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Self

from .. import _checks, _core
from .._core import learn
from .._progress import Progress
from ..environment import Environment
from ..errors import EpisodeTooLongError, explain_divergence
from . import interrupts

if TYPE_CHECKING:
    from .watch import Watch

EPISODE_CAP = 10_000_000
"""The default cap on an episode's steps."""
MOST_RUNS = 10**9


class Batch:
    """Runs of one learner in one environment. `numbers` are the keys of their random streams."""

    def __init__(
        self,
        env: Environment,
        runs: learn.Runs,
        instances: list[Any] | None,
        numbers: Sequence[int],
        plan: dict[str, Any],
    ) -> None:
        self.env, self.runs, self.instances = env, runs, instances
        self.numbers, self.plan = numbers, plan
        self.watch: Watch | None = None

    @classmethod
    def begin(
        cls,
        env: Environment,
        start: Callable[[learn.World], learn.Start],
        numbers: range,
        plan: dict[str, Any],
        length: int,
        threads: int,
        instances: list[Any] | None = None,
    ) -> Self:
        """Fresh runs with a budget of `length`. `plan` is what the engine's `Plan` lacks."""
        if instances is None:
            # Refuse an absurd number before copying an environment that many times.
            _core.ensure_memory(2000.0 * len(numbers), f"{len(numbers):,} runs", "lower runs")
            instances = env._instances(len(numbers))
        world = env._world(instances)
        sizes = {"first_run": numbers[0], "runs": len(numbers), "dimensions": env._dimensions}
        runs = learn.Runs(world, start(world), plan | sizes, length, threads)
        runs.allow(plan["unit"], length)
        return cls(env, runs, instances, numbers, plan)

    def duplicate(self, chosen: Sequence[int], length: int, threads: int) -> "Batch":
        """Copies of some runs, to go on for about `length` more."""
        for position, (steps, _, broken) in zip(chosen, self.runs.status(chosen), strict=True):
            if broken:
                raise ValueError(
                    f"run {self.numbers[position]} was stopped in the middle of step {steps:,}, so"
                    " it cannot go on exactly: train again with init= set to its q"
                )
        instances = self.instances and self.env._continued([self.instances[i] for i in chosen])
        runs = self.runs.duplicate(self.env._world(instances), chosen, length, threads)
        twin = Batch(self.env, runs, instances, [self.numbers[i] for i in chosen], self.plan)
        twin.watch = self.watch and self.watch.of_runs(twin.numbers)
        return twin

    def reached(self) -> list[int]:
        """How far each run has come, in the unit of its curves."""
        column = ("steps", "episodes").index(self.plan["unit"])
        return [status[column] for status in self.runs.status(range(len(self.numbers)))]

    def finish(self, result: Any, cap: object, threads: int, show: bool | None) -> None:
        """Spend the budget. Whatever stops it early carries `result`, the work done so far."""
        cap = _checks.count("episode_cap", cap)
        unit, total = self.runs.remaining()
        progress = Progress(total, unit, show)
        if self.watch:
            if unit != (own := self.plan["unit"]):
                raise ValueError(f"its snapshots and evaluations go by {own}, so resume by those")
            self.watch.ensure_room(self, total)

        def play(pause: int | None) -> None:
            before = total - self.runs.remaining()[1]

            def report(done: int) -> None:
                check_interrupt()
                progress(before + done)

            report(0)
            self.runs.finish(cap, threads, report, pause)

        try:
            with progress, interrupts.deferred(self.runs.calls_python) as check_interrupt:
                if self.watch:
                    for stop in self.watch.stops(min(self.reached())):
                        play(stop)
                        self.watch.note(stop, self, result._trial)
                        if self.runs.remaining()[1] == 0 and stop >= max(self.reached()):
                            break
                play(None)
        except BaseException as error:
            self._explain(error, cap)
            problem = getattr(result, "_problem", None)
            if problem and isinstance(error, Exception) and hasattr(problem.agent, "_explain"):
                problem.agent._explain(error, problem)
            vars(error)["result"] = result
            error.add_note("The work done so far is in this exception's .result.")
            raise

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
