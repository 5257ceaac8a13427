"""Models whose graph matters, and `auto` beside the named methods."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

import tdzero as td

from ..harness import Comparison
from ..peers.planning_models import criss_cross, garnet, shuffled, slippery_grid
from .planning import MODIFIED, POLICY, TOLERANCE, comparison, river

VALUE = "value_iteration"


def rows() -> Iterator[Comparison]:
    grid = shuffled(*slippery_grid(300))
    yield comparison("shuffled slippery_grid(300)", grid, 0.999, 3.0, [MODIFIED])
    yield queue(50)
    network, grid = as_mdp(*criss_cross(20)), td.MDP(*shuffled(*slippery_grid(100)))
    P, R = garnet(20_000, 4, 8)
    rare_ends = td.MDP(P, -R, terminal=range(100))
    # The methods left out take at least twice as long as one that is listed.
    yield by_methods("criss-cross queue", network, [MODIFIED, POLICY], average=True, minimize=True)
    yield by_methods("criss-cross queue", network, [MODIFIED, POLICY], gamma=0.99, minimize=True)
    for gamma in (0.9, 0.99, 1):
        yield by_methods("shuffled grid", grid, [MODIFIED, VALUE], gamma=gamma)
    yield by_methods("garnet", td.MDP(P, R), [MODIFIED, VALUE], average=True)
    yield by_methods("sparse garnet", td.MDP(*garnet(20_000, 2, 2)), [MODIFIED, VALUE], gamma=0.99)
    yield by_methods("garnet with rare ends", rare_ends, [MODIFIED, POLICY], gamma=1)
    yield by_methods("no chance", td.MDP(*garnet(10_000, 3, 1)), [MODIFIED, POLICY], gamma=0.999)
    yield by_methods("chain", td.MDP(*river(3000)), [MODIFIED, POLICY], gamma=0.99)


def as_mdp(matrices: list[Any], costs: Any) -> td.MDP:
    by_state = np.arange(len(matrices) * len(costs)).reshape(len(matrices), -1).T.ravel()
    return td.MDP(sparse.vstack(matrices).tocsr()[by_state], costs)


def queue(cut: int) -> Comparison:
    matrices, costs = criss_cross(cut)

    def iterate() -> float:
        v = np.zeros(len(costs))
        while True:
            backed = costs + np.minimum(matrices[0] @ v, matrices[1] @ v)
            change = backed - v
            if (high := change.max()) - (low := change.min()) <= 2 * TOLERANCE:
                return float(low + high) / 2
            v = backed - backed[0]

    return Comparison(
        f"Average cost of a criss-cross queue, {len(costs):,} states",
        partial(td.solve, as_mdp(matrices, costs), average=True, minimize=True, tol=TOLERANCE),
        {"SciPy relative value iteration": iterate},
        must=3,
        check=lambda ours, theirs: abs(ours.gain - theirs) <= 2 * TOLERANCE,
    )


def by_methods(name: str, mdp: td.MDP, methods: list[str], **objective: Any) -> Comparison:
    def agree(ours: td.Solution, theirs: td.Solution) -> bool:
        apart = ours.v - theirs.v if ours.gain is None else ours.gains - theirs.gains
        return bool(np.abs(apart).max() <= 2 * TOLERANCE)

    solve = partial(td.solve, mdp, tol=TOLERANCE, **objective)
    return Comparison(
        f"auto, {name}, " + (f"γ {objective['gamma']}" if "gamma" in objective else "average"),
        solve,
        {method.replace("_", " "): partial(solve, method=method) for method in methods},
        must=1 / 1.5,
        check=agree,
    )
