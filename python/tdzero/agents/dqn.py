"""Deep Q-learning."""

from dataclasses import KW_ONLY, replace
from typing import Any, ClassVar

import numpy as np

from .. import schedules
from .._base import checks
from .._base.checks import Booleans, Floats
from .._base.description import description
from .._base.saved import publish
from ..environment import Environment
from ..features import Features, Scaled, box
from ..policies import EpsilonGreedy, Policy
from ..schedules import LinearDecay, Schedule
from ..values.network import NetworkQ, checked_hidden, weight_count
from .base import SHARE, Agent, checked_policy, normalized_defaults
from .env_setup import EnvSetup
from .setup import Parts, Setup, setup_of

MAX_PRODUCTS = 2**29
"""The limit on weights times batch size, under which one update is quick enough for Ctrl-C."""
_EXPLORING = EpsilonGreedy(LinearDecay(1.0, 0.05, steps=10_000))


@description
class DQN(Agent):
    """Q-learning with a small network, on batches drawn from its latest transitions.

    Adam lowers the mean of `(r + gamma · Q′(s′, argmax Q(s′, ·)) − Q(s, a))² / 2`, where the target
    network Q′ is an older copy of Q.

    Sources: Mnih et al. (2015), and van Hasselt, Guez and Silver (2016) for `double`.

    Args:
        learning_rate: Adam's step size, by default 0.001.
        gamma: The discount.
        policy: How to pick actions. By default ε falls from 1 to 0.05 over 10,000 steps.
        features: The inputs. By default the coordinates scaled by their bounds, or one-hot for
            finite states.
        init: A `NetworkQ`, or a number that the values of a random network start near.
        scale_alpha: Must be left True, as DQN has no `alpha`.
        batch_size: The transitions of one update.
        normalize: Whether the network learns values in units of the rewards' size: the running root
            mean square of those that are not 0. `result.q` is in the rewards' own units either way.
            By default, unless `learning_rate` is given.
        hidden: The units of each hidden layer.
        buffer_size: How many transitions are kept to draw from.
        warmup: The step of the first update.
        train_every: The steps from one update to the next.
        target_every: The steps from one copy into the target network to the next.
        double: Whether Q picks the next action. If not, Q′ does.
        average: `result.q` is a running mean of the weights over about so many updates, since the
            latest network is noisy. It changes nothing in learning, and 1 gives the latest.
    """

    learning_rate: float | Schedule | None = None
    gamma: float = 0.99
    policy: Policy = _EXPLORING
    _: KW_ONLY
    hidden: tuple[int, ...] = (64, 64)
    batch_size: int = 64
    buffer_size: int = 100_000
    warmup: int = 1000
    train_every: int = 2
    target_every: int = 100
    double: bool = True
    average: int = 1000
    normalize: bool | None = None

    _checks: ClassVar = {
        "policy": checked_policy,
        "learning_rate": checks.optional(schedules.within(0, 1)),
        "normalize": checks.optional(checks.flag),
        "gamma": SHARE,
        "hidden": lambda _, hidden: checked_hidden(hidden),
        "warmup": checks.counting(0),
        "double": checks.flag,
        **dict.fromkeys(
            ("batch_size", "buffer_size", "train_every", "target_every", "average"), checks.count
        ),
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        if self._counts_visits:
            raise ValueError("VisitDecay and UCB count visits, which needs a table, not a network")
        if not isinstance(self.init, float | NetworkQ):
            given = checks.describe(self.init)
            raise TypeError(f"DQN's init must be a number or a NetworkQ, not {given}")
        if not self.scale_alpha:
            raise ValueError("DQN has no alpha to scale: leave out scale_alpha")

    def _defaults(self, setup: EnvSetup) -> dict[str, Any]:
        return normalized_defaults(self, "learning_rate", 1e-3)

    def _spec(self, setup: EnvSetup) -> Any:
        plain = ("gamma", "hidden", "batch_size", "buffer_size", "warmup", "train_every")
        settings = {name: getattr(self, name) for name in (*plain, "target_every", "double")}
        assert self.learning_rate is not None
        return settings | {
            "normalize": self.normalize,
            "learning_rate": schedules.spec(self.learning_rate),
            "policy": self.policy._spec(),
            "averaging": 1 / self.average,
        }


@setup_of.register(DQN)
class _NetworkSetup(Setup):
    agent: DQN
    _family = "network"

    def __init__(self, agent: DQN, env: Environment) -> None:
        super().__init__(replace(agent, features=_inputs(agent, env)), env)
        self.agent = agent
        if weight_count(_sizes(agent, self)) * agent.batch_size > MAX_PRODUCTS:
            raise ValueError(
                f"the weights times batch_size must be at most {MAX_PRODUCTS:,}: lower hidden or"
                " batch_size"
            )

    def values(self, parts: Parts, allowed: Booleans) -> NetworkQ:
        env, flags = self.env, getattr(self.env, "allowed", None)
        q = NetworkQ(self.features, env.actions, self.agent.hidden, states=env.states, seed=0)
        q.weights, q.allowed = parts["values"], flags if isinstance(flags, np.ndarray) else None
        q._set_masks_of_run(env, allowed, self.features)
        return q

    def _first_weights(self) -> float | Floats:
        init, env = self.agent.init, self.env
        if isinstance(init, float):
            return init
        inputs_alike = init.features == self.features and (
            init.features is not None or init.states == env.states
        )
        sizes = _sizes(self.agent, self)
        if not inputs_alike or init.actions != env.actions or init.sizes != sizes:
            raise ValueError(
                f"init must have this agent's inputs, the layers {sizes} and the actions"
                f" {env.actions!r}, but is {init!r}"
            )
        return checks.bounded("init's weights", init.weights)


def _sizes(agent: DQN, setup: EnvSetup) -> tuple[int, ...]:
    return (setup.rows, *agent.hidden, len(setup.env.actions))


def _inputs(agent: DQN, env: Environment) -> Features | None:
    features, low, high = agent.features or getattr(agent.init, "features", None), env.low, env.high
    if features is not None and features._per_action:
        raise ValueError("a network takes features of the state alone, not per_action=True")
    if features is not None or low is None or high is None:
        return features
    # A dimension without bounds goes in as it is.
    as_is = ~(high - low > 1e-200)
    as_is[box.unbounded(low, high)] = True
    return Scaled(np.where(as_is, -1.0, low), np.where(as_is, 1.0, high))


publish("tdzero", DQN)
