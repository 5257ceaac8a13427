"""The forms of `choose` and `update` that the engine does not read by itself."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from .. import _data
from .._base import checks
from .._base.checks import Booleans, Floats, Integers
from .._base.labels import Labels, plain
from .._core.bandits import Engine
from . import _contexts
from ._contexts import Contexts

RECORD_ID = "record_id"


class Calls(Engine):
    """Turns labels, records and tables into the engine's numbers, and back."""

    __slots__ = ("_is_linear", "_names", "_width")

    _is_linear: bool
    _names: tuple[str, ...] | None
    _width: int

    @property
    def _needs_context(self) -> bool:
        return self._is_linear and self._width > 0

    def _on_offer(self) -> Labels:
        return Labels("arm", [self._labels[number] for number in self._offered()])

    def _number(self, arm: object) -> int:
        try:
            return self._numbers[plain(arm)]
        except (KeyError, TypeError):
            raise ValueError(
                f"unknown arm {checks.describe(arm)}: the arms are {self._on_offer()!r}"
            ) from None

    def _numbers_of(self, arm: Any) -> Integers:
        """For a column of arms."""
        labels, places = _data.distinct("arm", arm)
        numbers = np.empty(len(labels), np.int64)
        for place, label in enumerate(labels):
            try:
                numbers[place] = self._number(label)
            except ValueError as error:
                raise ValueError(f"row {np.argmax(places == place)}: {error}") from None
        return numbers[places]

    def _among(self, among: Any) -> list[int] | None:
        """Removed arms drop out, since a list of candidates may be older than the removal."""
        if among is None:
            return None
        if isinstance(among, str | bytes) or not isinstance(among, Iterable):
            raise TypeError(f"among must be a list of arms, not {checks.describe(among)}")
        entries = list(map(plain, np.asarray(among) if hasattr(among, "__array__") else among))
        if isinstance(among, Mapping):
            flags = Labels("arm", self._labels).flags("among", among, may_be_empty=True)
            entries = [arm for arm, flag in zip(self._labels, flags, strict=False) if flag]
        elif self._may_be_mask(among, entries):
            offered = self._on_offer()
            flags = offered.flags("among", among if hasattr(among, "__array__") else entries)
            entries = [arm for arm, flag in zip(offered, flags, strict=True) if flag]
        numbers = self._still_offered(sorted(set(map(self._number, entries))))
        if not numbers:
            raise ValueError("among must hold at least one arm that has not been removed")
        return numbers

    def _may_be_mask(self, among: Any, entries: list[Any]) -> bool:
        """Whether 0s and 1s are flags. They may instead name the arms 0 and 1, even if removed."""
        if any(isinstance(entry, bool) for entry in entries):
            return True
        if not all(isinstance(entry, int | float) and entry in (0, 1) for entry in entries):
            return False
        are_arms = len(set(entries)) == len(entries) and all(x in self._numbers for x in entries)
        return not are_arms or (hasattr(among, "__array__") and np.asarray(among).dtype == np.int8)

    def _context(
        self, context: Any, dimensions: int | None = None, declared: Sequence[str] = ()
    ) -> Contexts | None:
        if context is None:
            if self._needs_context:
                raise ValueError(f"this rule needs a context of {self._width} features")
            return None
        if not self._width:
            raise ValueError(
                "this bandit takes no context: give it features=, for a rule such as "
                "td.bandits.LinUCB() or to keep contexts in the records only"
            )
        known = _contexts.categories_from(self._categories(), self._names) if self._names else []
        found = _contexts.read(context, self._names, self._width, known, dimensions, declared)
        if self._is_linear and len(found.categories) > len(known) and self._totals().any():
            _contexts.require_same_kinds(found.categories, known)
        if not self._is_linear:
            table = found.table
            checks.floats("context", table if isinstance(table, np.ndarray) else table.data)
        return found

    def _for_engine(self, contexts: Contexts | None) -> tuple[Any, ...]:
        return (contexts if self._is_linear and contexts else _contexts.NONE).for_engine()

    def _ask(self, context: Any, among: Any, k: Any, n: Any, samples: int) -> Any:
        """Arms or, with `samples`, records: nested by decision and by position as was asked."""
        contexts, numbers = self._context(context), self._among(among)
        top = 1 if k is None else checks.count("k", k)
        rows = None if n is None else checks.count("n", n, 0)
        if contexts is not None and contexts.rows is not None:
            if rows not in (None, contexts.rows):
                raise ValueError(
                    f"n is {rows}, but there are {contexts.rows} contexts: leave n out"
                )
            rows = contexts.rows
        count = 1 if rows is None else rows
        arms, probabilities, exact, ids = self._decide(
            count, self._for_engine(contexts), numbers, top, samples
        )
        labels, categorical = self._labels, contexts.numeric_categories() if contexts else []
        if categorical and self._is_linear and not self._categories():
            # Learning no rows adds the categories, so that a bare number is read as one later.
            no_rows = (np.empty(0), *self._for_engine(contexts)[1:])
            self._learn_rows(np.empty(0, np.int64), np.empty(0), no_rows, None, [], None)
        answers = [labels[arm] for arm in arms]
        for place, probability in enumerate(probabilities):
            record = {"arm": answers[place], "probability": probability, "exact": exact[place]}
            record["context"] = None if contexts is None else contexts.as_given(place // top)
            record[RECORD_ID] = ids[place]
            if categorical:
                record[_contexts.CATEGORICAL] = categorical.copy()
            if numbers is not None:
                record["among"] = [labels[number] for number in numbers]
            if k is not None:
                record["position"] = place % top
            answers[place] = record
        if k is not None:
            answers = [answers[first : first + top] for first in range(0, len(answers), top)]
        return answers[0] if rows is None else answers

    def _choose(self, context: Any, among: Any, k: Any, n: Any) -> Any:
        return self._ask(context, among, k, n, 0)

    def _rows(self, context: Any, among: Any, samples: int) -> tuple[list[Any], Floats]:
        """The arms, and their probabilities or, without `samples`, values for each context."""
        contexts = self._context(context)
        shape = () if contexts is None or contexts.rows is None else (contexts.rows,)
        rows = shape[0] if shape else 1
        numbers, flat = self._table(rows, self._for_engine(contexts), self._among(among), samples)
        return [self._labels[number] for number in numbers], flat.reshape(*shape, len(numbers))

    def _update(self, arm: Any, reward: Any, context: Any, probability: Any) -> None:
        is_record = isinstance(arm, Mapping)
        if not is_record and _data.is_table(arm):
            # A reward that is given apart must not vanish with a blank record.
            table = _data.Table(arm, keep_blank=reward is not None)
            if reward is not None and not _data.is_column(reward):
                raise ValueError(
                    f"reward must be a list with a number for each of the {table.length:,} records,"
                    f" not {checks.describe(reward)}"
                )
            reward = _present(table.optional("reward", reward))
            self._update_rows(table, table.get("arm", "arm"), reward, context, probability)
            return
        reward = _present(arm.get("reward") if reward is None and is_record else reward)
        if _data.is_column(reward):
            if not _data.is_column(arm):
                raise TypeError(
                    f"arm must be a list with one for each reward, not {checks.describe(arm)}"
                )
            table = _data.Table(None)
            arm, reward = table.get("arm", arm), table.get("reward", reward)
            self._update_rows(table, arm, reward, context, probability)
        else:
            self._update_one(arm, reward, context, probability)

    def _update_one(self, arm: Any, reward: Any, context: Any, probability: Any) -> None:
        """`arm` is a label or a record."""
        record_id, declared = None, []
        if isinstance(arm, Mapping):
            if "arm" not in arm:
                raise ValueError('a record must have an "arm", as those of decide() do')
            if context is None and self._needs_context:
                context = _data.unpacked(arm.get("context"))
            probability = arm.get("probability") if probability is None else probability
            if _contexts.CATEGORICAL in arm:
                declared = _contexts.declared_in(_data.Table([arm]))
            arm, record_id = arm["arm"], id_text(arm.get(RECORD_ID))
        number, contexts = self._number(arm), self._context(context, 1, declared)
        reward = checks.number("reward", plain(reward))
        if probability is not None:
            probability = checks.number("probability", probability, 0, 1, above=True)
        arrays = self._for_engine(contexts)
        if arrays[-1]:
            # The context has categories, and only the engine's call for batches can add one.
            arms, rewards = np.array([number], np.int64), np.array([reward])
            self._learn_rows(arms, rewards, arrays, None, [record_id], None)
        else:
            self._learn_one(number, reward, arrays[0].tolist(), probability, record_id)

    def _update_rows(
        self, table: _data.Table, arm: Any, reward: Any, context: Any, probability: Any
    ) -> None:
        """`arm` and `reward` have been matched to the table's rows."""
        with table.row_numbers():
            numbers = self._numbers_of(arm)
            rows = len(numbers)
            rewards = _data.numbers("reward", reward, rows)
            if not rows:
                return
            probabilities = _data.probabilities(table.optional("probability", probability), rows)
            contexts = self._contexts_of(table, context, rows)
            found = table.optional(RECORD_ID, None)
            cells = [] if found is None else _data.array(RECORD_ID, found).tolist()
            ids = list(map(id_text, cells))
            self._learn_rows(numbers, rewards, contexts, probabilities, ids, None)

    def _contexts_of(self, table: _data.Table, context: Any, rows: int) -> tuple[Any, ...]:
        if not table.headings:
            context = table.align("context", context)
        elif context is not None or self._needs_context:
            context = _selected(*table.contexts(context, self._names), self._names)
        contexts = self._context(context, 2, _contexts.declared_in(table))
        if contexts is not None and contexts.rows != rows:
            raise ValueError(f"context must have {rows:,} rows, not {contexts.rows:,}")
        return self._for_engine(contexts)

    def _replay(
        self,
        arms: Integers,
        rewards: Floats,
        contexts: Any,
        offers: list[list[int]],
        offer_of: Integers,
    ) -> Booleans:
        """Choose for each row, and learn and flag those where the log chose the same arm.

        Arms are numbers. Row i chooses among `offers[offer_of[i]]`, or all if `offer_of` is empty.
        """
        found = self._context(contexts, 2) if self._needs_context else None
        return self._replay_rows(arms, rewards, self._for_engine(found), offers, offer_of)


def _selected(found: Any, headings: Any, names: Any) -> Any:
    """Columns of a log that are not the bandit's features by name count by their order."""
    if not isinstance(found, _data.Table) or (names and list(names) == headings):
        return found
    return _data.features(found, headings)


def _present(reward: Any) -> Any:
    if reward is None:
        raise TypeError('reward is missing: give it, or records that hold a "reward"')
    return reward


def id_text(record_id: object) -> str | None:
    """None for a record without an id."""
    if isinstance(record_id, float) and record_id.is_integer():
        record_id = int(record_id)
    return None if _data.is_missing(record_id) or record_id == "" else str(record_id)
