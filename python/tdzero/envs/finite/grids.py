"""The textbook's gridworlds. States are (row, column); actions are up, right, down and left."""

from collections.abc import Iterator
from typing import Any

from ..._base.saved import publish
from ...models import MDP
from .maze import DIRECTIONS, Cell, Maze


class Gridworld(MDP):
    """The 5×5 gridworld, which never ends and starts anywhere.

    Any move from (0, 1) jumps to (4, 1) for 10, and from (0, 3) to (2, 3) for 5. A move off the
    grid stays put for −1.
    """

    def __init__(self) -> None:
        cells = [(row, column) for row in range(5) for column in range(5)]
        jumps = {(0, 1): ((4, 1), 10.0), (0, 3): ((2, 3), 5.0)}

        def outcomes(cell: Cell, action: str) -> Iterator[tuple[float, Any, float, bool]]:
            down, right = DIRECTIONS[action]
            ahead = (cell[0] + down, cell[1] + right)
            reached, reward = jumps.get(cell, (ahead, 0.0) if ahead in cells else (cell, -1.0))
            yield 1.0, reached, reward, False

        self._become(MDP.explore(dict.fromkeys(cells, 1 / 25), DIRECTIONS, outcomes, states=cells))


class SmallGridworld(Maze):
    """The 4×4 gridworld. It starts anywhere, pays −1 a move, and ends at (0, 0) and (3, 3)."""

    def __init__(self) -> None:
        super().__init__(["GSSS", "SSSS", "SSSS", "SSSG"], step_reward=-1, goal_reward=-1)


class CliffWalking(Maze):
    """A 4×12 grid that pays −1 a move. The cliff pays −100, and leads back to the start."""

    def __init__(self) -> None:
        rows = [*["." * 12] * 3, "S" + "C" * 10 + "G"]
        super().__init__(rows, step_reward=-1, goal_reward=-1, pit_reward=-100)


publish("tdzero.envs", CliffWalking, Gridworld, SmallGridworld)
