"""Solving to 1e-6, against QuantEcon's fastest method. Each side starts from its own model."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from quantecon.markov import DiscreteDP
from scipy import sparse

import tdzero as td

from ..harness import Comparison
from ..peers.planning_models import garnet, slippery_grid

TOLERANCE = 1e-6
MODIFIED, POLICY = "modified_policy_iteration", "policy_iteration"


def rows() -> Iterator[Comparison]:
    # The methods left out take at least several times as long, or fill memory.
    yield comparison("garnet(100,000, 4, 8)", garnet(100_000, 4, 8), 0.99, 3.0, [MODIFIED])
    yield comparison("slippery_grid(300)", slippery_grid(300), 0.999, 3.0, [MODIFIED])
    yield comparison("dense, 1,000 states", dense(1000, 10), 0.99, 1.0, [MODIFIED, POLICY])
    yield comparison("500 actions", garnet(2000, 500, 5), 0.99, 1.0, [MODIFIED])
    yield comparison("chain of 10,000 states", river(10_000), 0.99, 1.0, [MODIFIED])
    yield comparison("10 states", dense(10, 3), 0.95, 1.0, [MODIFIED, POLICY])


def dense(states: int, actions: int) -> tuple[Any, Any]:
    rng = np.random.default_rng(0)
    return rng.dirichlet(np.ones(states), (states, actions)), rng.random((states, actions))


def river(states: int) -> tuple[Any, Any]:
    """A line of states, with a sure step back or an unsure one toward the reward at the far end."""
    here = np.arange(states)
    moves = [(0, -1, 1.0), (1, -1, 0.05), (1, 0, 0.6), (1, 1, 0.35)]
    pairs = np.concatenate([2 * here + action for action, _, _ in moves])
    following = np.concatenate([(here + move).clip(0, states - 1) for _, move, _ in moves])
    chances = np.repeat([chance for _, _, chance in moves], states)
    rewards = np.zeros((states, 2))
    rewards[0, 0], rewards[-1, 1] = 0.005, 1.0
    return sparse.csr_array((chances, (pairs, following))), rewards


def quantecon_model(model: tuple[Any, Any], gamma: float) -> DiscreteDP:
    P, R = model
    if not sparse.issparse(P):
        return DiscreteDP(R, P, gamma)
    pairs = np.divmod(np.arange(R.size), R.shape[1])
    return DiscreteDP(R.ravel(), sparse.csr_matrix(P), gamma, *pairs)


def comparison(
    name: str, model: tuple[Any, Any], gamma: float, must: float, methods: list[str]
) -> Comparison:
    mdp, peer = td.MDP(*model), quantecon_model(model, gamma)
    # Its values are within half its epsilon.
    solve = partial(peer.solve, epsilon=2 * TOLERANCE, max_iter=10**6)
    return Comparison(
        f"Solve {name}, γ {gamma}",
        lambda: td.solve(mdp, gamma, tol=TOLERANCE),
        {f"QuantEcon {method.replace('_', ' ')}": partial(solve, method) for method in methods},
        must=must,
        check=lambda ours, theirs: bool(np.abs(ours.v - theirs.v).max() <= 2 * TOLERANCE),
    )
