"""What the networks make of observations that are not points."""

import itertools

import gymnasium as gym
import numpy as np
import pytest

import tdzero as td
from ppo.problems import COPIES, Walk, bits, train


def digits(space):
    def shown(seen):
        row = np.resize(seen.astype(int), len(space))
        return tuple(row.tolist()) if isinstance(space, gym.spaces.Tuple) else row

    return gym.wrappers.TransformObservation(Walk(), shown, space)


@pytest.mark.parametrize(
    "space",
    [gym.spaces.MultiDiscrete([10] * 6), gym.spaces.Tuple([gym.spaces.Discrete(10)] * 4)],
    ids=str,
)
@pytest.mark.parametrize("is_vector", [False, True])
def test_many_combinations_are_coordinates_and_never_listed(
    space, is_vector, monkeypatch, tmp_path
):
    monkeypatch.setattr("tdzero.envs.gym.stepped.itertools", None)
    env = gym.vector.SyncVectorEnv([lambda: digits(space)] * COPIES) if is_vector else digits(space)
    result = train(env, evaluate_every=40, evaluate_on=digits(space))
    assert result.policy.q.sizes[0] == len(space)
    log = td.rollout(env, result.policy, episodes=3, seed=0, record=True).transitions
    assert log.states.shape[1:] == (len(space),)
    assert result.policy(space.sample()) in (-1, 0, 1)
    td.resume(result, steps=5, env=env)
    td.save(result, tmp_path / "work.npz")
    assert bits(td.load(tmp_path / "work.npz")) == bits(result)


def test_a_few_combinations_are_one_hot_and_a_table_lists_many():
    assert train(digits(gym.spaces.MultiDiscrete([10] * 3))).policy.q.sizes[0] == 1000
    table = train(digits(gym.spaces.MultiDiscrete([10] * 4)), td.QLearning())
    assert table.states == list(itertools.product(range(10), repeat=4))


@pytest.mark.parametrize("continuous", [False, True])
def test_a_dict_that_lacks_a_key_is_refused_by_its_keys(continuous):
    result = train(Walk("dict", continuous))
    for function in (result.policy, result.v):
        for state in ({"clock": np.float32([1])}, [{"clock": np.float32([1])}] * 3):
            with pytest.raises(ValueError, match=r"every key.*\['clock'\]"):
                function(state)
