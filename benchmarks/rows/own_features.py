"""Compiled features, and a compiled rule on features, against one fused Numba loop."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import tdzero as td

from ..harness import Call, Comparison
from ..peers import feature_loops, numba_loops

ALPHA, GAMMA, EPSILON, STEPS, RUNS = 0.01, 0.99, 0.1, 200_000, 4
CAR = td.envs.MountainCar()
SETTINGS = {
    "alpha": ALPHA,
    "gamma": GAMMA,
    "policy": td.EpsilonGreedy(EPSILON),
    "scale_alpha": False,
}
LOOP = ALPHA, GAMMA, EPSILON, STEPS, RUNS


def physics(state: Any) -> Any:
    x, v = state[0], state[1] / 0.07
    return 1.0, x, v, x * v, v * v, abs(v), np.sin(3 * x), x * x


def pushing(state: Any, action: int) -> Any:
    x, v, push = state[0], state[1] / 0.07, action - 1.0
    return 1.0, x, v * v, np.sin(3 * x), push * v, push * x


def waves(state: Any) -> Any:
    x, v, features = (state[0] + 1.2) / 1.8, (state[1] + 0.07) / 0.14, np.empty(36)
    for i in range(6):
        for j in range(6):
            features[6 * i + j] = np.cos(np.pi * (i * x + j * v))
    return features


def q_learning(q: Any, step: Any) -> None:
    error = step.reward + step.gamma * step.next_values.max() - step.values[step.action]
    for i in step.active:
        q[i, step.action] += step.alpha * error * step.x[i]


def rows() -> Iterator[Comparison]:
    for name, function, size in (
        ("8", physics, 8),
        ("36", waves, 36),
        ("6 per-action", pushing, 6),
    ):
        per_action = function is pushing
        features = td.CustomFeatures(function, size, per_action=per_action, compile=True)
        loop = feature_loops.dense_car(function, size, per_action)
        agent = td.QLearning(features=features, **SETTINGS)
        yield row(f"{name} compiled features", agent, lambda loop=loop, n=size: loop(n, *LOOP))
    tiles = td.Tiles(CAR.low, CAR.high)
    yield row(
        "Compiled `Rule` on tiles",
        td.Rule(q_learning, features=tiles, compile=True, **SETTINGS),
        lambda: feature_loops.tiled_car(len(tiles), *LOOP),
    )
    rbf = td.RBF.grid(CAR.low, CAR.high, 10, sigma=0.08 * (CAR.high - CAR.low))
    centers = ((rbf.centers - CAR.low) / (CAR.high - CAR.low)).T.copy()
    yield row(
        "Compiled `Rule` on 100 RBFs",
        td.Rule(q_learning, features=rbf, compile=True, **SETTINGS),
        lambda: numba_loops.rbf_car(*centers, 0.08, *LOOP),
    )


def row(title: str, agent: td.Agent, peer: Call) -> Comparison:
    def arrived_alike(result: td.Result, goals: Any) -> bool:
        # With few features, whether a run learns at all is luck, so the best runs are compared.
        ratio = (50 + np.nansum(result.terminated, axis=1).max()) / (50 + goals.max())
        return bool((result.steps == STEPS).all() and 1 / 3 < ratio < 3)

    return Comparison(
        f"{title}, Mountain Car, {RUNS} × {STEPS:,} steps",
        lambda: td.train(agent, CAR, steps=STEPS, runs=RUNS, seed=0),
        {"fused Numba": peer},
        must=1,
        check=arrived_alike,
    )
