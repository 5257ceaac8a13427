"""The transitions of one recorded run."""

import itertools
from typing import Any

import numpy as np

from .._base import extras
from .._base.checks import Booleans, Floats, Integers
from .._base.labels import Labels
from .._base.saved import Saved
from ..environment import Environment
from . import seen

_MASKS = ("allowed", "next_allowed")


class Transitions(Saved):
    """Columns with one entry a step.

    Discrete `actions` are positions in `env.actions`, and continuous ones are the arrays that the
    environment got. Finite `states` are positions in `env.states`, and continuous ones are rows of
    coordinates. `to_pandas` gives labels instead. Where nobody listed the states, this `env` has
    those that the run saw.

    The episodes of several copies follow each other whole, in the order in which they began. One
    that was still under way, unless it comes last, is marked as truncated.
    """

    states: Any
    actions: Any
    rewards: Floats
    next_states: Any
    terminated: Booleans
    truncated: Booleans
    observations: Integers | None = None
    """In a `POMDP`, the position of the observation that followed each step."""
    _allowed: Booleans | None = None
    _next_allowed: Booleans | None = None

    def __init__(self, env: Environment, columns: dict[str, Any] | None) -> None:
        if columns is None:
            raise ValueError("no transitions were kept: pass record=True")
        if "episodes" in columns:
            columns = _by_episode(columns)
        if env._layout is not None:
            env, columns = seen.numbered(env, columns)
        self.env = env
        actions, self.rewards = columns["actions"], columns["rewards"]
        box = env._action_box
        self.actions = actions.reshape(-1, *box.shape) if box else actions.astype(np.int64)
        self.terminated, self.truncated = columns["terminated"], columns["truncated"]
        if "observations" in columns:
            self.observations = columns["observations"]
        for name in ("states", "next_states"):
            column, width = columns[name], env._dimensions
            setattr(self, name, column.reshape(-1, width) if width else column.astype(np.int64))
        if "allowed" in columns and self._model_masks is None:
            self._allowed, self._next_allowed = (
                columns[name].reshape(len(self), -1) for name in _MASKS
            )

    def __len__(self) -> int:
        return len(self.rewards)

    @property
    def allowed(self) -> Booleans | None:
        """(steps, actions): what each step's state allowed, or None if there are no masks."""
        masks = self._model_masks
        return self._allowed if masks is None else masks.take(self.states, axis=0)

    @property
    def next_allowed(self) -> Booleans | None:
        """The same for each next state. After a termination it means nothing."""
        masks = self._model_masks
        return self._next_allowed if masks is None else masks.take(self.next_states, axis=0)

    @property
    def _model_masks(self) -> Booleans | None:
        """What each state allows, where the environment is a model that masks some action."""
        masks = getattr(self.env, "allowed", None)
        return (
            masks if isinstance(masks, np.ndarray) and not masks[masks.any(axis=1)].all() else None
        )

    def to_pandas(self) -> Any:
        """A DataFrame of state, action, reward, next_state, terminated and truncated, by label.

        Where there are masks it also has allowed and next_allowed, with tuples of actions.
        """
        return extras.require("pandas").DataFrame(self._labelled_columns())

    def _columns(self) -> dict[str, Any]:
        masks = {name: flags for name in _MASKS if (flags := getattr(self, name)) is not None}
        return {
            "state": self.states,
            "action": self.actions,
            "reward": self.rewards,
            "next_state": self.next_states,
            "terminated": self.terminated,
            "truncated": self.truncated,
            **masks,
        }

    def _labelled_columns(self) -> dict[str, Any]:
        states, actions, columns = self.env.states, self.env.actions, self._columns()

        def named(column: Any, labels: Labels | None) -> list[Any]:
            return [tuple(x) if labels is None else labels[x] for x in column.tolist()]

        size = self.env._action_size

        for name in columns.keys() & _MASKS:
            from .._data import lists

            masks, places = lists(name, columns[name])
            listed = [tuple(itertools.compress(actions, mask)) for mask in masks]
            columns[name] = [listed[place] for place in places.tolist()]
        return columns | {
            "state": named(self.states, states),
            "action": named(self.actions.reshape(-1, size), None)
            if size
            else named(self.actions, actions),
            "next_state": named(self.next_states, states),
        }

    def __repr__(self) -> str:
        return f"Transitions({len(self):,} steps)"


def _by_episode(columns: dict[str, Any]) -> dict[str, Any]:
    """Brings together the steps of episodes that took turns."""
    order = np.argsort(columns["episodes"], kind="stable")
    if not len(order):
        return columns
    columns = {name: x.reshape(len(order), -1)[order].ravel() for name, x in columns.items()}
    is_last = np.append(np.diff(columns["episodes"]) > 0, False)
    return columns | {"truncated": columns["truncated"] | (is_last & ~columns["terminated"])}
