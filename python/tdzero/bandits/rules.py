"""Rules that only bandits have, and how the engine is told of any rule."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from .. import _checks, schedules
from ..policies import Policy
from ..schedules import Schedule
from .problems import Gaussian, Problem, Testbed, for_all, per_arm


class Rule(ABC):
    """A way to choose arms that keeps statistics of its own, where a policy reads estimates."""

    @abstractmethod
    def _spec(self, problem: Problem) -> Any: ...


@dataclass(frozen=True)
class Thompson(Rule):
    """Draw a mean for each arm from its posterior, and pull the arm of the highest draw.

    On Bernoulli arms the prior is Beta(1, 1). On Gaussian arms it is flat and `sigma` is known:
    each arm is tried once, and its posterior is then N(average, sigma² / n).
    """

    def _spec(self, problem: Problem) -> Any:
        if isinstance(problem, Gaussian | Testbed):
            return {"GaussianThompson": {"sigma": for_all(problem.sigma, len(problem))}}
        return "BetaThompson"


def spec(rule: object, problem: Problem, alpha: object, init: object) -> Any:
    """A policy with its estimates' settings, or a rule, as the engine reads it."""
    if isinstance(rule, Rule):
        if alpha is not None or init is not None:
            raise TypeError(f"{rule!r} keeps its own statistics, so leave out alpha and init")
        return rule._spec(problem)
    if not isinstance(rule, Policy):
        raise TypeError(
            "rule must be a policy such as td.UCB() or a rule such as td.bandits.Thompson(), "
            f"not {_checks.describe(rule)}"
        )
    step = None if alpha is None else schedules.checked("alpha", alpha, 0, 1, above=True)
    for name, setting in (vars(rule) | {"alpha": step}).items():
        if isinstance(setting, Schedule) and setting._shape().get("unit") == "episodes":
            raise ValueError(
                f"a bandit has no episodes, so the schedule of {name} must count steps"
            )
    start = per_arm("init", 0.0 if init is None else init, len(problem))
    return {
        "Policy": {
            "policy": rule._spec(),
            "alpha": None if step is None else schedules.spec(step),
            "init": for_all(start, len(problem)),
        }
    }
