"""Small problems in each form that PPO takes, and a small agent for them."""

import functools
from dataclasses import replace

import gymnasium as gym
import numpy as np

import tdzero as td
from reference import ppo

COPIES = 3
SMALL = td.PPO(0.01, 0.9, envs=COPIES, horizon=8, epochs=2, minibatches=2, hidden=(8,))
STEPS = 80
"""Three updates of `SMALL`, and a part of a round."""
# Two bounds, and one.
BOUNDS = {"action_low": [-3, 0.5], "action_high": [5, np.inf]}
PLANE = {"low": [-9, -9], "high": [9, 9]}


def small(**settings):
    return replace(SMALL, **settings)


def train(env, agent=SMALL, **keywords):
    budget = {} if "episodes" in keywords else {"steps": STEPS}
    return td.train(agent, env, **budget | {"seed": 1} | keywords)


def outcomes(state, action):
    yield 0.6, (state + action + 1) % 5, state / 4 - action / 3, False
    yield 0.3, state, -0.1, False
    yield 0.1, 0, 1.0, True


RING = td.MDP.explore(0, lambda state: [0, 1, 2][state % 2 :], outcomes, time_limit=7)


def start(rng):
    return rng.uniform(-1, 1), 2.0


def push(point, action, rng):
    x = 0.5 * point[0] + 0.2 * action[0] + rng.normal()
    return (x, 2.0), -abs(x) - 0.1 * action[1], rng.random() < 0.1


def hop(point, action, rng):
    return (0.5 * point[0] + action - rng.random(), 2.0), point[0] * action, rng.random() < 0.1


def toward_zero(point):
    return [0, 1] if point[0] > 0 else [1, 2]


def pushing(**keywords):
    """The second coordinate of its states never changes."""
    return td.Simulator(start, push, **PLANE | BOUNDS | {"time_limit": 6} | keywords)


def hopping(**keywords):
    own = {"actions": 3, "allowed": toward_zero, "time_limit": 6}
    return td.Simulator(start, hop, **PLANE | own | keywords)


class Clockwork:
    """A simulator with state of its own, which shows in the rewards if two copies share it."""

    def reset(self, rng):
        self.age = 0
        return 0

    def step(self, state, action, rng):
        self.age += 1
        return int(rng.integers(3)), self.age + action / 10, self.age >= 4 + state

    def simulator(self):
        return td.Simulator(self.reset, self.step, states=3, actions=2)


SPACES = {
    "box": (gym.spaces.Box(0, 9, (2,), np.float64), lambda at, age: np.array([at, age], float)),
    "discrete": (gym.spaces.Discrete(5, start=2), lambda at, age: at + 2),
    "digits": (gym.spaces.Tuple([gym.spaces.Discrete(5)] * 2), lambda at, age: (at, age)),
    "tuple": (
        gym.spaces.Tuple([gym.spaces.Discrete(5), gym.spaces.Box(0, 9, (1,))]),
        lambda at, age: (at, np.float32([age])),
    ),
    "dict": (
        gym.spaces.Dict({"at": gym.spaces.Discrete(5), "clock": gym.spaces.Box(0, 9, (1,))}),
        lambda at, age: {"clock": np.float32([age]), "at": at},
    ),
}


class Walk(gym.Env):
    """Ends on reaching 4, and is truncated after 4 steps. It fails at any call out of order.

    A reward is the age of the episode, plus a tenth of the place reached.
    """

    def __init__(self, shows="box", continuous=False, masks=None):
        self.shows, self.masks, self.is_over = shows, masks, True
        self.observation_space = SPACES[shows][0]
        self.action_space = (
            gym.spaces.Box(-1, 2) if continuous else gym.spaces.Discrete(3, start=-1)
        )
        if masks == "method":
            self.action_masks = self.mask

    def mask(self):
        return np.int8([self.at % 2, 1 - self.at % 2, 1])

    def seen(self):
        info = {"action_mask": self.mask()} if self.masks == "info" else {}
        return SPACES[self.shows][1](self.at, self.age), info

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.at, self.age, self.is_over = int(self.np_random.integers(4)), 0, False
        return self.seen()

    def step(self, action):
        assert not self.is_over
        assert action in self.action_space
        assert not self.masks or self.mask()[action + 1]
        self.at, self.age = min(max(self.at + round(np.sum(action)), 0), 4), self.age + 1
        observation, info = self.seen()
        self.is_over = self.at == 4 or self.age == 4
        return observation, self.age + self.at / 10, self.at == 4, self.age == 4, info


def walking(**keywords):
    return functools.partial(Walk, **keywords)


def bits(result):
    """All that its runs have learned and done, as something that `==` compares."""
    parts = [
        (run.policy, run.v, run.policy._network._training["returns"].tolist()) for run in result
    ]
    curves = (getattr(result, name) for name in ("returns", "lengths", "reward_rate", "bonus"))
    return parts, [curve.tobytes() for curve in curves]


def normal_draws(size):
    """Those of the engine, which are the actions of an untrained policy that has no bounds."""
    line = {"low": 0, "high": 1, "action_low": [-np.inf] * size, "action_high": np.inf}
    env = td.Simulator(lambda rng: 0.0, lambda x, action, rng: (x, 0.0, True), **line)
    untrained = td.PPO(envs=1, horizon=10**4, hidden=(), initial_std=1.0)
    return iter(train(env, untrained, record=True).transitions.actions)


def assert_equals_twin(env, agent=SMALL, twin_options=None, **keywords):
    """Returns the result."""
    agent = replace(agent, init=train(env, agent, steps=0, **keywords).policy)
    result = train(env, agent, record=True, **keywords)
    box = result.env._action_box
    noise = box and normal_draws(box.size)
    twin, policy = ppo.replay(result, COPIES, noise, **twin_options or {}), result.policy
    learned = np.r_[policy._network.weights, getattr(policy, "_log_std", [])]
    np.testing.assert_allclose(learned, twin.model.parameters[0], rtol=0, atol=2e-4)
    assert abs(policy._network.weights - agent.init._network.weights).max() > 0.01
    for row in result.transitions.states[::9]:
        state = row if result.env.states is None else result.env.states[row]
        assert abs(result.v(state) - twin.value(row)) < 1e-3 * twin.unit
        outputs = twin.outputs(0, row)[0]
        found, wanted = (policy, twin.action_of(outputs)) if box else (policy.q, outputs)
        np.testing.assert_allclose(found(state), wanted, rtol=0, atol=1e-3)
    return result
