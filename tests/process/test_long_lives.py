"""Counters pass 2³², and memory stays level."""

import ctypes
import gc
import json
import pickle
import platform
import sys

import msgpack
import numpy as np
import pytest

import tdzero as td
from tdzero import bandits

NEARLY = 2**32 - 5
LOOP = td.MDP([[[1.0]]], [[1.0]], time_limit=1)
COUNTERS = {"steps", "episodes", "ended_steps", "width", "visits", "updates", "count"}


def aged(node, counts=False):
    """A saved state after one step, made to say that there were `NEARLY`."""
    if isinstance(node, bytes):
        return msgpack.packb(aged(msgpack.unpackb(node)))
    if isinstance(node, dict):
        if "curve" in node:
            # A curve is read from plain marks too, and its only one is the run's totals.
            del node["curve"]["packed"]
            node["curve"]["marks"] = [node["course"]["tally"]]
        kept = ("leads", "memories")
        return {k: part if k in kept else aged(part, k in COUNTERS) for k, part in node.items()}
    if isinstance(node, list):
        return [aged(part, counts) for part in node]
    return node * NEARLY if counts else node


def aged_result(agent, **budget):
    state = td.train(agent, LOOP, points=1, seed=0, **budget)._saved_state()
    return td.Result._from_saved_state(state | {"runs": [aged(bytes(state["runs"][0]))]})


@pytest.mark.parametrize("unit", ["steps", "episodes"])
@pytest.mark.parametrize("kind", [td.QLearning, td.MonteCarlo, td.DynaQ])
def test_a_run_counts_past_32_bits(kind, unit):
    agent = kind(td.VisitDecay(), gamma=0, **({"planning_steps": 0} if kind is td.DynaQ else {}))
    paying_3 = td.MDP([[[1.0]]], [[3.0]], time_limit=1)
    state = aged_result(agent, **{unit: 1})._saved_state()
    result = td.resume(td.Result._from_saved_state(state | {"env": paying_3}), **{unit: 10})
    result = pickle.loads(pickle.dumps(result))
    assert (result.steps[0], result.episodes[0], result.x[-1]) == (NEARLY + 10,) * 3
    assert result.lengths.tolist() == [[1]]
    # The mean of so many ones and ten threes.
    assert result.q(0, 0) - 1 == pytest.approx(20 / (NEARLY + 10), rel=1e-5)


def test_a_learner_its_schedule_and_its_bonus_count_past_32_bits():
    fading = td.LinearDecay(1, 0, steps=2**33)
    agent = td.QLearning(1, 0, bonus=td.bonus.Constant(fading, optimistic=False))
    result = td.resume(aged_result(agent, steps=1), steps=5)
    learner = result.learner()
    learner.observe(0, 0, 0.0, 0, truncated=True)
    assert (learner.steps, learner.episodes) == (2**32 + 1, 2**32 + 1)
    assert (learner.exploring_policy.q(0, 0), learner.q(0, 0)) == (0.5, 0)


@pytest.mark.parametrize("rule", [td.UCB(), bandits.Thompson(), td.EpsilonGreedy(0)])
def test_a_bandit_counts_past_32_bits(rule):
    young = bandits.Bandit(2, rule, seed=0).warm_start({"arm": [0, 1], "reward": [0, 0]})
    saved = json.loads(young.to_json())
    saved["state"] = aged(saved["state"]) | {"decisions": NEARLY}
    bandit = bandits.Bandit.from_json(json.dumps(saved), resume=True)
    for _ in range(50):
        bandit.update(1, 1.0)
    bandit.update([1] * 100, [1.0] * 100)
    assert bandit.pulls == 2 * NEARLY + 150
    assert bandit.summary()[1][:2] == (NEARLY + 150, pytest.approx(150 / (NEARLY + 150)))
    assert {bandit.choose() for _ in range(20)} == {1}


def small_calls():
    walk, car = td.envs.RandomWalk(), td.envs.MountainCar()
    rbf, tiles = td.RBF.grid(car.low, car.high, 4), td.Tiles(car.low, car.high)
    learner = td.Learner(td.SarsaLambda(features=tiles), actions=3, seed=0)
    bandit = bandits.Bandit(["a", "b"], bandits.LinUCB(), features=2, window=4, seed=0)
    functions = (lambda rng: 0), (lambda state, action, rng: (action, rng.random(), False))
    plain = td.Simulator(*functions, states=2, actions=2)
    compiled = td.Simulator(*functions, states=2, actions=2, compile=True)
    return {
        "train": lambda: td.train(td.QLearning(), walk, steps=9, runs=2, threads=2)[0].q,
        "solve": lambda: td.solve(walk, 0.9).q,
        "learner": lambda: learner.observe(car.low, learner.act(car.low), 0.0, car.low),
        "bandit": lambda: bandit.update(bandit.decide([0.5, 1.0]), 1.0),
        "features": lambda: (rbf(car.low), tiles(car.low)),
        "simulator": lambda: td.train(td.QLearning(), plain, steps=9),
        "compiled": lambda: td.train(td.QLearning(), compiled, steps=9),
    }


class Heap(ctypes.Structure):
    """glibc's account of what malloc has handed out."""

    _fields_ = (
        ("_", ctypes.c_size_t * 4),
        ("mapped", ctypes.c_size_t),
        ("__", ctypes.c_size_t * 2),
        ("small", ctypes.c_size_t),
        ("___", ctypes.c_size_t * 2),
    )


@pytest.fixture
def held():
    """Gives the bytes in use, where each of Python's small objects counts as 16."""
    if platform.libc_ver()[0] != "glibc" or not hasattr(libc := ctypes.CDLL(None), "mallinfo2"):
        pytest.skip("needs glibc 2.33")
    libc.mallinfo2.restype = Heap

    def held():
        gc.collect()
        heap = libc.mallinfo2()
        return heap.mapped + heap.small + 16 * sys.getallocatedblocks()

    # Collecting passes over what is frozen, and so is quick.
    gc.freeze()
    yield held
    gc.unfreeze()


def test_small_calls_leave_nothing_behind(held):
    for name, call in small_calls().items():
        sizes = []
        # Caches take about a thousand calls to fill.
        for _ in range(9):
            for _ in range(200):
                call()
            sizes.append(held())
        assert np.diff(sizes).min() < 200 * 8, name


@pytest.mark.parametrize(
    "agent", [td.QLearning(), td.MonteCarlo(), td.SarsaLambda(), td.DynaQ(planning_steps=1)]
)
def test_memory_does_not_grow_with_the_steps_of_an_endless_episode(agent, held):
    model = td.MDP(np.full((5, 2, 5), 0.2), np.ones((5, 2)))
    short = td.train(agent, model, steps=50_000, points=10, seed=0)
    sizes, kept = [held()], []
    for steps in (50_000, 2_000_000):
        kept.append(td.resume(short, steps=steps))
        sizes.append(held())
    assert np.diff(sizes, 2)[0] < 50_000
