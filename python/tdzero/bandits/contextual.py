"""Rules that fit a ridge regression from context to reward for each arm.

There is no intercept: for one, add a feature that is always 1. An arm's width at a context x is
`√(xᵀ (ridge · I + XᵀX)⁻¹ x)`, where X holds the contexts at which it was pulled.
"""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

from .. import _checks, schedules
from ..schedules import Schedule
from .problems import Setting
from .rules import Rule


class LinearRule(Rule):
    """A rule that reads a context."""

    ridge: float

    def __post_init__(self) -> None:
        _checks.settle(self, ridge=_checks.number("ridge", self.ridge, 1e-12, 1e12))

    @abstractmethod
    def _exploring(self) -> dict[str, Any]: ...

    def _spec(self, setting: Setting) -> Any:
        if not setting.features:
            raise ValueError(
                f"{type(self).__name__} needs a context: give a Bandit features=, "
                "or simulate on td.bandits.Linear"
            )
        sizes = {"features": setting.features, "ridge": self.ridge}
        return {"Linear": sizes | {"exploring": self._exploring()}}


@dataclass(frozen=True)
class LinUCB(LinearRule):
    """The arm of the highest fitted reward plus `c` widths."""

    c: float = 1.0
    ridge: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        _checks.settle(self, c=_checks.number("c", self.c, 0))

    def _exploring(self) -> dict[str, Any]:
        return {"Ucb": self.c}


@dataclass(frozen=True)
class LinThompson(LinearRule):
    """The best arm under weights drawn from N(fitted weights, sigma² · (ridge · I + XᵀX)⁻¹)."""

    sigma: float = 1.0
    ridge: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        _checks.settle(self, sigma=_checks.number("sigma", self.sigma, 0))

    def _exploring(self) -> dict[str, Any]:
        return {"Thompson": self.sigma}


@dataclass(frozen=True)
class LinEpsilonGreedy(LinearRule):
    """The arm of the highest fitted reward, but with probability `epsilon` any arm."""

    epsilon: float | Schedule = 0.1
    ridge: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        _checks.settle(self, epsilon=schedules.checked("epsilon", self.epsilon, 0, 1))

    def _exploring(self) -> dict[str, Any]:
        return {"EpsilonGreedy": schedules.spec(self.epsilon)}
