"""Building models, and every other question that a planner asks of them."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from quantecon.markov import DiscreteDP, backward_induction
from scipy import sparse
from scipy.sparse import linalg

import tdzero as td

from ..harness import Comparison
from ..peers.planning_models import garnet, slippery_grid
from .planning import MODIFIED, POLICY, TOLERANCE, comparison, dense, quantecon_model, river

Model = tuple[Any, Any]


def rows() -> Iterator[Comparison]:
    large, grid, small = garnet(100_000, 4, 8), slippery_grid(100), dense(5, 2)
    yield building("garnet(100,000, 4, 8)", large)
    yield building("dense, 1,000 states", dense(1000, 10))
    yield building("5 states", small)
    yield comparison("5 states", small, 0.9, 1, [MODIFIED, POLICY])
    yield comparison("1,000 actions", garnet(300, 1000, 20), 0.95, 1, [MODIFIED, POLICY])
    yield comparison("5,000,000 states", garnet(5_000_000, 2, 2), 0.5, 1, [MODIFIED])
    yield comparison("no chance, 50,000 states", garnet(50_000, 3, 1), 0.999, 1, [MODIFIED, POLICY])
    for method in ("value_iteration", MODIFIED):
        yield by_method(method, "slippery_grid(100)", grid)
    # QuantEcon's policy iteration never settles among the grid's tied actions.
    yield by_method(POLICY, "garnet(1,000, 4, 8)", garnet(1000, 4, 8))
    for name, model in (("garnet(100,000, 4, 8)", large), ("slippery_grid(100)", grid)):
        yield evaluation(name, model, factorise=model is grid)
        yield horizon(name, model)
    yield horizon("5 states", small)
    yield episodic(grid)
    yield average("garnet(100,000, 4, 8)", large)
    yield average("chain of 3,000 states", river(3000))
    yield shares(large)


def near(ours: Any, theirs: Any, tolerance: float = 10 * TOLERANCE) -> bool:
    return bool(np.abs(ours - theirs).max() <= tolerance)


def building(name: str, model: Model) -> Comparison:
    """QuantEcon neither checks nor copies a model, so the job includes solving it."""
    return Comparison(
        f"Build and solve {name}",
        lambda: td.solve(td.MDP(*model), 0.99, tol=TOLERANCE),
        {"QuantEcon": lambda: quantecon_model(model, 0.99).solve(MODIFIED, epsilon=2 * TOLERANCE)},
        must=1,
        check=lambda ours, theirs: near(ours.v, theirs.v),
    )


def by_method(method: str, name: str, model: Model) -> Comparison:
    peer: DiscreteDP = quantecon_model(model, 0.99)
    return Comparison(
        f"{method.replace('_', ' ').capitalize()}, {name}",
        partial(td.solve, td.MDP(*model), 0.99, tol=TOLERANCE, method=method),
        {"QuantEcon": partial(peer.solve, method, epsilon=2 * TOLERANCE, max_iter=10**6)},
        must=1,
        check=lambda ours, theirs: near(ours.v, theirs.v),
    )


def uniform_chain(model: Model) -> Model:
    P, R = model
    return sum(P[action :: R.shape[1]] for action in range(R.shape[1])) / R.shape[1], R.mean(axis=1)


def evaluation(name: str, model: Model, factorise: bool) -> Comparison:
    def solved(solver: Any) -> Any:
        P, R = uniform_chain(model)
        return solver(sparse.eye_array(len(R), format="csr") - 0.99 * P, R)

    peers = {"SciPy BiCGSTAB": partial(solved, lambda A, b: linalg.bicgstab(A, b, rtol=1e-9)[0])}
    if factorise:
        peers["SciPy LU"] = partial(solved, linalg.spsolve)
    return Comparison(
        f"Evaluate the uniform policy, {name}",
        partial(td.evaluate, td.MDP(*model), "uniform", 0.99, tol=TOLERANCE),
        peers,
        must=1,
        check=lambda ours, theirs: near(ours.v, theirs),
    )


def horizon(name: str, model: Model) -> Comparison:
    return Comparison(
        f"Horizon of 50, {name}",
        partial(td.solve, td.MDP(*model), 0.99, horizon=50),
        {"QuantEcon": partial(backward_induction, quantecon_model(model, 0.99), 50)},
        must=1,
        check=lambda ours, theirs: near(ours.v, theirs[0][0]),
    )


def best_backup(model: Model, v: Any) -> Any:
    P, R = model
    q = R + (P @ v).reshape(R.shape)
    return np.maximum.reduce(list(q.T))


def episodic(model: Model) -> Comparison:
    def iterate() -> Any:
        v = np.zeros(len(model[1]))
        while np.abs((backed := best_backup(model, v)) - v).max() > TOLERANCE:
            v = backed
        return v

    return Comparison(
        "Solve slippery_grid(100), γ 1",
        partial(td.solve, td.MDP(*model), 1, tol=TOLERANCE),
        {"SciPy value iteration": iterate},
        must=1,
        check=lambda ours, theirs: near(ours.v, theirs),
    )


def average(name: str, model: Model) -> Comparison:
    def iterate() -> Any:
        v = np.zeros(len(model[1]))
        while np.ptp(change := best_backup(model, v) - v) > 2 * TOLERANCE:
            v += change
        return (change.min() + change.max()) / 2

    return Comparison(
        f"Average reward, {name}",
        partial(td.solve, td.MDP(*model), average=True, tol=TOLERANCE),
        {"SciPy value iteration": iterate},
        must=1,
        check=lambda ours, theirs: near(ours.gain, theirs),
    )


def shares(model: Model) -> Comparison:
    def iterate() -> Any:
        backward = uniform_chain(model)[0].T
        x = np.full(backward.shape[0], 1 / backward.shape[0])
        while np.abs((moved := backward @ x) - x).sum() > 1e-12:
            x = moved
        return x

    mdp = td.MDP(*model)
    return Comparison(
        "Long-run distribution, garnet(100,000, 4, 8)",
        lambda: td.MarkovChain(mdp, "uniform").distribution(),
        {"SciPy power iteration": iterate},
        must=1,
        check=partial(near, tolerance=1e-12),
    )
