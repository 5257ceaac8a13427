"""Agents that learn a model of a finite problem, and plan with it."""

import math
from typing import Any, ClassVar

from .._base import checks
from .._base.description import description
from .._base.former import former_names
from .._base.saved import publish
from ..models import MDP
from ..policies import EpsilonGreedy, Greedy, Policy
from ..schedules import Schedule
from .base import ALPHA, GREEDY_TARGET_ALPHA, SHARE, Agent, TDControl, checked_policy
from .env_setup import EnvSetup

MAX_PLANNING_STEPS = 100_000
_R_MAX_PRECISION = 1e-6
"""The share of the largest value to which R-max plans."""


class _OnTables(Agent):
    def _check_features(self) -> None:
        name = type(self).__name__
        raise ValueError(
            f"{name} learns a model of finite states: it needs a table, not features."
            " features=td.Bins(low, high) makes a table of continuous states"
        )


@description
class DynaQ(_OnTables, TDControl):
    """Q-learning that also learns from steps drawn from a model of what it has seen.

    A planning step draws a seen state, an action tried there, and one of that pair's successors as
    often as it has happened.

    Real and drawn steps alike make `Q(s, a) += alpha · (r + gamma · max Q(s′, ·) − Q(s, a))`.

    Source: Sutton and Barto (2018), chapter 8.

    Args:
        alpha: The step size. By default `VisitDecay(power=0.5)` of a pair's real tries, or 0.1
            on `Bins`, and with `kappa` or `memory`, since a changing task needs large steps.
        planning_steps: How many of them follow each real step.
        kappa: Above 0 it is Dyna-Q+: planning adds `kappa · √(steps since the pair was tried)` to
            the reward, and also draws actions never tried, which it takes to stay put for nothing.
        memory: About how many tries of a pair the model remembers, for a task that changes. By
            default it is all of them, and 1 keeps only the last.
    """

    alpha: float | Schedule | None = None
    planning_steps: int = 10
    kappa: float = 0.0
    memory: int | None = None

    _table_alpha = GREEDY_TARGET_ALPHA

    _checks: ClassVar = {
        "planning_steps": checks.counting(0, MAX_PLANNING_STEPS),
        "kappa": checks.within(0),
        "memory": checks.optional(checks.counting()),
    }

    def _defaults(self, setup: EnvSetup) -> dict[str, Any]:
        if self.alpha is None and (self.kappa or self.memory):
            return {"alpha": ALPHA}
        return super()._defaults(setup)

    def _spec(self, setup: EnvSetup) -> Any:
        planning = {"planning_steps": self.planning_steps, "kappa": self.kappa}
        memory = float(self.memory or math.inf)
        return {"DynaQ": {"control": self._settings(setup), "memory": memory, **planning}}


@description
class PrioritizedSweeping(_OnTables):
    """Sets the values that are furthest off to what a learned model expects, working backward.

    A backup is `Q(s, a) = Σ p(s′|s, a) · (r + gamma · max Q(s′, ·))`, by the frequencies seen.

    Source: Sutton and Barto (2018), chapter 8.

    Args:
        planning_steps: The most pairs that are backed up after each real step.
        gamma: The discount.
        policy: How to pick actions while learning.
        threshold: An error no larger than this is left alone.
    """

    gamma: float = 0.99
    policy: Policy = EpsilonGreedy(0.1)
    planning_steps: int = 10
    threshold: float = 0.0

    _checks: ClassVar = {
        "policy": checked_policy,
        "gamma": SHARE,
        "planning_steps": checks.counting(1, MAX_PLANNING_STEPS),
        "threshold": checks.within(0),
    }

    def _spec(self, setup: EnvSetup) -> Any:
        planning = {"planning_steps": self.planning_steps, "threshold": self.threshold}
        acting = {"gamma": self.gamma, "policy": self.policy._spec()}
        return {"PrioritizedSweeping": acting | planning}


@description
class RMax(_OnTables):
    """Acts greedily on a learned model in which what is unknown pays the most for ever.

    A pair is worth `r_max / (1 − gamma)` until it is known, and is then backed up as in
    `PrioritizedSweeping`.

    Source: Brafman and Tennenholtz (2002).

    Args:
        gamma: The discount, below 1.
        r_max: At least the largest mean reward of a pair. By default it is read from the model.
        policy: How to pick actions while learning.
        init: Must be left at 0.
        tries: How often a pair must be tried to be known.
        planning_steps: The most pairs that are backed up after each real step.
    """

    gamma: float = 0.99
    r_max: float | None = None
    tries: int = 20
    policy: Policy = Greedy()
    planning_steps: int = 1000

    _checks: ClassVar = {
        "policy": checked_policy,
        "gamma": SHARE,
        "planning_steps": checks.counting(1, MAX_PLANNING_STEPS),
        "r_max": checks.optional(checks.number),
        "tries": checks.count,
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.init, float) or self.init != 0:
            raise ValueError("RMax starts from the highest possible values: give r_max, not init")
        if self.gamma == 1:
            raise ValueError("RMax needs gamma below 1, or what is unknown has no finite value")

    def _initial_values(self, setup: EnvSetup) -> float:
        env = setup.env
        if self.r_max is not None:
            r_max = self.r_max
        elif isinstance(env, MDP):
            r_max = float(env.expected_rewards[env.allowed].max(initial=-checks.LARGEST_MAGNITUDE))
        else:
            raise ValueError(f"give RMax an r_max, since {env!r} has no model to read it from")
        # Where every step costs, the best that can happen is that the first one ends the task.
        return max(r_max, r_max / (1 - self.gamma))

    def _spec(self, setup: EnvSetup) -> Any:
        threshold = _R_MAX_PRECISION * (1 - self.gamma) * abs(self._initial_values(setup))
        planning = {"planning_steps": self.planning_steps, "threshold": threshold}
        acting = {"gamma": self.gamma, "policy": self.policy._spec(), "tries": self.tries}
        return {"RMax": acting | planning}


__getattr__ = former_names(__name__)


publish("tdzero", DynaQ, PrioritizedSweeping, RMax)
