"""Bonuses that fall as a state is seen more often."""

from dataclasses import KW_ONLY
from typing import ClassVar

from .._base import checks
from .._base.description import description
from ..features import Bins, Features
from . import _views
from ._views import BonusContext
from .base import Term, Weighted


@description
class Count(Weighted):
    """Pays `beta / √n` for the nth arrival at a state, or the nth use of a state-action pair.

    A step that terminates arrives nowhere, and is always counted by its pair.

    Source: Strehl and Littman (2008).

    >>> agent = td.QLearning(bonus=td.bonus.Count(0.1))
    >>> result = td.train(agent, td.envs.CliffWalking(), steps=20_000, seed=0)
    >>> bool(result.q.values.max() <= 0)  # The task's values, without the bonus.
    True

    Args:
        on: "states" or "pairs".
        bins: The cells to count continuous states in. By default the agent's own `Bins`, or else
            even ones over the bounds.
    """

    on: str = "states"
    _: KW_ONLY
    bins: Bins | None = None

    _checks: ClassVar = {"bins": _views.checked_bins}

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.on, str) or self.on not in ("states", "pairs"):
            raise ValueError(f'on must be "states" or "pairs", not {checks.describe(self.on)}')

    @property
    def _can_grow(self) -> bool:
        return self.bins is None

    def _term(self, context: BonusContext) -> Term:
        if self.on == "pairs" and context.env._action_box:
            raise ValueError('continuous actions cannot be counted: use on="states"')
        view = _views.cells("Count", context, self.bins)
        return Term({"Count": {"pairs": self.on == "pairs"}}, view)


@description
class SimHash(Weighted):
    """Pays `beta / √n` for the nth arrival at a code: the side of each random plane a state is on.

    Each plane passes through a random point within the bounds. A coordinate `x` without bounds is
    seen as `x / (1 + |x|)`. Finite states need no hashing, and are counted exactly.

    Source: Tang et al. (2017).

    Args:
        bits: The number of planes, up to 64. More tell nearer states apart. By default 64 in up
            to three dimensions, where planes cut few cells, and else 32.
        features: What to hash in place of the coordinates. They should lie within about ±1.
        slots: The counters of four bytes that all codes share. Counts come out too high once
            there are about as many codes.
    """

    bits: int | None = None
    _: KW_ONLY
    features: Features | None = None
    slots: int = 2**18

    _checks: ClassVar = {
        "features": _views.OPTIONAL_FEATURES,
        "bits": checks.optional(checks.counting(1, 64)),
        "slots": checks.counting(1, 2**28),
    }

    @property
    def _can_grow(self) -> bool:
        return self.features is None

    def _term(self, context: BonusContext) -> Term:
        if context.env.states is not None and self.features is None:
            return Count()._term(context)
        view = _views.vectors(context, self.features)
        bits = self.bits or (64 if view.size <= 3 else 32)
        return Term({"SimHash": {"bits": bits, "slots": self.slots}}, view)
