"""Off-policy evaluation from a log of episodes."""

import dataclasses
import math
from typing import Any

import numpy as np

from .._base import checks, intervals
from .._base.checks import Floats
from .._base.interruptible import run_interruptibly
from .._base.intervals import Range
from ..bandits.estimates import Estimate, Estimates
from ..features import Features
from ..policies import forms
from ..values.linear import checked_features
from . import _fitted, _steps
from ._fitted import Encoding, FittedValues
from ._importance import Weights
from ._steps import Steps


@dataclasses.dataclass(frozen=True, repr=False)
class LogEvaluation(Estimates):
    """What a log of episodes says of a policy's expected discounted return from their starts.

    Attributes:
        weighted: By weighted per-decision importance sampling.
        doubly_robust: The fitted value, corrected by the importance-weighted TD errors. Both are
            None if the log has no probabilities.
        fitted: By fitted Q evaluation.
        episodes: The number of episodes.
        ess: The effective number, sum(weight)² / sum(weight²) over whole episodes, or None.
        unseen: The discounted probability that the policy takes an action that the fit never saw.
        confidence: The level of the intervals.
        blank_rewards: The rows that had no reward, which was imputed from similar rows.
    """

    weighted: Estimate | None
    doubly_robust: Estimate | None
    fitted: Estimate
    episodes: int
    ess: float | None
    unseen: float
    confidence: float
    blank_rewards: int = 0

    def _note(self) -> str:
        note = f"{self.episodes:,} episodes"
        note += " without probabilities" if self.ess is None else f", effectively {self.ess:,.0f}"
        note += f"; {self.blank_rewards:,} blank rewards imputed" * (self.blank_rewards > 0)
        return note + f"; {self.unseen:.1%} of the policy's leave the log" * (self.unseen > 0)


def evaluate_log(
    policy: Any,
    log: Any,
    gamma: float = 0.99,
    *,
    features: Features | None = None,
    reward_range: tuple[float, float] | None = None,
    confidence: float = 0.95,
    **keywords: Any,
) -> LogEvaluation:
    """Estimate a policy's expected discounted return from the episodes of another.

    The first two estimates are those of Thomas and Brunskill (2016), and the third is that of
    Le, Voloshin and Yue (2019) with linear values. An episode that was cut short goes on with its
    fitted value.

    Args:
        policy: In any form that `td.evaluate` takes. Learn it from other episodes than these.
        log: A `td.Log`, or anything that one is made from. Its column "probability" has the
            probability with which each action was chosen; without it only `fitted` is estimated.
        gamma: The discount, in [0, 1].
        features: What the fitted values are linear in. The default is a table for finite states,
            and otherwise normalised RBFs around the log's states.
        reward_range: The lowest and highest reward possible, by default as in the log. Intervals
            use it for what the log cannot show.
        confidence: The level of the intervals.
        keywords: Those of `td.Log`, such as `episode="patient"`, `probability=0.25` or `actions=`.

    Returns:
        The estimates `weighted`, `doubly_robust` and `fitted`, each with `value`, `low`, `high`
        and `se`.

    >>> log = {"action": ["a", "b"] * 50, "reward": [1, 0] * 50}
    >>> value = td.evaluate_log(lambda state: {"a": 0.9, "b": 0.1}, log, probability=0.5)
    >>> round(value.weighted.value, 3)
    0.9
    """
    gamma = checks.number("gamma", gamma, 0, 1)
    confidence = intervals.checked_confidence(confidence)
    features = None if features is None else checked_features(features)
    forms.check_form(policy)
    log = _steps.as_log(log, keywords)
    steps, states = _steps.read(policy, log, features is not None)
    extent = _steps.value_range(steps, gamma, reward_range)

    def work() -> LogEvaluation:
        encodings = _fitted.encodings(steps, states, features)
        found = _evaluation(steps, encodings, gamma, extent, confidence)
        return dataclasses.replace(found, blank_rewards=log._blank_rewards)

    return run_interruptibly(work, 100 * len(steps))


def _evaluation(
    steps: Steps, encodings: list[Encoding], gamma: float, extent: Range, confidence: float
) -> LogEvaluation:
    recorded = steps[steps.times >= 0]
    starts = recorded[recorded.times == 0]
    # The mean return from a logged step, had every episode ended where its record does.
    default = float(_steps.returns_to_go(steps, gamma).mean())
    default = min(max(default, extent.low), extent.high)
    fits = [FittedValues(steps, encoding, gamma, default, extent) for encoding in encodings]
    shares = np.full(len(starts), 1 / len(starts))
    fitted, unseen = _fitted.estimate(fits, starts, shares, confidence)
    if steps.probabilities is None:
        return LogEvaluation(None, None, fitted, len(starts), None, unseen, confidence)

    weights, fit = Weights(recorded, gamma), fits[0]
    cut = weights.unfinished()
    ends, rewards = recorded[cut], recorded.rewards.copy()
    ends = dataclasses.replace(ends, states=ends.next_states, policy=ends.next_policy)
    rewards[cut] += gamma * np.clip(fit.v(ends.states, ends.policy), extent.floor, extent.ceiling)
    returns = _steps.range_of(weights.returns(rewards))
    if returns.high - returns.low > 1e-12 * abs(returns.high):
        returns = Range(max(returns.low, extent.low), min(returns.high, extent.high), *extent[2:])
    else:
        returns = extent

    margins, rest_error = np.zeros(2), 0.0
    if missing := weights.missing(_steps.ruled_out(recorded)):
        margins += missing * (extent.high - extent.low)
    if (share := gamma * weights.shares[cut].sum()) > 1e-9:
        rest = _fitted.estimate(fits, ends, gamma * weights.shares[cut] / share, confidence)[0]
        margins += share * np.array([rest.value - rest.low, rest.high - rest.value])
        rest_error = float(share * np.nan_to_num(rest.se))

    def estimate(values: Floats, terms: Floats) -> Estimate:
        value, low, high, se = weights.estimate(values, terms, returns, confidence)
        low, high = max(low - margins[0], extent.floor), min(high + margins[1], extent.ceiling)
        return Estimate(value, float(min(low, value)), float(max(high, value)), se + rest_error)

    values, errors = _cross_fitted(fit, steps, recorded, cut)
    weighted = estimate(np.zeros(len(starts)), rewards)
    robust = estimate(values, rewards + errors)
    if not weights.weights.any():
        nearest = min(max(fitted.value, robust.low), robust.high)
        weighted = robust._replace(value=nearest, se=math.nan)
    if not robust.low <= fitted.value <= robust.high:
        # The features, or the log's states themselves, miss something that matters.
        low, high = min(fitted.low, robust.low), max(fitted.high, robust.high)
        fitted = fitted._replace(low=low, high=high)
    return LogEvaluation(weighted, robust, fitted, len(starts), weights.ess, unseen, confidence)


def _cross_fitted(fit: FittedValues, steps: Steps, at: Steps, cut: Any) -> tuple[Floats, Floats]:
    """V(s) at the starts, and `gamma · V(s′) − Q(s, a)` at each step, without V(s′) where `cut`.

    Each episode's come from a fit to the other half of them, so that no TD error is too small.
    """
    values, errors = np.zeros((2, len(at)))
    for half in (0, 1):
        rows, others = at.episodes % 2 == half, steps[steps.episodes % 2 != half]
        if not rows.any():
            continue
        other = FittedValues(others, fit.encoding, fit.gamma, fit.default, fit.extent)
        own = at[rows]
        q, later = (np.clip(other.q(s), *fit.extent[:2]) for s in (own.states, own.next_states))
        values[rows] = (q * own.policy).sum(axis=1)
        onward = (later * own.next_policy).sum(axis=1) * ~cut[rows]
        errors[rows] = fit.gamma * onward - q[np.arange(len(own)), own.actions]
    return values[at.times == 0], errors
