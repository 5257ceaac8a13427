"""PPO on Pendulum, with the same networks, batches and step size on both sides."""

import os
import re
import statistics
import subprocess
from collections.abc import Iterator
from functools import partial
from typing import Any

import jax
import numpy as np

import tdzero as td

from ..harness import Comparison
from ..peers import jax_ppo, stable_baselines

AGENT = td.PPO(
    jax_ppo.RATE,
    jax_ppo.GAMMA,
    lam=jax_ppo.LAM,
    envs=jax_ppo.ENVS,
    horizon=jax_ppo.HORIZON,
    epochs=jax_ppo.EPOCHS,
    minibatches=jax_ppo.MINIBATCHES,
    hidden=(jax_ppo.HIDDEN,) * 2,
    clip=jax_ppo.CLIP,
    entropy=0.0,
    initial_std=0.5,
    max_grad_norm=0.5,
)
STEPS_PER_UPDATE = jax_ppo.ENVS * jax_ppo.HORIZON
UPDATES = 30
FEW_UPDATES = 8
LEARNED = -500
"""The least return of an episode's worth of steps, over the last fifth. At first it is -1,200."""


def ours(updates: int, runs: int) -> td.Result:
    steps = updates * STEPS_PER_UPDATE
    return td.train(AGENT, td.envs.Pendulum(), steps=steps, runs=runs, seed=0)


def in_jax(runs: int) -> Any:
    """Other peers turn float64 on for the whole process."""
    with jax.enable_x64(False):
        return np.asarray(jax_ppo.train(UPDATES * STEPS_PER_UPDATE, runs))


def both_learned(result: td.Result, returns: Any) -> bool:
    """`returns` has a row for each run, and a column for each update."""
    late = result.x > 0.8 * UPDATES * STEPS_PER_UPDATE
    ends = result.reward_rate[:, late] * jax_ppo.TIME_LIMIT, returns[:, -UPDATES // 5 :]
    is_as_long = result.steps.sum() == returns.size * STEPS_PER_UPDATE
    return bool(is_as_long and all(np.median(end.mean(axis=1)) > LEARNED for end in ends))


def against_rltools(program: str) -> Comparison:
    """`program` is its example of PPO on Pendulum, whose settings are fixed when it is compiled.

    Its units are rectifiers, which favours it, and it reports the time of its training alone.
    """
    one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    printed = [subprocess.check_output(program, text=True, env=one_thread) for _ in range(3)]
    seconds = statistics.median(float(re.findall(r"Time: ([\d.]+)s", x)[0]) for x in printed)
    steps = 74 * 4 * 1024
    agent = td.PPO(1e-3, 0.9, envs=4, horizon=1024, epochs=2, minibatches=16)
    train = partial(td.train, agent, td.envs.Pendulum(), steps=steps, seed=0, threads=1)
    played = td.rollout(td.envs.Pendulum(), train().policy, episodes=1000, seed=0)
    theirs = float(re.findall(r"Mean return: (\S+)", printed[0])[0])
    if min(played.returns.mean(), theirs) < LEARNED:
        raise AssertionError(f"tdzero returns {played.returns.mean()}, and RLtools {theirs}")
    job = f"PPO, Pendulum, 1 × {steps:,} steps of 2 epochs, one thread"
    return Comparison(job, train, {}, 2, timed={"RLtools": seconds})


def rows() -> Iterator[Comparison]:
    for runs in (1, 8):
        yield Comparison(
            f"PPO, Pendulum, {runs} × {UPDATES * STEPS_PER_UPDATE:,} steps, against a jitted loop",
            partial(ours, UPDATES, runs),
            {"JAX": partial(in_jax, runs)},
            2,
            both_learned,
        )
    if stable_baselines.is_installed():
        steps, epochs = FEW_UPDATES * STEPS_PER_UPDATE, FEW_UPDATES * AGENT.epochs
        yield Comparison(
            f"PPO, Pendulum, 1 × {steps:,} steps, against a library",
            partial(ours, FEW_UPDATES, 1),
            {stable_baselines.NAME: partial(stable_baselines.ppo, AGENT, "Pendulum-v1", steps)},
            10,
            lambda _, model: (model.num_timesteps, model._n_updates) == (steps, epochs),
        )
    if program := os.environ.get("TDZERO_RLTOOLS"):
        yield against_rltools(program)
