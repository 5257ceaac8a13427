"""A valid call of every public entry point, and values to put in place of each argument."""

import dataclasses
import functools
import inspect

import numpy as np

import tdzero as td

WRONG = [
    *(None, True, "x", -1, 0, 0.5, 3, 1e-320, 1e300, np.nan, np.inf, 2**31, 2**62, 10**30, 1j),
    *([], [[]], [1, [2]], ["a", "a"], {}, {"a": 1}, object, abs, range(10**12)),
    *(np.ones(3), np.full((2, 2), np.nan), np.zeros((0, 2)), np.ones((2, 2, 2), np.float32).T),
    *(np.full(2, 1e300), np.broadcast_to(0.5, (10**6, 10**6))),
]

WALK, CAR = td.envs.RandomWalk(), td.envs.MountainCar()
BOX = {"low": CAR.low, "high": CAR.high}
POINTS = np.random.default_rng(0).uniform(CAR.low, CAR.high, (30, 2))
P, R = np.full((2, 2, 2), 0.5), np.ones((2, 2))
LOG = {
    "state": [0, 1],
    "action": [0, 1],
    "reward": [0, 1],
    "next_state": [1, 0],
    "terminated": [0, 1],
}
PULLS = {"arm": ["a", "b"], "reward": [0, 1], "probability": [0.5, 0.5]}


def outcomes(state, action):
    yield 1.0, 0, 1.0, True


def trained(agent, env=WALK):
    result = td.train(agent, env, steps=60, seed=0)
    return result.policy, repr(result), result.returns


def used(made):
    """Uses what a call made, since a bad setting may only bite then."""
    if isinstance(made, td.Agent):
        trained(made)
        trained(made, CAR)
    elif isinstance(made, td.Features):
        made(np.zeros((2, made.dimensions)))
    elif isinstance(made, td.Schedule):
        trained(td.QLearning(alpha=made))
    elif isinstance(made, td.Environment):
        trained(td.QLearning(), made)
    elif isinstance(made, td.bandits.Problem):
        td.bandits.simulate(td.UCB(), made, steps=9, runs=2)
    elif isinstance(made, td.Policy | td.bandits.Rule):
        td.bandits.simulate(made, td.bandits.Bernoulli([0.1, 0.5]), steps=9, runs=2)
    elif isinstance(made, td.bandits.Bandit):
        made.update(made.choose(), reward=1.0)
    repr(made)


def on(make, method):
    """A method of a fresh object."""

    @functools.wraps(getattr(make(), method))
    def call(*arguments, **keywords):
        return getattr(make(), method)(*arguments, **keywords)

    return call


def without_arguments(namespace):
    """Every class that can be made from its defaults."""
    for name in namespace.__all__:
        kind = getattr(namespace, name)
        described = dataclasses.is_dataclass(kind) or namespace is td.envs
        if isinstance(kind, type) and described and name != "Agent":
            defaults = [
                p.default is not p.empty for p in inspect.signature(kind).parameters.values()
            ]
            if defaults and all(defaults):
                yield name, (kind, {})


def bandit():
    return td.bandits.Bandit(["a", "b"], seed=0)


def learner():
    return td.Learner(td.SarsaLambda(), states=2, actions=2)


def rbf():
    return td.RBF.grid(**BOX, n=3)


CALLS = {
    **dict(without_arguments(td)),
    **dict(without_arguments(td.envs)),
    **dict(without_arguments(td.bandits)),
    "train": (td.train, {"agent": td.QLearning(), "env": WALK, "steps": 9}),
    "resume": (td.resume, {"result": td.train(td.QLearning(), WALK, steps=9), "steps": 9}),
    "rollout": (td.rollout, {"env": WALK, "policy": lambda state: "left"}),
    "probabilities": (td.UCB().probabilities, {"values": [1, 2]}),
    "LinearDecay": (td.LinearDecay, {"start": 1, "end": 0, "steps": 5}),
    "ExponentialDecay": (td.ExponentialDecay, {"start": 1, "rate": 0.5}),
    "RBF": (td.RBF, {"centers": POINTS, "sigma": 1}),
    "RBF.grid": (td.RBF.grid, BOX | {"n": 3}),
    "RBF.random": (td.RBF.random, BOX | {"n": 3}),
    "RBF()": (on(rbf, "__call__"), {"points": POINTS}),
    "least_squares": (on(rbf, "least_squares"), {"points": POINTS, "targets": POINTS[:, 0]}),
    "Tiles": (td.Tiles, BOX),
    "Bins": (td.Bins, BOX),
    "Fourier": (td.Fourier, BOX),
    "Coarse": (td.Coarse, {"centers": POINTS, "radius": 1}),
    "Kanerva": (td.Kanerva, {"prototypes": POINTS, "active": 2}),
    "Lookup": (td.Lookup, {"matrix": R}),
    "QTable": (td.QTable, {"states": 2, "actions": 2}),
    "QTable.correct": (
        on(lambda: td.QTable(2, 2), "correct"),
        {"state": 0, "action": 0, "target": 1},
    ),
    "LinearQ": (td.LinearQ, {"features": rbf(), "actions": 2}),
    "LinearQ()": (on(lambda: td.LinearQ(rbf(), 2), "__call__"), {"state": POINTS[0]}),
    "MDP": (td.MDP, {"P": P, "R": R}),
    "MDP.explore": (td.MDP.explore, {"start": 0, "actions": 2, "outcomes": outcomes}),
    "MDP.from_pairs": (
        td.MDP.from_pairs,
        {"P": P[0], "R": R[0], "s_indices": [0, 1], "a_indices": [0, 0]},
    ),
    "MDP.from_table": (td.MDP.from_table, {"table": LOG | {"probability": [1, 1]}}),
    "MDP.estimate": (td.MDP.estimate, {"log": LOG}),
    "POMDP": (td.POMDP, {"P": P, "R": R, "seen": P}),
    "Maze": (td.envs.Maze, {"text": "S.G"}),
    "solve": (td.solve, {"mdp": WALK, "gamma": 0.9}),
    "evaluate": (td.evaluate, {"mdp": WALK, "policy": "uniform", "gamma": 0.9}),
    "Simulator": (
        td.Simulator,
        {"reset": lambda r: 0, "step": lambda s, a, r: (0, 0, True), "states": 2, "actions": 2},
    ),
    "Rule": (td.Rule, {"update": lambda q, step: None}),
    "Learner": (td.Learner, {"agent": td.QLearning(), "states": 2, "actions": 2}),
    "Learner.act": (on(learner, "act"), {"state": 0}),
    "Learner.observe": (
        on(learner, "observe"),
        {"state": 0, "action": 0, "reward": 1, "next_state": 1},
    ),
    "replay": (td.replay, {"agent": td.Sarsa(), "log": LOG}),
    "simulate": (
        td.bandits.simulate,
        {"rule": td.UCB(), "problem": td.bandits.Testbed(), "steps": 9},
    ),
    "Bernoulli": (td.bandits.Bernoulli, {"means": [0.1, 0.5]}),
    "Gaussian": (td.bandits.Gaussian, {"means": [0.1, 0.5]}),
    "Samples": (td.bandits.Samples, {"rewards": [[0, 1], [2]]}),
    "SlidingWindow": (td.bandits.SlidingWindow, {"rule": td.UCB()}),
    "Bandit": (td.bandits.Bandit, {"arms": ["a", "b"]}),
    "Bandit.decide": (on(bandit, "decide"), {}),
    "Bandit.warm_start": (on(bandit, "warm_start"), {"log": PULLS}),
    "Bandit.from_json": (td.bandits.Bandit.from_json, {"text": bandit().to_json(), "resume": True}),
    "bandits.evaluate": (td.bandits.evaluate, {"target": {"a": 0.5, "b": 0.5}, "log": PULLS}),
}
