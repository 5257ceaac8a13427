"""Whose values a prediction agent learns from a log that its policy did not make."""

import dataclasses
from typing import Any

import numpy as np

from .._data import Log
from ..agents.setup import Setup

_EVIDENCE = np.log(1e4)
"""A log that the policy did make is taken for another's at most once in 5,000 times."""
_SPLIT_DIMENSIONS = 4


def corrected(setup: Setup, log: Log, log_likelihood: float) -> Any:
    """The agent with the log's own frequencies as its `behavior`, or None if it needs none.

    Without a `behavior`, a prediction agent takes the logged actions for its policy's own.
    """
    agent: Any = setup.agent
    states, width = setup.env.states, len(log.actions)
    if width == 1:
        return None
    cells = _orthants(log) if states is None else log.finite[1]
    counts = np.bincount(cells * width + log.taken, minlength=(cells.max() + 1) * width)
    counts = counts.reshape(-1, width)
    if max(map(_log_evidence, (counts, counts.sum(axis=0)[None]))) < log_likelihood + _EVIDENCE:
        return None
    name = type(agent).__name__
    if states is None or log.groups is not None or isinstance(agent.policy, str):
        raise ValueError(
            f"the log's actions do not follow {name}'s policy, so it would learn another's values:"
            " give behavior=, the policy that made the log. For the values of that policy itself,"
            " give it as policy=, or replay the log with one action in every row"
        )
    behavior = np.zeros((len(states), width))
    behavior[: len(counts)] = counts
    behavior[~behavior.any(axis=1)] = 1
    return dataclasses.replace(agent, behavior=behavior / behavior.sum(axis=1, keepdims=True))


def _orthants(log: Log) -> Any:
    """Cells for continuous states, split at the median of each of the first dimensions."""
    points = log.continuous[0][:, :_SPLIT_DIMENSIONS]
    return (points > np.median(points, axis=0)) @ 2 ** np.arange(points.shape[1], dtype=np.int64)


def _log_evidence(counts: Any) -> float:
    """The log probability of the actions, with a Jeffreys prior on each row's probabilities."""
    from scipy.special import gammaln

    prior = counts.shape[1] / 2
    of_actions = gammaln(counts + 0.5) - gammaln(0.5)
    return float(of_actions.sum() - (gammaln(counts.sum(axis=1) + prior) - gammaln(prior)).sum())
