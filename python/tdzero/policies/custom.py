"""A policy given as a function of a row of values."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY
from functools import cached_property
from typing import Any, ClassVar

from .._base import checks
from .._base.checks import Floats, Integers
from .._base.description import Description, description
from .._base.saved import publish
from .._core import training
from .._jit import Compilable, checked_params, single_steps
from .base import Policy

_EXTRAS = ("counts", "step")


@description
class CustomPolicy(Description, Policy, Compilable):
    """Picks each action in proportion to the number that `function(values)` gives it.

    Args:
        function: Takes `values`, an array with an entry for each allowed action. It may also have a
            parameter `counts`, for how often each of those has been taken in this state, and one
            `step`, for the steps so far.
        params: Numbers and arrays by name. The function gets them as a last argument, and reads
            them as in `params.tau`. New values need no new compile, and can be swept.
        compile: Whether Numba compiles it.

    >>> td.CustomPolicy(lambda values: values**2).probabilities([1.0, 3.0]).tolist()
    [0.1, 0.9]
    """

    function: Callable[..., Any]
    _: KW_ONLY
    params: Mapping[str, Any] | None = None  # type: ignore[assignment]
    compile: bool = False

    _checks: ClassVar = {"params": checked_params, "compile": checks.flag}

    def __post_init__(self) -> None:
        if not callable(self.function):
            given = checks.describe(self.function)
            raise TypeError(f"function must be a function of a row of values, not {given}")
        super().__post_init__()
        try:
            inspect.signature(self.function).bind("values", **dict.fromkeys(self._keywords))
        except TypeError:
            last = "" if self.params is None else ", and lastly params"
            raise TypeError(
                f"function must take values, and optionally counts and step{last}"
            ) from None
        self._hooks()

    @cached_property
    def _extras(self) -> tuple[str, ...]:
        later = list(inspect.signature(self.function).parameters)[1:]
        return tuple(name for name in _EXTRAS if name in later)

    @cached_property
    def _keywords(self) -> tuple[str, ...]:
        """The extras, and then what the function calls its params, if it has any."""
        if self.params is None:
            return self._extras
        later = list(inspect.signature(self.function).parameters)[1:]
        others = [name for name in later if name not in _EXTRAS]
        return *self._extras, "params" if "params" in others or not others else others[0]

    @property
    def _counts_visits(self) -> bool:
        return "counts" in self._extras

    @property
    def _keeps_time(self) -> bool:
        return "step" in self._extras

    def _spec(self) -> Any:
        return "Custom"

    def _hooks(self) -> dict[str, Any]:
        return {"policy": (self._weigh, self._machine_code())}

    def _chooser(self, seed: int) -> training.Chooser:
        with single_steps():
            return super()._chooser(seed)

    def _functions(self) -> tuple[Any, ...]:
        return (self.function,)

    def _build(self) -> Any:
        from .._jit.compiler.hooks import compile_policy

        return compile_policy(self.function, self._keywords, *self._inputs())

    def _weigh(self, values: Floats, counts: Integers, step: int) -> list[float]:
        """The function's answer, checked."""
        offered, row = {"counts": counts, "step": step}, values.tolist()
        keywords = {name: offered[name] for name in self._extras}
        if (params := self._inputs()[0]) is not None:
            keywords[self._keywords[-1]] = params.argument
        try:
            returned = self.function(values, **keywords)
        except Exception as error:
            error.add_note(f"The policy raised this at step {step:,}, given the values {row}.")
            raise
        array = checks.floats("what a policy returns", returned, finite=False)
        weights: list[float] = array.tolist()
        if array.shape != (len(row),) or not (min(weights) >= 0 and 0 < sum(weights) < 1e300):
            raise ValueError(
                f"a policy must return a probability for each of the {len(row)} values, but at step"
                f" {step:,} it was given {row} and returned {returned!r}"
            )
        return weights


publish("tdzero", CustomPolicy)
