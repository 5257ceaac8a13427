"""A nested observation as one point."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._base import checks


def flat(state: Any) -> list[float]:
    """Every number of a state, in order. The entries of a dict go by their sorted keys."""
    if isinstance(state, np.ndarray) and state.dtype.kind in "biuf":
        checks.ensure_room_for_objects("this state", state.size)
        numbers: list[float] = state.astype(np.float64).ravel().tolist()
        return numbers
    if isinstance(state, int | float | np.bool_ | np.integer | np.floating):
        return [float(state)]
    if isinstance(state, Mapping):
        state = [state[key] for key in sorted(state, key=str)]
    if isinstance(state, tuple | list):
        return [number for part in state for number in flat(part)]
    raise TypeError(
        f"features and networks need numbers, but a state holds {checks.describe(state)}: give a"
        " state= that returns a point"
    )


def unbatched(state: Any) -> Any:
    """A list of observations, if this is a dict or tuple with a row for each in all its arrays, as
    a vector environment gives them. Anything else is returned as it is."""
    if isinstance(state, Mapping):
        parts = [state[key] for key in sorted(state, key=str)]
    elif isinstance(state, tuple):
        parts = list(state)
    else:
        return state
    columns = list(map(unbatched, parts))
    has_rows = (isinstance(x, list) or (isinstance(x, np.ndarray) and x.ndim) for x in columns)
    if not all(has_rows) or len(set(map(len, columns))) != 1:
        return state
    return list(zip(*columns, strict=True))


def unnested(state: Any, mapping: str | None) -> Any:
    """An observation, or a list of them, as the points that values with this `mapping` read."""
    if mapping != "flat":
        return state
    if isinstance(state, list):
        return [unnested(each, mapping) for each in state]
    return flat(state) if isinstance(state, tuple | Mapping) else state
