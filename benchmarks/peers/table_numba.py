"""The other tabular agents and policies, as an expert would write them in Numba.

Each function of a name compiles one loop for that agent: the tests of the name are folded away.
"""

from functools import cache

import numba as nb
import numpy as np

from .numba_loops import epsilon_greedy, first_state, greedy, inline, kernel, largest, uniform

ALPHA, GAMMA, EPSILON, LAM, N, TAU, C = 0.1, 0.99, 0.1, 0.9, 4, 1.0, 2.0
CUTOFF = 1e-3
"""A trace is dropped below this share of a step size."""


@inline
def draw(cumulative, s, a, rng):
    k = 0
    if cumulative.shape[2] > 1:
        rng, u = uniform(rng)
        while u >= cumulative[s, a, k]:
            k += 1
    return rng, k


@inline
def softmax(values, chances):
    top, total = largest(values), 0.0
    for a in range(values.size):
        chances[a] = np.exp((values[a] - top) / TAU)
        total += chances[a]
    for a in range(values.size):
        chances[a] /= total


@inline
def sample(chances, rng):
    rng, u = uniform(rng)
    a = 0
    for b in range(chances.size - 1):
        u -= chances[b]
        a += u >= 0
    return rng, a


@inline
def upper_bounds(values, visits, scores):
    log_total = np.log(max(visits.sum(), 1.0))
    for a in range(values.size):
        scores[a] = values[a] + C * np.sqrt(log_total / visits[a]) if visits[a] else 1e300


@cache
def one_step(name):
    """Agents that update one value a step. The loop returns each run's total reward."""
    soft, ucb, decays = name == "Softmax", name == "UCB", name == "schedules"
    sarsa, expected, double = name == "Sarsa", name == "ExpectedSarsa", name == "DoubleQLearning"
    predicts, critic = name == "TD", name == "ActorCritic"

    @inline
    def pick(q, other, s, row, epsilon, rng):
        if soft or critic:
            softmax(q[s], row)
            return sample(row, rng)
        if ucb:
            upper_bounds(q[s], other[s], row)
            return greedy(row, rng)
        if predicts:
            rng, u = uniform(rng)
            return rng, int(u * row.size)
        if double:
            for b in range(row.size):
                row[b] = q[s, b] + other[s, b]
            return epsilon_greedy(row, epsilon, rng)
        return epsilon_greedy(q[s], epsilon, rng)

    @kernel
    def loop(cumulative, target, reward, done, starts, limit, steps, runs):
        totals = np.zeros(runs)
        for run in nb.prange(runs):
            q, other = np.zeros(target.shape[:2]), np.zeros(target.shape[:2])
            v, row = np.zeros(target.shape[0]), np.zeros(target.shape[1])
            rng, s, a, age, total = first_state(run), 0, 0, 0, 0.0
            for t in range(steps):
                epsilon = max(1 - t * 0.9e-5, EPSILON) if decays else EPSILON
                if age == 0:
                    rng, u = uniform(rng)
                    s = starts[int(u * starts.size)]
                if age == 0 or not sarsa:
                    rng, a = pick(q, other, s, row, epsilon, rng)
                rng, k = draw(cumulative, s, a, rng)
                to, r, ended = target[s, a, k], reward[s, a, k], done[s, a, k]
                discount, alpha = 0.0 if ended else GAMMA, ALPHA
                if ucb or decays:
                    other[s, a] += 1
                    alpha = other[s, a] ** -0.6 if decays else alpha
                if sarsa:
                    rng, b = pick(q, other, to, row, epsilon, rng)
                    q[s, a] += alpha * (r + discount * q[to, b] - q[s, a])
                    a = b
                elif expected:
                    ahead = (1 - epsilon) * largest(q[to]) + epsilon / row.size * q[to].sum()
                    q[s, a] += alpha * (r + discount * ahead - q[s, a])
                elif double:
                    rng, u = uniform(rng)
                    if u < 0.5:
                        rng, b = greedy(q[to], rng)
                        q[s, a] += alpha * (r + discount * other[to, b] - q[s, a])
                    else:
                        rng, b = greedy(other[to], rng)
                        other[s, a] += alpha * (r + discount * q[to, b] - other[s, a])
                elif predicts or critic:
                    change = alpha * (r + discount * v[to] - v[s])
                    v[s] += change
                    if critic:
                        for b in range(row.size):
                            q[s, b] += change * ((a == b) - row[b])
                else:
                    q[s, a] += alpha * (r + discount * largest(q[to]) - q[s, a])
                total += r
                s, age = to, 0 if ended or age + 1 == limit else age + 1
            totals[run] = total + 0.0 * v[0]
        return totals

    return loop


@cache
def traced(name):
    """Agents with a list of live traces."""
    watkins, predicts = name == "WatkinsQ", name == "TDLambda"

    @kernel
    def loop(cumulative, target, reward, done, starts, limit, steps, runs):
        totals, actions = np.zeros(runs), target.shape[1]
        for run in nb.prange(runs):
            q = np.zeros(target.shape[:2])
            flat, place = q.reshape(-1), np.full(q.size, -1, np.int32)
            slots, traces = np.empty(q.size, np.uint32), np.empty(q.size)
            rng, s, a, age, count, total, cut = first_state(run), 0, 0, 0, 0, 0.0, False
            for _ in range(steps):
                if age == 0 or cut:
                    for k in range(count):
                        place[slots[k]] = -1
                    count = 0
                if age == 0:
                    rng, u = uniform(rng)
                    s = starts[int(u * starts.size)]
                    rng, a = epsilon_greedy(q[s], 1.0 if predicts else EPSILON, rng)
                rng, k = draw(cumulative, s, a, rng)
                to, r, ended = target[s, a, k], reward[s, a, k], done[s, a, k]
                rng, b = epsilon_greedy(q[to], 1.0 if predicts else EPSILON, rng)
                slot, ahead = (s, flat[to]) if predicts else (s * actions + a, q[to, b])
                if watkins:
                    ahead = largest(q[to])
                    cut = q[to, b] < ahead
                change = ALPHA * (r + (0.0 if ended else GAMMA * ahead) - flat[slot])
                if place[slot] < 0:
                    place[slot], slots[count], traces[count] = count, slot, 0.0
                    count += 1
                traces[place[slot]] = 1.0 + (traces[place[slot]] if predicts else 0.0)
                for k in range(count):
                    flat[slots[k]] += change * traces[k]
                    traces[k] *= GAMMA * LAM
                if age % 8 == 7:
                    kept = 0
                    for k in range(count):
                        lives = traces[k] > CUTOFF
                        place[slots[k]] = kept if lives else -1
                        slots[kept], traces[kept] = slots[k], traces[k]
                        kept += lives
                    count = kept
                total += r
                s, a, age = to, b, 0 if ended or age + 1 == limit else age + 1
            totals[run] = total
        return totals

    return loop


@cache
def remembering(name):
    """Agents that learn from the steps of an episode, whose length `limit` bounds."""
    n_step, gradient = name == "NStepSarsa", name == "Reinforce"

    @kernel
    def loop(cumulative, target, reward, done, starts, limit, steps, runs):
        totals = np.zeros(runs)
        for run in nb.prange(runs):
            q, v, row = np.zeros(target.shape[:2]), np.zeros(len(target)), np.zeros(target.shape[1])
            states, actions = np.zeros(limit + 1, np.int64), np.zeros(limit + 1, np.int64)
            rng, s, age, total, paid = first_state(run), 0, 0, 0.0, np.zeros(limit)
            for _ in range(steps):
                if age == 0:
                    rng, u = uniform(rng)
                    s = starts[int(u * starts.size)]
                if gradient:
                    softmax(q[s], row)
                    rng, a = sample(row, rng)
                else:
                    rng, a = epsilon_greedy(q[s], EPSILON, rng)
                if n_step and age >= N:
                    goal = q[s, a]
                    for t in range(age - 1, age - N - 1, -1):
                        goal = paid[t] + GAMMA * goal
                    x, b = states[age - N], actions[age - N]
                    q[x, b] += ALPHA * (goal - q[x, b])
                rng, k = draw(cumulative, s, a, rng)
                states[age], actions[age], paid[age] = s, a, reward[s, a, k]
                total += paid[age]
                s, ended, age = target[s, a, k], done[s, a, k], age + 1
                if ended or age == limit:
                    goal = 0.0 if ended else v[s] if gradient else largest(q[s])
                    for t in range(age - 1, max(age - N, 0) - 1 if n_step else -1, -1):
                        goal, x, b = paid[t] + GAMMA * goal, states[t], actions[t]
                        if gradient:
                            change = ALPHA * (goal - v[x])
                            v[x] += change
                            softmax(q[x], row)
                            for c in range(row.size):
                                q[x, c] += change * ((b == c) - row[c])
                        else:
                            q[x, b] += ALPHA * (goal - q[x, b])
                    age = 0
            totals[run] = total
        return totals

    return loop


@nb.njit(fastmath=True)
def play(cumulative, target, reward, done, starts, limit, choices, episodes):
    """The return of each episode of a fixed policy, on one thread as a rollout is."""
    returns = np.zeros(episodes)
    for episode in range(episodes):
        rng, u = uniform(first_state(episode))
        s, total = starts[int(u * starts.size)], 0.0
        for _ in range(limit):
            rng, k = draw(cumulative, s, choices[s], rng)
            total += reward[s, choices[s], k]
            if done[s, choices[s], k]:
                break
            s = target[s, choices[s], k]
        returns[episode] = total
    return returns


@nb.njit(fastmath=True)
def replay_choices(groups, actions, rewards, alpha, tau):
    """The log-likelihood of two-armed choices under Q-learning with a softmax."""
    q, total = np.zeros(2), 0.0
    for row in range(actions.size):
        if row and groups[row] != groups[row - 1]:
            q[:] = 0.0
        a = actions[row]
        total -= np.log1p(np.exp((q[1 - a] - q[a]) / tau))
        q[a] += alpha * (rewards[row] - q[a])
    return total
