"""Reading a model with shared shocks, and its saved form. Rust checks the numbers."""

from typing import Any

import numpy as np

from .. import _core
from .._base import checks
from .._base.checks import Floats
from .._base.index_pairs import IndexPairs
from .._base.labels import Labels
from .._core.models import Model, from_shocks
from . import _arrays, _keywords, _terminal_rewards

_FIX_TERMINAL = "add it, times the chance of arriving, to the pairs that lead there"


def read(
    arrays: tuple[Any, Any, Any, Any], states: Any, actions: Any, start: Any, terminal: Any
) -> tuple[Model, Labels, Labels]:
    R, Q, moves, rows = arrays
    R = checks.floats("R", R, finite=False)
    if R.ndim != 3 or not R.size:
        raise ValueError(f"R must have shape (X, Y, A), by x, y and action, not {R.shape}")
    xs, ys, width = R.shape
    states = _labels("state", IndexPairs(xs, ys) if states is None else states, xs * ys)
    actions = _labels("action", width if actions is None else actions, width)
    Q = _matrix(Q, ys, rows is not None)
    if rows is None:
        rows = np.arange(ys) if Q.shape[0] == ys else 0
    moves = _indices("moves", np.arange(width) if moves is None else moves, R.shape, "X, Y, A")
    rows = _indices("rows", rows, (xs, ys), "X, Y")
    if getattr(terminal, "dtype", None) == np.bool_ and np.shape(terminal) == (xs, ys):
        terminal = np.ravel(terminal)
    if getattr(start, "shape", None) == (xs, ys) and start not in states:
        start = checks.floats("start", start, finite=False).reshape(-1)
    ends = _keywords.terminal_mask(terminal, states)
    _terminal_rewards.check_table(R, ends, states, _FIX_TERMINAL)
    given = {
        "rewards": R.reshape(-1),
        "q": _arrays.parts("Q", Q, ys, ordered=True),
        "q_shape": Q.shape,
        "moves": _filled(moves, (*moves.shape[:2], width)),
        "rows": _filled(rows, (xs, ys)).reshape(-1),
        "terminal": ends,
    }
    model = from_shocks(states, actions, _keywords.start_distribution(start, states), given)
    return model, states, actions


def by_pair(R: Any, shape: tuple[int, int], actions: int) -> Any:
    """Rewards by x and y, as rewards by state. Anything else is returned as it is."""
    if _arrays.is_sparse(R) or hasattr(R, "columns"):
        return R
    table, states = checks.floats("R", R, finite=False), shape[0] * shape[1]
    if table.ndim == 3:
        return _broadcast("R", table, (*shape, actions), "X, Y, A").reshape(states, actions)
    if table.shape == shape != (states, actions):
        return table.reshape(-1)
    if table.shape not in ((states,), (states, actions), (states * actions,)):
        raise ValueError(
            f"R must have shape (X, Y, A) = {(*shape, actions)}, with 1 for any axis that it does"
            f" not depend on, or (X, Y), (S, A) or (S,), not {table.shape}"
        )
    return R


def saved_arrays(model: Model) -> dict[str, Any] | None:
    """None for a model without shocks."""
    if (arrays := model.shock_arrays()) is None:
        return None
    rewards = model.expected_rewards()
    rewards[np.isnan(rewards)] = -np.inf
    return arrays | {"reward": rewards, "terminal": model.terminal(), "start": model.start()}


def restored(saved: dict[str, Any]) -> Model:
    rewards: Floats = saved["reward"]
    layout = saved["starts"], saved["next"].astype(np.int32)
    given = {
        "rewards": np.ravel(rewards),
        "q": (saved["probability"], layout),
        "q_shape": (len(saved["starts"]) - 1, saved["rows"].shape[1]),
        "moves": np.ascontiguousarray(saved["moves"], np.int64),
        "rows": saved["rows"].astype(np.int64).reshape(-1),
        "terminal": saved["terminal"],
    }
    states, actions = map(range, rewards.shape)
    return from_shocks(states, actions, saved["start"], given)


def _labels(kind: str, given: Any, count: int) -> Labels:
    found = Labels(kind, given)
    if len(found) != count:
        raise ValueError(f"{kind}s has {len(found):,} labels, but R has {count:,} {kind}s")
    return found


def _matrix(Q: Any, ys: int, has_rows: bool) -> Any:
    Q = Q if _arrays.is_sparse(Q) else checks.floats("Q", Q, finite=False)
    if Q.shape == (ys,):
        Q = Q.reshape((1, ys))
    if len(Q.shape) != 2 or Q.shape[1] != ys or not Q.shape[0]:
        raise ValueError(
            f"Q must be a matrix with a column for each of the Y = {ys:,} values of y, which is the"
            f" middle axis of R, but its shape is {Q.shape}"
        )
    if not has_rows and Q.shape[0] not in (1, ys):
        raise ValueError(
            f"Q has {Q.shape[0]:,} rows, and not one for each of the {ys:,} values of y: give rows,"
            " to say which each state draws from"
        )
    return Q


def _indices(name: str, value: Any, shape: tuple[int, ...], axes: str) -> Any:
    """Whole numbers, with one entry along each axis that they were only broadcast over."""
    is_whole = isinstance(value, np.ndarray) and value.dtype.kind in "iu"
    full = _broadcast(
        name, value if is_whole else checks.floats(name, value, finite=False), shape, axes
    )
    array = full[tuple(slice(None if stride else 1) for stride in full.strides)]
    if is_whole:
        return array
    # What is not finite stands where nothing is read, or else is refused as out of range.
    array = np.where(np.abs(array) < 2**62, array, -1)
    if (array % 1).any():
        raise ValueError(
            f"{name} must hold positions, which are whole numbers, not {array[array % 1 > 0][0]}"
        )
    return array


def _broadcast(name: str, array: Any, shape: tuple[int, ...], axes: str) -> Any:
    try:
        return np.broadcast_to(array, shape)
    except ValueError:
        raise ValueError(
            f"{name} must have shape ({axes}) = {shape}, with 1 for any axis that it does not"
            f" depend on, not {array.shape}"
        ) from None


def _filled(indices: Any, shape: tuple[int, ...]) -> Any:
    full = np.broadcast_to(indices, shape)
    _core.ensure_memory(8.0 * full.size, "this model", "use fewer states or actions")
    return np.require(full, np.int64, ["C", "A"])
