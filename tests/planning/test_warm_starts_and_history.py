"""Where a solver starts, what it passes through, and what it has when iterations run out."""

import itertools
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tdzero as td
from planning.test_random_models import LP_ERROR, METHODS, problems
from reference import planning

OBJECTIVES = [{"gamma": 0.99}, {"gamma": 1}, {"average": True}]


def random_model(objective, states=40):
    rng = np.random.default_rng(0)
    P, R = rng.dirichlet(np.full(states, 0.05), (states, 3)), -rng.random((states, 3))
    R[0] = 0
    return td.MDP(P, R, terminal=[0] if objective.get("gamma") == 1 else None), P, R


def test_the_history_of_value_iteration_is_its_backups():
    mdp, P, R = random_model({})
    for sign, minimize in ((1, False), (-1, True)):
        found = td.solve(mdp, 0.9, method="value_iteration", history=True, minimize=minimize)
        v, residual, switches = found.history
        assert len(v) == len(residual) == len(switches) == found.iterations + 1
        assert not v[0].any()
        assert v[-1].tolist() == found.v.tolist()
        q = sign * (R + 0.9 * np.einsum("sat,it->isa", P, v))
        assert v[1:-1] == pytest.approx(sign * q.max(axis=2)[:-2])
        assert residual == pytest.approx(abs(sign * q.max(axis=2) - v).max(axis=1), abs=1e-13)
        assert switches.tolist() == [0, *(np.diff(q.argmax(axis=2), axis=0) != 0).sum(axis=1)]


def test_the_history_of_policy_iteration_is_its_policies_values():
    mdp, P, R = random_model({})
    v = td.solve(mdp, 0.9, method="policy_iteration", history=True).history.v
    assert len(v) > 3
    for before, after in itertools.pairwise(v[:-1]):
        taken = np.arange(len(R)), (R + 0.9 * P @ before).argmax(axis=1)
        assert after == pytest.approx(np.linalg.solve(np.eye(len(R)) - 0.9 * P[taken], R[taken]))


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("method", METHODS)
def test_a_history_ends_with_the_answer(objective, method):
    mdp = random_model(objective)[0]
    found = td.solve(mdp, method=method, history=True, **objective)
    assert found.history.v[-1].tolist() == found.v.tolist()
    assert found.history.residual[-1] < 1e-8 < found.history.residual[0]
    assert found.v == pytest.approx(td.solve(mdp, **objective).v, abs=1e-7)


def test_a_history_covers_merged_states_and_dead_ends():
    moves = {"a": ["b", "end"], "b": ["a", "a"], "pit": ["pit", "pit"], "top": ["a", "pit"]}

    def outcomes(state, action):
        after = moves[state][action]
        return [(1, after, {"end": 5, "pit": -1}.get(after, 0), after == "end")]

    mdp = td.MDP.explore("top", 2, outcomes)
    history = td.solve(mdp, 1, method="value_iteration", history=True).history
    at = [mdp.states.position(state) for state in moves]
    assert history.v[:3, at].tolist() == [
        [0, 0, -np.inf, 0],
        [5, 5, -np.inf, 0],
        [5, 5, -np.inf, 5],
    ]
    assert history.residual[-1] == 0


def test_tied_actions_do_not_switch_by_rounding():
    found = td.solve("FrozenLake8x8-v1", 0.99, method="value_iteration", history=True)
    assert found.history.switches[:100].any()
    assert not found.history.switches[300:].any()


def test_a_history_is_kept_only_on_request_and_is_saved(tmp_path):
    mdp = td.envs.RiverSwim()
    assert td.solve(mdp, 0.9).history is None
    found = td.evaluate(mdp, "uniform", 0.9, method="iterative", history=True)
    td.save(found, tmp_path / "solution")
    for copy in (td.load(tmp_path / "solution"), pickle.loads(pickle.dumps(found))):
        assert all(map(np.array_equal, copy.history, found.history))


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("minimize", [False, True])
def test_a_warm_start_saves_backups(objective, minimize):
    mdp, _, R = random_model(objective)
    mdp, keywords = mdp.with_rewards(-R if minimize else R), objective | {"minimize": minimize}
    earlier = td.solve(mdp, **keywords)
    cold = td.solve(mdp, method="value_iteration", tol=1e-6, **keywords)
    warm = td.solve(mdp, method="value_iteration", tol=1e-6, init=earlier.v, **keywords)
    assert warm.iterations < cold.iterations / 3
    assert warm.v == pytest.approx(earlier.v, abs=1e-6)


@given(problems(), st.sampled_from([0.9, 1]), st.sampled_from([1, 1e6]), st.integers(0, 99))
def test_no_start_changes_the_answer(problem, gamma, scale, seed):
    mdp, P, R, allowed = problem
    truth = planning.total_values(P, R, allowed) if gamma == 1 else None
    truth = truth if gamma == 1 else planning.optimal_values(P, R, allowed, gamma)
    init = scale * np.random.default_rng(seed).normal(size=len(mdp.states))
    for method in METHODS if truth is not None else ():
        found = td.solve(mdp, gamma, method=method, init=init)
        assert found.v[:-1] == pytest.approx(truth, abs=found.bound + LP_ERROR)
        assert found.bound < 1e-7
        again = td.solve(mdp, gamma, method=method, init=found.v)
        assert again.v == pytest.approx(found.v, abs=found.bound + again.bound)


@given(problems(), st.sampled_from([0.9, 1]), st.integers(1, 6), st.sampled_from(METHODS))
def test_the_last_values_are_within_their_bound(problem, gamma, most, method):
    mdp, P, R, allowed = problem
    truth = planning.total_values(P, R, allowed) if gamma == 1 else None
    truth = truth if gamma == 1 else planning.optimal_values(P, R, allowed, gamma)
    if truth is not None:
        try:
            found = td.solve(mdp, gamma, method=method, max_iterations=most)
        except ValueError as error:
            found = error.result
        assert np.isfinite(found.bound)
        assert found.v[:-1] == pytest.approx(truth, abs=found.bound + 1e-12)


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_a_solve_that_runs_out_of_iterations_can_go_on(objective):
    mdp, keywords = random_model(objective)[0], objective | {"method": "value_iteration"}
    with pytest.raises(ValueError, match="max_iterations=4") as caught:
        td.solve(mdp, max_iterations=4, history=True, **keywords)
    last, exact = caught.value.result, td.solve(mdp, **objective)
    error = abs(last.v - exact.v).max() if last.gain is None else abs(last.gain - exact.gain)
    assert 1e-6 < error <= last.bound < 100
    assert (last.iterations, len(last.history.v)) == (4, 5)
    assert td.solve(mdp, init=last.v, **keywords).v == pytest.approx(exact.v, abs=1e-7)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"gamma": 0.9, "init": [0, 1]}, "init must have a number for each of the 6 states"),
        ({"gamma": 0.9, "init": [np.nan] * 6}, "init"),
        ({"horizon": 3, "init": [0] * 6}, "leave out init"),
        ({"horizon": 3, "history": True}, "leave out history"),
    ],
)
def test_bad_arguments_are_named(keywords, message):
    with pytest.raises(ValueError, match=message):
        td.solve(td.envs.RiverSwim(), **keywords)


def test_the_rows_of_modified_policy_iteration_approach_the_answer():
    rng = np.random.default_rng(0)
    mdp = td.MDP(rng.dirichlet(np.full(40, 0.02), (40, 3)), 5 + rng.random((40, 3)))
    found = td.solve(mdp, 0.99, method="modified_policy_iteration", history=True)
    assert np.abs(found.history.v[-2] - found.v).max() < 1e-6
    for row, residual in zip(found.history.v, found.history.residual, strict=True):
        backed = (mdp.expected_rewards + 0.99 * (mdp.P @ row).reshape(40, 3)).max(axis=1)
        assert residual == pytest.approx(np.abs(backed - row).max(), abs=1e-10)


def test_relative_value_iteration_takes_the_same_steps_with_shared_shocks():
    R = np.random.default_rng(0).random((3, 2, 3))
    shared = td.MDP.from_shocks(R, [[0.95, 0.05], [0.05, 0.95]])
    found, plain = (
        td.solve(mdp, average=True, method="value_iteration", history=True).history.v[:100]
        for mdp in (shared, td.MDP(shared.P, R.reshape(-1, 3)))
    )
    assert found == pytest.approx(plain)
    assert np.diff(found, axis=0).any(axis=1).all()
