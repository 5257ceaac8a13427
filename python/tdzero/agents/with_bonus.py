"""How a bonus changes an agent's settings."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..bonus._fitting import fitted
from ..bonus._views import BonusContext
from ..bonus.base import Bonus, Sum, Weighted
from ..models import MDP
from ..policies import EpsilonGreedy, FirstBest, Greedy
from ..schedules import ExponentialDecay, Schedule, first_value
from .base import Agent
from .env_setup import EnvSetup

LONGEST_HORIZON = 1000.0
"""What stands for `1 / (1 − gamma)` as gamma nears 1."""
OBSERVED_GAMMA = 0.9
"""The highest discount of a default bonus's exploring values, in a table of observations. Places
that look alike share a row, and the loops that this causes last for about `1 / (1 − gamma)`."""
REPEATS = {"first": 200.0, "gain": 50.0}
"""How many times over a reward counts on a table if the episode goes on, since it may come again
and again. A bonus much smaller than such a gain would never draw the agent away from it."""
_ONCE = dict.fromkeys(REPEATS, 1.0)


def with_bonus(
    agent: Agent, bonus: Bonus, setup: EnvSetup, known_unit: float = 0.0
) -> tuple[dict[str, Any], dict[str, Any], bool]:
    """The bonus as the engine reads it, the settings that differ for the exploring learner, and
    whether a second learner is needed for the values of the task alone.

    `known_unit` is the size of the rewards that a policy gradient's `init` was trained on."""
    context = BonusContext(setup.env, setup.features)
    learns_unit = not isinstance(setup.env, MDP) and bonus._has_default_weights
    if not isinstance(agent._learned_rule(), FirstBest):
        # A policy gradient has one policy, which must end up being the task's.
        unit = _unit(setup.env, 1.0) or bonus._given_unit() or known_unit
        parts = tuple(_fading(part, unit or 1.0, agent._fading_steps) for part in bonus._parts())
        spec = fitted(Sum(parts), context)[0]
        if learns_unit and not unit and getattr(agent, "normalize", True):
            spec["repeats"] = _ONCE
        return spec, {}, False
    is_table = setup.features is None and not hasattr(agent, "hidden")
    repeats = REPEATS if is_table else _ONCE
    given = max(_given_unit(agent), bonus._given_unit())
    spec, peak = fitted(bonus, context, _unit(setup.env, repeats["gain"]) or given or 1.0)
    if learns_unit and _is_free_of_units(agent):
        spec["repeats"] = repeats
    pays, changes = any(part.beta != 0 for part in bonus._parts()), {}
    gamma = getattr(agent, "gamma", None)
    if pays and gamma == 1:
        # Undiscounted, a loop would earn a bonus without end.
        changes["gamma"] = 1 - 1 / LONGEST_HORIZON
    if gamma is not None and "repeats" in spec and is_table and setup.env._mapping:
        gamma = changes["gamma"] = min(gamma, OBSERVED_GAMMA)
    # Values that the user has worked out stay as they are. Differential values mean the same at
    # any level.
    if gamma is not None and isinstance(agent.init, float):
        changes["init"] = agent.init + peak / max(1 - gamma, 1 / LONGEST_HORIZON)
    return spec, changes, pays


def _unit(env: object, repeats: float) -> float:
    """The size of a model's rewards: its best gain, or else its usual cost. Without a model, 0."""
    if not isinstance(env, MDP):
        return 0.0
    rewards = np.nan_to_num(env.expected_rewards)
    if rewards.max() <= 0:
        return float(np.median(-rewards[rewards < 0])) if rewards.any() else 1.0
    row, column = divmod(int(rewards.argmax()), len(env.actions))
    outcomes = env.outcomes(env.states[row], env.actions[column])
    return float(max(reward * (1 if ends else repeats) for _, _, reward, ends in outcomes))


def _given_unit(agent: Agent) -> float:
    """The size of rewards that the settings in their units suggest, or 0 if none is given."""
    policy = getattr(agent, "policy", None)
    init = agent.init if isinstance(agent.init, float) else 0.0
    sizes = [
        # A value above 0 is a gain to be reached, and one below is a cost at every step.
        max(init, -init * max(1 - getattr(agent, "gamma", 1), 1 / LONGEST_HORIZON)),
        abs(getattr(agent, "r_max", 0) or 0),
        getattr(policy, "c", 0) or 0,
        # A softmax barely notices a bonus that is far below its temperature.
        100 * first_value(getattr(policy, "tau", 0) or 0),
        # In the textbook, these are about a thousandth of a reward, or less.
        *(1000 * getattr(agent, name, 0) for name in ("kappa", "threshold")),
    ]
    return float(max(sizes))


def _is_free_of_units(agent: Agent) -> bool:
    """Whether no setting is in the units of rewards, so that the engine may rescale those."""
    return (
        isinstance(getattr(agent, "policy", None), EpsilonGreedy | Greedy)
        and isinstance(agent.init, float)
        and not (agent._hooks() or hasattr(agent, "r_max"))
        and not any(getattr(agent, name, 0) for name in ("init", "kappa", "threshold"))
    )


def _fading(part: Weighted, unit: float, steps: int) -> Weighted:
    beta = part._weight(unit)
    if not isinstance(beta, Schedule):
        beta = ExponentialDecay(beta, rate=1 - 1 / steps)
    return replace(part, beta=beta)
