"""DQN on CartPole, with the same network, batch and update rate on both sides."""

from collections.abc import Iterator
from functools import partial

import jax

import tdzero as td

from ..harness import Comparison
from ..peers import dqn_jax, stable_baselines

STEPS = 4000
LONGER = 30_000
AGENT = td.DQN(learning_rate=1e-3, normalize=True)


def ours(steps: int) -> td.Result:
    return td.train(AGENT, td.envs.CartPole(), steps=steps, seed=0)


def in_jax(steps: int) -> int:
    """Other peers turn float64 on for the whole process."""
    with jax.enable_x64(False):
        return int(dqn_jax.train(jax.random.key(0), AGENT, steps))


def rows() -> Iterator[Comparison]:
    for steps in (STEPS, LONGER):
        yield Comparison(
            f"DQN, CartPole, {steps:,} steps, against a jitted loop",
            partial(ours, steps),
            {"JAX": partial(in_jax, steps)},
            2,
            lambda result, episodes: 0.7 < result.episodes[0] / episodes < 1.4,
        )
    if stable_baselines.is_installed():
        work = STEPS, (STEPS - AGENT.warmup) // AGENT.train_every + 1
        yield Comparison(
            f"DQN, CartPole, {STEPS:,} steps, against a library",
            partial(ours, STEPS),
            {stable_baselines.NAME: partial(stable_baselines.dqn, AGENT, "CartPole-v1", STEPS)},
            10,
            lambda _, model: (model.num_timesteps, model._n_updates) == work,
        )
