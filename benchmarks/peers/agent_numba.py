"""SARSA(λ), actor-critic and Dyna-Q as an expert would write them in Numba.

Traces are kept in a list of those that are not negligible, and cut far sooner than tdzero's are.
"""

import numba as nb
import numpy as np

from .numba_loops import car_step, epsilon_greedy, first_state, inline, kernel, largest, uniform

TILINGS, TILES = 8, 8
FEATURES = TILINGS * (TILES + 1) ** 2
CUTOFF = 1e-3
"""A trace is dropped below this share of a step size."""


@inline
def car_tiles(x, v, out):
    across = int((x + 1.2) * (TILES * TILINGS / 1.8))
    up = int((v + 0.07) * (TILES * TILINGS / 0.14))
    for i in range(TILINGS):
        row = i * (TILES + 1) + (across + i) // TILINGS
        out[i] = row * (TILES + 1) + (up + 3 * i % TILINGS) // TILINGS


@inline
def add_rows(w, active, out):
    for a in range(3):
        total = 0.0
        for i in range(TILINGS):
            total += w[active[i], a]
        out[a] = total


@kernel
def sarsa_lambda_car(alpha, gamma, lam, epsilon, steps, runs):
    """Replacing traces on tile-coded MountainCar-v0. Returns each run's episodes."""
    episodes = np.zeros(runs, np.int64)
    for run in nb.prange(runs):
        w, q = np.zeros((FEATURES, 3)), np.zeros(3)
        flat, place = w.reshape(-1), np.full(FEATURES * 3, -1, np.int32)
        slots, traces = np.empty(FEATURES * 3, np.uint32), np.empty(FEATURES * 3)
        active = np.empty(TILINGS, np.uint32)
        rng, x, v, a, age, count = first_state(run), 0.0, 0.0, 0, 0, 0
        for _ in range(steps):
            if age == 0:
                for k in range(count):
                    place[slots[k]] = -1
                rng, u = uniform(rng)
                x, v, count = -0.6 + 0.2 * u, 0.0, 0
                car_tiles(x, v, active)
                add_rows(w, active, q)
                rng, a = epsilon_greedy(q, epsilon, rng)
            error = -1.0
            for i in range(TILINGS):
                slot = active[i] * 3 + a
                error -= flat[slot]
                if place[slot] < 0:
                    place[slot], slots[count] = count, slot
                    count += 1
                traces[place[slot]] = 1.0
            x, v, ended = car_step(x, v, a)
            if not ended:
                car_tiles(x, v, active)
                add_rows(w, active, q)
                rng, a = epsilon_greedy(q, epsilon, rng)
                error += gamma * q[a]
            change = alpha / TILINGS * error
            for k in range(count):
                flat[slots[k]] += change * traces[k]
                traces[k] *= gamma * lam
            age += 1
            if age % 8 == 0:
                kept = 0
                for k in range(count):
                    lives = traces[k] > CUTOFF
                    place[slots[k]] = kept if lives else -1
                    slots[kept], traces[kept] = slots[k], traces[k]
                    kept += lives
                count = kept
            if ended or age == 200:
                age = 0
                episodes[run] += 1
    return episodes


@kernel
def actor_critic_car(alpha, critic_alpha, gamma, lam, steps, runs):
    """Traces on tile-coded MountainCar-v0. A row holds three preferences and the critic."""
    episodes = np.zeros(runs, np.int64)
    for run in nb.prange(runs):
        w, p = np.zeros((FEATURES, 4)), np.zeros(3)
        place, slots = np.full(FEATURES, -1, np.int32), np.empty(FEATURES, np.uint32)
        traces, active = np.empty((FEATURES, 4)), np.empty(TILINGS, np.uint32)
        rng, x, v, age, count = first_state(run), 0.0, 0.0, 0, 0
        for _ in range(steps):
            if age == 0:
                for k in range(count):
                    place[slots[k]] = -1
                rng, u = uniform(rng)
                x, v, count = -0.6 + 0.2 * u, 0.0, 0
                car_tiles(x, v, active)
            add_rows(w, active, p)
            top = largest(p)
            for b in range(3):
                p[b] = np.exp(p[b] - top)
            scale = 1 / (p[0] + p[1] + p[2])
            rng, u = uniform(rng)
            a = int(u >= p[0] * scale) + int(u >= (p[0] + p[1]) * scale)
            error, eligibility = -1.0, 0.0
            for i in range(TILINGS):
                if place[active[i]] < 0:
                    place[active[i]], slots[count] = count, active[i]
                    for b in range(4):
                        traces[count, b] = 0.0
                    count += 1
                error -= w[active[i], 3]
                eligibility += traces[place[active[i]], 3]
            for i in range(TILINGS):
                k = place[active[i]]
                for b in range(3):
                    traces[k, b] += alpha / TILINGS * ((a == b) - p[b] * scale)
                traces[k, 3] += critic_alpha / TILINGS * (1 - eligibility)
            x, v, ended = car_step(x, v, a)
            if not ended:
                car_tiles(x, v, active)
                for i in range(TILINGS):
                    error += gamma * w[active[i], 3]
            for k in range(count):
                for b in range(4):
                    w[slots[k], b] += error * traces[k, b]
                    traces[k, b] *= gamma * lam
            age += 1
            if age % 8 == 0:
                kept = 0
                for k in range(count):
                    lives = abs(traces[k, 3]) > CUTOFF * critic_alpha / TILINGS
                    place[slots[k]], slots[kept] = kept if lives else -1, slots[k]
                    for b in range(4):
                        traces[kept, b] = traces[k, b]
                    kept += lives
                count = kept
            if ended or age == 200:
                age = 0
                episodes[run] += 1
    return episodes


@kernel
def dyna_q(model, limit, alpha, gamma, epsilon, planning_steps, steps, runs):
    """Dyna-Q with a model that counts each pair's sequels. Returns each run's total reward."""
    cumulative, target, reward, done, starts = model
    n_states, n_actions, width = target.shape
    totals = np.zeros(runs)
    for run in nb.prange(runs):
        # An ending leads to a last row that stays 0.
        q, tries = np.zeros((n_states + 1, n_actions)), np.zeros((n_states, n_actions))
        sequel, counts = np.zeros(target.shape, np.uint32), np.zeros(target.shape)
        paid, seen = np.zeros(target.shape), np.empty(n_states, np.uint32)
        tried, n_tried = np.empty(tries.shape, np.uint32), np.zeros(n_states, np.int64)
        rng, u = uniform(first_state(run))
        s, age, n_seen, total = starts[int(u * starts.size)], 0, 0, 0.0
        for _ in range(steps):
            rng, a = epsilon_greedy(q[s], epsilon, rng)
            k = 0
            if width > 1:
                rng, u = uniform(rng)
                while u >= cumulative[s, a, k]:
                    k += 1
            r, ended = reward[s, a, k], done[s, a, k]
            following = n_states if ended else target[s, a, k]
            q[s, a] += alpha * (r + gamma * largest(q[following]) - q[s, a])
            if tries[s, a] == 0:
                if n_tried[s] == 0:
                    seen[n_seen] = s
                    n_seen += 1
                tried[s, n_tried[s]] = a
                n_tried[s] += 1
            k = 0
            while counts[s, a, k] > 0 and sequel[s, a, k] != following:
                k += 1
            tries[s, a] += 1
            counts[s, a, k] += 1
            sequel[s, a, k] = following
            paid[s, a, k] += (r - paid[s, a, k]) / counts[s, a, k]
            for _ in range(planning_steps):
                # What is left of one draw serves for the next choice.
                rng, u = uniform(rng)
                i = int(u * n_seen)
                x = seen[i]
                u = (u * n_seen - i) * n_tried[x]
                b, k = tried[x, int(u)], 0
                left = (u - int(u)) * tries[x, b]
                for j in range(width - 1):
                    left -= counts[x, b, j]
                    k += left >= 0
                q[x, b] += alpha * (paid[x, b, k] + gamma * largest(q[sequel[x, b, k]]) - q[x, b])
            total += r
            s, age = following, age + 1
            if ended or age == limit:
                rng, u = uniform(rng)
                s, age = starts[int(u * starts.size)], 0
        totals[run] = total
    return totals
