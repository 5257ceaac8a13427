"""Training, and going on with it."""

import contextlib
import functools
from collections.abc import Callable, Iterable
from typing import Any

from .._base import checks
from .._base.progress import Progress
from ..agents import Agent
from ..agents.setup import Setup, fitted, seen_by
from ..environment import Environment
from ..envs.resolve import as_environment
from ..models import MDP
from ..schedules import steps_or_episodes
from . import statistics
from .batch import EPISODE_CAP, MAX_RUNS, Batch
from .callback import Callback
from .instances import Paused
from .monitor import Monitor
from .result import Result


def train(
    agent: Agent,
    env: Any,
    *,
    steps: int | None = None,
    episodes: int | None = None,
    runs: int = 1,
    seed: int | None = None,
    threads: int | None = None,
    executor: Any = None,
    points: int = 1000,
    record: bool = False,
    snapshots: Iterable[int] | None = None,
    evaluate_every: int | None = None,
    evaluation_episodes: int = 10,
    evaluation_steps: int = 1000,
    evaluate_on: Any = None,
    evaluate_exactly: bool | None = None,
    callback: Callable[[Result], object] | None = None,
    callback_every: int | None = None,
    state: Callable[[Any], Any] | None = None,
    action_mask: bool | None = None,
    episode_cap: int = EPISODE_CAP,
    progress: bool | None = None,
) -> Result:
    """Train an agent for so many `steps` or `episodes`.

    Any exception that stops training, Ctrl-C included, has the work so far in its `.result`.

    Args:
        agent: The algorithm and its settings, such as `td.QLearning(alpha=0.5)`.
        env: A tdzero or Gymnasium environment, a Gymnasium id, or a function that makes one.
        steps: The budget of each run, in steps.
        episodes: The budget in episodes. Give either this or `steps`.
        runs: How many independent runs to make. Run i is the same however many there are.
        seed: Decides everything. With None, `result.seed` records the one that was drawn.
        threads: By default every core, or with an executor one for each worker. The result does
            not depend on it.
        executor: A `concurrent.futures.Executor` or a Dask client, to share the runs among. The
            result does not depend on it.
        points: The most entries that a curve may have.
        record: Whether to keep every transition too, in `result.transitions`.
        snapshots: When to keep a copy of the values, in the budget's unit, for `result.snapshots`.
        evaluate_every: How often to evaluate `result.policy`, for `result.evaluation`. Neither this
            nor `snapshots` changes what is learned.
        evaluation_episodes: The episodes of each evaluation.
        evaluation_steps: The time limit of those, unless the environment has its own.
        evaluate_on: Another environment to evaluate on, in any form that `env` takes.
        evaluate_exactly: Whether each evaluation on a finite model also records `gap` and
            `value_error`. By default it does, unless the model has over 100,000 outcomes.
        callback: `callback(result)` is shown the result so far, and stops training by returning
            True. It changes nothing that is learned.
        callback_every: How often to call it, in the budget's unit. By default at each evaluation,
            or without those after each hundredth of the budget.
        state: A function from an observation to the state that the agent learns from: a key for a
            table that grows, or a point if the agent has features or a network.
        action_mask: Whether to obey a Gymnasium environment's `info["action_mask"]` and
            `action_masks()`. By default they are, except for Taxi's, which is only advice.
        episode_cap: With `episodes=`, an episode of more steps raises `EpisodeTooLongError`.
        progress: Whether a long call draws a bar. By default it does in terminals and notebooks.

    Returns:
        The learning curves of every run, with its values and policy.

    Example:
        >>> result = td.train(td.QLearning(), td.envs.CliffWalking(), episodes=500, runs=8, seed=0)
        >>> result.returns.shape
        (8, 500)
        >>> td.rollout(result.env, result[0].policy).returns
        array([-13.])
    """
    unit, length = steps_or_episodes(steps, episodes, least=0)
    numbers = range(checks.count("runs", runs, 1, MAX_RUNS))
    tasks = len(numbers) * getattr(agent, "_threads_per_run", 1)
    call = _Call(tasks, threads, executor, callback, callback_every, episode_cap, progress)
    plan = {
        "seed": checks.seed(seed),
        "evaluation": False,
        "unit": unit,
        "points": checks.count("points", points),
        "record": checks.flag("record", record),
    }
    monitor = None
    if any(x is not None for x in (snapshots, evaluate_every, evaluate_exactly)):
        evaluating = evaluate_every, evaluation_episodes, evaluation_steps, evaluate_exactly
        monitor = Monitor.of(snapshots, *evaluating)
    setup = fitted(agent, as_environment(env, action_mask, state=state))
    if setup.copies:
        plan["copies"] = setup.copies
    _set_evaluation(monitor, setup, evaluate_on, action_mask)
    inherited, sizes = statistics.of_agent(agent), (length, call.threads)
    if executor is None:
        batch = Batch.create(setup.env, setup.start, numbers, plan, *sizes, inherited)
    else:
        batch = Batch.closed(setup.env, setup.start, numbers, plan, *sizes)
        if inherited and setup.env._template() is not None:
            batch.paused = [Paused(statistics=inherited)] * len(numbers)
    batch.monitor = monitor
    with batch.instances or contextlib.nullcontext():
        return call.finish(Result(setup, batch))


def resume(
    result: Result,
    *,
    steps: int | None = None,
    episodes: int | None = None,
    env: Any = None,
    threads: int | None = None,
    executor: Any = None,
    evaluate_on: Any = None,
    callback: Callable[[Result], object] | None = None,
    callback_every: int | None = None,
    action_mask: bool | None = None,
    episode_cap: int = EPISODE_CAP,
    progress: bool | None = None,
) -> Result:
    """Train each run for so many more `steps` or `episodes`, exactly as if it had never paused.

    With neither, finish the budget of a call that was interrupted. `result` is left as it was.

    Args:
        result: From `train`, from `resume`, or from an exception's `.result`.
        steps: How many more steps each run makes.
        episodes: How many more episodes, in place of `steps`.
        env: A changed environment to go on in, with the same states and actions, or a maze with
            other walls. The agent keeps all that it has learned, and is not told.
        threads: By default every core, or with an executor one for each worker. The result does
            not depend on it.
        executor: A `concurrent.futures.Executor` or a Dask client, to share the runs among. The
            result does not depend on it.
        evaluate_on: Where to make the evaluations from here on, as in `train`.
        callback: As in `train`. That of an earlier call is not kept.
        callback_every: How often to call it, counted from the start of training.
        action_mask: As in `train`, for `env` and `evaluate_on`.
        episode_cap: With `episodes=`, an episode of more steps raises `EpisodeTooLongError`.
        progress: Whether a long call draws a bar. By default it does in terminals and notebooks.

    Returns:
        A new result, whose curves cover the earlier training too.

    Example:
        >>> result = td.train(td.QLearning(), td.envs.RandomWalk(), steps=100, seed=0)
        >>> td.resume(result, steps=50).steps
        array([150])
    """
    if not isinstance(result, Result):
        raise TypeError(f"result must come from td.train, not be {checks.describe(result)}")
    finishing = steps is None and episodes is None
    unit, length = (None, 0) if finishing else steps_or_episodes(steps, episodes, least=0)
    tasks = len(result) * getattr(result.agent, "_threads_per_run", 1)
    call = _Call(tasks, threads, executor, callback, callback_every, episode_cap, progress)
    if action_mask is not None and env is None and evaluate_on is None:
        raise TypeError(
            "action_mask is about a new env= or evaluate_on=: give one, or leave it out"
        )
    result._batch.check_resumable(result._chosen, result._setup.init_hint, same_env=env is None)
    if env is not None:
        changed = as_environment(env, action_mask, state=result.env._state_function())
        result = _moved(result, changed, call.threads)
    elif _keeps_old_globals(result._setup):
        setup = result._setup
        result = Result(
            setup, result._batch.moved(result._chosen, setup.env, setup.start, [], call.threads)
        )
    copied = result._batch.reopened if executor is None else result._batch.copy
    batch = copied(result._chosen, call.threads, length)
    with batch.instances or contextlib.nullcontext():
        if unit is not None:
            batch.runs.allow(unit, length)
        elif batch.runs.remaining()[1] == 0:
            raise TypeError("this result has spent its budget: give steps= or episodes=")
        _set_evaluation(batch.monitor, result._setup, evaluate_on, action_mask)
        return call.finish(Result(result._setup, batch))


def _keeps_old_globals(setup: Setup) -> bool:
    """Whether learners hold machine code, or stored features, from a user's function as it was."""
    parts = () if setup.features is None else setup.features._parts
    is_compiled = any(compiled for _, compiled in setup.agent._hooks().values())
    return is_compiled or any(hasattr(part, "function") for part in parts)


class _Call:
    """The checked arguments that say how runs are played."""

    def __init__(
        self,
        tasks: int,
        threads: object,
        executor: Any,
        callback: Any,
        callback_every: object,
        cap: object,
        progress: object,
    ) -> None:
        self._playing_on: Any = None
        if executor is not None:
            # Executors are slow to import.
            from .distributing import playing_on
            from .workers import checked_executor

            self._playing_on = functools.partial(playing_on, checked_executor(executor))
            threads = 1 if threads is None else threads
        self.threads, self._cap = checks.threads(threads, tasks), checks.count("episode_cap", cap)
        self._callback = Callback.of(callback, callback_every)
        self._show = None if progress is None else checks.flag("progress", progress)

    def finish(self, result: Result) -> Result:
        batch = result._batch
        unit, total = batch.runs.remaining()
        if batch.monitor:
            if unit != result.unit:
                raise ValueError(
                    f"its snapshots and evaluations go by {result.unit}, so resume by those"
                )
            batch.monitor.ensure_memory(batch.runs, len(result), total)
        playing = self._playing_on or batch.playing
        with (
            Progress(total, unit, self._show) as bar,
            playing(result, self._cap, self.threads, bar) as run_until,
        ):
            if not (self._callback and self._callback.stops(result, run_until)):
                run_until(None)
        return result


def _moved(result: Result, env: Environment, threads: int) -> Result:
    """A copy of the runs in a changed environment. Its wrappers start from the old ones'."""
    from .changing import changed_setup, closed_states

    setup = changed_setup(result._setup, env)
    closed = closed_states(result.env, setup.env)
    rows = setup.rows if setup.rows > result._setup.rows else None
    batch = result._batch.moved(result._chosen, setup.env, setup.start, closed, threads, rows)
    kept = batch.paused if setup.env._template() is not None else None
    batch.paused = kept and [Paused(statistics=run.statistics, states=run.states) for run in kept]
    if batch.monitor:
        batch.monitor.refusals.clear()
    batch.plan = batch.plan | {"changed_at": Result(setup, batch)._totals()}
    return Result(setup, batch)


def _set_evaluation(monitor: Monitor | None, setup: Setup, given: Any, masked: bool | None) -> None:
    """Have the monitor evaluate on the environment `given`, if any, and check that it can."""
    if monitor is None or monitor.evaluate_every is None:
        if given is not None or (monitor and monitor.evaluate_exactly is not None):
            name = "evaluate_exactly" if given is None else "evaluate_on"
            raise TypeError(f"{name} needs evaluations: train with evaluate_every= too")
        return
    if given is not None:
        from .changing import check_spaces

        env = seen_by(setup.agent, as_environment(given, masked, state=setup.env._state_function()))
        check_spaces("evaluate_on", env, setup.env)
        if setup.features is None and not setup.env._grows and env.states != setup.env.states:
            known = set(setup.env.states or ())
            for state in (state for state in env.states or () if state not in known):
                raise ValueError(
                    f"evaluate_on has the state {state!r}, which {setup.env!r} lacks, so the agent"
                    " has no values for it: give both environments the same states="
                )
        monitor.evaluation_env, monitor.lost_env = env, None
        monitor.refusals.clear()
    if monitor.lost_env is not None:
        raise ValueError(
            f"a file cannot keep the code of {monitor.lost_env}, on which these runs are evaluated:"
            " pass it again, as in td.resume(result, evaluate_on=env)"
        )
    if monitor.evaluate_exactly and not isinstance(env := monitor.evaluation_env or setup.env, MDP):
        raise ValueError(
            f"evaluate_exactly needs a finite model, and {env!r} has none: leave it out"
        )
