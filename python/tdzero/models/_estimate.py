"""A model from counts of logged transitions."""

from typing import Any

import numpy as np

from .. import _core
from .._base.checks import Booleans, Floats, Integers
from .._base.former import former_names
from .._base.interruptible import run_interruptibly
from .._base.labels import Labels
from .._core.models import Model, from_listing
from .._data import Log, coverage, imputation
from .._data.columns import numbered
from .._data.shrinkage import Counts, shrunk


def estimate(log: Log) -> tuple[Model, Labels, Labels, dict[str, Any]]:
    """The model, its states and actions, and the attributes that an `EstimatedMDP` adds."""
    attributes, start, listing = run_interruptibly(lambda: _estimated(log), len(log))
    states, actions = log.finite[0], log.actions
    return from_listing(states, actions, start, listing), states, actions, attributes


def _estimated(log: Log) -> tuple[dict[str, Any], Floats, Any]:
    """The attributes of the model, its start, and its listing."""
    size, width = len(log.finite[0]), len(log.actions)
    _core.ensure_memory(16.0 * size * width, "the counts of these pairs", "use fewer states")
    if 2 * size * size * width > np.iinfo(np.int64).max:
        raise ValueError(f"{size:,} states and {width:,} actions are too many: use fewer states")
    counts, starts = _counted(log), coverage.start_counts(log)
    start = starts / starts.sum()
    found = shrunk(counts)
    visits = np.zeros((size, width), np.int64)
    visits.ravel()[counts.seen] = counts.visits
    reached = np.zeros((size, 2), np.bool_)
    reached.ravel()[counts.outcomes] = True
    idle = ~visits.any(axis=1)
    ends = idle & reached[:, 1] & ~reached[:, 0] & (start == 0)
    columns = [found.pairs, found.outcomes, found.probabilities, found.rewards]
    if (unknown := idle & ~ends).any():
        more = _worst_outcomes(log, unknown, start)
        columns = [np.concatenate(parts) for parts in zip(columns, more, strict=True)]
    pairs, outcomes, probabilities, rewards = columns
    firsts = np.flatnonzero(np.r_[True, pairs[1:] != pairs[:-1]])
    by_pair = (*np.divmod(pairs[firsts], width), np.diff(firsts, append=len(pairs)))
    listing = (
        *(column.astype(np.uint32) for column in by_pair),
        probabilities,
        (outcomes // 2).astype(np.uint32),
        rewards,
        outcomes % 2 == 1,
    )
    weights = {name: getattr(found, name) for name in ("transition_weight", "reward_weight")}
    blanks = {"blank_rewards": count} if (count := log._blank_rewards) else {}
    return {"counts": visits, "_ends": ends, **weights, **blanks}, start, listing


def _counted(log: Log) -> Counts:
    known = imputation.outcomes(log, points=False)
    rows = known.rows()
    states, rewards = len(log.finite[0]), known.rewards[rows]
    # One number for each pair and outcome, built in place since a log may be long.
    keys = log.finite[1][rows] * len(log.actions)
    keys += log.taken[rows]
    keys *= states
    keys += known.next_states[rows]
    keys *= 2
    keys += log.terminated[rows]
    places, firsts = numbered(keys)
    times, means = np.bincount(places).astype(np.float64), rewards[firsts]
    squares = np.zeros(len(firsts))
    # Measured from the first, equal rewards have a variance of exactly 0.
    if (rewards != means.take(places)).any():
        deviations = rewards - means.take(places)
        shifts = np.bincount(places, deviations) / times
        squares += np.bincount(places, (deviations - shifts.take(places)) ** 2)
        means += shifts
    pairs, outcomes = np.divmod(keys[firsts], 2 * states)
    order = np.lexsort((outcomes, pairs))
    columns: Any = pairs, outcomes, times, means, squares
    return Counts(len(log.actions), *(column[order] for column in columns))


def _worst_outcomes(log: Log, unknown: Booleans, start: Floats) -> list[Any]:
    """The outcomes of the states in which the log never acts, with a block for each pair.

    Such a state stays as it is. If its cost does not last for ever, it then starts over, so that
    it is never a way out.
    """
    (reward, steps), width = coverage.worst_case(log), len(log.actions)
    allowed = np.repeat(unknown[:, None], width, axis=1)
    if (listed := log._model_masks) is not None:
        allowed &= listed | ~listed.any(axis=1, keepdims=True)
    elif (masks := log.allowed[1]) is not None:
        rows = np.flatnonzero(unknown[log.finite[2]] & log.complete & ~log.terminated)
        allowed[log.finite[2][rows]] = masks[rows]
    pairs: Integers = np.flatnonzero(allowed).astype(np.int64)
    outcomes = np.column_stack([pairs // width, np.full(len(pairs), start.argmax(), np.int64)])
    leaves = 1 / (1 + steps)
    probabilities = np.tile([1 - leaves, leaves], len(pairs))
    return [pairs.repeat(2), 2 * outcomes.ravel(), probabilities, np.full(2 * len(pairs), reward)]


__getattr__ = former_names(__name__)
