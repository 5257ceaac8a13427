"""Building and solving models with shared shocks to 1e-6, against a solver written in NumPy.

`python -m benchmarks.shocks_at_scale` has the larger inventories, and the memory of all.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

import tdzero as td

from ..harness import Comparison
from ..peers import shocks

TOLERANCE = 1e-6
MODELS = {
    "savings": (shocks.savings, 0.98, [35, 20, 50]),
    "household": (shocks.household, 0.96, [20, 35]),
    **{
        f"perishables({life})": (partial(shocks.perishables, life), 0.99, [10])
        for life in (3, 4, 5)
    },
}
"""Each model's arrays, its discount, and the numbers of sweeps with which the peer does best."""


def rows() -> Iterator[Comparison]:
    yield from map(comparison, ["savings", "household", "perishables(3)"])


def comparison(name: str) -> Comparison:
    make, gamma, sweeps = MODELS[name]
    arrays = make()
    peer = partial(shocks.solve, **arrays, gamma=gamma, tol=TOLERANCE)
    return Comparison(
        f"Build and solve {name}, γ {gamma}",
        lambda: td.solve(td.MDP.from_shocks(**arrays), gamma, tol=TOLERANCE),
        {f"NumPy, {count} sweeps": partial(peer, sweeps=count) for count in sweeps},
        must=2.0,
        check=lambda ours, theirs: bool(np.abs(ours.v - theirs.ravel()).max() <= 2 * TOLERANCE),
    )
