"""Each limit is read from docs/limits.md, and input just past it is refused with that number."""

import inspect
import itertools
import math
import re
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator

import tdzero as td

WALK, LINE = td.envs.RandomWalk(), td.envs.ContinuousWalk()
BANDITS, BONUS, ENVS = td.bandits, td.bonus, td.envs


def stated():
    text = (Path(__file__).parents[1] / "docs" / "limits.md").read_text(encoding="utf-8")
    for what, size in re.findall(r"^\| (.+) \| (\d.*) \|$", text, re.MULTILINE):
        if power := re.fullmatch(r"2([⁰¹²³⁴-⁹]+)( − 1)?", size):
            exponent = int(power[1].translate(str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹", "0123456789")))
            yield what, 2**exponent - bool(power[2])
        else:
            yield what, float(size) if "e" in size else int(size.replace(",", ""))


LIMITS = dict(stated())


def train(agent=None, env=WALK, **keywords):
    return td.train(agent or td.QLearning(), env, **{"steps": 1} | keywords)


def learner(states=2, actions=2, low=None, **settings):
    box = {"states": states} if low is None else {"low": low, "high": low + 1}
    return td.Learner(td.QLearning(**settings), actions=actions, **box)


def simulator(**keywords):
    return td.Simulator(lambda rng: 0, lambda s, a, rng: (0, 0.0, True), **keywords)


def counting_up(states):
    def step(count, action, rng):
        return count + 1, 0.0, False

    train(env=td.Simulator(lambda rng: 1, step, actions=1, compile=True), steps=states - 1)


def arrows(states):
    maze = ENVS.Maze("S" + "." * (states - 2) + "G")
    td.plots.maze(maze, policy=td.Greedy().on(td.QTable(maze.states, maze.actions)))


def lines(count):
    grid = {"alpha": [0.1, 0.2], "gamma": np.linspace(0, 1, count)}
    td.sweep(td.QLearning(), WALK, grid, steps=1, runs=1).plot("alpha")


class Restless(BaseEstimator):
    """A regressor whose predictions never settle."""

    signs = itertools.cycle([1.0, -1.0])

    def fit(self, inputs, targets):
        self.value = next(self.signs)
        return self

    def predict(self, inputs):
        return np.full(len(inputs), self.value)


def spreading(states):
    side = math.isqrt(states) + 1
    td.bonus.empowerment(td.MDP(np.full((side, 2, side), 1 / side), np.zeros(side)), n=30)


def yielding(count):
    outcome = 1 / count, 0, 0.0, True
    td.MDP.explore_arrays(0, 1, lambda states, actions: itertools.repeat(outcome, count))


# Calls that need at least so much of the thing.
NEEDING = {
    "States": [lambda n: td.QTable(n, 1), lambda n: simulator(states=range(n), actions=1)],
    "Actions": [lambda n: td.QTable(1, n), lambda n: learner(actions=n)],
    "Numbers in a continuous action": [lambda n: simulator(action_low=np.zeros(n), action_high=1)],
    "The size of a reward": [
        lambda x: td.MDP([[[1]]], [-x]),
        lambda x: learner().observe(0, 0, x, 1),
        lambda x: BANDITS.Bandit(2, td.UCB()).update(0, x),
    ],
    "`constraints`": [lambda n: td.solve(WALK, 0.5, constraints=[(np.zeros(7), 1)] * n)],
    "The size of a starting value": [lambda x: learner(init=x), lambda x: td.QTable(1, 1, -x)],
    "`steps`, `episodes`, and any count": [
        lambda n: train(steps=n),
        lambda n: train(steps=None, episodes=n),
    ],
    "`seed`": [lambda n: train(seed=n)],
    "`threads`": [lambda n: train(threads=n)],
    "`runs` of": [
        lambda n: train(runs=n),
        lambda n: td.sweep(td.Sarsa(), WALK, {"alpha": [0.1]}, steps=1, runs=n),
    ],
    "`snapshots`": [lambda n: train(snapshots=range(n)), lambda n: train(snapshots=np.arange(n))],
    "An agent's `n`": [
        lambda n: td.NStepSarsa(n=n),
        lambda n: td.MonteCarlo(horizon=n),
        lambda n: td.PPO(horizon=n),
    ],
    "`planning_steps`": [lambda n: td.DynaQ(planning_steps=n)],
    "Weights of `LSTD`": [lambda n: train(td.LSTD(features=td.RBF.grid(0, 1, n)), LINE)],
    "Dense features": [
        lambda n: td.LSPI(td.RBF.grid(0, 1, n // 2 + 1)).fit(LINE, steps=50, seed=0)
    ],
    "Hidden layers": [lambda n: td.DQN(hidden=[1] * n), lambda n: td.PPO(hidden=[1] * n)],
    "Weights of a network": [
        lambda n: train(td.DQN(hidden=[math.isqrt(n)] * 2)),
        lambda n: train(td.PPO(hidden=[512] * (n // 512**2 + 1))),
    ],
    "Units of": [lambda n: td.PPO(hidden=n)],
    "`envs`": [lambda n: td.PPO(envs=n)],
    "Weights times": [lambda n: train(td.DQN(hidden=[100, 100], batch_size=n // 10_000))],
    "Tables in": [lambda n: td.Rule(lambda q, step: None, memory=n)],
    "Strings among": [lambda n: simulator(states=[*map(str, range(n))], actions=1, compile=True)],
    "Cells of `Bins`": [
        lambda n: td.Bins([0, 0], [1, 1], math.isqrt(n) + 1),
        lambda n: td.RBF.grid([0, 0], [1, 1], math.isqrt(n) + 1),
        lambda n: td.RBF.random(0, 1, n),
        lambda n: td.Tiles(0, 1, size=n),
    ],
    "Bins or tiles": [lambda n: td.Bins(0, 1, n), lambda n: td.Tiles(0, 1, n)],
    "`tilings`": [lambda n: td.Tiles(0, 1, tilings=n)],
    "`Polynomial`": [lambda n: td.Polynomial(0, 1, degree=n - 1)],
    "`CustomFeatures`": [
        lambda n: td.CustomFeatures(len, n),
        lambda n: td.CustomFeatures(len, n - 1) + td.CustomFeatures(len, 1),
    ],
    "`Fourier`": [lambda n: td.Fourier(0, 1, order=n - 1)],
    "Dimensions that": [lambda n: learner(low=np.zeros(n), bonus=BONUS.Count())],
    "`bits`": [lambda n: BONUS.SimHash(bits=n)],
    "`slots`": [lambda n: BONUS.SimHash(slots=n)],
    "Weights of `Prediction`": [lambda n: learner(math.isqrt(n) + 1, bonus=BONUS.Prediction())],
    "`size` of `ICM`": [lambda n: BONUS.ICM(size=n)],
    "`hidden` of `ICM`": [lambda n: BONUS.ICM(hidden=n)],
    "`n` of empowerment": [lambda n: BONUS.Empowerment(n=n), lambda n: BONUS.empowerment(WALK, n)],
    "Sequences of": [lambda n: learner(actions=n, bonus=BONUS.Empowerment(n=1))],
    "Cells of a `Maze`": [lambda n: ENVS.Maze("S" * n)],
    "`length` of": [ENVS.RandomWalk, ENVS.RiverSwim],
    "`capacity`": [ENVS.Inventory],
    "`goal`": [ENVS.Gambler],
    "`size` of `DeepSea`": [ENVS.DeepSea],
    "Arms of": [BANDITS.Testbed, lambda n: BANDITS.Bernoulli(np.zeros(n))],
    "Arms that": [BANDITS.Bandit],
    "Features of": [lambda n: BANDITS.Bandit(2, features=n), lambda n: BANDITS.Linear(2, n)],
    "The size of a feature": [
        lambda x: BANDITS.Bandit(2, BANDITS.LinUCB(), features=1).choose([x])
    ],
    "The size of a mean": [lambda x: BANDITS.Gaussian([x]), lambda x: BANDITS.Testbed(sigma=x)],
    "`steps` of `simulate`": [lambda n: BANDITS.simulate(td.UCB(), BANDITS.Testbed(), steps=n)],
    "`samples`": [lambda n: BANDITS.Bandit(2, samples=n), lambda n: BANDITS.Bandit(2, window=n)],
    "Features drawn": [lambda n: td.RBF.grid(0, 1, n).plot()],
    "Snapshots drawn": [lambda n: td.plots.snapshots(dict.fromkeys(range(n), td.QTable(1, 1)))],
    "Lines of": [lines],
    "States of a maze": [arrows],
    "Iterations of": [lambda _: td.FittedQ(Restless(), 0.9999).fit(td.MDP([[[1]]], [1]), steps=1)],
    "Actions of a state": [lambda n: td.MDP.explore(0, n, lambda state, action: ())],
    "Outcomes that": [yielding],
    "Probabilities that": [spreading],
    "Rows of a table that": [counting_up],
}


def endless(state, action):
    yield 1.0, state + 1, 0.0, False


# Limits that are an argument's default: its function, its name, and a call that passes 5.
DEFAULTS = {
    "`episode_cap`": (td.train, "episode_cap", (td.QLearning(), ENVS.RiverSwim()), {"episodes": 1}),
    "`max_states` of `explore`": (td.MDP.explore, "max_states", (0, 1, endless), {}),
    "`max_states` of `POMDP": (ENVS.Tiger().pomdp.to_mdp, "max_states", (), {}),
    "`max_iterations`": (td.solve, "max_iterations", (WALK, 0.99), {"method": "value_iteration"}),
}


def row(beginning):
    return next(what for what in LIMITS if what.startswith(beginning))


def test_every_stated_limit_has_a_test():
    assert sorted(map(row, NEEDING | DEFAULTS)) == sorted(LIMITS)


@pytest.mark.parametrize("what", NEEDING)
def test_input_past_a_limit_is_refused_with_that_limit(what):
    plt.switch_backend("agg")
    limit = LIMITS[row(what)]
    past = limit + 1 if isinstance(limit, int) else limit * 1.001
    for call in NEEDING[what]:
        with pytest.raises((ValueError, TypeError)) as refusal:
            call(past)
        numbers = re.findall(r"\d+(?:e\+?\d+)?", re.sub(r",(?=\d)", "", str(refusal.value)))
        assert limit in [float(x) if "e" in x else int(x) for x in numbers], refusal.value


@pytest.mark.parametrize("what", DEFAULTS)
def test_an_adjustable_limit_has_its_stated_default_and_is_obeyed(what):
    function, name, arguments, keywords = DEFAULTS[what]
    assert inspect.signature(function).parameters[name].default == LIMITS[row(what)]
    with pytest.raises((ValueError, td.EpisodeTooLongError), match=name):
        function(*arguments, **keywords, **{name: 5})


@pytest.mark.parametrize(
    "call",
    [
        lambda: td.QTable(2**31 - 1, 2**20),
        lambda: train(steps=10**15, record=True),
        lambda: train(runs=10**9, steps=10**6),
        lambda: train(td.PPO(envs=4096, horizon=10**6)),
        lambda: td.solve(WALK, horizon=10**15),
        lambda: td.LinearQ(td.Tiles(0, 1, size=2**28), 2**20),
        lambda: BANDITS.Bandit(10**6, BANDITS.LinUCB(), features=1000),
    ],
)
def test_what_cannot_fit_in_memory_is_refused_before_it_starts(call):
    with pytest.raises(MemoryError, match=r"would need .* GB of memory"):
        call()


def test_a_direct_solve_that_would_fill_in_is_refused():
    states = 40_000
    following = np.random.default_rng(0).integers(states, size=8 * states)
    P = sparse.csr_array((np.full(8 * states, 1 / 8), (np.arange(states).repeat(8), following)))
    model = td.MDP(P, np.arange(states) % 3)
    with pytest.raises(ValueError, match="over 1e12 multiplications"):
        td.evaluate(model, "uniform", 0.9, method="direct")


def test_a_pair_with_no_end_of_outcomes_is_refused():
    with pytest.raises(ValueError, match="10,000,000"):
        td.MDP.explore(0, 1, lambda state, action: itertools.repeat((0.0, 0, 0.0, False)))
