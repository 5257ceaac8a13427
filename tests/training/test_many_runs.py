"""Many short runs, and many short calls, cost no more than what they hold."""

import pickle
import zipfile

import numpy as np
import pytest

import tdzero as td

NOISY = td.Simulator(
    lambda rng: 0,
    lambda state, action, rng: (action, rng.normal(), rng.random() < 0.5),
    states=2,
    actions=2,
)


@pytest.mark.parametrize(("env", "share"), [(td.envs.RandomWalk(), 0.15), (NOISY, 1.0)])
def test_a_file_is_no_larger_than_the_curves(env, share, tmp_path):
    result = td.train(td.QLearning(), env, steps=1000, runs=5, seed=0)
    names = "returns", "lengths", "terminated", "reward_rate"
    td.save(result, path := tmp_path / "runs.npz")
    assert path.stat().st_size < share * sum(getattr(result, name).nbytes for name in names)
    for name in names:
        np.testing.assert_array_equal(getattr(td.load(path), name), getattr(result, name))


def test_a_record_made_in_many_calls_is_that_of_one_and_each_result_keeps_its_own():
    def step(state, action, rng):
        return state + 1, rng.random(), False

    def allowed(state):
        return [1] if 2500 < state < 2600 else [0, 1, 2]

    env = td.Simulator(lambda rng: 0, step, states=6000, actions=3, allowed=allowed)
    whole = td.train(td.QLearning(), env, steps=5000, seed=0, record=True).transitions
    results = [td.train(td.QLearning(), env, steps=0, seed=0, record=True)]
    for steps in (1100, 3, 1200, 700, 700, 1297):
        results.append(td.resume(results[-1], steps=steps))
        td.resume(results[-1], steps=5)
    for result in results[1:]:
        for name, column in result.transitions._columns().items():
            np.testing.assert_array_equal(column, whole._columns()[name][: result.steps[0]])


def test_a_record_in_parts_pickles():
    result = td.train(td.QLearning(), td.envs.MountainCar(), steps=1500, seed=0, record=True)
    resumed = td.resume(pickle.loads(pickle.dumps(td.resume(result, steps=1500))), steps=9)
    whole = td.resume(result, steps=1509)
    np.testing.assert_array_equal(resumed.transitions.states, whole.transitions.states)


def test_a_rankings_intervals_are_those_of_each_setting_alone_and_are_saved(tmp_path):
    def table(alphas):
        return td.sweep(td.Sarsa(), td.envs.CliffWalking(), {"alpha": alphas}, episodes=9, seed=0)

    td.save(table([0.1, 0.5, 0.9]).ranking("returns", confidence=0.8), tmp_path / "scores.npz")
    for score in td.load(tmp_path / "scores.npz"):
        alone = table([score.parameters["alpha"]]).best("returns", confidence=0.8)
        assert score.low == alone.low < alone.value < alone.high == score.high


@pytest.mark.parametrize("env", [td.envs.RandomWalk(), "Taxi-v4"])
def test_many_runs_share_the_members_of_a_file_and_resume(env, tmp_path):
    result = td.train(td.Sarsa(), env, steps=30, runs=200, seed=0)
    td.save(result[1:], path := tmp_path / "runs.npz")
    with zipfile.ZipFile(path) as archive:
        assert len(archive.namelist()) < 20
    assert path.stat().st_size < 1.5 * (result.values.nbytes + result.returns.nbytes)
    whole = td.train(td.Sarsa(), env, steps=60, runs=200, seed=0)[1:]
    for copy in td.load(path), pickle.loads(pickle.dumps(result[1:])):
        resumed = td.resume(copy, steps=30)
        np.testing.assert_array_equal(resumed.values, whole.values)
        np.testing.assert_array_equal(resumed.returns, whole.returns)


def test_a_file_of_many_predictions_is_little_larger_than_their_values(tmp_path):
    result = td.train(td.TD(), "Taxi-v4", steps=100, runs=100, points=1, seed=0)
    td.save(result, path := tmp_path / "runs.npz")
    assert path.stat().st_size < 1.5 * result.values.nbytes
    np.testing.assert_array_equal(td.load(path).values, result.values)
