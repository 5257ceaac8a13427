"""Blackjack, as Gymnasium has it."""

from functools import cached_property
from typing import Any

import numpy as np

from ..._base import checks
from ..._base.checks import Floats
from ..._base.saved import publish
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
    other. At `gamma=1` that gives the game's own values for every policy that sticks on a soft
    21. Elsewhere a solution's `bound` covers the difference.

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

    def _model_error(self, v: Floats, gamma: float) -> float:
        """The most by which a policy's values `v` in the model differ from those in the game.

        The charge for a soft 21 is paid a step early, and even by a policy that then hits.
        """
        soft_21s = [self.states.position((21, card, 1)) for card in range(1, 11)]
        sticks = np.allclose(v[soft_21s], self.expected_rewards[soft_21s, 0], rtol=1e-9)
        return Rules(self.natural, self.sab).largest_charge() * (1 - gamma * sticks)

    def _env_factory(self, instances: Any) -> training.EnvFactory:
        return training.EnvFactory.aliased(*self._game, self.time_limit)


publish("tdzero.envs", Blackjack)
