"""The policy to be judged, as a table of probabilities."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from .. import _checks, _columns, _core
from .._checks import Floats
from .._labels import Labels, plain
from . import _logs
from .live import Bandit

_DRAWS = 20_000_000
"""About how many scores are drawn in all, for a bandit whose probabilities have no formula."""


def table(
    target: Any, arms: Any, logged: list[Any], contexts: Floats | None, among: Any, rows: int
) -> tuple[Labels, Floats]:
    """Every arm, and the policy's probabilities of them: one row for all, or one for each."""
    stated = None if arms is None else Labels("arm", arms)
    offers = None if among is None else _offers(among, rows)
    if isinstance(target, Bandit):
        labels = _joined(stated or target.arms, logged + list(target.arms))
        return labels, _of_bandit(target, labels, contexts, offers, rows)
    if isinstance(target, str):
        if target != "uniform":
            raise ValueError(f'target must be "uniform", or {{{target!r}: 1}} for that one arm')
        offered = [arm for offer in offers or () for arm in offer or ()]
        target = dict.fromkeys(stated or logged + offered, 1.0)
        target = dict.fromkeys(target, 1 / len(target))
    if callable(target) and contexts is None:
        raise ValueError("a function as target needs the contexts: give context=")
    if callable(target) or isinstance(target, Mapping):
        answers = (
            [target] if contexts is None or isinstance(target, Mapping) else map(target, contexts)
        )
        chosen = [a if isinstance(a, Mapping) else {plain(a): 1.0} for a in answers]
        named = [arm for answer in chosen for arm in answer]
        labels = _joined(stated or named, named + logged)
        if stated is None:
            _require_known(named, logged, offers)
        found = _zeros(len(chosen), labels)
        for row, answer in enumerate(chosen):
            for arm, chance in answer.items():
                found[row, labels.position(arm)] = _checks.number(
                    f"the target for {arm!r}", chance, 0, 1
                )
    else:
        labels, found = _of_array("target", target, stated, rows)
    if stated is not None and len(labels) > len(stated):
        stated.position(labels[len(stated)])
    _logs.require_rows("the target's probability", found, (found >= 0) & (found <= 1), "in [0, 1]")
    sums = found.sum(axis=1)
    _logs.require_rows("the sum of the target's probabilities", sums, abs(sums - 1) < 1e-4, "1")
    if offers is not None:
        allowed = _zeros(rows, labels)
        for offer, own in offers.items():
            flags = 1.0 if offer is None else [arm in offer for arm in labels]
            allowed[own] = flags
        found = found * allowed
        sums = found.sum(axis=1)
        _logs.require_rows(
            "the target's probability of the arms on offer", sums, sums > 0, "above 0"
        )
    return labels, found / sums[:, None]


def of_rows(function: Any, names: Sequence[str] | None) -> Callable[[Floats], Any]:
    """The user's function, given each context by name where there are names."""

    def answer(row: Floats) -> Any:
        context = _logs.as_given(row, names) if names else row
        try:
            return function(context)
        except Exception as error:
            hint = "" if names else " For a dict, name the features' columns in context=[...]."
            error.add_note(f"The target raised this when given the context {context!r}.{hint}")
            raise

    return answer


def predictions(given: Any, labels: Labels, rows: int) -> Floats:
    if hasattr(given, "columns"):
        if missing := [arm for arm in labels if arm not in given.columns]:
            raise ValueError(f"predictions has no column for the arm {missing[0]!r}")
        given = np.column_stack([given[arm] for arm in labels])
    found = _of_array("predictions", given, labels, rows)[1]
    _logs.require_rows("a prediction", found, abs(found) <= 1e100, "finite")
    return found


def _of_array(name: str, given: Any, labels: Labels | None, rows: int) -> tuple[Labels, Floats]:
    found = _checks.floats(name, given, finite=False)
    if hasattr(given, "columns"):
        labels = Labels("arm", list(given.columns))
    if found.ndim != 2 or len(found) != rows or (labels and len(labels) != found.shape[1]):
        raise ValueError(
            f"{name} must have a row for each of the {rows:,} rows and a column for each arm, "
            f"but its shape is {found.shape}"
        )
    return labels or Labels("arm", found.shape[1]), found


def _offers(among: Any, rows: int) -> dict[frozenset[Any] | None, list[int]]:
    """The rows of each set of arms that was on offer. None stands for all arms."""
    if len(among) != rows:
        raise ValueError(f"among must list the arms on offer in each of the {rows:,} rows")
    groups: dict[frozenset[Any] | None, list[int]] = {}
    for row, offer in enumerate(map(_columns.unpacked, among)):
        if not (_columns.is_missing(offer) or _columns.is_column(offer) or isinstance(offer, set)):
            raise TypeError(
                f"row {row}: among must be a list of arms, not {_checks.describe(offer)}"
            )
        key = None if _columns.is_missing(offer) else frozenset(map(plain, offer))
        groups.setdefault(key, []).append(row)
    return groups


def _of_bandit(
    bandit: Bandit, labels: Labels, contexts: Floats | None, offers: Any, rows: int
) -> Floats:
    linear, arms = bandit._is_linear, bandit.arms
    if linear and contexts is None:
        raise ValueError(f"{bandit.rule!r} needs the contexts: give context=")
    offers = offers or {None: slice(None)}
    found = _zeros(rows if linear or len(offers) > 1 else 1, labels)
    # The error of few samples averages out over many rows.
    samples = max(16, min(_DRAWS // (len(arms) * (rows if linear else len(offers))), 1_000_000))
    for offer, own in offers.items():
        among = [arm for arm in arms if offer is None or arm in offer]
        places = np.arange(len(found))[own if len(found) > 1 else slice(None)]
        context = contexts[own] if linear and contexts is not None else None
        chances = bandit._rows(context, among, samples)[1]
        found[places[:, None], [labels.position(arm) for arm in among]] = chances
    return found


def _require_known(
    named: list[Any], logged: list[Any], offers: Iterable[frozenset[Any] | None] | None
) -> None:
    """An arm that the log never mentions is more often misspelt than new."""
    known = set(map(plain, logged)).union(*(offer or () for offer in offers or ()))
    for arm in dict.fromkeys(map(plain, named)):
        if arm not in known:
            raise ValueError(
                f"the target names the arm {arm!r}, but the log's arms are"
                f" {Labels('arm', logged)!r}: if it is not misspelt, list every arm in arms="
            )


def _zeros(rows: int, labels: Labels) -> Floats:
    _core.ensure_memory(32.0 * rows * len(labels), "the target's table", "judge fewer rows")
    return np.zeros((rows, len(labels)))


def _joined(first: Iterable[Any], second: Iterable[Any]) -> Labels:
    """Refuses two spellings of one arm, since one of them would count as never chosen."""
    labels = Labels("arm", list(dict.fromkeys(map(plain, [*first, *second]))))
    spellings: dict[str, Any] = {}
    known = set(map(plain, first))
    for label in labels:
        twin = spellings.setdefault(str(label).strip().casefold(), label)
        if twin != label and (label not in known or str(label).strip() == str(twin).strip()):
            raise ValueError(f"the arms {twin!r} and {label!r} look like one: spell them alike")
    return labels
