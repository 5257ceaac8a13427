"""Average reward where the best gain differs by state."""

import pickle
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tdzero as td
from planning.test_random_models import LP_ERROR, METHODS, more, policy_table, problems
from reference import planning


def gain_and_bias(P, R, policy):
    """The first two terms of the discounted values as γ nears 1, each within about 1e-30."""
    step = Fraction(1, 2**128)
    near, nearer = (planning.exact_values(P, R, policy, 1 - rest) for rest in (step, step / 2))
    return (nearer - near) * step, 2 * near - nearer


@more
@given(problems(endings=False), st.sampled_from([None, 1e-3]), st.sampled_from(METHODS))
def test_each_states_gain_is_within_the_bound(problem, tol, method):
    mdp, P, R, allowed = problem
    exact = gain_and_bias(P, R, policy_table(td.solve(mdp, average=True), R))[0]
    assert exact.astype(float) == pytest.approx(planning.optimal_gains(P, R, allowed), abs=LP_ERROR)
    found = td.solve(mdp, average=True, tol=tol, method=method)
    gains, bound = np.vectorize(Fraction)(found.gains[:-1]), found.bound + 1e-25
    assert abs(gains - exact).max() <= bound <= (tol or 1e-8)
    assert abs(Fraction(found.gain) - exact.mean()) <= bound
    earned, bias = gain_and_bias(P, R, policy_table(found, R))
    assert abs(gains - earned).max() <= bound
    if tol is None and np.ptp(exact) > 1e-3:
        assert found.v[:-1] == pytest.approx((bias - bias.mean()).astype(float), abs=1e-6)


def towns():
    rows = [
        ("port", "walk", "city", 1.0, -10),
        ("port", "ride", "city", 1.0, -2),
        ("port", "sail", "city", 0.5, 100),
        ("port", "sail", "isle", 0.5, 100),
        ("city", "work", "city", 1.0, 3),
        ("isle", "work", "isle", 1.0, 1),
    ]
    columns = ["state", "action", "next_state", "probability", "reward"]
    return td.MDP.from_table(dict(zip(columns, zip(*rows, strict=True), strict=True)), start="port")


@pytest.mark.parametrize(("minimize", "gain", "action"), [(False, 3, "ride"), (True, 2, "sail")])
def test_the_gain_comes_first_and_then_the_reward_on_the_way(minimize, gain, action):
    found = pickle.loads(pickle.dumps(td.solve(towns(), average=True, minimize=minimize)))
    assert (found.gain, found.policy("port")) == (pytest.approx(gain), action)
    gains = found.to_pandas()["gain"]
    assert gains[["port", "city", "isle"]].tolist() == pytest.approx([gain, 3, 1])
    row = (-1 if minimize else 1) * found.q.values[found.mdp.states.position("port")]
    assert found.mdp.actions[row.argmax()] == action


def test_a_policy_has_a_gain_for_each_state():
    policy = {"port": "sail", "city": "work", "isle": "work"}
    found = td.evaluate(towns(), policy, average=True)
    assert found.gain == pytest.approx(2)
    assert found.value("city") == pytest.approx(-98)


def test_one_gain_is_every_states():
    found = td.solve(td.envs.RiverSwim(), average=True)
    assert found.gains.tolist() == [found.gain] * 6
    assert td.solve(td.envs.RiverSwim(), 0.9).gains is None


def test_a_gap_is_measured_from_the_best_gain_at_the_start():
    result = td.train(td.DifferentialSarsa(), towns(), steps=50, runs=8, seed=0)
    sails = [result[run].policy("port") == "sail" for run in range(8)]
    assert result.gap() == pytest.approx(np.where(sails, 1, 0))
