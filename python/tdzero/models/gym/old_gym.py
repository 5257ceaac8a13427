"""Telling users of `gym`, which Gymnasium replaced, what to do."""

import sys
from typing import Any

_PORT = "write `import gymnasium as gym` in its code"


def refuse_old_gym(env: Any) -> None:
    """Raise if an environment, or one of its spaces, comes from `gym`."""
    if _is_from_gym(env):
        raise TypeError(
            f"env is an environment of the old gym package, and tdzero needs Gymnasium's: {_PORT}"
            " and have reset return (observation, info) and step five values. Or install shimmy,"
            " and pass shimmy.GymV26CompatibilityV0(env=env), or GymV21CompatibilityV0 if its step"
            " returns four values"
        )
    for name in ("observation_space", "action_space"):
        if _is_from_gym(getattr(env, name, None)):
            raise TypeError(
                f"the {name} of env comes from the old gym package: make it with gymnasium.spaces"
            )


def unknown_id(name: str, error: Exception) -> ValueError:
    """The error for an id that Gymnasium cannot make, which may be registered with `gym` alone."""
    message = f"Gymnasium cannot make env {name!r}: {error}"
    registry = getattr(sys.modules.get("gym.envs.registration"), "registry", ())
    # Before version 0.24 the registry held its dict as an attribute.
    spec = dict(getattr(registry, "env_specs", registry)).get(name)
    if spec is not None and not str(spec.entry_point).startswith("gym."):
        message += (
            f" It is registered with the old gym package: {_PORT}, or install shimmy and pass"
            f" shimmy.GymV26CompatibilityV0({name!r})"
        )
    return ValueError(message)


def _is_from_gym(thing: object) -> bool:
    return any(str(base.__module__).startswith("gym.") for base in type(thing).__mro__)
