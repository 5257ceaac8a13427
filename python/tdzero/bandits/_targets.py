"""The target policy, as a table of probabilities."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _core, _data
from .._base import checks
from .._base.checks import Booleans, Floats, Integers
from .._base.labels import Labels, plain
from ._log import LogContexts
from .live import Bandit

_DRAWS = 20_000_000
"""About how many scores are drawn in all, for a bandit whose probabilities have no formula."""


class ChosenArms(NamedTuple):
    """A target that chooses one arm in each row: the distinct arms, and each row's place."""

    arms: list[Any]
    places: Integers


def are_arms(column: Any, known: Labels, logged_as_floats: bool) -> bool:
    """Whether a flat target holds each row's arm, rather than the logged arm's probability."""
    first = plain(column[0]) if len(column) else None
    if first not in known:
        return isinstance(first, str) and _data.columns.number(first) is None
    held = _data.distinct("target", column)[0]
    if not all(isinstance(x, int | float) and 0 <= x <= 1 for x in held):
        return True
    # Flags mark where the policy agrees with the log, unless they could stand for every arm.
    are_matches = isinstance(first, bool) and not set(known) <= {0, 1}
    are_floats = any(isinstance(x, float) for x in column.tolist())
    if are_matches or (are_floats and not logged_as_floats) or not all(x in known for x in held):
        return False
    raise ValueError(
        f"target holds only {sorted(held)[:5]}, which could be the arm of each row or the"
        " probability of its logged arm. For arms, put them in a column of the log and pass its"
        ' heading, as in evaluate("chosen", log). For probabilities, pass '
        + ("a table with a column for each arm" if logged_as_floats else "them as floats")
    )


def listed_arms(stated: Any, logged: list[Any], among: _data.Masks | None) -> Labels:
    """The arms that the user gave, or else those that the log chose or offered."""
    if stated is not None:
        return Labels("arm", stated)
    _data.require_one_spelling("arm", logged)
    return Labels("arm", logged if among is None else among.actions(logged))


def table(
    target: Any,
    arms: Any,
    logged: list[Any],
    contexts: LogContexts | None,
    among: _data.Masks | None,
    rows: int,
) -> tuple[Labels, Floats, Booleans | None]:
    """Every arm, the policy's probabilities (one row for all, or one for each), and the offers."""
    if isinstance(target, ChosenArms):
        if len(target.places) != rows:
            raise ValueError(f"target must have an arm for each of the {rows:,} rows")
        labels = listed_arms(arms, logged, among)
        _ensure_memory(rows, labels)
        found = _of_answers(target.arms, labels, arms is not None)[target.places]
    elif isinstance(target, str | Mapping | Bandit) or callable(target):
        labels = listed_arms(arms, logged, among)
        if isinstance(target, Bandit):
            labels = _joined(labels, [*logged, *target.arms])
            offered = None if among is None else among.flags(labels, None)
            return labels, _of_bandit(target, labels, contexts, offered), offered
        found = _of_answers(_answers(target, labels, contexts), labels, arms is not None)
    else:
        labels, found = _of_array("target", target, arms, rows)
    _data.require_rows("the target's probability", found, (found >= 0) & (found <= 1), "in [0, 1]")
    sums = found.sum(axis=1)
    _data.require_rows("the sum of the target's probabilities", sums, abs(sums - 1) < 1e-4, "1")
    offered = None if among is None else among.flags(labels, None)
    if offered is not None:
        _ensure_memory(rows, labels)
        found = found * offered
        sums = found.sum(axis=1)
        name = "the target's probability of the arms on offer"
        _data.require_rows(name, sums, sums > 0, "above 0")
    return labels, found / sums[:, None], offered


def predictions(value: Any, arms: Any, labels: Labels, rows: int) -> Floats:
    if arms is None and not _data.is_table(value) and labels != range(len(labels)):
        if set(labels) != set(range(len(labels))):
            raise ValueError("give arms=, to say which arm each column of predictions is for")
        arms = len(labels)
    own, found = _of_array("predictions", value, labels if arms is None else arms, rows)
    if missing := [arm for arm in labels if arm not in own]:
        raise ValueError(f"predictions has no column for the arm {missing[0]!r}")
    found = found[:, [own.position(arm) for arm in labels]]
    _data.require_rows("a prediction", found, abs(found) <= 1e100, "finite")
    return found


def distinct_offers(offered: Booleans) -> tuple[list[list[int]], Integers]:
    """Each set of arms that was on offer, as positions, and each row's place among the sets."""
    masks, places = _data.distinct("among", offered)
    return [np.flatnonzero(mask).tolist() for mask in masks], places


def _answers(target: Any, labels: Labels, contexts: LogContexts | None) -> list[Any]:
    """What the policy says in every row, or else in each."""
    if isinstance(target, str):
        if target != "uniform":
            raise ValueError(
                f'target must be "uniform", or {{{target!r}: 1}} for that one arm, or the heading'
                " of a column of arms"
            )
        return [dict.fromkeys(labels, 1 / len(labels))]
    if isinstance(target, Mapping):
        return [target]
    if contexts is None:
        raise ValueError("a function as target needs the contexts: give context=")
    answers = []
    for context in contexts.for_function():
        try:
            answers.append(target(context))
        except Exception as error:
            note = f"The target raised this when given the context {context!r}."
            hint = " For a dict, name the features' columns in context=[...]."
            error.add_note(note if contexts.names else note + hint)
            raise
    return answers


def _of_answers(answers: list[Any], labels: Labels, is_stated: bool) -> Floats:
    """Each answer is an arm, or a dict of probabilities by arm."""
    _ensure_memory(len(answers), labels)
    found = np.zeros((len(answers), len(labels)))
    for row, answer in enumerate(answers):
        for arm, probability in answer.items() if isinstance(answer, Mapping) else [(answer, 1.0)]:
            if not is_stated and arm not in labels:
                # An arm that the log never mentions is more often misspelt than new.
                raise ValueError(
                    f"the target names the arm {plain(arm)!r}, but the log's arms are {labels!r}:"
                    " if two look like one, spell them alike, and otherwise list every arm in arms="
                )
            checked = checks.number(f"the target for {arm!r}", probability, 0, 1)
            found[row, labels.position(arm)] = checked
    return found


def _of_array(name: str, value: Any, arms: Any, rows: int) -> tuple[Labels, Floats]:
    labels = None if arms is None else Labels("arm", arms)
    if _data.is_table(value):
        frame = _data.Table(value, name, keep_blank=True)
        # Most data frames have only text as headings.
        by_text = {str(arm): arm for arm in labels or ()}
        named = {by_text.get(heading, heading): heading for heading in frame.headings}
        if labels is None or set(named) != set(labels):
            labels = Labels("arm", named)
        columns = [_data.numbers(name, frame.column(named[arm], name)) for arm in labels]
        value = np.column_stack(columns)
    found = checks.floats(name, checks.dense(value), finite=False)
    if found.ndim != 2 or len(found) != rows or (labels and len(labels) != found.shape[1]):
        raise ValueError(
            f"{name} must have a row for each of the {rows:,} rows and a column for each arm, "
            f"but its shape is {found.shape}"
        )
    return labels or Labels("arm", found.shape[1]), found


def _of_bandit(
    bandit: Bandit, labels: Labels, contexts: LogContexts | None, offered: Booleans | None
) -> Floats:
    if not bandit._needs_context:
        contexts = None
    elif contexts is None:
        raise ValueError(f"{bandit.rule!r} needs the contexts: give context=")
    offers: Sequence[Sequence[int]] = [range(len(labels))]
    places = np.zeros(1 if contexts is None else len(contexts.features), np.int64)
    if offered is not None:
        offers, places = distinct_offers(offered)
    _ensure_memory(len(places), labels)
    found, arms = np.zeros((len(places), len(labels))), set(bandit.arms)
    # The error of few samples averages out over many rows.
    queries = len(offers) if contexts is None else len(places)
    samples = max(16, min(_DRAWS // (len(arms) * queries), 1_000_000))
    groups = np.split(np.argsort(places, kind="stable"), np.bincount(places).cumsum()[:-1])
    for offer, own in zip(offers, groups, strict=True):
        context: Any = None
        if contexts is not None:
            context = contexts.features[own]
            context = list(map(contexts.by_name, context)) if contexts.categories else context
        among = [labels[place] for place in offer if labels[place] in arms]
        among, probabilities = bandit._rows(context, among, samples)
        found[own[:, None], [labels.position(arm) for arm in among]] = probabilities
    return found


def _ensure_memory(rows: int, labels: Labels) -> None:
    _core.ensure_memory(32.0 * rows * len(labels), "the target's table", "evaluate fewer rows")


def _joined(known: Labels, others: Iterable[Any]) -> Labels:
    """Refuses a second spelling of an arm, since one of the two would count as never chosen."""
    new = [arm for arm in dict.fromkeys(map(plain, others)) if arm not in known]
    if new:
        spellings = {str(arm).strip().casefold(): arm for arm in known}
        _data.require_one_spelling("arm", [*spellings.values(), *new])
    return Labels("arm", [*known, *new])
