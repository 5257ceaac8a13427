"""A model from counts of logged transitions."""

from typing import Any

import numpy as np

from .. import _core
from .._aside import aside
from .._checks import Booleans, Floats
from .._core.model import from_listing
from .._logs import Log
from .mdp import MDP


class EstimatedMDP(MDP):
    """The shares and mean rewards of the transitions in a log.

    A pair that the log never shows is not allowed, and a state with no pair is terminal, so a plan
    is only as good as the log's coverage: look at `unseen` and `counts`.
    """

    counts: Any
    """(S, A): how often each pair was taken."""

    def __init__(self, log: Log, time_limit: int | None) -> None:
        self.counts, listing, self._ends = aside(lambda: _tallied(log), len(log))
        start = aside(lambda: _start(log), len(log))
        states, actions = log.finite[0], log.actions
        self._adopt(from_listing(states, actions, start, listing), states, actions, time_limit)

    @property
    def unseen(self) -> list[tuple[Any, Any]]:
        """The (state, action) pairs that the log never shows, but for states that end episodes."""
        missing = np.argwhere((self.counts == 0) & ~self._ends[:, None])
        return [(self.states[state], self.actions[action]) for state, action in missing.tolist()]

    def __repr__(self) -> str:
        unseen = np.count_nonzero(self.counts[~self._ends] == 0)
        return f"{super().__repr__()[:-1]}, {unseen:,} pairs unseen>"


def _tallied(log: Log) -> tuple[Any, Any, Booleans]:
    """Each pair's count, the model's listing, and the states that only ever end an episode."""
    (states, here, there), width = log.finite, len(log.actions)
    acted_in = np.zeros(len(states), np.bool_)
    acted_in[here] = True
    outcomes = np.empty((len(log), 2), np.int64)
    pairs, arrivals = outcomes.T
    np.add(here * width, log.taken, out=pairs)
    ends = log.terminated if acted_in.all() else log.terminated | ~acted_in[there]
    np.add(2 * there, ends, out=arrivals)
    places, firsts = _core.bandit.number_distinct(outcomes.view(np.uint8).ravel(), 16)
    order = np.lexsort((arrivals[firsts], pairs[firsts]))
    times, paid = (np.bincount(places, weights)[order] for weights in (None, log.rewards))
    pairs, arrivals = outcomes[firsts[order]].T
    counts = np.bincount(pairs, times, len(states) * width).astype(np.int64)
    seen, widths = np.unique(pairs, return_counts=True)
    listing = (
        *(column.astype(np.uint32) for column in (*np.divmod(seen, width), widths)),
        times / counts[pairs],
        (arrivals // 2).astype(np.uint32),
        paid / times,
        arrivals % 2 == 1,
    )
    ended = np.bincount(there[log.terminated], minlength=len(states))
    only_ended = (ended > 0) & (ended == np.bincount(arrivals // 2, times, len(states)))
    return counts.reshape(len(states), width), listing, only_ended & ~acted_in


def _start(log: Log) -> Floats:
    """The share of the episodes that began in each state."""
    states, here, _ = log.finite
    # A last, spare entry takes the -1 of the rows that nothing follows.
    opens = np.ones(len(log) + 1, np.bool_)
    opens[log.following] = False
    openings = here[opens[:-1]]
    shares: Floats = np.bincount(openings, minlength=len(states)) / len(openings)
    return shares
