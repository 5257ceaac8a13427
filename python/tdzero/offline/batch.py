"""The fixed batch of transitions that `FittedQ` and `LSPI` learn from."""

from typing import Any, TypeVar

import numpy as np

from .. import _core
from .._base import checks
from .._base.checks import Booleans, Floats
from .._data import Log, as_log, coverage, imputation, is_table
from ..agents import QLearning
from ..environment import Environment
from ..envs.resolve import as_environment
from ..features import Bins, Features, Lookup
from ..features.domain import Domain
from ..policies import EpsilonGreedy
from ..training import train
from ..training.transitions import Transitions
from ..values import ActionValues
from . import _linear

_Values = TypeVar("_Values", bound=ActionValues)


class Dataset:
    """Transitions from a log, or from uniformly random play in an environment.

    `here` and `there` are positions in `states` where those are finite, and otherwise points.
    `integers` says whether a log's whole numbers are coordinates, and `env` is where the log was
    recorded, if that is known.
    """

    tried: Booleans | None = None
    """(S, A): the pairs in the data, where inputs are one-hot. A state without any has all."""

    def __init__(
        self,
        log: Log,
        features: Features | None,
        gamma: float,
        *,
        integers: bool,
        env: Environment | None = None,
    ) -> None:
        self.actions, points = log.actions, has_points(log, features, integers=integers)
        known = imputation.outcomes(log, points=points)
        rows = known.rows()
        self.states = None if points else log.finite[0]
        self.here: Any = (log.continuous[0] if points else log.finite[1])[rows]
        if features is not None:
            features = features._on(
                Domain.of_data(self.actions, self.states, self.here, log._model_masks)
            )
        self.features = features
        self.there, self.rewards = known.next_states[rows], known.rewards[rows]
        self.taken = log.taken[rows]
        self.goes_on = ~log.terminated[rows]
        tries = np.bincount(self.taken, minlength=len(self.actions))
        if missing := [self.actions[action] for action in np.flatnonzero(tries == 0)]:
            raise ValueError(f"the data never takes the actions {missing}, so they have no values")
        self.next_allowed = None if known.next_allowed is None else known.next_allowed[rows]
        self._seen_masks, self._mask_function = _masks(log, env, self.states is not None)
        if self.states is None and features is not None:
            features._check_continuous()
            features._points(self.here[:1], "the states")
        if self.states is not None and features is None:
            self._exclude_untried(log, gamma)

    def _exclude_untried(self, log: Log, gamma: float) -> None:
        """One-hot inputs say nothing of a pair that was never tried, so it must not win."""
        self.tried = np.zeros((len(self.states or ()), len(self.actions)), np.bool_)
        self.tried[self.here, self.taken] = True
        idle = np.bincount(self.here, minlength=len(self.tried)) == 0
        if (lost := self.goes_on & idle[self.there]).any():
            reward, steps = coverage.worst_case(log)
            steps = min(steps, 1 / (1 - gamma) if gamma < 1 else len(log))
            self.rewards = self.rewards + gamma * reward * steps * lost
            self.goes_on = self.goes_on & ~lost
        self.tried[idle] = True

    def restricted(self, q: _Values) -> _Values:
        """`q`, with what the data says of each state's allowed actions."""
        seen = self._seen_masks if self.tried is None else self.tried & self._seen_masks
        q._set_seen_masks(seen, self._mask_function)
        return q

    def inputs(self, states: Any, column: int | None = None, *, sparse: bool) -> Any:
        """A row of inputs for each entry of `here` or `there`, maybe `sparse` if that is set.

        `column` is the action's, for features that depend on it.
        """
        features = self.features
        if features is None and self.states is not None:
            one_hot = _linear.one_hot(states, len(self.states))
            if not sparse:
                size = 8.0 * len(states) * len(self.states)
                _core.ensure_memory(size, "one-hot inputs", "give features")
            return one_hot if sparse else one_hot.toarray()
        if features is None:
            return states
        if self.states is not None:
            states = features._coordinates(self.states).reshape(len(self.states), -1)[states]
        return (features._matrix if sparse else features._dense)(states, column)

    def masked(self, values: Floats) -> Floats:
        """Values at the next states of the rows that go on, with masked actions at −∞."""
        flags: Any = True if self.next_allowed is None else self.next_allowed[self.goes_on]
        if self.tried is not None:
            tried = flags & self.tried[self.there[self.goes_on]]
            flags = np.where(tried.any(axis=1, keepdims=True), tried, flags)
        return np.where(flags, values, -np.inf)


def has_points(log: Log, features: Features | None, *, integers: bool) -> bool:
    """Whether a log's states are points. A user's function gets whole numbers as labels."""
    if features is not None and features._takes_labels:
        is_lookup = any(isinstance(part, Lookup) for part in features._parts)
        return not is_lookup and log._has_points(integers=False)
    return log._has_points(integers=integers)


def spaces_of(log: Log, features: Features) -> tuple[Any, Any, Any]:
    """The `states`, `low` and `high` of a log, for features that take whatever states it has."""
    if not has_points(log, features, integers=False):
        return log.finite[0], None, None
    high = np.full(log.continuous[0].shape[1], np.inf)
    return None, -high, high


def below_tried(values: Floats, tried: Booleans) -> Floats:
    """Values with each untried action's just below the others', so that no mask makes it best."""
    lowest = np.where(tried, values, np.inf).min(axis=-1, keepdims=True)
    return np.where(tried, values, np.nextafter(lowest, -np.inf))


def _masks(log: Log, env: Environment | None, is_finite: bool) -> tuple[Booleans, Any]:
    """The arguments of `ActionValues._set_seen_masks`."""
    function = getattr(env, "_mask_function", None)
    if (listed := log._model_masks) is not None:
        # Any action will do in a terminal state.
        return listed | ~listed.any(axis=1, keepdims=True), None
    here, there = log.allowed
    if here is None or there is None or (here.all() and there[~log.terminated].all()):
        return np.array([True]), None
    if is_finite:
        return _by_state(log), function
    if function is None and not log._has_points(integers=False):
        states, masks = log.finite[0], _by_state(log)
        known = {np.ravel(state).astype(float).tobytes(): i for i, state in enumerate(states)}

        def function(state: Any) -> list[bool] | None:
            row = known.get(checks.floats("state", state).tobytes())
            return None if row is None or not masks[row].any() else masks[row].tolist()

    return np.array([False]), function


def _by_state(log: Log) -> Booleans:
    """Each finite state's mask, or none of the actions if it was never shown or it changed."""
    (states, here, there), (masks, next_masks) = log.finite, log.allowed
    assert masks is not None
    assert next_masks is not None
    arrives = log.complete & ~log.terminated
    arrives[log.unknown_masks] = False
    visited, flags = np.r_[here, there[arrives]], np.r_[masks, next_masks[arrives]]
    found = np.zeros((len(states), len(log.actions)), np.bool_)
    found[visited] = flags
    found[visited[(found[visited] != flags).any(axis=1)]] = False
    return found


def log_of(source: Any, steps: Any, seed: int, **keywords: Any) -> tuple[Log, Environment | None]:
    """A log as it is, or that of uniformly random play; and its environment, if that is known."""
    given = [name for name, value in keywords.items() if value is not None]
    if isinstance(source, Log | Transitions | list) or is_table(source):
        if steps is not None:
            raise TypeError("steps= is for an environment: a log is used whole")
    elif not given:
        source = _random_play(as_environment(source), steps, seed)
    if given and not (isinstance(source, Log | list) or is_table(source)):
        raise TypeError(f"{given[0]}= is for a log: an environment and its record have their own")
    return as_log(source, **keywords), source.env if isinstance(source, Transitions) else None


def _random_play(env: Environment, steps: Any, seed: int) -> Transitions:
    if steps is None:
        raise TypeError("give steps=, the number of random steps to draw from the environment")
    one_cell = None if env.low is None else Bins(np.zeros(len(env.low)), np.ones(len(env.low)), 1)
    agent = QLearning(0.0, policy=EpsilonGreedy(1.0), features=one_cell)
    return train(agent, env, steps=checks.count("steps", steps), seed=seed, record=True).transitions
