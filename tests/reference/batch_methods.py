"""Fitted Q-iteration and LSTDQ on a list of `agents.Step`, one transition at a time."""

import numpy as np


def fitted_q(make_regressor, steps, actions, gamma, iterations):
    """Returns a function from inputs to a row of values."""

    def row(inputs):
        return np.array([regressor.predict([inputs])[0] for regressor in regressors])

    def target(step):
        if step.next is None or not regressors:
            return step.reward
        return step.reward + gamma * row(step.next.features)[step.next.allowed].max()

    regressors = []
    by_action = [[step for step in steps if step.action == action] for action in range(actions)]
    for _ in range(iterations):
        regressors = [
            make_regressor().fit([step.point.features for step in own], [*map(target, own)])
            for own in by_action
        ]
    return row


def lstdq(steps, actions, gamma, ridge, policy):
    """The weights of `policy`, a function from a point to an action."""
    size, one_hot = len(steps[0].point.features) * actions, np.eye(actions)
    matrix, payoffs = ridge * np.eye(size), np.zeros(size)
    for step in steps:
        here, there = np.kron(step.point.features, one_hot[step.action]), 0
        if step.next is not None:
            there = np.kron(step.next.features, one_hot[policy(step.next)])
        matrix += np.outer(here, here - gamma * there)
        payoffs += here * step.reward
    return np.linalg.solve(matrix, payoffs).reshape(-1, actions)
