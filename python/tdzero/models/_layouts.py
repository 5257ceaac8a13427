"""Reading the array layouts of other libraries: one matrix per action, and a row per pair."""

from typing import Any

import numpy as np

from .._base import checks
from .._base.by_label import by_label
from .._base.labels import Labels
from .._core.models import Model, from_listing
from . import _arrays, _frames, _keywords, _terminal_rewards


def by_state(name: str, matrices: Any, states: Any) -> Any:
    """One (S, S) matrix per action, as an (S, A, S) array or a sparse (S*A, S) matrix."""
    refusal = f"{name} must be one (S, S) matrix for each action"
    matrices = _frames.each_by_state(name, matrices, states)
    if not _holds_sparse(matrices):
        stack = checks.floats(
            name, list(matrices) if _is_list(matrices) else matrices, finite=False
        )
        if stack.ndim != 3 or stack.shape[1] != stack.shape[2]:
            raise ValueError(f"{refusal}, not of shape {stack.shape}")
        return np.swapaxes(stack, 0, 1)
    from scipy import sparse

    parts = [sparse.csr_array(matrix) for matrix in matrices]
    size = parts[0].shape[0]
    if any(part.shape != (size, size) for part in parts):
        raise ValueError(f"{refusal}, not of shapes {[part.shape for part in parts]}")
    order = np.arange(len(parts) * size).reshape(-1, size).T.reshape(-1)
    return sparse.vstack(parts, format="csr")[order]


def _holds_sparse(matrices: Any) -> bool:
    return _is_list(matrices) and any(map(_arrays.is_sparse, matrices))


def is_per_action(R: Any) -> bool:
    is_list = _is_list(R) and len(R) > 0 and (_holds_sparse(R) or np.ndim(R[0]) == 2)
    return is_list or getattr(R, "ndim", 0) == 3


def _is_list(value: Any) -> bool:
    is_objects = isinstance(value, np.ndarray) and value.dtype == object and value.ndim == 1
    return is_objects or isinstance(value, list | tuple)


def read_pairs(
    P: Any, R: Any, pairs: tuple[Any, Any], states: Any, actions: Any, start: Any, terminal: Any
) -> tuple[Model, Labels, Labels]:
    from scipy import sparse

    if _frames.is_frame(P):
        named = _frames.labels_of(P)[0] if states is None else states
        states = _arrays.labels("state", named, P.shape[1])
        P = by_label("P", P.T, states).T
    matrix = P if _arrays.is_sparse(P) else checks.floats("P", P, finite=False)
    if len(matrix.shape) != 2:
        raise ValueError(f"P must have a row for each pair, shape (L, S), not {matrix.shape}")
    rows, rewards = sparse.csr_array(matrix), checks.floats("R", R, finite=False)
    length, height = rows.shape
    if rewards.shape != (length,):
        raise ValueError(
            f"R must have a reward for each of P's {length:,} rows, not {rewards.shape}"
        )
    state, action = _indices("s_indices", pairs[0], length), _indices("a_indices", pairs[1], length)
    states = _arrays.labels("state", states, height)
    actions = Labels("action", int(action.max(initial=0)) + 1 if actions is None else actions)
    for name, given, known in (("s_indices", state, states), ("a_indices", action, actions)):
        if given.max(initial=0) >= len(known):
            raise ValueError(
                f"{name} holds {given.max()}, but there are {len(known)} {known.kind}s"
            )
    keys = np.sort(state.astype(np.int64) * len(actions) + action)
    if len(repeats := keys[1:][keys[1:] == keys[:-1]]):
        s, a = divmod(int(repeats[0]), len(actions))
        raise ValueError(f"state {states[s]!r}, action {actions[a]!r} has more than one row")
    ends = _keywords.terminal_mask(terminal, states)
    _terminal_rewards.check_pairs(rewards, state, ends, states)
    if not (kept := ~ends[state] & (rewards != -np.inf)).all():
        rows, rewards, state, action = rows[kept], rewards[kept], state[kept], action[kept]
    if len(idle := np.flatnonzero(~ends & (np.bincount(state, minlength=height) == 0))):
        raise ValueError(
            f"state {states[int(idle[0])]!r} has no pair: add one, or list it in terminal"
        )
    counts = np.diff(rows.indptr).astype(np.uint32)
    # With as many rewards as outcomes, `from_listing` would read them as one for each outcome.
    rewards = np.repeat(rewards, counts) if rows.nnz == len(rewards) else rewards
    entries = checks.floats("P", rows.data, finite=False)
    outcomes = entries, rows.indices.astype(np.uint32), rewards, np.zeros(rows.nnz, np.bool_)
    first = _keywords.start_distribution(start, states)
    return from_listing(states, actions, first, (state, action, counts, *outcomes)), states, actions


def _indices(name: str, given: Any, length: int) -> Any:
    indices = checks.floats(name, given)
    if indices.shape != (length,) or ((indices < 0) | (indices >= 2**31) | (indices % 1 > 0)).any():
        raise ValueError(f"{name} must hold a position, from 0, for each of P's {length:,} rows")
    return indices.astype(np.uint32)
