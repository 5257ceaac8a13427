"""Evaluating a rule that learns, by the replay of Li, Chu, Langford and Wang (2011)."""

import dataclasses
import math
from typing import Any

import numpy as np

from .. import _data
from .._base import intervals
from .._base.checks import Booleans, Floats, Integers
from . import _estimators, _support, _targets, rules
from ._estimators import Pulls
from .estimates import Estimate, Evaluation
from .live import Bandit

_RERUNS = 2, 20
_RERUN_ROWS = 1_000_000
"""Reruns on shuffled rows go through about so many in all, within the limits of `_RERUNS`."""


def evaluation(
    rule: Any,
    count: int,
    arms: Integers,
    contexts: Floats | None,
    offered: Booleans | None,
    pulls: Pulls,
) -> Evaluation:
    """The mean reward of a fresh bandit that sees only the rows where it agrees with the log."""
    rewards, probabilities, extent, confidence, seed = pulls
    if probabilities is None:
        raise ValueError(
            "replay needs the logged probabilities: if every arm was equally likely, give"
            f" probability=1/{count}"
        )
    if not rules.is_linear(rule):
        contexts = None
    elif contexts is None:
        raise ValueError(f"{rule!r} needs the contexts: give context=")
    rng, rows, smallest = np.random.default_rng(seed), len(arms), probabilities.min()
    offers, offer_of = ([], None) if offered is None else _targets.distinct_offers(offered)
    is_uniform = smallest == probabilities.max()
    width = None if contexts is None else contexts.shape[1]

    def replay(order: Integers) -> Integers:
        # Rejection sampling makes the logged arms uniform, as unbiased replay requires.
        own = order if is_uniform else order[rng.random(rows) * probabilities[order] < smallest]
        bandit = Bandit(count, rule, features=width, seed=int(rng.integers(2**63)))
        features = None if contexts is None else contexts.take(own, axis=0)
        places = own[:0] if offer_of is None else offer_of[own]
        with _data.renumbering(own):
            kept: Integers = own[bandit._replay(arms[own], rewards[own], features, offers, places)]
        return kept

    weights = np.zeros(rows)
    weights[replay(np.arange(rows, dtype=np.int64))] = 1 / smallest
    support = _support.of_log(arms, probabilities, np.zeros(rows), offered, count)
    whole = _estimators.evaluation(weights, None, support, pulls)
    assert whole.replay is not None
    value, low, high, se = whole.replay

    # Runs of a rule can differ by far more than the noise within one, as when it settles on
    # a poor arm. Only other runs show that.
    reruns = np.clip(_RERUN_ROWS // rows, *_RERUNS) if whole.replayed else 0
    others = (replay(rng.permutation(rows).astype(np.int64, copy=False)) for _ in range(reruns))
    means = np.array([value] + [rewards[kept].mean() for kept in others if len(kept)])
    if len(means) > 1:
        within, between = np.nan_to_num(se), means.std(ddof=1)
        errors = np.array([max(within, between), math.hypot(within, between / len(means) ** 0.5)])
        centres, steps = np.array([value, means.mean()]), whole.replayed
        ends = intervals.interval(centres, errors, steps, 1 / (steps + 1), extent, confidence)
        low, high = min(low, float(ends[0].min())), max(high, float(ends[1].max()))
        se = float(errors[0]) or math.nan
    if not np.bincount(arms, minlength=count).all():
        # Had an arm that is never logged paid well, the rule would have come to choose no other.
        low, high = extent.floor, extent.ceiling
    return dataclasses.replace(whole, replay=Estimate(value, low, high, se), ips=None, snips=None)
