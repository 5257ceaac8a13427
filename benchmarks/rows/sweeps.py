"""A sweep of many small settings, against the same steps in one call of `train`."""

from collections.abc import Iterator

import numpy as np

import tdzero as td

from ..harness import Comparison

GRID = {"alpha": np.linspace(0.1, 0.5, 40), "policy.epsilon": np.linspace(0.05, 0.15, 25)}
SETTINGS = 1000


def rows() -> Iterator[Comparison]:
    yield against_train(10, 10_000)
    yield against_train(1, 100_000)


def against_train(runs: int, steps: int) -> Comparison:
    agent, env = td.QLearning(0.3), td.envs.CliffWalking()
    return Comparison(
        f"Sweep of {SETTINGS:,} settings, Cliff Walking, {runs} × {steps:,} steps each",
        lambda: td.sweep(agent, env, GRID, steps=steps, runs=runs, seed=0),
        {"one train call": lambda: td.train(agent, env, steps=steps, runs=SETTINGS * runs, seed=0)},
        must=1 / 1.2,
        check=lambda table, result: table.finished.sum() * steps == result.steps.sum(),
    )
