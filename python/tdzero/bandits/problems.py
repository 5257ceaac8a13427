"""Simulated arms, numbered from 0."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from .. import _checks

MOST_ARMS = 100_000

Numbers: TypeAlias = Sequence[float] | _checks.Floats


class Problem(ABC):
    """A set of arms to simulate. `len` gives their number."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def _spec(self) -> dict[str, Any]: ...


@dataclass(frozen=True)
class Testbed(Problem):
    """Each run draws its arms' means from N(0, 1). A reward is N(mean, sigma²)."""

    arms: int = 10
    sigma: float = 1.0

    # Importing this name into a test module must not make pytest collect it.
    __test__ = False

    def __post_init__(self) -> None:
        arms = _checks.count("arms", self.arms, 1, MOST_ARMS)
        _checks.settle(self, arms=arms, sigma=_checks.number("sigma", self.sigma, 0))

    def __len__(self) -> int:
        return self.arms

    def _spec(self) -> dict[str, Any]:
        return {"means": [0.0] * self.arms, "scatter": 1.0, "rewards": {"Gaussian": self.sigma}}


@dataclass(frozen=True)
class Gaussian(Problem):
    """Arm i pays N(means[i], sigma²). `sigma` is one standard deviation, or one for each arm."""

    means: Numbers
    sigma: float | Numbers = 1.0

    def __post_init__(self) -> None:
        means = _one_for_each_arm("means", self.means)
        _checks.settle(self, means=means, sigma=per_arm("sigma", self.sigma, len(means), low=0))

    def __len__(self) -> int:
        return len(self.means)

    def __repr__(self) -> str:
        return f"Gaussian({_shown(self.means)}, sigma={_shown(self.sigma)})"

    def _spec(self) -> dict[str, Any]:
        kind = "Gaussian" if isinstance(self.sigma, float) else "UnevenGaussian"
        return {"means": self.means, "scatter": 0.0, "rewards": {kind: self.sigma}}


@dataclass(frozen=True)
class Bernoulli(Problem):
    """Arm i pays 1 with probability means[i], and otherwise 0."""

    means: Numbers

    def __post_init__(self) -> None:
        _checks.settle(self, means=_one_for_each_arm("means", self.means, 0, 1))

    def __len__(self) -> int:
        return len(self.means)

    def __repr__(self) -> str:
        return f"Bernoulli({_shown(self.means)})"

    def _spec(self) -> dict[str, Any]:
        return {"means": self.means, "scatter": 0.0, "rewards": "Bernoulli"}


def per_arm(
    name: str, value: object, arms: int, low: float = -_checks.LARGEST_MAGNITUDE
) -> float | tuple[float, ...]:
    """One number for all arms, or one for each."""
    if _checks.floats(name, value).ndim == 0:
        return _checks.number(name, value, low)
    numbers = _one_for_each_arm(name, value, low)
    if len(numbers) != arms:
        raise ValueError(
            f"{name} must be one number, or one for each of the {arms} arms, not {len(numbers)}"
        )
    return numbers


def for_all(value: float | Numbers, arms: int) -> list[float]:
    """A result of `per_arm`, spelled out for each arm."""
    return [value] * arms if isinstance(value, float | int) else list(value)


def _one_for_each_arm(
    name: str,
    value: object,
    low: float = -_checks.LARGEST_MAGNITUDE,
    high: float = _checks.LARGEST_MAGNITUDE,
) -> tuple[float, ...]:
    array = _checks.floats(name, value)
    if array.ndim != 1 or not 1 <= array.size <= MOST_ARMS:
        raise ValueError(
            f"{name} must be a flat list with a number for each of 1 to {MOST_ARMS:,} arms, "
            f"but its shape is {array.shape}"
        )
    for arm in (array.argmin(), array.argmax()):
        _checks.number(f"{name}[{arm}]", array[arm], low, high)
    return tuple(array.tolist())


def _shown(value: float | Numbers) -> str:
    if isinstance(value, float | int):
        return repr(value)
    if len(value) > 12:
        return f"<{len(value):,} arms from {np.min(value):g} to {np.max(value):g}>"
    return repr(list(value))
