"""FittedQ and LSPI."""

import pickle
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.tree import DecisionTreeRegressor

import strategies
import tdzero as td
from reference import batch_methods
from reference.replay import Replay

TREE = DecisionTreeRegressor()
METHODS = pytest.mark.parametrize(
    "method", [lambda gamma: td.FittedQ(TREE, gamma), lambda gamma: td.LSPI(gamma=gamma)]
)
envs = strategies.mdps(max_actions=3) | strategies.continuous_envs()


def played(env, data):
    """Features, random transitions, and the same as the reference's steps."""
    features = data.draw(strategies.features(*strategies.bounds(env)))
    agent = td.QLearning(0, policy=td.EpsilonGreedy(1), features=features)
    result = td.train(agent, env, steps=30, seed=data.draw(strategies.seeds), record=True)
    assume(len(set(result.transitions.actions)) == len(env.actions))
    return features, result.transitions, list(Replay(result).steps(result.transitions))


@settings(max_examples=15)
@given(envs, strategies.gammas, st.data())
def test_fitted_q_matches_the_reference(env, gamma, data):
    features, log, steps = played(env, data)
    fit = td.FittedQ(Ridge(), gamma, iterations=3, tol=1e-30, features=features).fit(log)
    row = batch_methods.fitted_q(Ridge, steps, len(env.actions), gamma, 3)
    expected = np.array([row(step.point.features) for step in steps[:5]])
    found = [fit.q(state) for state in log.states[:5]]
    np.testing.assert_allclose(found, expected, atol=1e-9 * np.abs(expected).max())


@given(envs, strategies.gammas, st.data())
def test_lspi_ends_at_the_values_of_its_own_greedy_policy(env, gamma, data):
    features, log, steps = played(env, data)
    fit = td.LSPI(features, gamma, ridge=0.1).fit(log)

    def values(point):
        return np.where(point.allowed, point.features @ fit.q.weights, -np.inf)

    expected = batch_methods.lstdq(
        steps, len(env.actions), gamma, 0.1, lambda p: values(p).argmax()
    )
    scale = np.abs(expected).max()
    margins = [np.diff(np.sort([-np.inf, *values(s.next)])[-2:]) for s in steps if s.next]
    assume(fit.converged and all(margin > 1e-7 * scale for margin in margins))
    np.testing.assert_allclose(fit.q.weights, expected, atol=1e-7 * scale)


@METHODS
def test_the_random_walk_from_its_simulator_and_from_a_csv(method, tmp_path):
    walk = td.envs.RandomWalk()
    agent = td.QLearning(policy=td.EpsilonGreedy(1))
    log = td.train(agent, walk, steps=300, seed=0, record=True).transitions
    log.to_pandas().to_csv(tmp_path / "log.csv")
    frame = pd.read_csv(tmp_path / "log.csv")
    for fit in (method(0.95).fit(walk, steps=300, seed=0), method(0.95).fit(frame)):
        restored = pickle.loads(pickle.dumps(fit))
        found = [restored.q(state, "right") for state in "ABCDE"]
        np.testing.assert_allclose(found, 0.95 ** np.arange(4, -1, -1), rtol=1e-5)
        assert fit.converged
        assert td.rollout(walk, fit.policy).lengths == [3]


@pytest.mark.parametrize(
    "method", [td.FittedQ(DecisionTreeRegressor(min_samples_leaf=50), 0.9), td.LSPI(gamma=0.9)]
)
def test_the_continuous_walk(method):
    fit = method.fit(td.envs.ContinuousWalk(), steps=20_000, seed=0)
    np.testing.assert_allclose(fit.q(0.5), [0.64133775, 0.7965], atol=0.02)
    assert fit.q([0.2, 0.5, 0.7]).argmax(axis=1).tolist() == [1, 1, 1]


@METHODS
@pytest.mark.parametrize(("terminated", "value"), [(False, 20), (True, 1)])
def test_a_reward_for_ever(method, terminated, value):
    log = {"state": ["s"], "action": ["a"], "reward": [1], "next_state": ["s"]}
    fit = method(0.95).fit(log | {"terminated": [terminated], "truncated": [True]})
    assert fit.q("s", "a") == pytest.approx(value, rel=1.1e-3)


@METHODS
def test_a_pair_that_was_never_tried_does_not_win(method):
    rows = [("a", "x", -1, "b", False), ("a", "y", -9, "b", True), ("b", "y", -2, "b", True)]
    log = pd.DataFrame(rows, columns=["state", "action", "reward", "next_state", "terminated"])
    fit = method(1).fit(log)
    assert fit.q("a", "x") == pytest.approx(-3, rel=1e-5)
    assert (fit.policy("a"), fit.policy("b")) == ("x", "y")


@pytest.mark.parametrize("seed", range(3))
def test_lspi_balances_the_pole_from_random_play(seed):
    """Random play lasts about 22 steps, and no value is outside (0, 100]."""
    fit = td.LSPI().fit(td.envs.CartPole(), steps=4400, seed=seed)
    assert 0 < fit.q([0, 0, 0, 0]).max() <= 100
    assert td.rollout(td.envs.CartPole(), fit.policy, episodes=5, seed=0).lengths.mean() > 100


def test_the_seed_reaches_the_regressor():
    method = td.FittedQ(ExtraTreesRegressor(2), iterations=2)
    log = td.rollout(td.envs.CartPole(), lambda s: int(s[0] > 0), episodes=9, seed=0, record=True)
    points = np.random.default_rng(0).normal(size=(50, 4)) / 5
    first, again, other = (method.fit(log.transitions, seed=seed).q(points) for seed in (0, 0, 1))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_a_regressor_that_extrapolates_diverges():
    log = {"state": [0, 1], "action": [0, 0], "reward": [0, 1], "next_state": [0, 3]}
    with pytest.raises(td.DivergenceError, match="trees") as caught:
        td.FittedQ(LinearRegression()).fit(log | {"terminated": [0, 0]})
    assert len(caught.value.result.changes) == caught.value.step


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: td.FittedQ(Ridge), TypeError, "call it"),
        (lambda: td.FittedQ(LogisticRegression()), TypeError, "regressor"),
        (lambda: td.FittedQ(TREE, 2), ValueError, "gamma"),
        (lambda: td.LSPI(ridge=0), ValueError, "ridge"),
        (lambda: td.LSPI().fit(td.envs.CartPole()), TypeError, "give steps="),
        (lambda: td.LSPI().fit({"action": [0], "reward": [1]}, steps=1), TypeError, "used whole"),
        (lambda: td.LSPI().fit({"action": [0], "reward": [1]}, actions=2), ValueError, r"\[1\]"),
        (lambda: td.LSPI(td.Fourier(0, 1)).fit(td.envs.CartPole(), steps=50), ValueError, "shape"),
        (
            lambda: td.LSPI(td.Fourier(0, 1, 9999)).fit(td.envs.ContinuousWalk(), steps=50),
            ValueError,
            "at most 4,096",
        ),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_lspi_leaves_the_threads_of_blas_asleep():
    # Off the main thread, the fit runs in the thread that calls it.
    def time_in_other_threads():
        total, own = time.process_time(), time.thread_time()
        td.LSPI(iterations=5).fit("CartPole-v1", steps=3000, seed=0)
        time.sleep(0.1)
        return time.process_time() - total - (time.thread_time() - own)

    with ThreadPoolExecutor(1) as pool:
        assert min(pool.submit(time_in_other_threads).result() for _ in range(3)) < 0.03
