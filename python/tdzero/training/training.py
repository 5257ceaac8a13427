"""Training, and going on with it."""

import copy
from collections.abc import Iterable
from typing import Any

from .._base import checks
from ..agents import Agent
from ..agents.setup import fitted
from ..envs.resolve import as_environment
from ..schedules import steps_or_episodes
from . import statistics
from .batch import EPISODE_CAP, MAX_RUNS, Batch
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
    points: int = 1000,
    record: bool = False,
    snapshots: Iterable[int] | None = None,
    evaluate_every: int | None = None,
    evaluation_episodes: int = 10,
    evaluation_steps: int = 1000,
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
        threads: By default, every core. The result does not depend on it.
        points: The most entries that a curve may have.
        record: Whether to keep every transition too, in `result.transitions`.
        snapshots: When to keep a copy of the values, in the budget's unit, for `result.snapshots`.
        evaluate_every: How often to evaluate `result.policy`, for `result.evaluation`. Neither this
            nor `snapshots` changes what is learned.
        evaluation_episodes: The episodes of each evaluation.
        evaluation_steps: The time limit of those, unless the environment has its own.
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
    threads = checks.threads(threads, len(numbers))
    plan = {
        "seed": checks.seed(seed),
        "evaluation": False,
        "unit": unit,
        "points": checks.count("points", points),
        "record": checks.flag("record", record),
    }
    monitor = None
    if snapshots is not None or evaluate_every is not None:
        monitor = Monitor.of(snapshots, evaluate_every, evaluation_episodes, evaluation_steps)
    setup = fitted(agent, as_environment(env, action_mask))
    inherited = statistics.of_agent(agent)
    batch = Batch.create(setup.env, setup.start, numbers, plan, length, threads, inherited)
    batch.monitor = monitor
    result = Result(setup, batch)
    batch.finish(result, episode_cap, threads, progress)
    return result


def resume(
    result: Result,
    *,
    steps: int | None = None,
    episodes: int | None = None,
    threads: int | None = None,
    episode_cap: int = EPISODE_CAP,
    progress: bool | None = None,
) -> Result:
    """Train each run for so many more `steps` or `episodes`, exactly as if it had never paused.

    With neither, finish the budget of a call that was interrupted. `result` is left as it was.

    Args:
        result: From `train`, from `resume`, or from an exception's `.result`.
        steps: How many more steps each run makes.
        episodes: How many more episodes, in place of `steps`.
        threads: By default, every core. The result does not depend on it.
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
    threads = checks.threads(threads, len(result))
    if any(compiled for _, compiled in result.agent._hooks().values()):
        # The runs hold machine code with the globals of an earlier call. A copy compiles again.
        result = copy.copy(result)
    batch = result._batch.duplicate(result._chosen, unit, length, threads)
    resumed = Result(result._setup, batch)
    batch.finish(resumed, episode_cap, threads, progress)
    return resumed
