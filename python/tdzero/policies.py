"""Rules that pick an action from a row of values."""

from dataclasses import dataclass
from typing import Any

from . import _checks, schedules
from .schedules import Schedule

__all__ = ["UCB", "EpsilonGreedy", "Greedy", "Policy", "Softmax"]


class Policy:
    """A rule that picks an action from a row of values. Ties are broken uniformly at random."""

    def _spec(self) -> Any:
        raise NotImplementedError


@dataclass(frozen=True)
class Greedy(Policy):
    """Always an action of the highest value."""

    def _spec(self) -> Any:
        return EpsilonGreedy(0.0)._spec()


@dataclass(frozen=True)
class EpsilonGreedy(Policy):
    """Greedy, but with probability `epsilon` any allowed action, the best included."""

    epsilon: float | Schedule = 0.1

    def __post_init__(self) -> None:
        _checks.settle(self, epsilon=schedules.checked("epsilon", self.epsilon, 0, 1))

    def _spec(self) -> Any:
        return {"EpsilonGreedy": {"epsilon": schedules.spec(self.epsilon)}}


@dataclass(frozen=True)
class Softmax(Policy):
    """Each action with probability proportional to `exp(value / tau)`.

    A schedule may take `tau` down to 0, where the policy is greedy.
    """

    tau: float | Schedule = 1.0

    def __post_init__(self) -> None:
        _checks.settle(self, tau=schedules.checked("tau", self.tau, above=True))

    def _spec(self) -> Any:
        return {"Softmax": {"tau": schedules.spec(self.tau)}}


@dataclass(frozen=True)
class UCB(Policy):
    """The highest `value + c · √(ln t / n)`, after every action has been tried once.

    `n` counts the times that the action was taken, and `t` is their sum over the actions.
    """

    c: float = 2.0

    def __post_init__(self) -> None:
        _checks.settle(self, c=_checks.number("c", self.c, 0))

    def _spec(self) -> Any:
        return {"Ucb": {"c": self.c}}
