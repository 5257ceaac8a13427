"""A model from counts of logged transitions."""

from typing import Any

import numpy as np

from .. import _core
from .._aside import aside
from .._core.model import from_listing
from .._labels import Labels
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
        states, here, there = aside(lambda: log.finite, len(log))
        actions = log.actions
        pairs = here * len(actions) + log.taken
        self.counts = np.bincount(pairs, minlength=len(states) * len(actions)).reshape(
            len(states), -1
        )
        acted_in = self.counts.any(axis=1)
        arrivals = 2 * there + (log.terminated | ~acted_in[there])
        outcomes = np.column_stack([pairs, arrivals]).view(np.uint8).ravel()
        places, firsts = aside(lambda: _core.bandit.number_distinct(outcomes, 16), len(log))
        order = aside(lambda: np.lexsort((arrivals[firsts], pairs[firsts])), len(firsts))
        times, paid = (np.bincount(places, weights)[order] for weights in (None, log.rewards))
        pairs, arrivals = pairs[firsts[order]], arrivals[firsts[order]]
        seen, widths = np.unique(pairs, return_counts=True)
        listing = (
            *(column.astype(np.uint32) for column in (*np.divmod(seen, len(actions)), widths)),
            times / self.counts.ravel()[pairs],
            (arrivals // 2).astype(np.uint32),
            paid / times,
            arrivals % 2 == 1,
        )
        # A last, spare entry takes the -1 of the rows that nothing follows.
        opens = np.ones(len(log) + 1, np.bool_)
        opens[aside(lambda: log.following, len(log))] = False
        openings = here[opens[:-1]]
        start = np.bincount(openings, minlength=len(states)) / len(openings)
        self._ends = _only_ended_in(states, there, log.terminated) & ~acted_in
        self._adopt(from_listing(states, actions, start, listing), states, actions, time_limit)

    @property
    def unseen(self) -> list[tuple[Any, Any]]:
        """The (state, action) pairs that the log never shows, but for states that end episodes."""
        missing = np.argwhere((self.counts == 0) & ~self._ends[:, None])
        return [(self.states[state], self.actions[action]) for state, action in missing.tolist()]

    def __repr__(self) -> str:
        unseen = np.count_nonzero(self.counts[~self._ends] == 0)
        return f"{super().__repr__()[:-1]}, {unseen:,} pairs unseen>"


def _only_ended_in(states: Labels, there: Any, terminated: Any) -> Any:
    ended = np.bincount(there[terminated], minlength=len(states))
    return (ended > 0) & (ended == np.bincount(there, minlength=len(states)))
