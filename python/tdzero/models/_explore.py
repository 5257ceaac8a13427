"""Building a model by following a user's function from state to state."""

import itertools
import sys
from array import array
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from .. import _core
from .._base import checks
from .._base.labels import MAX_LABELS, Labels, plain
from .._base.progress import Progress
from .._core.models import Model, from_listing
from . import _keywords

OUTCOME = "(probability, next_state, reward, terminated)"
_OUTCOME_BYTES = 17
_LABEL_BYTES = 1000
"""The mean size allowed: labels that hold their history would fill memory before the limit."""
_MAX_PER_CALL = 10_000_000
"""Actions of one state, or outcomes of one action: a generator that yields more has no end."""
_ROUNDING = 2.0**-23
"""Probabilities this far below zero are rounding, and count as zero."""


def explore(
    start: Any,
    actions: Any,
    outcomes: Any,
    states: Any,
    allowed: Any,
    max_states: int,
    progress: bool | None,
) -> tuple[Model, Labels, Labels]:
    if not callable(outcomes):
        raise TypeError(f"outcomes must be a function of a state and an action, giving {OUTCOME}")
    listed = None if states is None else Labels("state", states)
    if allowed is not None and (callable(actions) or not callable(allowed)):
        raise TypeError("allowed must be a function of a state, and actions then a list or a count")
    search = _Search(actions, allowed, outcomes, listed, checks.count("max_states", max_states))
    first = start if isinstance(start, Mapping) else {search.labels[search.find(start)]: 1.0}
    if not first:
        raise ValueError("start is empty: give at least one state")
    for state in first:
        search.queue(search.find(state))
    with Progress(None if listed is None else len(listed), "states", progress) as report:
        search.run(report)
    if not search.actions:
        raise ValueError("start has no actions: an episode needs an action to take")
    found = Labels("state", search.ordered_states()) if listed is None else listed
    offered = Labels("action", search.ordered_actions())
    distribution = _keywords.start_distribution(first, found)
    return from_listing(found, offered, distribution, search.lists()), found, offered


def _is_mask(offered: Any) -> bool:
    """Only a boolean or int8 array is surely one: a list may hold the actions 0 and 1, or True."""
    is_flags = getattr(offered, "dtype", None) in (np.bool_, np.int8)
    return is_flags and bool(np.isin(offered, (0, 1)).all())


class _Search:
    """A breadth-first search that expands a state once an episode can continue in it."""

    def __init__(
        self, actions: Any, allowed: Any, outcomes: Any, listed: Labels | None, limit: int
    ) -> None:
        self._outcomes, self._listed, self._limit = outcomes, listed, min(limit, MAX_LABELS)
        if listed is not None:
            _core.ensure_memory(150.0 * len(listed), "the list of states", "list fewer")
        self.labels: list[Any] = [] if listed is None else list(listed)
        self._positions = {label: position for position, label in enumerate(self.labels)}
        self._queued = bytearray(len(self.labels))
        self._waiting: deque[int] = deque()

        self._actions_of = actions if callable(actions) else None
        fixed: Any = () if self._actions_of else Labels("action", actions)
        self._allowed, self._fixed = allowed, fixed
        if len(fixed) > _MAX_PER_CALL:
            raise ValueError(f"actions must number at most {_MAX_PER_CALL:,}")
        self.actions = {label: position for position, label in enumerate(fixed)}

        self._state, self._action, self._count = array("I"), array("I"), array("I")
        self._probability, self._reward = array("d"), array("d")
        self._next, self._terminated = array("I"), array("B")
        self._capacity = 1 << 20
        self._label_capacity = _LABEL_BYTES * max(self._limit, 1_000_000)

    def find(self, state: Any) -> int:
        """The position of a state, which is added if it is new."""
        state = plain(state)
        try:
            position = self._positions.get(state)
        except TypeError:
            shown = checks.describe(state)
            raise TypeError(f"a state must be hashable, like a tuple, not {shown}") from None
        if position is not None:
            return position
        if self._listed is not None:
            return self._listed.position(state)
        if len(self.labels) == self._limit:
            raise ValueError(
                f"found more than max_states={self._limit:,} states, the latest "
                f"{checks.describe(state)}: bound the states, or raise max_states"
            )
        self._label_capacity -= sys.getsizeof(state)
        if self._label_capacity < 0:
            raise ValueError(
                f"the labels of {len(self.labels):,} states already take more memory than "
                f"max_states={self._limit:,} allows: keep them from growing, or raise max_states"
            )
        position = self._positions[state] = len(self.labels)
        self.labels.append(state)
        self._queued.append(False)
        return position

    def queue(self, position: int) -> None:
        if not self._queued[position]:
            self._queued[position] = True
            self._waiting.append(position)

    def run(self, report: Callable[[int], None]) -> None:
        done = self._drain(0, report)
        if self._listed is not None and not all(self._queued):
            reached = set(self._next)
            for position in range(len(self.labels)):
                if position not in reached:
                    self.queue(position)
            self._drain(done, report)

    def ordered_states(self) -> list[Any]:
        """Renumbers what was found, so that `v[3]` is the value of state 3."""
        ordered = _keywords.numbers_first(self.labels)
        places = np.argsort([self._positions[label] for label in ordered]).astype(np.uint32)
        for column in (self._state, self._next):
            numbers = np.frombuffer(column, np.uint32)
            numbers[:] = places[numbers]
        return ordered

    def ordered_actions(self) -> list[Any]:
        """Numbers that a function offered are put in order, as columns would be expected to be."""
        found = list(self.actions)
        if self._actions_of is None or not all(isinstance(action, int | float) for action in found):
            return found
        taken = np.frombuffer(self._action, np.uint32)
        order = sorted(range(len(found)), key=found.__getitem__)
        taken[:] = np.argsort(order)[taken]
        return [found[position] for position in order]

    def lists(self) -> tuple[Any, ...]:
        numbers = self._state, self._action, self._count, self._probability, self._next
        arrays = (np.asarray(x) for x in (*numbers, self._reward))
        return (*arrays, np.frombuffer(self._terminated, np.bool_))

    def _drain(self, done: int, report: Callable[[int], None]) -> int:
        while self._waiting:
            position = self._waiting.popleft()
            state = self.labels[position]
            for action, number in self._choices(state).items():
                try:
                    self._count.append(self._follow(state, action))
                except Exception as error:
                    error.add_note(f"while exploring state {state!r}, action {action!r}")
                    raise
                self._state.append(position)
                self._action.append(number)
                if len(self._next) + len(self._state) > self._capacity:
                    self._grow()
            done += 1
            report(done)
        return done

    def _choices(self, state: Any) -> dict[Any, int]:
        if self._allowed is not None:
            flags = _keywords.state_mask(self._allowed(state), state, self._fixed)
            return dict(itertools.compress(self.actions.items(), flags))
        if self._actions_of is None:
            return self.actions
        offered = self._actions_of(state)
        if _is_mask(offered):
            raise TypeError(
                f"actions({state!r}) gives a mask, which does not say what the actions are: list"
                " them in actions, and pass this function as allowed="
            )
        if isinstance(offered, Mapping) and all(type(plain(x)) is bool for x in offered.values()):
            offered = [action for action, flag in offered.items() if flag]
        if isinstance(offered, str) or not isinstance(offered, Iterable):
            shown = checks.describe(offered)
            raise TypeError(f"actions({state!r}) must give a list of actions, not {shown}")
        if isinstance(offered, set | frozenset):
            # The order of a set differs between processes, and would change seeded results.
            offered = sorted(offered, key=repr)
        choices: dict[Any, int] = {}
        for action in map(plain, offered):
            if action in choices:
                raise ValueError(
                    f"actions({state!r}) gives {action!r} twice; a mask goes in allowed="
                )
            if len(choices) == _MAX_PER_CALL:
                raise ValueError(f"actions({state!r}) gives over {_MAX_PER_CALL:,} actions")
            choices[action] = self.actions.setdefault(action, len(self.actions))
        return choices

    def _follow(self, state: Any, action: Any) -> int:
        """Record the outcomes of one pair, and return how many there were."""
        given = self._outcomes(state, action)
        if not isinstance(given, Iterable):
            raise TypeError(f"outcomes({state!r}, {action!r}) must yield {OUTCOME}, not {given!r}")
        first, positions, queued = len(self._next), self._positions, self._queued
        for seen, outcome in enumerate(given):
            if seen == _MAX_PER_CALL:
                raise ValueError(f"outcomes({state!r}, {action!r}) yields over {seen:,} outcomes")
            try:
                probability, successor, reward, terminated = outcome
                if terminated not in (False, True):
                    raise TypeError
                if probability <= 0 and probability >= -_ROUNDING:
                    continue
                self._probability.append(probability)
                self._reward.append(reward)
            except (TypeError, ValueError, OverflowError):
                raise TypeError(
                    f"outcomes({state!r}, {action!r}) must yield tuples {OUTCOME}, with two "
                    f"numbers and a boolean, not {checks.describe(outcome)}"
                ) from None
            try:
                position = positions[successor]
            except (KeyError, TypeError):
                position = self.find(successor)
            self._next.append(position)
            self._terminated.append(1 if terminated else 0)
            if not (terminated or queued[position]):
                self.queue(position)
        return len(self._next) - first

    def _grow(self) -> None:
        """Check that the lists can grow by half, and the model then be built from them."""
        self._capacity += self._capacity // 2
        what = f"exploring beyond {len(self.labels):,} states and {len(self._next):,} outcomes"
        _core.ensure_memory(2.0 * _OUTCOME_BYTES * self._capacity, what, "use a smaller model")
