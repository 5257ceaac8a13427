"""The matrices of least-squares TD on action values, with a block of weights for each action."""

from typing import Any

import numpy as np

from .. import _core
from .._base import linalg
from .._base.checks import Booleans, Floats, Integers


def products(left: Any, actions: Integers, right: Any, next_actions: Integers, count: int) -> Any:
    """The sum over the rows of `φ(left, action) φ(right, next_action)ᵀ`, sparse if they are."""
    if not isinstance(left, np.ndarray):
        return _by_action(left, actions, count).T @ _by_action(right, next_actions, count)
    width, pairs = left.shape[1], actions * count + next_actions
    size = 16.0 * left.size + 40.0 * (count * width) ** 2
    _core.ensure_memory(size, "the least-squares equations", "use fewer features or steps")
    blocks = np.zeros((count, width, count, width))
    for pair in np.unique(pairs).tolist():
        rows = pairs == pair
        blocks[pair // count, :, pair % count] = linalg.outer_sum(left[rows], right[rows])
    return blocks.reshape(count * width, -1)


def weighted_sum(features: Any, actions: Integers, rewards: Floats, count: int) -> Floats:
    """The sum over the rows of `φ(features, action) · reward`."""
    paid = (actions[:, None] == np.arange(count)) * rewards[:, None]
    is_dense = isinstance(features, np.ndarray)
    total: Floats = linalg.outer_sum(features, paid) if is_dense else features.T @ paid
    return total.T.ravel()


def ties(shared: Booleans, count: int) -> Any:
    """A sparse map from the free weights to the actions' blocks, which share the `shared` ones."""
    features = np.arange(len(shared))
    owners = np.where(shared, features, features + len(shared) * np.arange(count)[:, None])
    free, places = np.unique(owners.ravel(), return_inverse=True)
    return one_hot(places, len(free))


def stacked(blocks: list[Any]) -> Any:
    """Their rows one after another, sparse if they are."""
    if isinstance(blocks[0], np.ndarray):
        return np.vstack(blocks)
    from scipy import sparse

    return sparse.csr_array(sparse.vstack(blocks, format="csr"))


def one_hot(states: Integers, count: int) -> Any:
    """A sparse row for each finite state."""
    from scipy.sparse import csr_array

    rows = len(states)
    return csr_array((np.ones(rows), states, np.arange(rows + 1)), (rows, count))


def factored(matrix: Any) -> Any:
    """The LU factors of a sparse matrix."""
    from scipy.sparse.linalg import splu

    matrix = matrix.tocsc()
    # SciPy 1.11 does not narrow the indices for SuperLU by itself.
    matrix.indices, matrix.indptr = np.int32(matrix.indices), np.int32(matrix.indptr)
    return splu(matrix)


def _by_action(rows: Any, actions: Integers, count: int) -> Any:
    """Sparse rows, each moved to its action's block of columns."""
    from scipy.sparse import csr_array

    length, width = rows.shape
    columns = rows.indices + np.repeat(actions * width, np.diff(rows.indptr))
    return csr_array((rows.data, columns, rows.indptr), (length, count * width))
