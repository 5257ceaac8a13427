"""Tabular Q-learning on Gymnasium's toy-text problems, against a hand-written Numba loop."""

from collections.abc import Iterator

import gymnasium as gym

import tdzero as td
from tdzero import _core

from ..harness import Comparison
from ..peers import numba_loops
from ._earnings import earned_alike

ALPHA, GAMMA, EPSILON = 0.1, 0.99, 0.1
EACH, MEAN = (3.0, 4.0) if _core.simd_level() == "avx512" else (2.0, 3.0)
"""The targets for many runs."""


def rows() -> Iterator[Comparison]:
    for name in ("Taxi-v4", "CliffWalking-v1", "FrozenLake8x8-v1"):
        yield comparison(name, steps=5_000_000, runs=1)
        yield comparison(name, steps=200_000, runs=256)


def comparison(name: str, steps: int, runs: int) -> Comparison:
    env = gym.make(name)
    agent = td.QLearning(ALPHA, GAMMA, td.EpsilonGreedy(EPSILON))
    tables = numba_loops.tables(env)
    limit = env.spec.max_episode_steps or -1

    return Comparison(
        f"Q-learning, {name}, {runs} × {steps:,} steps",
        lambda: td.train(agent, env, steps=steps, runs=runs, seed=0),
        {"Numba": lambda: numba_loops.tabular(*tables, limit, ALPHA, GAMMA, EPSILON, steps, runs)},
        must=1.3 if runs == 1 else EACH,
        check=lambda ours, peer: (ours.steps == steps).all() and earned_alike(ours, peer[1], 0.15),
        group=("Tabular Q-learning, one run", 2.0) if runs == 1 else ("Tabular Q-learning", MEAN),
    )
