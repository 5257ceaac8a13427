"""Tabular Q-learning on random models of many sizes, in few and many runs.

The peer keeps only a total for each run, so tdzero keeps a curve of one point.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import sparse

import tdzero as td

from ..harness import Comparison
from ..peers import numba_loops
from ._earnings import earned_alike

ALPHA, GAMMA, EPSILON, TIME_LIMIT = 0.1, 0.95, 0.1, 100
SIZES = [
    # States, actions, outcomes of a pair, runs, steps.
    (5, 2, 2, 1, 100),
    (5, 2, 2, 1, 10_000),
    (5, 2, 2, 1, 2_000_000),
    (5, 2, 2, 10_000, 100),
    (50, 3, 3, 10_000, 2_000),
    (200, 2, 2, 100, 50_000),
    (2_000, 5, 1, 70, 100_000),
    (40, 7, 4, 500, 10_000),
    (300, 12, 3, 40, 100_000),
    (1_000, 12, 1, 2, 1_000_000),
    (1_000, 4, 50, 2, 1_000_000),
    (300, 100, 2, 2, 500_000),
    (100, 1_000, 2, 2, 100_000),
    (100_000, 4, 3, 2, 2_000_000),
    (5_000_000, 2, 1, 1, 10_000),
    (5_000_000, 2, 1, 1, 3_000_000),
]


def rows() -> Iterator[Comparison]:
    for size in SIZES:
        yield comparison(*size)


def comparison(states: int, actions: int, width: int, runs: int, steps: int) -> Comparison:
    rng, shape = np.random.default_rng(0), (states, actions, width)
    target, R = rng.integers(states, size=shape, dtype=np.int32), rng.random(shape[:2]) - 0.7
    rows = np.arange(0, target.size + 1, width)
    entries = np.full(target.size, 1 / width), target.ravel(), rows
    P = sparse.csr_array(entries, shape=(states * actions, states))
    mdp = td.MDP(P, R, time_limit=TIME_LIMIT)
    cumulative = np.broadcast_to([*np.arange(1, width) / width, 2.0], shape).copy()
    model = cumulative, target, R[..., None].repeat(width, 2), np.zeros(shape, bool)
    settings = np.arange(states), TIME_LIMIT, ALPHA, GAMMA, EPSILON, steps, runs
    agent = td.QLearning(ALPHA, GAMMA, td.EpsilonGreedy(EPSILON))
    return Comparison(
        f"{states:,} states, {actions:,} actions, {width} outcomes, {runs:,} × {steps:,} steps",
        partial(td.train, agent, mdp, steps=steps, runs=runs, points=1, seed=0),
        {"Numba": partial(numba_loops.tabular, *model, *settings)},
        must=1,
        check=lambda ours, theirs: earned_alike(
            ours, theirs[1], atol=0.02 + (runs * steps) ** -0.5
        ),
    )
