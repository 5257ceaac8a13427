"""Refusing a reward that is given to a terminal state, where it would never be paid."""

from typing import Any

import numpy as np

from .._base.checks import Booleans, Floats
from .._base.labels import Labels

_FIX_ARRAYS = (
    "give a reward for each transition, as in R=np.broadcast_to(r, P.shape) where r has each"
    " state's reward"
)


def check_pairs(
    rewards: Floats, state: Any, terminal: Booleans, states: Labels, fix: str = _FIX_ARRAYS
) -> None:
    """Check the rewards of some pairs, with the position of each one's `state`.

    They are rewards by state if the action never matters. One that a terminal state shares with a
    state that is not is taken for a cost of every step, and so is not refused.
    """
    meant = terminal[state] & np.isfinite(rewards) & (rewards != 0)
    if not meant.any():
        return
    known = np.isfinite(rewards)
    by_state = np.zeros(len(states))
    by_state[state[known]] = rewards[known]
    if (by_state[state] != rewards)[known].any():
        return
    dropped = ~np.isin(rewards[meant], rewards[~terminal[state]])
    if dropped.any():
        position = int(state[meant][dropped][0])
        raise ValueError(
            f"the model gives the terminal state {states[position]!r} the reward"
            f" {by_state[position]:g}, but a reward is paid on leaving a state, so that one never"
            f" is. To pay it on arrival, {fix}; or else make it 0"
        )


def check_table(
    rewards: Floats, terminal: Booleans, states: Labels, fix: str = _FIX_ARRAYS
) -> None:
    """Check rewards that are (S,), (S, A), or flat with a row for each state."""
    rows = rewards.reshape(len(states), -1)
    if (np.isfinite(own := rows[terminal]) & (own != 0)).any():
        state = np.arange(len(states)).repeat(rows.shape[1])
        check_pairs(rows.reshape(-1), state, terminal, states, fix)
