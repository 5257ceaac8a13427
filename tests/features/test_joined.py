"""Polynomials, and features joined with `+`."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.preprocessing import PolynomialFeatures

import strategies
import tdzero as td
from agents import problems
from reference import any_agent
from reference import features as reference

pytestmark = pytest.mark.simd
CAR = td.envs.MountainCar()
POLYNOMIAL, TILES = td.Polynomial(CAR.low, CAR.high, 2), td.Tiles(CAR.low, CAR.high, 3, 2)
RBF, BINS = td.RBF.grid(CAR.low, CAR.high, 3), td.Bins(CAR.low, CAR.high, 2)
JOINS = {"dense": POLYNOMIAL + RBF, "binary": TILES + BINS, "mixed": TILES + POLYNOMIAL + BINS}
POINTS = np.random.default_rng(0).uniform(CAR.low - 0.01, CAR.high + 0.01, (50, 2))
LINEAR = ["QLearning", *sorted({*problems.FAMILY} - {"DynaQ", "PrioritizedSweeping", "RMax"})]
each_join = pytest.mark.parametrize("features", JOINS.values(), ids=JOINS)


@given(st.integers(1, 4), st.integers(1, 5), strategies.generators)
def test_polynomials_are_those_of_scikit_learn(dimensions, degree, rng):
    low, scaled = rng.normal(size=dimensions), rng.uniform(-1.2, 1.2, (9, dimensions))
    high = low + 10 ** rng.uniform(-2, 2, dimensions)
    features, points = td.Polynomial(low, high, degree), low + (high - low) * (scaled + 1) / 2
    theirs, twin = PolynomialFeatures(degree).fit(scaled), reference.of(features)
    np.testing.assert_allclose(features(points), theirs.transform(scaled.clip(-1, 1)), atol=1e-11)
    np.testing.assert_allclose(features(points), [*map(twin, points)], atol=1e-11)
    assert np.array_equal(features.powers, theirs.powers_)
    assert features.alpha_divisor == pytest.approx(twin.divisor)


@each_join
def test_a_join_is_its_parts_one_after_another(features):
    expected = np.hstack([part(POINTS) for part in features.parts])
    assert np.array_equal(features(POINTS), expected)
    assert np.array_equal(features(POINTS[0]), expected[0])
    assert np.array_equal(features.sparse(POINTS).toarray(), expected)
    q = td.LinearQ(features, 3, np.random.default_rng(0).normal(size=(len(features), 3)))
    np.testing.assert_allclose(q(POINTS), expected @ q.weights, atol=1e-13)
    before, error = q.weights.copy(), q.correct(POINTS[0], 1, 5.0)
    before[:, 1] += error * expected[0] / sum(part.alpha_divisor for part in features.parts)
    np.testing.assert_allclose(q.weights, before)
    fit = features.least_squares(POINTS, expected[:, 1] - expected[:, -1])
    np.testing.assert_allclose(fit(POINTS), expected[:, 1] - expected[:, -1], atol=1e-7)


@each_join
@pytest.mark.parametrize("name", LINEAR)
def test_every_linear_agent_matches_its_twin(name, features):
    init = np.random.default_rng(1).normal(size=(len(features), 3))
    predicts = hasattr(kind := getattr(td, name), "behavior")
    agent = kind(features=features, init=init, **{"learn": "q"} if predicts else {})
    if getattr(agent, "trace", "") is None:
        agent = kind(features=features, init=init, trace="accumulating")
    car = td.envs.MountainCar(time_limit=25)

    def stopped_at(steps, record=False):
        return td.train(agent, car, steps=steps, seed=0, record=record)

    any_agent.replay(result := stopped_at(60, record=True), stopped_at)
    resumed = td.resume(pickle.loads(pickle.dumps(stopped_at(31))), steps=29)
    assert np.array_equal(any_agent.learned(resumed), any_agent.learned(result))


def test_a_huge_sparse_part_is_never_made_dense():
    features = td.Tiles(CAR.low, CAR.high, size=2**21) + POLYNOMIAL
    result = td.train(td.QLearning(features=features), CAR, steps=20_000, seed=0)
    assert 6 < np.count_nonzero(result.q.weights.any(axis=1)) < 700


def test_a_lookup_joins_features_of_the_labels():
    maze = td.envs.Maze(problems.SMALL_MAZE)
    own, plane = np.eye(len(maze.states)), td.Polynomial([0, 0], [2, 3], 1)
    joined, written = (
        td.train(td.QLearning(features=features, scale_alpha=False), maze, steps=300, seed=0).q
        for features in (td.Lookup(own) + plane, td.Lookup(np.c_[own, plane(list(maze.states))]))
    )
    np.testing.assert_allclose([joined(state) for state in maze.states], written.values, atol=1e-12)
    with pytest.raises(ValueError, match="unknown state"):
        joined((9, 9))


@each_join
def test_joins_are_saved_and_drawn(features, tmp_path):
    result = td.train(td.QLearning(features=features, init=2.0), CAR, steps=50, seed=0)
    td.save([result, result.q], tmp_path / "saved")
    loaded, q = td.load(tmp_path / "saved")
    assert td.resume(loaded, steps=9).q == td.resume(result, steps=9).q
    assert q == result.q
    assert features.plot().get_xlim() == pytest.approx((CAR.low[0], CAR.high[0]))


def test_bad_input():
    with pytest.raises(ValueError, match=r"same dimensions, not \[1, 2\]"):
        TILES + td.Polynomial(0, 1)
    with pytest.raises(TypeError, match="unsupported operand"):
        TILES + 1
    with pytest.raises(ValueError, match="lower degree"):
        td.Polynomial([0] * 1000, [1] * 1000, 1000)
    with pytest.raises(ValueError, match="replacing traces need"):
        td.SarsaLambda(features=JOINS["mixed"], trace="replacing")
