"""Each kind of features on one point and on a large batch, in 1 to 50 dimensions."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import rbf_kernel

import tdzero as td

from ..harness import Comparison
from ..peers import numba_loops

CENTERS = 100
Peers = dict[str, Callable[[Any], Any]]


def rows() -> Iterator[Comparison]:
    for dimensions in (1, 6, 50):
        for name, ours, peers in kinds(dimensions):
            for count in (1, 1_000_000 if dimensions == 1 else 100_000):
                points = np.random.default_rng(1).random((count, dimensions))
                given = points if count > 1 else points[0] if dimensions > 1 else points.item()
                yield Comparison(
                    f"{name}, {dimensions}-d, {count:,} point{'s' * (count > 1)}",
                    partial(ours, given),
                    {title: partial(peer, points) for title, peer in peers.items()},
                    must=1,
                    check=lambda ours, theirs: np.allclose(
                        np.atleast_2d(ours)[:999], theirs[:999], atol=1e-9
                    ),
                )
    yield least_squares()


def kinds(dimensions: int) -> Iterator[tuple[str, Callable[[Any], Any], Peers]]:
    centers = np.random.default_rng(0).random((CENTERS, dimensions))
    low, high, reach = np.zeros(dimensions), np.ones(dimensions), 0.35 * dimensions**0.5
    by_dimension = centers.T.copy()
    rbf = td.RBF(centers, reach)
    yield (
        "RBF",
        rbf,
        {
            "Numba": lambda points: numba_loops.rbf_features(points, by_dimension, reach),
            "scikit-learn": lambda points: rbf_kernel(points, centers, gamma=0.5 / reach**2),
        },
    )
    weights = np.random.default_rng(2).random((CENTERS, 3))
    yield (
        "LinearQ",
        td.LinearQ(rbf, 3, init=weights),
        {"Numba": lambda points: numba_loops.rbf_features(points, by_dimension, reach) @ weights},
    )
    yield (
        "Coarse",
        td.Coarse(centers, reach),
        {"SciPy": lambda x: 1.0 * (cdist(x, centers) <= reach)},
    )
    yield "Kanerva", td.Kanerva(centers, 10), {"SciPy": lambda x: nearest(cdist(x, centers), 10)}
    fourier = td.Fourier(low, high, order=3, coupling=1)
    angles = np.pi * fourier.frequencies.T
    yield "Fourier", fourier, {"NumPy": lambda points: np.cos(points @ angles)}
    if dimensions <= 6:
        yield (
            "Bins.cell",
            td.Bins(low, high, 4).cell,
            {"NumPy": lambda x: ((x - low) * 4).astype(int).clip(0, 3)},
        )


def nearest(distances: Any, active: int) -> Any:
    return 1.0 * (distances <= np.partition(distances, active - 1)[:, active - 1, None])


def least_squares() -> Comparison:
    rng = np.random.default_rng(0)
    centers, points = rng.random((CENTERS, 2)), rng.random((100_000, 2))
    rbf, targets = td.RBF(centers, 0.1), np.sin(6 * points.sum(axis=1))

    def with_numpy() -> Any:
        design = numba_loops.rbf_features(points, centers.T.copy(), 0.1)
        return np.linalg.lstsq(design, targets)[0]

    return Comparison(
        "Least squares, 100 RBFs, 100,000 points",
        partial(rbf.least_squares, points, targets),
        {"NumPy": with_numpy},
        must=1,
        check=lambda fit, weights: np.allclose(
            fit(points[:99]), rbf(points[:99]) @ weights, 0, 1e-4
        ),
    )
