"""The chance of ever arriving, against exact arithmetic and closed forms."""

import pickle
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tdzero as td
from planning.test_random_models import METHODS, policy_table, problems, true_error
from reference import planning


def arrivals(P, goals):
    """The moves that miss the goals, and each pair's chance of arriving. The last state ends."""
    return P * ~goals[:-1], P @ goals[:-1] + goals[-1] * (1 - P.sum(axis=2))


def exact_chances(P, policy, goals):
    onward, arrives = arrivals(P, goals)
    can = (policy * arrives).any(axis=1)
    for _ in P:
        can |= (policy * (onward @ can)).any(axis=1)
    values = planning.exact_values(onward, arrives, policy, 1, goals[:-1] | ~can)
    return np.where(goals[:-1], 1, values)


def some_goals(mdp, seed):
    return np.random.default_rng(seed).random(len(mdp.states)) < 0.3


@given(problems(), st.integers(0, 99), st.booleans(), st.sampled_from([None, 1e-3]))
def test_the_best_chance_is_within_its_bound(problem, seed, minimize, tol):
    mdp, P, R, allowed = problem
    goals, sign = some_goals(mdp, seed), -1 if minimize else 1
    exact = exact_chances(P, policy_table(td.solve(mdp, reach=goals, minimize=minimize), R), goals)
    # No action improves on these chances, and they are 0 wherever the goals can be avoided.
    onward, arrives = (np.vectorize(Fraction)(part) for part in arrivals(P, goals))
    q, choosing = arrives + onward @ exact, allowed & ~goals[:-1, None]
    assert (sign * (q - exact[:, None]) <= 0)[choosing].all()
    forced = goals[:-1]
    for _ in P:
        forced = forced | ((arrives + P @ forced > 0) | ~allowed).all(axis=1)
    assert not minimize or not exact[~forced].any()
    for method in METHODS:
        found = td.solve(mdp, reach=goals, minimize=minimize, tol=tol, method=method)
        assert true_error(found, exact) <= found.bound <= (tol or 1e-8)
        assert found.v[-1] == goals[-1]
        assert abs(exact_chances(P, policy_table(found, R), goals) - exact).max() <= 2 * found.bound
        assert (abs(found.q.values[:-1] - q)[choosing] <= found.bound + 1e-15).all()


@given(problems(), st.integers(0, 99), st.integers(1, 4))
def test_a_policys_chance_and_the_chance_within_a_horizon(problem, seed, horizon):
    mdp, P, _, allowed = problem
    goals, rng = some_goals(mdp, seed), np.random.default_rng(seed)
    table = np.array([rng.multinomial(4, row / row.sum()) / 4 for row in allowed])
    found = td.evaluate(mdp, np.pad(table, ((0, 1), (0, 0))), reach=goals)
    assert true_error(found, exact_chances(P, table, goals)) <= found.bound < 1e-8
    for sign in (1, -1):
        onward, arrives = arrivals(P, goals)
        truth = sign * planning.backward_induction(onward, sign * arrives, allowed, 1, horizon)
        found = td.solve(mdp, reach=goals, horizon=horizon, minimize=sign < 0)
        earned = td.evaluate(mdp, found.policy, reach=goals, horizon=horizon)
        for step in range(horizon):
            expected = np.where(goals[:-1], 1, truth[step]).tolist()
            assert found.at(step).v[:-1].tolist() == earned.at(step).v[:-1].tolist() == expected


def walk(size, up, floor_ends):
    def outcomes(state, _):
        down = max(state - 1, 0)
        return [(up, state + 1, 0, state + 1 == size), (1 - up, down, 0, floor_ends and down == 0)]

    return td.MDP.explore(1, 1, outcomes)


def test_a_gamblers_tiny_chance_is_right_at_its_own_scale():
    found = td.solve(walk(300, 0.25, floor_ends=True), reach=300)
    for state in (1, 150, 299):
        assert found.value(state) == pytest.approx((3**state - 1) / (3**300 - 1), rel=1e-8, abs=0)


@pytest.mark.parametrize("minimize", [False, True])
def test_a_sure_arrival_is_sure_however_long_it_takes(minimize):
    found = td.solve(walk(300, 0.25, floor_ends=False), reach=300, minimize=minimize)
    assert (found.v == 1).all()
    assert found.bound < 1e-10


def test_the_lake_is_crossed_with_its_known_chance():
    found = td.solve("FrozenLake-v1", reach=15)
    assert abs(found.start_value - 14 / 17) <= found.bound < 1e-10
    assert td.solve("FrozenLake-v1", reach=15, minimize=True).start_value == 0
    assert found.q.values.max(axis=1) == pytest.approx(found.v)
    assert "chance 0.8235294" in repr(found)
    assert pickle.loads(pickle.dumps(found)).q.values.tolist() == found.q.values.tolist()
    for goals in ([15], {15}, np.arange(16) == 15, lambda state: state == 15):
        assert td.solve("FrozenLake-v1", reach=goals).v.tolist() == found.v.tolist()


def test_of_the_sure_policies_the_quickest_is_given():
    def outcomes(state, action):
        return [(1, min(state + action, 6), 0, False)]

    found = td.solve(td.MDP.explore(0, [0, 1, 3], outcomes), reach=6)
    assert [found.policy(0), found.policy(3)] == [3, 3]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"reach": "nowhere"}, "reach: .*nowhere"),
        ({"reach": [True, False]}, "reach must have shape"),
        ({"reach": 5, "gamma": 0.9}, "leave out gamma"),
        ({"reach": 5, "average": True}, "leave out gamma, final and average"),
        ({"reach": 5, "tau": 1.0}, "cannot be combined with tau"),
    ],
)
def test_bad_arguments_are_named(keywords, message):
    with pytest.raises(ValueError, match=message):
        td.solve(td.envs.RiverSwim(), **keywords)


def test_a_sure_arrival_has_a_chance_of_exactly_one():
    for count in range(2, 60):
        mdp = td.MDP(np.full((count, 1, count), 1 / count), np.zeros(count))
        assert 1 - 1e-12 < td.solve(mdp, reach=0).start_value <= 1


def test_a_chance_that_rounding_swamps_is_not_told_to_lower_gamma():
    def outcomes(state, _):
        for side in [np.sign(state)] if state else [-1, 1]:
            yield 0.5, int(state + side), 0, abs(state) == 99
        if state:
            yield 0.5, 0, 0, False

    with pytest.raises(ValueError, match="give a horizon"):
        td.solve(td.MDP.explore(0, 1, outcomes), reach=100)
