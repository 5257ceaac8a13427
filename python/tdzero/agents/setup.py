"""Fitting an agent to an environment: its features, its starting values, and its engine."""

import copy
import sys
from functools import singledispatch
from typing import Any, TypeAlias

import numpy as np

from .._base import checks
from .._base.checks import Booleans, Floats
from .._base.growing import GrowingLabels
from .._base.labels import Labels
from .._core import training
from ..environment import Environment
from ..environment.action_box import CONTINUOUS_AGENTS
from ..features import Features, Tiles, box
from ..features.domain import Domain
from ..policies import GaussianPolicy, ValuePolicy
from ..values import ActionValues, LinearQ, QTable, StateValues, arrays
from ..values.growing import GrowingQ
from ..values.state import ONE_COLUMN
from ..values.tabulated import linear_class
from . import growing
from .base import Agent
from .env_setup import EnvSetup

Parts: TypeAlias = dict[str, Floats]
"""What a run has learned, as flat arrays: "values", and perhaps "critic" or others."""


def reward_unit(parts: Parts) -> float:
    """What a bonus has divided a policy gradient's rewards by."""
    return float(parts["reward_unit"][0]) if "reward_unit" in parts else 1.0


def fitted(agent: object, env: Environment) -> "Setup":
    if not isinstance(agent, Agent) or type(agent) is Agent:
        given = checks.describe(agent)
        raise TypeError(f"agent must be an agent such as td.QLearning(), not {given}")
    return setup_of(agent, seen_by(agent, env))


def seen_by(agent: Agent, env: Environment) -> Environment:
    """The environment that is stepped: the `env` of `fitted`, without the rest of its work."""
    _check_kind_of_actions(agent, env)
    if env._vector_size and not hasattr(agent, "envs"):
        raise TypeError(
            f"{type(agent).__name__} steps one environment, and only PPO takes a vector"
            " environment: give a single one, with runs= for several runs at once"
        )
    is_network = getattr(setup_of.dispatch(type(agent)), "_family", None) == "network"
    return growing.as_seen_by(agent, agent._view_of(env), is_network)


def _check_kind_of_actions(agent: Agent, env: Environment) -> None:
    if (actions := env._action_box) is None:
        if isinstance(agent.init, GaussianPolicy):
            raise TypeError(f"init has continuous actions, but those of {env!r} are discrete")
    elif not agent._acts_continuously:
        message = (
            f"{type(agent).__name__} needs discrete actions, but those of {env!r} are continuous,"
            f" in {actions!r}. {CONTINUOUS_AGENTS} can act continuously"
        )
        if gymnasium := sys.modules.get("gymnasium"):
            from ..models.gym.spaces import discretising_hint

            space = gymnasium.spaces.Box(actions.low, actions.high, dtype=actions.dtype)
            message += discretising_hint(space)
        raise TypeError(message)


@singledispatch
def setup_of(agent: Agent, env: Environment) -> "Setup":
    """A family of agents whose values are not a table or linear action values registers its own."""
    return Setup(agent, env)


class Setup(EnvSetup):
    """An agent on an environment, which makes its learners and reads what they learn."""

    _family = "agent"
    """The field of the engine's description that the agent goes in."""
    copies: int | None = None
    """How many copies of the environment each run steps, if the agent takes several."""
    has_own_policy = False
    """Whether a run's policy is an object of its own kind, and not a rule on action values."""

    def __init__(self, agent: Agent, env: Environment) -> None:
        super().__init__(env, _features(agent, env), agent.scale_alpha)
        self.agent = agent

    def on(self, env: Environment) -> "Setup":
        """The same, for another environment with the same states and actions."""
        twin = copy.copy(self)
        twin.env = env
        return twin

    @property
    def init_hint(self) -> str:
        """For a message: how a new run starts from what an earlier one learned."""
        return "init=result.policy" if self.has_own_policy else "init=result.q"

    @property
    def columns(self) -> Labels:
        """What each column of the weights is for."""
        return self.env.actions

    def start(self, envs: training.EnvFactory | None) -> training.LearnerFactory:
        """What the engine makes each run's learner from."""
        start = self._start_with_bonus(envs)
        if self.env._grows:
            given = None if isinstance(self.agent.init, float) else self._new_value()
            start.grow(self._growth(), given)
        return start

    def _growth(self) -> dict[str, Any]:
        return growing.spec(self.env, self.rows)

    def _new_value(self) -> float:
        """What a table that grows holds for a state that it has not seen."""
        return growing.new_value(self.agent._initial_values(self))

    def _start_with_bonus(self, envs: training.EnvFactory | None) -> training.LearnerFactory:
        task, hooks = self._with(**self.agent._defaults(self)), self.agent._hooks()
        if self.agent.bonus is None:
            return task._start(envs, hooks)
        from .with_bonus import with_bonus

        bonus, changes, learns_task = with_bonus(task.agent, self.agent.bonus, self)
        second = task._start(envs, hooks) if learns_task else None
        return task._with(**changes)._start(envs, hooks, bonus, second)

    def _with(self, **settings: Any) -> "Setup":
        """The same, with some of the agent's settings changed."""
        if not settings:
            return self
        twin = copy.copy(self)
        twin.agent = self.agent._with(**settings)
        return twin

    def _start(
        self,
        envs: training.EnvFactory | None,
        hooks: dict[str, Any],
        bonus: dict[str, Any] | None = None,
        task: training.LearnerFactory | None = None,
    ) -> training.LearnerFactory:
        env, features = self.env, self.features
        model, active, encoder = getattr(env, "_model", None), None, None
        if features is not None:
            encoder, active = features._encoder(env.states, self.scale_alpha), features._max_active
        spec = {
            self._family: self._spec(),
            "bonus": bonus,
            "shape": {
                "rows": self.rows,
                "actions": len(self.columns),
                "active_features": active,
                "time_limit": getattr(env, "time_limit", None),
                "outcomes": None if model is None else model.outcome_count,
            },
            "counts_visits": self.agent._counts_visits,
            "fixed_masks": envs is not None and self._has_fixed_masks(),
        }
        return training.LearnerFactory.agent(
            spec, envs, encoder, self._first_weights(), hooks, task
        )

    def _spec(self) -> Any:
        return self.agent._spec(self)

    def _has_fixed_masks(self) -> bool:
        return self.env._fixed_allowed

    def values(self, parts: Parts, allowed: Booleans) -> ActionValues:
        """A run's action values. They take over the arrays, and do not copy them."""
        return self._values_of(self.env.actions, parts["values"], allowed)

    def learned(self, parts: Parts, allowed: Booleans) -> ActionValues | StateValues:
        """A copy of the action values, or of the state values if it learns only those."""
        parts = parts | {"values": parts["values"].copy()}
        if getattr(self.agent, "learn", "q") == "v":
            return self.state_values(parts)
        return self.values(parts, allowed)

    def state_values(self, parts: Parts) -> StateValues:
        if "critic" not in parts:
            raise AttributeError(f"{type(self.agent).__name__} learns action values: read result.q")
        return self._state_values_of(parts["critic"] * reward_unit(parts))

    def average_reward(self, parts: Parts) -> float:
        if "average_reward" not in parts:
            name = type(self.agent).__name__
            raise AttributeError(f"{name} learns no average reward: result.reward_rate measures it")
        return float(parts["average_reward"][0])

    def memory(self, parts: Parts) -> Any:
        if not hasattr(self.agent, "_memory_of"):
            raise AttributeError(
                f"only a Rule has a memory to read, not {type(self.agent).__name__}"
            )
        memory = self.agent._memory_of(parts["memory"], self)
        if self.features is None and self.env.states is not None and isinstance(memory, np.ndarray):
            return memory[:, : len(self.env.states)]
        return memory

    def own_policy(self, parts: Parts, seed: int) -> Any:
        """A run's policy, where `has_own_policy`."""
        raise NotImplementedError

    def given_policy(self, seed: int) -> ValuePolicy | None:
        """The policy whose values the agent predicts, if that is what it does."""
        return None

    def _state_values_of(self, weights: Floats) -> StateValues:
        return StateValues(self._values_of(ONE_COLUMN, weights, np.empty(0, np.bool_)))

    def _values_of(self, actions: Labels, weights: Floats, allowed: Booleans) -> ActionValues:
        env, shape = self.env, (-1, len(actions))
        flags = allowed.reshape(shape) if allowed.size else None
        if self.features is None:
            assert env.states is not None
            table: QTable
            if isinstance(env.states, GrowingLabels):
                states = env.states.first(weights.size // len(actions))
                size = len(states) * len(actions)
                weights, allowed = weights[:size], allowed[:size]
                table = GrowingQ(states, actions, weights.reshape(shape), self._new_value())
                flags = allowed.reshape(shape) if allowed.size else None
            else:
                table = QTable(env.states, actions)
            table.values, table.allowed = weights.reshape(shape), flags
            table._set_masks_of_run(env, allowed, None)
            return table
        linear = (linear_class(self.features))(
            self.features, actions, scale_alpha=self.agent.scale_alpha, states=env.states
        )
        linear.weights, linear.allowed = weights.reshape(shape), getattr(env, "allowed", None)
        linear._set_masks_of_run(env, allowed, self.features)
        return linear

    def _first_weights(self) -> float | Floats:
        init, states, actions = self.agent._initial_values(self), self.env.states, self.columns
        if states is not None and not len(states):
            return self._new_value()
        if isinstance(init, float) and (self.features is None or init == 0):
            return init
        if self.features is None:
            assert states is not None
            given = _tabulated(init, states, actions) if callable(init) else init
            return arrays.filled("init", given, states, actions).ravel()
        if callable(init):
            if not isinstance(init, LinearQ) or init.features != self.features:
                raise ValueError("with features, a value function as init must have the same ones")
            init = init.weights[:, _columns(init, actions)]
        return LinearQ(self.features, actions, init).weights.ravel()


def _features(agent: Agent, env: Environment) -> Features | None:
    features, is_finite = agent.features, env.low is None
    if features is None and not is_finite and isinstance(init := agent._init_values, LinearQ):
        features = init.features
    features = None if features is None else features._on(Domain.of(env))
    if env.low is None or env.high is None:
        return features
    if features is None or not features._tabular:
        agent._check_features()
    if features is None:
        if missing := box.unbounded(env.low, env.high):
            raise ValueError(
                f"dimensions {missing} of the states are unbounded, and tiles need bounds:"
                " give the agent features=td.Tiles(low, high)"
            )
        return Tiles(env.low, np.where(env.low == env.high, env.high + 1, env.high))
    features._check_continuous()
    if features.dimensions != len(env.low):
        sizes = f"{features.dimensions} dimensions, but the states of {env!r} have {len(env.low)}"
        raise ValueError(f"the features are in {sizes}")
    return features


def _tabulated(init: Any, states: Labels, actions: Labels) -> Any:
    """The rows of a value function, matched by label."""
    if not isinstance(init, ActionValues):
        return [init(state) for state in states]
    if isinstance(init, QTable) and init.states == states:
        return init.values[:, _columns(init, actions)]
    return np.array([init._row(state) for state in states])[:, _columns(init, actions)]


def _columns(init: ActionValues, actions: Labels) -> list[int]:
    if missing := [action for action in actions if action not in init.actions]:
        raise ValueError(f"init has no values for the actions {missing}")
    return [init.actions.position(action) for action in actions]
