"""Sampled figures for the classic examples, computed with separate code."""

import numpy as np
import pytest

import tdzero as td
from agents import problems


def assert_mean(samples, expected, its_error):
    error = np.hypot(np.std(samples) / np.sqrt(len(samples)), its_error)
    assert np.mean(samples) == pytest.approx(expected, abs=4 * error)


def rms_errors(result, truth):
    inner = ~result.env.terminal
    return np.array([np.sqrt(np.mean((run.v.values[inner] - truth) ** 2)) for run in result])


@pytest.mark.parametrize(
    ("agent", "expected"),
    [
        (td.TD(0.1, gamma=1, init=0.5), 0.0552),
        (td.MonteCarloPrediction(0.03, first_visit=False, gamma=1, init=0.5), 0.0939),
    ],
)
def test_the_random_walk(agent, expected):
    result = td.train(agent, td.envs.RandomWalk(), episodes=100, runs=4000, seed=0)
    assert_mean(rms_errors(result, np.arange(1, 6) / 6), expected, 0.0003)


@pytest.mark.parametrize(
    ("agent", "expected"),
    [
        (td.NStepTD(0.4, n=4, gamma=1), 0.2635),
        (td.TDLambda(0.3, lam=0.8, gamma=1), 0.2621),
        (td.TrueOnlineTD(0.4, lam=0.8, gamma=1), 0.2540),
    ],
)
def test_the_long_random_walk(agent, expected):
    walk, truth = td.envs.RandomWalk(19, left_reward=-1), np.arange(-9, 10) / 10
    results = (td.train(agent, walk, episodes=n, runs=1000, seed=0) for n in range(1, 11))
    assert_mean(np.mean([rms_errors(r, truth) for r in results], axis=0), expected, 0.0004)


@pytest.mark.parametrize(
    ("kind", "expected", "error"), [(td.Sarsa, -26.90, 0.14), (td.ExpectedSarsa, -20.78, 0.04)]
)
def test_cliff_walking(kind, expected, error):
    result = td.train(kind(0.5, 1), td.envs.CliffWalking(), episodes=500, runs=1000, seed=0)
    assert_mean(result.returns[:, 400:].mean(axis=1), expected, error)


def test_maximisation_bias():
    def went_left(kind):
        env = problems.maximisation_bias()
        return td.train(kind(0.1, 1), env, episodes=300, runs=5000, seed=0).lengths == 2

    single, double = went_left(td.QLearning), went_left(td.DoubleQLearning)
    assert single.mean(axis=0).max() == pytest.approx(0.940, abs=0.015)
    assert double.mean(axis=0).max() < 0.53
    assert_mean(single[:, -1], 0.120, 0.002)
    assert_mean(double[:, -1], 0.070, 0.002)


@pytest.mark.parametrize(
    ("planning_steps", "third", "tenth"),
    [
        (0, (508, 6), (130.5, 1.5)),
        (5, (61.9, 0.5), (17.05, 0.05)),
        (50, (17.68, 0.05), (17.05, 0.05)),
    ],
)
def test_the_dyna_maze(planning_steps, third, tenth):
    agent, maze = (
        td.DynaQ(0.1, 0.95, planning_steps=planning_steps),
        td.envs.Maze(problems.DYNA_MAZE),
    )
    lengths = td.train(agent, maze, episodes=10, runs=1000, seed=0).lengths
    assert_mean(lengths[:, 0], 868.7, 0)
    assert_mean(lengths[:, 2], *third)
    assert_mean(lengths[:, 9], *tenth)


def test_tile_coded_sarsa_on_mountain_car():
    tiles = td.Tiles([-1.2, -0.07], [0.5, 0.07])
    agent = td.Sarsa(0.5, 1, td.Greedy(), features=tiles)
    result = td.train(agent, td.envs.MountainCar(None), episodes=500, runs=40, seed=0)
    assert_mean(result.lengths[:, 400:].mean(axis=1), 117.5, 0.2)


def test_td_diverges_on_bairds_example_and_tdc_does_not():
    env, keywords = problems.baird()
    agent = td.TD(0.01, scale_alpha=False, **keywords)
    result = td.train(agent, env, steps=1000, runs=1000, seed=0)
    assert_mean([run.v.weights[7] for run in result], 331.6, 0)
    with pytest.raises(td.DivergenceError):
        td.train(agent, env, steps=100_000, seed=0)
    for run in td.train(td.TDC(**keywords), env, steps=100_000, runs=10, seed=0):
        assert np.abs(run.v.values).max() < 2.5
    assert np.abs(td.train(td.LSTD(**keywords), env, steps=50_000, seed=0).v.values).max() < 0.01


@pytest.mark.parametrize("baseline", [True, False])
def test_reinforce_finds_the_best_stochastic_policy_of_the_short_corridor(baseline):
    alike = {"features": td.Lookup(np.ones((3, 1))), "init": [[1.0, -1.0]]}
    agent = td.Reinforce(2**-14, 1, 2**-8, baseline=baseline, **alike)
    result = td.train(agent, problems.corridor(), episodes=10_000, runs=20, seed=0)
    assert_mean([run.policy.probabilities(0)[1] for run in result], 2 - np.sqrt(2), 0.002)
