"""How far the values of a model of rounded beliefs can be from those of the hidden problem.

Any plan's value is linear in the belief, with coefficients within the range of a return. So moving
a belief by `d`, in the sum of its probabilities' changes, moves a value by at most `d · range / 2`.
"""

import math
from typing import Any

import numpy as np

_EPS = float(np.finfo(np.float64).eps)


def rounding_error(solution: Any, is_optimal: bool) -> float:
    """What the rounding of beliefs adds to the bound of a `Solution` of a `BeliefMDP`."""
    mdp = solution.mdp
    rewards, gamma, horizon = mdp.pomdp.R, solution.gamma, solution.horizon
    noise = 4 * _EPS * (len(mdp.pomdp.states) + len(mdp.pomdp.observations) + 2)
    spread, moved = float(np.ptp(rewards)), mdp._displacements()
    if gamma == 1 and horizon is None:
        # With no discount there is no limit on what one rounded belief can change.
        if moved.max() <= noise:
            return 0.0 if solution.gain is None else float(mdp.pomdp._reward_error)
        if solution.gain is None:
            return math.inf
        return float(np.abs(rewards - solution.gain).max() + mdp.pomdp._reward_error)
    if horizon is None:
        steps, final = 1 / (1 - gamma), np.zeros(1)
    else:
        steps = horizon if gamma == 1 else float(np.sum(gamma ** np.arange(horizon)))
        final = solution._values[-len(mdp.states) :]
    returns = spread * steps + float(np.ptp(final))
    floating = noise * steps * float(np.abs(rewards).max() * steps + np.abs(final).max())
    floating += steps * mdp.pomdp._reward_error
    errors = gamma * returns / 2 * (moved + noise)
    repeated = errors
    if is_optimal and horizon is None:
        # An action's error reaches `v` only by as much as it exceeds what the action loses.
        losses = np.abs(solution.q.values - solution.v[:, None]) - 2 * solution.bound
        repeated = errors - np.maximum(losses, 0)
    return float(min(errors.max() + gamma * steps * repeated.max(), returns) + floating)
