"""However a maze is typed, it is read as meant or refused with the line that is wrong."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import tdzero as td

GAPS = st.text(" \t\N{NO-BREAK SPACE}", max_size=2)
LINE_ENDS = st.sampled_from(["\n", "\r\n", "\r"])


@st.composite
def grids(draw, least_rows=1):
    width, height = draw(st.integers(1, 4)), draw(st.integers(least_rows, 4))
    cells = draw(st.lists(st.sampled_from(".#SXC"), min_size=width * height, max_size=16))
    cells[draw(st.integers(0, width * height - 1))] = "S"
    return tuple("".join(cells[row * width :][:width]) for row in range(height))


@given(grids(), st.data())
def test_spacing_and_line_ends_change_nothing(grid, data):
    lines, indent, between = [], data.draw(GAPS), data.draw(GAPS)[:1]
    for row in grid:
        lines += data.draw(st.lists(GAPS, max_size=1))
        lines.append(indent + between.join(row) + data.draw(GAPS))
    ended = [line + data.draw(LINE_ENDS) for line in lines]
    marked = data.draw(st.sampled_from(["", "\N{BYTE ORDER MARK}"])) + "".join(ended)
    for text in (lines, ended, marked):
        assert td.envs.Maze(text).grid == grid


@given(grids(least_rows=2), LINE_ENDS, st.integers(0, 2), st.sampled_from([".", "s", "0", "\0"]))
def test_a_ragged_row_or_a_stray_character_is_refused_by_its_line(grid, end, blank_lines, extra):
    with pytest.raises(ValueError, match=f"line {blank_lines + len(grid)} of the maze"):
        td.envs.Maze(end * blank_lines + end.join(grid) + extra)


@given(st.text(".#SGXC \t\r\n\f", max_size=12) | st.text(), st.sampled_from([0, 0.5, 1]))
def test_any_text_gives_a_maze_that_can_be_solved_or_a_clear_error(text, slip):
    rows = ["".join(line.split()) for line in re.split("[\r\n\f]", text) if line.strip()]
    cells = set("".join(rows))
    is_sound = len(set(map(len, rows))) == 1 and {"S"} <= cells <= set(".#SGXC")
    try:
        maze = td.envs.Maze(text, slip=slip)
    except ValueError as error:
        message = "a space in place of a cell|no start can reach" if is_sound else "maze"
        assert re.search(message, str(error))  # noqa: PT017
        return
    assert is_sound
    assert maze.grid == tuple(rows)
    # No step pays more than 1, or costs more.
    assert abs(td.solve(maze, gamma=0.5).v).max() <= 2 + 1e-6
