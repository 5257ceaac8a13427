"""Bandit simulation with few and many arms and runs, and judging a policy from a log."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import tdzero as td

from ..harness import Comparison
from ..peers import bandit_numba

SIZES = [
    # Arms, steps, runs.
    (10, 1000, 1),
    (2, 1_000_000, 1),
    (10, 300_000, 1),
    (1000, 20_000, 1),
    (10, 100_000, 4),
    (1000, 4000, 16),
    (3, 50, 10_000),
]


def rows() -> Iterator[Comparison]:
    for arms, steps, runs in SIZES:
        means, testbed = np.linspace(0.05, 0.95, arms), td.bandits.Testbed(arms)
        jobs = {
            "ε-greedy": (
                td.EpsilonGreedy(0.1),
                testbed,
                partial(bandit_numba.testbed, 0, 0.1, arms),
            ),
            "UCB": (td.UCB(2), testbed, partial(bandit_numba.testbed, 1, 2.0, arms)),
            "Thompson": (
                td.bandits.Thompson(),
                testbed,
                partial(bandit_numba.gaussian_thompson, arms),
            ),
            "Beta Thompson": (
                td.bandits.Thompson(),
                td.bandits.Bernoulli(means),
                partial(bandit_numba.thompson, means),
            ),
        }
        for name, (rule, problem, peer) in jobs.items():
            length = steps // 4 if "Thompson" in name and steps > 10**4 else steps
            yield Comparison(
                f"{name}, {arms:,} arms, {runs:,} × {length:,} steps",
                partial(td.bandits.simulate, rule, problem, steps=length, runs=runs, seed=0),
                {"Numba": partial(peer, length, runs)},
                must=1,
                # One run's luck is mostly in the arms that it drew.
                check=lambda ours, theirs: (
                    abs(ours.reward.mean() - theirs.mean()) < 5 / ours.runs**0.5
                ),
            )
    yield from map(judging, (1000, 1_000_000))


def judging(count: int) -> Comparison:
    rng, target = np.random.default_rng(0), np.arange(10) / 45
    arms, rewards, chances = rng.integers(10, size=count), rng.random(count), np.full(count, 0.1)

    def with_numpy() -> Any:
        weights = target[arms] / chances
        means = np.bincount(arms, rewards) / np.bincount(arms)
        kept = rewards[rng.random(count) * weights.max() < weights]
        ips = weights * rewards
        snips = weights * (rewards - ips.sum() / weights.sum())
        robust = target @ means + weights * (rewards - means[arms])
        estimates = [(x.mean(), x.std(ddof=1) / len(x) ** 0.5) for x in (ips, snips, kept, robust)]
        return estimates, weights.sum() ** 2 / (weights @ weights)

    log = {"arm": arms, "reward": rewards, "probability": chances}
    return Comparison(
        f"Judge a policy from {count:,} logged rows",
        partial(td.bandits.evaluate, dict(enumerate(target)), log, seed=0),
        {"NumPy": with_numpy},
        must=1,
        check=lambda ours, theirs: np.isclose(ours.ips.value, theirs[0][0][0]),
    )
