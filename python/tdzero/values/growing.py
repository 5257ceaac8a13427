"""A table of the states that have been seen, which answers for all others too."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from .._base import checks
from .._base.checks import Floats
from .._base.growing import GrowingLabels, frozen
from .._base.labels import Labels
from .table import QTable

_PARTS_SHOWN = 8


class GrowingQ(QTable):
    """`states` are those that learning has seen. Any other has the value `init` for each action."""

    states: GrowingLabels

    def __init__(self, states: GrowingLabels, actions: Labels, values: Floats, init: float) -> None:
        self.states, self.actions, self.values, self.init = states, actions, values, init
        self.allowed = None

    def _row(self, state: Any) -> Floats:
        row = self.states.find(state)
        if row is not None:
            return np.array(self.values[row])
        if isinstance(state, list) and state and all(part in self.states for part in state):
            raise ValueError(f"give one state at a time, not the list {checks.describe(state)}")
        if self._mapping == "function":
            self._refuse_observation(state)
        elif self._mapping is not None and len(self.states):
            self._refuse_other_structure(state)
        return np.full(len(self.actions), self.init)

    def _refuse_observation(self, state: Any) -> None:
        """An observation in its state's place would pass for a new state, and have no values."""
        label = frozen(state)
        is_unrounded = _has_fraction(label) and not any(map(_has_fraction, self.states))
        if len(self.states) > 1 and (self._is_unlike_all(label, _form) or is_unrounded):
            raise ValueError(
                f"these values were learned through state=, on states like {self.states[0]!r}, not"
                f" {checks.describe(state)}: pass what that function makes of the observation"
            )

    def _refuse_other_structure(self, state: Any) -> None:
        """What the environment could never show would pass for a new state too."""
        label, first = frozen(state), self.states[0]
        is_ragged = self._mapping == "ragged"
        if is_ragged and not isinstance(first, dict):
            return
        if self._is_unlike_all(label, _form if is_ragged else _structure):
            is_pair = isinstance(label, tuple) and len(label) == 2 and isinstance(label[1], dict)
            raise ValueError(
                f"these values were learned on observations like {_outline(first)}, not"
                f" {_outline(label)}: pass one whole observation, as the environment gives it"
                + ", without the info that reset returns beside it"
                * is_pair
            )

    def _is_unlike_all(self, label: Any, form: Callable[[Any], object]) -> bool:
        """Whether the states seen have one form, and the label another."""
        first = form(self.states[0])
        return form(label) != first and all(form(seen) == first for seen in self.states)

    def _rows(self, states: Labels) -> Floats:
        """A row for each of some states."""
        rows = [self.states.find(state) for state in states]
        padded = np.vstack([self.values, np.full(len(self.actions), self.init)])
        return padded[[-1 if row is None else row for row in rows]]

    def _value(self, state: Any, column: int) -> float:
        return float(self._row(state)[column])

    def _move(self, state: Any, column: int, change: float) -> None:
        if state not in self.states:
            self.values = np.vstack([self.values, self._row(state)])
            self.states = GrowingLabels([*self.states, frozen(state)])
            if self.allowed is not None:
                unknown = np.broadcast_to(self._unknown, len(self.allowed))
                self._unknown = np.append(unknown, True)
                self.allowed = np.vstack([self.allowed, np.ones(len(self.actions), np.bool_)])
        super()._move(state, column, change)

    def _known_mask(self, state: Any) -> list[bool] | None:
        if self.allowed is None or state in self.states:
            return super()._known_mask(state)
        return self._mask_function(state) if self._mask_function else None

    def _title(self) -> str:
        return f"QTable({len(self.states):,} states so far, {len(self.actions):,} actions)"


def _has_fraction(label: Any) -> bool:
    if isinstance(label, tuple):
        return any(map(_has_fraction, label))
    return isinstance(label, float) and not label.is_integer()


def _form(label: Any) -> object:
    """A tuple's length, or a dict's keys. Text of any length has the form of a number."""
    if isinstance(label, dict):
        return label.keys()
    return len(label) if isinstance(label, tuple) else None


def _structure(label: Any) -> object:
    """The keys and lengths at every depth, and where there is text."""
    if isinstance(label, dict):
        return {key: _structure(part) for key, part in label.items()}
    return list(map(_structure, label)) if isinstance(label, tuple) else isinstance(label, str)


def _outline(label: Any) -> str:
    """A label's structure for a message, as in {'image': <7×7×3 numbers>, 'mission': <text>}."""
    if isinstance(label, dict):
        return "{" + ", ".join(f"{key!r}: {_outline(part)}" for key, part in label.items()) + "}"
    if not isinstance(label, tuple):
        kind = "number" if isinstance(label, int | float) else type(label).__name__
        return "<text>" if isinstance(label, str) else f"<{kind}>"
    parts = list(map(_outline, label))
    if len(set(parts)) == 1 and (row := re.fullmatch(r"<(?:(\S+) )?numbers?>", parts[0])):
        return f"<{'×'.join(filter(None, [str(len(parts)), row[1]]))} numbers>"
    return f"({', '.join(parts[:_PARTS_SHOWN])}{', ...' * (len(parts) > _PARTS_SHOWN)})"
