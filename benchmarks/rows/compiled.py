"""A user's compiled simulator, rule and policy, against one Numba loop that has them inlined."""

import itertools
from collections.abc import Iterator
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np

import tdzero as td

from ..harness import Comparison
from ..peers import custom_loops, fused_numba, numba_loops
from ..peers.custom_loops import ALPHA, EPSILON, GAMMA, QUEUE, TIME_LIMIT
from ..peers.table_numba import TAU
from ._earnings import earned_alike

STEPS, RUNS = 100_000, 64
AGENT = td.QLearning(ALPHA, GAMMA, td.EpsilonGreedy(EPSILON))


def rows() -> Iterator[Comparison]:
    simulator = partial(td.Simulator, time_limit=TIME_LIMIT, compile=True)
    queue = simulator(
        custom_loops.queue_reset, custom_loops.queue_step, states=QUEUE + 1, actions=2
    )
    yield row("`Simulator` of a queue", AGENT, queue, fused_numba.queue)
    cells = list(itertools.product(range(fused_numba.SIDE), repeat=2))
    field = simulator(fused_numba.field_reset, fused_numba.field_step, states=cells, actions=5)
    yield row("`Simulator` of a grid", AGENT, field, fused_numba.field)

    rule = td.Rule(custom_loops.q_learning_rule, alpha=ALPHA, gamma=GAMMA, compile=True)
    softmax = td.QLearning(ALPHA, GAMMA, td.CustomPolicy(softmax_weights, compile=True))
    for name in ("Taxi-v4", "FrozenLake8x8-v1"):
        env = gym.make(name)
        model = *numba_loops.tables(env), env.spec.max_episode_steps
        greedy = partial(numba_loops.tabular, *model, ALPHA, GAMMA, EPSILON)
        yield row(f"`Rule` on {name}", rule, env, lambda *size, loop=greedy: loop(*size)[1])
        yield row(
            f"`CustomPolicy` on {name}", softmax, env, partial(fused_numba.with_softmax, *model)
        )
    yield likelihood_row()


def softmax_weights(values: Any) -> Any:
    return np.exp((values - values.max()) / TAU)


def row(name: str, agent: Any, env: Any, peer: Any) -> Comparison:
    return Comparison(
        f"Compiled {name}, {RUNS} × {STEPS:,} steps",
        lambda: td.train(agent, env, steps=STEPS, runs=RUNS, seed=0),
        {"fused Numba": lambda: peer(STEPS, RUNS)},
        must=1,
        check=partial(earned_alike, atol=1e-3),
    )


def two_rates(q: Any, step: Any, params: Any) -> None:
    error = step.reward - q[step.state, step.action]
    q[step.state, step.action] += (step.alpha if error > 0 else params.loss_rate) * error


def likelihood_row(subjects: int = 100, trials: int = 200) -> Comparison:
    """Every call has a new rate, as an optimiser's would."""
    rng, groups = np.random.default_rng(0), np.arange(subjects).repeat(trials)
    actions, rewards = rng.integers(2, size=len(groups)), rng.normal(size=len(groups))
    log = td.Log({"who": groups, "action": actions, "reward": rewards}, group="who")
    ours, theirs = itertools.count(), itertools.count()

    def likelihood() -> float:
        params, policy = {"loss_rate": 1 / (2 + next(ours))}, td.Softmax(TAU)
        rule = td.Rule(two_rates, alpha=ALPHA, policy=policy, params=params, compile=True)
        return td.replay(rule, log).log_likelihood

    def in_python() -> float:
        rate = 1 / (2 + next(theirs))
        return fused_numba.two_rates(groups, actions, rewards, ALPHA, rate, TAU)

    return Comparison(
        f"A new `Rule(params=)` and its `replay` of {subjects} × {trials} choices",
        likelihood,
        {"Python loop": in_python},
        must=5,
        check=np.isclose,
    )
