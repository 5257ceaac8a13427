"""The model behind the direct and doubly robust estimates."""

from typing import NamedTuple

import numpy as np

from .._aside import aside
from .._checks import Floats, Integers

_INTERCEPT_PENALTY = 1e-6
"""The intercept is all but free, and falls back on the mean of all rewards."""


class Modelled(NamedTuple):
    """For each row of a log."""

    expected: Floats
    """The reward predicted under the policy."""
    error: Floats
    """The logged reward minus its prediction, by a fit that did not see the row."""
    expected_unseen: Floats
    """`expected`, by that same fit."""
    influence: Floats
    """The row's part in the error of the mean of `expected`, through the fit."""


def given(predictions: Floats, target: Floats, arms: Integers, rewards: Floats) -> Modelled:
    expected = (predictions * target).sum(axis=1)
    error = rewards - predictions[np.arange(len(arms)), arms]
    return Modelled(expected, error, expected, np.zeros(len(arms)))


def fitted(contexts: Floats | None, target: Floats, arms: Integers, rewards: Floats) -> Modelled:
    """A ridge regression for each arm, on an intercept and the standardised features.

    Leaving one row out of such a fit has a closed form, so no rows are split off at random.
    """
    if contexts is None:
        return aside(lambda: _averaged(target, arms, rewards), len(arms))
    return aside(lambda: _regressed(contexts, target, arms, rewards), contexts.size)


def _averaged(target: Floats, arms: Integers, rewards: Floats) -> Modelled:
    """With an intercept alone, each fit is a mean, and no rows need gathering."""
    rows, centre, count = len(arms), rewards.mean(), target.shape[1]
    shares, error = 1 / (np.bincount(arms, minlength=count) + _INTERCEPT_PENALTY), rewards - centre
    means = np.bincount(arms, error, count) * shares
    error -= means[arms]
    error /= (1 - shares)[arms]
    own = (target * shares)[np.arange(rows) if len(target) > 1 else 0, arms]
    expected = np.broadcast_to(centre + target @ means, rows)
    influence = (shares * rows * target.mean(axis=0))[arms] * error
    return Modelled(expected, error, expected - own * error, influence)


def _regressed(contexts: Floats, target: Floats, arms: Integers, rewards: Floats) -> Modelled:
    rows, centre = len(arms), rewards.mean()
    design = np.ones((rows, 1 + contexts.shape[1]))
    np.subtract(contexts, contexts.mean(axis=0), out=design[:, 1:])
    varies = np.ptp(contexts, axis=0) > 0
    design[:, 1:] /= np.where(varies, np.maximum(design[:, 1:].std(axis=0), 1e-300), np.inf)
    penalty = np.diag([_INTERCEPT_PENALTY] + [1.0] * contexts.shape[1])
    reach = target.T * design.sum(axis=0) if len(target) == 1 else target.T @ design

    weights = np.zeros(reach.shape)
    error, shift, influence = np.zeros((3, rows))
    order, counts = np.argsort(arms, kind="stable"), np.bincount(arms)
    for arm, own in enumerate(np.split(order, counts.cumsum()[:-1])):
        x, y = design[own], rewards[own] - centre
        solved = np.linalg.solve(x.T @ x + penalty, x.T).T
        weights[arm] = y @ solved
        residual = y - x @ weights[arm]
        error[own] = residual / (1 - np.einsum("ij,ij->i", solved, x))
        shift[own] = (residual - error[own]) * target[own if len(target) > 1 else 0, arm]
        influence[own] = solved @ reach[arm] * error[own]
    expected = centre + (design * (target @ weights)).sum(axis=1)
    return Modelled(expected, error, expected + shift, influence)
