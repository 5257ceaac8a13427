"""The finite model of an environment in any of its forms."""

import sys
from typing import Any

from .._base import checks
from ..models import MDP
from ..models.gym.old_gym import refuse_old_gym
from .resolve import as_environment


def as_model(env: Any) -> MDP:
    """The model of a tdzero or Gymnasium environment, an id, or a function that makes one."""
    if isinstance(env, MDP):
        return env
    if isinstance(env, getattr(sys.modules.get("gymnasium"), "Env", ())):
        return MDP.from_gymnasium(env)
    if isinstance(env, str) or callable(env):
        env = as_environment(env)
        if isinstance(env, MDP):
            return env
    refuse_old_gym(env)
    if hasattr(env, "to_mdp"):
        hint = "call its to_mdp()"
    elif hasattr(env, "s_indices"):
        hint = (
            "for QuantEcon's DiscreteDP, take d = ddp.to_sa_pair_form() and pass"
            " td.MDP.from_pairs(d.Q, d.R, d.s_indices, d.a_indices)"
        )
    else:
        hint = "describe it with td.MDP.explore, or measure a policy with td.rollout"
    raise TypeError(f"mdp must be a finite model, a td.MDP, not {checks.describe(env)}: {hint}")
