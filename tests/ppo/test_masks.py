"""The masks that a learned policy is given."""

import gymnasium as gym
import numpy as np
import pytest

import tdzero as td
from ppo.problems import SMALL, Walk, train


class Forced(gym.Env):
    """Each of its two states allows only the action of the same number."""

    action_space = gym.spaces.Discrete(2)

    def __init__(self, space):
        self.observation_space = space

    def seen(self):
        at = int(self.np_random.integers(2))
        observation = np.full(self.observation_space.shape, at, self.observation_space.dtype)
        return observation, {"action_mask": np.array([1 - at, at])}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.seen()

    def step(self, action):
        observation, info = self.seen()
        return observation, 0.0, True, False, info


LINE, PAIR = gym.spaces.Box(0, 1, (1,)), gym.spaces.Discrete(2)


@pytest.mark.parametrize(
    ("agent", "space", "keywords"),
    [
        (SMALL, LINE, {}),
        (td.DQN(hidden=2), LINE, {}),
        (td.ActorCritic(), LINE, {}),
        (td.QLearning(), PAIR, {}),
        (td.QLearning(), PAIR, {"state": int}),
    ],
)
def test_arrays_are_read_as_the_masks_of_its_environment(agent, space, keywords, tmp_path):
    result, state = train(Forced(space), agent, **keywords), [0] if space is LINE else 0
    td.save([result, result.policy], tmp_path / "work.npz")
    loaded, kept = td.load(tmp_path / "work.npz")
    for policy in (result.policy, loaded.policy, kept):
        for mask in (np.int64([1, 0]), np.float32([1, 0]), np.float32([0, 1]), np.uint8([0, 1])):
            assert policy.probabilities(state, mask).tolist() == mask.tolist()
        assert policy(state, np.int64([1, 1])) in (0, 1)
        assert [policy(state, labels) for labels in ([0], np.int64([1]))] == [0, 1]
        with pytest.raises(ValueError, match=r"astype\(bool\)"):
            policy(state, np.flatnonzero([1, 1]))


def test_so_are_the_rows_of_a_batch():
    policy, states = train(Forced(LINE)).policy, np.zeros((2, 1))
    for dtype in (np.int64, np.float32):
        assert policy(states, np.eye(2, dtype=dtype)).tolist() == [0, 1]
        assert policy(states, np.array([[0, 1]] * 2, dtype)).tolist() == [1, 1]
    assert policy(states, list(np.eye(2))).tolist() == [0, 1]


def test_a_policy_that_saw_no_published_mask_takes_them_for_labels():
    policy = train(td.envs.CartPole()).policy
    assert policy.probabilities([0] * 4, np.int64([1, 0]), sample=True).all()


@pytest.mark.parametrize("allowed", [np.int8([0, 0, 1]), [False, False, True], [1], {1}], ids=str)
def test_one_mask_serves_a_whole_batch(allowed):
    policy = train(Walk(masks="info")).policy
    assert policy(np.zeros((3, 2)), allowed).tolist() == [1, 1, 1]
