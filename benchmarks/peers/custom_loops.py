"""A user's functions, and the loops that they would write around them without tdzero."""

from types import SimpleNamespace

import numpy as np

from . import numba_loops

ALPHA, GAMMA, EPSILON = 0.1, 0.99, 0.1
QUEUE, TIME_LIMIT = 20, 200


def queue_reset(rng):
    return 0


def queue_step(waiting, fast, rng):
    arrives = rng.random() < 0.5
    leaves = waiting > 0 and rng.random() < (0.8 if fast else 0.4)
    waiting = min(waiting + arrives - leaves, QUEUE)
    return waiting, -0.1 * waiting - 0.5 * fast, False


def car_reset(rng):
    return (0.6 + 0.2 * rng.random()) / 1.8, 0.5


def car_step(state, action, rng):
    """Mountain Car, with its state scaled to the unit square."""
    x, v, ended = numba_loops.car_step(1.8 * state[0] - 1.2, 0.14 * state[1] - 0.07, action)
    return ((x + 1.2) / 1.8, (v + 0.07) / 0.14), -1.0, ended


def fused_car(cx, cv, steps):
    return numba_loops.rbf_car(cx, cv, 0.05, 0.06, GAMMA, EPSILON, steps, 1)


def python_loop(steps):
    """Q-learning on the queue, with lists, which are quicker than NumPy for rows this short."""
    rng, q = np.random.default_rng(0), [[0.0, 0.0] for _ in range(QUEUE + 1)]
    state, total = queue_reset(rng), 0.0
    for step in range(1, steps + 1):
        row, draw = q[state], rng.random()
        action = int(draw < EPSILON / 2) if draw < EPSILON else row.index(max(row))
        reached, reward, ended = queue_step(state, action, rng)
        row[action] += ALPHA * (reward + (0.0 if ended else GAMMA * max(q[reached])) - row[action])
        total += reward
        state = queue_reset(rng) if ended or step % TIME_LIMIT == 0 else reached
    return total / steps


def q_learning_rule(q, step):
    future = 0.0 if step.terminated else step.gamma * q[step.next_state].max()
    q[step.state, step.action] += step.alpha * (step.reward + future - q[step.state, step.action])


def python_rule_loop(env, steps):
    """The same rule, on a deterministic toy-text table read directly."""
    table, starts = env.unwrapped.P, np.flatnonzero(env.unwrapped.initial_state_distrib).tolist()
    rng, q = np.random.default_rng(0), np.zeros((len(table), len(table[0])))
    step, age, total = SimpleNamespace(alpha=ALPHA, gamma=GAMMA), 0, 0.0
    for _ in range(steps):
        step.state = starts[rng.integers(len(starts))] if age == 0 else step.next_state
        explores = rng.random() < EPSILON
        step.action = rng.integers(q.shape[1]) if explores else q[step.state].argmax()
        _, step.next_state, step.reward, step.terminated = table[step.state][step.action][0]
        q_learning_rule(q, step)
        total += step.reward
        age = 0 if step.terminated else (age + 1) % TIME_LIMIT
    return total / steps


class NumpyLearner:
    def __init__(self, states, actions):
        self.rows = {state: row for row, state in enumerate(states)}
        self.columns = {action: column for column, action in enumerate(actions)}
        self.actions, self.rng = actions, np.random.default_rng(0)
        self.q = np.zeros((len(states), len(actions)))

    def act(self, state):
        if self.rng.random() < EPSILON:
            return self.actions[self.rng.integers(len(self.actions))]
        return self.actions[self.q[self.rows[state]].argmax()]

    def observe(self, state, action, reward, reached, terminated=False):
        future = 0.0 if terminated else GAMMA * self.q[self.rows[reached]].max()
        pair = self.rows[state], self.columns[action]
        self.q[pair] += ALPHA * (reward + future - self.q[pair])


def bare_loop(env, steps):
    """Random actions, drawn beforehand. Returns the episodes finished."""
    episodes = 0
    env.reset(seed=0)
    for action in np.random.default_rng(0).integers(env.action_space.n, size=steps).tolist():
        _, _, terminated, truncated, _ = env.step(action)
        if terminated or truncated:
            episodes += 1
            env.reset()
    return episodes
