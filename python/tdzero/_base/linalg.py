"""Linear algebra of middling size, in calls too small for BLAS to wake its threads.

Those threads spin while they wait for each other, and for a while after a call. On a busy machine
that can cost many times the work itself.
"""

import numpy as np

from .checks import Floats

_SMALL_PRODUCT = 1 << 16
"""The multiplications of a product that stays on one thread, even if one side is a vector."""
_SMALL_MATRIX_PRODUCT = 1 << 18
_FEWEST_ROWS = 16
"""Smaller blocks would cost more than the threads do."""
_UNTHREADED_SIZES = range(100, 513)
"""LAPACK solves smaller systems on one thread, and larger ones are worth its threads."""


def products(rows: Floats, weights: Floats) -> list[Floats]:
    """`rows @ weights`, in parts to be joined."""
    block = _SMALL_PRODUCT // max(1, weights.size)
    if block < _FEWEST_ROWS:
        return [rows @ weights]
    whole = len(rows) // block * block
    blocks = rows[:whole].reshape(whole // block, block, len(weights)) @ weights
    return [blocks.reshape(whole, *weights.shape[1:]), rows[whole:] @ weights]


def outer_sum(left: Floats, right: Floats) -> Floats:
    """`left.T @ right`: the sum of the outer products of their rows."""
    total = np.zeros((left.shape[1], right.shape[1]))
    block = _SMALL_MATRIX_PRODUCT // max(1, total.size)
    if block < _FEWEST_ROWS:
        return left.T @ right
    for first in range(0, len(left), block):
        total += left[first : first + block].T @ right[first : first + block]
    return total


def solve(matrix: Floats, vector: Floats) -> Floats:
    """`np.linalg.solve`, by Crout's elimination with partial pivoting."""
    size = len(vector)
    if size not in _UNTHREADED_SIZES:
        return np.linalg.solve(matrix, vector).astype(np.float64)
    lu = np.column_stack([matrix, vector])
    for k in range(size):
        lu[k:, k] -= lu[k:, :k] @ lu[:k, k]
        pivot = k + int(np.abs(lu[k:, k]).argmax())
        if lu[pivot, k] == 0:
            raise np.linalg.LinAlgError("Singular matrix")
        lu[[k, pivot]] = lu[[pivot, k]]
        lu[k, k + 1 :] -= lu[k, :k] @ lu[:k, k + 1 :]
        lu[k + 1 :, k] /= lu[k, k]
    solution = lu[:, size].copy()
    for k in reversed(range(size)):
        solution[k] = (solution[k] - lu[k, k + 1 : size] @ solution[k + 1 :]) / lu[k, k]
    return solution
