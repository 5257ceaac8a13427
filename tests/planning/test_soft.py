"""The soft Bellman equation."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

import tdzero as td
from strategies import generators, mdps

METHODS = ["auto", "value_iteration", "policy_iteration", "modified_policy_iteration"]


def exact(mdp, gamma, tau):
    """Values and the policy, by backups in extended precision. A negative `tau` is for costs."""
    P, live = mdp.P.toarray().astype(np.longdouble), ~mdp.terminal
    R, v = np.nan_to_num(mdp.expected_rewards, nan=-np.inf * tau), np.zeros(len(live), P.dtype)
    for _ in range(420 if gamma > 0.5 else 70):
        scaled = (R + gamma * (P @ v).reshape(R.shape))[live] / tau
        weights = np.exp(scaled - scaled.max(axis=1, keepdims=True))
        v[live] = tau * (scaled.max(axis=1) + np.log(weights.sum(axis=1)))
    return v, weights / weights.sum(axis=1, keepdims=True)


@given(
    mdps(max_actions=5),
    st.sampled_from([0.9, 0.5, 0.0]),
    st.sampled_from([1.0, 1e-3, 50.0]),
    st.sampled_from([None, 30.0, 1e-3]),
    st.sampled_from(METHODS),
    st.booleans(),
)
def test_the_bound_covers_the_exact_values(mdp, gamma, tau, tol, method, minimize):
    found = td.solve(mdp, gamma, tau=tau, tol=tol, method=method, minimize=minimize)
    values, policy = exact(mdp, gamma, -tau if minimize else tau)
    scale = (np.nanmax(np.abs(mdp.expected_rewards)) + 2 * tau) / (1 - gamma)
    assert np.abs(found.v - values).max() <= found.bound <= (tol or 1e-9 * scale)
    given = [found.policy.probabilities(state) for state in np.flatnonzero(~mdp.terminal)]
    assert np.abs(given - policy).max() <= 2 * found.bound / tau + 1e-12


def test_one_state_has_a_closed_form_even_where_gamma_is_nearly_one():
    mdp = td.MDP(np.ones((1, 3, 1)), [[1.0, 2.0, -700.0]])
    found = td.solve(mdp, 0.99999, tau=2.0)
    expected = 2 * special.logsumexp([0.5, 1, -350]) / (1 - 0.99999)
    assert abs(found.v[0] - expected) <= found.bound < 1e-8 * expected
    assert np.log(found.policy.probabilities(0)) == pytest.approx(
        special.log_softmax([0.5, 1, -350])
    )


def test_each_value_is_accurate_at_its_own_scale():
    P = np.zeros((3, 2, 3))
    P[0, :, :2], P[1, :, 1], P[2, :, 2] = 0.5, 1, 1
    found = td.solve(td.MDP(P, [[-1e15, -2e15], [0, 1], [0, -60]]), 0.99, tau=1.0)
    assert found.v[1:] == pytest.approx(100 * np.log1p([np.e, np.exp(-60)]), rel=1e-9, abs=0)


def test_a_low_temperature_gives_the_plain_optimum():
    maze = td.envs.CliffWalking()
    plain = td.solve(maze, 0.99)
    assert td.solve(maze, 0.99, tau=1e-12).v == pytest.approx(plain.v)
    assert td.solve(maze, 0.99, tau=0).v.tolist() == plain.v.tolist()


def test_a_warm_start_saves_backups_and_changes_no_answer():
    maze = td.envs.CliffWalking()
    cold = td.solve(maze, 0.999, tau=0.3, minimize=False, history=True)
    near = td.solve(maze.with_rewards(maze.expected_rewards * 1.0001), 0.999, tau=0.3)
    warm, far = (td.solve(maze, 0.999, tau=0.3, init=v) for v in (near.v, -1e6 * near.v))
    assert warm.iterations < cold.iterations / 2
    assert np.abs([warm.v, far.v] - cold.v).max() <= cold.bound + max(warm.bound, far.bound)
    assert len(cold.history.v) == cold.iterations
    assert cold.history.v[-1].tolist() == cold.v.tolist()


def test_running_out_of_iterations_keeps_a_true_bound():
    maze = td.envs.CliffWalking()
    with pytest.raises(ValueError, match="max_iterations=3") as refusal:
        td.solve(maze, 0.9, tau=1.0, method="value_iteration", max_iterations=3)
    last = refusal.value.result
    assert 1 < np.abs(last.v - exact(maze, 0.9, 1.0)[0]).max() <= last.bound


@given(generators)
def test_shared_shocks_give_what_their_matrix_does(rng):
    R = np.where(rng.random((4, 3, 4)) < [0, 0.3, 0.3, 0.3], -np.inf, rng.normal(size=(4, 3, 4)))
    shared = td.MDP.from_shocks(R, rng.dirichlet(np.ones(3), 3))
    found = td.solve(shared, 0.9, tau=0.5, method="policy_iteration")
    assert np.abs(found.v - exact(shared, 0.9, 0.5)[0]).max() <= found.bound < 1e-8


def test_a_solution_is_saved_with_its_policy(tmp_path):
    found = td.solve(td.envs.Student(), 0.9, tau=2.0)
    td.save(found, tmp_path / "soft")
    for loaded in (td.load(tmp_path / "soft"), pickle.loads(pickle.dumps(found))):
        assert (
            loaded.policy.probabilities("C1").tolist() == found.policy.probabilities("C1").tolist()
        )


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"gamma": 0.9, "tau": -1}, "tau must be"),
        ({"gamma": 1, "tau": 1}, "tau needs a gamma below 1"),
        ({"gamma": 0.9, "horizon": 2, "tau": 1}, "no horizon"),
        ({"gamma": 0.9, "tau": 1, "tol": 1e-20}, "use tol="),
        ({"gamma": 0.9, "tau": 1, "constraints": []}, "give one of them"),
    ],
)
def test_refusals(keywords, message):
    with pytest.raises(ValueError, match=message):
        td.solve(td.envs.Student(), **keywords)
