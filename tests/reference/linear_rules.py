"""Algorithms on features, learned again from a run's record.

`steps` has a (state, action, reward, next state, terminated, truncated) for each transition, and
`phi` gives a state's features, or those of a state and an action.
"""

import numpy as np


def steps_of(result):
    log, labels = result.transitions, result.env.states
    here, there = (
        column if labels is None else [labels[position] for position in column]
        for column in (log.states, log.next_states)
    )
    return list(
        zip(here, log.actions, log.rewards, there, log.terminated, log.truncated, strict=True)
    )


def q_learning(steps, phi, actions, alpha, gamma):
    """One vector of weights on `phi(state, action)`. Each step is divided by the largest squared
    norm that the states so far have had."""
    w, largest = 0.0, 0.0
    for state, action, reward, reached, terminated, _ in steps:
        here = np.array([phi(state, a) for a in range(actions)])
        w, largest = w + 0 * here[0], max(largest, (here**2).sum(axis=1).max())
        there = 0 * here if terminated else np.array([phi(reached, a) for a in range(actions)])
        error = reward + gamma * (there @ w).max() - here[action] @ w
        w = w + alpha / largest * error * here[action]
        largest = max(largest, (there**2).sum(axis=1).max())
    return w


def emphatic_td(steps, phi, ratios, alpha, gamma, lam):
    """Sutton, Mahmood and White (2016), with an interest of 1. `ratios` is π / b by action."""
    w, trace, followon, earlier = 0 * phi(steps[0][0]), 0.0, 0.0, 0.0
    for state, action, reward, reached, terminated, truncated in steps:
        x, ratio = phi(state), ratios[action]
        followon = earlier * gamma * followon + 1
        trace = ratio * (gamma * lam * trace + (lam + (1 - lam) * followon) * x)
        w = w + alpha * (reward + (0 if terminated else gamma * phi(reached) @ w) - x @ w) * trace
        earlier = ratio
        if terminated or truncated:
            trace, followon = 0.0, 0.0
    return w


def successor_features(steps, phi, alpha, gamma):
    """`phi(state) @ successors` is the discounted sum of the features to come, and
    `phi(state) @ rewards` the next reward."""
    rewards = 0 * phi(steps[0][0])
    successors = np.outer(rewards, rewards)
    for state, _, reward, reached, terminated, _ in steps:
        x = phi(state)
        future = 0 if terminated else gamma * phi(reached) @ successors
        successors = successors + alpha * np.outer(x, x + future - x @ successors)
        rewards = rewards + alpha * (reward - x @ rewards) * x
    return successors, rewards
