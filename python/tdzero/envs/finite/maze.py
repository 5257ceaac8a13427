"""A maze from typed text."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar

from ..._base import checks
from ..._base.saved import publish
from ...models import MDP

Cell = tuple[int, int]
DIRECTIONS = {"up": (-1, 0), "right": (0, 1), "down": (1, 0), "left": (0, -1)}
_LEGEND = {
    ".": "floor",
    "#": "wall",
    "S": "start",
    "G": "goal",
    "X": "pit",
    "C": "cliff",
}
_MAX_CELLS = 1_000_000


class Maze(MDP):
    """A grid typed as text. States are (row, column); actions are up, right, down and left.

    `.` is floor, `#` a wall, `S` a start, `G` a goal, `X` a pit and `C` a cliff. A goal or a pit
    ends the episode, and a cliff sends the walker back to a start. A move into a wall or off the
    grid stays put. A space is never floor: indentation, blank lines and one space between every
    two cells are ignored.

    Args:
        text: The rows, as one string or a list of strings.
        step_reward: What a move pays, unless it reaches a goal, a pit or a cliff.
        goal_reward: What reaching a goal pays.
        pit_reward: What falling into a pit or off a cliff pays.
        slip: The probability that a move goes sideways instead, half of it to each side.
        wind: For each column, the cells by which a move that starts there is then pushed up, or
            down if negative.
        time_limit: The steps after which an episode is truncated.
    """

    directions: ClassVar[Mapping[str, Cell]] = DIRECTIONS
    """The change of (row, column) that each action intends."""
    legend: ClassVar[Mapping[str, str]] = _LEGEND
    """What each character stands for."""
    grid: tuple[str, ...]
    """The rows of characters: `grid[row][column]`."""
    wind: tuple[int, ...]

    def __init__(
        self,
        text: str | Sequence[str],
        *,
        step_reward: float = 0.0,
        goal_reward: float = 1.0,
        pit_reward: float = -1.0,
        slip: float = 0.0,
        wind: Sequence[int] | None = None,
        time_limit: int | None = None,
    ) -> None:
        self.grid = _read(text)
        self.wind = _read_wind(wind, len(self.grid[0]))
        step = checks.number("step_reward", step_reward)
        fall = checks.number("pit_reward", pit_reward)
        pays = {"G": checks.number("goal_reward", goal_reward), "X": fall}
        slip = checks.number("slip", slip, 0, 1)
        starts = self.cells("S")

        def outcomes(cell: Cell, action: str) -> Iterator[tuple[float, Cell, float, bool]]:
            down, right = DIRECTIONS[action]
            moves = [(1 - slip, down, right), (slip / 2, right, down), (slip / 2, -right, -down)]
            for probability, *move in moves if slip else moves[:1]:
                row, column = reached = self._reach(cell, *move)
                kind = self.grid[row][column]
                if kind == "C":
                    yield from ((probability / len(starts), start, fall, False) for start in starts)
                else:
                    yield probability, reached, pays.get(kind, step), kind in pays

        def actions(cell: Cell) -> Iterable[str]:
            return () if self.grid[cell[0]][cell[1]] in pays else DIRECTIONS

        first = dict.fromkeys(starts, 1 / len(starts))
        self._become(MDP.explore(first, actions, outcomes, time_limit=time_limit))
        if (goals := self.cells("G")) and not any(goal in self.states for goal in goals):
            raise ValueError(
                f"no start can reach the goal at {goals[0]}: open a way to it, or remove the G"
            )

    def cells(self, kinds: str) -> list[Cell]:
        """Find cells by their character.

        Args:
            kinds: The characters wanted, as in "SG".

        Returns:
            The (row, column) of each such cell, row by row.
        """
        if not isinstance(kinds, str):
            raise TypeError(f"kinds must be characters, as in 'SG', not {checks.describe(kinds)}")
        rows = enumerate(self.grid)
        return [(r, c) for r, row in rows for c, kind in enumerate(row) if kind in kinds]

    def _reach(self, cell: Cell, down: int, right: int) -> Cell:
        push = self.wind[cell[1]]
        row, column = self._move(*cell, down, right)
        for _ in range(min(abs(push), len(self.grid))):
            row, column = self._move(row, column, -1 if push > 0 else 1, 0)
        return row, column

    def _move(self, row: int, column: int, down: int, right: int) -> Cell:
        r, c = row + down, column + right
        inside = 0 <= r < len(self.grid) and 0 <= c < len(self.grid[0])
        return (r, c) if inside and self.grid[r][c] != "#" else (row, column)


def _read(text: object) -> tuple[str, ...]:
    if isinstance(text, list | tuple) and all(isinstance(row, str) for row in text):
        text = "\n".join(row.rstrip("\r\n") for row in text)
    if not isinstance(text, str):
        raise TypeError(f"text must be the maze as a string, not {checks.describe(text)}")
    numbered = enumerate(text.removeprefix("\ufeff").splitlines(), 1)
    lines = {number: line for number, line in numbered if line.strip()}
    _refuse_spaces_as_floor(lines)
    rows = {number: "".join(line.split()) for number, line in lines.items()}
    if not rows:
        raise ValueError("the maze is empty: type its rows, such as 'S.G'")
    first, width = min(rows), len(rows[min(rows)])
    for number, row in rows.items():
        if unknown := next((kind for kind in row if kind not in _LEGEND), None):
            known = ", ".join(f"{kind} ({meaning})" for kind, meaning in _LEGEND.items())
            raise ValueError(f"line {number} of the maze has {unknown!r}: use only {known}")
        if len(row) != width:
            raise ValueError(
                f"line {number} of the maze has {len(row)} cells, but line {first} has {width}:"
                " make the rows equally long, with '.' and not a space for floor"
            )
    if width * len(rows) > _MAX_CELLS:
        raise ValueError(f"a maze can have at most {_MAX_CELLS:,} cells")
    if not any("S" in row for row in rows.values()):
        raise ValueError(f"the maze has no start: put an S on a line from {first} to {max(rows)}")
    return tuple(rows.values())


def _refuse_spaces_as_floor(lines: dict[int, str]) -> None:
    """Dropping a space that stands for a cell would shift the rest of its row."""
    is_padded = len(set(map(len, lines.values()))) == 1
    indents = {number: len(line) - len(line.lstrip()) for number, line in lines.items()}
    least = min(indents.values(), default=0)
    for number, line in lines.items():
        parts = re.split(r"\s", line.strip())
        is_uneven = len(parts) > 1 and any(len(part) != 1 for part in parts)
        if is_uneven or (is_padded and indents[number] > least):
            raise ValueError(
                f"line {number} of the maze has a space in place of a cell: type '.' for floor"
            )


def _read_wind(wind: Any, width: int) -> tuple[int, ...]:
    if wind is None:
        return (0,) * width
    if checks.floats("wind", wind).shape != (width,):
        raise ValueError(f"wind must have a whole number for each of the {width} columns")
    return tuple(checks.count("each of wind", push, -_MAX_CELLS) for push in wind)


publish("tdzero.envs", Maze)
