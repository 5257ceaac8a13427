"""What bonuses have in common."""

from dataclasses import KW_ONLY
from typing import Any, ClassVar, NamedTuple

from .. import schedules
from .._base import checks
from .._base.description import Description, description
from ..schedules import Schedule
from ._views import BonusContext, View, nothing


class Term(NamedTuple):
    """A bonus fitted to an environment."""

    kind: Any
    """The bonus as the engine reads it."""
    view: View
    peak: float = 1.0
    """What it pays in the best of states, before `beta`."""


@description
class Bonus(Description):
    """Something to add to the task's reward, to make an agent explore. Bonuses add with `+`."""

    def __add__(self, other: "Bonus") -> "Sum":
        if not isinstance(other, Bonus):
            return NotImplemented
        return Sum((self, other))

    def _parts(self) -> "tuple[Weighted, ...]":
        raise TypeError("bonus must be a kind of bonus, such as td.bonus.Count()")

    @property
    def _has_default_weights(self) -> bool:
        return all(part.beta is None for part in self._parts())

    def _given_unit(self) -> float:
        """The size of rewards for which the largest given `beta` is the default, or else 0."""
        return 100 * max(schedules.first_value(part.beta or 0) for part in self._parts())


@description
class Weighted(Bonus):
    """One kind of bonus.

    Args:
        beta: Its weight: the agent explores by the task's reward plus `beta` times the bonus. By
            default it is a hundredth of the size of the rewards. For a policy gradient, a number
            is where the weight starts, and it fades from there.
        optimistic: Whether a number as the agent's `init` is raised by `beta / (1 − gamma)`, the
            worth of a full bonus for ever. If not, an action that has been paid a bonus looks
            better than one that has never been tried.
    """

    beta: float | Schedule | None = None
    _: KW_ONLY
    optimistic: bool = True

    _checks: ClassVar = {
        "beta": checks.optional(schedules.within(0, 1e50)),
        "optimistic": checks.flag,
    }

    def _weight(self, unit: float) -> float | Schedule:
        """`beta`, where rewards are of the size `unit`."""
        return self._default_beta(unit) if self.beta is None else self.beta

    def _default_beta(self, unit: float) -> float | Schedule:
        return 0.01 * unit

    @property
    def _can_grow(self) -> bool:
        """Whether it takes finite states that are not listed in advance."""
        return False

    def _parts(self) -> "tuple[Weighted, ...]":
        return (self,)

    def _term(self, context: BonusContext) -> Term:
        raise NotImplementedError


@description
class Constant(Weighted):
    """Pays `value` at every step. It knows nothing, so it is the control for an experiment.

    Args:
        value: What it pays, before `beta`.
    """

    value: float = 1.0

    _checks: ClassVar = {"value": checks.within(-1e40, 1e40)}

    @property
    def _can_grow(self) -> bool:
        return True

    def _term(self, context: BonusContext) -> Term:
        return Term({"Constant": self.value}, nothing(), peak=max(self.value, 0.0))


@description
class Sum(Bonus):
    """Bonuses that add together, each with its own `beta`. It is what `a + b` gives.

    Args:
        parts: The bonuses.
    """

    parts: tuple[Bonus, ...]

    def __post_init__(self) -> None:
        if not isinstance(self.parts, list | tuple) or not self.parts:
            raise TypeError(f"parts must be a list of bonuses, not {checks.describe(self.parts)}")
        nested = (checked_bonus(part)._parts() for part in self.parts)
        checks.set_frozen(self, parts=tuple(part for parts in nested for part in parts))

    def _parts(self) -> tuple[Weighted, ...]:
        return tuple(part for bonus in self.parts for part in bonus._parts())

    def __repr__(self) -> str:
        return " + ".join(map(repr, self.parts))


def checked_bonus(bonus: object) -> Bonus:
    """A bonus, or the sum of a list of them."""
    if isinstance(bonus, list | tuple) and bonus:
        return Sum(tuple(bonus))
    if not isinstance(bonus, Bonus) or type(bonus) is Bonus:
        given = checks.describe(bonus)
        raise TypeError(f"bonus must be a bonus such as td.bonus.Count(), not {given}")
    return bonus
