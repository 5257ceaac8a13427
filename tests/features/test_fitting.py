"""Least squares, and features inside scikit-learn."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import strategies
import tdzero as td

LOW, HIGH = [0, 0], [1, 1]
POINTS = np.random.default_rng(0).random((400, 2))
TARGETS = np.sin(4 * POINTS[:, 0]) * POINTS[:, 1]
SEARCHES = [
    (td.RBF.grid(LOW, HIGH, 5), "sigma", [1e-3, 0.3]),
    (td.RBF.random(LOW, HIGH, 30, normalize=True, seed=0), "sigma", [1e3, 0.3]),
    (td.Tiles(LOW, HIGH), "tiles", [200, 3]),
    (td.Bins(LOW, HIGH), "n", [1, 7]),
    (td.Coarse.random(LOW, HIGH, 100, seed=0), "radius", [9, 0.3]),
    (td.Kanerva.random(LOW, HIGH, 100, seed=0), "active", [100, 20]),
    (td.Fourier(LOW, HIGH, 3), "coupling", [1, 2]),
]


@given(strategies.features(LOW, HIGH), st.integers(1, 400), st.sampled_from([1e-3, 1.0]))
def test_ridge_solves_the_normal_equations(features, count, ridge):
    points, matrix = POINTS[:count], features(POINTS[:count])
    targets = np.c_[TARGETS, POINTS][:count]
    expected = np.linalg.solve(
        matrix.T @ matrix + ridge * np.eye(len(features)), matrix.T @ targets
    )
    fit = features.least_squares(points, targets, ridge=ridge)
    np.testing.assert_allclose(fit.weights, expected, atol=1e-6)
    np.testing.assert_allclose(fit(points), matrix @ expected, atol=1e-6)


@pytest.mark.parametrize("count", [10, 400])
@pytest.mark.parametrize("features", [search[0] for search in SEARCHES])
def test_without_ridge_the_weights_are_the_smallest_that_fit_best(features, count):
    expected = np.linalg.lstsq(features(POINTS[:count]), TARGETS[:count], rcond=None)[0]
    fit = features.least_squares(POINTS[:count], TARGETS[:count])
    np.testing.assert_allclose(fit.weights, expected, atol=1e-6)


def test_a_fit_of_many_blocks_recovers_its_weights():
    x = np.linspace(0, 1, 50_000)
    fit = td.Fourier(0, 1, 60).least_squares(x, 2 - np.cos(7 * np.pi * x))
    np.testing.assert_allclose(fit.weights, 2 * np.eye(61)[0] - np.eye(61)[7], atol=1e-12)
    assert fit(0.5) == pytest.approx(2)


def test_targets_must_match_the_points():
    with pytest.raises(ValueError, match=r"shape \(400,\) and targets \(3,\)"):
        td.Tiles(LOW, HIGH).least_squares(POINTS, [1, 2, 3])
    with pytest.raises(ValueError, match="ridge"):
        td.Tiles(LOW, HIGH).least_squares(POINTS, TARGETS, ridge=-1)


@pytest.mark.parametrize(("features", "name", "values"), SEARCHES)
def test_a_grid_search_finds_the_useful_setting(features, name, values):
    before = pickle.dumps(features)
    key = f"{type(features).__name__.lower()}__{name}"
    search = GridSearchCV(make_pipeline(features, Ridge(1e-2)), {key: values}, cv=2)
    search.fit(pd.DataFrame(POINTS[:200]), TARGETS[:200])
    assert search.best_params_ == {key: values[1]}
    assert search.score(POINTS[200:], TARGETS[200:]) > 0.8
    assert pickle.dumps(features) == before
    steps = search.best_estimator_[:-1]
    assert steps.transform(POINTS).shape[1] == len(steps.get_feature_names_out())


def test_only_a_clone_can_be_changed():
    rbf = td.RBF.grid(0, 1, 3)
    with pytest.raises(TypeError, match="clone"):
        rbf.set_params(sigma=2)
    twin = pickle.loads(pickle.dumps(clone(rbf)))
    assert np.array_equal(twin(0.3), rbf(0.3))
    with pytest.raises(ValueError, match="sigma must be positive"):
        twin.set_params(sigma=-1)
    assert twin == rbf
    assert np.array_equal(twin.set_params(sigma=2)(0.3), td.RBF([0, 0.5, 1], 2)(0.3))


def test_scikit_learn_is_not_imported():
    code = "import sys, tdzero as td; td.Fourier(0, 1).fit_transform([[0]]); td.FittedQ, td.LSPI"
    subprocess.run(
        [sys.executable, "-c", f"{code}; assert 'sklearn' not in sys.modules"], check=True
    )


@pytest.mark.parametrize("columns", [(), (3,), (50,)])
def test_a_batch_too_large_for_one_piece_is_weighed_whole(columns):
    rng, rbf = np.random.default_rng(0), td.RBF.grid(0, 1, 100)
    points, weights = rng.random(21_000), rng.random((100, *columns))
    np.testing.assert_allclose(rbf._weigh(points, weights), rbf(points) @ weights, rtol=1e-12)
