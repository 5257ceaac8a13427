"""Going on in a changed environment."""

from typing import Any

import numpy as np

from .._base.labels import Labels
from .._base.migrations import MODEL_LISTS
from .._core import models
from ..agents.growing import why_cannot_grow
from ..agents.setup import Setup, fitted, seen_by
from ..environment import Environment
from ..envs.finite.maze import Maze
from ..envs.simulator import Simulator
from ..models import MDP


def changed_setup(setup: Setup, env: Environment) -> Setup:
    """The agent on `env`, whose states and actions are then in the order that the runs know."""
    old, env = setup.env, seen_by(setup.agent, env)
    retrain = f"train afresh there, with {setup.init_hint} to start from what was learned"
    check_spaces("env", env, old)
    if (old._grows, old._layout) != (env._grows, env._layout):
        raise ValueError(
            f"env must give its states as {old!r} does: listed or not, and if not, compiled or not"
            f" and of the same types. {env!r} does not: {retrain}"
        )
    if old.states is not None and env.states is not None and not old._grows:
        env = _in_order(env, _all_states(old, env, retrain), old.actions)
        if len(env.states or ()) > len(old.states):
            _check_growth(setup, env)
    elif env.actions != old.actions:
        raise _disorder("actions", env)
    _check_masks(old, env, retrain)
    changed = fitted(setup.agent, env)
    if changed.copies != setup.copies:
        raise ValueError(
            f"the runs step {setup.copies} copies of the environment, but would step"
            f" {changed.copies} of {env!r}: give a vector environment of that size, or train with"
            " envs= from the start"
        )
    if changed.features != setup.features:
        raise ValueError(
            f"the default features follow the bounds of the states, and {env!r} has other bounds"
            f" than {old!r}: give the agent features= of its own from the start"
        )
    return changed


def check_spaces(name: str, env: Environment, trained: Environment) -> None:
    """Raise unless `env`, the argument `name`, has the same actions and kind of states."""
    is_continuous = env._action_box or trained._action_box
    if env.actions != trained.actions and (
        is_continuous or set(env.actions) != set(trained.actions)
    ):
        raise ValueError(
            f"{name} must have the actions that the agent learns, {trained.actions!r}, but {env!r}"
            f" has {env.actions!r}"
        )
    if env._dimensions != trained._dimensions:
        kinds = (
            f"points in {x._dimensions} dimensions" if x._dimensions else "finite"
            for x in (trained, env)
        )
        raise ValueError(
            f"{name} must have states like those that the agent learns, which are {next(kinds)},"
            f" but those of {env!r} are {next(kinds)}"
        )


def closed_states(old: Environment, new: Environment) -> list[bool] | None:
    """Flags for the states from which an episode cannot go on in `new`, or None if none can."""
    if isinstance(new, MDP):
        return new.terminal.tolist() if _steps_its_model(old) and _steps_its_model(new) else None
    if isinstance(new, Simulator):
        # The state that `step` is given must be all that there is to carry over.
        is_bare = (isinstance(x, Simulator) and x._template() is None for x in (old, new))
        return [] if all(is_bare) and new._fixed_allowed else None
    return [] if type(old) is type(new) and not (new._holds_code or new._mapping) else None


def _steps_its_model(env: Environment) -> bool:
    return isinstance(env, MDP) and type(env)._env_factory is MDP._env_factory


def _all_states(old: Any, new: Any, retrain: str) -> Labels:
    """The old states, and after them any cells that a maze has opened."""
    if new.states == old.states:
        return Labels("state", old.states)
    known, added = set(old.states), []
    if isinstance(old, Maze) and isinstance(new, Maze):
        if (sizes := [(len(x.grid), len(x.grid[0])) for x in (old, new)])[0] != sizes[1]:
            raise ValueError(
                f"env must be a maze of the same rows and columns, {sizes[0]}, not {sizes[1]}: "
                + retrain
            )
        added = [state for state in new.states if state not in known]
    elif odd := known.symmetric_difference(new.states):
        state = next(state for state in (*new.states, *old.states) if state in odd)
        raise ValueError(
            f"env must have the states that the runs were trained on, but {new!r}"
            f" {'lacks' if state in known else 'adds'} the state {state!r}: give both environments"
            " the same states=, with every state that either has"
        )
    return Labels("state", [*old.states, *added] if added else old.states)


def _in_order(env: Any, states: Labels, actions: Labels) -> Environment:
    """The same problem with these labels. Those that it lacks are terminal, and never reached."""
    if (env.states, env.actions) == (states, actions):
        return env  # type: ignore[no-any-return]
    if not _steps_its_model(env):
        raise _disorder("states" if env.actions == actions else "actions", env)
    state_at, action_at = (
        np.array([labels.position(label) for label in own], np.uint32)
        for labels, own in ((states, env.states), (actions, env.actions))
    )
    _, _, first, listed = env._model.listing()
    lists, start = dict(zip(MODEL_LISTS, listed, strict=True)), np.zeros(len(states))
    for name, places in (("state", state_at), ("next", state_at), ("action", action_at)):
        lists[name] = places[lists[name]]
    start[state_at] = first
    model = models.from_listing(states, actions, start, tuple(lists.values()))
    if not isinstance(env, Maze):
        return MDP._of(model, states, actions, env.time_limit)
    maze = Maze._from_saved_state(env._saved_state())
    maze._adopt(model, states, actions, env.time_limit)
    return maze


def _disorder(kind: str, env: Environment) -> ValueError:
    return ValueError(f"env has the right {kind} in another order: list those of {env!r} as before")


def _check_growth(setup: Setup, maze: Any) -> None:
    agent = setup.agent
    if setup.features is not None:
        cause = None if agent.bonus is None else "its bonus needs them all in advance"
    elif setup._family == "network":
        cause = "the network has an input for each: give it features"
    else:
        cause = why_cannot_grow(agent)
    if cause:
        opened = maze.states[len(setup.env.states or ())]
        raise ValueError(f"env adds the cell {opened} to the states, but {cause}")


def _check_masks(old: Any, new: Any, retrain: str) -> None:
    """What runs have learned about allowed actions must stay true."""
    if not (old._restricts_actions or new._restricts_actions):
        return
    if (old._restricts_actions, old._fixed_allowed) != (new._restricts_actions, new._fixed_allowed):
        raise ValueError(
            f"env must restrict actions as {old!r} does, but {new!r} does not: check its allowed="
            f" or action_mask=, or {retrain}"
        )
    if new._fixed_allowed:
        differs = (new.allowed != old.allowed).any(axis=1) & ~new.terminal
        for position in np.flatnonzero(differs)[:1].tolist():
            raise ValueError(
                f"env must allow the same actions as before, but {new!r} allows others in state"
                f" {new.states[position]!r}: {retrain}"
            )
