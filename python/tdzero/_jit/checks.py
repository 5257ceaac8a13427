"""Comparing compiled code with the plain function, on the steps that it really makes."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .params import Params

RESET = -1
"""The engine's action for a simulator's reset."""
_FIRST_CHECKS = 1000
"""New machine code is checked on so many calls in a row."""
_CHECKS_PER_CALL = 8
"""So is each later use of it, which catches a change that the fingerprint missed."""
_SECONDS_PER_CHECK = 2e-4
"""Slow functions get fewer checks in a row, so that those take about this much on average."""
_RELATIVE, _ABSOLUTE = 1e-5, 1e-9
"""NumPy and Numba sum in different orders, and mix float32 with floats differently."""


def action_of(action: int | list[float], actions: Any) -> Any:
    """The user's action, from the engine's: a position, or the coordinates of a continuous one."""
    return actions.shaped(np.array(action)) if isinstance(action, list) else actions[action]


def describe_move(action: int | list[float], actions: Any, state: Callable[[], Any]) -> str:
    """Where a simulator was, for a message. `state` is not called for a reset."""
    if action == RESET:
        return "in reset"
    return f"from state {state()!r} with action {action_of(action, actions)!r}"


@dataclass
class EntryPoint:
    """Machine code for the engine to call.

    Attributes:
        signature: The `NAME` of its call in the engine.
        owner: Keeps `address` valid.
        name: What to call it in a message.
        read: Takes the engine's record of a call's input and outcome. Returns a description of
            the input, and the outcome's parts by name.
        layout: For a simulator that does not list its states, how it writes one as words.
        checks: How often it has matched the plain function.
        failed: Whether it has differed. It may be stale, so its next use compiles again.
    """

    signature: str
    address: int
    owner: Any
    name: str
    read: Callable[[Any, Any], tuple[str, dict[str, Any]]]
    layout: Any = None
    checks: int = 0
    failed: bool = False


class CheckedFunction:
    """An entry point in use, with the values of its inputs. At some steps the engine also runs the
    plain function, and passes both outcomes to `compare`."""

    def __init__(self, entry: EntryPoint, inputs: tuple[Params | None, ...]) -> None:
        self.entry, self.signature, self.address = entry, entry.signature, entry.address
        words = b"".join(each.words for each in inputs if each is not None)
        # The inputs are held because the words have the addresses of their arrays.
        self._inputs, self._words = inputs, np.frombuffer(words, np.uint64).copy()
        self.params = self._words.ctypes.data
        self._left = max(_FIRST_CHECKS - entry.checks, _CHECKS_PER_CALL)
        self._deadline: float | None = None
        self._scales: dict[str, float] = {}

    def compare(self, step: int, inputs: Any, compiled: Any, plain: Any) -> int:
        """Raise if two outcomes differ. Returns the step from which the next check is due."""
        if not all(map(_identical, compiled, plain)):
            self._compare_parts(step, inputs, compiled, plain)
        self.entry.checks += 1
        if self._deadline is None:
            self._deadline = time.process_time() + self._left * _SECONDS_PER_CHECK
        self._left -= 1
        if self._left > 0 and time.process_time() >= self._deadline:
            self.entry.checks, self._left = _FIRST_CHECKS, 0
        return 0 if self._left > 0 else 2 * step + 1

    def _compare_parts(self, step: int, inputs: Any, compiled: Any, plain: Any) -> None:
        (where, found), (_, wanted) = (self.entry.read(inputs, x) for x in (compiled, plain))
        for name, expected in wanted.items():
            if (shown := self._difference(name, found[name], expected)) is not None:
                self.entry.failed = True
                raise ValueError(
                    f"{self.entry.name} does not do the same when compiled: at step {step:,},"
                    f" {where}, {name}{shown} in plain Python. Look for arithmetic on NumPy's"
                    " booleans or small integers,"
                    " a value read from outside the code, or randomness that is not rng's; or"
                    " leave compile=False"
                )

    def _difference(self, name: str, found: Any, expected: Any) -> str | None:
        if not isinstance(expected, np.ndarray):
            return None if found == expected else f" is {found!r}, but {expected!r}"
        if (found == expected).all():
            return None
        largest = float(np.abs(expected[np.isfinite(expected)]).max(initial=0))
        self._scales[name] = scale = max(self._scales.get(name, 0.0), largest)
        close = np.isclose(found, expected, 0, _RELATIVE * scale + _ABSOLUTE, equal_nan=True)
        if close.all():
            return None
        at = np.unravel_index(close.argmin(), close.shape)
        index = str([int(i) for i in at]) if at else ""
        return f"{index} is {found[at]:.9g}, but {expected[at]:.9g}"


def _identical(first: Any, second: Any) -> bool:
    """The usual case, which is quick to tell. A rule that reports no error gives NaN."""
    if isinstance(first, np.ndarray):
        return bool((first == second).all())
    return bool(first == second or (first != first and second != second))
