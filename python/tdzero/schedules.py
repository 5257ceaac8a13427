"""Settings that change as learning goes on. None of them depends on the budget."""

from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

from ._base import checks
from ._base.saved import Saved, publish_all

__all__ = ["ExponentialDecay", "LinearDecay", "Schedule", "VisitDecay"]


class Schedule(checks.Checked, Saved, ABC):
    """A value for `alpha`, `epsilon`, `tau` or `beta` that moves from `start` toward `end`."""

    start: float
    end: float

    _checks: ClassVar = {"start": checks.number, "end": checks.number}

    @abstractmethod
    def _shape(self) -> dict[str, Any]:
        """The engine's fields besides `start` and `end`."""


@dataclass(frozen=True)
class LinearDecay(Schedule):
    """A straight line from `start` to `end` over so many `steps` or `episodes`, then flat.

    Args:
        start: The value at first.
        end: The value that it reaches and keeps.
        steps: The steps that it takes to get there.
        episodes: Or the episodes. Give one of the two.
    """

    start: float
    end: float
    _: KW_ONLY
    steps: int | None = None
    episodes: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        unit, length = steps_or_episodes(self.steps, self.episodes)
        checks.set_frozen(self, **{unit: length})

    def _shape(self) -> dict[str, Any]:
        unit, length = steps_or_episodes(self.steps, self.episodes)
        return {"length": float(length), "unit": unit}


@dataclass(frozen=True)
class ExponentialDecay(Schedule):
    """`end + (start − end) · rate^t`, where t counts the steps, or the episodes, finished.

    Args:
        start: The value at first.
        end: The value that it approaches.
        rate: The share of the distance to `end` that each step or episode leaves.
        per: "step" or "episode".
    """

    start: float
    end: float = 0.0
    _: KW_ONLY
    rate: float
    per: str = "step"

    _checks: ClassVar = {"rate": checks.within(0, 1, above=True)}

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.per not in ("step", "episode"):
            raise ValueError(f'per must be "step" or "episode", not {self.per!r}')

    def _shape(self) -> dict[str, Any]:
        return {"rate": self.rate, "unit": f"{self.per}s"}


@dataclass(frozen=True)
class VisitDecay(Schedule):
    """`end + (start − end) / n^power` at the nth visit. The defaults give 1/n.

    For a step size n counts visits to the state-action pair, and for a policy to the state.

    Args:
        start: The value at first.
        end: The value that it approaches.
        power: How fast it falls. Step sizes converge for a power above 0.5 and at most 1.
    """

    start: float = 1.0
    end: float = 0.0
    _: KW_ONLY
    power: float = 1.0

    _checks: ClassVar = {"power": checks.within(0, 10, above=True)}

    def _shape(self) -> dict[str, Any]:
        return {"power": self.power}


def checked(
    name: str,
    setting: object,
    low: float = 0.0,
    high: float = checks.LARGEST_MAGNITUDE,
    *,
    above: bool = False,
) -> float | Schedule:
    """A number or a schedule within bounds. A schedule may end at one that `above` excludes."""
    if not isinstance(setting, Schedule):
        return checks.number(name, setting, low, high, above=above)
    checks.number(f"the start of {name}", setting.start, low, high, above=above)
    checks.number(f"the end of {name}", setting.end, low, high)
    return setting


def within(low: float, high: float) -> checks.Check:
    """The check of a number or a schedule."""
    return lambda name, setting: checked(name, setting, low, high)


def spec(setting: float | Schedule, divisor: float = 1.0) -> dict[str, Any]:
    """A number or a schedule, over `divisor`, as the engine reads it."""
    if not isinstance(setting, Schedule):
        return {"Constant": setting / divisor}
    ends = {"start": setting.start / divisor, "end": setting.end / divisor}
    return {type(setting).__name__: ends | setting._shape()}


def follows_episodes(setting: object) -> bool:
    return isinstance(setting, Schedule) and setting._shape().get("unit") == "episodes"


def steps_or_episodes(steps: object, episodes: object, least: int = 1) -> tuple[str, int]:
    """The unit and the length, where exactly one of the two is given."""
    if (steps is None) == (episodes is None):
        raise TypeError("give either steps= or episodes=, and not both")
    unit, length = ("steps", steps) if episodes is None else ("episodes", episodes)
    return unit, checks.count(unit, length, least)


publish_all("tdzero", globals())


def first_value(setting: float | Schedule) -> float:
    return setting.start if isinstance(setting, Schedule) else setting
