"""The bounds of a POMDP's plan hold, close, and are earned by its policy."""

import pickle
import re
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import tdzero as td
from interrupting import interrupted
from planning.rock_sample import rock_sample_4_4
from strategies import generators

TIGER = td.envs.Tiger().pomdp
LIMITS = st.sampled_from([{"seconds": 0}, {"tol": 3.0}, {"tol": 0.3}, {"tol": 0.01}])


def distributions(rng, shape, density):
    kept = rng.random(shape) < density
    np.put_along_axis(kept, rng.integers(shape[-1], size=(*shape[:-1], 1)), True, -1)
    weights = kept * rng.random(shape) ** 3
    return weights / weights.sum(axis=-1, keepdims=True)


def tangle(states=20, actions=3, observations=4):
    """Its gap takes far longer to close than any test."""
    rng = np.random.default_rng(0)
    P = distributions(rng, (states, actions, states), 0.1)
    seen = distributions(rng, (actions, states, observations), 0.8)
    return td.POMDP(P, rng.normal(size=(states, actions)), seen)


@st.composite
def layered(draw):
    """Four layers of states lead each to the next, and then to one that pays nothing."""
    rng, width, actions = draw(generators), draw(st.integers(1, 4)), draw(st.integers(1, 3))
    states, density = 4 * width + 1, draw(st.sampled_from([1.0, 0.4, 0.0]))
    P, R = np.zeros((states, actions, states)), rng.normal(size=(states, actions))
    for first in range(0, 3 * width, width):
        rows = distributions(rng, (width, actions, width), density)
        P[first : first + width, :, first + width : first + 2 * width] = rows
    P[3 * width :, :, -1], R[-1] = 1, 0
    clarity = draw(st.sampled_from([1.0, 0.3, 0.0]))
    seen = distributions(rng, (actions, states, draw(st.integers(1, 3))), clarity)
    return td.POMDP(
        P, R, seen, start=np.r_[distributions(rng, (width,), 0.8), [0] * (states - width)]
    )


def exact(pomdp, beliefs, gamma, steps, policy=None, sign=1):
    """The value of so many steps at each row, by following every action and observation."""
    q = beliefs @ pomdp.R
    for action in range(q.shape[1] if steps > 1 else 0):
        joint = (beliefs @ pomdp.P[:, action])[:, None] * pomdp.seen[action].T
        later = exact(pomdp, joint.reshape(-1, joint.shape[2]), gamma, steps - 1, policy, sign)
        q[:, action] += gamma * later.reshape(len(q), -1).sum(axis=1)
    if policy is None:
        return sign * (sign * q).max(axis=1)
    return np.array(
        [row[policy(b / b.sum())] if b.any() else 0 for row, b in zip(q, beliefs, strict=True)]
    )


@given(layered(), st.sampled_from([0.95, 0.5, 0.0]), LIMITS | st.just({}), st.booleans())
def test_the_bounds_hold_and_the_policy_earns_its_own(pomdp, gamma, limit, minimize):
    plan, start = td.solve(pomdp, gamma, minimize=minimize, **limit), pomdp.start[None]
    best = exact(pomdp, start, gamma, 4, sign=-1 if minimize else 1)[0]
    assert plan.lower <= best <= plan.upper
    assert plan.lower <= exact(pomdp, start, gamma, 4, plan.policy)[0] <= plan.upper
    if "seconds" not in limit:
        assert plan.converged
        assert plan.upper - plan.lower <= limit.get("tol", 1e-6)


@given(generators, st.integers(1, 5), st.sampled_from([1.0, 0.3]), LIMITS | st.just({"tol": 1e-5}))
def test_the_bounds_hold_where_beliefs_recur(rng, states, density, limit):
    P = distributions(rng, (states, 2, states), density)
    pomdp = td.POMDP(
        P, rng.uniform(-1, 1, (states, 2)), distributions(rng, (2, states, 2), density)
    )
    plan, tail = td.solve(pomdp, 0.2, **limit), 0.2**8 / 0.8
    assert plan.lower - tail <= exact(pomdp, pomdp.start[None], 0.2, 8)[0] <= plan.upper + tail


@given(generators, st.integers(1, 9), st.sampled_from([0.5, 0.9]), st.sampled_from([1, 1e-9, 1e90]))
def test_a_state_that_is_seen_is_worth_what_the_mdp_says(rng, states, gamma, scale):
    P, R = distributions(rng, (states, 3, states), 0.3), scale * rng.normal(size=(states, 3))
    plan = td.solve(td.POMDP(P, R, [np.eye(states)] * 3), gamma)
    seen = td.solve(td.MDP(P, R), gamma)
    best = seen.q.values.mean(axis=0).max()
    assert plan.lower - seen.bound <= best <= plan.upper + seen.bound
    assert plan.converged


def test_the_tiger():
    plan = td.solve(TIGER, 0.95)
    assert round(plan.lower, 4) == round(plan.upper, 4) == 19.3714
    beliefs = [[0.5, 0.5], {"left": 0.85, "right": 0.15}, [0.97, 0.03], {"right": 1}]
    assert [*map(plan.policy, beliefs)] == ["listen", "listen", "open_right", "open_left"]


def test_rock_sample_is_worth_its_published_value_and_the_policy_earns_it():
    pomdp = rock_sample_4_4()
    plan = td.solve(pomdp, 0.95)
    assert round(plan.lower, 1) == round(plan.upper, 1) == 17.9
    played = td.rollout(pomdp, plan.policy, episodes=500, time_limit=50, seed=0, record=True)
    returns = played.transitions.rewards.reshape(500, 50) @ 0.95 ** np.arange(50)
    assert abs(returns.mean() - plan.lower) < 4 * returns.std() / np.sqrt(500)


def test_the_gap_closes_alike_on_any_number_of_threads():
    pomdp = tangle(40)
    first = td.solve(pomdp, 0.8, seconds=0)
    one, two = (td.solve(pomdp, 0.8, tol=0.5, threads=threads) for threads in (1, 2))
    assert not first.converged
    assert first.lower < one.lower < one.upper < first.upper
    assert (one.lower, one.upper, one.iterations) == (two.lower, two.upper, two.iterations)


def test_a_search_stops_at_its_time_or_at_ctrl_c_with_the_bounds_so_far():
    pomdp = tangle()
    first, timed = (td.solve(pomdp, 0.95, tol=1e-6, seconds=seconds) for seconds in (0, 0.1))
    stopped = interrupted(lambda: td.solve(pomdp, 0.95, tol=1e-6), 0.3).result
    for plan in (timed, stopped):
        assert not plan.converged
        assert first.lower < plan.lower < min(timed.upper, stopped.upper) < first.upper
        assert plan.policy(pomdp.start) in pomdp.actions


def sparse_forms(pomdp):
    states, actions = pomdp.R.shape
    yield sparse.csr_array(pomdp.P.reshape(-1, states)), pomdp.seen
    yield pomdp.P, sparse.coo_matrix(pomdp.seen.reshape(states * actions, -1))
    by_action = [sparse.csc_array(pomdp.P[:, action]) for action in range(actions)]
    yield by_action, [*map(sparse.csr_array, pomdp.seen)]


def test_sparse_models_give_the_same_answers_and_are_saved_with_their_plans(tmp_path):
    dense = tangle(5, 2, 2)
    expected = td.solve(dense, 0.5, tol=1e-4)
    for P, seen in [(dense.P, dense.seen), *sparse_forms(dense)]:
        td.save(plan := td.solve(td.POMDP(P, dense.R, seen), 0.5, tol=1e-4), tmp_path / "plan")
        for found in (plan, td.load(tmp_path / "plan"), pickle.loads(pickle.dumps(plan))):
            assert (found.lower, found.upper) == (plan.lower, plan.upper)
            assert found.lower == pytest.approx(expected.lower, abs=1e-4)
            assert [*map(found.policy, np.eye(5))] == [*map(expected.policy, np.eye(5))]
            after = found.pomdp.update(dense.start, 1, 0)
            assert after == pytest.approx(dense.update(dense.start, 1, 0))
        assert len(found.pomdp.to_mdp(0.5).states) == len(dense.to_mdp(0.5).states)


def test_sparse_observations_are_checked():
    seen = TIGER.seen.reshape(6, 2).copy()
    with pytest.raises(ValueError, match=r"\(6, Z\) if sparse, not \(4, 2\)"):
        td.POMDP(TIGER.P, TIGER.R, sparse.csr_array(seen[:4]))
    for row in ([0, 0], [1.5, -0.5], [0.5, 0.4], [np.nan, 1]):
        seen[3] = row
        with pytest.raises(ValueError, match="after action 1, in state 1"):
            td.POMDP(TIGER.P, TIGER.R, sparse.csr_array(seen))


def test_a_tolerance_below_rounding_is_refused_with_one_that_is_reached():
    with pytest.raises(ValueError, match="use tol=") as refusal:
        td.solve(TIGER, 0.95, tol=1e-14)
    assert td.solve(TIGER, 0.95, tol=float(re.findall("tol=(.*)", str(refusal.value))[0])).converged


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"gamma": 1}, "gamma below 1"),
        ({"horizon": 3}, "to_mdp"),
        ({"gamma": 0.9, "tau": 1}, "leave out tau"),
        ({"gamma": 0.9, "method": "value_iteration"}, "leave out method"),
        ({"gamma": 0.9, "max_iterations": 5}, "leave out max_iterations"),
        ({"gamma": 0.9, "seconds": -1}, "seconds must be"),
    ],
)
def test_what_a_pomdp_cannot_do_is_refused(keywords, message):
    with pytest.raises(ValueError, match=message):
        td.solve(TIGER, **keywords)


def test_a_missing_discount_or_policy_is_explained_in_terms_of_a_pomdp():
    with pytest.raises(TypeError, match="no discount of its own"):
        td.solve(TIGER)
    with pytest.raises(TypeError, match=r"such as plan\.policy"):
        td.rollout(TIGER, td.solve(TIGER, 0.5), time_limit=1)


def test_only_a_pomdp_takes_seconds():
    with pytest.raises(ValueError, match="seconds"):
        td.solve(td.envs.Student(), 0.9, seconds=1)


def test_a_rollout_tracks_the_belief_as_update_does():
    beliefs = []

    def policy(belief):
        beliefs.append(belief)
        return {"listen": 0.8, "open_left": 0.2}

    played = td.rollout(TIGER, policy, time_limit=30, seed=1, record=True)
    log = played.transitions
    for step, (action, heard) in enumerate(zip(log.actions[:-1], log.observations, strict=False)):
        expected = TIGER.update(beliefs[step], TIGER.actions[action], TIGER.observations[heard])
        assert beliefs[step + 1] == pytest.approx(expected)
    assert played.returns.tolist() == [TIGER.R[log.states, log.actions].sum()]
    assert log.states[1:].tolist() == log.next_states[:-1].tolist()
    assert log.truncated.tolist() == [False] * 29 + [True]


def test_a_rollout_draws_by_the_model_and_repeats(tmp_path):
    def play():
        return td.rollout(TIGER, "uniform", episodes=600, time_limit=20, seed=2, record=True)

    td.save(play(), tmp_path / "played")
    log = td.load(tmp_path / "played").transitions
    listened = log.actions == 0
    assert (log.states == log.next_states)[listened].all()
    assert (log.observations == log.states)[listened].mean() == pytest.approx(0.85, abs=0.02)
    assert log.rewards.tolist() == play().transitions.rewards.tolist()


def test_a_rollout_needs_an_end_and_a_policy_on_these_beliefs():
    policy = td.solve(TIGER, 0.5).policy
    with pytest.raises(ValueError, match="time_limit"):
        td.rollout(TIGER, policy)
    with pytest.raises(ValueError, match="other states"):
        td.rollout(tangle(2), policy, time_limit=1)
    with pytest.raises(TypeError, match="function of the belief"):
        td.rollout(TIGER, ["listen", "listen"], time_limit=1)
    stopped = interrupted(lambda: td.rollout(TIGER, policy, episodes=10**7, time_limit=5)).result
    assert 0 < len(stopped.returns) == len(stopped.lengths) < 10**7


@pytest.mark.parametrize("from_file", [False, True])
def test_the_bounds_cover_rewards_that_cancel(tmp_path, from_file):
    bet = td.POMDP(
        np.tile([0.1, 0.9], (2, 1, 1)), np.tile([9e6, -1e6], (2, 1, 1)), np.ones((1, 2, 1))
    )
    if from_file:
        (path := tmp_path / "bet.pomdp").write_text(
            "states: 2 actions: 1 observations: 1 T: * : * 0.1 0.9 O: * uniform"
            " R: * : * : 0 : * 9e6 R: * : * : 1 : * -1e6"
        )
        bet = td.POMDP.read(path)
    win, lose = Fraction(0.1), Fraction(0.9)
    value = 2 * (9_000_000 * win - 1_000_000 * lose) / (win + lose)
    plan = td.solve(pickle.loads(pickle.dumps(bet)), 0.5)
    assert plan.lower <= value <= plan.upper < 1e-6
    rounded = td.solve(bet.to_mdp(), 0.5)
    assert abs(rounded.start_value - value) <= rounded.bound < 1e-6
