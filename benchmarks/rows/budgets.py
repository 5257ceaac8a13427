"""Budgets on costs, against HiGHS on the linear program over occupancies."""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

import tdzero as td

from ..harness import Comparison
from ..peers.planning_models import garnet

STATES, GAMMA, MAX_SECONDS = 1500, 0.99, 15


def rows() -> Iterator[Comparison]:
    for budgets in (1, 3):
        yield comparison(*garnet(STATES, 4, 8), budgets)


def comparison(P: Any, R: Any, count: int) -> Comparison:
    """HiGHS is timed once, by its interior-point method. If it has to be stopped, the true ratio
    is higher, and only tdzero's own bound vouches for the answer."""
    mdp, costs = td.MDP(P, R), np.random.default_rng(1).random((count, *R.shape))
    budgets = np.full(count, 0.4 / (1 - GAMMA))
    leaving = sparse.kron(sparse.identity(STATES), np.ones((1, R.shape[1])))
    program = -R.ravel(), costs.reshape(count, -1), budgets, leaving - GAMMA * P.T, mdp.start
    began = time.perf_counter()
    theirs = linprog(*program, method="highs-ipm", options={"time_limit": MAX_SECONDS})
    seconds = time.perf_counter() - began

    def ours() -> None:
        found = td.solve(mdp, GAMMA, constraints=list(zip(costs, budgets, strict=True)))
        difference = abs(found.start_value + theirs.fun) if theirs.success else 0.0
        if max(difference, found.bound) > 1e-7 * found.start_value or any(found.costs > budgets):
            raise AssertionError(f"HiGHS has {theirs.fun}, and tdzero {found}")

    peer = "HiGHS" if theirs.success else "HiGHS, unfinished after"
    job = f"Solve garnet({STATES:,}, 4, 8), γ {GAMMA}, within {count} budget{'s' * (count > 1)}"
    return Comparison(job, ours, {}, must=100.0, timed={peer: seconds})
