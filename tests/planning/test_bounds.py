"""Models on which a bound is as tight as it can be, so that any slip in its proof shows."""

import re
from fractions import Fraction

import numpy as np
import pytest

import tdzero as td

EPS = np.finfo(float).eps


def exactly(expected):
    return pytest.approx(expected, rel=1e-9, abs=0)


def rounding(before, after, outcomes, reward_terms=0, cancelled=0):
    """The worst case of one backup: 2ε for each term of a sum, and 3ε for the rest of it."""
    sums = outcomes * before + reward_terms * (before + after + cancelled)
    return EPS * (2 * sums + 3 * (before + after))


def islands(*rewards):
    """Each state keeps to itself."""
    return td.MDP(np.eye(len(rewards))[:, None], rewards)


def mixing(rewards):
    """Each action of each of eight states leads to all alike."""
    return td.MDP(np.full((8, len(rewards), 8), 1 / 8), [rewards] * 8)


def lottery(*prizes):
    """One state, and equal probabilities of each prize."""
    return td.MDP.explore(0, 1, lambda *_: [(1 / len(prizes), 0, x, False) for x in prizes])


def leaky(reward, probability):
    return td.MDP.explore(
        0, 1, lambda *_: [(1 - probability, 0, reward, False), (probability, 0, reward, True)]
    )


def ring(rewards, prize=1.0):
    """Going round pays the rewards in turn, and only state 0 pays for leaving."""

    def outcomes(state, action):
        if action == "leave":
            return [(1, state, prize if state == 0 else -9 * prize, True)]
        return [(1, (state + 1) % len(rewards), rewards[state], False)]

    return td.MDP.explore(0, ["round", "leave"], outcomes)


def test_a_discounted_bound_is_attained():
    for rewards in [(1, 3), (-3, -1), (-5, 2), (-2, 5)]:
        for tol in (100, 1, 1e-3):
            found = td.solve(islands(*rewards), 0.875, tol=tol, method="value_iteration")
            errors = found.v - 8 * np.array(rewards)
            assert errors == pytest.approx([found.bound, -found.bound], abs=1e-12)
            assert abs(errors).max() <= found.bound <= tol


def test_an_ending_counts_as_a_value_that_never_changes():
    for reward in (3, -3):
        P = [[[1, 0, 0]], [[0, 0, 1]], [[0, 0, 1]]]
        found = td.solve(td.MDP(P, [reward, reward, 0], terminal=[2]), 0.875, tol=100)
        assert found.v == exactly([4.5 * reward, 4.5 * reward, 0])
        assert found.bound == exactly(10.5)


def test_an_average_bound_is_attained():
    found = td.solve(islands(-3, 10), average=True, tol=7)
    assert (found.gain, found.bound) == (3.5, pytest.approx(6.5 + rounding(0, 10, 1), abs=4 * EPS))


def test_an_undiscounted_bound_is_all_but_attained():
    for reward in (3, -3):
        for tol in (10, 1e-3):
            found = td.evaluate(leaky(reward, 1 / 64), "uniform", 1, tol=tol, method="iterative")
            assert 0.9 * found.bound < abs(found.v[0] - 64 * reward) <= found.bound <= tol


def test_long_episodes_still_meet_the_tolerance():
    for steps in (2**13, 2**17):
        found = td.solve(leaky(-3, 1 / steps), 1, tol=0.01)
        assert abs(found.v[0] + 3 * steps) <= found.bound <= 0.01
        assert found.iterations < 20


def test_each_step_of_a_horizon_adds_its_rounding():
    for sign in (1, -1):
        found = td.solve(mixing([3 * sign]), 0.75, horizon=2, final=[20 * sign] * 8)
        assert found.v == exactly([16.5 * sign] * 8)
        assert found.bound == exactly(0.75 * rounding(20, 18, 8) + rounding(18, 16.5, 8))
    # The bound covers every step, and here the last has the largest error.
    found = td.solve(mixing([0]), 0.125, horizon=3, final=[64] * 8)
    assert found.bound == exactly(rounding(64, 8, 8))
    assert td.solve(mixing([0]), horizon=3).bound == 0
    assert td.solve(mixing([1e-320]), horizon=1).bound >= np.finfo(float).tiny


def test_each_step_toward_a_goal_adds_its_rounding():
    one, two = (td.solve(mixing([0]), reach=[0], horizon=steps).bound for steps in (1, 2))
    assert one == exactly(rounding(1, 1 / 8, 8, reward_terms=8))
    assert two == exactly(one + rounding(1, 15 / 64, 8, reward_terms=8))


def test_a_soft_bound_covers_the_rounding_of_the_entropy():
    found, entropy = td.solve(mixing([3, 3, 3]), 0, tau=2.0), 2 * np.log(3)
    assert found.v == exactly([3 + entropy] * 8)
    assert found.bound == exactly(rounding(3 + entropy, 3 + 2 * entropy, 8) + 8 * EPS * 2 * 2)


def test_rewards_that_cancel_widen_the_bound():
    found = td.solve(lottery(-90, 10, 30, 62), horizon=1, final=[7])
    assert found.bound == exactly(rounding(7, 10, 4, reward_terms=4, cancelled=45))
    # Mixing three actions adds two terms for each, to the rows and to the rewards.
    mdp, policy = mixing([-100, 20, 36]), [[0.25, 0.25, 0.5]] * 8
    found = td.evaluate(mdp, policy, horizon=1, final=[7] * 8)
    assert found.bound == exactly(rounding(7, 5, 8 + 8 + 6, reward_terms=6, cancelled=46))
    found = td.evaluate(mdp, [[0, 1, 0]] * 8, horizon=1, final=[7] * 8)
    assert found.bound == exactly(rounding(7, 27, 8))


def test_a_prize_lost_to_rounding_is_within_the_bound():
    prizes = -1e17, 1.0, 3.0, 1e17
    assert abs((found := td.solve(lottery(*prizes), horizon=1)).v[0] - 1) <= found.bound
    assert abs((found := td.solve(lottery(*prizes), 0.5, tol=1e4)).v[0] - 2) <= found.bound
    found = td.solve(islands(0.1), horizon=1000)
    assert 0 < abs(Fraction(found.v[0]) - 1000 * Fraction(0.1)) <= found.bound


def test_a_discount_multiplies_the_rounding():
    # One backup of zeros settles these. Shifting to the midpoint costs 4ε of each of its terms.
    for reward in (3, -3):
        found = td.solve(mixing([reward]), 0.875)
        assert found.bound == exactly(8 * rounding(0, 3, 8) + 4 * EPS * (24 + 21))
        assert td.solve(mixing([reward]), average=True).bound == exactly(rounding(0, 3, 8))
    found = td.solve(islands(-1, 3), 0.875, tol=100)
    expected = 8 * rounding(0, 3, 1) + 4 * EPS * (10 + 7 + 14)
    assert found.bound - 14 == pytest.approx(expected, rel=0, abs=8 * EPS)


def test_the_default_tolerance_follows_the_values():
    for scale in (1e-30, 1e30):
        found = td.solve(islands(scale, 2 * scale), 0.875, method="value_iteration")
        assert 0.8e-10 < found.bound / (8 * scale) <= 1e-10
        found = td.evaluate(leaky(scale, 1 / 8), "uniform", 1, method="iterative")
        assert abs(found.v[0] - 8 * scale) <= found.bound <= 8e-10 * scale
    # It widens for rounding, but not without limit.
    gamma = 1 - 2.0**-30
    found = td.solve(islands(1, 2), gamma)
    assert abs(found.v - [2**30, 2**31]).max() <= found.bound < 1e-4 * 2**31
    with pytest.raises(ValueError, match="cannot prove a useful bound"):
        td.solve(islands(1, 2), 1 - 2.0**-45)


@pytest.mark.parametrize("scale", [1e-9, 7e5])
def test_a_refusal_comes_soon_and_names_about_the_least_tolerance(scale):
    swap = td.MDP([[[0.3, 0.7]], [[0.9, 0.1]]], [scale, -3 * scale])
    for mdp, keywords in [
        (swap, {"gamma": 0.99}),
        (swap, {"gamma": 0.5, "method": "value_iteration"}),
        (swap, {"average": True}),
        (swap, {"horizon": 50}),
        (leaky(scale, 0.01), {"gamma": 1}),
    ]:
        with pytest.raises(ValueError, match="cannot prove tol=1e-300") as refusal:
            td.solve(mdp, tol=1e-300, max_iterations=200, **keywords)
        tol = float(re.search(r"use tol=(\S+)", str(refusal.value))[1])
        assert td.solve(mdp, tol=tol, **keywords).bound <= tol
        with pytest.raises(ValueError, match="cannot prove"):
            td.solve(mdp, tol=tol / 30, max_iterations=200, **keywords)


@pytest.mark.parametrize(
    "keywords",
    [{"average": True}, {"gamma": 0.9, "tau": 1.0}, {"gamma": 0.9, "constraints": [([1, 1], 99)]}],
)
def test_other_objectives_name_a_tolerance_that_they_meet(keywords):
    with pytest.raises(ValueError, match="cannot prove tol=1e-300") as refusal:
        td.solve(islands(0.1, 7.3), tol=1e-300, **keywords)
    tol = float(re.search(r"use tol=(\S+)", str(refusal.value))[1])
    assert 0 < td.solve(islands(0.1, 7.3), tol=tol, **keywords).bound <= tol < 1e-8


def test_a_loop_that_cancels_pays_nothing_and_one_that_gains_is_refused():
    for scale in (1e-6, 1, 1e6):
        found = td.solve(ring(scale * np.array([0.1, 0.2, -0.3]), scale), 1)
        assert abs(found.v - scale * np.array([1, 0.9, 0.7])).max() <= found.bound < 1e-9 * scale
        assert [found.policy(state) for state in range(3)] == ["leave", "round", "round"]
        with pytest.raises(ValueError, match="lies on a loop with positive reward"):
            td.solve(ring(scale * np.array([0.1, 0.2, -0.3 + 1e-9]), scale), 1)
    # What was moved out of the rewards to make them cancel is part of the bound.
    found = td.solve(ring([1, -1 + 2.0**-40]), 1)
    assert 2.0**-40 <= found.bound < 1e-10
    assert abs(found.v - [1, 0]).max() <= found.bound


def test_states_may_have_different_gains():
    P = np.eye(5)[[3, 3, 4, 3, 4], None]
    found = td.solve(td.MDP(P, [0, 0, 0, 1, 2]), average=True, max_iterations=100)
    assert abs(found.gains - [1, 1, 2, 1, 2]).max() <= found.bound < 1e-12


def test_the_state_that_can_end_an_endless_task_is_named():
    mdp = td.MDP(np.eye(4)[[1, 2, 3, 3], None], [0, 0, 0, 0], terminal=[3])
    with pytest.raises(ValueError, match="can end from state 2"):
        td.solve(mdp, average=True)


def test_the_default_tolerance_of_a_gain_follows_the_rewards():
    swap = td.MDP([[[0.5, 0.5]], [[0.25, 0.75]]], [3, -6])
    found = td.solve(swap, average=True, method="value_iteration")
    assert abs(found.gain + 3) <= found.bound <= 6e-10


def test_each_end_of_a_bracket_clears_the_rounding_of_every_step():
    for reward in (3, -3):
        found = td.evaluate(leaky(reward, 1 / 64), "uniform", 1, tol=1e-9, method="iterative")
        spare = found.bound - abs(found.v[0] - 64 * reward)
        assert spare == pytest.approx(64 * rounding(192, 192, 2), rel=0.2, abs=0)


def test_a_cancelled_loop_adds_the_rounding_of_its_new_rewards():
    # The least margin is four roundings. Values of size 3 move into the rewards, and each of
    # those is then a sum of three terms.
    expected = 4 * rounding(3, 3, 1) + 4 * rounding(3, 3, 1, reward_terms=3, cancelled=6)
    assert td.solve(ring([3, -3], prize=3), 1, tol=1e-11).bound == exactly(expected)


def test_only_a_loop_with_a_loss_can_cancel():
    for rewards in ([1e-30, 0], [1e-30, 1e-30], [1, -1 + 2e-11]):
        with pytest.raises(ValueError, match="lies on a loop with positive reward"):
            td.solve(ring(rewards), 1)


@pytest.mark.parametrize("gamma", [0.7, 0.999, None])
def test_a_tolerance_at_the_very_limit_is_met_or_soon_refused(gamma):
    rng = np.random.default_rng(0)
    mdp = td.MDP(rng.dirichlet(np.ones(20), (20, 2)), rng.normal(size=(20, 2)))

    def solve(tol):
        return td.solve(mdp, gamma, average=gamma is None, tol=tol, max_iterations=100)

    refused, met = 1e-18, 1e-6
    for _ in range(25):
        tol = np.sqrt(refused * met)
        try:
            assert solve(tol).bound <= tol
            met = tol
        except ValueError as refusal:
            named = float(re.search(r"use tol=(\S+)", str(refusal))[1])
            assert solve(named).bound <= named
            refused = tol
    assert 1e-18 < refused < met < 1e-6


def test_probabilities_that_nearly_sum_to_one_are_rescaled():
    found = td.evaluate(mixing([1, 3]), [[0.5 + 2e-8] * 2] * 8, 0.875)
    assert abs(found.v - 16).max() <= found.bound
