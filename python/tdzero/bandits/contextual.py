"""Rules that fit a ridge regression from context to reward.

Each arm has its own, unless arms have features. There is no intercept: for one, add a feature that
is always 1.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

from .. import schedules
from .._base.checks import Check, optional, within
from ..schedules import Schedule
from .rules import LinearRule


@dataclass(frozen=True)
class LinUCB(LinearRule):
    """The arm of the highest fitted reward plus `c · √(xᵀ (ridge · I + XᵀX)⁻¹ x)`.

    x is the context, and X holds those of the arm's pulls. Source: Li, Chu, Langford and Schapire
    (2010).

    Args:
        c: In the units of the rewards. With None it is √(ln t) times the estimated noise.
    """

    c: float | None = None
    ridge: float | None = None
    _checks: ClassVar[dict[str, Check]] = {"c": optional(within(0))}

    def _exploration(self) -> dict[str, Any]:
        return {"Ucb": self.c}


@dataclass(frozen=True)
class LinThompson(LinearRule):
    """The best arm under weights drawn from N(fitted weights, sigma² · (ridge · I + XᵀX)⁻¹).

    X holds the contexts of the arm's pulls. Source: Agrawal and Goyal (2013).

    Args:
        sigma: The standard deviation of the noise. With None it is estimated.
    """

    sigma: float | None = None
    ridge: float | None = None
    _checks: ClassVar[dict[str, Check]] = {"sigma": optional(within(0))}

    def _exploration(self) -> dict[str, Any]:
        return {"Thompson": self.sigma}


@dataclass(frozen=True)
class LinEpsilonGreedy(LinearRule):
    """The arm of the highest fitted reward, but with probability `epsilon` any arm.

    The weights are `(ridge · I + XᵀX)⁻¹ Xᵀr`, for the contexts X and rewards r of the arm's pulls.

    Args:
        epsilon: A number, or a schedule that counts steps.
    """

    epsilon: float | Schedule = 0.1
    ridge: float | None = None
    _checks: ClassVar[dict[str, Check]] = {"epsilon": partial(schedules.checked, high=1)}

    def _exploration(self) -> dict[str, Any]:
        return {"EpsilonGreedy": schedules.spec(self.epsilon)}
