"""What agents have in common."""

import copy
import inspect
from dataclasses import KW_ONLY
from typing import TYPE_CHECKING, Any, ClassVar, Self

from .. import schedules
from .._base import checks
from .._base.description import Description, description, kept
from .._base.saved import publish
from ..environment import Environment
from ..features import Features
from ..policies import EpsilonGreedy, FirstBest, GaussianPolicy, Policy
from ..schedules import Schedule, VisitDecay
from ..values import ActionValues, StateValues
from ..values.linear import LARGEST_RAW_ALPHA, checked_features
from .env_setup import EnvSetup

# Bonuses are slow to import, so they load with the first agent that has one.
if TYPE_CHECKING:
    from ..bonus import Bonus
ALPHA = 0.1
# A constant step leaves noise that hides the small differences between actions in a stochastic
# task. Returns are noisier than greedy targets, so their steps fall faster.
GREEDY_TARGET_ALPHA = VisitDecay(power=0.5)
RETURN_ALPHA = VisitDecay(power=0.65)
HORIZON = 10_000

SHARE = checks.within(0, 1)
"""The check of `gamma` and `lam`."""
WAITING_STEPS = checks.counting(1, 10**6)
"""The check of `n` and `horizon`."""


def checked_policy(name: str, policy: object) -> Policy:
    if not isinstance(policy, Policy):
        given = checks.describe(policy)
        fix = ". For a function of the values, give td.CustomPolicy(function)" * inspect.isroutine(
            policy
        )
        raise TypeError(f"{name} must be a policy such as td.EpsilonGreedy(0.1), not {given}{fix}")
    return policy


def _frozen_init(name: str, init: Any) -> Any:
    """`init` as it is now, so that a later change to the user's object changes no agent."""
    if isinstance(init, ActionValues | StateValues):
        return copy.deepcopy(init)
    if callable(init):
        return init
    array = checks.bounded(name, init)
    if hasattr(init, "iloc"):
        return init.copy()
    return array if array.ndim else float(array)


@description
class Agent(Description):
    """A learning algorithm with its settings.

    Args:
        features: What the values are linear in. By default, a table where states are finite, and
            `Tiles` over the bounds where they are continuous.
        init: The values to start from: a number, an array, or a value function.
        scale_alpha: Whether to divide step sizes by `features.alpha_divisor`.
        bonus: An exploration bonus from `td.bonus`, which is added to the rewards that it acts on.
    """

    _: KW_ONLY
    features: Features | None = None
    init: Any = 0.0
    scale_alpha: bool = True
    bonus: "Bonus | None" = None

    _controls: ClassVar[bool] = True
    """Whether it seeks a better policy, and does not merely predict the values of a given one."""
    _acts_continuously: ClassVar[bool] = False
    """Whether it takes continuous actions too."""
    _fading_steps: ClassVar[int] = 100_000
    """The steps in which a policy gradient's bonus falls by a factor of e."""
    _checks: ClassVar = {"init": _frozen_init, "scale_alpha": checks.flag}

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.features is not None and not checked_features(self.features)._tabular:
            self._check_features()
        if self.bonus is not None:
            if not self._controls:
                name = type(self).__name__
                raise ValueError(f"{name} predicts a given policy's values, so it takes no bonus")
            from ..bonus.base import checked_bonus

            checks.set_frozen(self, bonus=checked_bonus(self.bonus))

    def _view_of(self, env: Environment) -> Environment:
        """The environment, or another form of it whose states suit the agent better."""
        return env

    def _check_features(self) -> None:
        """Raise unless the agent can learn with features."""
        if self._counts_visits:
            raise ValueError(
                "VisitDecay and UCB count visits, which needs a table, not features."
                " features=td.Bins(low, high) makes a table of continuous states"
            )

    @kept
    def _counts_visits(self) -> bool:
        return any(
            isinstance(value, VisitDecay) or (isinstance(value, Policy) and value._counts_visits)
            for value in self._fields().values()
        )

    def _hooks(self) -> dict[str, Any]:
        """The user's own functions that the engine calls."""
        policies = (value for value in self._fields().values() if isinstance(value, Policy))
        return {name: hook for policy in policies for name, hook in policy._hooks().items()}

    def _check_step_sizes(self, *names: str, optional: bool = False) -> None:
        """Only a step on features that is not scaled may pass 1."""
        raw = self.features is not None and not self.scale_alpha
        check = schedules.within(0, LARGEST_RAW_ALPHA if raw else 1)
        check = checks.optional(check) if optional else check
        checks.set_frozen(self, **{name: check(name, getattr(self, name)) for name in names})

    def _defaults(self, setup: EnvSetup) -> dict[str, Any]:
        """What the settings that were left as None are on a problem."""
        return {}

    @property
    def _init_values(self) -> Any:
        """`init`, or the weights in it if it is a policy for continuous actions."""
        return (
            getattr(self.init, "_columns", self.init)
            if isinstance(self.init, GaussianPolicy)
            else self.init
        )

    def _initial_values(self, setup: EnvSetup) -> Any:
        return self._init_values

    def _with(self, **settings: Any) -> Self:
        """The same agent with other settings, which are not checked."""
        changed = copy.copy(self)
        checks.set_frozen(changed, **settings)
        return changed

    def _learned_rule(self) -> Policy:
        """What `result.policy` applies to `result.q`."""
        return FirstBest()

    def _spec(self, setup: EnvSetup) -> Any:
        """The agent as the engine reads it."""
        raise NotImplementedError


@description
class TDControl(Agent):
    """An agent that acts by a policy on the values that it learns.

    Args:
        alpha: The step size: about the largest share of an error that one update removes. Where
            the default is None, it falls with a pair's visits on a table, and is 0.1 on features.
        gamma: The discount.
        policy: How to pick actions while learning.
    """

    alpha: float | Schedule | None = ALPHA
    gamma: float = 0.99
    policy: Policy = EpsilonGreedy(0.1)

    _table_alpha: ClassVar[float | Schedule] = ALPHA
    """What `alpha=None` means on a table."""

    _checks: ClassVar = {"policy": checked_policy, "gamma": SHARE}

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_step_sizes("alpha", optional=True)

    def _defaults(self, setup: EnvSetup) -> dict[str, Any]:
        if self.alpha is not None:
            return {}
        return {"alpha": self._table_alpha if setup.features is None else ALPHA}

    def _settings(self, setup: EnvSetup) -> dict[str, Any]:
        assert self.alpha is not None
        alpha = schedules.spec(self.alpha, setup.alpha_divisor)
        return {"alpha": alpha, "gamma": self.gamma, "policy": self.policy._spec()}


def normalized_defaults(agent: Any, name: str, step_size: float | Schedule) -> dict[str, Any]:
    """The defaults of `normalize` and of a step size, which is left in its own units if given."""
    given = getattr(agent, name)
    normalize = given is None if agent.normalize is None else agent.normalize
    return {name: step_size if given is None else given, "normalize": normalize}


publish("tdzero", Agent)
