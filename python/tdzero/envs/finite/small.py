"""Small classics: the student, the gambler and RiverSwim."""

from collections.abc import Iterator
from typing import Any

from ..._base import checks
from ..._base.saved import publish
from ...models import MDP

_Outcomes = Iterator[tuple[float, Any, float, bool]]

_STUDENT: dict[str, dict[str, tuple[float, dict[str, float]]]] = {
    "F": {"browse": (-1, {"F": 1}), "quit": (0, {"C1": 1})},
    "C1": {"browse": (-1, {"F": 1}), "study": (-2, {"C2": 1})},
    "C2": {"sleep": (0, {"end": 1}), "study": (-2, {"C3": 1})},
    "C3": {"study": (10, {"end": 1}), "pub": (1, {"C1": 0.2, "C2": 0.4, "C3": 0.4})},
}


class Student(MDP):
    """Three classes C1 to C3 and a distraction F, with two actions each. It starts at C1."""

    def __init__(self) -> None:
        def outcomes(state: str, action: str) -> _Outcomes:
            reward, probabilities = _STUDENT[state][action]
            return ((p, reached, reward, reached == "end") for reached, p in probabilities.items())

        self._become(MDP.explore("C1", _STUDENT.__getitem__, outcomes, states=[*_STUDENT, "end"]))


class Gambler(MDP):
    """Stake whole amounts on a coin until the capital is 0, or is `goal`, which pays 1.

    The state is the capital, which starts at half the goal. The action is the stake.

    Args:
        goal: The capital to reach, up to 5,000.
        win: The probability of winning a bet.
    """

    def __init__(self, goal: int = 100, win: float = 0.4) -> None:
        goal, win = checks.count("goal", goal, 2, 5000), checks.number("win", win, 0, 1)

        def stakes(capital: int) -> range:
            return range(1, min(capital, goal - capital) + 1)

        def outcomes(capital: int, stake: int) -> _Outcomes:
            yield win, capital + stake, float(capital + stake == goal), capital + stake == goal
            yield 1 - win, capital - stake, 0.0, capital == stake

        self._become(MDP.explore(goal // 2, stakes, outcomes, states=goal + 1))


class RiverSwim(MDP):
    """A river that never ends. It starts at the left bank, 0, where swimming "left" pays 0.005.

    Swimming "right" fights the current, and pays 1 for staying at the far bank.

    Args:
        length: The number of states, up to a million.
    """

    def __init__(self, length: int = 6) -> None:
        last = checks.count("length", length, 2, 1_000_000) - 1
        banks = {0: (0.0, 0.4, 0.6), last: (0.4, 0.6, 0.0)}

        def outcomes(state: int, action: str) -> _Outcomes:
            if action == "left":
                yield 1.0, max(state - 1, 0), 0.005 * (state == 0), False
                return
            for move, probability in enumerate(banks.get(state, (0.05, 0.6, 0.35)), -1):
                yield probability, state + move, float(state == last and move == 0), False

        self._become(MDP.explore(0, ["left", "right"], outcomes, states=last + 1))


publish("tdzero.envs", Gambler, RiverSwim, Student)
