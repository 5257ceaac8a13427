"""Tables that grow, against a `defaultdict` and Numba's typed dict."""

import itertools
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import tdzero as td

from ..harness import Comparison
from ..peers import growing_loops as peers
from ._earnings import earned_alike

AGENT = td.QLearning(peers.ALPHA, peers.GAMMA, td.EpsilonGreedy(peers.EPSILON))


def rows() -> Iterator[Comparison]:
    yield plain_simulator()
    yield learner()
    yield from map(compiled_simulator, (20_000, 500_000))


def berries(compile: bool) -> td.Simulator:
    parts = {"actions": peers.ACTIONS, "time_limit": peers.TIME_LIMIT, "compile": compile}
    return td.Simulator(peers.reset, peers.step, **parts)


def plain_simulator(steps: int = 100_000) -> Comparison:
    return Comparison(
        f"Plain `Simulator` with no list of states, {steps:,} steps",
        partial(td.train, AGENT, berries(False), steps=steps, seed=0),
        {"`defaultdict` loop": partial(peers.defaultdict_loop, steps)},
        must=1,
        check=lambda result, rate: earned_alike(result, rate * steps, rtol=0.4),
    )


def compiled_simulator(steps: int, runs: int = 8) -> Comparison:
    return Comparison(
        f"Compiled `Simulator` with no list of states, {runs} × {steps:,} steps, one thread",
        partial(td.train, AGENT, berries(True), steps=steps, runs=runs, seed=0, threads=1),
        {"Numba's typed dict": partial(peers.typed_dict_loop, steps, runs)},
        must=1,
        check=earned_alike,
    )


def learner(steps: int = 50_000) -> Comparison:
    walk = list(map(tuple, np.random.default_rng(0).integers(12, size=(steps + 1, 3)).tolist()))

    def drive(learner: Any) -> Any:
        for state, reached in itertools.pairwise(walk):
            learner.observe(state, learner.act(state), 1.0, reached)
        return learner

    return Comparison(
        f"`Learner.act` and `observe` with no list of states, {steps:,} times",
        lambda: drive(td.Learner(AGENT, actions=peers.ACTIONS, seed=0)),
        {"`defaultdict`": lambda: drive(peers.DictLearner())},
        must=1,
        check=lambda ours, theirs: np.isclose(
            ours.q.values.sum(), np.sum(list(theirs.q.values())), rtol=0.05
        ),
    )
