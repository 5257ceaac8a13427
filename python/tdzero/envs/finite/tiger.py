"""The tiger problem."""

import numpy as np

from ..._base import checks
from ..._base.saved import publish
from ...models.pomdp import POMDP, BeliefMDP


class Tiger(BeliefMDP):
    """A tiger waits behind one of two doors. A state is the belief (left, right) in where it is.

    Listening costs 1. Opening a door pays 10, or −100 for the tiger's, and then the tiger hides
    afresh. `pomdp` is the hidden problem.

    Args:
        accuracy: The probability that listening tells the right door.
        resolution: Beliefs that round to the same multiples of this are one state, the first found.
            The bound of a solution covers what that changes.
    """

    def __init__(self, accuracy: float = 0.85, *, resolution: float = 1e-6) -> None:
        right, even = checks.number("accuracy", accuracy, 0, 1), np.full((2, 2), 0.5)
        pomdp = POMDP(
            np.stack([np.eye(2), even, even], axis=1),
            [[-1, -100, 10], [-1, 10, -100]],
            [[[right, 1 - right], [1 - right, right]], even, even],
            states=["left", "right"],
            actions=["listen", "open_left", "open_right"],
            observations=["hear_left", "hear_right"],
        )
        super().__init__(pomdp, resolution)


publish("tdzero.envs", Tiger)
