"""RBFs in 3 to 50 dimensions, through the calls that take a batch of points."""

import itertools
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

import tdzero as td

from ..harness import Comparison
from ..peers import jax_loops, numba_loops

SIZES = ((100, 2_000), (500, 2_000), (200, 50_000))
"""Centres and points."""


@jax.jit
def jax_values(points: Any, centers: Any, sigma: float, weights: Any) -> Any:
    return jax_loops.rbf_features(points, centers, sigma) @ weights


def rows() -> Iterator[Comparison]:
    for dimensions, (centers, points) in itertools.product((3, 10, 50), SIZES):
        yield from batches(dimensions, centers, points)


def batches(dimensions: int, count: int, length: int) -> Iterator[Comparison]:
    rng, sigma = np.random.default_rng(0), 0.2 * dimensions**0.5
    centers, points = rng.random((count, dimensions)), rng.random((length, dimensions))
    rbf, weights, by_dimension = td.RBF(centers, sigma), rng.random((count, 3)), centers.T.copy()
    q, title = td.LinearQ(rbf, 3, weights), f"{count} RBFs in {dimensions}-d at {length:,} points"
    *on_device, device_weights = map(jax.device_put, (points, centers, weights))

    def with_numba() -> Any:
        return numba_loops.rbf_features(points, by_dimension, sigma)

    def alike(ours: Any, theirs: Any) -> bool:
        return np.allclose(ours[:1000], theirs[:1000], rtol=1e-9, atol=0)

    peers = {
        "Numba": with_numba,
        "JAX": lambda: jax_loops.rbf_features(*on_device, sigma).block_until_ready(),
    }
    yield Comparison(title, lambda: rbf(points), peers, must=2, check=alike)
    peers = {
        "Numba": lambda: with_numba() @ weights,
        "JAX": lambda: jax_values(*on_device, sigma, device_weights).block_until_ready(),
    }
    yield Comparison(f"Values of {title}", lambda: q(points), peers, must=2, check=alike)
