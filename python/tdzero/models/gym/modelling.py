"""The model of a Gymnasium environment, with the masks that it publishes.

A mask is published only for the present state, so a copy of the environment is taken to each state.
"""

import contextlib
from typing import Any

import gymnasium
import numpy as np

from ..._base.copies.snapshot import Snapshot
from ..._base.labels import Labels
from ..._core.models import Model
from .. import _explore
from . import masks, recognise
from .old_gym import refuse_old_gym, unknown_id

_MAX_PROBED_STEPS = 50_000
_PROBED_STARTS = 1000
_FIX = "describe it with MDP.explore and allowed=, or pass action_mask=False to allow every action"


def model_of(env: Any, force: bool, action_mask: bool | None) -> recognise.Tabular:
    """What `MDP.from_gymnasium` returns, before it is an `MDP`."""
    if isinstance(env, str):
        try:
            made = gymnasium.make(env)
        except gymnasium.error.Error as error:
            raise unknown_id(env, error) from None
        with contextlib.closing(made):
            return model_of(made, force, action_mask)
    refuse_old_gym(env)
    layers = recognise.layers_of(env)
    has_table = isinstance(env, gymnasium.Env) and hasattr(layers[-1], "P")
    may_mask = has_table and (action_mask or any(map(masks.mentions_masks, layers)))
    if not may_mask or (not force and recognise.why_not_tabular(layers)):
        return recognise.model_of(env, force=force)
    snapshot = Snapshot(env, strict=True)
    with contextlib.closing(snapshot.restore().value) as probe:
        published = masks.published(probe, action_mask)
    if published.info != "obey" and not published.method:
        return recognise.model_of(env, force=force)
    height, width = recognise.sizes(layers[-1])
    listed = [[_outcomes(layers[-1].P, s, a) for a in range(width)] for s in range(height)]
    # P need not list what a masked action does. This model only says where episodes start and end.
    filled = [
        [own or max(row, key=len) or [(1.0, state, 0.0, True)] for own in row]
        for state, row in enumerate(listed)
    ]
    model, states, actions, time_limit = recognise.read(layers, filled)
    with contextlib.closing(snapshot.restore().value) as probe:
        seen = _Probe(probe, published, model, states, actions).masks()
    first = model.start()
    total = first[list(seen)].sum()
    start = {state: first[state] / total for state in seen if first[state]}
    found = _explore.explore(
        start, width, lambda s, a: listed[s][a], height, lambda s: seen.get(s, []), height, None
    )
    return *found, time_limit


def _outcomes(table: Any, state: int, action: int) -> list[Any]:
    try:
        return list(table[state][action] or ())
    except (LookupError, TypeError):
        return []


class _Probe:
    """Walks a copy of an environment until it has seen the mask of every state that can come up."""

    def __init__(
        self, env: Any, published: masks.Masks, model: Model, states: Labels, actions: Labels
    ) -> None:
        self._env, self._model, self._states, self._actions = env, model, states, actions
        self._start, self._terminal = model.start(), model.terminal()
        self._method = masks.method_of(env) if published.method else None
        self._reads_info = published.info == "obey"
        self._seen: dict[int, list[bool]] = {}
        self._wanted: set[int] = set()

    def masks(self) -> dict[int, list[bool]]:
        env, rng = self._env, np.random.default_rng(0)
        env.reset(seed=0)
        if hasattr(env.unwrapped, "initial_state_distrib"):
            for state in np.flatnonzero(~self._terminal).tolist():
                env.unwrapped.initial_state_distrib = np.eye(1, len(self._states), state)[0]
                self._record(*env.reset())
            env.unwrapped.initial_state_distrib = self._start.copy()
            self._wanted |= set(np.flatnonzero(self._start).tolist()) - self._seen.keys()
        else:
            for _ in range(_PROBED_STARTS):
                self._record(*env.reset())
        flags: list[bool] = []
        for _ in range(_MAX_PROBED_STEPS):
            if not self._wanted:
                return self._seen
            if not any(flags):
                flags = self._record(*env.reset())
                continue
            action = int(rng.choice(np.flatnonzero(flags)))
            observation, _reward, terminated, truncated, info = env.step(action)
            flags = [] if terminated or truncated else self._record(observation, info)
        raise ValueError(
            f"this environment publishes masks, but {_MAX_PROBED_STEPS:,} random steps did not show"
            f" that of state {min(self._wanted)}: {_FIX}"
        )

    def _record(self, observation: Any, info: Any) -> list[bool]:
        state = self._states.position(observation)
        given = [self._method()] if self._method else []
        given += [info["action_mask"]] if self._reads_info and masks.holds_mask(info) else []
        flags = [True] * len(self._actions)
        for mask in given:
            own = self._actions.flags("the action mask", np.ravel(mask) != 0, may_be_empty=True)
            flags = [a and b for a, b in zip(flags, own, strict=True)]
        if state not in self._seen and not self._terminal[state]:
            self._seen[state] = flags
            taken = np.flatnonzero(flags).tolist()
            outcomes = (x for action in taken for x in self._model.outcomes(state, action))
            reached = {to for _, to, _, ends in outcomes if not ends and to not in self._seen}
            self._wanted |= reached
            self._wanted.discard(state)
        if self._seen.get(state, flags) != flags:
            raise ValueError(f"the mask of state {state} differs from visit to visit: {_FIX}")
        return flags
