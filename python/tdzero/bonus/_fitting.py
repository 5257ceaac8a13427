"""Fitting bonuses to an environment."""

from typing import Any

from .. import schedules
from ..schedules import Schedule
from ._views import BonusContext, axes, visit_map
from .base import Bonus


def fitted(bonus: Bonus, context: BonusContext, unit: float = 1.0) -> tuple[dict[str, Any], float]:
    """The bonus as the engine reads it, and the most that its optimistic parts pay for a step.

    `unit` is the size of the rewards, which default weights follow.
    """
    env, terms, peak = context.env, [], 0.0
    for part in bonus._parts():
        term, beta = part._term(context), part._weight(unit)
        terms.append({"beta": schedules.spec(beta), "view": term.view.spec, "kind": term.kind})
        if part.optimistic:
            peak += term.peak * (beta.start if isinstance(beta, Schedule) else beta)
    actions = {"count": context.action_count, "dimensions": env._action_size}
    spec: dict[str, Any] = {"terms": terms, "actions": actions, "map": visit_map(env)}
    if box := env._action_box:
        spec["action_axes"] = [axis or (0.0, 1.0) for axis in axes(*box._limits)]
    return spec, peak
