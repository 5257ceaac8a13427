"""A rule's arrays by name on a table, and what a file knows of its `params`."""

import numpy as np
import pytest

import tdzero as td


def pearce_hall(q, step):
    rates, error = step.memory.rates, step.reward - q[0, step.action]
    q[0, step.action] += (0.2 + rates[step.action]) * error
    rates[step.action] = 0.3 * abs(error) + 0.7 * rates[step.action]
    step.memory.tally[step.action, step.time % 3] += 1


@pytest.mark.parametrize("compile", [False, True])
def test_arrays_by_name_on_a_table(compile):
    rng = np.random.default_rng(0)
    actions, rewards = rng.integers(2, size=50), rng.random(50)
    q, rates, tally = np.zeros(2), np.zeros(2), np.zeros((3, 3))
    for time, (action, reward) in enumerate(zip(actions, rewards, strict=True)):
        error = reward - q[action]
        q[action] += (0.2 + rates[action]) * error
        rates[action] = 0.3 * abs(error) + 0.7 * rates[action]
        tally[action, time % 3] += 1

    rule = td.Rule(pearce_hall, memory={"rates": 2, "tally": (3, 3)}, compile=compile)
    learner = td.replay(rule, {"action": actions, "reward": rewards}).learner()
    assert learner.q.values[0] == pytest.approx(q)
    assert learner.memory.rates == pytest.approx(rates)
    assert learner.memory.tally.tolist() == tally.tolist()


def test_arrays_by_name_cannot_grow():
    rule = td.Rule(pearce_hall, memory={"rates": 2, "tally": (3, 3)})
    with pytest.raises((TypeError, ValueError), match="memory is a dict"):
        td.Learner(rule, actions=2)


def count_steps(q, step):
    step.memory.steps[-1] += 1


def test_arrays_by_name_on_bins_go_on_from_a_file(tmp_path):
    car = td.envs.MountainCar()
    rule = td.Rule(count_steps, features=td.Bins(car.low, car.high, 2), memory={"steps": 30})
    td.save(td.train(rule, car, steps=7, runs=2, seed=0), tmp_path / "run.npz")
    resumed = td.resume(td.load(tmp_path / "run.npz", agent=rule), steps=5)
    assert resumed[1].memory.steps.tolist() == [0] * 29 + [12]


def by_column(q, step):
    q[0, step.action] += q[:, 0] @ q[:, 1]


def test_compiling_gives_no_advice_on_the_layout_of_q(recwarn):
    pytest.importorskip("scipy")
    td.Rule(by_column, compile=True)
    assert not recwarn.list


def paid(q, step, params):
    q[step.state, step.action] = params.pay[step.action]


def test_a_file_notices_a_change_deep_in_integer_params(tmp_path):
    pay, path = np.arange(40), tmp_path / "run.npz"
    rule = td.Rule(paid, params={"pay": pay})
    td.save(td.train(rule, td.envs.RandomWalk(), steps=5, seed=0), path)
    td.load(path, agent=td.Rule(paid, params={"pay": pay.tolist()}))
    pay[20] = 0
    with pytest.raises(ValueError, match="agent"):
        td.load(path, agent=td.Rule(paid, params={"pay": pay}))
