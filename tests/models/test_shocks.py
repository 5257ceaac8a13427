"""`MDP.from_shocks`: reading its arrays, and the model as an environment and a file."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from scipy import sparse

import tdzero as td
from shock_models import expanded, shock_arrays

RNG = np.random.default_rng(0)
R = RNG.normal(size=(3, 4, 3))
R[0, :, 2] = R[1, 2, 1] = -np.inf
Q = RNG.dirichlet(np.ones(4), 4)


def listed(mdp):
    pairs = np.argwhere(mdp.allowed).tolist()
    return [mdp.outcomes(mdp.states[state], mdp.actions[action]) for state, action in pairs]


@given(shock_arrays())
def test_it_is_the_model_that_its_arrays_describe(arrays):
    mdp, plain = td.MDP.from_shocks(**arrays), expanded(**arrays)
    assert mdp.states == plain.states
    assert np.array_equal(mdp.expected_rewards, plain.expected_rewards, equal_nan=True)
    assert np.array_equal(mdp.terminal, plain.terminal)
    assert np.array_equal(mdp.P.toarray(), plain.P.toarray())
    assert list(map(sorted, listed(mdp))) == list(map(sorted, listed(plain)))
    assert repr(mdp) == repr(plain)
    assert listed(pickle.loads(pickle.dumps(mdp))) == listed(mdp)


@pytest.mark.parametrize(
    "changes",
    [
        {"R": R.tolist(), "Q": Q.tolist()},
        {"R": np.asfortranarray(R), "Q": np.asfortranarray(Q)},
        {"Q": sparse.coo_matrix(Q)},
        {"Q": sparse.csr_array((Q[:, ::-1].ravel(), [3, 2, 1, 0] * 4, range(0, 17, 4)))},
        {"moves": range(3), "rows": [0, 1, 2, 3]},
        {"moves": np.arange(3, dtype=np.uint8)[None, None], "rows": np.arange(4.0)},
        {"moves": np.where(-np.inf < R, np.arange(3), np.nan)},
        {"moves": np.where(-np.inf < R, np.arange(3), -7)},
        {"Q": np.vstack([Q[::-1], [np.nan] * 4]), "rows": np.tile([3, 2, 1, 0], (3, 1))},
    ],
)
def test_other_ways_to_write_one_model(changes):
    assert listed(td.MDP.from_shocks(**{"R": R, "Q": Q} | changes)) == listed(expanded(R, Q))


def test_one_row_serves_every_state_and_rounded_rows_are_rescaled():
    for row in ([0.333333] * 3 + [0], np.float32([[1 / 3, 1 / 3, 1 / 3, -1e-9]])):
        outcomes = td.MDP.from_shocks(R, row).outcomes((2, 3), 1)
        assert [state for _, state, *_ in outcomes] == [(1, 0), (1, 1), (1, 2)]
        assert [p for p, *_ in outcomes] == pytest.approx([1 / 3] * 3, rel=1e-15)


def test_states_are_pairs_in_order():
    states = td.MDP.from_shocks(R, Q).states
    assert list(states) == [(x, y) for x in range(3) for y in range(4)] == list(states[:])
    assert (states[-1], states.position(np.array([1, 2])), states.position([2, 0])) == (
        (2, 3),
        6,
        8,
    )
    assert not any(x in states for x in [0, (3, 0), (0, 4), (-1, 0), (0.5, 0), (0, 0, 0), ("0", 0)])


def test_keywords_go_by_label_or_by_x_and_y():
    ends, start = np.arange(12).reshape(3, 4) == 7, np.eye(3, 4) / 3
    mdp = td.MDP.from_shocks(R, Q, actions=list("abc"), start=start, terminal=ends, time_limit=5)
    assert (mdp.start.tolist(), mdp.terminal.tolist()) == (
        start.ravel().tolist(),
        ends.ravel().tolist(),
    )
    assert mdp.outcomes((0, 0), "b")[3] == (Q[0, 3], (1, 3), R[0, 0, 1], True)
    named = td.MDP.from_shocks(R, Q, states=list("abcdefghijkl"), start="c", terminal=["h"])
    assert named.outcomes("a", 1)[3] == (Q[0, 3], "h", R[0, 0, 1], True)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"R": R[0]}, r"R must have shape \(X, Y, A\)"),
        ({"R": R.swapaxes(0, 1)}, "a column for each of the Y = 3"),
        ({"R": -R}, r"state \(0, 0\), action 2 the reward inf.*even where R holds costs"),
        ({"R": R * np.nan}, "the reward NaN"),
        ({"R": R - np.inf}, r"state \(0, 0\) allows no action"),
        ({"R": R[:2]}, r"state \(1, 0\), action 2 moves to x = 2, but x is 0 to 1"),
        ({"Q": Q.T}, "row 0 of Q sums to"),
        ({"Q": 2 * Q - Q[::-1]}, r"Q\[\d, \d\] is -"),
        ({"Q": Q[:3]}, "give rows"),
        ({"rows": [0, 1, 2, 4]}, r"state \(0, 3\) row 4 of Q"),
        ({"rows": [0, 1, 2]}, r"rows must have shape \(X, Y\)"),
        ({"moves": [0, -1, 2]}, "moves to x = -1"),
        ({"moves": [0, 0.5, 2]}, "whole numbers, not 0.5"),
        ({"moves": np.zeros((3, 3), int)}, r"moves must have shape \(X, Y, A\)"),
        ({"states": 5}, "R has 12 states"),
        ({"start": (3, 0)}, "start must be a state"),
        ({"R": np.arange(12.0).reshape(3, 4, 1), "terminal": [(2, 3)]}, "times the chance"),
    ],
)
def test_bad_arrays_are_refused(changes, message):
    with pytest.raises(ValueError, match=message):
        td.MDP.from_shocks(**{"R": R, "Q": Q} | changes)


def test_other_rewards_go_by_x_y_and_action():
    mdp = td.MDP.from_shocks(R, Q)
    for rewards in (2 * R, 2 * R.reshape(12, 3), np.where(-np.inf < R, 2 * R, 0)):
        assert listed(mdp.with_rewards(rewards)) == listed(expanded(2 * R, Q))
    assert mdp.with_rewards(Q[:3]).outcomes((2, 1), 0)[0][2] == Q[2, 1]
    with pytest.raises(ValueError, match="takes R by pair"):
        mdp.with_rewards(mdp.P)


def test_it_is_never_expanded(tmp_path):
    # As a plain matrix this has 9e8 entries, and would take 11 GB.
    ys = 3000
    rewards = RNG.normal(size=(10, ys, 10))
    mdp = td.MDP.from_shocks(rewards, np.full(ys, 1 / ys), terminal=[(0, 0)], time_limit=9)
    td.save(mdp, tmp_path / "model.npz")
    assert td.load(tmp_path / "model.npz").nbytes == mdp.nbytes < 7e6
    best = td.solve(mdp, 0.5)
    assert best.q.values.max(axis=1) == pytest.approx(best.v, abs=1e-9)
    assert (td.evaluate(mdp, "uniform", 0.5).v <= best.v).all()
    assert td.evaluate(mdp, best.policy, 0.5).v == pytest.approx(best.v, abs=1e-9)
    assert best.chain.visits(0.5) @ best.chain.R == pytest.approx(best.start_value)
    assert td.solve(mdp, 0.5, horizon=30).v == pytest.approx(best.v, abs=1e-7)
    assert td.train(td.QLearning(gamma=0.5), mdp, steps=100, seed=0).gap() > 0


def test_steps_are_drawn_with_the_right_probabilities():
    mdp = td.MDP.from_shocks(R, Q, start={(0, 1): 0.25, (2, 2): 0.75}, terminal=[(1, 3)])
    returns = td.rollout(mdp, "uniform", episodes=20_000, seed=0).returns
    exact = td.evaluate(expanded(R, Q, terminal=[(1, 3)]), "uniform", 1).v @ mdp.start
    assert abs(returns.mean() - exact) < 4 * returns.std() / len(returns) ** 0.5


def test_an_agent_learns_it_and_resumes_from_a_file(tmp_path):
    mdp, agent = td.MDP.from_shocks(R, Q, time_limit=20), td.QLearning(gamma=0.5)
    whole = td.train(agent, mdp, steps=60_000, seed=1)
    assert whole.gap() < 0.02
    td.save(td.train(agent, mdp, steps=1010, seed=1), tmp_path / "run.npz")
    resumed = td.resume(td.load(tmp_path / "run.npz"), steps=60_000 - 1010)
    assert np.array_equal(resumed.q.values, whole.q.values)
