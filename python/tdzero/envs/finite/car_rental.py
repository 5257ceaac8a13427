"""The car rental problem."""

import math

import numpy as np

from ..._base.checks import Floats
from ..._base.saved import publish
from ...models import MDP

_CARS, _MAX_MOVED = 20, 5


class CarRental(MDP):
    """Two lots of 0 to 20 cars. The action moves up to 5 from the first to the second, or back.

    A move costs 2 a car. Then Poisson(3) and Poisson(4) customers rent at 10 each, and Poisson(3)
    and Poisson(2) cars return. Overflow is lost. A step pays the day's expected profit.
    """

    def __init__(self) -> None:
        (first, first_rented), (second, second_rented) = _day(3, 3), _day(4, 2)
        lots = [(a, b) for a in range(_CARS + 1) for b in range(_CARS + 1)]
        moves = np.arange(-_MAX_MOVED, _MAX_MOVED + 1)
        a, b = np.array(lots).T[:, :, None] + [[-moves], [moves]]
        allowed = (a >= 0) & (b >= 0)
        a, b = a.clip(0, _CARS), b.clip(0, _CARS)
        P = (first[a][..., :, None] * second[b][..., None, :]).reshape(-1, len(lots))
        R = 10 * (first_rented[a] + second_rented[b]) - 2 * abs(moves)
        super().__init__(P, R, states=lots, actions=moves, allowed=allowed)


def _day(requests: float, returns: float) -> tuple[Floats, Floats]:
    """For each number of cars in the morning: the distribution at night, and the mean rentals."""
    night, rented = np.zeros((_CARS + 1, _CARS + 1)), np.zeros(_CARS + 1)
    for cars in range(_CARS + 1):
        for out, probability in enumerate(_poisson(requests, cars)):
            rented[cars] += probability * out
            night[cars, cars - out :] += probability * _poisson(returns, _CARS - cars + out)
    return night, rented


def _poisson(mean: float, most: int) -> Floats:
    """The probabilities of 0 to `most`, where `most` stands for itself and all above."""
    terms = [math.exp(-mean) * mean**n / math.factorial(n) for n in range(most + 60)]
    return np.array([*terms[:most], math.fsum(terms[most:])])


publish("tdzero.envs", CarRental)
