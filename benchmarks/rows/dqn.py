"""DQN on CartPole, with the same network, batch and update rate on both sides."""

import sys
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any

import jax

import tdzero as td

from ..harness import Comparison
from ..peers import dqn_jax

STEPS = 4000
LONGER = 30_000
AGENT = td.DQN(learning_rate=1e-3, normalize=True)


def stable_baselines() -> Any:
    """It runs in float32 and without double targets, both of which favour it."""
    import torch
    from stable_baselines3 import DQN

    torch.set_num_threads(1)
    model = DQN(
        "MlpPolicy",
        "CartPole-v1",
        learning_rate=AGENT.learning_rate,
        gamma=AGENT.gamma,
        buffer_size=AGENT.buffer_size,
        learning_starts=AGENT.warmup - 1,
        batch_size=AGENT.batch_size,
        train_freq=AGENT.train_every,
        target_update_interval=AGENT.target_every,
        exploration_fraction=10_000 / STEPS,
        policy_kwargs={"net_arch": list(AGENT.hidden)},
        device="cpu",
        seed=0,
    )
    return model.learn(STEPS)


def in_jax(steps: int) -> int:
    """Other peers turn float64 on for the whole process."""
    with jax.enable_x64(False):
        return int(dqn_jax.train(jax.random.key(0), AGENT, steps))


def rows() -> Iterator[Comparison]:
    for steps in (STEPS, LONGER):
        yield Comparison(
            f"DQN, CartPole, {steps:,} steps, against a jitted loop",
            partial(td.train, AGENT, td.envs.CartPole(), steps=steps, seed=0),
            {"JAX": partial(in_jax, steps)},
            2,
            lambda ours, episodes: 0.7 < ours.episodes[0] / episodes < 1.4,
        )
    if find_spec("stable_baselines3") is None:
        # It brings PyTorch, which is too large to install with the other peers.
        print("Install stable-baselines3 into .venv to time it too", file=sys.stderr)
        return
    updates = (STEPS - AGENT.warmup) // AGENT.train_every + 1
    yield Comparison(
        f"DQN, CartPole, {STEPS:,} steps",
        lambda: td.train(AGENT, td.envs.CartPole(), steps=STEPS, seed=0),
        {"Stable-Baselines3": stable_baselines},
        10,
        lambda ours, model: (model.num_timesteps, model._n_updates) == (ours.steps[0], updates),
    )
