"""The rules of Gymnasium's Blackjack, as finite models.

An observation does not say whether a soft 21 is a natural, which pays more. So the game is played
on hands, which do say, and the model for planning is on observations.
"""

import functools
import itertools
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..._base.labels import Labels
from ..._core.models import Model
from .. import _explore

DECK = (1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 10, 10, 10)
SHAPE = (32, 11, 2)
"""The observation space: the player's total, the dealer's card, and whether an ace counts 11."""
_STICK, _HIT = 0, 1
_DRAWS = {card: count / len(DECK) for card, count in Counter(DECK).items()}
_MAX_SOFT_21_PROBABILITY = (1 + 1 / 13) ** 8 / 13
"""That of hitting soft 12 until it is soft 21, where one card in 13 gives each total on the way."""

_Outcomes = Iterator[tuple[float, Any, float, bool]]


class _Hand(NamedTuple):
    total: int
    showing: int
    soft: int
    natural: bool = False

    def plus(self, card: int) -> "_Hand":
        hard = self.total - 10 * self.soft + card
        soft = int((self.soft or card == 1) and hard + 10 <= 21)
        return _Hand(hard + 10 * soft, self.showing, soft)


def _dealt(first: int, second: int, showing: int) -> _Hand:
    hand = _Hand(0, showing, 0).plus(first).plus(second)
    return hand._replace(natural=hand.total == 21)


@functools.cache
def _dealer_ends(hand: _Hand) -> dict[tuple[int, bool], float]:
    """The probability of each final score, 0 for a bust, and of whether that is a natural."""
    if hand.total >= 17:
        return {(hand.total if hand.total <= 21 else 0, hand.natural): 1.0}
    return _mixed({card: hand.plus(card) for card in _DRAWS})


def _mixed(after: dict[int, _Hand]) -> dict[tuple[int, bool], float]:
    ends: dict[tuple[int, bool], float] = {}
    for card, hand in after.items():
        for end, probability in _dealer_ends(hand).items():
            ends[end] = ends.get(end, 0.0) + _DRAWS[card] * probability
    return ends


@functools.cache
def _dealer_showing(card: int) -> dict[tuple[int, bool], float]:
    return _mixed({hole: _dealt(card, hole, 0) for hole in _DRAWS})


class Rules(NamedTuple):
    """Gymnasium's two options."""

    natural: bool
    sab: bool

    def game(self) -> tuple[Model, list[int]]:
        """The model on hands, and the position of each hand's observation."""
        model, hands, _ = _explore.explore(_deals(), 2, self._outcomes, None, None, 10_000, False)
        states = _observations()
        return model, [states.position(hand[:3]) for hand in hands]

    def model(self) -> tuple[Model, Labels, Labels]:
        """The model on observations, in which a soft 21 is a natural.

        A hit that makes a soft 21 pays the amount by which that is worth less than a natural.
        """

        def outcomes(state: tuple[int, int, int], action: int) -> _Outcomes:
            for probability, hand, reward, ends in self._outcomes(_seen(*state), action):
                if not ends:
                    reward += self._stick_value(hand) - self._stick_value(_seen(*hand[:3]))
                yield probability, hand[:3], reward, ends

        def actions(state: tuple[int, int, int]) -> tuple[int, ...]:
            total, showing, soft = state
            return (_STICK, _HIT) if showing and (12 if soft else 4) <= total <= 21 else ()

        deals = {hand[:3]: probability for hand, probability in _deals().items()}
        return _explore.explore(deals, actions, outcomes, _observations(), None, 10_000, False)

    def largest_charge(self) -> float:
        """At least the expected charge for a soft 21, from any hand and under any policy."""
        gaps = (
            self._stick_value(_seen(21, card, 1)) - self._stick_value(_Hand(21, card, 1))
            for card in _DRAWS
        )
        return _MAX_SOFT_21_PROBABILITY * max(gaps)

    def _outcomes(self, state: tuple[Any, ...], action: int) -> _Outcomes:
        hand = _Hand(*state)
        if action == _HIT:
            for card, probability in _DRAWS.items():
                after = hand.plus(card)
                yield probability, tuple(after), -float(after.total > 21), after.total > 21
            return
        for (score, is_natural), probability in _dealer_showing(hand.showing).items():
            reward = float((hand.total > score) - (hand.total < score))
            if hand.natural and self.sab:
                reward = float(not is_natural)
            elif hand.natural and self.natural:
                reward *= 1.5
            yield probability, tuple(hand), reward, True

    def _stick_value(self, hand: tuple[Any, ...]) -> float:
        return sum(p * reward for p, _, reward, _ in self._outcomes(hand, _STICK))


def _seen(total: int, showing: int, soft: int) -> _Hand:
    return _Hand(total, showing, soft, natural=total == 21 and soft == 1)


def _observations() -> Labels:
    return Labels("state", itertools.product(*map(range, SHAPE)))


@functools.cache
def _deals() -> dict[tuple[Any, ...], float]:
    deals: dict[tuple[Any, ...], float] = {}
    for first, second, showing in itertools.product(_DRAWS, repeat=3):
        hand = tuple(_dealt(first, second, showing))
        deals[hand] = deals.get(hand, 0.0) + _DRAWS[first] * _DRAWS[second] * _DRAWS[showing]
    return deals
