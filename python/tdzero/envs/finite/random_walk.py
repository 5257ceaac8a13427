"""The random walk."""

from collections.abc import Iterator
from typing import Any

from ..._base import checks
from ..._base.saved import publish
from ...models import MDP

_LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"


class RandomWalk(MDP):
    """A row of states between two goals: left_goal, A, B, C, D, E, right_goal.

    An episode starts in the middle, moves "left" or "right", and ends at either goal. Reaching
    right_goal pays 1.

    Args:
        length: The states between the goals, up to a million. Beyond 26 they are numbered from 1.
        left_reward: What reaching left_goal pays.
    """

    def __init__(self, length: int = 5, *, left_reward: float = 0.0) -> None:
        length = checks.count("length", length, high=1_000_000)
        goals = {"left_goal": checks.number("left_reward", left_reward), "right_goal": 1.0}
        inner = _LETTERS[:length] if length <= len(_LETTERS) else range(1, length + 1)
        row: list[Any] = ["left_goal", *inner, "right_goal"]
        places = {state: place for place, state in enumerate(row)}

        def outcomes(state: Any, action: str) -> Iterator[tuple[float, Any, float, bool]]:
            reached = row[places[state] + (1 if action == "right" else -1)]
            yield 1.0, reached, goals.get(reached, 0.0), reached in goals

        self._become(MDP.explore(row[(length + 1) // 2], ["left", "right"], outcomes, states=row))


publish("tdzero.envs", RandomWalk)
