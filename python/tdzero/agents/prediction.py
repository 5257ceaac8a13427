"""Agents that learn the values of a given policy."""

from typing import Any, ClassVar

from .. import schedules
from .._base import checks
from .._base.description import description
from .._base.saved import publish
from ..schedules import Schedule
from .base import HORIZON, SHARE, WAITING_STEPS
from .env_setup import EnvSetup
from .prediction_setup import PredictionAgent


@description
class SteppedPrediction(PredictionAgent):
    """Prediction that moves its values a step at a time.

    Args:
        alpha: The step size: about the largest share of an error that one update removes.
    """

    alpha: float | Schedule = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_step_sizes("alpha")

    def _settings(self, setup: EnvSetup, **own: Any) -> dict[str, Any]:
        alpha = schedules.spec(self.alpha, setup.alpha_divisor)
        return {"alpha": alpha, **own}


class TD(SteppedPrediction):
    """TD(0): learns the values of `policy`, by `V(s) += alpha · (r + gamma · V(s′) − V(s))`.

    Source: Sutton and Barto (2018), chapter 6.
    """

    def _spec(self, setup: EnvSetup) -> Any:
        return {"TdLambda": self._settings(setup, lam=0.0)}


@description
class NStepTD(SteppedPrediction):
    """`TD` whose target is `n` rewards, and then the value of the state that they lead to.

    `V(s) += alpha · (r₁ + … + gammaⁿ⁻¹ · rₙ + gammaⁿ · V(sₙ) − V(s))`.

    Source: Sutton and Barto (2018), chapter 7.

    Args:
        n: How many rewards a target holds.
    """

    n: int = 4

    _checks: ClassVar = {"n": WAITING_STEPS}

    def _spec(self, setup: EnvSetup) -> Any:
        return {"NStepTd": self._settings(setup, n=self.n)}


@description
class TDLambda(SteppedPrediction):
    """`TD` with accumulating traces, which fade by `gamma · lam` at each step.

    `V += alpha · (r + gamma · V(s′) − V(s)) · z`, where z holds the traces.

    Source: Sutton and Barto (2018), chapter 12.

    Args:
        lam: How far back an error reaches: 0 is one step, and 1 is the whole episode.
    """

    lam: float = 0.8

    _checks: ClassVar = {"lam": SHARE}

    def _spec(self, setup: EnvSetup) -> Any:
        return {"TdLambda": self._settings(setup, lam=self.lam)}


class TrueOnlineTD(TDLambda):
    """True online TD(λ), whose values are at every step those of the online λ-return.

    The update is that of `TrueOnlineSarsa`, with state values in place of action values.

    Source: Sutton and Barto (2018), chapter 12.
    """

    def _spec(self, setup: EnvSetup) -> Any:
        return {"TrueOnlineTd": self._settings(setup, lam=self.lam)}


@description
class TDC(SteppedPrediction):
    """`TD` with a gradient correction, which stays stable off the policy with features.

    With features x, TD error δ and importance ratio ρ,
    `w += alpha · ρ · (δ · x − gamma · hᵀx · x′)` and `h += beta · ρ · (δ − hᵀx) · x`.

    Source: Sutton and Barto (2018), chapter 11.

    Args:
        beta: The step size of the second weights h, which predict the TD error.
    """

    beta: float | Schedule = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_step_sizes("beta")

    def _spec(self, setup: EnvSetup) -> Any:
        beta = schedules.spec(self.beta, setup.alpha_divisor)
        return {"Tdc": self._settings(setup, beta=beta)}


@description
class MonteCarloPrediction(SteppedPrediction):
    """When an episode stops, moves each of its values toward the return that followed.

    With `alpha=td.VisitDecay()` a value is the mean of its returns.

    `V(s) += alpha · (G − V(s))`, where G is the discounted return.

    Source: Sutton and Barto (2018), chapter 5.

    Args:
        first_visit: Whether a value of a finite problem counts only once in an episode.
        weighted: Whether importance sampling is weighted, which needs a table, or ordinary. By
            default it is weighted wherever it can be.
        horizon: The most steps that wait for their returns. There, as at a time limit, the next
            state's value stands in for the rest.
    """

    first_visit: bool = True
    weighted: bool | None = None
    horizon: int = HORIZON

    _checks: ClassVar = {
        "first_visit": checks.flag,
        "weighted": checks.optional(checks.flag),
        "horizon": WAITING_STEPS,
    }

    def _check_features(self) -> None:
        super()._check_features()
        if self.weighted:
            raise ValueError("weighted importance sampling needs a table, not features")

    def _spec(self, setup: EnvSetup) -> Any:
        own = {
            "first_visit": self.first_visit and setup.env.states is not None,
            "weighted": setup.features is None and self.weighted is not False,
            "horizon": self.horizon,
        }
        return {"MonteCarloPrediction": self._settings(setup, **own)}


@description
class LSTD(PredictionAgent):
    """Least-squares TD(λ): solves for the weights that TD(λ) would settle on, with no step size.

    With features x and their trace z, it sums `A += z · (x − gamma · x′)ᵀ` and `b += z · r`, and
    solves `(A + ridge · I) · w = b + ridge · init`.

    Source: Sutton and Barto (2018), chapter 9.

    Args:
        lam: How far back an error reaches: 0 is one step, and 1 is the whole episode.
        ridge: Draws the weights toward `init`, about as strongly as that many steps would, and
            decides those that the data leave open.
    """

    lam: float = 0.0
    ridge: float = 1e-3

    _solves_equations = True
    _checks: ClassVar = {"lam": SHARE, "ridge": checks.within(0, above=True)}

    def _spec(self, setup: EnvSetup) -> Any:
        return {"Lstd": {"lam": self.lam}}


publish("tdzero", LSTD, TD, TDC, MonteCarloPrediction, NStepTD, TDLambda, TrueOnlineTD)
