"""A user's own simulator, rule and loop, and a Gymnasium environment stepped in Python."""

import itertools
from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np

import tdzero as td

from ..harness import Comparison
from ..peers import custom_loops as peers

AGENT = td.QLearning(peers.ALPHA, peers.GAMMA, td.EpsilonGreedy(peers.EPSILON))


def rows() -> Iterator[Comparison]:
    yield from simulator_rows()
    yield rule_row()
    yield learner_row()
    for name, features in (("CartPole-v1", td.Tiles([-3] * 4, [3] * 4)), ("Blackjack-v1", None)):
        yield stepped_row(name, features)


def earned_alike(result: td.Result, peer_rate: float) -> bool:
    return bool(np.isclose(result.reward_rate.mean(), peer_rate, rtol=0.2))


def simulator_rows() -> Iterator[Comparison]:
    steps = 200_000
    parts = {"states": peers.QUEUE + 1, "actions": 2, "time_limit": peers.TIME_LIMIT}
    queue, plain = (
        td.Simulator(peers.queue_reset, peers.queue_step, **parts, compile=compile)
        for compile in (True, False)
    )
    for name, env, must in (("Compiled", queue, 50), ("Plain", plain, 1)):
        yield Comparison(
            f"{name} `Simulator` of a queue with a table, {steps:,} steps",
            lambda env=env: td.train(AGENT, env, steps=steps, seed=0),
            {"Python loop": lambda: peers.python_loop(steps)},
            must,
            earned_alike,
        )
    car = td.Simulator(
        peers.car_reset,
        peers.car_step,
        actions=3,
        low=[0, 0],
        high=[1, 1],
        time_limit=200,
        compile=True,
    )
    centers = np.random.default_rng(0).random((256, 2))
    rbf, by_dimension = td.RBF(centers, 0.05), centers.T.copy()
    agent = td.QLearning(0.06, peers.GAMMA, AGENT.policy, features=rbf, scale_alpha=False)
    yield Comparison(
        f"Compiled `Simulator` of Mountain Car with 256 RBFs, {steps // 2:,} steps",
        lambda: td.train(agent, car, steps=steps // 2, seed=0),
        {"fused Numba": lambda: peers.fused_car(*by_dimension, steps // 2)},
        must=2,
        check=lambda result, _: result.steps[0] == steps // 2,
    )


def rule_row() -> Comparison:
    steps, taxi = 100_000, gym.make("Taxi-v4")
    rule = td.Rule(peers.q_learning_rule, alpha=peers.ALPHA, gamma=peers.GAMMA, compile=True)
    return Comparison(
        f"Compiled `Rule` on Taxi-v4, {steps:,} steps",
        lambda: td.train(rule, taxi, steps=steps, seed=0),
        {"Python loop": lambda: peers.python_rule_loop(taxi, steps)},
        must=30,
        check=earned_alike,
    )


def learner_row() -> Comparison:
    states, actions = [f"s{i}" for i in range(50)], ["north", "south", "east", "west"]
    walk = [states[i] for i in np.random.default_rng(0).integers(50, size=20_001)]

    def drive(learner: Any) -> Any:
        for state, reached in itertools.pairwise(walk):
            action = learner.act(state)
            learner.observe(state, action, 1.0, reached)
        return learner

    return Comparison(
        "`Learner.act` and `observe` on a table, 20,000 times",
        lambda: drive(td.Learner(AGENT, states=states, actions=actions, seed=0)),
        {"NumPy table": lambda: drive(peers.NumpyLearner(states, actions))},
        must=10,
        check=lambda ours, theirs: np.isclose(ours.q.values.max(), theirs.q.max(), rtol=0.2),
    )


def stepped_row(name: str, features: Any) -> Comparison:
    # A wrapper keeps it off the native path. Acting at random makes both sides reset as often.
    steps, env = 10_000, gym.Wrapper(gym.make(name))
    agent = td.QLearning(policy=td.EpsilonGreedy(1.0), features=features)
    return Comparison(
        f"{name} stepped in Python, {steps:,} steps",
        lambda: td.train(agent, env, steps=steps, seed=0),
        {"bare `env.step`": lambda: peers.bare_loop(env, steps)},
        must=0.85,
        check=lambda result, episodes: np.isclose(result.episodes[0], episodes, rtol=0.15),
    )
