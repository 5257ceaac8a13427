"""The ways to give a model's `start`, `terminal` and `allowed`."""

from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from .. import _core
from .._base import checks
from .._base.by_label import by_headings, by_label
from .._base.checks import Booleans, Floats
from .._base.labels import Labels

_NUMBER = (int, float, Real)
"""`isinstance` is far quicker for the first two than for `Real`."""


def start_distribution(start: Any, states: Labels) -> Floats | None:
    if start is None:
        return None
    if isinstance(start, Mapping):
        by_state = start
    elif isinstance(start, np.ndarray) and start.shape == (len(states),) and start.dtype == float:
        return checks.floats("start", start, finite=False)
    elif isinstance(start, str) or not isinstance(start, Iterable) or start in states:
        by_state = {states[_position("start", states, start)]: 1.0}
    else:
        return _start_vector(start, states)
    distribution = np.zeros(len(states))
    for state, probability in by_state.items():
        position = _position("start", states, state)
        distribution[position] = checks.number(f"start[{state!r}]", probability)
    return distribution


def _start_vector(start: Any, states: Labels) -> Floats:
    try:
        vector = checks.floats("start", by_label("start", start, states), finite=False)
    except TypeError:
        vector = np.empty(0)
    if vector.shape != (len(states),):
        raise ValueError(
            f"start must be a state, a dict of probabilities by state or {len(states):,} "
            f"probabilities, not {checks.describe(start)}; the states are {states!r}"
        )
    return vector


def terminal_mask(terminal: Any, states: Labels, name: str = "terminal") -> Booleans:
    mask = np.zeros(len(states), dtype=np.bool_)
    if terminal is None:
        return mask
    if isinstance(terminal, Mapping):
        raise TypeError(f"{name} must be a list of states, or a boolean for each, not a dict")
    if getattr(terminal, "dtype", None) == np.bool_:
        return _mask(name, by_label(name, terminal, states), mask.shape)
    listed = [terminal] if _is_alone(terminal, states) else list(terminal)
    if listed and all(isinstance(entry, bool | np.bool_) for entry in listed):
        return _mask(name, listed, mask.shape)
    positions = [_position(name, states, state) for state in listed]
    mask[positions] = True
    if len(listed) == len(states) > mask.sum() and all(entry in (0, 1) for entry in listed):
        raise ValueError(f"{name} could be states or a mask: list each once, or use booleans")
    return mask


def allowed_mask(
    allowed: Any, states: Labels, actions: Labels, terminal: Booleans
) -> Booleans | None:
    """The allowed pairs, flattened. A dict leaves the states that it omits with every action."""
    if allowed is None:
        return None
    shape = (len(states), len(actions))
    if callable(allowed):
        live = (state for state, ends in zip(states, terminal, strict=True) if not ends)
        choices: Iterable[tuple[Any, Any]] = ((state, allowed(state)) for state in live)
    elif isinstance(allowed, Mapping):
        choices = allowed.items()
    elif not _lists_labels(allowed := by_label("allowed", allowed, states, actions), actions):
        return _table_mask(allowed, shape, actions).reshape(-1)
    elif len(allowed) != len(states):
        raise ValueError(f"allowed has {len(allowed):,} rows, but there are {shape[0]:,} states")
    else:
        rows = zip(states, allowed, terminal, strict=True)
        choices = ((state, offered) for state, offered, ends in rows if not ends)
    _core.ensure_memory(float(shape[0] * shape[1]), "allowed", "use a smaller model")
    mask = np.ones(shape, dtype=np.bool_)
    for state, offered in choices:
        mask[_position("allowed", states, state)] = state_mask(offered, state, actions)
    return mask.reshape(-1)


def state_mask(offered: Any, state: Any, actions: Labels) -> list[bool]:
    """One state's allowed actions, from a mask, labels, or one label alone."""
    offered = [offered] if _is_alone(offered, actions) else offered
    return actions.flags(f"allowed, in state {state!r},", offered, may_be_empty=True)


def _lists_labels(table: Any, actions: Labels) -> bool:
    """Whether `allowed` has a list for each state, rather than being one table of flags."""
    if not isinstance(table, list | tuple) and getattr(table, "ndim", 0) != 1:
        return False
    try:
        flags = np.asarray(table)
    except ValueError:
        return True
    if flags.dtype.kind not in "biuf":
        return True
    is_binary = ((flags == 0) | (flags == 1)).all()
    is_mask = flags.dtype.kind in "bf" or (is_binary and flags.shape[-1] == len(actions))
    return flags.ndim == 2 and not is_mask


def _table_mask(table: Any, shape: tuple[int, int], actions: Labels) -> Booleans:
    if hasattr(table, "toarray"):
        table = table.toarray()
    elif hasattr(table, "columns") and not hasattr(table, "iloc"):
        table = by_headings(table, actions)
    return _mask("allowed", table, shape)


def numbers_first(labels: list[Any]) -> list[Any]:
    """Numbers, then tuples of numbers, in ascending order; and then the rest as they came."""

    def rank(label: Any) -> tuple[int, Any]:
        if isinstance(label, _NUMBER):
            return 0, label
        if isinstance(label, tuple) and all(isinstance(part, _NUMBER) for part in label):
            return 1, label
        return 2, 0

    return sorted(labels, key=rank)


def _is_alone(value: Any, labels: Labels) -> bool:
    """Whether it is one label, where a list of them may stand."""
    if isinstance(value, tuple):
        return value in labels
    return isinstance(value, str) or not isinstance(value, Iterable)


def _position(name: str, labels: Labels, label: object) -> int:
    try:
        return labels.position(label)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None


def _mask(name: str, value: Any, shape: tuple[int, ...]) -> Booleans:
    ready = isinstance(value, np.ndarray) and value.dtype == np.bool_
    given = value if ready else checks.floats(name, value)
    if given.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, not {given.shape}")
    if not ready and not np.isin(given, (0, 1)).all():
        raise ValueError(f"{name} must hold only True and False")
    return np.ascontiguousarray(given != 0)
