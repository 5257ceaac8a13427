"""Runs on two processes, many calls of `resume`, and ranking a large sweep."""

import multiprocessing
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import gymnasium as gym
import numpy as np

import tdzero as td

from ..harness import Comparison

AGENT, WALK = td.QLearning(), td.envs.RandomWalk()


def rows() -> Iterator[Comparison]:
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        yield on_processes(pool, "Taxi-v4", runs=8, steps=10_000)
        yield on_processes(pool, "MountainCar-v0", runs=2, steps=50_000)
    yield Comparison(
        "1,000 calls of resume that record 1,000 steps each",
        partial(resumed, 1000),
        {"ten times 100 calls": lambda: [resumed(100) for _ in range(10)]},
        must=10 / 12,
        check=lambda one, ten: len(one.transitions) == sum(len(x.transitions) for x in ten),
    )
    grid = {"alpha": np.linspace(0.1, 0.5, 100), "policy.epsilon": np.linspace(0.05, 0.5, 100)}
    swept = partial(td.sweep, AGENT, WALK, grid, steps=1000, runs=10, seed=0)
    yield Comparison(
        "Ranking 10,000 settings of 10 runs",
        partial(swept().ranking, "reward_rate"),
        {"their sweep, of 1,000 steps a run": swept},
        must=10,
        check=lambda ranking, table: ranking[0].value == table["reward_rate"].mean(axis=1).max(),
    )


def on_processes(pool: ProcessPoolExecutor, name: str, runs: int, steps: int) -> Comparison:
    """The wrapper keeps tdzero from stepping its own version of the environment."""
    train = partial(td.train, AGENT, gym.Wrapper(gym.make(name)), steps=steps, runs=runs, seed=0)
    return Comparison(
        f"Two processes: {name} stepped in Python, {runs} × {steps:,} steps",
        partial(train, executor=pool),
        {"one process": train},
        must=1.7,
        check=lambda shared, alone: np.array_equal(shared.values, alone.values),
    )


def resumed(calls: int) -> td.Result:
    result = td.train(AGENT, WALK, steps=0, seed=0, record=True)
    for _ in range(calls):
        result = td.resume(result, steps=1000)
    return result
