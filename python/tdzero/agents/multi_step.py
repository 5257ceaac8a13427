"""Control that looks further than one step: by returns, or by traces."""

from typing import Any, ClassVar

from .._base import checks
from .._base.description import description
from .._base.saved import publish
from ..features import Features
from ..schedules import Schedule
from .base import GREEDY_TARGET_ALPHA, HORIZON, RETURN_ALPHA, SHARE, WAITING_STEPS, TDControl
from .env_setup import EnvSetup


@description
class MultiStepControl(TDControl):
    """Control whose targets hold several rewards.

    Args:
        alpha: The step size. By default `VisitDecay(power=0.65)` on a table, and 0.1 on features.
    """

    alpha: float | Schedule | None = None

    _table_alpha = RETURN_ALPHA


@description
class NStepSarsa(MultiStepControl):
    """SARSA whose target is `n` rewards, and then the value of the pair that they lead to.

    `Q(s, a) += alpha · (r₁ + … + gammaⁿ⁻¹ · rₙ + gammaⁿ · Q(sₙ, aₙ) − Q(s, a))`.

    Source: Sutton and Barto (2018), chapter 7.

    Args:
        n: How many rewards a target holds.
    """

    n: int = 4

    _checks: ClassVar = {"n": WAITING_STEPS}

    def _spec(self, setup: EnvSetup) -> Any:
        return {"NStepSarsa": {"control": self._settings(setup), "n": self.n}}


@description
class MonteCarlo(MultiStepControl):
    """When an episode stops, moves each of its pairs toward the return that followed.

    `Q(s, a) += alpha · (G − Q(s, a))`, where G is the discounted return.

    Source: Sutton and Barto (2018), chapter 5.

    Args:
        first_visit: Whether a pair of a finite problem counts only once in an episode.
        horizon: The most steps that wait for their returns. There, as at a time limit, the
            policy's mean of `Q(s′, ·)` stands in for the rest.
    """

    first_visit: bool = True
    horizon: int = HORIZON

    _checks: ClassVar = {"first_visit": checks.flag, "horizon": WAITING_STEPS}

    def _spec(self, setup: EnvSetup) -> Any:
        first_visit = self.first_visit and setup.env.states is not None
        own = {"first_visit": first_visit, "horizon": self.horizon}
        return {"MonteCarlo": {"control": self._settings(setup), **own}}


@description
class TraceControl(MultiStepControl):
    """Control in which an error also moves earlier pairs, by `gamma · lam` less for each step.

    Args:
        lam: How far back an error reaches: 0 is one step, and 1 is the whole episode.
    """

    lam: float = 0.9

    _checks: ClassVar = {"lam": SHARE}


@description
class SarsaLambda(TraceControl):
    """SARSA(λ): an error also moves earlier pairs, by `gamma · lam` less for each step.

    `Q += alpha · (r + gamma · Q(s′, a′) − Q(s, a)) · z`, where z holds the traces.

    Source: Sutton and Barto (2018), chapter 12.

    Args:
        trace: A visit adds to an "accumulating" trace, and resets a "replacing" one. By default
            traces are replacing wherever they can be: with a table or binary features.
    """

    trace: str | None = None

    _watkins: ClassVar[bool] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.trace not in (None, "accumulating", "replacing"):
            raise ValueError(f'trace must be "accumulating" or "replacing", not {self.trace!r}')
        self._replaces(self.features)

    def _replaces(self, features: Features | None) -> bool:
        binary = features is None or features._binary
        if self.trace == "replacing" and not binary:
            name = type(features).__name__
            raise ValueError(f"replacing traces need a table or binary features, not {name}")
        return binary and self.trace != "accumulating"

    def _spec(self, setup: EnvSetup) -> Any:
        kind = {"replacing": self._replaces(setup.features), "watkins": self._watkins}
        return {"SarsaLambda": {"control": self._settings(setup), "lam": self.lam, **kind}}


class WatkinsQ(SarsaLambda):
    """Watkins's Q(λ): Q-learning with traces, which an action that is not greedy cuts.

    `Q += alpha · (r + gamma · max Q(s′, ·) − Q(s, a)) · z`, where z holds the traces.

    Source: Sutton and Barto (2018), chapter 12.

    Args:
        alpha: The step size. By default `VisitDecay(power=0.5)` on a table, and 0.1 on features.
    """

    _watkins = True
    _table_alpha = GREEDY_TARGET_ALPHA


class TrueOnlineSarsa(TraceControl):
    """True online SARSA(λ), whose values are at every step those of the online λ-return.

    With the features x of the pair, its TD error δ, and its value Q₀ before the last update,
    `z = gamma · lam · z + (1 − alpha · gamma · lam · zᵀx) · x` and
    `w += alpha · (δ + Q − Q₀) · z − alpha · (Q − Q₀) · x`.

    Source: Sutton and Barto (2018), chapter 12.
    """

    def _spec(self, setup: EnvSetup) -> Any:
        return {"TrueOnlineSarsa": {"control": self._settings(setup), "lam": self.lam}}


publish("tdzero", MonteCarlo, NStepSarsa, SarsaLambda, TrueOnlineSarsa, WatkinsQ)
