"""Bandit simulation on every core, against loops in Numba and JAX."""

from functools import partial

import jax
import numpy as np

import tdzero as td

from ..harness import Comparison
from ..peers import bandit_jax, bandit_numba

ARMS, STEPS, RUNS = 10, 1000, 2000


def same_mean_reward(curves, theirs):
    """Whether two independent samples of runs agree within five standard errors."""
    error = np.sqrt(2 / curves.runs) * np.std(curves.total_reward / curves.steps)
    return abs(curves.reward.mean() - np.mean(theirs)) < 5 * error


def rows():
    size, key = (ARMS, STEPS, RUNS), jax.random.key(0)
    testbed, means = td.bandits.Testbed(ARMS), np.linspace(0.05, 0.95, ARMS)

    def compare(job, rule, problem, numba_loop, jax_loop=None):
        peers = {"Numba": numba_loop}
        if jax_loop:
            peers["JAX"] = lambda: jax_loop().block_until_ready()
        ours = partial(td.bandits.simulate, rule, problem, steps=STEPS, runs=RUNS, seed=0)
        job = f"{job}, {RUNS:,} runs of {STEPS:,} steps"
        return Comparison(job, ours, peers, must=5, check=same_mean_reward)

    yield compare(
        "10-armed testbed, ε-greedy",
        td.EpsilonGreedy(0.1),
        testbed,
        partial(bandit_numba.testbed, 0, 0.1, *size),
        partial(bandit_jax.testbed, key, 0.1, *size),
    )
    yield compare(
        "10-armed testbed, UCB",
        td.UCB(2),
        testbed,
        partial(bandit_numba.testbed, 1, 2.0, *size),
        partial(bandit_jax.optimistic_testbed, key, False, 2.0, *size),
    )
    yield compare(
        "10-armed testbed, Thompson",
        td.bandits.Thompson(),
        testbed,
        partial(bandit_numba.gaussian_thompson, *size),
        partial(bandit_jax.optimistic_testbed, key, True, 0.0, *size),
    )
    # JAX's Beta sampler is many times slower than Numba's, so it would only lengthen the wait.
    yield compare(
        "10 Bernoulli arms, Thompson",
        td.bandits.Thompson(),
        td.bandits.Bernoulli(means),
        partial(bandit_numba.thompson, means, STEPS, RUNS),
    )
