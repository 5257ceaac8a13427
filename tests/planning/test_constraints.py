"""Budgets on other costs, against the linear program over occupancies."""

import pickle
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog

import tdzero as td
from strategies import generators, mdps

ONE_STATE = td.MDP(np.ones((1, 3, 1)), [[0, 3, 4]], actions=["rest", "walk", "run"])
EFFORT = [[0, 1, 3]]


def program(mdp, gamma, objective, constraints):
    """HiGHS's least expected discounted sum of `objective`."""
    allowed, live = mdp.allowed.ravel(), ~mdp.terminal
    leaving = np.eye(len(live)).repeat(len(mdp.actions), axis=0)
    flow = (leaving - gamma * mdp.P.toarray())[allowed].T[live]
    costs = [np.ravel(cost)[allowed] for cost, _ in constraints] or None
    budgets = [budget for _, budget in constraints] or None
    exact = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
    return linprog(
        np.ravel(objective)[allowed], costs, budgets, flow, mdp.start[live], options=exact
    )


def total(mdp, cost, policy, gamma):
    return td.evaluate(mdp.with_rewards(cost), policy, gamma).start_value


@given(
    mdps(max_actions=5),
    generators,
    st.sampled_from([0.9, 0.99, 0.0]),
    st.integers(0, 4),
    st.sampled_from([None, None, 0.1]),
    st.booleans(),
)
def test_the_policy_meets_the_budgets_and_the_bound_covers_the_optimum(
    mdp, rng, gamma, count, tol, minimize
):
    costs = rng.normal(size=(count, *mdp.allowed.shape)).round(rng.choice([0, 9])) * mdp.allowed
    constraints = [(cost, total(mdp, cost, "uniform", gamma) + 1e-6) for cost in costs]
    found = td.solve(mdp, gamma, constraints=constraints, tol=tol, minimize=minimize)
    sign, scale = 1 if minimize else -1, np.nanmax(np.abs(mdp.expected_rewards)) / (1 - gamma)
    best = sign * program(mdp, gamma, sign * mdp.expected_rewards, constraints).fun
    assert abs(found.start_value - best) <= found.bound + 1e-11 * scale
    assert found.bound <= (tol or 1e-7 * scale + 1e-12)
    followed = td.evaluate(mdp, found.policy, gamma)
    assert np.abs(found.v - followed.v).max() <= found.bound + followed.bound
    for (cost, budget), spent in zip(constraints, found.costs, strict=True):
        assert spent == pytest.approx(total(mdp, cost, found.policy, gamma), abs=1e-7)
        assert spent <= budget + 1e-9


@given(mdps(max_actions=4), generators, st.integers(0, 2))
def test_an_infeasible_budget_is_refused_with_the_least_that_is_met(mdp, rng, count):
    *earlier, cost = rng.random((count + 1, *mdp.allowed.shape)) * mdp.allowed
    earlier = [(other, total(mdp, other, "uniform", 0.9) + 1e-6) for other in earlier]
    least = program(mdp, 0.9, cost, earlier).fun
    with pytest.raises(ValueError, match=rf"no policy meets constraints\[{count}\]") as refusal:
        td.solve(mdp, 0.9, constraints=[*earlier, (cost, 0.9999 * least)])
    named = float(str(refusal.value).split()[-1])
    assert named == pytest.approx(least, rel=2e-6)
    for budget in (named, least):
        found = td.solve(mdp, 0.9, constraints=[*earlier, (cost, budget)])
        assert found.costs[-1] <= budget * (1 + 1e-8)


@pytest.mark.parametrize(
    ("budget", "policy", "price"),
    [(1, [0.5, 0.5, 0], 3), (3, [0, 0.75, 0.25], 0.5), (7, [0, 0, 1], 0), (np.inf, [0, 0, 1], 0)],
)
def test_one_state_mixes_the_actions_on_either_side_of_its_budget(budget, policy, price):
    found = td.solve(ONE_STATE, 0.5, constraints=[(EFFORT, budget)])
    assert found.policy.probabilities(0) == pytest.approx(policy)
    assert found.prices == pytest.approx([price])
    assert min(budget, 6) - 1e-9 < found.costs[0] <= budget


def test_two_budgets_can_fix_a_cost():
    found = td.solve(
        ONE_STATE, 0.5, constraints=[(EFFORT, 3), (-np.array(EFFORT), -3)], minimize=True
    )
    assert found.policy.probabilities(0) == pytest.approx([0.5, 0, 0.5])


def test_a_budget_of_nothing_keeps_out_of_states():
    cliff = td.envs.CliffWalking()
    plain = td.solve(cliff, 0.99)
    shortest = (plain.chain.visits(0.99) > 0).nonzero()[0]
    edge = np.isin(np.arange(len(cliff.states)), shortest[3:6]).astype(float)
    found = td.solve(cliff, 0.99, constraints=[(edge, 0)])
    assert found.costs.tolist() == [0]
    assert td.rollout(cliff, found.policy, episodes=3).lengths.tolist() == [15] * 3


@given(generators)
def test_shared_shocks_give_what_the_program_does(rng):
    R, cost = rng.random((2, 4, 3, 4))
    shared = td.MDP.from_shocks(R, rng.dirichlet(np.ones(3), 3))
    constraints = [(cost, total(shared, cost, "uniform", 0.9))]
    found = td.solve(shared, 0.9, constraints=constraints)
    assert found.start_value == pytest.approx(-program(shared, 0.9, -R, constraints).fun, rel=1e-8)


def test_many_shared_shocks_give_what_their_matrix_does():
    rng = np.random.default_rng(0)
    R, cost = rng.normal(size=(2, 3, 200, 3))
    shared = td.MDP.from_shocks(R, rng.dirichlet(np.ones(200), 200))
    found = td.solve(shared, 0.9, constraints=[(cost, -3)])
    plain = td.solve(td.MDP(shared.P, R.reshape(-1, 3)), 0.9, constraints=[(cost.ravel(), -3)])
    assert abs(found.start_value - plain.start_value) <= found.bound + plain.bound < 1e-7
    assert total(shared, cost, found.policy, 0.9) == pytest.approx(-3, rel=1e-8)


def test_a_solution_is_saved_with_its_costs_and_prices(tmp_path):
    td.save(found := td.solve(ONE_STATE, 0.5, constraints=[(EFFORT, 1)]), tmp_path / "found")
    for loaded in (td.load(tmp_path / "found"), pickle.loads(pickle.dumps(found))):
        assert [*loaded.costs, *loaded.prices] == pytest.approx([1, 3])


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"constraints": (EFFORT, 1)}, r"list of \(cost, budget\) pairs"),
        ({"constraints": [([1, 2], 1)]}, r"cost of constraints\[0\].*shape"),
        ({"constraints": [(EFFORT, np.nan)]}, r"budget of constraints\[0\]"),
        ({"constraints": [(EFFORT, 1)] * 101}, "at most 100"),
        ({"constraints": [(EFFORT, 1)], "gamma": 1}, "gamma below 1"),
        ({"constraints": [(EFFORT, 1)], "history": True}, "leave out history"),
        ({"constraints": [(EFFORT, 1)], "tol": 1e-20}, "use tol="),
    ],
)
def test_refusals(keywords, message):
    with pytest.raises((TypeError, ValueError), match=message):
        td.solve(ONE_STATE, **{"gamma": 0.5} | keywords)


@pytest.mark.parametrize("gamma", [0.5, 0.99, 0.9999])
@pytest.mark.parametrize("offset", [0, 1])
def test_the_bound_holds_in_fractions_where_the_price_is_about_to_jump(gamma, offset):
    # Below the cost of walking, the price is a million times what it is above.
    mdp = ONE_STATE.with_rewards([[-1e6, 0, 1]])
    effort, steps = np.array([0, 1, 2]) - offset, 1 / (1 - Fraction(gamma))
    for share in (1 - 1e-13, 1, 1 + 1e-13, 1.5):
        budget = float((Fraction(share) - offset) * steps)
        found = td.solve(mdp, gamma, constraints=[([effort], budget)])
        above = Fraction(budget) / steps + offset - 1
        best = steps * above * (1 if above > 0 else 10**6)
        assert abs(Fraction(found.start_value) - best) <= found.bound
        odds = [Fraction(p) for p in found.policy.probabilities(0)]
        assert steps * (odds @ effort.astype(object)) / sum(odds) <= budget


def test_budgets_that_only_one_policy_meets():
    rng = np.random.default_rng(0)
    for _ in range(40):
        mdp = td.MDP(rng.dirichlet(np.ones(3), (3, 2)), rng.normal(size=(3, 2)))
        first, second = rng.integers(0, 4, (3, 2)), np.tile([0, 1], (3, 1))
        budget = np.linalg.solve(np.eye(3) - 0.9 * mdp.P[::2].toarray(), first[:, 0]).mean()
        found = td.solve(mdp, 0.9, constraints=[(first, budget), (second, 0)])
        assert found.v == pytest.approx(td.evaluate(mdp, [0, 0, 0], 0.9).v)


def test_running_out_of_iterations_keeps_a_policy_within_the_budget():
    rng = np.random.default_rng(0)
    mdp = td.MDP(rng.dirichlet(np.ones(30), (30, 4)), rng.random((30, 4)))
    constraints = [(rng.random((30, 4)), 3.5)]
    best = td.solve(mdp, 0.9, constraints=constraints)
    with pytest.raises(ValueError, match="max_iterations") as refusal:
        td.solve(mdp, 0.9, constraints=constraints, max_iterations=best.iterations // 2)
    last = refusal.value.result
    assert last.costs[0] <= 3.5
    assert 1e-6 < best.start_value - last.start_value <= last.bound < 1
