"""Exploring a model whose function takes arrays of states and actions."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from .._base import checks
from .._base.interruptible import run_interruptibly
from .._base.labels import Labels, plain
from .._base.progress import Progress
from .._core.models import Exploration, Model
from . import _keywords
from ._explore import OUTCOME

_PAIRS_AT_ONCE = 4096
_MAX_YIELDS = 10_000


def explore(
    start: Any,
    actions: Any,
    outcomes: Any,
    allowed: Any,
    averages: bool,
    limit: int,
    progress: bool | None,
) -> tuple[Model, Labels, Labels]:
    if callable(actions) or not callable(outcomes) or not (allowed is None or callable(allowed)):
        raise TypeError("actions must be a list, and outcomes and allowed functions of two arrays")
    actions = Labels("action", actions)
    first = start if isinstance(start, Mapping) else {plain(start): 1.0}
    origins = _whole("start", list(first))
    search = _Search(origins, np.array(list(actions)), outcomes, allowed, averages)
    with Progress(None, "states", progress) as report:
        while search.expand():
            report(len(search.found))
            if len(search.found) > limit:
                raise ValueError(
                    f"found more than max_states={limit:,} states: bound the states, or raise"
                    " max_states"
                )
    rows, places = run_interruptibly(search.sorted, len(search.found))
    is_range = rows.ndim == 1 and rows[-1] - rows[0] == len(rows) - 1
    states = Labels("state", range(rows[0], rows[-1] + 1) if is_range else list(_labels(rows)))
    start = _keywords.start_distribution(first, states)
    return search.found.build(states, actions, start, places), states, actions


class _Search:
    def __init__(
        self, origins: Any, actions: Any, outcomes: Any, allowed: Any, averages: bool
    ) -> None:
        self._actions, self._outcomes, self._allowed = actions, outcomes, allowed
        self._shape = origins.shape[1:]
        self.found = Exploration(origins[0].size, origins.reshape(-1), averages)

    def expand(self) -> bool:
        """Follow some of the waiting states, and say whether there were any."""
        width = len(self._actions)
        taken = self.found.take(max(1, _PAIRS_AT_ONCE // width))
        if not len(taken):
            return False
        state, action = np.repeat(taken, width), np.arange(len(taken) * width) % width
        if self._allowed is not None:
            flags = self._allowed(self._rows(state), self._actions[action])
            flags = checks.mask("the result of allowed", flags, state.shape)
            state, action = state[flags], action[flags]
        if len(state):
            outcomes = self._follow(self._rows(state), self._actions[action])
            self.found.add(state, action.astype(np.uint32), outcomes)
        return True

    def sorted(self) -> tuple[Any, Any]:
        """The states in ascending order, and the place among them of each state's number."""
        rows = self._rows(np.arange(len(self.found), dtype=np.uint32))
        order = np.lexsort(rows.reshape(len(rows), -1).T[::-1])
        return rows[order], np.argsort(order).astype(np.uint32)

    def _rows(self, numbers: Any) -> Any:
        return self.found.rows(numbers).reshape(-1, *self._shape)

    def _follow(self, states: Any, actions: Any) -> tuple[Any, ...]:
        """The four parts of the outcomes, each flat, one yield after another."""
        states.flags.writeable = actions.flags.writeable = False
        given = self._outcomes(states, actions)
        if not isinstance(given, Iterable):
            raise TypeError(f"outcomes must yield {OUTCOME}, not return {checks.describe(given)}")
        shapes = (len(states),), states.shape, (len(states),), (len(states),)
        parts = [np.empty((32, *s), kind) for s, kind in zip(shapes, "dqd?", strict=True)]
        count = 0
        for outcome in given:
            if count == _MAX_YIELDS:
                raise ValueError(f"outcomes yields more than {_MAX_YIELDS:,} times")
            if count == len(parts[0]):
                parts = [np.concatenate([part, part]) for part in parts]
            try:
                for part, value in zip(parts, outcome, strict=True):
                    np.copyto(part[count], value, casting="same_kind")
            except (TypeError, ValueError) as error:
                raise TypeError(
                    f"outcomes must yield {OUTCOME}: numbers, integers shaped like the states,"
                    f" numbers and booleans, each one value or one for each pair ({error})"
                ) from None
            count += 1
        return tuple(part[:count].reshape(-1) for part in parts)


def _labels(rows: Any) -> Iterator[Any]:
    """In pieces, since Ctrl-C would have to wait for one `tolist` of them all."""
    for first in range(0, len(rows), _PAIRS_AT_ONCE):
        piece = rows[first : first + _PAIRS_AT_ONCE].T.tolist()
        yield from piece if rows.ndim == 1 else zip(*piece, strict=True)


def _whole(name: str, states: list[Any]) -> Any:
    array = np.array(states)
    if array.dtype.kind not in "iu" or array.ndim > 2 or not array.size:
        raise TypeError(f"{name}: states must be integers, or tuples of integers, to go in arrays")
    return array.astype(np.int64)
