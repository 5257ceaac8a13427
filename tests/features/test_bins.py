import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import strategies
import tdzero as td
from reference.replay import replay


def bins(low, high):
    return st.builds(
        td.Bins, st.just(low), st.just(high), st.tuples(*[st.integers(1, 7)] * len(low))
    )


def test_a_tiny_box():
    tiny = td.Bins(0, 1e-8, 4)
    assert tiny.cell(1e-8 * np.array([0, 0.3, 0.6, 0.9, 1])).ravel().tolist() == [0, 1, 2, 3, 3]
    assert tiny.cell([-1e300, 1e300]).ravel().tolist() == [0, 3]


def test_a_batch_that_is_shared_among_threads():
    points = np.random.default_rng(0).random((100_001, 3))
    cells = td.Bins([0] * 3, [1] * 3, (2, 4, 8))
    np.testing.assert_array_equal(cells.cell(points), np.floor(points * [2, 4, 8]))


def test_a_sparse_batch_that_is_encoded_in_pieces():
    points = np.random.default_rng(0).random(1_100_000)
    matrix = td.Bins(0, 1, 8).sparse(points)
    np.testing.assert_array_equal(matrix @ np.arange(8), np.floor(8 * points))


def test_a_bin_holds_its_lower_edge():
    assert td.Bins(0, 1, 10).cell(np.arange(10) / 10).ravel().tolist() == list(range(10))
    uneven = td.Bins.from_edges([[0, 1, 10], [-1, 0, 0.5, 1]])
    assert uneven.cell([[1, 0.49], [0.99, 0.5]]).tolist() == [[1, 1], [0, 2]]
    assert uneven([1, 0.49]).tolist() == [0, 0, 0, 0, 1, 0]
    assert pickle.loads(pickle.dumps(uneven)) == uneven != td.Bins([0, -1], [10, 1], (2, 3))


@given(st.floats(-1e9, 1e9), st.floats(1e-3, 1e3), st.integers(1, 200))
def test_a_point_beside_an_edge_falls_on_its_own_side(low, width, n):
    cells = td.Bins([low, 0], [low + width, 1], (n, 3))
    edges = cells.edges[0]
    x = np.concatenate([np.nextafter(edges, -np.inf), edges, np.nextafter(edges, np.inf)])
    found = cells.cell(np.column_stack([x, np.full_like(x, 0.5)]))
    assert found.tolist() == [[at, 1] for at in np.searchsorted(edges[1:-1], x, "right")]


@given(env=strategies.mdps() | strategies.continuous_envs(), seed=strategies.seeds, data=st.data())
def test_learning_matches_the_reference(env, seed, data):
    agent = td.QLearning(**data.draw(strategies.linear_settings(env, bins)))
    replay(td.train(agent, env, steps=150, seed=seed, record=True))


def test_visits_are_counted_by_cell():
    walk, cells = td.envs.ContinuousWalk(), td.Bins(0, 1, 3)
    agent = td.QLearning(td.VisitDecay(1, 0), 0, td.UCB(), init=td.LinearQ(cells, walk.actions))
    result = td.train(agent, walk, steps=2000, seed=0, record=True)
    log = result.transitions
    last = (log.states[:, 0] >= 2 / 3) & (log.actions == 1)
    assert 0 < log.rewards[last].mean() < 1
    assert result.q.values[2, 1] == pytest.approx(log.rewards[last].mean())


def test_the_values_are_a_table_of_bins():
    car = td.envs.MountainCar()
    agent = td.QLearning(features=td.Bins(car.low, car.high, (6, 5)))
    whole = td.train(agent, car, steps=3000, seed=0)
    half = pickle.loads(pickle.dumps(td.train(agent, car, steps=1500, seed=0)))
    q, point = td.resume(half, steps=1500).q, (-0.5, 0.001)
    assert q == whole.q
    assert q.values.shape == (6, 5, 3)
    assert q(point).all()
    assert q(point).tolist() == q.values[2, 2].tolist() == q.to_pandas().loc[point].tolist()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: td.Bins([0, -3.4e38], [1, 3.4e38]), r"dimensions \[1\] need bounds"),
        (lambda: td.Bins(0, 1, 0), "n must be at least 1"),
        (lambda: td.Bins([0] * 30, [1] * 30), "lower n"),
        (lambda: td.Bins.from_edges([0, 2, 1, 3]), "rise strictly"),
        (lambda: td.Bins.from_edges([[0, 1], [2]]), "at least two"),
        (lambda: td.Bins(0, 1).cell(np.nan), "finite"),
    ],
)
def test_bad_input(make, message):
    with pytest.raises(ValueError, match=message):
        make()
