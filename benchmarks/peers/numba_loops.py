"""The loops an expert would write by hand in Numba: the fastest thing a Python user has today.

Each has an inlined generator, fastmath, random tie-breaking and one thread per core over runs.
"""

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


@inline
def largest(values):
    top = values[0]
    for a in range(1, values.shape[0]):
        top = max(top, values[a])
    return top


def tables(env):
    """A Gymnasium toy-text environment as padded (state, action, outcome) arrays."""
    model = env.unwrapped.P
    n_states, n_actions = len(model), len(model[0])
    width = max(len(o) for row in model.values() for o in row.values())
    shape = (n_states, n_actions, width)
    cumulative, reward = np.full(shape, 2.0), np.zeros(shape)
    target, done = np.zeros(shape, np.int32), np.zeros(shape, np.bool_)
    for s, row in model.items():
        for a, outcomes in row.items():
            p, target_, reward_, done_ = zip(*outcomes, strict=True)
            k = len(p)
            cumulative[s, a, : k - 1] = np.cumsum(p)[:-1]
            target[s, a, :k], reward[s, a, :k], done[s, a, :k] = target_, reward_, done_
    starts = np.flatnonzero(env.unwrapped.initial_state_distrib)
    return cumulative, target, reward, done, starts


@kernel
def tabular(cumulative, target, reward, done, starts, limit, alpha, gamma, epsilon, steps, runs):
    """Q-learning. Returns each run's table and total reward."""
    q_all = np.zeros((runs, target.shape[0], target.shape[1]))
    totals = np.zeros(runs)
    for run in nb.prange(runs):
        q, total = q_all[run], 0.0
        rng, u = uniform(first_state(run))
        s, age = starts[int(u * starts.size)], 0
        for _ in range(steps):
            rng, a = epsilon_greedy(q[s], epsilon, rng)
            k = 0
            if target.shape[2] > 1:
                rng, u = uniform(rng)
                while u >= cumulative[s, a, k]:
                    k += 1
            following, r, ended = target[s, a, k], reward[s, a, k], done[s, a, k]
            goal = r if ended else r + gamma * largest(q[following])
            q[s, a] += alpha * (goal - q[s, a])
            total += r
            s, age = following, age + 1
            if ended or age == limit:
                rng, u = uniform(rng)
                s, age = starts[int(u * starts.size)], 0
        totals[run] = total
    return q_all, totals


@inline
def car_step(x, v, a):
    v = min(max(v + (a - 1) * 0.001 - 0.0025 * np.cos(3 * x), -0.07), 0.07)
    x = min(max(x + v, -1.2), 0.6)
    if x == -1.2 and v < 0:
        v = 0.0
    return x, v, x >= 0.5 and v >= 0


@inline
def car_rbf(x, v, cx, cv, scale, out):
    x, v = (x + 1.2) / 1.8, (v + 0.07) / 0.14
    for i in range(out.size):
        out[i] = np.exp(scale * ((x - cx[i]) ** 2 + (v - cv[i]) ** 2))


@inline
def project(w, phi, out):
    for a in range(w.shape[0]):
        total = 0.0
        for i in range(phi.size):
            total += w[a, i] * phi[i]
        out[a] = total


@kernel
def rbf_car(cx, cv, sigma, alpha, gamma, epsilon, steps, runs):
    """Q-learning on MountainCar-v0 with RBF centres in the unit square. Returns goals reached."""
    goals = np.zeros(runs, np.int64)
    scale = -0.5 / sigma**2
    for run in nb.prange(runs):
        w, q = np.zeros((3, cx.size)), np.zeros(3)
        phi, phi_next = np.empty(cx.size), np.empty(cx.size)
        rng, u = uniform(first_state(run))
        x, v, age = -0.6 + 0.2 * u, 0.0, 0
        car_rbf(x, v, cx, cv, scale, phi)
        for _ in range(steps):
            project(w, phi, q)
            rng, a = epsilon_greedy(q, epsilon, rng)
            held = q[a]
            x, v, ended = car_step(x, v, a)
            car_rbf(x, v, cx, cv, scale, phi_next)
            project(w, phi_next, q)
            change = alpha * ((-1.0 if ended else -1.0 + gamma * largest(q)) - held)
            for i in range(phi.size):
                w[a, i] += change * phi[i]
            phi, phi_next = phi_next, phi
            age += 1
            if ended or age == 200:
                goals[run] += ended
                rng, u = uniform(rng)
                x, v, age = -0.6 + 0.2 * u, 0.0, 0
                car_rbf(x, v, cx, cv, scale, phi)
    return goals


@kernel
def rbf_features(points, centers_by_dim, sigma):
    out = np.zeros((points.shape[0], centers_by_dim.shape[1]))
    scale = -0.5 / sigma**2
    for n in nb.prange(points.shape[0]):
        row = out[n]
        for d in range(points.shape[1]):
            for i in range(row.size):
                row[i] += (points[n, d] - centers_by_dim[d, i]) ** 2
        for i in range(row.size):
            row[i] = np.exp(scale * row[i])
    return out
