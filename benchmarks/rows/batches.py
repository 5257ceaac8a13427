"""Methods that work on whole logs and models, against NumPy, SciPy and scikit-learn."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from scipy import sparse
from scipy.sparse import linalg
from sklearn.tree import DecisionTreeRegressor
from tests.reference import bonuses

import tdzero as td

from ..harness import Comparison
from ..peers.planning_models import garnet
from .planning import MODIFIED, quantecon_model

GAMMA, ROWS, RIDGE = 0.9, 50_000, 1e-6
CAR, RANDOM = td.envs.MountainCar(), td.QLearning(policy=td.EpsilonGreedy(1))


def rows() -> Iterator[Comparison]:
    log = td.train(RANDOM, CAR, steps=ROWS, record=True, seed=0).transitions
    yield from (tiles(), lstd(log), lspi(log), fitted_q(log))
    yield from (estimate(), explore(), gap(), empowerment(), saving())


def gaussians(rbf: td.RBF, points: Any) -> Any:
    scaled, centers = points / rbf.sigma, rbf.centers / rbf.sigma
    squares = (scaled**2).sum(axis=1)[:, None] + (centers**2).sum(axis=1) - 2 * scaled @ centers.T
    return np.exp(-squares / 2)


def tiles() -> Comparison:
    points, tilings = np.random.default_rng(0).random((300_000, 2)), np.arange(8)

    def with_numpy() -> Any:
        across, up = (points * 64).astype(np.int32).T[..., None]
        active = (tilings * 9 + (across + tilings) // 8) * 9 + (up + 3 * tilings % 8) // 8
        return sparse.csr_array((np.ones(active.size), active.ravel(), 8 * np.arange(len(up) + 1)))

    return Comparison(
        "Tiles, 300,000 points, sparse",
        partial(td.Tiles([0, 0], [1, 1]).sparse, points),
        {"NumPy": with_numpy},
        must=1,
        check=lambda ours, theirs: np.array_equal(ours.indices, theirs.indices),
    )


def lstd(log: Any) -> Comparison:
    """The peer is handed the steps, which tdzero also has to take."""
    rbf = td.RBF.grid(CAR.low, CAR.high, 8)

    def with_numpy() -> Any:
        here, there = gaussians(rbf, log.states), gaussians(rbf, log.next_states)
        matrix = here.T @ (here - GAMMA * there * ~log.terminated[:, None])
        return np.linalg.solve(matrix + RIDGE * np.eye(len(rbf)), here.T @ log.rewards)

    agent = td.LSTD(gamma=GAMMA, features=rbf, ridge=RIDGE)
    return Comparison(
        f"LSTD, 64 RBFs, {ROWS:,} steps",
        lambda: td.train(agent, CAR, steps=ROWS, seed=0).v,
        {"NumPy": with_numpy},
        must=1,
        check=lambda v, weights: np.isclose(v([-0.5, 0]), rbf([-0.5, 0]) @ weights, rtol=0.02),
    )


def lspi(log: Any) -> Comparison:
    rbf = td.RBF.grid(CAR.low, CAR.high, 6)
    method = td.LSPI(rbf, GAMMA, iterations=5, ridge=RIDGE)
    rounds = len(method.fit(log).changes)

    def spread(features: Any, actions: Any) -> Any:
        blocks = np.zeros((ROWS, 3, len(rbf)))
        blocks[np.arange(ROWS), actions] = features
        return blocks.reshape(ROWS, -1)

    def with_numpy() -> Any:
        here = spread(gaussians(rbf, log.states), log.actions)
        there, policy = gaussians(rbf, log.next_states) * ~log.terminated[:, None], 0
        gram, paid = here.T @ here + RIDGE * np.eye(here.shape[1]), here.T @ log.rewards
        for _ in range(rounds):
            weights = np.linalg.solve(gram - GAMMA * (here.T @ spread(there, policy)), paid)
            policy = (there @ weights.reshape(3, -1).T).argmax(axis=1)
        return weights.reshape(3, -1) @ rbf([-0.5, 0])

    return Comparison(
        f"LSPI, 36 RBFs, {ROWS:,} rows",
        partial(method.fit, log),
        {"NumPy": with_numpy},
        must=1,
        check=lambda fit, values: np.allclose(fit.q([-0.5, 0]), values, rtol=0.02),
    )


def fitted_q(log: Any, rounds: int = 4) -> Comparison:
    """Both sides spend nearly all their time in scikit-learn."""
    tree = partial(DecisionTreeRegressor, max_depth=6)
    rewards = log.next_states[:, 0]
    columns = {"state": log.states, "action": log.actions, "next_state": log.next_states}
    table = td.Log(columns | {"reward": rewards, "terminated": log.terminated})

    def by_hand() -> Any:
        targets, taken = rewards, [log.actions == action for action in range(3)]
        for _ in range(rounds):
            trees = [tree().fit(log.states[own], targets[own]) for own in taken]
            best = np.max([fitted.predict(log.next_states) for fitted in trees], axis=0)
            targets = rewards + GAMMA * best * ~log.terminated
        return [fitted.predict([[-0.5, 0]])[0] for fitted in trees]

    return Comparison(
        f"FittedQ, trees, {ROWS:,} rows",
        partial(td.FittedQ(tree(), gamma=GAMMA, iterations=rounds).fit, table),
        {"scikit-learn": by_hand},
        must=0.9,
        check=lambda fit, values: np.allclose(fit.q([-0.5, 0]), values, rtol=0.05),
    )


def estimate() -> Comparison:
    steps = td.train(RANDOM, td.MDP(*garnet(1000, 4, 8)), steps=10**6, record=True, seed=0)
    log = steps.transitions

    def with_scipy() -> Any:
        pairs = log.states * 4 + log.actions
        tries = np.bincount(pairs)
        P = sparse.csr_array((1 / tries[pairs], (pairs, log.next_states)))
        return P, np.bincount(pairs, log.rewards) / np.maximum(tries, 1)

    return Comparison(
        "`MDP.estimate`, 1,000,000 rows",
        partial(td.MDP.estimate, log),
        {"SciPy": with_scipy},
        must=1,
        check=lambda ours, theirs: np.allclose(
            np.nan_to_num(ours.expected_rewards).ravel(), theirs[1]
        ),
    )


def explore(side: int = 100) -> Comparison:
    moves = [(0, 1), (1, 0), (0, -1), (-1, 0)]

    def outcomes(cell: Any, move: Any) -> Iterator[Any]:
        yield 0.8, ((cell[0] + move[0]) % side, (cell[1] + move[1]) % side), -1.0, False
        yield 0.2, cell, -1.0, False

    def by_hand() -> Any:
        cells, numbers, entries = [(0, 0)], {(0, 0): 0}, []
        for state, cell in enumerate(cells):
            for action, move in enumerate(moves):
                for chance, reached, reward, _ in outcomes(cell, move):
                    if reached not in numbers:
                        numbers[reached] = len(cells)
                        cells.append(reached)
                    entries.append((chance, reward, 4 * state + action, numbers[reached]))
        chances, rewards, pairs, following = map(np.array, zip(*entries, strict=True))
        return sparse.csr_array((chances, (pairs, following))), np.bincount(
            pairs, chances * rewards
        )

    return Comparison(
        f"`MDP.explore`, {side**2:,} states",
        partial(td.MDP.explore, (0, 0), moves, outcomes),
        {"Python loop": by_hand},
        must=1,
        check=lambda ours, theirs: len(ours.states) == theirs[0].shape[1],
    )


def gap(runs: int = 64) -> Comparison:
    taxi = td.MDP.from_gymnasium(gym.make("Taxi-v4"))
    result = td.train(td.QLearning(gamma=GAMMA), taxi, steps=50_000, runs=runs, seed=0)
    # An ending, and whatever is not allowed, leads to one more state that pays nothing.
    P, R = sparse.lil_array((3006, 501)), np.zeros((501, 6))
    P[:, 500], R[:500] = 1.0, np.nan_to_num(taxi.expected_rewards)
    for state, action in np.argwhere(taxi.allowed):
        ((_, reached, _, ended),) = taxi.outcomes(state, action)
        if not ended:
            P[6 * state + action, [reached, 500]] = 1.0, 0.0
    P, identity = P.tocsr(), sparse.eye_array(501, format="csr")
    peer, tables = quantecon_model((P, R), GAMMA), [run.q.values for run in result]

    def by_hand() -> Any:
        best = peer.solve(MODIFIED, epsilon=1e-8).v
        chosen = (6 * np.arange(501) + np.append(table.argmax(axis=1), 0) for table in tables)
        values = [linalg.spsolve(identity - GAMMA * P[pairs], R.ravel()[pairs]) for pairs in chosen]
        return (best - values)[:, :500] @ taxi.start

    return Comparison(
        f"`gap` of {runs} runs on Taxi-v4",
        result.gap,
        {"QuantEcon and SciPy": by_hand},
        must=1,
        check=partial(np.allclose, atol=1e-6),
    )


def empowerment() -> Comparison:
    maze = td.envs.Maze(["S" + "." * 7, *["." * 8] * 7])
    return Comparison(
        "Empowerment, 64 states, 3 steps",
        partial(td.bonus.empowerment, maze, n=3),
        {"NumPy": partial(bonuses.empowerment, maze, 3)},
        must=1,
        check=partial(np.allclose, atol=1e-3),
    )


def saving() -> Comparison:
    """NumPy does not flush the file to disk."""
    q = td.QTable(500_000, 4, np.random.default_rng(0).random((500_000, 4)))

    def round_trip(save: Any, load: Any) -> Any:
        with tempfile.TemporaryDirectory() as folder:
            save(path := Path(folder) / "q.npz")
            return load(path)

    return Comparison(
        "Save and load a table of 16 MB",
        partial(round_trip, partial(td.save, q), lambda path: td.load(path).values),
        {
            "NumPy": partial(
                round_trip, partial(np.savez, q=q.values), lambda path: np.load(path)["q"]
            )
        },
        must=1,
        check=np.array_equal,
    )
