"""Control that learns from one step at a time."""

from typing import Any, ClassVar

from .. import schedules
from .._base.description import description
from .._base.former import former_names
from .._base.saved import publish
from ..policies import EpsilonGreedy, Policy
from ..schedules import Schedule, VisitDecay
from .base import Agent, TDControl, checked_policy
from .env_setup import EnvSetup


class Sarsa(TDControl):
    """Learns the values of the policy that it follows, exploration included.

    `Q(s, a) += alpha · (r + gamma · Q(s′, a′) − Q(s, a))`, where a′ is picked before the update.

    Source: Sutton and Barto (2018), chapter 6.
    """

    def _spec(self, setup: EnvSetup) -> Any:
        return {"Sarsa": self._settings(setup)}


class ExpectedSarsa(TDControl):
    """SARSA without the noise of the next action: it takes the policy's mean of `Q(s′, ·)`.

    `Q(s, a) += alpha · (r + gamma · Σ π(a′|s′) Q(s′, a′) − Q(s, a))`.

    Source: Sutton and Barto (2018), chapter 6.
    """

    def _spec(self, setup: EnvSetup) -> Any:
        return {"ExpectedSarsa": self._settings(setup)}


@description
class DoubleQLearning(TDControl):
    """Q-learning without the bias of a maximum, from two estimates.

    At each step one of them, drawn at random, names the best next action and moves toward what the
    other says it is worth. The agent acts on their mean, which is also `result.q`.

    `Q₁(s, a) += alpha · (r + gamma · Q₂(s′, argmax Q₁(s′, ·)) − Q₁(s, a))`, or the reverse.

    Source: Sutton and Barto (2018), chapter 6.

    Args:
        alpha: The step size. `VisitDecay` counts each estimate's own updates of a pair. By default
            it is `VisitDecay(0.5, power=0.5)` on a table, and 0.1 on features.
    """

    alpha: float | Schedule | None = None

    # A first step of 1 would copy one estimate's worst guess into the other, for good.
    _table_alpha = VisitDecay(0.5, power=0.5)

    def _spec(self, setup: EnvSetup) -> Any:
        return {"DoubleQLearning": self._settings(setup)}


@description
class DifferentialSarsa(Agent):
    """Seeks the highest reward per step, with no discount.

    With `error = r − R + Q(s′, a′) − Q(s, a)`, `Q(s, a) += alpha · error` and `R += beta · error`.
    An ending is a step like any other, to the start of the next episode. `result.average_reward`
    is R.

    Source: Sutton and Barto (2018), chapter 10.

    Args:
        alpha: The step size of the values.
        beta: The step size of the average reward.
        policy: How to pick actions while learning.
    """

    alpha: float | Schedule = 0.1
    beta: float | Schedule = 0.001
    policy: Policy = EpsilonGreedy(0.1)

    _checks: ClassVar = {"policy": checked_policy, "beta": schedules.within(0, 1)}

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_step_sizes("alpha")

    def _spec(self, setup: EnvSetup) -> Any:
        alpha, beta = schedules.spec(self.alpha, setup.alpha_divisor), schedules.spec(self.beta)
        return {"DifferentialSarsa": {"alpha": alpha, "beta": beta, "policy": self.policy._spec()}}


__getattr__ = former_names(__name__)


publish("tdzero", DifferentialSarsa, DoubleQLearning, ExpectedSarsa, Sarsa)
