"""Blackjack, as Gymnasium has it."""

from functools import cached_property
from typing import Any

from ..._base import checks
from ..._core import training
from ..._core.models import Model
from ...environment.base import checked_time_limit
from ...models import MDP
from ...models.gym.blackjack import Rules


class Blackjack(MDP):
    """Gymnasium's Blackjack-v1, dealt from an endless deck. Action 0 sticks, and 1 hits.

    A state is the observation: (the player's total, the dealer's card, 1 if an ace counts 11).
    Training and rollouts play the game itself. There an observation does not say whether a soft 21
    is a natural, so the solvers take it for one, and charge the difference to a hit that makes any
    other. That gives the game's own values for every policy that sticks on a soft 21.

    Args:
        natural: Whether a natural that wins pays 1.5. It has no effect with `sab`.
        sab: Sutton and Barto's rule, by which a natural beats every hand but another natural.
        time_limit: The steps after which an episode is truncated.

    >>> game = td.envs.Blackjack()
    >>> round(float(game.start @ td.solve(game, gamma=1).v), 4)
    -0.0431
    """

    def __init__(
        self, *, natural: bool = False, sab: bool = True, time_limit: int | None = None
    ) -> None:
        self.natural, self.sab = checks.flag("natural", natural), checks.flag("sab", sab)
        self._adopt(*Rules(self.natural, self.sab).model(), checked_time_limit(time_limit))

    @cached_property
    def _game(self) -> tuple[Model, list[int]]:
        return Rules(self.natural, self.sab).game()

    def _env_factory(self, instances: Any) -> training.EnvFactory:
        return training.EnvFactory.aliased(*self._game, self.time_limit)
