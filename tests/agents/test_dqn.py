import pickle

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import strategies
import tdzero as td
from reference import features, network, streams
from reference.replay import Replay
from reference.values import OneHot

pytestmark = pytest.mark.simd
POLE = td.envs.CartPole()
hiddens = st.lists(st.integers(1, 20), max_size=3).map(tuple)


@st.composite
def agents(draw, env):
    return td.DQN(
        draw(strategies.settings(1e-4, 1e-2, visits=False)),
        draw(strategies.gammas),
        draw(strategies.policies(visits=False)),
        hidden=draw(hiddens),
        batch_size=draw(st.integers(1, 9)),
        buffer_size=draw(st.integers(1, 60)),
        warmup=draw(st.integers(0, 20)),
        train_every=draw(st.integers(1, 3)),
        target_every=draw(st.integers(1, 20)),
        double=draw(st.booleans()),
        normalize=draw(st.booleans()),
        average=draw(st.sampled_from([1, 2, 1000])),
        init=draw(st.sampled_from([0.0, 3.0])),
        features=draw(st.none() | strategies.features(*strategies.bounds(env))),
    )


@given(strategies.mdps(max_actions=5) | strategies.continuous_envs(), strategies.seeds, st.data())
def test_learning_matches_the_reference(env, seed, data):
    result = td.train(data.draw(agents(env)), env, steps=40, seed=seed, record=True)
    reader = Replay.__new__(Replay)
    reader.env, reader.described = env, result.q.features
    reader.encoder = features.of(reader.described) if reader.described else OneHot(len(env.states))
    twin = network.DQN(result.agent, result.q.sizes, streams.Stream(seed, 0, streams.LEARNING))
    for step in reader.steps(result.transitions):
        assert twin.chances(step.point)[step.action] > 0
        twin.learn(step)
    # Adam divides by the size of a gradient, which magnifies float32's rounding where that is tiny.
    np.testing.assert_allclose(result.q.weights, twin.average, rtol=1e-5, atol=1e-4)
    assert np.median(abs(result.q.weights - twin.average)) < 1e-6


def test_values_are_the_layers_applied_to_the_inputs():
    q = td.NetworkQ(td.Scaled([0, 0], [2, 4]), ["a", "b"], (5, 3), seed=0)
    points = np.random.default_rng(0).random((5000, 2))
    layers = [np.vstack(layer) for layer in q.layers]
    np.testing.assert_allclose(q(points), network.outputs(layers, points / [1, 2] - 1), atol=1e-14)
    assert q(points[0], "b") == pytest.approx(q(points, "b")[0])
    before, error = q.weights.copy(), q.correct([2, 1], "b", 7.0, alpha=0.01)
    derivative = network.flat(network.gradient(layers, np.array([1, -0.5]), 1))
    np.testing.assert_allclose(q.weights, before + 0.01 * error * derivative, atol=1e-14)


def test_runs_threads_pauses_and_pickles_change_nothing():
    agent = td.DQN(warmup=50, buffer_size=300, target_every=70)
    whole = td.train(agent, POLE, steps=700, runs=3, seed=0, threads=2)
    half = td.train(agent, POLE, steps=333, runs=2, seed=0, threads=1)
    for paused in (half, pickle.loads(pickle.dumps(half))):
        assert td.resume(paused, steps=367)[1].q == whole[1].q != whole[0].q
    assert td.train(td.DQN(init=whole[0].q), POLE, steps=0).q == whole[0].q


def test_it_finds_the_values_of_the_random_walk():
    agent = td.DQN(gamma=0.95, policy=td.EpsilonGreedy(1), hidden=16, batch_size=16)
    result = td.train(agent, td.envs.RandomWalk(), steps=15_000, seed=0)
    found = [result.q(state, "right") for state in "ABCDE"]
    np.testing.assert_allclose(found, 0.95 ** np.arange(4, -1, -1), atol=0.01)
    assert td.rollout(result.env, result.policy, episodes=3).lengths.tolist() == [3] * 3


@pytest.mark.parametrize(("terminated", "value"), [(False, 10), (True, 1)])
def test_only_a_time_limit_bootstraps(terminated, value):
    env = strategies.mdp_of([{0: [(1.0, 0, 1.0, terminated)]}], time_limit=1)
    agent = td.DQN(0.01, 0.9, hidden=(), batch_size=1, warmup=0, target_every=10)
    assert td.train(agent, env, steps=20_000, seed=0).q(0, 0) == pytest.approx(value, rel=0.01)


@pytest.mark.parametrize("scale", [2.0**-300, 2.0**-10, 2.0**10, 2.0**300])
def test_the_units_of_the_rewards_change_nothing(scale):
    def values(unit):
        env = strategies.mdp_of([{0: [(1.0, 0, -0.3 * unit, False)], 1: [(1.0, 0, unit, True)]}])
        return td.train(td.DQN(hidden=8, warmup=20), env, steps=1500, seed=0).q(0) / unit

    np.testing.assert_allclose(values(scale), values(1.0), rtol=1e-9)
    np.testing.assert_allclose(values(scale), [0.69, 1], atol=0.05)


@pytest.mark.parametrize("scale", [1e-60, 1e20, 1e60])
def test_values_past_the_range_of_float32_start_at_init_and_resume(scale):
    env = strategies.mdp_of([{0: [(1.0, 0, -0.3 * scale, False)], 1: [(1.0, 0, scale, True)]}])
    agent = td.DQN(hidden=8, warmup=20, init=1.3 * scale)
    whole, half = (td.train(agent, env, steps=steps, seed=0) for steps in (4000, 100))
    assert td.resume(pickle.loads(pickle.dumps(half)), steps=3900).q == whole.q
    np.testing.assert_allclose(whole.q(0) / scale, [0.69, 1], atol=0.05)


def test_rewards_that_init_dwarfs_are_no_divergence():
    env = strategies.mdp_of([{0: [(1.0, 0, 1e-40, True)]}])
    assert td.train(td.DQN(warmup=0, init=1.0), env, steps=100, seed=0).q(0, 0) == pytest.approx(1)


def test_a_barred_action_is_never_the_policy():
    env = strategies.mdp_of(
        [{0: [(1.0, 1, 0.0, False)], 1: [(1.0, 0, 9.0, True)]}, {0: [(1.0, 0, -5.0, True)]}]
    )
    result = td.train(td.DQN(hidden=(), warmup=0), env, steps=2000, seed=0)
    assert result.q(1, 1) > result.q(1, 0)
    assert result.policy(1) == 0


def test_unbounded_dimensions_go_in_as_they_are():
    result = td.train(td.DQN(), gym.Wrapper(gym.make("CartPole-v1")), steps=5)
    assert result.q.features([4.8, 7, 0, -9]) == pytest.approx([1, 7, 0, -9])


def test_overflow_is_divergence():
    agent = td.DQN(features=td.Scaled([0, 0, 0, 0], [1e-190] * 4), warmup=0)
    with pytest.raises(td.DivergenceError, match="learning_rate"):
        td.train(agent, POLE, steps=100, seed=0)


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ({"learning_rate": -1}, ValueError, "learning_rate"),
        ({"hidden": (64, 0)}, ValueError, "hidden"),
        ({"hidden": (9999, 9999)}, ValueError, "lower hidden"),
        ({"batch_size": 10**9}, ValueError, "batch_size"),
        ({"buffer_size": 10**15}, MemoryError, "memory"),
        ({"train_every": 0}, ValueError, "train_every"),
        ({"policy": td.UCB()}, ValueError, "needs a table"),
        ({"policy": 0.1}, TypeError, "policy"),
        ({"init": [1, 2]}, TypeError, "NetworkQ"),
        ({"init": td.NetworkQ(td.Scaled(POLE.low, POLE.high), 2, 8)}, ValueError, "layers"),
        ({"features": td.Scaled(0, 1)}, ValueError, "dimensions"),
    ],
)
def test_bad_input(settings, error, message):
    with pytest.raises(error, match=message):
        td.train(td.DQN(**settings), POLE, steps=1)
