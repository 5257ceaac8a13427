"""Tabular Q-learning on Gymnasium's toy-text problems, against a hand-written Numba loop."""

from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np

import tdzero as td

from ..harness import Comparison
from ..peers import numba_loops

ALPHA, GAMMA, EPSILON = 0.1, 0.99, 0.1


def rows() -> Iterator[Comparison]:
    for name in ("Taxi-v4", "CliffWalking-v1", "FrozenLake8x8-v1"):
        yield comparison(name, steps=5_000_000, runs=1)
        yield comparison(name, steps=200_000, runs=256)


def comparison(name: str, steps: int, runs: int) -> Comparison:
    env = gym.make(name)
    agent = td.QLearning(ALPHA, GAMMA, td.EpsilonGreedy(EPSILON))
    tables = numba_loops.tables(env)
    limit = env.spec.max_episode_steps or -1

    def earned_alike(result: td.Result, peer: Any) -> bool:
        ours = np.average(result.reward_rate, axis=1, weights=np.diff(result.x, prepend=0))
        return (result.steps == steps).all() and np.isclose(
            ours.mean(), peer[1].mean() / steps, rtol=0.15
        )

    return Comparison(
        f"Q-learning, {name}, {runs} × {steps:,} steps",
        lambda: td.train(agent, env, steps=steps, runs=runs, seed=0),
        {"Numba": lambda: numba_loops.tabular(*tables, limit, ALPHA, GAMMA, EPSILON, steps, runs)},
        must=1.3,
        check=earned_alike,
        group=("Tabular Q-learning", 2.0),
    )
