"""Reading a model from dense arrays and sparse matrices. Rust checks the numbers."""

import sys
from typing import Any

import numpy as np

from .. import _core
from .._base import checks
from .._base.by_label import by_label
from .._base.checks import Booleans, Floats
from .._base.labels import Labels
from .._core.models import Model, from_matrix, with_rewards
from . import _frames, _keywords, _terminal_rewards

_Parts = tuple[Floats, tuple[Any, Any] | None]


def read(
    P: Any, R: Any, states: Any, actions: Any, start: Any, terminal: Any, allowed: Any
) -> tuple[Model, Labels, Labels]:
    given, (own_states, own_actions) = P, _frames.labels_of(P)
    if not is_sparse(P):
        if isinstance(P, list | tuple) and any(map(is_sparse, P)):
            raise TypeError(
                "a sparse P must be one (S*A, S) matrix: for a list, use MDP.per_action"
            )
        P = checks.floats("P", P, finite=False)
    height, width = _sizes(P.shape)
    states = labels("state", own_states if states is None else states, height)
    actions = labels("action", own_actions if actions is None else actions, width)
    if (ordered := _frames.by_pair("P", given, states, actions)) is not given:
        P = checks.floats("P", ordered, finite=False)
    ends = _keywords.terminal_mask(terminal, states)
    model = from_matrix(
        states,
        actions,
        _keywords.start_distribution(start, states),
        parts("P", P, height),
        _rewards(R, states, actions, ends),
        ends,
        _keywords.allowed_mask(allowed, states, actions, ends),
    )
    return model, states, actions


def rewarded(model: Model, R: Any, states: Labels, actions: Labels, terminal: Booleans) -> Model:
    return with_rewards(states, actions, model, _rewards(R, states, actions, terminal))


def transition_matrix(model: Model, states: int, actions: int) -> Any:
    from scipy import sparse

    values, columns, starts = model.matrix()
    # SciPy would otherwise copy the columns into the wider type of the two.
    starts = starts.astype(np.int32) if len(values) < 2**31 else starts
    matrix = sparse.csr_array((values, columns, starts), (states * actions, states))
    for part in (matrix.data, matrix.indices, matrix.indptr):
        part.flags.writeable = False
    return matrix


def is_sparse(value: object) -> bool:
    # Nobody can hold a sparse matrix before SciPy is loaded, so there is no need to load it.
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(value))


def _sizes(shape: tuple[int, ...]) -> tuple[int, int]:
    """The numbers of states and actions in a P of this shape."""
    if 0 not in shape:
        if len(shape) == 3 and shape[0] == shape[2]:
            return shape[0], shape[1]
        if len(shape) == 2 and shape[0] % shape[1] == 0:
            return shape[1], shape[0] // shape[1]
    by_action = len(shape) == 3 and shape[1] == shape[2] > 0
    hint = "; for one matrix per action, use MDP.per_action" if by_action else ""
    raise ValueError(f"P must have shape (S, A, S) or (S*A, S), not {shape}{hint}")


def labels(kind: str, given: Any, count: int) -> Labels:
    found = Labels(kind, count if given is None else given)
    if len(found) != count:
        raise ValueError(f"{kind}s has {len(found):,} labels, but P has {count:,} {kind}s")
    return found


def _rewards(R: Any, states: Labels, actions: Labels, terminal: Booleans) -> _Parts:
    height, width = len(states), len(actions)
    by_transition = ((height, width, height), (height * width, height))
    if is_sparse(R):
        if R.shape in by_transition:
            return parts("R", R, height, ordered=True)
        if R.shape in ((height, width), (height,), (height * width,)):
            R = R.toarray()
    else:
        R = by_label("R", _frames.by_pair("R", R, states, actions), states, actions)
        R = checks.floats("R", R, finite=False)
    if R.shape in ((height,), (height, width), (height * width,)) and terminal.any():
        _terminal_rewards.check_table(np.asarray(R, dtype=np.float64), terminal, states)
    if R.shape == (height,):
        _core.ensure_memory(8.0 * height * width, "R for every pair", "use a smaller model")
        return np.repeat(checks.floats("R", R, finite=False), width), None
    if R.shape not in ((height, width), (height * width,), *by_transition):
        raise ValueError(
            f"R must have shape (S, A) = {(height, width)}, (S,) or the shape of P, not {R.shape}"
        )
    return parts("R", checks.floats("R", R, finite=False), height)


def parts(name: str, matrix: Any, states: int, *, ordered: bool = False) -> _Parts:
    """A matrix's values and, if it is sparse, its compressed rows. Copies only what it must."""
    if isinstance(matrix, np.ndarray):
        return matrix.reshape(-1), None
    rows = matrix.reshape((-1, states)) if len(matrix.shape) == 3 else matrix
    if rows.format != "csr":
        size = 16.0 * rows.nnz + 8.0 * rows.shape[0]
        _core.ensure_memory(size, f"{name} as compressed rows", "use a smaller model")
        rows = rows.tocsr()
    if ordered and not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    starts = np.ascontiguousarray(rows.indptr, dtype=np.int64)
    columns = np.ascontiguousarray(rows.indices, dtype=np.int32)
    return checks.floats(name, rows.data, finite=False), (starts, columns)
