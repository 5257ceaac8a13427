"""The objectives whose best policy is random: the soft Bellman equation, and budgets on costs."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from .._base import checks
from .._base.progress import Progress
from .._core import planning
from ..models import MDP
from ..models.pomdp import BeliefMDP
from .solution import threads_for
from .state_values import initial_values

MAX_CONSTRAINTS = 100


def search(
    mdp: MDP,
    wanted: dict[str, Any],
    tau: float,
    constraints: Any,
    final: Any,
    init: Any,
    threads: int | None,
    show: bool | None,
) -> dict[str, Any]:
    """The engine's answer by field. `wanted` holds the checked settings of `solve`."""
    name = "tau" if constraints is None else "constraints"
    if tau and constraints is not None:
        raise ValueError("tau and constraints are different objectives: give one of them")
    if wanted["gamma"] == 1 or wanted["horizon"] is not None or final is not None:
        raise ValueError(f"{name} needs a gamma below 1, and no horizon, final, average or reach")
    if isinstance(mdp, BeliefMDP):
        raise ValueError(
            f"with {name}, no bound covers the rounding of beliefs: to solve the rounded model as"
            " it stands, pass mdp.with_rewards(mdp.expected_rewards)"
        )
    count, first = threads_for(mdp, threads), None if init is None else initial_values(mdp, init)
    with Progress(None, "backups", show) as report:
        if constraints is None:
            return planning.solve_soft(mdp, tau, wanted, first, count, report)
        if wanted["history"]:
            raise ValueError("constraints solve many models in turn: leave out history")
        costs = _costs_and_budgets(mdp, constraints)
        return planning.solve_constrained(mdp, costs, wanted, first, count, report)


def _costs_and_budgets(mdp: MDP, constraints: Any) -> list[tuple[MDP, float]]:
    """Each cost as the rewards of a model that shares the transitions."""
    form = "constraints must be a list of (cost, budget) pairs"
    if not isinstance(constraints, Iterable) or isinstance(constraints, str | Mapping):
        raise TypeError(f"{form}, not {checks.describe(constraints)}")
    found = []
    for index, entry in enumerate(constraints):
        if not isinstance(entry, tuple | list) or len(entry) != 2:
            raise TypeError(f"{form}, but it holds {checks.describe(entry)}")
        if index == MAX_CONSTRAINTS:
            raise ValueError(f"constraints may hold at most {MAX_CONSTRAINTS} pairs")
        name, largest = f"constraints[{index}]", checks.LARGEST_MAGNITUDE
        budget = checks.number(f"the budget of {name}", entry[1], -largest, math.inf)
        try:
            cost = mdp.with_rewards(entry[0])
        except (TypeError, ValueError) as error:
            raise type(error)(f"the cost of {name} is read as R is, and {error}") from None
        # No total can reach this, so it stands for an infinite budget.
        found.append((cost, min(budget, largest**2)))
    return found
