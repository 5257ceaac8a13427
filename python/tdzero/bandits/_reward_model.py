"""The model behind the direct and doubly robust estimates."""

from typing import Any, NamedTuple

import numpy as np

from .._base.checks import Floats, Integers
from .._base.interruptible import run_interruptibly

_INTERCEPT_PENALTY = 1e-6
"""The intercept is all but free, and falls back on the mean of all rewards."""


class RowPredictions(NamedTuple):
    """For each row of a log."""

    expected: Floats
    """The reward predicted under the policy."""
    error: Floats
    """The logged reward minus its prediction, by a fit that did not see the row."""
    expected_held_out: Floats
    """`expected`, by that same fit."""
    influence: Floats
    """The row's part in the error of the mean of `expected`, through the fit."""


def of_logged(table: Floats, arms: Integers) -> Floats:
    """Each row's entry for its arm, from a table that has a row for each, or one for all."""
    entries: Floats = table[np.arange(len(arms)), arms] if len(table) > 1 else table[0][arms]
    return entries


class RewardModel(NamedTuple):
    keywords: dict[str, Any]
    """The model as the engine's `estimate_value` takes it."""
    leverage: float
    """The largest weight that one logged reward has in the direct estimate."""


def from_predictions(
    predictions: Floats, target: Floats, arms: Integers, rewards: Floats
) -> RewardModel:
    """The user's model."""
    expected = (predictions * target).sum(axis=1)
    error = rewards - of_logged(predictions, arms)
    modelled = RowPredictions(expected, error, expected, np.zeros(len(arms)))
    return RewardModel({"columns": modelled}, 0.0)


def fitted(contexts: Floats | None, target: Floats, arms: Integers, rewards: Floats) -> RewardModel:
    """A ridge regression for each arm, on an intercept and the standardised features.

    Leaving one row out of such a fit has a closed form, so no rows are split off at random.
    """
    if contexts is not None:
        return run_interruptibly(lambda: _regressed(contexts, target, arms, rewards), contexts.size)
    pulls = np.bincount(arms, minlength=target.shape[1])
    leverage = (target.mean(axis=0) / np.where(pulls, pulls + _INTERCEPT_PENALTY, np.inf)).max()
    averaged = np.ascontiguousarray(target), arms, _INTERCEPT_PENALTY
    return RewardModel({"averaged": averaged}, float(leverage))


def _regressed(contexts: Floats, target: Floats, arms: Integers, rewards: Floats) -> RewardModel:
    rows, centre = len(arms), rewards.mean()
    design = np.zeros((rows, 1 + contexts.shape[1]))
    # Measured from the first row, a feature that never varies is exactly 0.
    np.subtract(contexts, contexts[0], out=design[:, 1:])
    design -= np.einsum("ij->j", design) / rows
    spread = np.sqrt(np.einsum("ij,ij->j", design, design) / rows)
    design /= np.where(spread > 0, spread, np.inf)
    design[:, 0] = 1
    penalty = np.diag([_INTERCEPT_PENALTY] + [1.0] * contexts.shape[1])
    reach = target.T * np.einsum("ij->j", design) if len(target) == 1 else target.T @ design

    weights = np.zeros(reach.shape)
    error, shift, leverage = np.zeros((3, rows))
    # NumPy sorts small integers by radix, many times as fast.
    order = np.argsort(arms.astype(np.min_scalar_type(target.shape[1])), kind="stable")
    counts = np.bincount(arms)
    for arm, own in enumerate(np.split(order, counts.cumsum()[:-1])):
        x, y = design.take(own, axis=0), rewards[own] - centre
        solved = x @ np.linalg.solve(x.T @ x + penalty, np.eye(len(penalty)))
        weights[arm] = y @ solved
        residual = y - x @ weights[arm]
        error[own] = residual / (1 - np.einsum("ij,ij->i", solved, x))
        shift[own] = (residual - error[own]) * target[own if len(target) > 1 else 0, arm]
        leverage[own] = solved @ reach[arm]
    expected = centre + np.einsum("ij,ij->i", design, target @ weights)
    modelled = RowPredictions(expected, error, expected + shift, leverage * error)
    return RewardModel({"columns": modelled}, float(abs(leverage).max() / rows))
