"""Rules that only bandits have, and the description of any rule for the core."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

from .. import schedules
from .._base import checks
from .._base.checks import Check, Checked, counting, optional, within
from .._base.saved import Saved
from ..policies import UCB, Policy, Softmax
from ..schedules import Schedule
from .problems import ProblemInfo, for_all, per_arm


class Rule(Checked, Saved, ABC):
    """A way to choose arms that keeps statistics of its own, where a policy reads estimates."""

    @abstractmethod
    def _spec(self, info: ProblemInfo) -> Any: ...

    def _unit_rewards(self) -> str | None:
        """If rewards must be in [0, 1], the advice for others."""
        return None


class LinearRule(Rule):
    """A rule that fits a ridge regression from a context, or arms' features, to the reward.

    Args:
        ridge: The penalty on each weight. With None it follows the scale of that feature: it starts
            as its largest square so far, and fades toward its smallest non-zero one.
    """

    ridge: float | None
    _checks: ClassVar[dict[str, Check]] = {"ridge": optional(within(1e-12, 1e12))}

    @abstractmethod
    def _exploration(self) -> dict[str, Any]: ...

    def _spec(self, info: ProblemInfo) -> Any:
        if not (info.features or info.arm_features):
            raise ValueError(
                f"{type(self).__name__} needs a context: give a Bandit features= or arm_features=, "
                "or simulate on td.bandits.Linear"
            )
        sizes = {"features": info.features, "ridge": self.ridge}
        return {"Linear": sizes | {"exploring": self._exploration()}}


@dataclass(frozen=True)
class Thompson(Rule):
    """Draw a mean for each arm from its posterior, and pull the arm of the highest draw.

    Under the Beta model the posterior is Beta(a + wins, b + losses). Under the Gaussian one it is
    N(average, sigma² / n), or Student's t if `sigma` is unknown. Source: Thompson (1933).

    Args:
        model: "beta" for rewards in [0, 1], or "gaussian" for any. With None, `simulate` takes the
            model and any `sigma` from the problem, and a live bandit uses "beta" until a reward is
            neither 0 nor 1. With None and a `prior` it is always "beta".
        sigma: The known standard deviation of Gaussian rewards. With None it is learned.
        prior: What is believed of each arm beforehand: the (a, b) of a Beta distribution, which
            is (1, 1) by default, or under the Gaussian model the (mean, standard deviation) of the
            arm's mean, which is flat by default.
    """

    model: str | None = None
    sigma: float | None = None
    prior: tuple[float, float] | None = None
    _checks: ClassVar[dict[str, Check]] = {"sigma": optional(within(0))}

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.model not in (None, "beta", "gaussian"):
            raise ValueError(f'model must be "beta" or "gaussian", not {self.model!r}')
        if self.sigma is not None:
            if self.model == "beta":
                raise ValueError("the Beta model has no sigma: leave it out")
            checks.set_frozen(self, model="gaussian")
        if self.prior is not None:
            checks.set_frozen(self, prior=self._checked_prior())

    def _checked_prior(self) -> tuple[float, float]:
        if isinstance(self.prior, Mapping):
            raise TypeError(
                "prior is one pair for every arm, such as (1, 49), and not a dict: to start arms"
                " apart, give each its own history with bandit.update_counts(arm, pulls, successes)"
            )
        pair, gaussian = checks.floats("prior", self.prior), self.model == "gaussian"
        if pair.shape != (2,):
            wanted = "(mean, standard deviation)" if gaussian else "(a, b) of a Beta distribution"
            raise ValueError(f"prior must be the pair {wanted}, not {checks.describe(self.prior)}")
        if gaussian:
            mean = checks.number("the prior's mean", pair[0])
            return mean, checks.number("the prior's standard deviation", pair[1], 1e-100)
        a, b = (checks.number("each number of a Beta prior", x, 1e-6, 1e15) for x in pair)
        return a, b

    def __repr__(self) -> str:
        shown = (f"{name}={value!r}" for name, value in vars(self).items() if value is not None)
        return f"Thompson({', '.join(shown)})"

    def _spec(self, info: ProblemInfo) -> Any:
        may_be_binary = info.unit_rewards and not info.fractions
        if self.model == "beta" or (self.model is None and (self.prior or may_be_binary)):
            return {"BetaThompson": {"prior": self.prior or (1.0, 1.0)}}
        prior = None if self.prior is None else {"mean": self.prior[0], "sd": self.prior[1]}
        sigma = info.sigma if self.model is None else self.sigma
        if sigma is not None:
            return {"GaussianThompson": {"sigma": for_all(sigma), "prior": prior}}
        return {"StudentThompson": {"prior": prior}}

    def _unit_rewards(self) -> str | None:
        advice = 'for other rewards use the Gaussian model, td.bandits.Thompson("gaussian")'
        return advice if self.model == "beta" or (self.model is None and self.prior) else None


@dataclass(frozen=True)
class KLUCB(Rule):
    """Each arm once, then that of the highest q with `n · KL(average, q) <= ln t + c · ln ln t`.

    Rewards must be in [0, 1]. KL is the divergence between two Bernoulli distributions, n counts
    the arm's pulls and t all pulls. Source: Garivier and Cappé (2011).

    Args:
        c: The weight of ln ln t. More explores more.
    """

    c: float = 0.0
    _checks: ClassVar[dict[str, Check]] = {"c": within(0)}

    def _spec(self, info: ProblemInfo) -> Any:
        return {"KlUcb": {"c": self.c}}

    def _unit_rewards(self) -> str | None:
        return "rescale the rewards for KLUCB, or use td.UCB"


@dataclass(frozen=True)
class Gradient(Rule):
    """A softmax over preferences H, where `H[b] += alpha · (reward − baseline) · ([b = a] − π[b])`.

    The baseline is the mean of all rewards so far, the latest included, or 0 without `baseline`.
    Source: Sutton and Barto (2018), section 2.8.

    Args:
        alpha: The step size. With None it is 0.1 over the spread of the rewards, and of K arms
            none falls more than ln(K · ∛(t + 1)) behind the best after t pulls.
        baseline: Whether rewards are measured from their mean.
    """

    alpha: float | Schedule | None = None
    baseline: bool = True
    _checks: ClassVar[dict[str, Check]] = {
        "alpha": optional(partial(schedules.checked, high=1e6, above=True)),
        "baseline": checks.flag,
    }

    def _spec(self, info: ProblemInfo) -> Any:
        alpha = None if self.alpha is None else schedules.spec(self.alpha)
        return {"Preferences": {"Gradient": {"alpha": alpha, "baseline": self.baseline}}}


@dataclass(frozen=True)
class EXP3(Rule):
    """Exponential weights, for rewards in [0, 1] that need follow no distribution.

    Of K arms, each has the probability `p = (1 − exploration) · w / sum(w) + exploration / K`. A
    reward multiplies its arm's weight by `exp(exploration · reward / (p · K))`. Source: Auer,
    Cesa-Bianchi, Freund and Schapire (2002).

    Args:
        exploration: The probability of a uniform choice, which also sets the step size.
    """

    exploration: float = 0.1
    _checks: ClassVar[dict[str, Check]] = {"exploration": within(1e-12, 1)}

    def _spec(self, info: ProblemInfo) -> Any:
        return {"Preferences": {"Exp3": {"exploration": self.exploration}}}

    def _unit_rewards(self) -> str | None:
        return "rescale the rewards for EXP3, or use td.bandits.Gradient"


class Forgetful(Rule):
    """Another rule, on statistics that forget old rewards.

    Args:
        rule: A policy such as `td.UCB()`, `Thompson()`, `KLUCB()` or a linear rule.
    """

    rule: Policy | Rule

    def __post_init__(self) -> None:
        if not isinstance(self.rule, Policy | Thompson | KLUCB | LinearRule):
            raise TypeError(
                f"{type(self).__name__} takes a policy such as td.UCB(), Thompson(), KLUCB() "
                f"or a linear rule, not {checks.describe(self.rule)}"
            )
        super().__post_init__()


@dataclass(frozen=True)
class Discounted(Forgetful):
    """`rule`, where every pull multiplies the weight of all earlier rewards by `gamma`.

    Source: Garivier and Moulines (2011), for UCB.

    Args:
        gamma: In (0, 1]. About the last 1 / (1 − gamma) pulls count.
    """

    rule: Policy | Rule
    gamma: float = 0.99
    _checks: ClassVar[dict[str, Check]] = {"gamma": within(0, 1, above=True)}

    def _spec(self, info: ProblemInfo) -> Any:
        return {"Discount": self.gamma} if self.gamma < 1 else None


@dataclass(frozen=True)
class SlidingWindow(Forgetful):
    """`rule`, where only the last `size` pulls count.

    Source: Garivier and Moulines (2011), for UCB.

    Args:
        size: The pulls that count, of all arms together.
    """

    rule: Policy | Rule
    size: int = 1000
    _checks: ClassVar[dict[str, Check]] = {"size": counting()}

    def _spec(self, info: ProblemInfo) -> Any:
        return {"Window": self.size}


SEQUENTIAL = (Gradient, EXP3, Forgetful)
"""The rules for which the order of the rewards matters."""


def is_linear(rule: object) -> bool:
    """Whether it is a linear rule, with or without forgetting."""
    return isinstance(rule.rule if isinstance(rule, Forgetful) else rule, LinearRule)


def spec(rule: object, info: ProblemInfo, alpha: object, init: object) -> dict[str, Any]:
    """A policy with its estimates' settings, or a rule, as the engine reads it."""
    if isinstance(rule, Forgetful):
        if alpha is not None:
            raise TypeError(f"{rule!r} already forgets old rewards, so leave out alpha")
        return spec(rule.rule, info, None, init) | {"forgetting": rule._spec(info)}
    if not isinstance(rule, Policy | Rule):
        raise TypeError(
            "rule must be a policy such as td.UCB() or a rule such as td.bandits.Thompson(), "
            f"not {checks.describe(rule)}"
        )
    step = None if alpha is None else schedules.checked("alpha", alpha, 0, 1, above=True)
    for name, value in (*vars(rule).items(), ("alpha", step)):
        if schedules.follows_episodes(value):
            raise ValueError(
                f"a bandit has no episodes, so the schedule of {name} must count steps"
            )
    if isinstance(rule, Rule):
        if alpha is not None or init is not None:
            raise TypeError(f"{rule!r} keeps its own statistics, so leave out alpha and init")
        own = {"rule": rule._spec(info), "unit_rewards": rule._unit_rewards(), "hooks": {}}
        # A live bandit cannot know beforehand whether all its rewards will be 0 or 1.
        return own | {"fallback": Thompson("gaussian")._spec(info) if rule == Thompson() else None}
    estimates = {
        "policy": rule._spec(),
        "alpha": None if step is None else schedules.spec(step),
        "init": [] if init is None else for_all(per_arm("init", init, info.arms)),
        "scaled": (isinstance(rule, UCB) and rule.c is None)
        or (isinstance(rule, Softmax) and rule.tau is None),
    }
    return {"rule": {"Policy": estimates}, "unit_rewards": None, "hooks": rule._hooks()}
