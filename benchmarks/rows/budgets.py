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

STATES, GAMMA = 1500, 0.99


def rows() -> Iterator[Comparison]:
    for budgets in (1, 3):
        yield comparison(*garnet(STATES, 4, 8), budgets)


def comparison(P: Any, R: Any, count: int) -> Comparison:
    """HiGHS takes seconds, so it is timed once, by its interior-point method: its fastest here."""
    mdp, costs = td.MDP(P, R), np.random.default_rng(1).random((count, *R.shape))
    budgets = np.full(count, 0.4 / (1 - GAMMA))
    leaving = sparse.kron(sparse.identity(STATES), np.ones((1, R.shape[1])))
    program = -R.ravel(), costs.reshape(count, -1), budgets, leaving - GAMMA * P.T, mdp.start
    began = time.perf_counter()
    optimum = -linprog(*program, method="highs-ipm").fun
    seconds = time.perf_counter() - began

    def ours() -> None:
        found = td.solve(mdp, GAMMA, constraints=list(zip(costs, budgets, strict=True)))
        if abs(found.start_value - optimum) > 1e-7 * optimum:
            raise AssertionError(f"HiGHS has {optimum}, and tdzero {found.start_value}")

    job = f"Solve garnet({STATES:,}, 4, 8), γ {GAMMA}, within {count} budget{'s' * (count > 1)}"
    return Comparison(job, ours, {}, must=100.0, timed={"HiGHS": seconds})
