"""Bandit loops as an expert would write them in Numba.

Each has an inlined generator, fastmath, random tie-breaking and one thread per core over runs.
"""

# Numba gives each thread its own stream only through NumPy's legacy functions.
# ruff: noqa: NPY002

import numba as nb
import numpy as np

from .numba_loops import epsilon_greedy, first_state, greedy, kernel, uniform


@kernel
def testbed(rule, parameter, arms, steps, runs):
    """Gaussian testbed; rule 0 is epsilon-greedy, 1 is UCB. Returns the mean reward per step."""
    blocks = 16
    curve = np.zeros((blocks, steps))
    for block in nb.prange(blocks):
        for run in range(block, runs, blocks):
            rng = first_state(run)
            means = np.random.standard_normal(arms)
            q, n, score = np.zeros(arms), np.zeros(arms), np.zeros(arms)
            spread = np.full(arms, 1e150)
            for t in range(steps):
                if rule == 0:
                    rng, a = epsilon_greedy(q, parameter, rng)
                else:
                    c = parameter * np.sqrt(np.log(t + 2.0))
                    for i in range(arms):
                        score[i] = q[i] + c * spread[i]
                    rng, a = greedy(score, rng)
                r = means[a] + np.random.standard_normal()
                n[a] += 1
                q[a] += (r - q[a]) / n[a]
                if rule == 1:
                    spread[a] = 1 / np.sqrt(n[a])
                curve[block, t] += r
    return curve.sum(axis=0) / runs


@kernel
def thompson(means, steps, runs):
    """Beta-Bernoulli Thompson sampling. Returns the mean reward per step."""
    blocks = 16
    curve = np.zeros((blocks, steps))
    for block in nb.prange(blocks):
        for run in range(block, runs, blocks):
            rng = first_state(run)
            wins, losses = np.ones(means.size), np.ones(means.size)
            for t in range(steps):
                a, top = 0, -1.0
                for i in range(means.size):
                    draw = np.random.beta(wins[i], losses[i])
                    if draw > top:
                        a, top = i, draw
                rng, u = uniform(rng)
                r = 1.0 if u < means[a] else 0.0
                wins[a] += r
                losses[a] += 1 - r
                curve[block, t] += r
    return curve.sum(axis=0) / runs


@kernel
def gaussian_thompson(arms, steps, runs):
    """Thompson sampling from a flat prior on the testbed. Returns the mean reward per step."""
    blocks = 16
    curve = np.zeros((blocks, steps))
    for block in nb.prange(blocks):
        for _ in range(block, runs, blocks):
            means = np.random.standard_normal(arms)
            q, n, spread = np.zeros(arms), np.zeros(arms), np.zeros(arms)
            for t in range(steps):
                a, top = t, -1e300
                if t >= arms:
                    for i in range(arms):
                        draw = q[i] + spread[i] * np.random.standard_normal()
                        if draw > top:
                            a, top = i, draw
                r = means[a] + np.random.standard_normal()
                n[a] += 1
                q[a] += (r - q[a]) / n[a]
                spread[a] = 1 / np.sqrt(n[a])
                curve[block, t] += r
    return curve.sum(axis=0) / runs
