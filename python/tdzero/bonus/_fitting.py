"""Fitting bonuses to an environment and an agent."""

import copy
from typing import TYPE_CHECKING, Any

from .. import _checks, schedules
from ..policies import FirstBest
from ..schedules import Schedule, VisitDecay
from ._views import Setting, visit_map
from .base import Bonus

if TYPE_CHECKING:
    from ..learning.problem import Problem

LONGEST_HORIZON = 1000.0
"""What stands for `1 / (1 − gamma)` as gamma nears 1."""


def fitted(bonus: Bonus, setting: Setting) -> tuple[dict[str, Any], float]:
    """The bonus as the engine reads it, and the most that its optimistic parts pay for a step."""
    env, terms, peak = setting.env, [], 0.0
    visits = visit_map(env)
    needs = {"bytes": 8.0 * visits["cells"], "slowest_step": 0.0}
    for part in bonus._parts():
        if isinstance(part.beta, VisitDecay) and env.states is None:
            raise ValueError("VisitDecay as beta counts visits, which needs finite states")
        term = part._term(setting)
        terms.append({"beta": schedules.spec(part.beta), "view": term.view.spec, "kind": term.kind})
        needs["bytes"] += term.size
        needs["slowest_step"] += term.slowest_step
        if part.optimistic:
            peak += term.peak * (part.beta.start if isinstance(part.beta, Schedule) else part.beta)
    actions = {"count": len(env.actions), "dimensions": setting.action_dimensions}
    return {"terms": terms, "actions": actions, "map": visits, **needs}, peak


def with_bonus(problem: "Problem", bonus: Bonus) -> "tuple[dict[str, Any], Problem]":
    """The bonus as the engine reads it, and the problem to take the first values from."""
    spec, peak = fitted(bonus, Setting(problem.env, problem.features))
    agent = problem.agent
    gamma = getattr(agent, "gamma", None)
    # Values that the user has worked out stay as they are. Preferences and differential values
    # mean the same at any level.
    if gamma is None or not isinstance(agent.init, float):
        return spec, problem
    if not isinstance(agent._learned_rule(), FirstBest):
        return spec, problem
    raised = copy.copy(problem)
    raised.agent = copy.copy(agent)
    _checks.settle(raised.agent, init=agent.init + peak / max(1 - gamma, 1 / LONGEST_HORIZON))
    return spec, raised
