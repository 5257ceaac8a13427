"""The forms of `choose` and `update` that the engine does not read by itself."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from .. import _checks, _columns
from .._checks import Floats
from .._core.bandit import Engine
from .._labels import Labels, plain
from . import _logs

_NO_CONTEXT = np.empty(0)


class Calls(Engine):
    """Turns labels, records and tables into the engine's numbers, and back."""

    __slots__ = ("_is_linear", "_names", "_width")

    _is_linear: bool
    _names: tuple[str, ...] | None
    _width: int

    def _number(self, arm: object) -> int:
        try:
            return self._numbers[plain(arm)]
        except (KeyError, TypeError):
            known = Labels("arm", [self._labels[number] for number in self._offered()])
            raise ValueError(
                f"unknown arm {_checks.describe(arm)}: the arms are {known!r}"
            ) from None

    def _among(self, among: Any) -> list[int] | None:
        """Removed arms drop out, since a list of candidates may be older than the removal."""
        if among is None:
            return None
        if isinstance(among, str) or not isinstance(among, Iterable):
            raise TypeError(f"among must be a list of arms, not {_checks.describe(among)}")
        arms = list(among)
        if arms and isinstance(arms[0], bool | np.bool_) and type(self._labels[0]) is not bool:
            raise TypeError("among must list the arms themselves, not flags")
        numbers = self._still_offered(sorted(set(map(self._number, arms))))
        if not numbers:
            raise ValueError("among must hold at least one arm that has not been removed")
        return numbers

    def _context(self, given: Any, dimensions: int | None = None) -> Floats | None:
        if given is None:
            if self._is_linear:
                raise ValueError(f"this rule needs a context of {self._width} features")
            return None
        if not self._width:
            raise ValueError(
                "this bandit takes no context: use a rule such as td.bandits.LinUCB(), "
                "or give features= to keep contexts in the records only"
            )
        context = _logs.features(given, self._names, self._width)
        if context.ndim == 1 and (not context.size or (dimensions == 2 and self._width == 1)):
            context = context.reshape(-1, self._width)
        if context.shape[-1] != self._width or dimensions not in (None, context.ndim):
            wanted = "a row for each reward, of " if dimensions == 2 else ""
            raise ValueError(
                f"context must have {wanted}{self._width} features, not the shape {context.shape}"
            )
        return context if self._is_linear else _checks.floats("context", context)

    def _flat(self, context: Floats | None) -> Floats:
        return context.ravel() if self._is_linear and context is not None else _NO_CONTEXT

    def _ask(self, given: Any, among: Any, k: Any, n: Any, samples: int) -> Any:
        """Arms or, with `samples`, records: nested by decision and by position as was asked."""
        context, numbers = self._context(given), self._among(among)
        top = 1 if k is None else _checks.count("k", k)
        rows = None if n is None else _checks.count("n", n, 0)
        if context is not None and context.ndim == 2:
            if rows not in (None, len(context)):
                raise ValueError(f"n is {rows}, but there are {len(context)} contexts: leave n out")
            rows = len(context)
        count = 1 if rows is None else rows
        arms, chances, exact = self._decide(count, self._flat(context), numbers, top, samples)
        labels = self._labels
        answers = [labels[arm] for arm in arms]
        for place, chance in enumerate(chances):
            row = context if context is None or context.ndim == 1 else context[place // top]
            record = {"arm": answers[place], "probability": chance, "exact": exact[place]}
            record["context"] = None if row is None else _logs.as_given(row, self._names)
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

    def _rows(self, given: Any, among: Any, samples: int) -> tuple[list[Any], Floats]:
        """The arms, and their probabilities or, without `samples`, values for each context."""
        context = self._context(given)
        shape = () if context is None else context.shape[:-1]
        rows = shape[0] if shape else 1
        numbers, flat = self._table(rows, self._flat(context), self._among(among), samples)
        return [self._labels[number] for number in numbers], flat.reshape(*shape, len(numbers))

    def _update(self, arm: Any, reward: Any, context: Any, probability: Any) -> None:
        records = hasattr(arm, "columns") or (
            isinstance(arm, list | tuple) and bool(arm) and isinstance(arm[0], Mapping)
        )
        if reward is None and records:
            reward = _logs.Log(arm).optional("reward", None)
        elif reward is None and isinstance(arm, Mapping):
            reward = arm.get("reward")
        if reward is None:
            raise TypeError('reward is missing: give it, or records that hold a "reward"')
        if _columns.is_column(reward):
            if records:
                log = _logs.Log(arm)
                arm, probability = (
                    log.column("arm", "arm"),
                    log.optional("probability", probability),
                )
                if context is None and self._is_linear:
                    context = log.contexts(None, self._names)[0]
            self._update_rows(arm, reward, context, probability)
            return
        if records:
            raise ValueError(
                f"reward must be a list with a number for each of the {len(arm):,} records,"
                f" not {_checks.describe(reward)}"
            )
        if isinstance(arm, Mapping):
            if "arm" not in arm:
                raise ValueError('a record must have an "arm", as those of decide() do')
            if context is None and self._is_linear:
                context = _columns.unpacked(arm.get("context"))
            arm, probability = (
                arm["arm"],
                arm.get("probability") if probability is None else probability,
            )
        number, features = self._number(arm), self._flat(self._context(context, 1)).tolist()
        chance = (
            None
            if probability is None
            else _checks.number("probability", probability, 0, 1, above=True)
        )
        self._learn_one(number, _checks.number("reward", plain(reward)), features, chance)

    def _update_rows(self, arm: Any, reward: Any, context: Any, probability: Any) -> None:
        labels, places = _columns.distinct("arm", arm)
        rows, numbers = len(places), np.empty(len(labels), np.int64)
        for place, label in enumerate(labels):
            try:
                numbers[place] = self._number(label)
            except ValueError as error:
                raise ValueError(f"row {np.argmax(places == place)}: {error}") from None
        rewards = _columns.numbers("reward", reward, rows)
        if not rows:
            return
        chances = (
            None if probability is None else _columns.numbers("probability", probability, rows)
        )
        contexts = self._context(context, 2)
        if contexts is not None and len(contexts) != rows:
            raise ValueError(f"context must have {rows:,} rows, not {len(contexts):,}")
        self._learn_rows(numbers[places], rewards, self._flat(contexts), chances)
