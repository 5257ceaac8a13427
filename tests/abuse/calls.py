"""A valid call of every public entry point.

Arrays hold only numbers that float32 keeps exactly, so that they can be given in any dtype.
"""

import functools
import inspect

import gymnasium as gym
import numpy as np
from sklearn.tree import DecisionTreeRegressor

import tdzero as td

WALK, CAR, LINE = td.envs.RandomWalk(), td.envs.MountainCar(), td.envs.ContinuousWalk()
MAZE = td.envs.Maze("S.\n.G")
BOX = {"low": np.array([-1.25, -0.125]), "high": np.array([0.625, 0.125])}
POINTS = np.random.default_rng(0).integers(-64, 64, (12, 2)) / [128, 1024]
P = np.array([[[0.25, 0.75], [1, 0]], [[0.5, 0.5], [0.125, 0.875]]])
R = np.array([[1.0, 2], [3, 5]])
ALLOWED = np.array([[True, False], [True, True]])
LOG = {
    "state": np.array([0, 1, 0]),
    "action": np.array([0, 1, 1]),
    "reward": np.array([0, 1, 0.5]),
    "next_state": np.array([1, 0, 1]),
    "terminated": np.array([False, True, False]),
}
PULLS = {"arm": ["a", "b"], "reward": np.array([0, 1.0]), "probability": np.array([0.5, 0.25])}
RBF = td.RBF.grid(**BOX, n=3)
BUMPS = td.RBF.grid(0, 1, 3)
FILE = "work.npz"


def outcomes(state, action):
    yield 1.0, 0, 1.0, True


def simulator():
    return td.Simulator(lambda r: 0, lambda s, a, r: (1 - s, a, a == 1), states=2, actions=2)


def trained(agent=None, env=WALK, **keywords):
    return td.train(agent or td.QLearning(), env, steps=40, seed=0, **keywords)


def watched():
    agent = td.QLearning(bonus=td.bonus.Count())
    keywords = {"record": True, "snapshots": [20], "evaluate_every": 20, "evaluation_steps": 5}
    return trained(agent, MAZE, **keywords)


def swept():
    return td.sweep(td.QLearning(), WALK, {"alpha": [0.1, 0.5]}, steps=40, runs=3, seed=0)


def simulated():
    return td.bandits.simulate(
        td.UCB(), td.bandits.Testbed(2), steps=9, runs=2, seed=0, record=True
    )


def plane():
    return td.LinearQ(RBF, 2, np.arange(18.0).reshape(9, 2))


def bandit(*rule, **keywords):
    made = td.bandits.Bandit(["a", "b"], *rule, seed=0, samples=10, **keywords)
    made.update("a", 1.0, R[0] if keywords else None)
    return made


def exported(env):
    made = env.to_gymnasium()
    made.reset(seed=0)
    return made


def wrapper():
    made = td.bonus.Wrapper(exported(CAR), td.bonus.SimHash(slots=64) + td.bonus.Count())
    made.reset(seed=0)
    return made


def pomdp_file():
    with open("work.pomdp", "w") as file:
        file.write("states: 2 actions: 1 observations: 2 T: * uniform O: * uniform")
    return "work.pomdp"


def saved():
    td.save(WALK, FILE)
    return FILE


def public():
    """Everything that has a public name."""
    found = {name: getattr(td, name) for name in td.__all__}
    for space, module in list(found.items()):
        if inspect.ismodule(module):
            del found[space]
            found |= {f"{space}.{name}": getattr(module, name) for name in module.__all__}
    return found | {"bonus.Wrapper": td.bonus.Wrapper}


def methods(kind):
    """The names of a class's public methods, less those that it takes from another library."""
    for name in dir(kind):
        if not name.startswith("_") or name in ("__call__", "__getitem__"):
            owner = next(base for base in kind.__mro__ if name in vars(base))
            if owner.__module__.startswith("tdzero") and callable(getattr(kind, name)):
                yield name


# Users get these from a call, or build on them, and never make one.
NEVER_MADE = {
    *("Policy", "Schedule", "Environment", "Features", "ActionValues", "Agent", "RuleStep"),
    "FeatureStep",
    "GaussianPolicy",
    *("DivergenceError", "EpisodeTooLongError", "LinearFit", "StateValues", "Result", "Rollout"),
    *("Transitions", "Replay", "Solution", "Fit", "RegressorQ", "Comparison", "Score", "Scores"),
    *(
        "LogEvaluation",
        "Sweep",
        "bandits.ArmSummary",
        "bandits.Curves",
        "bandits.Estimate",
        "bandits.Evaluation",
    ),
    *("BeliefPlan", "BeliefPolicy"),
    *("bandits.Problem", "bandits.Record", "bandits.Rule", "bandits.Summary", "bonus.Bonus"),
}

# The arguments of each function and class that needs some, or that takes arrays.
ARGUMENTS = {
    "train": {"agent": td.QLearning(), "env": WALK, "steps": 9, "snapshots": np.array([2, 4])},
    "resume": {"result": trained(), "steps": 9},
    "rollout": {"env": WALK, "policy": lambda state: "left", "episodes": 2},
    "sweep": {"agents": td.Sarsa(), "env": WALK, "grid": {"alpha": P[0, 0]}, "steps": 9, "runs": 2},
    "save": {"value": WALK, "path": FILE},
    "load": lambda: {"path": saved()},
    "QLearning": {"init": np.arange(14.0).reshape(7, 2)},
    "LinearDecay": {"start": 1, "end": 0, "steps": 5},
    "ExponentialDecay": {"start": 1, "rate": 0.5},
    "RBF": {"centers": POINTS, "sigma": P[0, 0]},
    "RBF.grid": BOX | {"n": np.array([2, 3])},
    "RBF.random": BOX | {"n": 3},
    "RBF.kmeans": {"points": POINTS, "n": 2},
    "RBF.gmm": {"points": POINTS, "n": 1},
    "Tiles": BOX | {"tiles": np.array([2, 3])},
    "Bins": BOX,
    "Bins.from_edges": {"edges": R},
    "Fourier": BOX,
    "Polynomial": BOX,
    "CustomFeatures": {"function": lambda state: [1.0], "size": 1},
    "JoinedFeatures": {"parts": [td.Polynomial(**BOX), td.Tiles(**BOX)]},
    "Scaled": BOX,
    "Coarse": {"centers": POINTS, "radius": 1},
    "Coarse.random": BOX | {"n": 3},
    "Kanerva": {"prototypes": POINTS, "active": 2, "scale": R[0]},
    "Kanerva.random": BOX | {"n": 3, "active": 2},
    "Lookup": {"matrix": R},
    "QTable": {"states": 2, "actions": 2, "init": R, "allowed": ALLOWED},
    "LinearQ": {"features": RBF, "actions": 2, "init": POINTS[:9]},
    "NetworkQ": {"features": RBF, "actions": 2, "hidden": np.array([3, 2])},
    "MDP": {"P": P, "R": R, "start": P[0, 0], "allowed": ALLOWED},
    "ValuePolicy": {"rule": td.Softmax(), "q": td.QTable(2, 2)},
    "MDP.per_action": {"P": P, "R": R},
    "MDP.explore": {"start": 0, "actions": 2, "outcomes": outcomes, "allowed": lambda s: [1]},
    "MDP.explore_arrays": {"start": 0, "actions": 2, "outcomes": outcomes},
    "MDP.from_pairs": {
        "P": P[0],
        "R": R[0],
        "s_indices": np.array([0, 1]),
        "a_indices": np.array([1, 0]),
    },
    "MDP.from_shocks": {"R": P, "Q": P[0], "moves": np.array([1, 0]), "rows": np.array([0, 1])},
    "MDP.from_table": {"table": LOG | {"probability": np.ones(3)}},
    "MDP.from_gymnasium": {"env": gym.make("FrozenLake-v1")},
    "MDP.estimate": {"log": LOG},
    "POMDP": {"P": P, "R": R, "seen": P, "start": P[0, 0]},
    "POMDP.read": lambda: {"path": pomdp_file()},
    "solve": {"mdp": td.MDP(P, R), "gamma": 0.9},
    "evaluate": {"mdp": td.MDP(P, R), "policy": P[0], "gamma": 0.9, "horizon": 2, "final": R[0]},
    "MarkovChain": {"mdp": td.MDP(P, R), "policy": P[0]},
    "Simulator": BOX
    | {"reset": lambda r: POINTS[0], "step": lambda s, a, r: (s, 0, True), "actions": 2},
    "Rule": {"update": lambda q, step: None},
    "CustomPolicy": {"function": lambda values: np.ones(len(values))},
    "Learner": {"agent": td.QLearning(), "states": 2, "actions": 2},
    "Log": {"data": LOG},
    "evaluate_log": {"policy": "uniform", "log": LOG, "gamma": 0.9, "probability": 0.5},
    "replay": {"agent": td.Sarsa(), "log": LOG},
    "DQN": {"hidden": np.array([3]), "batch_size": 2, "buffer_size": 20, "warmup": 5},
    "PPO": {"envs": 2, "horizon": 4, "epochs": 1, "hidden": np.array([3])},
    "FittedQ": {"regressor": DecisionTreeRegressor(random_state=0), "iterations": 2},
    "envs.Maze": {"text": "S.G\n...", "wind": np.array([0, -1, 0])},
    "envs.Gambler": {"goal": 6},
    "envs.Inventory": {"capacity": 3},
    "bonus.Sum": {"parts": [td.bonus.Count(), td.bonus.Constant()]},
    "bonus.SimHash": {"slots": 64},
    "bonus.empowerment": {"mdp": WALK},
    "bonus.Wrapper": {"env": exported(WALK), "bonus": td.bonus.Count()},
    "bandits.simulate": {"rule": td.UCB(), "problem": td.bandits.Testbed(), "steps": 9, "runs": 2},
    "bandits.Bernoulli": {"means": P[0, 0]},
    "bandits.Gaussian": {"means": R[0], "sigma": R[1]},
    "bandits.Samples": {"rewards": R},
    "bandits.Linear": {"weights": R},
    "bandits.Drifting": {"problem": td.bandits.Testbed(2)},
    "bandits.Discounted": {"rule": td.UCB()},
    "bandits.SlidingWindow": {"rule": td.UCB()},
    "bandits.Bandit": {"arms": ["a", "b"]},
    "bandits.Bandit.from_json": {"text": bandit().to_json(), "resume": True},
    "bandits.evaluate": {"target": P[0], "log": PULLS, "arms": ["a", "b"], "predictions": R},
    "plots.animate": {"played": td.rollout(MAZE, td.solve(MAZE, 0.9).policy, record=True)},
    "plots.bandit_curves": {"curves": simulated()},
    "plots.basis": {"features": BUMPS},
    "plots.convergence": {"solutions": td.solve(WALK, 0.9, history=True)},
    "plots.fit": {"fitted": BUMPS.least_squares(R[0], R[1]), "points": P[0, 0], "targets": R[1]},
    "plots.heat_map": {"q": td.QTable(2, 2, R), "limits": R[0]},
    "plots.learning_curves": {"results": trained(runs=2)},
    "plots.maze": {"env": MAZE, "values": np.arange(4.0)},
    "plots.mean_curve": {"x": R[0], "samples": R},
    "plots.policy_map": {"policy": td.Greedy().on(plane())},
    "plots.sensitivity": {"table": swept()},
    "plots.snapshots": {"source": watched()},
    "plots.state_values": {"values": trained(td.TD()).v},
    "plots.strategy_card": {"source": td.solve(td.envs.Blackjack(), 1)},
    "plots.value_lines": {"values": td.LinearQ(BUMPS, 2)},
    "plots.value_map": BOX | {"values": plane()},
    "plots.value_surface": {"values": plane()},
    "plots.values": {"source": td.QTable(2, 2)},
}


def gaussian_learner():
    return td.Learner(td.ActorCritic(features=RBF), action_low=[-1, 0], action_high=1, seed=0)


def by_ppo(env, **settings):
    return trained(td.PPO(**ARGUMENTS["PPO"], **settings), env, points=4, record=True)


AT_POINTS = {"points": POINTS, "X": POINTS, "targets": POINTS[:, 0]}
IN_TABLE = {"state": 0, "action": 0, "target": 1, "reward": 1, "next_state": 1}
IN_PLANE = IN_TABLE | {"state": POINTS[0], "next_state": POINTS[1]}
IN_MAZE = {"state": (0, 0), "action": "up", "step": 0, "kinds": "S"}
ON_ROW = {"values": R[0], "allowed": ALLOWED[1], "counts": R[1], "q": td.QTable(2, 2)}
ON_ARMS = {"arm": "a", "reward": 1, "other": bandit(), "log": PULLS}
TIGER = {"belief": P[0, 0], "action": "listen", "observation": "hear_left"}
ON_DATA = {"source": WALK, "steps": 30}

# For each kind of object: what makes one, and its methods' arguments by name.
OBJECTS = {
    "greedy": (td.Greedy, ON_ROW),
    "softmax": (td.Softmax, ON_ROW),
    "ucb": (td.UCB, ON_ROW),
    "rbf": (lambda: td.RBF.grid(**BOX, n=3), AT_POINTS),
    "tiles": (lambda: td.Tiles(**BOX, tiles=2, tilings=2), AT_POINTS),
    "joined": (lambda: RBF + td.Tiles(**BOX, tiles=2, tilings=2), AT_POINTS),
    "bins": (lambda: td.Bins(**BOX, n=2), AT_POINTS),
    "linear_fit": (lambda: BUMPS.least_squares(R[0], R[1]), {"points": R[0], "targets": R[1]}),
    "table": (lambda: td.QTable(2, 2, R, allowed=ALLOWED), IN_TABLE),
    "linear_q": (plane, IN_PLANE),
    "binned_q": (lambda: td.LinearQ(td.Bins(**BOX, n=2), 2), IN_PLANE),
    "lookup_q": (lambda: td.LinearQ(td.Lookup(R), 2), IN_TABLE),
    "network_q": (lambda: td.NetworkQ(RBF, 2, hidden=[3], seed=0), IN_PLANE),
    "state_values": (lambda: trained(td.TD(), MAZE).v, IN_MAZE),
    "policy": (lambda: td.UCB().on(td.QTable(2, 2), seed=0), IN_TABLE),
    "linear_policy": (lambda: td.Softmax().on(plane(), seed=0), IN_PLANE),
    "planned_policy": (lambda: td.solve(MAZE, 0.9, horizon=2).policy, IN_MAZE),
    "gaussian_policy": (lambda: gaussian_learner().policy, IN_PLANE),
    "gaussian_learner": (gaussian_learner, IN_PLANE | {"action": R[0]}),
    "categorical_policy": (lambda: by_ppo(CAR).policy, IN_PLANE),
    "finite_categorical_policy": (lambda: by_ppo(MAZE).policy, IN_MAZE),
    "gaussian_network_policy": (lambda: by_ppo(td.envs.MountainCarContinuous()).policy, IN_PLANE),
    "logits": (lambda: by_ppo(CAR).policy.q, IN_PLANE),
    "result": (watched, {"runs": 0}),
    "transitions": (lambda: watched().transitions, {}),
    "shocks": (lambda: td.MDP.from_shocks(P, P[0]), {"state": (0, 0), "action": 0, "R": P}),
    "maze": (lambda: MAZE, IN_MAZE),
    "labels": (lambda: MAZE.actions, {"label": "up", "position": 0, "name": "x", "chosen": ["up"]}),
    "pomdp": (lambda: td.envs.Tiger().pomdp, TIGER),
    "belief_policy": (lambda: td.solve(td.envs.Tiger().pomdp, 0.5).policy, TIGER),
    "beliefs": (td.envs.Tiger, TIGER | {"state": td.envs.Tiger().states[0]}),
    "exported": (lambda: exported(WALK), {"action": 0}),
    "wrapper": (wrapper, {"action": 0}),
    "learner": (lambda: td.Learner(td.SarsaLambda(), states=2, actions=2, seed=0), IN_TABLE),
    "linear_learner": (lambda: td.Learner(td.Sarsa(features=RBF), actions=2, seed=0), IN_PLANE),
    "replayed": (lambda: td.replay(td.Sarsa(), LOG, seed=0), {}),
    "chain": (lambda: td.MarkovChain(td.MDP(P, R), "uniform"), {"gamma": 0.5}),
    "solution": (lambda: td.solve(MAZE, 0.9, horizon=2), IN_MAZE),
    "lspi": (td.LSPI, ON_DATA),
    "fitted_q": (lambda: td.FittedQ(**ARGUMENTS["FittedQ"]), ON_DATA),
    "regressor_q": (
        functools.cache(lambda: td.FittedQ(**ARGUMENTS["FittedQ"]).fit(MAZE, steps=30, seed=0).q),
        IN_MAZE | {"target": 1},
    ),
    "swept": (swept, {"metric": "returns", "first": 0, "second": 1}),
    "curves": (simulated, {}),
    "bandit": (bandit, ON_ARMS),
    "linear_bandit": (
        lambda: bandit(td.bandits.LinUCB(), features=2),
        ON_ARMS | {"context": R[0], "other": bandit(td.bandits.LinUCB(), features=2)},
    ),
    "summary": (lambda: bandit().summary(), {}),
    "judged": (lambda: td.bandits.evaluate(**ARGUMENTS["bandits.evaluate"], seed=0), {}),
}
# Where one method needs other arguments than its object's. None: that object does not offer it.
OWN_ARGUMENTS = {
    "maze.with_rewards": {"R": np.ones(MAZE.allowed.shape)},
    "beliefs.with_rewards": {"R": np.ones(td.envs.Tiger().allowed.shape)},
    "labels.plain_flag_rows": {"name": "x", "cells": [["up"]]},
    "labels.flag_rows": {"name": "x", "column": [["up"], None]},
    "bandit.add_arm": {"arm": "c"},
    "bandit.update_counts": {"arm": "a", "pulls": 5, "successes": 1},
    "bandit.warm_start": {"log": PULLS},
    "bandit.weights": None,
    "linear_bandit.add_arm": {"arm": "c"},
    "linear_bandit.update": {"arm": ["a", "b"], "reward": R[0], "context": R},
    "linear_bandit.update_counts": {"arm": "a", "pulls": 5, "successes": 1, "context": R[0]},
    "linear_bandit.warm_start": {"log": PULLS | {"context": R}},
    "network_q.correct": None,
    "logits.correct": None,
    "logits.plot": None,
    "regressor_q.correct": None,
    "lookup_q.plot": None,
    "gaussian_policy.plot": None,
    "gaussian_learner.probabilities": None,
    "policy.plot": None,
    "planned_policy.plot": None,
}


def on_fresh(make, method):
    @functools.wraps(getattr(make(), method))
    def call(*arguments, **keywords):
        call.owner = make()
        return getattr(call.owner, method)(*arguments, **keywords)

    call.method = getattr(type(make()), method)
    return call


def taken_by(function, arguments):
    names = inspect.signature(function).parameters
    return {name: x for name, x in ({"seed": 0} | arguments).items() if name in names}


def calls():
    """By name: a function, and valid arguments. Some write `FILE` in the current folder."""
    functions = {name: value for name, value in public().items() if name not in NEVER_MADE}
    for name in ARGUMENTS.keys() - functions.keys():
        functions[name] = functools.reduce(getattr, name.split("."), td)
    found = {}
    for name, function in functions.items():
        given = ARGUMENTS.get(name, {})
        found[name] = function, taken_by(function, {}) | (given() if callable(given) else given)
    for owner, (make, usual) in OBJECTS.items():
        sample = make()
        for method in methods(type(sample)):
            given = OWN_ARGUMENTS.get(f"{owner}.{method}", usual)
            static = inspect.getattr_static(sample, method)
            if given is not None and not isinstance(static, staticmethod | classmethod):
                function = on_fresh(make, method)
                found[f"{owner}.{method}"] = function, taken_by(function, given)
    return dict(sorted(found.items()))
