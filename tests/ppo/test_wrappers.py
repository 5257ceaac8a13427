"""Wrappers that learn, of which a run has one for each copy of the environment."""

import pickle

import gymnasium as gym
import numpy as np
import pytest

import tdzero as td
from ppo.problems import COPIES, STEPS, Walk, bits, train


def normalised():
    return gym.wrappers.NormalizeReward(gym.wrappers.NormalizeObservation(Walk()))


FORMS = {
    "instance": normalised(),
    "factory": normalised,
    "vector": gym.vector.SyncVectorEnv([normalised] * COPIES),
}
each_form = pytest.mark.parametrize("env", FORMS.values(), ids=FORMS)


def counts(policy):
    """How many observations and rewards the statistics that it carries have seen."""
    learned = policy.q._statistics
    return [round(learned[key]) for key in sorted(learned) if key[-1] == "count"]


@each_form
@pytest.mark.parametrize("state", [None, np.flip])
def test_the_copies_of_a_run_share_their_statistics(env, state):
    for run in train(env, runs=2, state=state):
        observations, rewards = counts(run.policy)
        assert STEPS <= rewards < observations < 2 * STEPS


@each_form
def test_they_stay_shared_after_a_pause_and_an_evaluation(env, tmp_path):
    first = pickle.loads(pickle.dumps(train(env, steps=31, evaluate_every=10)))
    result, expected = td.resume(first, steps=STEPS - 31), train(env)
    assert bits(result) == bits(expected)
    td.save(result.policy, tmp_path / "policy.npz")
    assert counts(td.load(tmp_path / "policy.npz")) == counts(expected.policy)
    assert counts(td.resume(result, steps=STEPS, env=env).policy)[1] >= 2 * STEPS


def test_the_users_own_wrappers_are_left_apart():
    train(FORMS["vector"])
    first, second, _ = FORMS["vector"].envs
    assert first.return_rms is not second.return_rms
    assert first.return_rms.count < 1
