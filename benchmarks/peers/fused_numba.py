"""Q-learning in one Numba loop, with a user's simulator or policy written into it."""

import numba as nb
import numpy as np

from .custom_loops import ALPHA, EPSILON, GAMMA, QUEUE, TIME_LIMIT
from .numba_loops import epsilon_greedy, first_state, inline, kernel, largest, uniform
from .table_numba import draw, sample, softmax

SIDE, SLIP = 12, 0.1
MOVES = [(-1, 0), (0, 1), (1, 0), (0, -1), (0, 0)]
WALLS = {(row, 5) for row in range(1, SIDE - 2)}
_MOVES, _BLOCKED = np.array(MOVES), np.zeros((SIDE, SIDE), np.bool_)
_BLOCKED[tuple(np.array(list(WALLS)).T)] = True


def field_reset(rng):
    return rng.integers(SIDE), 0


def field_step(state, action, rng):
    """A slippery field with a wall, as a user would write it."""
    down, right = MOVES[rng.choice(len(MOVES)) if rng.random() < SLIP else action]
    reached = np.clip(state[0] + down, 0, SIDE - 1), np.clip(state[1] + right, 0, SIDE - 1)
    if reached in WALLS:
        reached = state
    return reached, -1.0 if action < 4 else -0.5, reached[1] == SIDE - 1


@inline
def _queue_reset(rng):
    return rng, 0


@inline
def _queue_step(waiting, fast, rng):
    rng, arrival = uniform(rng)
    rng, service = uniform(rng)
    leaves = (waiting > 0) & (service < 0.4 + 0.4 * fast)
    waiting = min(waiting + (arrival < 0.5) - leaves, QUEUE)
    return rng, waiting, -0.1 * waiting - 0.5 * fast, False


@inline
def _field_reset(rng):
    rng, u = uniform(rng)
    return rng, int(u * SIDE) * SIDE


@inline
def _field_step(state, action, rng):
    rng, u = uniform(rng)
    move = int(u / SLIP * len(_MOVES)) if u < SLIP else action
    row = min(max(state // SIDE + _MOVES[move, 0], 0), SIDE - 1)
    column = min(max(state % SIDE + _MOVES[move, 1], 0), SIDE - 1)
    reached = state if _BLOCKED[row, column] else row * SIDE + column
    return rng, reached, -1.0 if action < 4 else -0.5, column == SIDE - 1


def _fused(reset, step, states, actions):
    @kernel
    def loop(steps, runs):
        totals = np.zeros(runs)
        for run in nb.prange(runs):
            q, total, age = np.zeros((states, actions)), 0.0, 0
            rng, s = reset(first_state(run))
            for _ in range(steps):
                rng, a = epsilon_greedy(q[s], EPSILON, rng)
                rng, following, r, ended = step(s, a, rng)
                goal = r if ended else r + GAMMA * largest(q[following])
                q[s, a] += ALPHA * (goal - q[s, a])
                total, s, age = total + r, following, age + 1
                if ended or age == TIME_LIMIT:
                    (rng, s), age = reset(rng), 0
            totals[run] = total
        return totals

    return loop


queue = _fused(_queue_reset, _queue_step, QUEUE + 1, 2)
field = _fused(_field_reset, _field_step, SIDE * SIDE, len(MOVES))


@kernel
def with_softmax(cumulative, target, reward, done, starts, limit, steps, runs):
    totals = np.zeros(runs)
    for run in nb.prange(runs):
        q, chances, total = np.zeros(target.shape[:2]), np.empty(target.shape[1]), 0.0
        rng, u = uniform(first_state(run))
        s, age = starts[int(u * starts.size)], 0
        for _ in range(steps):
            softmax(q[s], chances)
            rng, a = sample(chances, rng)
            rng, k = draw(cumulative, s, a, rng)
            following, r, ended = target[s, a, k], reward[s, a, k], done[s, a, k]
            goal = r if ended else r + GAMMA * largest(q[following])
            q[s, a] += ALPHA * (goal - q[s, a])
            total, s, age = total + r, following, age + 1
            if ended or age == limit:
                rng, u = uniform(rng)
                s, age = starts[int(u * starts.size)], 0
        totals[run] = total
    return totals


def two_rates(groups, actions, rewards, gain_rate, loss_rate, tau):
    """The log-likelihood of two-armed choices, with separate rates for gains and losses."""
    q, total = np.zeros(2), 0.0
    for row in range(actions.size):
        if row and groups[row] != groups[row - 1]:
            q[:] = 0.0
        a = actions[row]
        total -= np.log1p(np.exp((q[1 - a] - q[a]) / tau))
        error = rewards[row] - q[a]
        q[a] += (gain_rate if error > 0 else loss_rate) * error
    return total
