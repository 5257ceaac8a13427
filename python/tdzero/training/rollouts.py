"""Playing a policy without learning."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from .. import _core
from .._base import checks
from .._base.checks import Booleans, Floats, Integers
from .._base.copies.snapshot import ObjectGraph, Snapshot, UncopyableError
from .._base.description import description
from .._base.growing import GrowingLabels
from .._base.saved import Saved, name_of, publish
from .._core import training
from ..agents import Agent
from ..agents.setup import Setup, fitted
from ..environment.base import Environment, Statistics, Template
from ..envs.mapped import Mapped, seen_as_keys, seen_as_points
from ..envs.resolve import as_environment
from ..models import POMDP
from ..policies import FirstBest, Policy, ValuePolicy
from ..policies.picking import horizon_of, picker, playable
from ..values import LinearQ, QTable
from ..values.growing import GrowingQ
from . import statistics as carried
from .batch import EPISODE_CAP, Batch, MakeLearners
from .instances import Prebuilt
from .transitions import Transitions

_EPISODE_BYTES = 90.0
"""The engine's record of an episode, and its entries in the arrays."""


class Rollout(Saved):
    """The episodes that a policy played. Each array has one entry an episode."""

    _saved_as: ClassVar = {"_columns": "columns"}

    returns: Floats
    """The undiscounted sum of the rewards."""
    lengths: Integers
    terminated: Booleans
    """Whether the task ended, rather than the time."""

    def __init__(self, env: Environment, seed: int) -> None:
        self.env, self.seed, self.native = env, seed, env._native

    def _read(self, runs: training.Runs) -> None:
        self.returns = runs.curves("returns", [0])
        self.lengths = runs.curves("lengths", [0]).astype(np.int64)
        self.terminated = runs.curves("terminated", [0]).astype(np.bool_)
        self._columns = runs.log(0)

    @cached_property
    def transitions(self) -> Transitions:
        """Every step, if it was played with `record=True`."""
        return Transitions(self.env, self._columns)

    def __repr__(self) -> str:
        mean = f", mean return {self.returns.mean():.4g}" if len(self.returns) else ""
        return f"<Rollout of {len(self.returns):,} episodes{mean}>"


def rollout(
    env: Any,
    policy: Any,
    *,
    episodes: int = 1,
    time_limit: int | None = None,
    seed: int | None = None,
    record: bool = False,
    action_mask: bool | None = None,
    state: Callable[[Any], Any] | None = None,
    episode_cap: int = EPISODE_CAP,
    progress: bool | None = None,
) -> Rollout:
    """Play whole episodes with a policy, and learn nothing.

    A learned policy is played through the statistics that its wrappers, such as
    `NormalizeObservation`, learned in training. They stay frozen.

    Args:
        env: A tdzero or Gymnasium environment, a Gymnasium id, or a function that makes one. Or a
            `POMDP`, which needs a `time_limit` and a policy that is a function of the belief.
        policy: `result.policy`, a function from state to action, or any other form that
            `evaluate` takes. One that reads `env` reads the copy that is stepped. A plan with a
            horizon is truncated there.
        episodes: How many to play.
        time_limit: The steps after which each is truncated, unless the environment does so sooner.
        seed: Decides everything. With None, the result records the one that was drawn.
        record: Whether to keep every step too, in the result's `transitions`.
        action_mask: Whether to obey a Gymnasium environment's mask, as in `train`.
        state: A function from an observation to what the policy is given, as in `train`. By
            default it is the one that the policy was learned through, if any.
        episode_cap: An episode of more steps raises `EpisodeTooLongError`.
        progress: Whether a long call draws a bar. By default it does in terminals and notebooks.

    Returns:
        The return, length and ending of each episode.

    Example:
        >>> cliff = td.envs.CliffWalking()
        >>> td.rollout(cliff, td.solve(cliff, 1.0).policy, episodes=2).lengths
        array([13, 13])
    """
    episodes, seed = checks.count("episodes", episodes), checks.seed(seed)
    record = checks.flag("record", record)
    if isinstance(env, POMDP):
        if state is not None:
            raise TypeError("the policy of a POMDP is given the belief: leave out state")
        # Imported on use: it loads all of `planning`, which would slow every script's start.
        from . import hidden

        played = Rollout(hidden.observed(env, time_limit), seed)
        hidden.play(played, env, policy, episodes, record, progress)
        return played
    reached = ObjectGraph(policy) if callable(policy) else None
    original = env._functions() if hasattr(env, "_functions") else env
    reads_env = reached is not None and reached.reads_state_of(original)
    if state is None and getattr(env, "_mapping", None) != "function":
        state = _learned_through(policy)
    env = as_environment(env, action_mask, native=not reads_env, state=state)
    if time_limit is not None:
        env = limited(env, checks.count("time_limit", time_limit))
    env = _as_seen_by(policy, env, record)
    learned = carried.carried_by([policy, *(reached.shared if reached else ())])
    _check_normalisation(env, learned)
    template = None
    if reads_env and not callable(original) and isinstance(env._template(), Snapshot):
        template, policy = _copied_together(env, original, policy)
    if horizon := horizon_of(policy):
        env = limited(env, horizon)
    policy = playable(policy, env)
    return play(env, policy, episodes, seed, 0, record, episode_cap, progress, learned, template)


def _mapping_of(policy: Any) -> str | None:
    learned = policy.q if isinstance(policy, ValuePolicy) and not horizon_of(policy) else policy
    return getattr(learned, "_mapping", None)


def _learned_through(policy: Any) -> Any:
    """The `state=` of a policy's training. Without it, every observation would be a new state."""
    if _mapping_of(policy) != "function":
        return None
    if (state := getattr(getattr(policy, "_env", None), "_state", None)) is None:
        raise ValueError("the policy was learned through state=: give rollout that function too")
    return state


def _as_seen_by(policy: Any, env: Environment, record: bool) -> Environment:
    """The environment with the kind of states that the policy takes."""
    if _mapping_of(policy) == "flat":
        env = env._unlisted()
    if isinstance(policy, ValuePolicy) and not horizon_of(policy) and policy.q.states is None:
        features = getattr(policy.q, "features", None)
        return seen_as_points(env, getattr(features, "dimensions", None))
    is_learned = hasattr(policy, "_player")
    if is_learned and policy._dimensions is not None:
        return seen_as_points(env, policy._dimensions)
    if env._is_raw and not record:
        # A function takes observations as they are, whatever they hold.
        env = Mapped(env, None)._replaced(_is_continuous=False)
    env = seen_as_keys(env)
    asks_only = env._mapping and not (record or is_learned or isinstance(policy, ValuePolicy))
    return env._replaced(_numbers_states=False) if asks_only else env


def _copied_together(env: Environment, original: Any, policy: Any) -> tuple[Template, Any]:
    """A copy of the environment, and a policy that reads that copy in place of the original."""
    held = (original, env._state) if getattr(env, "_together", None) else original
    try:
        instance, policy = env._snapshot((held, policy)).restore().value
    except UncopyableError as error:
        raise TypeError(
            f"the policy reads the environment, so it must be copied along with it ({error}):"
            " let it decide from its state alone"
        ) from error
    return Prebuilt(instance), policy


def _check_normalisation(env: Environment, learned: Statistics) -> None:
    if any(path[0] == "NormalizeObservation" for path in learned) and not env._is_wrapped:
        raise ValueError(
            f"the policy was learned through NormalizeObservation, but {env!r} has no such wrapper:"
            " play it on the environment that it was trained on, such as result.env"
        )


def limited(env: Environment, steps: int) -> Environment:
    """The environment with episodes of at most so many steps."""
    return env._replaced(time_limit=min(steps, env.time_limit or steps))


def play(
    env: Environment,
    policy: Callable[[Any], Any],
    episodes: int,
    seed: int,
    run: int,
    record: bool = False,
    episode_cap: int = checks.LARGEST_COUNT,
    progress: bool | None = False,
    statistics: Statistics | None = None,
    template: Template | None = None,
) -> Rollout:
    """A rollout whose random streams follow from `seed` and `run`, apart from those of training."""
    _core.ensure_memory(_EPISODE_BYTES * episodes, f"{episodes:,} episodes", "lower episodes")
    plan = {
        "seed": seed,
        "evaluation": True,
        "unit": "episodes",
        "points": episodes,
        "record": record,
    }
    env, learners = _learners(policy, env, seed, run)
    batch = Batch.create(
        env, learners, range(run, run + 1), plan, episodes, 1, statistics, template
    )
    played = Rollout(env, seed)
    instances = batch.instances
    try:
        batch.finish(played, episode_cap, 1, progress)
    finally:
        played._read(batch.runs)
        if record and instances is not None and env._numbers_in_python:
            played.env = env._with_states(GrowingLabels(instances.views[0].states or ()))
    return played


@description
class _FixedPolicy(Agent):
    """Applies a rule to the values in `init`, and learns nothing."""

    rule: Policy = FirstBest()

    def _spec(self, setup: Any) -> Any:
        return {"Fixed": {"policy": self.rule._spec()}}


def _learners(
    policy: Any, env: Environment, seed: int, run: int
) -> tuple[Environment, MakeLearners]:
    """The environment to step, and the policy as a learner for the engine: its values where
    possible, or else a callback."""
    if hasattr(policy, "_player") and (native := policy._player(env)) is not None:
        return env, native
    if isinstance(policy, ValuePolicy) and not horizon_of(policy) and _runs_natively(policy, env):
        q: Any = policy.q
        features = q.features if isinstance(q, LinearQ) else None
        values = checks.bounded("the policy's values", q.values if features is None else q.weights)
        if env._grows:
            setup = fitted(_FixedPolicy(policy.rule, init=q), env)
            return setup.env, setup.start
        init = -values if q.minimize else values
        agent = _FixedPolicy(policy.rule, features=features, init=init, scale_alpha=False)
        return env, Setup(agent, env).start
    pick = picker(policy, env, np.random.default_rng([seed, run]))

    def start(envs: training.EnvFactory) -> training.LearnerFactory:
        if (label := envs.labels) is None:
            return training.LearnerFactory.callable(pick)
        return training.LearnerFactory.callable(lambda index, *rest: pick(label(index), *rest))

    return env, start


def _runs_natively(policy: ValuePolicy, env: Environment) -> bool:
    """Whether the engine, given the values, would choose just as calling the policy would."""
    q = policy.q
    if policy.rule._keeps_time or policy.rule._counts_visits or q.actions != env.actions:
        return False
    # A user's subclass may answer differently from its arrays.
    if not isinstance(q, LinearQ | QTable) or name_of(type(q)) is None:
        return False
    if env._grows or isinstance(q, GrowingQ):
        is_masked_alike = q.allowed is None or not env._fixed_allowed
        return env._grows and isinstance(q, GrowingQ) and is_masked_alike and not q.minimize
    if isinstance(q, QTable) and q.states != env.states:
        return False
    if q.allowed is None or not env._fixed_allowed:
        return True
    allowed = getattr(env, "allowed", None)
    return q.states == env.states and allowed is not None and np.array_equal(q.allowed, allowed)


publish("tdzero", Rollout)
