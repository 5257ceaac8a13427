"""Q-learning on Mountain Car with a user's features, each fused into one Numba loop."""

import numba as nb
import numpy as np

from .numba_loops import car_step, epsilon_greedy, first_state, inline, kernel, largest, uniform


def fused_car(encode, values, correct, rows, size, dtype=np.float64):
    """`encode(x, v, phi)` writes a state's (rows, size) features, `values(w, phi, q)` its values,
    and `correct(w, phi, action, change)` moves the (3, weights) array `w`."""

    @kernel
    def loop(weights, alpha, gamma, epsilon, steps, runs):
        goals = np.zeros(runs, np.int64)
        for run in nb.prange(runs):
            w, q = np.zeros((3, weights)), np.zeros(3)
            phi, phi_next = np.zeros((rows, size), dtype), np.zeros((rows, size), dtype)
            rng, u = uniform(first_state(run))
            x, v, age = -0.6 + 0.2 * u, 0.0, 0
            encode(x, v, phi)
            for _ in range(steps):
                values(w, phi, q)
                rng, a = epsilon_greedy(q, epsilon, rng)
                held = q[a]
                x, v, ended = car_step(x, v, a)
                encode(x, v, phi_next)
                values(w, phi_next, q)
                correct(w, phi, a, alpha * ((-1.0 if ended else -1.0 + gamma * largest(q)) - held))
                phi, phi_next = phi_next, phi
                age += 1
                if ended or age == 200:
                    goals[run] += ended
                    rng, u = uniform(rng)
                    x, v, age = -0.6 + 0.2 * u, 0.0, 0
                    encode(x, v, phi)
        return goals

    return loop


def dense_car(function, size, per_action=False):
    """For features that `function(state)` or `function(state, action)` returns."""
    features, rows = inline(function), 3 if per_action else 1
    row_of = (
        inline(lambda state, a: features(state, a))
        if per_action
        else inline(lambda state, _: features(state))
    )

    @inline
    def encode(x, v, phi):
        for row in range(rows):
            found = row_of((x, v), row)
            for i in range(size):
                phi[row, i] = found[i]

    @inline
    def values(w, phi, q):
        for a in range(3):
            total = 0.0
            for i in range(size):
                total += w[0, i] * phi[a, i] if per_action else w[a, i] * phi[0, i]
            q[a] = total

    @inline
    def correct(w, phi, a, change):
        for i in range(size):
            w[0 if per_action else a, i] += change * phi[a if per_action else 0, i]

    return fused_car(encode, values, correct, rows, size)


@inline
def encode_tiles(x, v, phi):
    across, up = int((x + 1.2) * (64 / 1.8)), int((v + 0.07) * (64 / 0.14))
    for tiling in range(8):
        phi[0, tiling] = 81 * tiling + 9 * ((across + tiling) >> 3) + ((up + 3 * tiling % 8) >> 3)


@inline
def tile_values(w, phi, q):
    for a in range(3):
        total = 0.0
        for tiling in range(8):
            total += w[a, phi[0, tiling]]
        q[a] = total


@inline
def correct_tiles(w, phi, a, change):
    for tiling in range(8):
        w[a, phi[0, tiling]] += change


tiled_car = fused_car(encode_tiles, tile_values, correct_tiles, 1, 8, np.uint32)
