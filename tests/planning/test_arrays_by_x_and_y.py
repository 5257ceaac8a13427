"""What goes by state may go by x and y, in a model with shared shocks."""

import numpy as np
import pytest

import tdzero as td

RNG = np.random.default_rng(0)
MODEL = td.MDP.from_shocks(RNG.random((3, 2, 3)), [[0.9, 0.1], [0.3, 0.7]])


@pytest.mark.parametrize(
    ("name", "array", "others"),
    [
        ("init", RNG.random((3, 2)), {"gamma": 0.9}),
        ("final", RNG.random((2, 3)).T, {"horizon": 2}),
        ("reach", np.eye(3, 2, -1, dtype=bool), {"horizon": 1}),
    ],
)
def test_values_and_goals(name, array, others):
    found, flat = (td.solve(MODEL, **{name: it}, **others) for it in (array, array.ravel()))
    assert found.v.tolist() == flat.v.tolist()


def test_an_array_of_goals_lists_states_even_in_that_shape():
    goals = np.array([[0, 1], [1, 0], [2, 1]])
    found = td.solve(MODEL, reach=[*map(tuple, goals.tolist())], horizon=1)
    assert td.solve(MODEL, reach=goals, horizon=1).v.tolist() == found.v.tolist()


def test_policies():
    actions = np.array([[0, 1], [2, 2], [1, 0]])
    flat = td.evaluate(MODEL, actions.ravel(), 0.9)
    for policy in (actions, np.eye(3)[actions]):
        assert td.evaluate(MODEL, policy, 0.9).v == pytest.approx(flat.v)


def test_rewards_of_another_shape_are_told_these():
    with pytest.raises(ValueError, match=r"\(X, Y, A\) = \(3, 2, 3\), with 1 for any axis"):
        MODEL.with_rewards([1, 2, 3])


def test_mistakes_with_x_and_y_are_named():
    mdp = td.MDP.from_shocks(np.zeros((3, 2, 3)), np.eye(2))
    solution = td.solve(mdp, 0.5)
    with pytest.raises(ValueError, match=r"\(2\.0, 1\).*integer indices"):
        solution.policy((2.0, 1))
    with pytest.raises(TypeError, match=r"policy\(\(2, 1\)\)"):
        solution.policy(2, 1)
    with pytest.raises(ValueError, match=r"\(X, Y\) = \(3, 2\), not \(2, 3\)"):
        td.solve(mdp, 0.5, init=np.zeros((2, 3)))
