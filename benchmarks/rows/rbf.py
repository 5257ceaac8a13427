"""RBF features, and Q-learning with them on Mountain Car."""

from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from sklearn.metrics.pairwise import rbf_kernel

import tdzero as td

from ..harness import Comparison
from ..peers import jax_loops, numba_loops

SIGMA, ALPHA, GAMMA, EPSILON = 0.05, 0.06, 0.99, 0.1
STEPS = 100_000
CAR = td.envs.MountainCar()
SPAN = CAR.high - CAR.low
SCATTERED = np.random.default_rng(0).random((256, 2))


def rows() -> Iterator[Comparison]:
    scattered = td.RBF(CAR.low + SCATTERED * SPAN, SIGMA * SPAN)
    grid = td.RBF.grid(CAR.low, CAR.high, 16, sigma=SIGMA * SPAN)
    for name, rbf, must in (("256 scattered RBFs", scattered, 3), ("16×16 RBF grid", grid, 6)):
        for runs in (1, 16):
            yield learning(name, rbf, runs, must)
    yield features(1_000, must=2)
    yield features(100_000, must=3)


def learning(name: str, rbf: td.RBF, runs: int, must: float) -> Comparison:
    agent = td.QLearning(ALPHA, GAMMA, td.EpsilonGreedy(EPSILON), features=rbf, scale_alpha=False)
    centers = (rbf.centers - CAR.low) / SPAN
    settings = (SIGMA, ALPHA, GAMMA, EPSILON, STEPS, runs)
    by_dimension, key = centers.T.copy(), jax.random.key(0)

    def arrived_alike(result: td.Result, goals: Any) -> bool:
        # An episode takes over 100 steps, so a window of that many holds at most one ending.
        ratio = np.nansum(result.terminated) / np.sum(goals)
        # When the flag is first found is largely luck, which only several runs average out.
        return (result.steps == STEPS).all() and (runs == 1 or 0.5 < ratio < 2)

    return Comparison(
        f"Q-learning, Mountain Car, {name}, {runs} × {STEPS:,} steps",
        lambda: td.train(agent, CAR, steps=STEPS, runs=runs, seed=0),
        {
            "Numba": lambda: numba_loops.rbf_car(*by_dimension, *settings),
            "JAX": lambda: jax_loops.rbf_car(key, centers, *settings).block_until_ready(),
        },
        must,
        arrived_alike,
    )


def features(count: int, must: float) -> Comparison:
    points = np.random.default_rng(1).random((count, 2))
    rbf, by_dimension = td.RBF(SCATTERED, SIGMA), SCATTERED.T.copy()
    on_device = jax.device_put(points), jax.device_put(SCATTERED)
    return Comparison(
        f"256 scattered RBFs at {count:,} points",
        lambda: rbf(points),
        {
            "JAX": lambda: jax_loops.rbf_features(*on_device, SIGMA).block_until_ready(),
            "Numba": lambda: numba_loops.rbf_features(points, by_dimension, SIGMA),
            "scikit-learn": lambda: rbf_kernel(points, SCATTERED, gamma=0.5 / SIGMA**2),
        },
        must,
        lambda ours, theirs: np.allclose(ours[:1000], theirs[:1000], rtol=1e-9, atol=1e-300),
    )
