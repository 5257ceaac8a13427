"""Off-policy evaluation: the value of one policy from the log of another."""

from typing import Any

import numpy as np

from .. import _data
from .._base import checks, intervals
from .._base.checks import Integers
from .._base.labels import Labels
from .._data.masks import require_taken
from ..policies import Policy
from . import _estimators, _log, _replay, _reward_model, _support, _targets
from ._estimators import Pulls
from .estimates import Evaluation
from .rules import Rule


def evaluate(
    target: Any,
    log: Any = None,
    *,
    arm: Any = "arm",
    reward: Any = "reward",
    probability: Any = "probability",
    context: Any = None,
    among: Any = None,
    arms: Any = None,
    predictions: Any = None,
    reward_range: tuple[float, float] | None = None,
    confidence: float = 0.95,
    level: float | None = None,
    seed: int | None = 0,
) -> Evaluation:
    """Estimate the mean reward that a policy would have earned on the rows of a log.

    Args:
        target: The policy: "uniform", a dict from arm to probability, a `Bandit` as it
            stands now, a function from a context to an arm or to such a dict, a (rows, arms) table
            of probabilities, just the (rows,) probabilities that it gives the logged arms, or the
            arm that it chooses in each row, as an array or the heading of a column. A function is
            given a dict where the features have names, and otherwise an array.
            Or a rule, such as `Thompson()`, which starts afresh and learns from the rows it keeps.
        log: A pandas, polars or Arrow table, a dict of columns, or a list of records from
            `Bandit.decide` with a "reward" added. Each of the next five arguments may also be an
            array, or a Series, which is matched by its index. A repeated "record_id" counts once.
        arm: The column of the arm chosen.
        reward: The column of its reward.
        probability: The column of the probability with which it was chosen, or one number for
            all rows. If the log has none, only `direct` is estimated.
        context: The columns of the features. The default is a column "context" of lists or
            dicts, or the columns that a target `Bandit` names as its features.
        among: A column that lists or masks the arms on offer in each row, by default "among".
        arms: Every arm, in the order of a table's columns. The default is 0, 1, ... for a table,
            and else the arms in the log. A dict or a function may name no others.
        predictions: (rows, arms). Your own model's rewards, fitted on other rows. The default is
            a ridge regression on the context for each arm.
        reward_range: The lowest and highest reward possible. The default is (0, 1) for rewards
            that stay within it and reach 1, and otherwise follows the rewards in the log.
        confidence: How often an interval should hold the true value.
        level: Another name for `confidence`.
        seed: Decides which rows replay keeps, and a rule's draws. The default is fixed, so that
            one log always gives one answer. None draws a seed.

    Returns:
        The estimates `replay`, `ips`, `snips`, `direct` and `doubly_robust`, each with `value`,
        `low`, `high` and `se`, or None where the target or the log does not allow it.

    >>> log = {"arm": ["a", "b"] * 100, "reward": [0, 1, 1, 1] * 50, "probability": 0.5}
    >>> td.bandits.evaluate({"a": 1}, log).snips.value
    0.5
    """
    confidence = intervals.checked_confidence(confidence, level)
    seed, table = checks.seed(seed), _data.Table(log)
    _log.drop_repeats(table, arm)
    with table.row_numbers():
        logged, places = _data.distinct("arm", arm_column := table.get("arm", arm))
        if not (rows := len(places)):
            raise ValueError("the log has no rows")
        rewards = _data.numbers("reward", table.get("reward", reward), rows)
        used = [arm, reward, *_log.headings(context)]
        probabilities = _log.probabilities(table, probability, rows, used)
        extent = _estimators.range_of(rewards, reward_range)
        pulls = Pulls(rewards, probabilities, extent, confidence, seed)
        contexts = _log.contexts(table, context, target, rows)
        features = None if contexts is None else contexts.features
        offers = table.optional("among", among)
        if offers is not None and not (_data.is_column(offers) and len(offers) == rows):
            raise ValueError(f"among must list the arms on offer in each of the {rows:,} rows")
        masks = None if offers is None else _data.Masks("among", offers, "arm")

        if isinstance(target, Policy | Rule):
            if predictions is not None:
                raise ValueError("a rule that learns is evaluated by replay: leave out predictions")
            labels = _targets.listed_arms(arms, logged, masks)
            offered = None if masks is None else masks.flags(labels, None)
            pulled = _positions(labels, logged, places, offered)
            return _replay.evaluation(target, len(labels), pulled, features, offered, pulls)

        target = _by_arm(target, logged) if hasattr(target, "iloc") else target
        target = table.align("target", target)
        if isinstance(target, str) and target != "uniform" and target in table:
            target = _targets.ChosenArms(*_data.distinct("target", table.get("target", target)))
        elif _data.is_column(target) and not _data.is_table(target) and np.ndim(target) == 1:
            known = Labels("arm", logged if arms is None else arms)
            as_floats = isinstance(arm_column[0], float | np.floating)
            if not _targets.are_arms(_data.array("target", target), known, as_floats):
                return _of_logged_arms(target, predictions, places, len(logged), pulls)
            target = _targets.ChosenArms(*_data.distinct("target", target))

        labels, policy, offered = _targets.table(target, arms, logged, contexts, masks, rows)
        pulled = _positions(labels, logged, places, offered)
        if predictions is None:
            model = _reward_model.fitted(features, policy, pulled, rewards)
        else:
            predictions = table.align("predictions", predictions)
            predicted = _targets.predictions(predictions, arms, labels, rows)
            model = _reward_model.from_predictions(predicted, policy, pulled, rewards)

    unseen = 0.0
    if len(labels) > len(logged):
        unseen = float(np.delete(policy.mean(axis=0), list(map(labels.position, logged))).sum())
    if probabilities is None:
        return _estimators.direct_only(model, unseen, pulls)
    weights = _reward_model.of_logged(policy, pulled)
    support = _support.of_log(pulled, probabilities, weights, offered, len(labels))
    weights /= probabilities
    return _estimators.evaluation(weights, model, support._replace(unseen=unseen), pulls)


def _of_logged_arms(
    target: Any, predictions: Any, places: Integers, count: int, pulls: Pulls
) -> Evaluation:
    """For a policy of which only the probabilities of the logged arms are known."""
    if predictions is not None or pulls.probabilities is None:
        what = "a log without probabilities needs" if predictions is None else "predictions need"
        raise ValueError(f"{what} the target's probability of every arm: give a table")
    wanted = _data.numbers("target", target, len(places))
    fine = (wanted >= 0) & (wanted <= 1)
    _data.require_rows("the target's probability", wanted, fine, "in [0, 1]")
    support = _support.of_log(places, pulls.probabilities, wanted, None, count)
    return _estimators.evaluation(wanted / pulls.probabilities, None, support, pulls)


def _by_arm(target: Any, logged: list[Any]) -> Any:
    """A Series whose index is the arms, such as `value_counts(normalize=True)`, as a dict."""
    is_by_arm = target.ndim == 1 and len(target) <= len(logged) and set(target.index) <= set(logged)
    return target.to_dict() if is_by_arm and abs(target.sum() - 1) < 1e-4 else target


def _positions(labels: Labels, logged: list[Any], places: Integers, offered: Any) -> Integers:
    """Each row's arm as a position in `labels`."""
    pulled: Integers = np.array([labels.position(arm) for arm in logged], np.int64)[places]
    if offered is not None:
        require_taken("among", offered, pulled, labels)
    return pulled
