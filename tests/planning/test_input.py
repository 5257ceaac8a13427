"""Requests that the solvers must refuse, each with its cause."""

import gymnasium as gym
import numpy as np
import pytest

import tdzero as td

PAIR = td.MDP(np.full((2, 2, 2), 0.5), np.eye(2), allowed=[[True, True], [True, False]])


@pytest.mark.parametrize(
    ("keywords", "error", "cause"),
    [
        ({}, TypeError, "give gamma"),
        ({"gamma": 1.01}, ValueError, "gamma"),
        ({"gamma": -0.1}, ValueError, "gamma"),
        ({"gamma": np.nan}, ValueError, "gamma"),
        ({"gamma": "0.9"}, TypeError, "gamma"),
        ({"gamma": 1}, ValueError, "ends from state 0"),
        ({"gamma": 0.9, "tol": 0}, ValueError, "tol"),
        ({"gamma": 0.9, "tol": np.nan}, ValueError, "tol"),
        ({"gamma": 0.9, "tol": 1e-300}, ValueError, "rounding"),
        ({"gamma": 0.9, "method": "newton"}, ValueError, "method must be one of 'auto'"),
        ({"gamma": 0.9, "threads": 0}, ValueError, "threads"),
        ({"gamma": 0.9, "max_iterations": 0}, ValueError, "max_iterations"),
        ({"gamma": 0.9, "average": True}, ValueError, "no discount"),
        ({"gamma": 0.9, "final": [0, 0]}, ValueError, "needs horizon"),
        ({"horizon": 3, "average": True}, ValueError, "no horizon"),
        ({"horizon": 0}, ValueError, "horizon"),
        ({"horizon": 2.5}, (TypeError, ValueError), "horizon"),
        ({"horizon": 10**13}, MemoryError, "horizon"),
        ({"horizon": 3, "final": [0, 0, 0]}, ValueError, "final"),
        ({"horizon": 3, "final": [0, np.inf]}, ValueError, "final"),
        ({"horizon": 3, "final": {7: 1.0}}, ValueError, "7"),
    ],
)
def test_bad_settings(keywords, error, cause):
    with pytest.raises(error, match=cause):
        td.solve(PAIR, **keywords)
    with pytest.raises(error, match=cause):
        td.evaluate(PAIR, "uniform", **keywords)


@pytest.mark.parametrize(
    ("policy", "error", "cause"),
    [
        ("greedy", ValueError, "policy must be"),
        (None, TypeError, "policy must be"),
        ([0], ValueError, "1 rows, but the model has 2 states"),
        ([0, 1], ValueError, "state 1 does not allow"),
        ([0, 5], ValueError, "5"),
        ({0: 0}, ValueError, "no action for state 1"),
        ([[0.5, 0.4], [1, 0]], ValueError, "state 0"),
        ([[1.5, -0.5], [1, 0]], ValueError, "state 0"),
        ([[np.nan, 1], [1, 0]], ValueError, "state 0"),
        ([[1, 0], [0.5, 0.5]], ValueError, "state 1 does not allow"),
        ([[1, 0, 0], [1, 0, 0]], ValueError, "shape"),
    ],
)
def test_bad_policies(policy, error, cause):
    with pytest.raises(error, match=cause):
        td.evaluate(PAIR, policy, 0.9)
    with pytest.raises(error, match=cause):
        td.MarkovChain(PAIR, policy)


def test_models_that_do_not_suit_the_request():
    with pytest.raises(TypeError, match="finite model"):
        td.solve(np.eye(2), 0.9)
    with pytest.raises(TypeError, match="finite model"):
        td.solve("MountainCar-v0", 0.9)
    with pytest.raises(ValueError, match="an episode can end from state"):
        td.solve(td.envs.RandomWalk(), average=True)


def test_the_indices_of_a_policy_can_be_subtracted():
    mdp = td.MDP(np.full((2, 2, 2), 0.5), [[0, 1], [1, 0]])
    assert np.diff(td.solve(mdp, 0.5).policy.indices).tolist() == [-1]


def test_objects_of_other_libraries_and_kinds_are_told_their_way_in():
    with pytest.raises(TypeError, match="from_pairs"):
        td.solve(type("DiscreteDP", (), {"s_indices": None})(), 0.9)
    with pytest.raises(TypeError, match=r"to_mdp\(\)"):
        td.train(td.QLearning(), td.POMDP([[[1]]], [[0]], [[[1]]]), steps=1)
    with pytest.raises(TypeError, match=r"space\.n"):
        td.Learner(td.QLearning(), actions=gym.spaces.Discrete(2))
