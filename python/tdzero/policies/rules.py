"""The built-in rules that pick an action from a row of values."""

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

from .. import schedules
from .._base.checks import Checked, optional, within
from ..schedules import Schedule
from .base import Policy


class FirstBest(Policy):
    """The first action of the highest value: greedy, and the same every time."""

    def _spec(self) -> Any:
        return "FirstBest"

    def __repr__(self) -> str:
        return "greedy"


class Proportional(Policy):
    """Each action in proportion to its entry in the row."""

    def _spec(self) -> Any:
        return "Proportional"

    def __repr__(self) -> str:
        return "given probabilities"


@dataclass(frozen=True)
class Greedy(Policy):
    """Always an action of the highest value."""

    def _spec(self) -> Any:
        return EpsilonGreedy(0.0)._spec()


@dataclass(frozen=True)
class EpsilonGreedy(Checked, Policy):
    """Greedy, but with probability `epsilon` any allowed action, the best included.

    Args:
        epsilon: A probability, or a schedule.
    """

    epsilon: float | Schedule = 0.1

    _checks: ClassVar = {"epsilon": lambda name, value: schedules.checked(name, value, 0, 1)}

    def _spec(self) -> Any:
        return {"EpsilonGreedy": {"epsilon": schedules.spec(self.epsilon)}}


@dataclass(frozen=True)
class Softmax(Checked, Policy):
    """Each action with probability proportional to `exp(value / tau)`.

    Args:
        tau: The temperature. A schedule may take it down to 0, where the policy is greedy. With
            None an agent uses 1, and a bandit follows the spread of its estimates.
    """

    tau: float | Schedule | None = None

    _checks: ClassVar = {"tau": optional(partial(schedules.checked, above=True))}

    def _spec(self) -> Any:
        return {"Softmax": {"tau": schedules.spec(1.0 if self.tau is None else self.tau)}}


@dataclass(frozen=True)
class UCB(Checked, Policy):
    """The highest `value + c · √(ln t / n)`, after every action has been tried once.

    `n` counts the times that the action was taken, and `t` is their sum over the actions.

    Args:
        c: The weight of the bonus. With None an agent uses 2, and a bandit follows the spread of
            each arm's rewards.
    """

    c: float | None = None

    _checks: ClassVar = {"c": optional(within(0))}
    _counts_visits = True

    def _spec(self) -> Any:
        return {"Ucb": {"c": 2.0 if self.c is None else self.c}}
