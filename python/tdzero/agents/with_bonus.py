"""How a bonus changes an agent's settings."""

from dataclasses import replace
from typing import Any

from ..bonus._fitting import fitted
from ..bonus._views import BonusContext
from ..bonus.base import Bonus, Sum, Weighted
from ..policies import FirstBest
from ..schedules import ExponentialDecay, Schedule
from .base import Agent
from .env_setup import EnvSetup

LONGEST_HORIZON = 1000.0
"""What stands for `1 / (1 − gamma)` as gamma nears 1."""
FADING_STEPS = 100_000
"""The steps in which a policy gradient's bonus falls by a factor of e."""


def with_bonus(
    agent: Agent, bonus: Bonus, setup: EnvSetup
) -> tuple[dict[str, Any], dict[str, Any], bool]:
    """The bonus as the engine reads it, the settings that differ for the exploring learner, and
    whether a second learner is needed for the values of the task alone."""
    context = BonusContext(setup.env, setup.features)
    if not isinstance(agent._learned_rule(), FirstBest):
        # A policy gradient has one policy, which must end up being the task's.
        return fitted(Sum(tuple(map(_fading, bonus._parts()))), context)[0], {}, False
    spec, peak = fitted(bonus, context)
    pays, changes = any(part.beta != 0 for part in bonus._parts()), {}
    gamma = getattr(agent, "gamma", None)
    if pays and gamma == 1:
        # Undiscounted, a loop would earn a bonus without end.
        changes["gamma"] = 1 - 1 / LONGEST_HORIZON
    # Values that the user has worked out stay as they are. Differential values mean the same at
    # any level.
    if gamma is not None and isinstance(agent.init, float):
        changes["init"] = agent.init + peak / max(1 - gamma, 1 / LONGEST_HORIZON)
    return spec, changes, pays


def _fading(part: Weighted) -> Weighted:
    if isinstance(part.beta, Schedule):
        return part
    return replace(part, beta=ExponentialDecay(part.beta, rate=1 - 1 / FADING_STEPS))
