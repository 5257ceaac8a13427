"""Every method against a linear program, and every bound against exact arithmetic."""

from fractions import Fraction
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tdzero as td
from reference import planning

METHODS = ["auto", "value_iteration", "policy_iteration", "modified_policy_iteration"]
LP_ERROR = 1e-7
more = settings(max_examples=3 * settings.default.max_examples)


@st.composite
def problems(draw, endings=True, rewards=((-2, -1, 0), (0, 0, 0, -1), (-3, -2, -1, 0, 1), (0, 1))):
    """Probabilities in eighths and whole rewards, so that ties and loops are common and exact."""
    size, width = draw(st.integers(1, 7)), draw(st.integers(1, 3))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    ending = draw(st.sampled_from([0, 0.1, 0.3])) if endings else 0
    full = np.zeros((size + 1, width, size + 1))
    for state, action in np.ndindex(size, width):
        for share in draw(st.sampled_from([(1,), (1,), (0.5, 0.5), (0.125, 0.25, 0.625)])):
            full[state, action, size if rng.random() < ending else rng.integers(size)] += share
    P = full[:size, :, :size]
    R = rng.choice(draw(st.sampled_from(rewards)), (size, width)).astype(float)
    if draw(st.booleans()):
        R += rng.integers(0, 4, R.shape) * (P.sum(axis=2) < 1)
    if draw(st.integers(0, 3)) == 0:
        potential = rng.integers(-3, 4, size)
        R += P @ potential - potential[:, None]
    allowed = rng.random(R.shape) < 0.8
    allowed[np.arange(size), rng.integers(width, size=size)] = True
    pad = ((0, 1), (0, 0))
    mdp = td.MDP(full, np.pad(R, pad), terminal=[size], allowed=np.pad(allowed, pad))
    return mdp, P, R, allowed


def true_error(solution, exact):
    pairs = zip(solution.v, exact, strict=False)
    return max((abs(Fraction(v) - truth) for v, truth in pairs if np.isfinite(v)), default=0)


def policy_table(solution, R):
    return np.eye(R.shape[1])[solution.policy.indices[: len(R)]]


@given(problems(), st.sampled_from([0, 0.5, 0.9, 0.99]), st.sampled_from([None, 1e-6, 0.1, 5]))
def test_discounted_optimum(problem, gamma, tol):
    mdp, P, R, allowed = problem
    truth = planning.optimal_values(P, R, allowed, gamma)
    exact = planning.exact_values(P, R, policy_table(td.solve(mdp, gamma), R), gamma)
    assert exact.astype(float) == pytest.approx(truth, abs=LP_ERROR)
    for method in METHODS:
        solution = td.solve(mdp, gamma, tol=tol, method=method)
        assert true_error(solution, exact) <= solution.bound <= (tol or 1e-7)
        q_error = abs(solution.q.values[:-1] - (R + gamma * P @ exact.astype(float)))
        assert q_error[allowed].max() <= solution.bound + 1e-13
        earned = planning.exact_values(P, R, policy_table(solution, R), gamma)
        assert max(exact - earned) <= 2 * solution.bound


@more
@given(problems(), st.sampled_from([None, 1e-6, 0.5]))
def test_undiscounted_optimum(problem, tol):
    mdp, P, R, allowed = problem
    truth, ends = planning.total_values(P, R, allowed), planning.ends(P, R, allowed)
    seen = set()
    for method in METHODS:
        if truth is None:
            with pytest.raises(ValueError, match=r"lies on a loop with positive|ends from state"):
                td.solve(mdp, 1, tol=tol, method=method)
            continue
        solution, fixed = td.solve(mdp, 1, tol=tol, method=method), ends | np.isinf(truth)
        assert solution.v[:-1] == pytest.approx(truth, abs=solution.bound + LP_ERROR)
        # Dividing by zero here would mean that the policy does not end.
        earned = planning.exact_values(P, R, policy_table(solution, R), 1, fixed)
        assert true_error(solution, earned) <= solution.bound <= (tol or 1e-7)
        if (
            tol is None
            and not fixed.all()
            and (key := solution.policy.indices.data.hex()) not in seen
        ):
            seen.add(key)
            tied = allowed & ~fixed[:, None] & (P @ np.isinf(truth) == 0)
            tied &= R + P @ np.nan_to_num(truth) > truth[:, None] - LP_ERROR
            steps = -planning.optimal_values(P, 0 * R - 1, tied, 1, fixed)
            taken = planning.exact_values(P, 0 * R + 1, policy_table(solution, R), 1, fixed)
            assert taken.astype(float) == pytest.approx(steps, rel=1e-5)


@more
@given(problems(endings=False), st.sampled_from([None, 1e-3]))
def test_average_optimum(problem, tol):
    mdp, P, R, allowed = problem
    gains = planning.optimal_gains(P, R, allowed)
    # Methods mostly agree on the policy, so each policy's linear program is solved once.
    gains_of = cache(lambda *at: planning.optimal_gains(P, R, np.eye(R.shape[1])[list(at)] > 0))
    for method in METHODS:
        solution = td.solve(mdp, average=True, tol=tol, method=method)
        assert abs(solution.gains[:-1] - gains).max() <= solution.bound + 1e-11
        earned = gains_of(*solution.policy.indices[:-1])
        assert abs(solution.gains[:-1] - earned).max() <= solution.bound + 1e-11


@given(problems(), st.sampled_from([0.5, 1]), st.integers(1, 6))
def test_finite_horizon(problem, gamma, horizon):
    mdp, P, R, allowed = problem
    truth = planning.backward_induction(P, R, allowed, gamma, horizon)
    solution = td.solve(mdp, gamma, horizon=horizon)
    earned = td.evaluate(mdp, solution.policy, gamma, horizon=horizon)
    for step in range(horizon):
        assert solution.at(step).v[:-1].tolist() == truth[step].tolist()
        assert earned.at(step).v[:-1].tolist() == truth[step].tolist()
        assert solution.at(step).q.values.max(axis=1)[:-1].tolist() == truth[step].tolist()


@given(problems(), st.sampled_from([0.9, 1]), st.sampled_from([None, 0.01]), st.integers(0, 99))
def test_evaluation(problem, gamma, tol, seed):
    mdp, P, R, allowed = problem
    rng = np.random.default_rng(seed)
    table = np.array([rng.multinomial(4, row / row.sum()) / 4 for row in allowed])
    mixed = (table[..., None] * P).sum(1, keepdims=True), (table * R).sum(1, keepdims=True)
    single = np.ones((len(P), 1), dtype=bool)
    policy = np.pad(table, ((0, 1), (0, 0)))
    dead, infinity = planning.dead_ends(*mixed, single) & (gamma == 1), -np.inf
    if dead.any() and planning.total_values(*mixed, single) is None:
        gains = planning.total_values(mixed[0], -mixed[1], single) is not None
        infinity = np.inf if gains else None
    for method in ["auto", "direct", "iterative"]:
        if infinity is None:
            with pytest.raises(ValueError, match="never ends from state"):
                td.evaluate(mdp, policy, gamma, tol=tol, method=method)
            continue
        exact = planning.exact_values(P, R, table, gamma, planning.ends(*mixed, single) | dead)
        found = td.evaluate(mdp, policy, gamma, tol=tol, method=method)
        assert (
            np.where(np.isinf(found.v), found.v, 0)[:-1].tolist()
            == np.where(dead, infinity, 0).tolist()
        )
        assert true_error(found, exact) <= found.bound <= (tol or 1e-7)


@given(problems(), st.sampled_from([0.9, 1]))
def test_costs_are_negated_rewards(problem, gamma):
    mdp, P, R, allowed = problem
    truth = planning.optimal_values(P, -R, allowed, gamma)
    truth = truth if gamma < 1 else planning.total_values(P, -R, allowed)
    if truth is None:
        with pytest.raises(ValueError, match=r"negative cost|ends from state"):
            td.solve(mdp, gamma, minimize=True)
    else:
        solution = td.solve(mdp, gamma, minimize=True)
        assert solution.v[:-1] == pytest.approx(-truth, abs=LP_ERROR)
        assert solution.q.values.min(axis=1) == pytest.approx(
            solution.v.clip(max=1e100), abs=LP_ERROR
        )
