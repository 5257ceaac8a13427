"""Agents that learn a policy directly: a softmax, or for continuous actions a Gaussian."""

from dataclasses import field
from typing import Any, ClassVar, NamedTuple

from .. import schedules
from .._base import checks
from .._base.description import description
from .._base.former import former_names
from .._base.saved import publish
from ..environment import Environment
from ..policies import Policy, Softmax
from ..schedules import LinearDecay, Schedule
from .base import ALPHA, HORIZON, SHARE, WAITING_STEPS, Agent, normalized_defaults
from .env_setup import EnvSetup
from .gaussian import GaussianSetup
from .setup import Setup, setup_of

FEATURES_ALPHA = 0.02
_RISING_STEPS = 300_000


class _GaussianDefaults(NamedTuple):
    alpha: float
    std: float
    std_alphas: tuple[float, float]
    """It starts small, or a cost of acting would end exploration before any reward was found."""


@description
class PolicyGradient(Agent):
    """Picks actions by the softmax of preferences, which `result.q` holds and `init` starts.

    Continuous actions are drawn from a Gaussian policy instead, which `init` may be given.

    Args:
        alpha: The step size of the preferences.
        gamma: The discount.
        critic_alpha: The step size of the state values in `result.v`, which start at 0.
        normalize: Whether advantages are divided by their running root mean square and clipped to
            ±5, so that the units of the rewards do not matter. By default, unless `alpha` is given
            and the actions are discrete.
        std: For continuous actions, the first standard deviation, as a share of half their range,
            or in their own units where they lack a bound. By default 1 for `ActorCritic`, and 1.5
            for `Reinforce`.
        std_alpha: For continuous actions, the step size of the log standard deviation. By default
            it rises over 300,000 steps, in proportion to a number given as `alpha`. With 0 the
            deviation stays fixed.
    """

    alpha: float | Schedule | None = None
    gamma: float = 0.99
    critic_alpha: float | Schedule | None = None
    normalize: bool | None = field(default=None, kw_only=True)
    std: float | None = field(default=None, kw_only=True)
    std_alpha: float | Schedule | None = field(default=None, kw_only=True)

    _acts_continuously = True

    _table_alpha: ClassVar[float | Schedule] = 0.005
    """The default on a table. A larger one settles on a small reward before finding a later one."""
    _critic_alpha: ClassVar[float] = ALPHA
    """The default of `critic_alpha` that goes with the default `alpha`."""
    _gaussian: ClassVar[_GaussianDefaults]

    _checks: ClassVar = {
        "gamma": SHARE,
        "normalize": checks.optional(checks.flag),
        "std": checks.optional(checks.within(1e-6, 1e6)),
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_step_sizes("alpha", "critic_alpha", "std_alpha", optional=True)

    def _defaults(self, setup: EnvSetup) -> dict[str, Any]:
        if setup.env._action_box:
            return self._gaussian_defaults()
        alpha = self._table_alpha if setup.features is None else FEATURES_ALPHA
        defaults = normalized_defaults(self, "alpha", alpha)
        if self.critic_alpha is None:
            defaults["critic_alpha"] = self._critic_alpha if self.alpha is None else ALPHA
        return defaults

    def _gaussian_defaults(self) -> dict[str, Any]:
        """Unlike a softmax, a Gaussian has no limit to how far one large advantage can throw it, so
        advantages are normalised even if `alpha` is given."""
        usual = self._gaussian
        pace = self.alpha / usual.alpha if isinstance(self.alpha, float) else 1.0
        first, last = (pace * size for size in usual.std_alphas)
        defaults = {
            "alpha": usual.alpha,
            "std_alpha": LinearDecay(first, last, steps=_RISING_STEPS),
            "critic_alpha": self._critic_alpha,
            "normalize": True,
        }
        return {name: value for name, value in defaults.items() if getattr(self, name) is None}

    def _learned_rule(self) -> Policy:
        return Softmax()

    def _settings(self, setup: EnvSetup) -> dict[str, Any]:
        assert self.alpha is not None
        assert self.critic_alpha is not None
        settings = {
            "alpha": schedules.spec(self.alpha, setup.alpha_divisor),
            "critic_alpha": schedules.spec(self.critic_alpha, setup.alpha_divisor),
            "gamma": self.gamma,
            "normalize": self.normalize,
        }
        if isinstance(setup, GaussianSetup):
            assert self.std_alpha is not None
            settings["std_alpha"] = schedules.spec(self.std_alpha, setup.alpha_divisor)
            settings["policy"] = setup.policy_spec()
        return settings


@setup_of.register
def _setup_of(agent: PolicyGradient, env: Environment) -> Setup:
    if env._action_box:
        return GaussianSetup(agent, env)
    if agent.std is not None or agent.std_alpha is not None:
        raise ValueError(f"std and std_alpha are for continuous actions, which {env!r} lacks")
    return Setup(agent, env)


@description
class Reinforce(PolicyGradient):
    """When an episode stops, makes each action likelier in proportion to the return after it.

    With the return G, `θ += alpha · (G − V(s)) · ∇ log π(a|s)` and
    `V(s) += critic_alpha · (G − V(s))`.

    Source: Sutton and Barto (2018), chapter 13.

    Args:
        alpha: The step size of the preferences, which `result.q` holds. By default it rises
            from 0.002 to 0.02 over 300,000 steps on a table, and is 0.02 on features. With
            continuous actions it is that of the mean, and by default 0.02.
        critic_alpha: The step size of the state values in `result.v`. By default 0.03, or 0.1 if
            `alpha` is given and the actions are discrete.
        baseline: Whether to subtract the state's value from each return, which cuts the noise.
        horizon: The most steps that wait for their returns. There, as at a time limit, the
            state's value stands in for the rest.
    """

    baseline: bool = True
    horizon: int = HORIZON

    _table_alpha = LinearDecay(0.002, 0.02, steps=300_000)
    # Whole returns are noisy, and so would be a baseline that followed them closely.
    _critic_alpha = 0.03
    _gaussian = _GaussianDefaults(0.02, 1.5, (0.0, 0.02))

    _checks: ClassVar = {"baseline": checks.flag, "horizon": WAITING_STEPS}

    def _spec(self, setup: EnvSetup) -> Any:
        own = {"baseline": self.baseline, "horizon": self.horizon}
        return {
            "GaussianReinforce" if setup.env._action_box else "Reinforce": self._settings(setup)
            | own
        }


@description
class ActorCritic(PolicyGradient):
    """At every step, makes recent actions likelier in proportion to the critic's TD error.

    With `δ = r + gamma · V(s′) − V(s)`, `θ += alpha · δ · z`, where z is a trace of `∇ log π(a|s)`.
    The critic V learns by TD(λ).

    Source: Sutton and Barto (2018), chapter 13.

    Args:
        alpha: The step size of the preferences, which `result.q` holds. By default 0.005 on a
            table, and 0.02 on features. With continuous actions it is that of the mean, and by
            default 0.05.
        critic_alpha: The step size of the state values in `result.v`, by default 0.1.
        lam: How far back the traces of both reach. With 0 it is one-step actor-critic.
    """

    lam: float = 0.8

    _gaussian = _GaussianDefaults(0.05, 1.0, (0.005, 0.03))

    _checks: ClassVar = {"lam": SHARE}

    def _spec(self, setup: EnvSetup) -> Any:
        return {
            "GaussianActorCritic" if setup.env._action_box else "ActorCritic": self._settings(setup)
            | {"lam": self.lam}
        }


__getattr__ = former_names(__name__)


publish("tdzero", ActorCritic, Reinforce)
