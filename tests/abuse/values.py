"""What to pass in place of a valid argument: wrong values, extreme ones, and odd partners."""

import numpy as np
import pandas as pd
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import tdzero as td
from abuse.calls import BOX, CAR, LINE, MAZE, POINTS, RBF, WALK, P, R, simulator

COUNTS = [0, 1, 2, 3, 9, 257, -1, 2**31, 2**53, 2**62, 2**64, 10**30]
REALS = [0.0, 0.5, 1.0, -1.0, 1e-320, 1 - 1e-16, 1e50, 1e100, -1e100, 1e300, np.nan, np.inf]
WRONG = [
    *(None, True, "x", "", b"x", 1j, 10**400, -np.inf, np.float32(0.5), *COUNTS, *REALS),
    *([], [[]], [1, [2]], ["a", "a"], [None], {}, {"a": 1}, {1}, object, abs, range(10**12)),
    *(np.ones(3), np.full((2, 2), np.nan), np.zeros((0, 2)), np.ones((2, 2, 2), np.float32).T),
    *(np.full(2, 1e300), np.broadcast_to(0.5, (10**6, 10**6)), np.broadcast_to(1, 10**11)),
    *(np.array(["a", "b"]), pd.DataFrame(), pd.DataFrame(R), pd.Series([1.0, None]), WALK),
    np.ones(2).reshape(2, *[1] * (39 if np.__version__ >= "2" else 31)),
]

_SCHEDULES = [td.VisitDecay(), td.LinearDecay(1, 0.1, episodes=2), td.ExponentialDecay(1, rate=0.5)]
_POLICIES = [td.Greedy(), td.UCB(), td.Softmax(1e-300), td.EpsilonGreedy(td.VisitDecay())]
_FEATURES = [
    *(RBF, td.Tiles(**BOX, size=7), td.Bins(**BOX, n=2), td.Fourier(**BOX), td.Scaled(**BOX)),
    *(td.Coarse(POINTS, 0.01), td.Kanerva(POINTS, 2), td.Lookup(np.eye(7), WALK.states)),
    *(td.Polynomial(**BOX) + td.Tiles(**BOX), td.CustomFeatures(lambda state: [1.0, 0.5], 2)),
]
_AGENTS = [
    *(td.DynaQ(), td.RMax(), td.TD(), td.LSTD(), td.ActorCritic(), td.NStepSarsa(), td.WatkinsQ()),
    *(td.DQN(hidden=[3], warmup=2), td.DifferentialSarsa(), td.Sarsa(bonus=td.bonus.Count())),
    td.PPO(envs=2, horizon=2, hidden=[3]),
]
_MODELS = [WALK, MAZE, td.envs.Student(), td.envs.Gambler(4), td.MDP(P, 1e100 * np.sign(R))]
_BANDIT_RULES = [
    *(td.bandits.Thompson(), td.bandits.KLUCB(), td.bandits.EXP3(), td.bandits.Gradient()),
    *(td.bandits.LinThompson(), td.bandits.SlidingWindow(td.UCB(), 2), *_POLICIES),
]
PARTNERS = {
    **dict.fromkeys(["alpha", "beta", "epsilon", "tau", "learning_rate"], _SCHEDULES),
    **dict.fromkeys(["policy", "behavior"], (*_POLICIES, "uniform", td.solve(WALK, 0.5).policy)),
    **dict.fromkeys(["agent", "agents"], _AGENTS),
    **dict.fromkeys(["env", "source", "mdp"], (*_MODELS, CAR, LINE, simulator())),
    "features": _FEATURES,
    "bonus": [td.bonus.Count(), td.bonus.Prediction(), td.bonus.ICM(), td.bonus.Empowerment()],
    "reach": [[], [0], WALK.states, ["right_goal"], [(1, 1)], np.ones(2, bool), lambda state: 1],
    "constraints": [[], [(R, 0.0)], [(R, 1e100), (-R, -1e100)], [(R[0], 9)], (R, 9), [(P, np.inf)]],
    "state": [lambda seen: seen, lambda seen: [0.5], lambda seen: {}, lambda seen: None],
    "callback": [lambda result: True, lambda result: result.values, lambda: None],
    "evaluate_on": [*_MODELS, CAR],
    "params": [{}, {"a": 1.0}, {"a": R}, {"a b": 1}, {"a": "x"}, {1: 1}],
    "rule": _BANDIT_RULES,
    "problem": [td.bandits.Linear(2, 2), td.bandits.Bernoulli([0, 1]), td.bandits.Samples([[1]])],
    "init": [1e100, td.QTable(WALK.states, WALK.actions), td.LinearQ(RBF, 3)],
}
"""Objects that are valid for an argument of that name, but may not suit the other arguments."""


def in_place_of(name, usual):
    """Half of the draws are of the usual type, so that several get past the checks together."""
    wrong = st.sampled_from(WRONG)
    near = st.sampled_from(PARTNERS[name]) if name in PARTNERS else _like(usual)
    return st.booleans().flatmap(lambda is_near: near if is_near else wrong | _like(usual))


def _like(usual):
    match usual:
        case bool():
            return st.booleans()
        case int():
            return st.sampled_from(COUNTS)
        case float():
            return st.sampled_from(REALS)
        case np.ndarray():
            shapes = arrays.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=3)
            reshaped = shapes.map(lambda shape: np.resize(usual, shape))
            numbers = st.sampled_from(REALS + COUNTS)
            return reshaped | st.builds(_spoiled, st.just(usual), st.integers(0, 30), numbers)
        case dict():
            return st.sampled_from(list(usual)).flatmap(
                lambda key: in_place_of(key, usual[key]).map(lambda x: usual | {key: x})
            )
    return st.sampled_from(COUNTS + REALS)


def _spoiled(array, position, number):
    copy = array.astype(float)
    copy.flat[position if position < array.size else slice(None)] = number
    return copy
