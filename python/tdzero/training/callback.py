"""Calling the user's function as runs train."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from .._base import checks
from .._jit import signatures
from .batch import RunUntil
from .result import Result

_CALLS = 100
"""How many calls a budget gets by default."""


class Callback:
    def __init__(self, function: Callable[[Result], object], every: int | None) -> None:
        self.function, self.every = function, every

    @classmethod
    def of(cls, function: Any, every: object) -> "Callback | None":
        if function is None:
            if every is not None:
                raise TypeError("callback_every says how often to call callback: give that too")
            return None
        return cls(
            signatures.checked("callback", function, "result"),
            None if every is None else checks.count("callback_every", every),
        )

    def stops(self, result: Result, run_until: RunUntil) -> bool:
        """Train from call to call, as far as the last. Returns whether the function said stop."""
        batch = result._batch
        unit, total = batch.runs.remaining()
        every = self.every or (batch.monitor and batch.monitor.evaluate_every)
        every = every or max(1, total // (len(result) * _CALLS))
        for at in itertools.count((min(batch.reached(unit)) // every + 1) * every, every):
            if batch.runs.remaining()[1] == 0:
                break
            run_until(at)
            if max(batch.reached(unit)) >= at and _says_stop(
                batch.lend(lambda lent: self.function(Result(result._setup, lent)))
            ):
                return True
        return False


def _says_stop(answer: object) -> bool:
    """Only a boolean counts, since a function that logs may pass on what `write` returned."""
    if isinstance(answer, np.ndarray) and answer.dtype == np.bool_:
        if answer.size != 1:
            raise ValueError(
                f"callback returned {answer.size:,} booleans, but the runs stop together: return"
                " their .all() or .any()"
            )
        return bool(answer.item())
    return isinstance(answer, bool | np.bool_) and bool(answer)
