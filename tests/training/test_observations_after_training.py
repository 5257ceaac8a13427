"""What was learned takes observations as the environment gives them."""

import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import tdzero as td


class Corridor(gym.Env):
    action_space = spaces.Discrete(2)

    def __init__(self, dtype):
        self.dtype = dtype
        place = spaces.Box(0, 9, (1,), dtype)
        self.observation_space = spaces.Dict(place=place, lit=spaces.Discrete(2))

    def at(self, place):
        self.place = place
        return {"place": np.array([place], self.dtype), "lit": 1}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.at(0), {}

    def step(self, action):
        seen = self.at(max(0, self.place + 2 * int(action) - 1))
        return seen, float(self.place == 3), self.place == 3, False, {}


@pytest.mark.parametrize("agent", [td.QLearning(), td.DQN(hidden=(4,), warmup=70)])
def test_values_and_learners_take_a_dict_of_floats(agent, tmp_path):
    env = Corridor(np.float32)
    result = td.train(agent, env, steps=200, seed=0)
    td.save(result, tmp_path / "run.npz")
    for q in result.q, td.load(tmp_path / "run.npz").q:
        assert q(env.at(2)).tolist() == q([1, 2]).tolist()
        assert q(env.at(2), 1) == q([1, 2], 1) != 0

    td.save(result.learner(), tmp_path / "learner.npz")
    learner = result.learner()
    flat = result.learner()
    error = flat.observe([1, 1], 1, 0.5, [1, 2], truncated=True)
    for nested in learner, pickle.loads(pickle.dumps(learner)), td.load(tmp_path / "learner.npz"):
        assert nested.observe(env.at(1), 1, 0.5, env.at(2), truncated=True) == error
        assert nested.probabilities(env.at(1)).tolist() == flat.probabilities([1, 1]).tolist()
        assert nested.q(env.at(1)).tolist() == flat.q([1, 1]).tolist()
        assert nested.policy(env.at(1)) == flat.policy([1, 1])
        assert nested.act(env.at(1), allowed=[0]) == 0


def test_state_values_and_batches_take_dicts_of_floats():
    env = Corridor(np.float32)
    v = td.train(td.TD(), env, steps=200, seed=0).v
    assert v([env.at(1), env.at(2)]).tolist() == v([[1, 1], [1, 2]]).tolist()
    assert v(env.at(2)) == v([1, 2]) > 0


def test_a_replayed_record_takes_observations_and_goes_on_to_new_ones():
    env, agent = Corridor(np.int64), td.QLearning(alpha=0.5)
    result = td.train(agent, env, steps=200, seed=0, record=True)
    learner = td.replay(agent, result.transitions).learner()
    assert learner.q(env.at(2), 1) == result.q(env.at(2), 1) > 0
    learner.observe(env.at(8), 0, 1.0, None, terminated=True)
    assert learner.q(env.at(8), 0) == 0.5


def test_an_observation_does_not_pass_for_a_state_that_was_never_seen():
    def pole(observation):
        return np.round(observation[2:] / [0.05, 0.5])

    result = td.train(td.QLearning(), td.envs.CartPole(), steps=200, state=pole, seed=0)
    assert result.q((99, 99)).tolist() == [0, 0]
    for reader in result.q, result.policy:
        with pytest.raises(ValueError, match="learned through state="):
            reader(np.zeros(4))


def test_features_add_up_with_sum():
    parts = [td.Polynomial(0, 1), td.Fourier(0, 1)]
    assert sum(parts) == parts[0] + parts[1]


def test_a_function_of_features_is_told_that_its_state_is_an_array():
    features = td.CustomFeatures(lambda x: [1, x, x * x], size=3)
    with pytest.raises(TypeError, match=r"read a number as state\[0\]"):
        td.train(td.QLearning(features=features), td.envs.ContinuousWalk(), steps=1)
