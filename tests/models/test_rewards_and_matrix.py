"""`MDP.P` and `MDP.with_rewards`."""

import pickle

import numpy as np
import pytest
from scipy import sparse

import tdzero as td

RNG = np.random.default_rng(0)
P = RNG.dirichlet(np.ones(5), (5, 3))
R = RNG.normal(size=(5, 3))
ALLOWED = np.arange(15).reshape(5, 3) % 4 > 0
KEYWORDS = {"allowed": ALLOWED, "terminal": [2], "start": 1, "time_limit": 9}


def test_the_matrix_is_the_one_given_without_the_rows_that_are_not_read():
    mdp = td.MDP(P, R, **KEYWORDS)
    assert mdp.P.has_canonical_format
    assert np.array_equal(mdp.P.toarray(), (P * mdp.allowed[..., None]).reshape(15, 5))
    with pytest.raises(ValueError, match="read-only"):
        mdp.P.data[0] = 1
    with pytest.raises(AttributeError, match="never changes"):
        mdp.P = P


def test_the_matrix_adds_up_repeats_and_leaves_out_endings_that_no_state_shows():
    def outcomes(state, action):
        return [(0.25, 0, 1, False), (0.25, 0, 2, False), (0.125, 0, 0, True), (0.375, 1, 0, True)]

    assert td.MDP.explore(0, 1, outcomes).P.toarray().tolist() == [[0.5, 0.375], [0, 0]]


@pytest.mark.parametrize(
    "rewards",
    [R[::-1], np.array([1.0, 2, 0, 4, 5]), P[::-1] - 0.2, sparse.csr_array(P.reshape(15, 5) ** 2)],
)
def test_other_rewards_give_the_model_that_would_be_built_with_them(rewards):
    first = td.MDP(P, -P, **KEYWORDS)
    changed, built = first.with_rewards(rewards), td.MDP(P, rewards, **KEYWORDS)
    for mdp in (changed, pickle.loads(pickle.dumps(changed))):
        assert mdp.outcomes(1, 2) == built.outcomes(1, 2)
        assert np.allclose(td.solve(mdp, 0.9).v, td.solve(built, 0.9).v, rtol=1e-9, atol=0)
        assert (mdp.time_limit, mdp.start.tolist()) == (9, [0, 1, 0, 0, 0])
    assert first.outcomes(1, 2)[0][2] == -P[1, 2, 0]


def test_other_rewards_leave_repeated_next_states_apart():
    def outcomes(state, action):
        # As many outcomes as a run of states from the first to the last would have.
        yield from ((1 / 20, to, 0, False) for to in range(20) if to != 7)
        yield 1 / 20, 3, 1, False

    mdp = td.MDP.explore(0, 1, outcomes, states=20).with_rewards(np.arange(20.0))
    assert td.solve(mdp, 0.5).v[0] == pytest.approx((190 - 7 + 3) / 20)


def test_expected_rewards_can_be_given_back():
    mdp = td.MDP(P, R, **KEYWORDS)
    doubled = mdp.with_rewards(2 * mdp.expected_rewards).expected_rewards
    assert np.array_equal(doubled, 2 * mdp.expected_rewards, equal_nan=True)


@pytest.mark.parametrize(
    ("rewards", "message"),
    [
        (R.T, r"R must have shape \(S, A\)"),
        (R * np.nan, "state 0, action 1 is NaN"),
        (R - np.inf, "make a new model"),
        (np.arange(5.0), "terminal state 2"),
    ],
)
def test_bad_rewards_are_refused(rewards, message):
    with pytest.raises(ValueError, match=message):
        td.MDP(P, R, **KEYWORDS).with_rewards(rewards)


class Keeping(td.MDP):
    def __init__(self):
        self.P = np.ones((1, 2, 1))
        super().__init__(self.P, [[0, 1]])


def test_a_subclass_may_keep_its_own_array_as_p():
    for model in (Keeping(), pickle.loads(pickle.dumps(Keeping()))):
        assert model.P.shape == (1, 2, 1)
        assert model.outcomes(0, 1) == [(1, 0, 1, False)]
