"""Coarse, Kanerva, Fourier, and the ways to make RBFs."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import strategies
import tdzero as td
from reference import features as reference
from reference.replay import replay

pytestmark = pytest.mark.simd
CAR = td.envs.MountainCar()


@st.composite
def coarse(draw, low, high):
    return td.Coarse.random(low, high, draw(st.integers(1, 150)), seed=draw(strategies.seeds))


@st.composite
def kanerva(draw, low, high):
    count = draw(st.integers(1, 150))
    active = draw(st.none() | st.integers(1, count))
    return td.Kanerva.random(low, high, count, active, seed=draw(strategies.seeds))


def fourier(low, high):
    couplings = st.none() | st.integers(1, 4)
    return st.builds(td.Fourier, st.just(low), st.just(high), st.integers(1, 5), couplings)


def normalized(low, high):
    return strategies.rbfs(low, high).map(lambda rbf: td.RBF(rbf.centers, rbf.sigma, True))


KINDS = pytest.mark.parametrize("kind", [coarse, kanerva, fourier, normalized])


@KINDS
@given(st.integers(1, 3), strategies.generators, st.data())
def test_features_match_the_reference(kind, dimensions, rng, data):
    low = rng.normal(size=dimensions)
    high = low + 10 ** rng.uniform(-3, 3, dimensions)
    features = data.draw(kind(low, high))
    points = np.vstack([low, high, low + (high - low) * rng.uniform(-0.5, 1.5, (20, dimensions))])
    expected, found = reference.of(features), features(points)
    np.testing.assert_allclose(found, [*map(expected, points)], rtol=1e-9, atol=1e-13)
    assert features.alpha_divisor == pytest.approx(expected.divisor, rel=1e-10)
    assert np.array_equal(pickle.loads(pickle.dumps(features))(points), found)
    if hasattr(features, "sparse"):
        assert np.array_equal(features.sparse(points).toarray(), found)


@KINDS
@given(env=strategies.mdps() | strategies.continuous_envs(), seed=strategies.seeds, data=st.data())
def test_learning_matches_the_reference(kind, env, seed, data):
    agent = td.QLearning(**data.draw(strategies.linear_settings(env, kind)))
    replay(td.train(agent, env, steps=60, seed=seed, record=True))


@given(strategies.generators, st.integers(1, 300), st.data())
def test_kanerva_ties_go_to_the_first_prototypes(rng, count, data):
    features = td.Kanerva(rng.integers(2, size=(count, 6)), data.draw(st.integers(1, count)))
    points = rng.integers(2, size=(10, 6))
    assert np.array_equal(features(points), [*map(reference.of(features), points)])


def test_points_very_far_away():
    far = [-1e308, 1e308]
    assert td.Kanerva([0, 1, 2], 2)(far).sum(axis=1).tolist() == [2, 2]
    assert not td.Coarse([0, 1, 2], 0.1)(far).any()
    assert td.Fourier(0, 1, 2)(far).tolist() == [[1, 1, 1], [1, -1, 1]]
    shares = td.RBF([0, 1, 2], 0.1, normalize=True)
    assert shares([-1e6, 1e6]).tolist() == [[1, 0, 0], [0, 0, 1]]
    assert shares(far).sum(axis=1) == pytest.approx(1)


def test_a_field_includes_its_rim():
    radii = np.arange(1, 100)
    assert np.array_equal(td.Coarse(0 * radii, radii)(radii), radii >= radii[:, None])


def test_fourier_in_many_dimensions():
    waves, point = td.Fourier(np.zeros(40), np.ones(40), 3, coupling=2), np.linspace(0, 1, 40)
    assert len(np.unique(waves.frequencies, axis=0)) == len(waves) == 1 + 40 * 3 + 780 * 9
    assert np.count_nonzero(waves.frequencies, axis=1).max() == 2
    np.testing.assert_allclose(waves(point), np.cos(np.pi * waves.frequencies @ point), atol=1e-14)


def test_centres_are_found_on_clusters_in_any_units():
    means, spreads = np.array([[0, 0], [0, 1e-3], [1e3, 0]]), np.array([50, 3e-5])
    points = (means + spreads * np.random.default_rng(0).normal(size=(2000, 3, 2))).reshape(-1, 2)
    for make in (td.RBF.kmeans, td.RBF.gmm):
        rbf = make(points, 3, seed=2**63)
        assert (np.abs(rbf.centers - means[:, None]) < spreads / 10).all(axis=2).any(axis=1).all()
        assert rbf == make(points, 3, seed=2**63)
    np.testing.assert_allclose(rbf.sigma, [3 * spreads] * 3, rtol=0.06)


def test_a_seed_decides_random_centres():
    for kind in (td.RBF, td.Coarse, td.Kanerva):
        first, again, other = (kind.random(CAR.low, CAR.high, 9, seed=seed) for seed in (1, 1, 2))
        assert first == again != other


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: td.Coarse([0, 1], 0), "radius must be positive"),
        (lambda: td.Coarse([], 1), "centers must have a row"),
        (lambda: td.Kanerva([0, 1], 3), "active must be at most 2"),
        (lambda: td.Kanerva([[0, 1]], 1, [1, 2, 3]), "scale must be a number or have shape"),
        (lambda: td.Fourier(0, np.inf), "need bounds"),
        (lambda: td.Fourier([0] * 500, [1] * 500), "coupling=2"),
        (lambda: td.RBF.random(0, 1, 0), "n must be at least 1"),
        (lambda: td.RBF.kmeans([1, 1, 2], 3), "2 distinct points"),
        (lambda: td.RBF.gmm([1, np.nan], 1), "points must be finite"),
        (lambda: td.LinearQ(td.Scaled(0, 1), 2, init=1), "leave init at 0"),
    ],
)
def test_bad_input(make, message):
    with pytest.raises(ValueError, match=message):
        make()
