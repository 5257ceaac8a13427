"""Reading what a solver is told by state: its start, its goals, and the end of a horizon."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._base import checks
from .._base.by_label import by_label
from .._base.checks import Booleans, Floats
from ..models import MDP
from ..models._keywords import terminal_mask
from ..models.pomdp import BeliefMDP
from .solution import Solution


def final_values(mdp: MDP, final: Any) -> Floats:
    return _read("final", mdp, final)


def initial_values(mdp: MDP, init: Any) -> Floats:
    """An earlier solution's infinite values say nothing of where to start, and count as 0."""
    if isinstance(init, Solution):
        init = init.v
    if getattr(init, "dtype", None) in (np.float64, np.float32) and np.isinf(init).any():
        init = init.copy()
        init[np.isinf(init)] = 0.0
    return _read("init", mdp, init)


def goal_mask(mdp: MDP, reach: Any) -> Booleans:
    if isinstance(mdp, BeliefMDP):
        raise ValueError("reach needs states that can be seen, and these are beliefs: use rewards")
    if callable(reach) and reach not in mdp.states:
        return np.array([bool(reach(state)) for state in mdp.states])
    if getattr(reach, "dtype", None) == np.bool_:
        reach = mdp._by_state(reach)
    return terminal_mask(reach, mdp.states, "reach")


def _read(name: str, mdp: MDP, values: Any) -> Floats:
    if isinstance(values, Mapping):
        given = np.zeros(len(mdp.states))
        for state, value in values.items():
            given[mdp.states.position(state)] = checks.number(f"{name}[{state!r}]", value)
    elif callable(values):
        live = zip(mdp.states, mdp.terminal.tolist(), strict=True)
        given = checks.bounded(name, [0.0 if ends else values(state) for state, ends in live])
    else:
        given = checks.bounded(name, by_label(name, mdp._by_state(values), mdp.states))
    if given.shape != (len(mdp.states),):
        shape = mdp._model.shock_shape
        raise ValueError(
            f"{name} must have a number for each of the {len(mdp.states):,} states, in the shape"
            f" (S,){'' if shape is None else f' or (X, Y) = {shape}'}, not {given.shape}"
        )
    return np.where(mdp.terminal, 0.0, given)
