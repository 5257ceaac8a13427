"""A run that goes on, elsewhere or later, keeps its own randomness and its present code."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.stats

import tdzero as td

SCALE = 1.0


def noisy(draw, **keywords):
    def step(state, action, rng):
        return 0, draw(), False

    return td.Simulator(lambda rng: 0, step, actions=1, **keywords)


def test_a_changed_environment_does_not_repeat_the_first_draws():
    env = noisy(lambda: np.random.random(), states=1)  # noqa: NPY002
    result = td.train(td.QLearning(), env, steps=5, seed=0, record=True)
    for _ in range(2):
        result = td.resume(result, env=env, steps=5)
    assert len(set(result.transitions.rewards)) == 15


def test_threads_do_not_share_a_librarys_draws():
    env = noisy(lambda: scipy.stats.norm.rvs(), states=1)
    call = {"steps": 300, "runs": 4, "seed": 0}
    with ThreadPoolExecutor(2) as pool:
        shared = td.train(td.QLearning(), env, executor=pool, **call)
    assert shared.values.tolist() == td.train(td.QLearning(), env, **call).values.tolist()


def test_a_changed_environment_needs_the_state_function_that_a_file_lost(tmp_path):
    walk = td.envs.RandomWalk()
    td.save(td.train(td.QLearning(), walk, steps=9, state=str.lower), tmp_path / "run.npz")
    with pytest.raises(ValueError, match="state=function"):
        td.resume(td.load(tmp_path / "run.npz"), env=walk, steps=9)


@pytest.mark.parametrize("compile", [False, True])
def test_features_follow_a_changed_global(monkeypatch, compile):
    features = td.CustomFeatures(lambda state: [SCALE], 1, compile=compile)
    result = td.train(td.QLearning(features=features), noisy(lambda: 1.0, states=1), steps=3)
    monkeypatch.setitem(globals(), "SCALE", 0.0)
    # Only the state that the run is in already has its old features.
    assert td.resume(result, steps=3).q.weights == td.resume(result, steps=1).q.weights != 0


def test_what_is_surely_no_state_is_refused():
    def rounded(observation):
        return tuple(np.round(np.multiply(observation, 10)))

    result = td.train(td.QLearning(), td.envs.CartPole(), steps=200, seed=0, state=rounded)
    with pytest.raises(ValueError, match="what that function makes"):
        result.policy([0.01, 0.02, 0.03, 0.04])
    with pytest.raises(ValueError, match="one state at a time"):
        result.q(list(result.q.states[:2]))
    assert result.q((99.0, 0.0, 0.0, 0.0)).tolist() == [0, 0]
