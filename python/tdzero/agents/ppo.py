"""Proximal policy optimisation."""

import math
from dataclasses import KW_ONLY
from typing import Any, ClassVar, NoReturn

import numpy as np

from .. import schedules
from .._base import checks
from .._base.checks import Booleans, Floats
from .._base.description import description
from .._base.labels import Labels
from .._base.saved import publish
from .._core import training
from ..environment import Environment
from ..errors import DivergenceError
from ..policies import Policy, Softmax
from ..policies.network import CategoricalPolicy, GaussianNetworkPolicy
from ..schedules import ExponentialDecay, Schedule
from ..values import StateValues
from ..values.network import checked_hidden, weight_count
from ..values.state import ONE_COLUMN
from ..values.tanh_network import TanhNetwork
from .base import SHARE, Agent
from .env_setup import EnvSetup
from .setup import Parts, Setup, reward_unit, setup_of

LEARNING_RATE = ExponentialDecay(1e-3, 1e-4, rate=0.999997)
"""Large steps get past the first poor policies, and small ones keep a good one from collapsing."""
ENVS = 8
HIDDEN = (64, 64)
STEPS_PER_UPDATE = 2048
MAX_ENVS = 4096
MAX_HORIZON = 10**6
MAX_UNITS = 512
"""The widest hidden layer whose first weights are made quickly enough for Ctrl-C."""
MAX_ONE_HOT = 1000
"""A `MultiDiscrete` or `Tuple` space of more states enters the networks as coordinates."""
_TRAINING = ("critic", "unit", "observations", "returns")
"""What a policy keeps of a run besides its own network."""

NetworkPolicy = CategoricalPolicy | GaussianNetworkPolicy


def _checked_hidden(_: str, hidden: Any) -> tuple[int, ...]:
    return tuple(checks.count("each of hidden", n, 1, MAX_UNITS) for n in checked_hidden(hidden))


def _checked_init(_: str, init: Any) -> Any:
    if isinstance(init, NetworkPolicy):
        return init
    if isinstance(init, int | float) and init == 0:
        return 0.0
    raise TypeError(f"PPO's init must be an earlier result.policy, not {checks.describe(init)}")


@description
class PPO(Agent):
    """Proximal policy optimisation with two small networks, for discrete or continuous actions.

    It plays `horizon` steps in each of `envs` copies of the environment. Then Adam raises the mean
    of `min(ρ · A, clip(ρ, 1 − clip, 1 + clip) · A)`, where ρ is how much likelier a step's action
    has become and A is its generalised advantage estimate. A second network learns the values.

    It scales observations, rewards and actions by itself, so their units do not matter.
    `result.policy` keeps that scaling, and gives the mean or the likeliest action.

    Sources: Schulman et al. (2017), and Schulman et al. (2016) for the advantages.

    Args:
        learning_rate: Adam's step size. By default it falls from 0.001 toward 0.0001, half of the
            remaining way in every 231,000 steps.
        gamma: The discount.
        lam: How far the advantages look ahead: 0 is one step, and 1 the whole return.
        envs: The copies of the environment in each run: by default 8, or a vector environment's.
        horizon: The steps of each copy between two updates. By default they make 2,048 in all.
        epochs: How many times an update goes through those steps.
        minibatches: The parts that it splits them into, each of which is one step of Adam.
        hidden: The units of each hidden layer, in both networks. By default (64, 64), or those of
            `init`.
        clip: How far from 1 the objective rewards moving ρ.
        entropy: The weight of the policy's entropy in the objective.
        initial_std: The first standard deviation of a continuous action, as a share of half its
            range, or in its own units where it is unbounded. By default 1, or that of `init`.
        max_grad_norm: Each network's gradient is shortened to this length. None is no limit.
        features: The inputs. By default the coordinates, or one-hot for finite states, unless
            they are over 1,000 of a `MultiDiscrete` or `Tuple` space.
        init: The `policy` of an earlier result, to start from its networks and their scaling.
        scale_alpha: Must be left True, as PPO has no `alpha`.

    Example:
        >>> result = td.train(td.PPO(), td.envs.Pendulum(), steps=4096, seed=0)
        >>> result.policy([1.0, 0.0, 0.0]).shape
        (1,)
    """

    learning_rate: float | Schedule = LEARNING_RATE
    gamma: float = 0.99
    _: KW_ONLY
    lam: float = 0.95
    envs: int | None = None
    horizon: int | None = None
    epochs: int = 10
    minibatches: int = 16
    hidden: tuple[int, ...] | None = None
    clip: float | Schedule = 0.2
    entropy: float | Schedule = 0.0
    initial_std: float | None = None
    max_grad_norm: float | None = 0.5

    _acts_continuously = True
    _threads_per_run = 2
    # A network takes far more steps than linear weights to follow a bonus anywhere.
    _fading_steps = 1_000_000

    _checks: ClassVar = {
        "learning_rate": schedules.within(0, 1),
        "gamma": SHARE,
        "lam": SHARE,
        "envs": checks.optional(checks.counting(1, MAX_ENVS)),
        "horizon": checks.optional(checks.counting(1, MAX_HORIZON)),
        "epochs": checks.count,
        "minibatches": checks.count,
        "hidden": checks.optional(_checked_hidden),
        "clip": schedules.within(0, 1e6),
        "entropy": schedules.within(0, 1e6),
        "initial_std": checks.optional(checks.within(1e-6, 1e6)),
        "max_grad_norm": checks.optional(checks.within(0, above=True)),
        "init": _checked_init,
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        if self._counts_visits:
            raise ValueError("VisitDecay counts visits, which needs a table, not a network")
        if not self.scale_alpha:
            raise ValueError("PPO has no alpha to scale: leave out scale_alpha")
        if self.features is not None and self.features._per_action:
            raise ValueError("a network takes features of the state alone, not per_action=True")

    def _view_of(self, env: Environment) -> Environment:
        return env._unlisted(MAX_ONE_HOT) if self.features is None else env

    def _learned_rule(self) -> Policy:
        return Softmax()

    def _explain(self, error: Exception, setup: EnvSetup) -> None:
        if isinstance(error, DivergenceError) and hasattr(error, "run"):
            error.args = (
                f"the networks of run {error.run} diverged at step {error.step:,}: lower"
                " learning_rate or entropy, or give features that are nearer 1 in size",
            )


@setup_of.register(PPO)
class _PPOSetup(Setup):
    agent: PPO
    copies: int
    _family = "network"
    has_own_policy = True

    def __init__(self, agent: PPO, env: Environment) -> None:
        if agent.features is None:
            EnvSetup.__init__(self, env, None, True)
            self.agent = agent
        else:
            super().__init__(agent, env)
        self.copies = env._vector_size or agent.envs or ENVS
        if agent.envs not in (None, self.copies):
            raise ValueError(
                f"envs is {agent.envs}, but the vector environment has {self.copies}: leave it out"
            )
        if env._vector_size and env.time_limit:
            raise ValueError(
                "the copies of a vector environment must keep their own time limit: train on the"
                " environment itself, and not on that of a rollout"
            )
        outputs = env._action_size or len(env.actions)
        default = HIDDEN if isinstance(agent.init, float) else agent.init._network.sizes[1:-1]
        hidden = default if agent.hidden is None else agent.hidden
        self._sizes = (self.rows or env._dimensions, *hidden, outputs)
        try:
            weight_count(self._sizes)
        except ValueError as error:
            if self.features is None and env.states is not None:
                error.add_note(
                    "Each finite state is an input, unless state= makes it a few numbers."
                )
            raise

    def start(self, envs: training.EnvFactory | None) -> training.LearnerFactory:
        agent, env, box = self.agent, self.env, self.env._action_box
        if envs is None:
            raise TypeError(
                "PPO learns from several copies of an environment that it steps itself, and not"
                " one step at a time: give td.train a td.Simulator or a Gymnasium environment, and"
                " use result.policy in your own loop"
            )
        scheduled = ("learning_rate", "clip", "entropy")
        spec = {
            "sizes": self._sizes,
            "dimensions": env._dimensions,
            "actions": {"Continuous": box._spec()} if box else {"Finite": len(env.actions)},
            "copies": self.copies,
            "horizon": agent.horizon or max(1, STEPS_PER_UPDATE // self.copies),
            **{name: getattr(agent, name) for name in ("epochs", "minibatches", "gamma", "lam")},
            **{name: schedules.spec(getattr(agent, name)) for name in scheduled},
            "max_grad_norm": agent.max_grad_norm or math.inf,
            "log_std": math.log(agent.initial_std or 1.0),
            "init": self._init(),
            "bonus": self._bonus(),
        }
        encoder = None if self.features is None else self.features._encoder(env.states, False)
        return training.LearnerFactory.ppo(spec, encoder)

    def _bonus(self) -> dict[str, Any] | None:
        if self.agent.bonus is None:
            return None
        from .with_bonus import with_bonus

        init = self.agent.init
        largest_reward = 0.0 if isinstance(init, float) else init._network._training["returns"][0]
        return with_bonus(self.agent, self.agent.bonus, self, float(largest_reward))[0]

    def _init(self) -> dict[str, Any] | None:
        init, env = self.agent.init, self.env
        if isinstance(init, float):
            return None
        network = init._network
        actions = init.actions if isinstance(init, GaussianNetworkPolicy) else network.actions
        found = network.sizes, network.features, network.states, actions
        if found != (self._sizes, self.features, env.states, env.actions):
            raise ValueError(
                f"init must have this agent's states and features, the layers {self._sizes} and"
                f" the actions {env.actions!r}, but is {init!r}"
            )
        kept = {name: network._training[name].tolist() for name in _TRAINING}
        policy = init._spec()
        if (std := self.agent.initial_std) is not None:
            policy["log_std"] = [math.log(std)] * env._action_size
        return kept | {"policy": policy, "unit": kept["unit"][0]}

    def own_policy(self, parts: Parts, seed: int) -> NetworkPolicy:
        policy: NetworkPolicy
        if (box := self.env._action_box) is None:
            policy = CategoricalPolicy(self._logits(parts), seed)
        else:
            means = self._actor(parts, Labels("action", box.size))
            policy = GaussianNetworkPolicy(means, parts["log_std"], box, seed)
        policy._env = self.env
        return policy

    def values(self, parts: Parts, allowed: Booleans) -> NoReturn:
        raise AttributeError("PPO learns no action values: read result.policy or result.v")

    def _logits(self, parts: Parts) -> TanhNetwork:
        env = self.env
        logits = self._actor(parts, env.actions)
        if env._fixed_allowed and env._restricts_actions:
            logits.allowed = getattr(env, "allowed", None)
        # A row that allows nothing stands for masks that are not known.
        unknown = np.zeros(len(env.actions) * int(parts["masked"][0]), np.bool_)
        logits._set_masks_of_run(env, unknown, None)
        return logits

    def learned(self, parts: Parts, allowed: Booleans) -> Any:
        return self.own_policy(parts, 0)

    def state_values(self, parts: Parts) -> StateValues:
        unit = float(parts["unit"][0]) * reward_unit(parts)
        critic = self._network(parts, "critic", ONE_COLUMN, unit)
        return StateValues(critic, self.env if critic._takes_points else None)

    def _actor(self, parts: Parts, outputs: Labels) -> TanhNetwork:
        network = self._network(parts, "values", outputs)
        unit = reward_unit(parts)
        # "returns" has the largest reward, and a count, a mean and a sum of squares.
        units: dict[str, Any] = {"unit": unit, "returns": np.array([unit, 1, unit, unit**2])}
        network._training = {name: parts[name] * units.get(name, 1.0) for name in _TRAINING}
        return network

    def _network(self, parts: Parts, name: str, outputs: Labels, unit: float = 1.0) -> TanhNetwork:
        env = self.env
        inputs = self.features, env.states, env._dimensions
        scaling: tuple[Floats, Floats] = parts["means"], parts["factors"]
        network = TanhNetwork(inputs, self._sizes[1:-1], outputs, parts[name], scaling, unit)
        network._mapping, network._state_shape = env._mapping, env._state_shape
        return network


publish("tdzero", PPO)
