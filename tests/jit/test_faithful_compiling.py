"""Compiled code gives the plain function's answer, or an error."""

import itertools
import random

import msgpack
import numba
import numpy as np
import pytest

import tdzero as td
from tdzero._base.labels import Labels
from tdzero._core import training
from tdzero._jit.compiler import codecs, hooks


def counter(step, **keywords):
    return td.Simulator(
        lambda rng: 0, step, **{"states": 4000, "actions": 1} | keywords, compile=True
    )


def taking(action, actions):
    return td.QLearning(0, policy=td.Greedy(), init=np.tile(np.eye(actions)[action], (4000, 1)))


def test_integer_arithmetic_that_numba_gets_wrong_fails_however_late_it_comes():
    def step(state, action, rng):
        n = 70 if state == 3001 else 1
        if action == 0:
            reward = 2 ** (1 - n)
        elif action == 1:
            reward = 3**n
        elif action == 2:
            reward = n * 2**60
        else:
            reward = 1 << n
        return state + 1, reward, False

    env = counter(step, actions=4)
    for action, usual in enumerate([1, 3, 2**60, 2]):
        with pytest.raises(ValueError, match="failed when compiled but not in plain") as caught:
            td.train(taking(action, 4), env, steps=3500, points=4000)
        assert caught.value.result.reward_rate[0, :3001].tolist() == [usual] * 3001


@pytest.mark.parametrize(
    "step",
    [
        lambda s, a, rng: (0, np.random.normal() if s else 0.0, False),  # noqa: NPY002
        lambda s, a, rng: (0, random.random(), False),
    ],
)
def test_global_randomness_is_refused(step):
    with pytest.raises(ValueError, match=r"step cannot draw from (np\.)?random\."):
        counter(step)


@pytest.mark.parametrize(
    "keywords",
    [{"states": 3}, {"states": 3, "compile": True}, {"compile": True}, {"low": 0, "high": 3}],
)
def test_none_as_the_last_state_gets_its_rewrite(keywords):
    def step(state, action, rng):
        if state == 2:
            return None, 1.0, True
        return state + 1, 0.0, False

    with pytest.raises((TypeError, ValueError), match="return the state that it was given"):
        td.train(td.QLearning(), td.Simulator(lambda rng: 0, step, actions=1, **keywords), steps=3)


@pytest.mark.parametrize("index", [2, 2**40])
def test_a_saved_state_that_is_out_of_range_is_not_read(index):
    env = td.Simulator(
        lambda rng: 5, lambda s, a, rng: (7, s, False), states=[5, 7], actions=1, compile=True
    )
    stepper = training.Stepper(env._env_factory(None))
    stepper.reset(0)
    stepper.step(0)
    stepper.load(msgpack.packb({"index": index, "point": [], "steps": 0}), stepper.save()[1])
    with pytest.raises(IndexError):
        stepper.step(0)


FULL = np.array([255], np.uint8)
"""Twice this is 254 in NumPy, and 510 in Numba."""
wrapping = pytest.mark.filterwarnings("ignore:overflow encountered")


@wrapping
def test_a_simulator_is_compared_with_the_plain_one():
    env = counter(lambda s, a, rng: (s + 1, FULL[0] + FULL[0] if s >= 5 else 0, False))
    with pytest.raises(
        ValueError, match="step 5, from state 5 with action 0, the reward is 510, but 254"
    ):
        td.train(td.QLearning(), env, steps=9, runs=2)


@wrapping
def test_a_rule_is_compared_with_the_plain_one_late_in_a_run_too():
    def update(q, step):
        q[0, 0] = FULL[0] + FULL[0] if step.time > 5000 else 1

    with pytest.raises(ValueError, match=r"q\[0, 0\] is 510, but 254"):
        td.train(td.Rule(update, compile=True), td.MDP([[[1]]], [1]), steps=20_000)


@wrapping
def test_a_policy_is_compared_with_the_plain_one():
    policy = td.CustomPolicy(lambda values: (np.uint8(255) + np.uint8(255), 1.0), compile=True)
    with pytest.raises(ValueError, match=r"weights\[0\] is 510, but 254"):
        policy.probabilities([0.0, 1.0])


def test_rounding_is_no_fault():
    """NumPy multiplies in float32 here, and Numba in float64."""
    cost = np.float32(0.7)
    policy = td.CustomPolicy(lambda values: (cost * 0.3, 0.79), compile=True)
    assert policy.probabilities([0.0, 1.0]) == pytest.approx([0.21, 0.79])


def test_the_order_in_which_a_policy_ranks_ties_is_no_fault():
    def read(weights):
        return hooks._read_weights([5.0, 0.0, 5.0], (weights,))[1]["weights"].tolist()

    assert read([2.0, 1.0, 3.0]) == read([3.0, 1.0, 2.0]) != read([1.0, 2.0, 3.0])


@pytest.mark.parametrize(
    ("actions", "kind"), [(2, np.int8), (2, np.int64), (3, np.int64), (["a", "b", "c"], np.bool_)]
)
def test_allowed_is_read_as_in_python_whether_it_is_labels_or_a_mask(actions, kind):
    labels, listed = Labels("action", actions), numba.typeof(np.zeros(1, kind))
    inner = codecs.flags_writer(listed, listed.dtype, labels, isinstance(actions, int))
    write = numba.njit(lambda chosen, flags: inner(chosen, flags))
    for length in range(5):
        for entries in itertools.product(range(3), repeat=length):
            chosen, flags = np.array(entries, kind), np.zeros(len(labels), np.uint8)
            try:
                expected = labels.flags("allowed", chosen)
            except ValueError:
                expected = None
            assert (flags.tolist() if write(chosen, flags) else None) == expected


def test_arrays_stay_apart_whether_or_not_the_pool_has_room():
    """It holds 16 arrays of up to 64 numbers."""

    def weigh(values):
        parts = [values + k for k in range(20)]
        return parts[0] * parts[15] + parts[16] * parts[19]

    policy = td.CustomPolicy(weigh, compile=True)
    for values in (np.arange(3.0), np.arange(64.0), np.arange(65.0)):
        assert policy.probabilities(values) == pytest.approx(weigh(values) / weigh(values).sum())
