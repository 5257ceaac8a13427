"""Ctrl-C stops each kind of long call, and leaves the work so far."""

import functools
import signal
import sys
import threading

import numpy as np
import pytest
import scipy.sparse
import scipy.sparse.linalg
import sklearn
from sklearn.cluster import KMeans
from sklearn.tree import DecisionTreeRegressor

import tdzero as td
from interrupting import GUARD_SECONDS, interrupted
from tdzero import bandits
from tdzero._base import interruptible

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs signals")

CAR, WALK = td.envs.MountainCar(), td.envs.RandomWalk()
RBF = td.RBF.grid(CAR.low, CAR.high, 4)
POINTS = np.random.default_rng(0).uniform(CAR.low, CAR.high, (100, 2))
PULLS = {"arm": [0, 1, 0, 1], "reward": [0, 1, 1, 1], "probability": [0.5] * 4}


@functools.cache
def tangle(states):
    """Each of four actions leads to three states at random, so that factors fill in."""
    rng, size = np.random.default_rng(0), 12 * states
    parts = np.full(size, 1 / 3), rng.integers(states, size=size), np.arange(0, size + 1, 3)
    return td.MDP(scipy.sparse.csr_array(parts, (4 * states, states)), rng.random((states, 4)))


@pytest.mark.parametrize(
    ("agent", "env"),
    [
        # The steps of the first three turn from quick to very slow at a stroke.
        (td.NStepSarsa(n=10**6), tangle(10)),
        (td.NStepTD(n=10**6), tangle(10)),
        (td.DQN(hidden=(64, 64), batch_size=4096, warmup=5000, train_every=1), CAR),
        (td.RMax(tries=50, planning_steps=10**4), tangle(100)),
        (td.PrioritizedSweeping(planning_steps=10**4), tangle(100)),
        (td.DynaQ(planning_steps=10**5), tangle(100)),
        (td.LSTD(features=RBF, lam=0.9), CAR),
        (td.QLearning(bonus=td.bonus.Empowerment(n=4, model="learned")), tangle(100)),
    ],
    ids=lambda part: type(part).__name__,
)
def test_every_kind_of_agent_stops_and_goes_on_exactly(agent, env):
    begun = td.train(agent, env, steps=1, seed=0)
    stopped = interrupted(lambda: td.resume(begun, steps=10**15)).result
    resumed = td.resume(stopped, steps=2)
    straight = td.train(agent, env, steps=stopped.steps[0] + 2, seed=0)
    learned = "v" if hasattr(agent, "learn") else "q"
    assert getattr(resumed, learned) == getattr(straight, learned)


def test_a_rollout_keeps_its_whole_episodes():
    policy = td.train(td.QLearning(), CAR, steps=1, seed=0).policy
    played = interrupted(lambda: td.rollout(CAR, policy, episodes=10**6), 0.3).result
    assert set(played.returns) == {-CAR.time_limit}


def test_a_replay_keeps_the_rows_that_it_reached():
    agent, rows = td.DynaQ(planning_steps=10**5), 50_000
    columns = {"action": np.arange(rows) % 2, "reward": np.arange(rows) % 3}
    errors = interrupted(lambda: td.replay(agent, columns), 0.3).result.errors
    reached = np.count_nonzero(~np.isnan(errors))
    assert 0 < reached < rows
    first = {name: column[:reached] for name, column in columns.items()}
    assert errors[:reached].tolist() == td.replay(agent, first, actions=2).errors.tolist()


def onward(state, action):
    yield 0.5, state + 1, 0.0, False
    yield 0.5, state * 0, 1.0, False


def hidden():
    P, seen = np.random.default_rng(0).dirichlet(np.ones(30), (2, 30, 30))
    return td.POMDP(P, np.ones((30, 30)), seen)


def ring(states):
    """Values take as many sweeps to spread as there are states."""
    P = scipy.sparse.csr_array(
        (np.ones(states), np.roll(np.arange(states), 1), np.arange(states + 1))
    )
    return td.MDP(P, np.random.default_rng(0).random(states))


LONG_CALLS = {
    "solve": lambda: td.solve(ring(10**5), 1 - 1e-7, method="value_iteration"),
    "iterative": lambda: td.evaluate(ring(10**5), "uniform", 1 - 1e-7, method="iterative"),
    "direct": lambda: td.evaluate(tangle(12_000), "uniform", 0.99, method="direct"),
    "soft": lambda: td.solve(tangle(300_000), 1 - 1e-7, tau=1e-3),
    "budget": lambda: td.solve(
        tangle(300_000), 0.9999, constraints=[(tangle(300_000).expected_rewards ** 2, 3000)]
    ),
    "shocks": lambda: td.solve(
        td.MDP.from_shocks(np.random.default_rng(0).random((50, 2, 50)), np.eye(2)[::-1]),
        1 - 1e-9,
        method="value_iteration",
    ),
    "empowerment": lambda: td.bonus.empowerment(tangle(12_000), 4),
    "explore": lambda: td.MDP.explore(0, 2, onward, max_states=10**9),
    "explore_arrays": lambda: td.MDP.explore_arrays(0, 2, onward, max_states=10**9),
    "beliefs": lambda: hidden().to_mdp(max_states=10**7),
    "features": lambda: td.RBF.random([0] * 2000, [1] * 2000, 500, seed=0)(
        np.zeros((20_000, 2000))
    ),
    "trials": lambda: td.train(
        td.QLearning(), CAR, steps=9, evaluate_every=1, evaluation_episodes=10**6
    ),
}


@pytest.mark.parametrize("name", LONG_CALLS)
def test_a_long_call_stops(name):
    interrupted(LONG_CALLS[name], 0.3)


@pytest.fixture
def deafen(monkeypatch):
    """Makes a library's function press Ctrl-C and then hang, deaf to it as compiled code is."""
    released, returned = threading.Event(), []
    monkeypatch.setattr(interruptible, "_QUICK", 0)
    former = signal.signal(signal.SIGINT, signal.default_int_handler)

    def deafen(owner, name, after_calls=0):
        real, calls = getattr(owner, name), []

        def deaf(*arguments, **keywords):
            calls.append(name)
            if len(calls) > after_calls:
                signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
                returned.append(released.wait(GUARD_SECONDS))
                signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
            return real(*arguments, **keywords)

        monkeypatch.setattr(owner, name, deaf)

    yield deafen
    signal.signal(signal.SIGINT, former)
    released.set()
    for thread in threading.enumerate():
        if thread.name == "tdzero":
            thread.join()
    assert not returned, "the call was waited for, or went on after Ctrl-C"


@pytest.mark.parametrize(
    ("owner", "name", "call"),
    [
        (np.linalg, "solve", lambda: td.train(td.LSTD(), WALK, steps=9).v),
        (np.linalg, "solve", lambda: td.LSPI(RBF).fit(CAR, steps=99, seed=0)),
        (scipy.sparse.linalg, "splu", lambda: td.LSPI().fit(WALK, steps=99, seed=0)),
        (np.linalg, "qr", lambda: RBF.least_squares(POINTS, POINTS[:, 0])),
        (KMeans, "fit", lambda: td.RBF.kmeans(POINTS, 3)),
        (np, "diff", lambda: td.MarkovChain(WALK, "uniform").visits()),
        (np.linalg, "solve", lambda: bandits.evaluate("uniform", PULLS, context=POINTS[:4])),
        (np, "lexsort", lambda: td.MDP.explore_arrays(0, 1, lambda s, a: [(1.0, s, 0.0, True)])),
        (np, "lexsort", lambda: td.MDP.estimate({"action": [0, 1], "reward": [0, 1]})),
    ],
)
def test_a_call_into_another_library_is_not_waited_for(deafen, owner, name, call):
    deafen(owner, name)
    with pytest.raises(KeyboardInterrupt):
        call()


def test_a_fit_keeps_its_last_whole_iteration(deafen):
    def fit(iterations):
        return td.FittedQ(DecisionTreeRegressor(), iterations=iterations).fit(CAR, steps=99, seed=0)

    expected = fit(2)
    deafen(DecisionTreeRegressor, "fit", after_calls=2 * len(CAR.actions) + 1)
    with pytest.raises(KeyboardInterrupt) as caught:
        fit(9)
    assert caught.value.result.changes.tolist() == expected.changes.tolist()
    assert caught.value.result.q(POINTS[0]).tolist() == expected.q(POINTS[0]).tolist()


def test_a_regressor_is_fitted_under_the_callers_settings():
    seen = set()

    class Watching(DecisionTreeRegressor):
        def fit(self, inputs, targets):
            seen.add(sklearn.get_config()["working_memory"])
            return super().fit(inputs, targets)

    with sklearn.config_context(working_memory=7):
        td.FittedQ(Watching(), iterations=1).fit(CAR, steps=99, seed=0)
    assert seen == {7}
