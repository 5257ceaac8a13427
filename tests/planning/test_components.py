"""Solving a component at a time, and in the order of the graph."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import tdzero as td
from reference import planning

fewer = settings(max_examples=max(settings.default.max_examples // 6, 5))


@st.composite
def layered(draw, sizes):
    """Shuffled groups of states, each of which leads to itself, to earlier ones and to the end."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    groups = rng.choice(sizes, draw(st.integers(8, 10)))
    count, ends = groups.sum(), np.cumsum(groups)
    P = np.zeros((count + 1, 2, count + 1))
    for state, action in np.ndindex(count, 2):
        group = np.searchsorted(ends, state, side="right")
        first, size = ends[group] - groups[group], groups[group]
        is_exit = state == first and action == 0
        P[state, action, first + (state - first + 1) % size] += 0.875
        P[state, action, rng.integers(-1, first) if is_exit else first + rng.integers(size)] += (
            0.125
        )
    order = np.append(rng.permutation(count), count)
    P, R = P[order][..., order], -rng.integers(1, 4, (count, 2)).astype(float)
    mdp = td.MDP(P, np.pad(R, ((0, 1), (0, 0))), terminal=[count])
    return mdp, P[:-1, :, :-1], R


@fewer
@given(layered([1, 2, 3, 5]), st.sampled_from([1, 1 - 2**-10]), st.sampled_from([None, 1e-3]))
def test_bounds_add_up_along_a_path(problem, gamma, tol):
    mdp, P, R = problem
    best = np.eye(2)[td.solve(mdp, gamma, method="policy_iteration").policy.indices[:-1]]
    exact, found = planning.exact_values(P, R, best, gamma), td.solve(mdp, gamma, tol=tol)
    errors = [abs(type(truth)(v) - truth) for v, truth in zip(found.v, exact, strict=False)]
    assert max(errors) <= found.bound <= (tol or 1e-6)


@fewer
@given(layered([1, 3, 40, 270]), st.sampled_from([1, 0.9999]))
def test_large_and_small_components_agree_with_linear_algebra(problem, gamma):
    mdp, P, R = problem
    found = td.solve(mdp, gamma, tol=1e-4)
    v, taken = found.v[:-1], (np.arange(len(R)), found.policy.indices[:-1])
    chain = sparse.identity(len(R)) - gamma * sparse.csc_array(P[taken])
    earned = sparse.linalg.spsolve(sparse.csc_array(chain), R[taken])
    assert abs(v - earned).max() <= found.bound + 1e-7
    assert (R + gamma * P @ earned - earned[:, None]).max() <= 2 * found.bound + 1e-7


def ladder(rungs, cycle):
    """Each rung is a cycle of states. Its first may try to climb, at 2, and slips half the time."""
    count = rungs * cycle
    state = np.arange(count)
    around = state - state % cycle + (state + 1) % cycle
    up = np.where(state % cycle == 0, state + cycle, around)
    rows, columns = np.r_[2 * state, 2 * state + 1, 2 * state + 1], np.r_[around, around, up]
    weights = np.repeat([1, 0.5, 0.5], count)
    P = sparse.csr_array((weights, (rows, columns)), (2 * count + 2, count + 1))
    return P, np.array([[-1.0, -2.0]] * count + [[0, 0]])


def shuffled(P, R):
    order = np.random.default_rng(0).permutation(len(R))
    pairs = (order[:, None] * R.shape[1] + np.arange(R.shape[1])).ravel()
    return P[pairs][:, order], R[order], np.argsort(order)


@pytest.mark.parametrize("cycle", [1, 3])
def test_a_deep_graph_takes_few_backups_in_any_order(cycle):
    P, R, places = shuffled(*ladder(3000, cycle))
    found = td.solve(td.MDP(P, R, terminal=[int(places[-1])]), 1)
    assert abs(found.v[places[0]] + 3000 * (4 + cycle - 1)) <= found.bound < 1e-5
    assert found.iterations < 10


def test_a_dead_end_does_not_slow_the_rest():
    P, R, places = shuffled(*ladder(3000, 1))
    P = sparse.block_diag([P, np.ones((2, 1))], format="csr")
    found = td.solve(td.MDP(P, np.vstack([R, [-1, -1]]), terminal=[int(places[-1])]), 1)
    assert (found.v[places[0]], found.v[-1], found.iterations) == (-12_000, -np.inf, 1)


def test_a_tiny_chance_of_leaving_is_not_lost():
    P = [[[1 - 2.0**-50, 2.0**-50, 0]], [[0, 0, 1]], [[0, 0, 1]]]
    found = td.solve(td.MDP(P, [-1, -2, 0], terminal=[2]), 1)
    assert abs(found.v[0] + 2**50 + 2) <= found.bound < 100


def tandem(cut):
    """One server for two queues in a row, which pays for each waiting job."""
    jobs = np.indices((cut + 1, cut + 1)).reshape(2, -1).T
    count = len(jobs)

    def jump(change, chance):
        after = jobs + change
        fits = ((after >= 0) & (after <= cut)).all(axis=1)
        reached = np.where(fits, after @ [cut + 1, 1], np.arange(count))
        return sparse.csr_array(
            (np.full(count, chance), reached, np.arange(count + 1)), (count,) * 2
        )

    serving = [jump([1, 0], 0.2) + jump(change, 0.8) for change in ([-1, 1], [0, -1])]
    P = sparse.vstack(serving).tocsr()[np.arange(2 * count).reshape(2, -1).T.ravel()]
    return P, np.repeat(-jobs.sum(axis=1, keepdims=True), 2, axis=1).astype(float)


def test_a_queue_has_its_known_length_in_any_order():
    P, R = tandem(60)
    # Finishing each job first is best. Pollaczek and Khinchine's formula gives 7/8 for two phases.
    for model in ((P, R), shuffled(P, R)[:2]):
        found = td.solve(td.MDP(*model), average=True, tol=1e-7)
        assert abs(found.gain + 7 / 8) <= found.bound + 1e-9
        assert found.q.values.max(axis=1) == pytest.approx(found.v, abs=1e-6)


def test_a_model_without_chance_is_solved_to_the_same_values():
    rng = np.random.default_rng(0)
    P = sparse.csr_array(
        (np.ones(3000), rng.integers(1000, size=3000), np.arange(3001)), (3000, 1000)
    )
    mdp = td.MDP(P, rng.random((1000, 3)))
    found, other = td.solve(mdp, 0.999), td.solve(mdp, 0.999, method="policy_iteration")
    assert abs(found.v - other.v).max() <= found.bound + other.bound
