"""Small problems from the literature."""

import numpy as np

import tdzero as td
from tdzero.agents.setup import fitted

FAMILY = sorted(
    {*td.agents.__all__} - {"Agent", "DQN", "PPO", "QLearning", "Rule", "RuleStep", "FeatureStep"}
)
"""The agents on tables and linear values, besides Q-learning, which has tests of its own."""

DYNA_MAZE = """
    .......#G
    ..#....#.
    S.#....#.
    ..#......
    .....#...
    .........
"""
SMALL_MAZE = ["S..#", ".#..", "...G"]


def takes_fast_path(agent, env):
    return fitted(agent, env).start(env._env_factory([None])).is_plain


def one_state(terminates, time_limit=None):
    def outcomes(state, action):
        yield 1.0, 0, 1.0, terminates

    return td.MDP.explore(0, 1, outcomes, time_limit=time_limit)


def baird():
    """The problem, and the keywords of a prediction agent on it."""
    moves = np.zeros((7, 2, 7))
    moves[:, 0, :6], moves[:, 1, 6] = 1 / 6, 1
    features = np.c_[np.diag([2.0] * 6 + [1.0]), [1.0] * 6 + [2.0]]
    return td.MDP(moves, np.zeros((7, 2)), start=np.full(7, 1 / 7)), {
        "features": td.Lookup(features),
        "init": [1, 1, 1, 1, 1, 1, 10, 1],
        "policy": [[0, 1]] * 7,
        "behavior": [[6 / 7, 1 / 7]] * 7,
    }


def corridor():
    def outcomes(cell, action):
        reached = max(0, cell + (1 if (action == "right") != (cell == 1) else -1))
        yield 1.0, min(reached, 2), -1.0, reached == 3

    return td.MDP.explore(0, ["left", "right"], outcomes)


def maximisation_bias():
    """B's rewards are 41 points that have the shape of N(-0.1, 1)."""
    points = np.linspace(-5, 5, 41)
    probabilities = np.exp(-(points**2) / 2) / np.exp(-(points**2) / 2).sum()

    def outcomes(state, action):
        if state == "A":
            return [(1.0, "B", 0.0, action == "right")]
        return [
            (probability, "B", x - 0.1, True)
            for probability, x in zip(probabilities, points, strict=True)
        ]

    return td.MDP.explore("A", lambda s: ["left", "right"] if s == "A" else range(10), outcomes)


def exact_values(mdp, policy, gamma):
    """The state values of a policy that has `probabilities`."""
    moves, rewards = np.zeros((len(mdp.states),) * 2), np.zeros(len(mdp.states))
    for row in np.flatnonzero(~mdp.terminal):
        state = mdp.states[row]
        for action, share in zip(mdp.actions, policy.probabilities(state), strict=True):
            for probability, reached, reward, ends in mdp.outcomes(state, action) if share else ():
                rewards[row] += share * probability * reward
                moves[row, mdp.states.position(reached)] += share * probability * (not ends)
    return np.linalg.solve(np.eye(len(moves)) - gamma * moves, rewards)
