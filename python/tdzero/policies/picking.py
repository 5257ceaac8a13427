"""A policy in any of its forms, asked one step at a time as an episode is played."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .._base import checks
from ..environment import Environment
from ..environment.action_box import ActionBox
from . import forms, reading
from .base import ValuePolicy
from .gaussian import GaussianPolicy
from .planned import PlannedPolicy


def picker(
    policy: Any, env: Environment, rng: "np.random.Generator | None" = None
) -> Callable[..., Any]:
    """What the engine calls: `pick(index or point, allowed flags, step of the episode)`.

    Where each run numbers its own states in Python, it is given the state itself. It returns an
    action's position. Probabilities are drawn from with `rng`, or without one their cumulative
    sums are returned for the engine to draw from.
    """
    if box := env._action_box:
        return _continuous_picker(policy, env, box, np.random.default_rng(rng))
    if isinstance(policy, GaussianPolicy):
        raise TypeError(f"the policy has continuous actions, but those of {env!r} are discrete")
    forms.check_form(policy)
    actions = env.actions
    is_table = not (callable(policy) or isinstance(policy, Mapping))
    function = None if isinstance(policy, str) else forms.as_function(policy, env, "policy")

    def ask(state: Any, allowed: list[bool], step: int) -> Any:
        if function is None:
            return np.full(len(actions), 1 / len(actions))
        if isinstance(policy, PlannedPolicy):
            return policy(state, step=step)
        if isinstance(policy, ValuePolicy):
            return policy(state, reading.offered(policy, env, state, allowed))
        return function(state)

    def pick(seen: Any, allowed: list[bool], step: int) -> int | list[float]:
        state = seen if env._numbers_in_python else env._state_at(seen)
        found = forms.read_answer(ask(state, allowed, step), actions)
        if isinstance(found, int):
            if allowed and not allowed[found]:
                raise reading.not_allowed("the policy", actions[found], state)
            return found
        flags = np.array([allowed]) if allowed else None
        # A table cannot know masks that come with the steps, so it is renormalised over them.
        if is_table and flags is not None and (found * flags).any():
            reading.check_rows(found[None], None, env, lambda _: state, "the policy")
            found = found * flags[0]
        else:
            reading.check_rows(found[None], flags, env, lambda _: state, "the policy")
        totals = found.cumsum()
        totals /= totals[-1]
        if rng is None:
            return [float(total) for total in totals]
        return int(totals.searchsorted(rng.random(), side="right"))

    return pick


def _continuous_picker(
    policy: Any, env: Environment, box: ActionBox, rng: "np.random.Generator"
) -> Callable[..., list[float]]:
    """The same where actions are continuous. The engine clips the coordinates that it returns."""
    if isinstance(policy, str) and policy == "uniform":
        function = box.uniform(rng)
    elif isinstance(policy, GaussianPolicy) and policy._samples:
        function = policy.sampling(int(rng.integers(2**63)))
    elif isinstance(policy, Mapping):
        function = forms.as_function(policy, env, "policy")
    elif callable(policy) and not isinstance(policy, ValuePolicy):
        function = policy
    else:
        raise TypeError(
            f"the actions of {env!r} are continuous, so policy must be a function from a state to"
            f' an array of shape {box.shape}, or "uniform", not {checks.describe(policy)}'
        )

    def pick(seen: Any, *_: Any) -> list[float]:
        state = seen if env._numbers_in_python else env._state_at(seen)
        coordinates: list[float] = box.read("the policy's action", function(state)).tolist()
        return coordinates

    return pick


def horizon_of(policy: Any) -> int | None:
    """The steps of a plan that changes from step to step."""
    changes = isinstance(policy, PlannedPolicy) and policy._indices.ndim == 2
    return len(policy._indices) if changes else None


def playable(policy: Any, env: Environment) -> Any:
    """A table of a model's states as a `ValuePolicy`, which the engine plays without Python.

    Anything else is returned as it is, to be asked only about the states that come up.
    """
    if env._action_box:
        return policy
    forms.check_form(policy)
    if callable(policy) or env.states is None or env._grows:
        return policy
    terminal = getattr(env, "terminal", None)
    if isinstance(policy, str):
        is_known = env._fixed_allowed
    elif terminal is not None and isinstance(policy, Mapping):
        is_known = all(ends or s in policy for s, ends in zip(env.states, terminal, strict=True))
    else:
        is_known = terminal is not None
    if not is_known:
        return policy
    return reading.as_value_policy(reading.probabilities(policy, env), env, 0)
