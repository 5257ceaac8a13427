"""A model of rounded beliefs has a bound that covers the hidden problem."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tdzero as td

TIGER = td.envs.Tiger().pomdp


def exact_q(pomdp, belief, gamma, horizon):
    """By trying every action after every observation, with beliefs left unnormalised."""
    q = belief @ pomdp.R
    for action in range(len(q) if horizon > 1 else 0):
        for joint in pomdp.seen[action].T * (belief @ pomdp.P[:, action]):
            q[action] += gamma * exact_q(pomdp, joint, gamma, horizon - 1).max()
    return q


@given(st.integers(0, 2**32), st.sampled_from([1, 0.3, 0.05]))
def test_the_bound_covers_exact_values(seed, resolution):
    rng = np.random.default_rng(seed)
    P, seen = rng.dirichlet([0.3, 0.3], (2, 2, 2))
    pomdp = td.POMDP(P, rng.normal(size=(2, 2)), seen)
    mdp = pomdp.to_mdp(resolution)
    belief = mdp.states[rng.integers(len(mdp.states))]
    found = td.solve(mdp, horizon=3)
    assert abs(found.q(belief) - exact_q(pomdp, np.array(belief), 1, 3)).max() <= found.bound
    found, tail = td.solve(mdp, 0.1), abs(pomdp.R).max() * 0.1**5 / 0.9
    error = abs(found.q(belief) - exact_q(pomdp, np.array(belief), 0.1, 5)).max()
    assert error <= found.bound + tail


@pytest.mark.parametrize(
    ("resolution", "widest"), [(0.5, 2201), (1e-3, 2), (1e-6, 2e-3), (1e-12, 1e-7)]
)
def test_the_tigers_bound_narrows_with_the_resolution(resolution, widest):
    solution = td.solve(TIGER.to_mdp(resolution), 0.95)
    assert abs(solution.start_value - 19.371368) - 1e-6 <= solution.bound <= widest


def test_a_tolerance_that_the_resolution_forbids_is_refused():
    with pytest.raises(ValueError, match="use a finer resolution"):
        td.solve(TIGER.to_mdp(0.5), 0.95, tol=1e-3)
    assert td.solve(TIGER.to_mdp(1e-9), 0.95, tol=1e-3).bound <= 1e-3


def test_a_saved_bound_that_left_out_the_rounding_is_widened_once():
    solution = td.solve(TIGER.to_mdp(0.5), 0.95)
    assert pickle.loads(pickle.dumps(solution)).bound == solution.bound
    del solution._settings["covers_beliefs"]
    solution.bound = 1e-13
    loaded = pickle.loads(pickle.dumps(solution))
    assert abs(loaded.start_value - 19.371368) <= loaded.bound
    assert pickle.loads(pickle.dumps(loaded)).bound == loaded.bound


def test_too_many_beliefs_ask_for_a_coarser_resolution():
    with pytest.raises(ValueError, match="use a coarser one"):
        TIGER.to_mdp(max_states=3)


def test_a_gap_is_measured_on_the_model_that_was_learned():
    mdp = TIGER.to_mdp(0.1)
    gap = td.train(td.QLearning(gamma=0.95), mdp, steps=0).gap()
    assert gap == pytest.approx([td.solve(mdp, 0.95).start_value + 20])


def test_the_suggested_resolution_fits():
    rng = np.random.default_rng(0)
    P, seen = rng.dirichlet(np.ones(3), (3, 3)), rng.dirichlet(np.ones(3), (3, 3))
    pomdp = td.POMDP(P, np.zeros((3, 3)), seen)
    with pytest.raises(ValueError, match="such as") as caught:
        pomdp.to_mdp(max_states=500)
    pomdp.to_mdp(float(str(caught.value).split("such as ")[1].split(",")[0]), max_states=500)
