"""Bandit loops as an expert would write them in Numba.

Each has an inlined generator, fastmath, random tie-breaking and one thread per core over runs.
"""

# Numba gives each thread its own stream only through NumPy's legacy functions.
# ruff: noqa: NPY002

import numba as nb
import numpy as np

U = np.uint64
inline = nb.njit(inline="always", fastmath=True)
kernel = nb.njit(fastmath=True, parallel=True, error_model="numpy")


@inline
def uniform(state):
    """One SplitMix64 step: the next state, and a float in [0, 1)."""
    state += U(0x9E3779B97F4A7C15)
    z = (state ^ (state >> U(30))) * U(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> U(27))) * U(0x94D049BB133111EB)
    return state, np.int64((z ^ (z >> U(31))) >> U(11)) * 2.0**-53


@inline
def first_state(run):
    return U(run + 1) * U(0xD1342543DE82EF95)


@inline
def greedy(values, rng):
    best, top, ties = 0, values[0], 1
    for a in range(1, values.shape[0]):
        if values[a] > top:
            best, top, ties = a, values[a], 1
        elif values[a] == top:
            ties += 1
            rng, u = uniform(rng)
            if u * ties < 1.0:
                best = a
    return rng, best


@inline
def epsilon_greedy(values, epsilon, rng):
    rng, u = uniform(rng)
    if u < epsilon:
        return rng, int(u / epsilon * values.shape[0])
    return greedy(values, rng)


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
