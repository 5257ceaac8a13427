"""Exploring a model whose function takes arrays of states and actions."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from .. import _checks, _core
from .._core.model import Model, Numbering, from_listing
from .._labels import Labels, plain
from .._progress import Progress
from . import _keywords

_OUTCOME = "(probability, next_state, reward, terminated)"
_PAIRS_AT_ONCE = 4096
_MOST_YIELDS = 10_000
_TYPES = (np.uint32, np.uint32, np.uint32, np.float64, np.uint32, np.float64, np.bool_)


def explore(
    start: Any, actions: Any, outcomes: Any, allowed: Any, limit: int, progress: bool | None
) -> tuple[Model, Labels, Labels]:
    if callable(actions) or not callable(outcomes) or not (allowed is None or callable(allowed)):
        raise TypeError("actions must be a list, and outcomes and allowed functions of two arrays")
    actions = Labels("action", actions)
    chances = start if isinstance(start, Mapping) else {plain(start): 1.0}
    origins = _whole("start", list(chances))
    search = _Search(origins, np.array(list(actions)), outcomes, allowed)
    with Progress(None, "states", progress) as report:
        while search.expand():
            report(len(search.numbering))
            if len(search.numbering) > limit:
                raise ValueError(
                    f"found more than max_states={limit:,} states: bound the states, or raise"
                    " max_states"
                )
    rows, lists = search.sorted()
    is_range = rows.ndim == 1 and rows[-1] - rows[0] == len(rows) - 1
    states = Labels("state", range(rows[0], rows[-1] + 1) if is_range else rows.tolist())
    first = _keywords.start_distribution(chances, states)
    return from_listing(states, actions, first, lists), states, actions


class _Search:
    def __init__(self, origins: Any, actions: Any, outcomes: Any, allowed: Any) -> None:
        self._actions, self._outcomes, self._allowed = actions, outcomes, allowed
        self._shape = origins.shape[1:]
        self.numbering = Numbering(origins[0].size)
        self.numbering.number(origins.reshape(-1), np.ones(len(origins), np.bool_))
        self._lists = [bytearray() for _ in _TYPES]
        self._room = 1 << 22

    def expand(self) -> bool:
        """Follow some of the waiting states, and say whether there were any."""
        width = len(self._actions)
        taken = self.numbering.take(max(1, _PAIRS_AT_ONCE // width))
        if not len(taken):
            return False
        state, action = np.repeat(taken, width), np.arange(len(taken) * width) % width
        if self._allowed is not None:
            flags = self._allowed(self._rows(state), self._actions[action])
            flags = _checks.mask("the result of allowed", flags, state.shape)
            state, action = state[flags], action[flags]
        if len(state):
            chance, following, reward, ends = self._follow(self._rows(state), self._actions[action])
            possible = chance != 0
            counts = possible.sum(axis=1)
            chance, following, reward, ends = (
                x[possible] for x in (chance, following, reward, ends)
            )
            numbers = self.numbering.number(following.reshape(-1), ~ends)
            self._keep(state, action, counts, chance, numbers, reward, ends)
        return True

    def sorted(self) -> tuple[Any, tuple[Any, ...]]:
        """The states in ascending order, and the lists renumbered to match."""
        lists: list[Any] = list(map(np.frombuffer, self._lists, _TYPES))
        rows = self._rows(np.arange(len(self.numbering), dtype=np.uint32))
        order = np.lexsort(rows.reshape(len(rows), -1).T[::-1])
        places = np.argsort(order).astype(np.uint32)
        for numbers in (lists[0], lists[4]):
            for first in range(0, len(numbers), 1 << 16):
                piece = numbers[first : first + (1 << 16)]
                piece[:] = places[piece]
        return rows[order], tuple(lists)

    def _rows(self, numbers: Any) -> Any:
        return self.numbering.rows(numbers).reshape(-1, *self._shape)

    def _follow(self, states: Any, actions: Any) -> list[Any]:
        """The four parts of the outcomes, each with a row for each pair."""
        states.flags.writeable = actions.flags.writeable = False
        given = self._outcomes(states, actions)
        if not isinstance(given, Iterable):
            raise TypeError(f"outcomes must yield {_OUTCOME}, not return {_checks.describe(given)}")
        shapes = (len(states),), states.shape, (len(states),), (len(states),)
        parts = [np.empty((32, *s), kind) for s, kind in zip(shapes, "dqd?", strict=True)]
        count = 0
        for outcome in given:
            if count == _MOST_YIELDS:
                raise ValueError(f"outcomes yields more than {_MOST_YIELDS:,} times")
            if count == len(parts[0]):
                parts = [np.concatenate([part, part]) for part in parts]
            try:
                for part, value in zip(parts, outcome, strict=True):
                    np.copyto(part[count], value, casting="same_kind")
            except (TypeError, ValueError) as error:
                raise TypeError(
                    f"outcomes must yield {_OUTCOME}: numbers, integers shaped like the states,"
                    f" numbers and booleans, each one value or one for each pair ({error})"
                ) from None
            count += 1
        return [part[:count].swapaxes(0, 1) for part in parts]

    def _keep(self, *columns: Any) -> None:
        for kept, column, kind in zip(self._lists, columns, _TYPES, strict=True):
            kept.extend(np.ascontiguousarray(column, kind).data.cast("B"))
        if len(self._lists[-1]) > self._room:
            self._room += self._room // 2
            what = f"exploring beyond {len(self.numbering):,} states"
            _core.ensure_memory(28.0 * self._room, what, "use a smaller model")


def _whole(name: str, states: list[Any]) -> Any:
    array = np.array(states)
    if array.dtype.kind not in "iu" or array.ndim > 2 or not array.size:
        raise TypeError(f"{name}: states must be integers, or tuples of integers, to go in arrays")
    return array.astype(np.int64)
