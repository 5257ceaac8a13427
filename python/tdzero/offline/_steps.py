"""A log's transitions, beside what the evaluated policy would have done in their states."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from .. import _data
from .._base import intervals
from .._base.checks import Booleans, Floats, Integers
from .._base.intervals import Range
from .._base.labels import Labels
from .._data import coverage, imputation
from ..environment import Environment
from ..policies import ValuePolicy, reading
from ..policies.planned import PlannedPolicy

_FEW_EPISODES = 10
"""Fewer than this say too little of the rewards to put limits on a value."""


@dataclass(frozen=True)
class Steps:
    """Columns with an entry for each transition, episode by episode and in order."""

    states: Any
    """Positions of finite states, or rows of coordinates."""
    actions: Integers
    rewards: Floats
    next_states: Any
    terminated: Booleans
    policy: Floats
    """A row of the policy's probabilities."""
    next_policy: Floats
    """The same in the next state, and zeros after a termination."""
    probabilities: Floats | None
    """The logger's, of the action taken."""
    episodes: Integers
    """The episode's number."""
    times: Integers
    """Steps since the episode's start, or −1 after a gap in its record."""
    variance_factor: float
    """How much imputed outcomes raise the variance of an estimate."""

    def __len__(self) -> int:
        return len(self.rewards)

    def __getitem__(self, rows: Any) -> Self:
        return replace(self, **{k: c[rows] for k, c in vars(self).items() if np.ndim(c)})

    @property
    def target_probabilities(self) -> Floats:
        """The policy's probability of the action taken."""
        return self.policy[np.arange(len(self)), self.actions]


def as_log(data: Any, keywords: dict[str, Any]) -> _data.Log:
    """Only evaluation reads probabilities, so only it minds a column that looks like them."""
    log = _data.as_log(data, **keywords)
    if "probability" not in keywords and log.probabilities is None and _data.is_table(data):
        names = (x for name in keywords.values() for x in (name if type(name) is list else [name]))
        used = [name for name in names if isinstance(name, str)]
        _data.Table(data).refuse_lookalike("probability", "evaluate_log(policy, log", used)
    return log


def read(policy: Any, log: _data.Log, has_features: bool) -> tuple[Steps, Labels | None]:
    """The steps whose outcome is known or imputed, and the labels of finite states."""
    spaces = Environment()
    spaces.actions = _actions(policy, log.actions)
    points = log._has_points(integers=has_features)
    states: Any = log.continuous[0] if points else log.finite[1]
    if not points:
        spaces.states = log.finite[0]
        policy = _for_every_state(policy, log)
    if coverage.is_shuffled(log, points=points):
        raise ValueError(
            f"the next state of row {log.rows[log._jumps[0]]}, like many others, is not the state"
            " of the row after it, so the log does not show where episodes start: put the rows in"
            " order, or give it the columns 'episode' and 'step'. Mark a row after which the"
            " record stops as truncated"
        )
    known = imputation.outcomes(log, points=points)
    next_states, following = known.next_states, log.following
    if known.imputed is not None:
        following = np.where(known.imputed, -1, following)
    columns = np.array([spaces.actions.position(action) for action in log.actions])

    def ask(at: Any, allowed: Booleans | None, rows: Any) -> Floats:
        flags = None
        if allowed is not None:
            flags = np.zeros((len(rows), len(spaces.actions)), np.bool_)
            flags[:, columns] = allowed[rows]
        try:
            return reading.probabilities(policy, spaces, at[rows], flags)
        except ValueError as error:
            if "unknown action" in str(error):
                error.add_note("If the log never takes that action, list them all in actions=.")
            raise

    order = log.order
    complete, opens = known.usable[order], log.starts[order]
    # Importance sampling follows an episode no further than its first imputed outcome.
    linked = np.append(False, (log.following[order[:-1]] == order[1:]) & log.complete[order[:-1]])
    firsts = np.maximum.accumulate(np.where(opens | ~linked, np.arange(len(order)), 0))
    gaps = np.cumsum(~complete)
    unbroken = opens[firsts] & (gaps == (gaps - ~complete)[firsts])
    if not unbroken.any():
        raise ValueError(
            "no episode of the log starts with a step that has a reward and an outcome"
        )
    times = np.where(unbroken, np.arange(len(order)) - firsts, -1)

    here = ask(states, log.allowed[0], np.arange(len(log)))
    there = here[following] * ~log.terminated[:, None]
    if len(rows := np.flatnonzero((following < 0) & ~log.terminated & known.usable)):
        there[rows] = ask(next_states, known.next_allowed, rows)
    taken, blank = columns[log.taken], np.zeros(len(log), np.int64)
    logged = states, taken, known.rewards, next_states, log.terminated
    steps = Steps(*logged, here, there, log.probabilities, blank, blank, known.variance_factor)
    return replace(steps[order], episodes=np.cumsum(opens), times=times)[complete], spaces.states


def _actions(policy: Any, logged: Labels) -> Labels:
    """The log's, with any others that the policy has values for."""
    if not isinstance(policy, ValuePolicy):
        return logged
    own = policy.mdp.actions if isinstance(policy, PlannedPolicy) else policy.q.actions
    if not any(action in own for action in logged):
        raise ValueError(f"the policy's actions are {own!r}, but the log's are {logged!r}")
    return Labels("action", dict.fromkeys([*own, *logged]))


def _for_every_state(policy: Any, log: _data.Log) -> Any:
    """A table of a policy, with a filler row for each state that only ends episodes and has none.

    A list or array goes by position, which labels found in a log give only if they are 0, 1, ...
    """
    is_indexed = hasattr(policy, "iloc")
    if not (is_indexed or isinstance(policy, list | tuple | np.ndarray)):
        return policy
    states, here, there = log.finite
    live = [states[i] for i in np.union1d(here, there[~log.terminated]).tolist()]
    if is_indexed:
        own = list(policy.index)
    elif log.given_states is not None:
        own = list(states[: len(policy)])
    elif states == range(len(policy)):
        return policy
    elif set(live) <= set(own := list(range(len(policy)))) <= set(states):
        return _rows_for(states, own, policy)
    else:
        raise ValueError(
            f"the policy has {len(policy):,} rows and the log the states {states!r}: give"
            " states=, to say which state each row is for"
        )
    lacks_only_ends = set(live) <= set(own) < set(states) and len(set(own)) == len(own)
    return _rows_for(states, own, policy) if lacks_only_ends else policy


def _rows_for(states: Labels, own: list[Any], policy: Any) -> Any:
    positions = {state: row for row, state in enumerate(own)}
    rows = [positions.get(state, 0) for state in states]
    if hasattr(policy, "iloc"):
        return policy.iloc[rows].set_axis(list(states))
    return policy[rows] if isinstance(policy, np.ndarray) else [policy[row] for row in rows]


def returns_to_go(steps: Steps, gamma: float) -> Floats:
    """Each step's discounted rewards to the end of its episode's record."""
    returns = steps.rewards.copy()
    factors = gamma * np.append(steps.episodes[1:] == steps.episodes[:-1], False)
    # Each pass doubles the number of rewards that every sum holds.
    for length in 2 ** np.arange(len(steps).bit_length()):
        if not factors.any():
            break
        returns[:-length] += factors[:-length] * returns[length:]
        factors[:-length] *= factors[length:].copy()
    return returns


def ruled_out(steps: Steps) -> Floats:
    """Each step's probability, under the policy, of actions that the logger could not take."""
    assert steps.probabilities is not None
    found = np.where(steps.probabilities == 1, 1 - steps.target_probabilities, 0)
    if steps.states.ndim == 1:
        smallest = np.full((steps.states.max() + 1, steps.policy.shape[1]), np.inf)
        np.minimum.at(smallest, (steps.states, steps.actions), steps.probabilities)
        never = np.isinf(smallest)
        never &= np.where(never, 0, smallest).sum(axis=1, keepdims=True) > 1 - 1e-3
        found = np.maximum(found, (steps.policy * never[steps.states]).sum(axis=1))
    return found


def value_range(steps: Steps, gamma: float, reward_range: Any) -> Range:
    """The lowest and highest return of any sequence of rewards like the log's.

    Rewards that end an episode are taken apart from the others, since they come only once.
    """
    rewards = steps.rewards
    lowest, highest = rewards.min(), rewards.max()
    if reward_range is not None:
        ongoing = final = intervals.stated_range(reward_range, lowest, highest)
    elif lowest == highest == 0:
        return Range(-math.inf, math.inf)
    else:
        limits = intervals.known_limits(lowest, highest)
        final, ongoing = (
            _reward_range(rewards[own] if own.any() else rewards, limits)
            for own in (steps.terminated, ~steps.terminated)
        )
    horizon = 1.0 if steps.terminated.all() else 1 / (1 - gamma) if gamma < 1 else math.inf
    low = float(min(final.low, ongoing.low and ongoing.low * horizon))
    high = float(max(final.high, ongoing.high and ongoing.high * horizon))
    if low == high:
        # Single steps that all paid the same show nothing of how far another could differ.
        low, high = intervals.known_limits(low, high)
    is_known = reward_range is not None or np.count_nonzero(steps.times == 0) >= _FEW_EPISODES
    return Range(low, high, low, high) if is_known and low < high else Range(low, high)


def _reward_range(rewards: Floats, limits: tuple[float, float]) -> Range:
    seen = range_of(rewards)
    return Range(max(seen.low, limits[0]), min(seen.high, limits[1]))


def range_of(sample: Floats) -> Range:
    """The range that the intervals assume for an unseen draw like those of the sample."""
    moments = sample.mean(), sample.var() * len(sample)
    return intervals.sample_range(sample.min(), sample.max(), *moments, (-math.inf, math.inf))
