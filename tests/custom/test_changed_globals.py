"""Compiled code keeps the globals that it first read."""

import pickle
import sys

import numpy as np
import pytest

import tdzero as td

PAY = np.array([1.0])
THIS = sys.modules[__name__]


def pay():
    return PAY[0]


def reset(rng):
    return 0


def step(state, action, rng):
    return 0, pay(), True


def add(q, step):
    q[step.state, step.action] += THIS.PAY[0]


def weigh(values):
    return values * 0 + PAY[0]


def simulator():
    return td.Simulator(reset, step, states=1, actions=1, compile=True)


ONE = td.MDP([[[1]]], [1])


@pytest.mark.parametrize(
    ("problem", "name"),
    [
        (lambda: (td.QLearning(), simulator()), "PAY in pay"),
        (lambda: (td.Rule(add, compile=True), ONE), "THIS.PAY in add"),
        (lambda: (td.QLearning(policy=td.CustomPolicy(weigh, compile=True)), ONE), "PAY in weigh"),
    ],
)
def test_a_pickle_goes_on_exactly_or_raises_and_can_always_be_read(problem, name, monkeypatch):
    result = td.train(*problem(), steps=5, seed=0)
    with monkeypatch.context() as patch:
        patch.setattr(THIS, "PAY", np.array([2.0]))
        expected, saved = td.resume(result, steps=5).q, pickle.dumps(result)
        assert pickle.loads(saved).q == result.q
        with pytest.raises(ValueError, match=f"{name} had another value"):
            td.resume(pickle.loads(saved), steps=5)
    assert td.resume(pickle.loads(saved), steps=5).q == expected


def test_trials_play_the_simulator_that_was_compiled(monkeypatch):
    env = simulator()
    monkeypatch.setattr(THIS, "PAY", np.array([2.0]))
    result = td.train(td.QLearning(), env, steps=2, evaluate_every=2)
    assert set(result.evaluation.returns.ravel()) == {1}
