"""Building and solving models with shared shocks to 1e-6, against a solver written in NumPy."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np

import tdzero as td

from ..harness import Comparison
from ..peers import shocks

TOLERANCE = 1e-6


def rows() -> Iterator[Comparison]:
    # The numbers of sweeps are the peer's best.
    yield comparison("savings", shocks.savings, 0.98, [20, 35, 50])
    yield comparison("household", shocks.household, 0.96, [20, 35, 50])
    yield comparison("perishables(4)", partial(shocks.perishables, 4), 0.99, [10])
    yield comparison("perishables(5)", partial(shocks.perishables, 5), 0.99, [10])


def comparison(
    name: str, make: Callable[[], dict[str, Any]], gamma: float, sweeps: list[int]
) -> Comparison:
    arrays = cache(make)

    def peer(count: int) -> Any:
        return shocks.solve(**arrays(), gamma=gamma, tol=TOLERANCE, sweeps=count)

    return Comparison(
        f"Build and solve {name}, γ {gamma}",
        lambda: td.solve(td.MDP.from_shocks(**arrays()), gamma, tol=TOLERANCE),
        {f"NumPy, {count} sweeps": partial(peer, count) for count in sweeps},
        must=2.0,
        check=lambda ours, theirs: bool(np.abs(ours.v - theirs.ravel()).max() <= 2 * TOLERANCE),
    )
