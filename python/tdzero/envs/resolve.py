"""Every form in which a user may give an environment."""

import contextlib
import functools
import inspect
from typing import Any

from .._base import checks, extras
from .._base.copies.generators import gymnasium_class
from .._base.copies.snapshot import ObjectGraph
from ..environment import Environment
from ..models.gym.old_gym import refuse_old_gym, unknown_id
from .mapped import Mapped


def as_environment(
    env: Any, action_mask: object = None, *, native: bool = True, state: Any = None
) -> Environment:
    """A tdzero environment from one of its own or Gymnasium's, an id, or a factory.

    Without `native`, a Gymnasium environment is stepped in Python whatever it is. `state` is a
    function from an observation to what the agent sees.
    """
    if state is None:
        return _resolved(env, action_mask, native)
    original = env._functions() if hasattr(env, "_functions") else env
    reads_env = ObjectGraph(state).reads_state_of(original)
    source = _resolved(env, action_mask, native and not reads_env)
    if reads_env and source._vector_size:
        raise TypeError(
            "state reads the vector environment, but is not told which copy it is asked about: let"
            " it decide from the observation alone"
        )
    return Mapped(source, state, original)


def _resolved(env: object, action_mask: object, native: bool) -> Environment:
    masked = None if action_mask is None else checks.flag("action_mask", action_mask)
    factory: Any = None
    if isinstance(env, str):
        gymnasium = extras.require("gymnasium")
        factory = functools.partial(gymnasium.make, env)
        try:
            env = factory()
        except gymnasium.error.Error as error:
            raise unknown_id(env, error) from None
    elif callable(env) and _takes_no_arguments(env):
        existing = ObjectGraph(env).mutable
        factory, env = env, env()
        if id(getattr(env, "unwrapped", None)) in existing:
            # It hands out the user's own environment, which must be copied and not stepped.
            factory = None
    if isinstance(env, Environment):
        return env if factory is None else env._made_by(factory)
    refuse_old_gym(env)
    if isinstance(env, getattr(gymnasium_class("vector"), "VectorEnv", ())):
        from .gym.vector import adopt_vector

        return adopt_vector(env, masked, factory)
    if isinstance(env, gymnasium_class("Env")):
        from .gym.adopt import adopt

        made: Any = env
        with contextlib.nullcontext() if factory is None else contextlib.closing(made):
            return adopt(made, masked, factory, native)
    hint = ": to learn on its beliefs, pass its to_mdp()" * hasattr(env, "to_mdp")
    raise TypeError(
        "env must be a tdzero or Gymnasium environment, a Gymnasium id, or a function that makes"
        f" an environment, not {checks.describe(env)}{hint}"
    )


def _takes_no_arguments(function: Any) -> bool:
    try:
        inspect.signature(function).bind()
    except (TypeError, ValueError):
        return False
    return True
