"""A measure of episodes, as a curve over steps.

A mean over the episodes that end in a window would favour the runs with short episodes. So every
run counts at every point: with the latest window in which it ended any, or else with the episode
under way. Within a run, a window weighs as much as its number of episodes, since equal weights
would favour the long episodes, which fill a window alone.
"""

from typing import Any, NamedTuple

import numpy as np

from .._base.checks import Booleans, Floats, Integers

_NEIGHBOURS = 10
"""A window's episodes are counted against those of so many windows on either side."""
_STUCK_FACTOR = 5
"""An episode that never ends is stuck once it is so many times as long as the longest before it."""


class Samples(NamedTuple):
    """Each run's value at each point of a curve."""

    x: Integers
    values: Floats
    weights: Floats | float = 1.0
    unfinished: Booleans | None = None
    """Where a value is that of the episode under way."""


def episodes_by_step(result: Any, curve: str) -> Samples:
    """The curve starts once a quarter of the runs that ever end an episode have done so."""
    x, counts = result.x, result.episode_counts
    started = np.logical_or.accumulate(counts > 0, axis=1)
    last = np.maximum.accumulate(np.where(counts > 0, np.arange(len(x)), 0), axis=1)

    def at_last_ending(values: Any) -> Any:
        return np.where(started, np.take_along_axis(values, last, axis=1), 0)

    reached = np.minimum(x, result.steps[:, None])
    # The copies of an environment that one run steps share its steps and rewards.
    copies = result._setup.copies or 1
    widths, age = np.diff(reached, prepend=0), (reached - at_last_ending(reached)) / copies
    unfinished = ~started
    if (result.env.time_limit or np.inf) >= result.steps.max() / copies:
        # The longest is taken from the later half of the run, since early episodes are often slow.
        final = last[:, -1:]
        later = (final // 2 <= np.arange(len(x))) & (counts > 0)
        longest = np.where(later, result.lengths, 0).max(axis=1, keepdims=True, initial=0)
        unfinished |= (last == final) & (age > _STUCK_FACTOR * longest)
    rewards = np.cumsum(np.nan_to_num(result.reward_rate) * widths, axis=1) / copies
    so_far = {"returns": rewards - at_last_ending(rewards), "lengths": age, "terminated": 0.0}
    values = np.where(unfinished, so_far[curve], at_last_ending(getattr(result, curve)))
    values[widths == 0], unfinished[widths == 0] = np.nan, False

    # An unfinished episode keeps its run's share of the mean, and the other runs divide the rest.
    ended = ~unfinished & (widths > 0)
    weights = _without_ratio_bias(at_last_ending(_relative_counts(counts)) * ended)
    scale = ended.sum(axis=0) / np.where(ended.any(axis=0), weights.sum(axis=0), 1)
    weights = np.where(ended, weights * scale, 1.0)
    drawn = 4 * started.sum(axis=0) >= counts.any(axis=1).sum()
    return Samples(x[drawn], values[:, drawn], weights[:, drawn], unfinished[:, drawn])


def _relative_counts(counts: Integers) -> Floats:
    """Each window's count over the mean of the run's nearest other windows that have episodes.

    Leaving out the window itself keeps that mean independent of its episodes.
    """
    relative = np.ones(counts.shape)
    kernel = np.r_[np.ones(_NEIGHBOURS), 0, np.ones(_NEIGHBOURS)]
    for run, row in enumerate(counts):
        if len(own := row[row > 0]) > 1:
            total, windows = (np.convolve(part, kernel) for part in (own, np.ones(len(own))))
            middle = slice(_NEIGHBOURS, -_NEIGHBOURS)
            relative[run, row > 0] = own * windows[middle] / total[middle]
    return relative


def _without_ratio_bias(weights: Floats) -> Floats:
    """Each column's weights, changed by Tin's correction for a ratio of two means.

    A run's weight also raises the total that divides it. So among a few runs, one with many short
    episodes would get less than its share.
    """
    shares = weights / np.maximum(weights.sum(axis=0), np.finfo(float).tiny)
    runs = np.count_nonzero(weights, axis=0)
    excess = (shares - np.square(shares).sum(axis=0)) * runs / np.maximum(runs - 1, 1)
    corrected: Floats = shares * np.maximum(1 + excess, 0)
    return corrected
