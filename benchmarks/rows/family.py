"""Every other kind of agent and policy on a table, against a Numba loop of its own."""

from collections.abc import Iterator
from functools import partial

import gymnasium as gym

import tdzero as td

from ..harness import Comparison
from ..peers import numba_loops
from ..peers import table_numba as peers
from ._earnings import earned_alike

FEW, MANY = (500_000, 4), (200_000, 64)
"""Steps and runs."""
GROUPED = {"Softmax", "UCB", "schedules", "Sarsa", "ExpectedSarsa", "DoubleQLearning", "TD"}
"""Those whose runs are played as vector lanes, where there are many."""
DECAYING = td.EpsilonGreedy(td.LinearDecay(1, peers.EPSILON, steps=100_000))
AGENTS = {
    "Softmax": (td.QLearning(policy=td.Softmax(peers.TAU)), peers.one_step),
    "UCB": (td.QLearning(policy=td.UCB(peers.C)), peers.one_step),
    "schedules": (td.QLearning(td.VisitDecay(1, 0, power=0.6), policy=DECAYING), peers.one_step),
    "Sarsa": (td.Sarsa(), peers.one_step),
    "ExpectedSarsa": (td.ExpectedSarsa(), peers.one_step),
    "DoubleQLearning": (td.DoubleQLearning(0.1), peers.one_step),
    "TD": (td.TD(alpha=0.1, gamma=0.99), peers.one_step),
    "ActorCritic": (td.ActorCritic(0.1, 0.99, critic_alpha=0.1, lam=0), peers.one_step),
    "SarsaLambda": (td.SarsaLambda(0.1, lam=peers.LAM), peers.traced),
    "WatkinsQ": (td.WatkinsQ(0.1, lam=peers.LAM), peers.traced),
    "TDLambda": (td.TDLambda(alpha=0.1, gamma=0.99, lam=peers.LAM), peers.traced),
    "NStepSarsa": (td.NStepSarsa(0.1, n=peers.N), peers.remembering),
    "MonteCarlo": (td.MonteCarlo(0.1, first_visit=False), peers.remembering),
    "Reinforce": (td.Reinforce(0.1, 0.99, critic_alpha=0.1), peers.remembering),
}


def rows() -> Iterator[Comparison]:
    for name, (agent, peer) in AGENTS.items():
        for problem in ("Taxi-v4", "FrozenLake8x8-v1"):
            env = gym.make(problem)
            model = *numba_loops.tables(env), env.spec.max_episode_steps
            check = partial(earned_alike, rtol=0.5, atol=0.01 if "Lake" in problem else 0.3)
            for steps, runs in (FEW, MANY) if name in GROUPED else (FEW,):
                yield Comparison(
                    f"{name}, {problem}, {runs} × {steps:,} steps",
                    partial(td.train, agent, env, steps=steps, runs=runs, seed=0),
                    {"Numba": partial(peer(name), *model, steps, runs)},
                    must=2 if (steps, runs) == MANY else 1 if name in GROUPED else 1.2,
                    check=check,
                )
