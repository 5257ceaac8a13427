"""A problem whose states nobody lists, and the loops that people write around a dict for it."""

import random
from collections import defaultdict

import numba as nb
import numpy as np

ALPHA, GAMMA, EPSILON = 0.1, 0.99, 0.1
ACTIONS, TIME_LIMIT = 4, 200


def reset(rng):
    return 0, 0, 0


def step(state, action, rng):
    """A walk on an open plane, where one cell in eleven has a berry. Eight berries end it."""
    x, y, berries = state
    move = action if rng.random() < 0.9 else (action + 1) % 4
    x, y = x + (move == 0) - (move == 2), y + (move == 1) - (move == 3)
    found = (3 * x + 7 * y + berries) % 11 == 5
    return (x, y, berries + found), -0.01 + found, berries + found == 8


def defaultdict_loop(steps):
    """Rows are lists, which are quicker than arrays this short. Returns the reward of a step."""
    rng, draws = np.random.default_rng(0), random.Random(0)
    q = defaultdict(lambda: [0.0] * ACTIONS)
    state, total, age = reset(rng), 0.0, 0
    for _ in range(steps):
        row = q[state]
        action = _pick(row, draws)
        reached, reward, ended = step(state, action, rng)
        row[action] += ALPHA * (reward + (0.0 if ended else GAMMA * max(q[reached])) - row[action])
        total, age, state = total + reward, age + 1, reached
        if ended or age == TIME_LIMIT:
            state, age = reset(rng), 0
    return total / steps


def _pick(row, draws):
    top = max(row)
    if draws.random() < EPSILON:
        return draws.randrange(ACTIONS)
    if row.count(top) == 1:
        return row.index(top)
    return draws.choice([action for action, value in enumerate(row) if value == top])


class DictLearner:
    def __init__(self):
        self.q, self.draws = defaultdict(lambda: [0.0] * ACTIONS), random.Random(0)

    def act(self, state):
        return _pick(self.q[state], self.draws)

    def observe(self, state, action, reward, reached):
        row = self.q[state]
        row[action] += ALPHA * (reward + GAMMA * max(self.q[reached]) - row[action])


_reset, _step = nb.njit(reset, inline="always"), nb.njit(step, inline="always")
_KEY = nb.types.UniTuple(nb.int64, 3)


@nb.njit
def _typed_dict_run(steps, rng):
    """One look-up a step, of a row's number in an array that doubles."""
    rows, q = nb.typed.Dict.empty(_KEY, nb.int64), np.zeros((64, ACTIONS))
    state, here, total, age = _reset(rng), 0, 0.0, 0
    rows[state] = 0
    for _ in range(steps):
        explores, action, ties = rng.random() < EPSILON, 0, 1
        if explores:
            action = int(rng.random() * ACTIONS)
        else:
            for other in range(1, ACTIONS):
                if q[here, other] > q[here, action]:
                    action, ties = other, 1
                elif q[here, other] == q[here, action]:
                    ties += 1
                    action = other if rng.random() * ties < 1 else action
        state, reward, ended = _step(state, action, rng)
        # Adding 0 makes an integer of what Numba types as optional.
        there = rows.get(state, -1) + 0
        if there < 0:
            there = rows[state] = len(rows)
            if there == len(q):
                q = np.concatenate((q, np.zeros_like(q)))
        best = max(q[there, 0], q[there, 1], q[there, 2], q[there, 3])
        q[here, action] += ALPHA * (reward + (0.0 if ended else GAMMA * best) - q[here, action])
        total, age, here = total + reward, age + 1, there
        if ended or age == TIME_LIMIT:
            state, age = _reset(rng), 0
            here = rows[state]
    return total


def typed_dict_loop(steps, runs):
    """Each run's total reward."""
    return [_typed_dict_run(steps, np.random.default_rng(run)) for run in range(runs)]
