"""Recover the costs behind a bus depot's choices by maximum likelihood, as in Rust (1987).

Each month a bus keeps its engine, at a cost that grows with its mileage, or gets a new one. The
depot also sees Gumbel shocks that we do not, so its values solve the soft Bellman equation, and
its choices follow the softmax policy.
"""

import numpy as np
from scipy.optimize import minimize

import tdzero as td

BINS, GAMMA, TRUE_COSTS = 90, 0.9999, (10.0, 2.5)
mileage = np.arange(BINS)

P = np.zeros((BINS, 2, BINS))
for driven, probability in enumerate([0.35, 0.6, 0.05]):
    P[mileage, 0, np.minimum(mileage + driven, BINS - 1)] += probability
P[:, 1] = P[0, 0]


def rewards(replacement, upkeep):
    return -np.column_stack([upkeep * mileage / 1000, np.full(BINS, replacement)])


depot = td.MDP(P, rewards(*TRUE_COSTS), actions=["keep", "replace"], start=0)
policy = td.solve(depot, GAMMA, tau=1.0).policy
log = td.rollout(depot, policy, episodes=1000, time_limit=240, seed=0, record=True).transitions
counts = np.bincount(2 * log.states + log.actions, minlength=2 * BINS).reshape(BINS, 2)

values = None


def minus_log_likelihood(costs):
    global values
    solution = td.solve(depot.with_rewards(rewards(*costs)), GAMMA, tau=1.0, init=values)
    values = solution.v
    return -np.sum(counts * (solution.q.values - values[:, None]))


fit = minimize(minus_log_likelihood, [1.0, 1.0], method="Nelder-Mead")
print(f"{counts[:, 1].sum():,} replacements in {counts.sum():,} months; {fit.nfev} solves")
print(f"true costs {TRUE_COSTS}, estimated ({fit.x[0]:.2f}, {fit.x[1]:.2f})")
assert np.allclose(fit.x, TRUE_COSTS, rtol=0.1)
