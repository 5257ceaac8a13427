"""RBFs in three dimensions and more, whose distances are a matrix product where that is precise."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import strategies
import tdzero as td
from reference import features as reference

pytestmark = pytest.mark.simd


@given(
    st.sampled_from([3, 4, 11, 50]),
    st.integers(1, 70),
    st.sampled_from([1.0, 0.1, 0.008, 1e-5]),
    st.booleans(),
    st.booleans(),
    strategies.generators,
)
def test_they_match_the_reference_alone_and_in_a_batch(
    dimensions, count, width, normalize, varied, rng
):
    origin, unit = 1e6 * rng.normal(size=dimensions), 10 ** rng.uniform(-2, 2, dimensions)
    centers = origin + unit * rng.random((count, dimensions))
    sigma = width * unit * (rng.uniform(0.5, 2, centers.shape) if varied else 1)
    points = rng.choice(centers, 15) + width * unit * rng.normal(size=(15, dimensions))
    rbf = td.RBF(centers, sigma, normalize)
    found, weights = rbf(points), rng.normal(size=(count, 4))
    np.testing.assert_allclose(found, [*map(reference.of(rbf), points)], rtol=3e-11, atol=1e-290)
    assert np.array_equal(found, [rbf(point) for point in points])
    assert rbf(centers).max() <= 1
    np.testing.assert_allclose(td.LinearQ(rbf, 4, weights)(points), found @ weights, atol=1e-13)


@pytest.mark.parametrize("sigma", [1.0, [[1.0], [2.0]]])
def test_points_very_far_away(sigma):
    centers, far = [[0, 0, 0], [1, 1, 1]], [[1e308] * 3, [1e308, -1e308, 0], [1e9] * 3] * 3
    assert not td.RBF(centers, sigma)(far).any()
    shares = td.RBF(centers, sigma, normalize=True)(far)
    assert shares.sum(axis=1) == pytest.approx(1)
    assert shares[2].tolist() == [0, 1]


def test_a_point_that_is_not_finite_is_named():
    rbf, points, out = td.RBF(np.eye(3), 1.0), np.zeros((50_000, 3)), np.zeros((50_000, 3))
    points[49_000, 1] = np.nan
    for call in (rbf, td.LinearQ(rbf, 2), td.LinearQ(rbf, 40), lambda x: rbf(x, out=out)):
        with pytest.raises(ValueError, match=r"\[49000, 1\] is nan"):
            call(points)
    assert not out.any()
