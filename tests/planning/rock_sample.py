"""RockSample, of Smith and Simmons (2004)."""

from typing import Any

import numpy as np
from scipy import sparse

import tdzero as td

_MOVES = [(0, 1), (1, 0), (0, -1), (-1, 0)]


def rock_sample(
    size: int, rocks: list[tuple[int, int]], start: tuple[int, int], half_distance: float
) -> Any:
    """A rover knows where it is, but not which rocks are good. The last state is the end."""
    kinds, sample = 2 ** len(rocks), len(_MOVES)
    live = np.arange(size * size * kinds)
    x, y, good = np.unravel_index(live, (size, size, kinds))
    end, actions = len(live), sample + 1 + len(rocks)
    following, R = np.full((end + 1, actions), end), np.zeros((end + 1, actions))
    seen = np.tile([1.0, 0.0], (actions, end + 1, 1))
    for action, (east, north) in enumerate(_MOVES):
        inside = (x + east >= 0) & (x + east < size) & (y + north >= 0) & (y + north < size)
        following[live, action] = np.where(inside, live + (east * size + north) * kinds, end)
        R[live, action] = np.where(inside, 0, np.where(x + east == size, 10, -100))
    R[live, sample] = -100
    for rock, (rock_x, rock_y) in enumerate(rocks):
        here, is_good = live[(x == rock_x) & (y == rock_y)], good >> rock & 1
        following[here, sample], R[here, sample] = here & ~(1 << rock), 20 * is_good[here] - 10
        check, halvings = sample + 1 + rock, np.hypot(x - rock_x, y - rock_y) / half_distance
        looks_good = 0.5 + (is_good - 0.5) * 2**-halvings
        following[live, check], seen[check, live] = live, np.c_[looks_good, 1 - looks_good]
    P = sparse.csr_array((np.ones(R.size), following.ravel(), np.arange(R.size + 1)))
    first = np.r_[((x == start[0]) & (y == start[1])) / kinds, 0]
    return td.POMDP(P, R, seen, start=first)


def rock_sample_4_4() -> Any:
    """At gamma 0.95 it is worth 17.9."""
    return rock_sample(4, [(3, 1), (2, 1), (1, 3), (1, 0)], (0, 2), np.log(2))
