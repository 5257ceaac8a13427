"""Solving models with shared shocks: against exact answers, and against their plain twins."""

from fractions import Fraction
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tdzero as td
from reference import planning as reference
from shock_models import dense, expanded, shock_arrays
from strategies import generators
from tdzero.training.exact import Exact

METHODS = st.sampled_from(
    ["auto", "value_iteration", "policy_iteration", "modified_policy_iteration"]
)
WIDE = shock_arrays(xs=42, ys=3, actions=21)
"""Enough x and actions to fill several vectors, and leave a part of one."""

fractions = np.vectorize(Fraction, otypes=[object])


def problem(arrays):
    """The model, and P, R and `allowed` as the reference takes them."""
    mdp, (P, R, _) = td.MDP.from_shocks(**arrays), dense(**arrays)
    return mdp, P * ~mdp.terminal, R, mdp.allowed


def exact_optimum(P, R, allowed, gamma, choices):
    """Policy iteration in rational arithmetic."""
    ends = ~allowed.any(axis=1)
    while True:
        values = reference.exact_values(P, R, np.eye(R.shape[1])[choices], gamma, ends)
        q = np.where(allowed, fractions(R) + Fraction(gamma) * (fractions(P) @ values), -np.inf)
        if (q.max(axis=1) == values)[~ends].all():
            return values
        choices = q.argmax(axis=1)


def random_policy(allowed, rng):
    """Its probabilities are exact in binary."""
    weights = np.where(allowed.any(axis=1, keepdims=True), allowed, 1.0)
    return rng.multinomial(16, weights / weights.sum(axis=1, keepdims=True)) / 16


def assert_within(solution, exact):
    assert abs(fractions(solution.v) - exact).max() <= solution.bound


def assert_alike(call, arrays):
    """The model and its plain twin give the same values within their bounds, or both refuse."""
    try:
        plain = call(expanded(**arrays))
    except ValueError as refusal:
        with pytest.raises(ValueError, match=str(refusal)[:12]):
            call(td.MDP.from_shocks(**arrays))
        return None
    found = call(td.MDP.from_shocks(**arrays))
    slack = found.bound + plain.bound
    if plain.gain is not None:
        assert abs(found.gain - plain.gain) <= slack
    else:
        assert found.v == pytest.approx(plain.v, rel=0, abs=slack)
        assert found.q.values == pytest.approx(plain.q.values, rel=1e-14, abs=slack)
    return found


@given(
    shock_arrays(xs=3, ys=3),
    st.sampled_from([0.9, 0.0, 0.999]),
    st.sampled_from([None, 1e3]),
    METHODS,
)
def test_discounted_bounds_hold_exactly(arrays, gamma, tol, method):
    mdp, P, R, allowed = problem(arrays)
    found = td.solve(mdp, gamma, tol=tol, method=method)
    assert_within(found, exact_optimum(P, R, allowed, gamma, found.policy.indices))


@given(shock_arrays(xs=3, ys=3), generators, st.sampled_from(["auto", "direct", "iterative"]))
def test_the_bounds_of_a_random_policy_hold_exactly(arrays, rng, method):
    mdp, P, R, allowed = problem(arrays)
    policy = random_policy(allowed, rng)
    exact = reference.exact_values(P, R, policy, 0.95, mdp.terminal)
    assert_within(td.evaluate(mdp, policy, 0.95, method=method), exact)


@given(shock_arrays(), generators)
def test_the_bounds_of_a_horizon_hold_exactly(arrays, rng):
    mdp, P, R, allowed = problem(arrays)
    final = rng.normal(size=len(R))
    found, values = td.solve(mdp, 0.9, horizon=3, final=final), fractions(final)
    for _ in range(3):
        q = np.where(allowed, fractions(R) + Fraction(0.9) * (fractions(P) @ values), -np.inf)
        values = np.where(mdp.terminal, 0, q.max(axis=1))
    assert_within(found, values)
    assert_within(td.evaluate(mdp, found.policy, 0.9, horizon=3, final=final), values)


@given(shock_arrays(actions=9), METHODS)
def test_undiscounted_bounds_hold_exactly(arrays, method):
    found = assert_alike(lambda mdp: td.solve(mdp, 1, method=method), arrays)
    if found is not None and np.isfinite(found.v).all():
        _, P, R, allowed = problem(arrays)
        policy = np.eye(R.shape[1])[found.policy.indices]
        ends = reference.ends(P, R, allowed) | ~allowed.any(axis=1)
        assert_within(found, reference.exact_values(P, R, policy, 1, ends))


@given(shock_arrays(actions=9, ends=False))
def test_average_rewards_match_a_linear_program(arrays):
    found = assert_alike(lambda mdp: td.solve(mdp, average=True), arrays)
    if found is not None:
        mdp, P, R, allowed = problem(arrays)
        gains = reference.optimal_gains(P, R, allowed)
        assert found.gain == pytest.approx(mdp.start @ gains, abs=1e-7 * abs(R).max())


@given(WIDE, st.booleans())
def test_wide_models_match_their_twins_and_break_ties_alike(arrays, minimize):
    assert_alike(lambda mdp: td.solve(mdp, 0.9, minimize=minimize), arrays)
    mdp, plain = td.MDP.from_shocks(**arrays), expanded(**arrays)
    first, twin = (td.solve(model, horizon=1).policy.indices for model in (mdp, plain))
    assert np.array_equal(first, twin)


@given(
    shock_arrays(xs=12, actions=12),
    generators,
    st.sampled_from([{"gamma": 0.9}, {"gamma": 1}, {"average": True}]),
)
def test_random_policies_match_their_twins(arrays, rng, objective):
    policy = random_policy(td.MDP.from_shocks(**arrays).allowed, rng)
    assert_alike(lambda mdp: td.evaluate(mdp, policy, **objective), arrays)


@given(shock_arrays(actions=9), generators, st.booleans())
def test_chains_match_their_twins(arrays, rng, is_random):
    mdp, plain = td.MDP.from_shocks(**arrays, start=(0, 0)), expanded(**arrays, start=(0, 0))
    policy = random_policy(mdp.allowed, rng) if is_random else td.solve(mdp, 0.5).policy
    chain, twin = td.MarkovChain(mdp, policy), td.MarkovChain(plain, policy)
    assert chain.P.toarray() == pytest.approx(twin.P.toarray())
    assert np.stack([chain.R, chain.ending]) == pytest.approx(np.stack([twin.R, twin.ending]))
    for gamma in (0.8, 1):
        assert chain.visits(gamma) == pytest.approx(twin.visits(gamma))
    assert chain.distribution() == pytest.approx(twin.distribution(), abs=1e-9)


@pytest.mark.parametrize("agent", [td.QLearning(gamma=0.9), td.DifferentialSarsa()])
@pytest.mark.parametrize("terminal", [None, [(1, 1)]])
def test_gaps_match_their_twins(agent, terminal):
    rng = np.random.default_rng(0)
    # Nothing leads to the last x.
    arrays = {"R": rng.normal(size=(5, 4, 4)), "Q": rng.dirichlet(np.ones(4), 4)}
    mdp, plain = (
        make(**arrays, start=(0, 0), terminal=terminal) for make in (td.MDP.from_shocks, expanded)
    )
    result = td.train(agent, mdp, steps=60, seed=0)
    expected = Exact(plain, agent, "gap()").gaps([result])
    assert result.gap() == pytest.approx(expected[0])
    assert expected[0] > 0.01
    if isinstance(agent, td.QLearning):
        expected = Exact(plain, agent, "value_error()").value_errors([result])
        assert result.value_error() == pytest.approx(expected[0])


def test_a_slowly_mixing_model_is_factorised():
    # A long queue whose server may be up or down.
    length = np.arange(3000)[:, None, None]
    moves = np.clip(length + np.array([[1, 0], [1, -1]]), 0, 2999)
    rewards = np.broadcast_to(-1.0 * (length == 2999) - 1e-4 * np.arange(2), moves.shape)
    mdp = td.MDP.from_shocks(rewards, [[0.5, 0.5], [0.4, 0.6]], moves)
    twin = td.MDP(mdp.P, mdp.expected_rewards)
    found, expected = (td.evaluate(model, "uniform", 1 - 1e-7) for model in (mdp, twin))
    assert (
        abs(found.v - expected.v).max() <= found.bound + expected.bound < 1e-6 * abs(found.v).max()
    )


def test_each_value_is_accurate_at_its_own_scale():
    # Growth with strong aversion to risk: the values span twelve orders of magnitude.
    capital, Q = np.linspace(1e-6, 2, 40), np.array([[0.75, 0.25], [0.25, 0.75]])
    consumed = np.array([[0.9], [1.1]]) * capital[:, None, None] ** 0.65 - capital
    R = np.where(consumed > 0, -(consumed**-4.0) / 4, -np.inf)
    found = td.solve(td.MDP.from_shocks(R, Q), 0.95).v
    values = np.zeros((40, 2))
    for _ in range(1500):
        values = (R + 0.95 * Q @ values.T).max(axis=2)
    assert values.min() / values.max() > 1e12
    assert found == pytest.approx(values.ravel(), rel=1e-9)


def test_threads_change_no_bit():
    rng = np.random.default_rng(0)
    mdp = td.MDP.from_shocks(rng.normal(size=(70, 30, 70)), rng.dirichlet(np.ones(30), 30))
    assert np.array_equal(td.solve(mdp, 0.95, threads=1).v, td.solve(mdp, 0.95, threads=2).v)


@given(generators, st.sampled_from([[-1, -2, -3], [0, *[-1] * 20], [1, *range(-30, 0)]]))
def test_models_that_share_no_expectation_match_their_twins(rng, rewards):
    # Each state has its own row and each pair its own x, so afterstates would save nothing.
    R = rng.choice(np.array(rewards, dtype=float), (6, 3, 6))
    ends = (rng.random((6, 3)) < 0.15) & (np.arange(18) > 0).reshape(6, 3)
    arrays = {
        "R": R * ~ends[..., None],
        "Q": rng.multinomial(2, [1 / 3] * 3, 18) / 2,
        "rows": np.arange(18).reshape(6, 3),
        "moves": rng.integers(6, size=R.shape),
        "terminal": ends,
    }
    goals = rng.random(18) < 0.1
    for minimize in (False, True):
        assert_alike(partial(td.solve, reach=goals, minimize=minimize), arrays)
    found = assert_alike(lambda mdp: td.solve(mdp, 1), arrays)
    if found is not None and np.isfinite(found.v).all():
        steps = [td.solve(mdp, 1).chain.visits().sum() for mdp in (found.mdp, expanded(**arrays))]
        assert steps[0] == pytest.approx(steps[1], rel=1e-5)


@given(shock_arrays(actions=9), st.sampled_from([0.3, 10]))
def test_soft_values_match_their_twins(arrays, tau):
    assert_alike(lambda mdp: td.solve(mdp, 0.9, tau=tau), arrays)


def test_a_budget_is_met_as_in_the_twin():
    rng = np.random.default_rng(0)
    arrays = {"R": rng.normal(size=(5, 4, 5)), "Q": rng.dirichlet(np.ones(4), 4)}
    cost = rng.random((5, 4, 5))
    found = td.solve(td.MDP.from_shocks(**arrays), 0.9, constraints=[(cost, 3)])
    twin = td.solve(expanded(**arrays), 0.9, constraints=[(cost.reshape(20, 5), 3)])
    assert found.start_value == pytest.approx(twin.start_value)
    assert found.start_value < td.solve(found.mdp, 0.9).start_value - 0.1


@pytest.mark.parametrize("objective", [{"gamma": 0.9}, {"gamma": 1}])
def test_a_history_and_a_warm_start_go_by_the_true_states(objective):
    rng = np.random.default_rng(0)
    Q = rng.dirichlet(np.ones(5), 5)
    mdp = td.MDP.from_shocks(-rng.random((6, 5, 6)), Q, terminal=[(0, 0)])
    first = td.solve(mdp, history=True, **objective)
    assert np.array_equal(first.history.v[-1], first.v)
    assert td.solve(mdp, init=first.v, **objective).v == pytest.approx(first.v, rel=1e-9)


@given(shock_arrays(actions=9), generators, st.booleans(), st.sampled_from([None, 3]))
def test_chances_of_arriving_match_their_twins(arrays, rng, minimize, horizon):
    mdp = td.MDP.from_shocks(**arrays)
    objective = {"reach": rng.random(len(mdp.states)) < 0.2, "horizon": horizon}
    assert_alike(partial(td.solve, minimize=minimize, **objective), arrays)
    assert_alike(partial(td.evaluate, policy=random_policy(mdp.allowed, rng), **objective), arrays)


def test_gains_that_differ_match_their_twins():
    rng = np.random.default_rng(0)
    # The first x leads to either of two others, which are never left.
    moves = np.array([[1, 2] * 4, [1] * 8, [2] * 8])[:, None]
    R = rng.normal(size=(3, 6, 8)) + np.array([0, 1, 5])[:, None, None]
    arrays = {"R": R, "Q": rng.dirichlet(np.ones(6), 6), "moves": moves}
    found, twin = (
        td.solve(make(**arrays), average=True) for make in (td.MDP.from_shocks, expanded)
    )
    assert np.ptp(twin.gains) > 3
    assert abs(found.gains - twin.gains).max() <= found.bound + twin.bound
    assert found.v == pytest.approx(twin.v, abs=1e-6)


@pytest.mark.parametrize("objective", ["total", "reach", "average"])
def test_named_methods_agree_with_auto_where_there_are_too_many_outcomes_to_list(objective):
    rng = np.random.default_rng(0)
    xs, ys = 48, 48
    Q, R = rng.dirichlet(np.ones(ys), xs * ys), -rng.random((xs, ys, xs))
    ends = np.zeros((xs, ys), bool)
    ends[:, :2] = objective != "average"
    mdp = td.MDP.from_shocks(R, Q, rows=np.arange(xs * ys).reshape(xs, ys), terminal=ends)
    wanted = {
        "total": {"gamma": 1},
        "reach": {"reach": [(x, x % 2) for x in range(0, xs, 47)]},
        "average": {"average": True},
    }[objective]
    auto = td.solve(mdp, **wanted)
    for method in ("value_iteration", "policy_iteration"):
        named = td.solve(mdp, method=method, **wanted)
        assert named.v == pytest.approx(auto.v, abs=1e-7)


def test_the_bound_covers_a_random_policy_with_many_ways_to_end():
    xs, ys = 97, 250
    terminal, Q = np.ones((xs, ys), bool), np.full(ys, 1 / (ys - 1))
    terminal[0, :2], Q[1] = False, 0
    mdp = td.MDP.from_shocks(
        np.ones((xs, ys, xs)), [Q, Q], rows=np.arange(ys) % 2, terminal=terminal
    )
    found = td.evaluate(mdp, "uniform", 1)
    assert abs(Fraction(found.v[0]) - 1 / (1 - Fraction(1, xs * (ys - 1)))) <= found.bound
