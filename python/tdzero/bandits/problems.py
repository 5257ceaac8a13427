"""Simulated arms, numbered from 0."""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np

from .._base import checks
from .._base.checks import Check, Checked, counting, optional, within
from .._base.description import Description, description
from .._base.saved import Saved

MAX_ARMS = 100_000
MAX_FEATURES = 1000
_LIMIT = checks.LARGEST_MAGNITUDE

Numbers: TypeAlias = Sequence[float] | checks.Floats


class ProblemInfo(NamedTuple):
    """What a rule may know of the arms beforehand."""

    arms: int
    features: int = 0
    unit_rewards: bool = True
    """False if rewards are known to leave [0, 1]."""
    sigma: float | Numbers | None = None
    """The standard deviation of rewards that are known to be Gaussian."""
    fractions: bool = False
    """True if rewards are known to lie between 0 and 1 at times."""
    arm_features: int = 0


class Problem(Checked, Saved, ABC):
    """A set of arms to simulate. `len` gives their number."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def _spec(self) -> dict[str, Any]: ...

    def _setting(self) -> ProblemInfo:
        return ProblemInfo(len(self))


@dataclass(frozen=True)
class Testbed(Problem):
    """Each run draws its arms' means from N(0, 1). A reward is N(mean, sigma²).

    Args:
        arms: The number of arms.
        sigma: The standard deviation of a reward.
    """

    arms: int = 10
    sigma: float = 1.0

    # Importing this name into a test module must not make pytest collect it.
    __test__ = False
    _checks: ClassVar[dict[str, Check]] = {"arms": counting(1, MAX_ARMS), "sigma": within(0)}

    def __len__(self) -> int:
        return self.arms

    def _spec(self) -> dict[str, Any]:
        return {"means": [0.0] * self.arms, "scatter": 1.0, "rewards": {"Gaussian": self.sigma}}

    def _setting(self) -> ProblemInfo:
        return ProblemInfo(len(self), unit_rewards=False, sigma=self.sigma)


@dataclass(frozen=True)
class Gaussian(Problem):
    """Arm i pays N(means[i], sigma²).

    Args:
        means: Each arm's mean reward.
        sigma: The standard deviation of a reward: one for all arms, or one for each.
    """

    means: Numbers
    sigma: float | Numbers = 1.0

    def __post_init__(self) -> None:
        means = _one_for_each_arm("means", self.means)
        checks.set_frozen(self, means=means, sigma=per_arm("sigma", self.sigma, len(means), low=0))

    def __len__(self) -> int:
        return len(self.means)

    def __repr__(self) -> str:
        return f"Gaussian({_shown(self.means)}, sigma={_shown(self.sigma)})"

    def _spec(self) -> dict[str, Any]:
        kind = "Gaussian" if isinstance(self.sigma, float) else "UnevenGaussian"
        return {"means": self.means, "scatter": 0.0, "rewards": {kind: self.sigma}}

    def _setting(self) -> ProblemInfo:
        return ProblemInfo(len(self), unit_rewards=False, sigma=self.sigma)


@dataclass(frozen=True)
class Bernoulli(Problem):
    """Arm i pays 1 with probability means[i], and otherwise 0.

    Args:
        means: Each arm's probability of paying.
    """

    means: Numbers
    _checks: ClassVar = {"means": lambda name, x: _one_for_each_arm(name, x, 0, 1)}

    def __len__(self) -> int:
        return len(self.means)

    def __repr__(self) -> str:
        return f"Bernoulli({_shown(self.means)})"

    def _spec(self) -> dict[str, Any]:
        return {"means": self.means, "scatter": 0.0, "rewards": "Bernoulli"}


@dataclass(frozen=True)
class Drifting(Problem):
    """A problem whose means move.

    Args:
        problem: A `Testbed`, `Gaussian` or `Bernoulli` problem, which gives the first means.
        sigma: After each pull every mean takes a step from N(0, sigma²). Bernoulli means are
            reflected at 0 and 1.
        shuffle: After every so many pulls, the means are permuted at random. None for never.
    """

    problem: Problem
    sigma: float = 0.01
    shuffle: int | None = None
    _checks: ClassVar[dict[str, Check]] = {"shuffle": optional(counting())}

    def __post_init__(self) -> None:
        wanted = "a td.bandits.Testbed, Gaussian or Bernoulli"
        checks.require_instance("problem", self.problem, Testbed | Gaussian | Bernoulli, wanted)
        super().__post_init__()
        largest = 1.0 if isinstance(self.problem, Bernoulli) else _LIMIT
        checks.set_frozen(self, sigma=checks.number("sigma", self.sigma, 0, largest))

    def __len__(self) -> int:
        return len(self.problem)

    def _spec(self) -> dict[str, Any]:
        drift = {"sigma": self.sigma, "shuffle": self.shuffle}
        return self.problem._spec() | {"change": {"Drift": drift}}

    def _setting(self) -> ProblemInfo:
        return self.problem._setting()


@description
class Linear(Description, Problem):
    """Each pull shows a context x from N(0, I), and arm i pays N(weights[i] · x, sigma²).

    Args:
        arms: The number of arms: by default the rows of `weights`, or else 10.
        features: The length of a context: by default the columns of `weights`, or else 5.
        sigma: The standard deviation of a reward.
        weights: (arms, features). With None each run draws its own from N(0, 1 / features).
    """

    arms: int | None = None
    features: int | None = None
    sigma: float = 1.0
    weights: Any = None
    _checks: ClassVar[dict[str, Check]] = {"sigma": within(0), "weights": optional(checks.bounded)}

    def __post_init__(self) -> None:
        super().__post_init__()
        shape = (10, 5) if self.weights is None else self.weights.shape
        if len(shape) != 2:
            raise ValueError(f"weights must be (arms, features), but its shape is {shape}")
        arms = checks.count("arms", shape[0] if self.arms is None else self.arms, 1, MAX_ARMS)
        width = shape[1] if self.features is None else self.features
        features = checks.count("features", width, 1, MAX_FEATURES)
        if self.weights is not None and shape != (arms, features):
            raise ValueError(f"weights must have shape {(arms, features)}, not {shape}")
        checks.set_frozen(self, arms=arms, features=features)

    def __len__(self) -> int:
        return self.arms or 0

    def _spec(self) -> dict[str, Any]:
        drawn, features = self.weights is None, self._setting().features
        weights = [0.0] if drawn else self.weights.ravel().tolist()
        return {
            "means": [0.0] * len(self),
            "scatter": features**-0.5 if drawn else 0.0,
            "rewards": {"Gaussian": self.sigma},
            "change": {"Linear": {"features": features, "weights": weights}},
        }

    def _setting(self) -> ProblemInfo:
        return ProblemInfo(len(self), self.features or 0, unit_rewards=False)


@dataclass(frozen=True)
class Samples(Problem):
    """Arm i pays one of rewards[i], drawn with replacement.

    Args:
        rewards: A list of lists, or a dict or a DataFrame with an entry or a column for each arm.
    """

    rewards: Any

    def __post_init__(self) -> None:
        lists = self.rewards
        if isinstance(lists, Mapping) or hasattr(lists, "columns"):
            named = list(lists.items())
        elif np.iterable(lists):
            named = list(itertools.islice(enumerate(lists), MAX_ARMS + 1))
        else:
            raise TypeError(f"rewards must hold a list for each arm, not {checks.describe(lists)}")
        checks.count("the number of arms", len(named), 1, MAX_ARMS)
        arrays = [checks.bounded(f"rewards[{name!r}]", samples) for name, samples in named]
        for (name, _), array in zip(named, arrays, strict=True):
            if array.ndim != 1 or not array.size:
                raise ValueError(f"rewards[{name!r}] must be a flat list of at least one reward")
        checks.set_frozen(self, rewards=tuple(tuple(array.tolist()) for array in arrays))

    def __len__(self) -> int:
        return len(self.rewards)

    def __repr__(self) -> str:
        return f"Samples(<{sum(map(len, self.rewards)):,} rewards of {len(self):,} arms>)"

    def _spec(self) -> dict[str, Any]:
        means = [math.fsum(samples) / len(samples) for samples in self.rewards]
        return {"means": means, "scatter": 0.0, "rewards": {"Samples": self.rewards}}

    def _setting(self) -> ProblemInfo:
        inside = min(map(min, self.rewards)) >= 0 and max(map(max, self.rewards)) <= 1
        fractions = any(0 < reward < 1 for samples in self.rewards for reward in samples)
        return ProblemInfo(len(self), unit_rewards=inside, fractions=fractions)


def per_arm(name: str, value: object, arms: int, low: float = -_LIMIT) -> float | tuple[float, ...]:
    """One number for all arms, or one for each."""
    if checks.floats(name, value).ndim == 0:
        return checks.number(name, value, low)
    numbers = _one_for_each_arm(name, value, low)
    if len(numbers) != arms:
        raise ValueError(
            f"{name} must be one number, or one for each of the {arms} arms, not {len(numbers)}"
        )
    return numbers


def for_all(value: float | Numbers) -> list[float]:
    """A result of `per_arm`, as a list that the engine repeats for all arms."""
    return [value] if isinstance(value, float | int) else list(value)


def _one_for_each_arm(
    name: str, value: object, low: float = -_LIMIT, high: float = _LIMIT
) -> tuple[float, ...]:
    array = checks.floats(name, value)
    if array.ndim != 1 or not 1 <= array.size <= MAX_ARMS:
        raise ValueError(
            f"{name} must be a flat list with a number for each of 1 to {MAX_ARMS:,} arms, "
            f"but its shape is {array.shape}"
        )
    for arm in (array.argmin(), array.argmax()):
        checks.number(f"{name}[{arm}]", array[arm], low, high)
    return tuple(array.tolist())


def _shown(value: float | Numbers) -> str:
    if isinstance(value, float | int):
        return repr(value)
    if len(value) > 12:
        return f"<{len(value):,} arms from {np.min(value):g} to {np.max(value):g}>"
    return repr(list(value))
