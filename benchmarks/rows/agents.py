"""Tile-coded SARSA(λ), actor-critic and Dyna-Q, against hand-written Numba loops."""

from collections.abc import Iterator
from functools import partial

import gymnasium as gym
import numpy as np

import tdzero as td

from ..harness import Call, Comparison
from ..peers import agent_numba, numba_loops
from ._earnings import earned_alike

ALPHA, GAMMA, EPSILON, LAM, PLANNING_STEPS = 0.1, 0.99, 0.1, 0.9, 10
STEPS, RUNS = 200_000, 4
POLICY = td.EpsilonGreedy(EPSILON)


def rows() -> Iterator[Comparison]:
    yield on_the_car(
        "SARSA(λ)",
        td.SarsaLambda(ALPHA, GAMMA, POLICY, lam=LAM),
        lambda: agent_numba.sarsa_lambda_car(ALPHA, GAMMA, LAM, EPSILON, STEPS, RUNS),
    )
    yield on_the_car(
        "Actor-critic",
        td.ActorCritic(ALPHA, GAMMA, critic_alpha=ALPHA, lam=LAM),
        lambda: agent_numba.actor_critic_car(ALPHA, ALPHA, GAMMA, LAM, STEPS, RUNS),
    )
    yield from map(dyna, ("Taxi-v4", "CliffWalking-v1", "FrozenLake8x8-v1"))


def on_the_car(name: str, agent: td.Agent, peer: Call) -> Comparison:
    return Comparison(
        f"{name}, tile-coded Mountain Car, {RUNS} × {STEPS:,} steps",
        lambda: td.train(agent, td.envs.MountainCar(), steps=STEPS, runs=RUNS, seed=0),
        {"Numba": peer},
        must=1.5,
        check=lambda result, episodes: np.isclose(result.episodes.mean(), episodes.mean(), 0.1),
    )


def dyna(name: str) -> Comparison:
    env = gym.make(name)
    agent = td.DynaQ(ALPHA, GAMMA, POLICY, planning_steps=PLANNING_STEPS)
    settings = env.spec.max_episode_steps or -1, ALPHA, GAMMA, EPSILON, PLANNING_STEPS
    model = numba_loops.tables(env)

    return Comparison(
        f"Dyna-Q, {PLANNING_STEPS} planning steps, {name}, {RUNS} × {STEPS:,} steps",
        lambda: td.train(agent, env, steps=STEPS, runs=RUNS, seed=0),
        {"Numba": lambda: agent_numba.dyna_q(model, *settings, STEPS, RUNS)},
        must=1.5,
        check=partial(earned_alike, atol=0.02),
    )
