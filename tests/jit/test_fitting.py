"""Sweeping, saving and fitting `params`, and reading a log's other columns."""

import numpy as np
import pandas as pd
import pytest

import tdzero as td

both_ways = pytest.mark.parametrize("compile", [False, True])
TRIALS = pd.DataFrame(
    {
        "subject": [2, 1, 2, None, 1, 1, 2],
        "action": ["a", "b", "a", None, None, "b", "b"],
        "reward": [1.0, -1.0, -2.0, None, None, 3.0, 1.0],
        "stake": [1, 2, 3, None, 4, 5, 6],
        "cue name": ["sure", "risky", "risky", None, "sure", "sure", "risky"],
    }
)


def gains_and_losses(q, step, params):
    error = step.reward - q[step.state, step.action]
    q[step.state, step.action] += (step.alpha if error > 0 else params.loss_rate) * error
    return error


def shop(price=2.0, **keywords):
    return td.Simulator(
        lambda rng, params: 0,
        lambda state, action, rng, params: (0, params.price * params.sizes.sum(), True),
        **{"states": 1, "actions": 1, "params": {"price": price, "sizes": [1.0]}} | keywords,
    )


@both_ways
def test_a_rule_has_separate_rates_for_gains_and_losses(compile):
    log = td.Log({"action": [0, 0, 0], "reward": [1.0, -1.0, 0.0]}, actions=2)
    rules = [
        td.Rule(gains_and_losses, alpha=0.5, params={"loss_rate": rate}, compile=compile)
        for rate in (0.2, 1.0)
    ]
    assert td.replay(rules[0], log).errors == pytest.approx([1, -1.5, -0.2])
    assert td.replay(rules[1], log).errors == pytest.approx([1, -1.5, 1])
    assert not compile or rules[0]._machine_code().entry is rules[1]._machine_code().entry


@both_ways
def test_a_simulators_params_are_swept(compile):
    grid = {
        "env.params.price": [1.0, 3.0],
        "alpha": [0.1, 0.2],
        "params.sizes": [[1.0], [2.0, 3.0]],
    }
    table = td.sweep(td.QLearning(), shop(compile=compile), grid, steps=4, runs=2)
    assert table["reward_rate"][:, 1].tolist() == [1, 5, 1, 5, 3, 15, 3, 15]


def test_a_rules_params_are_swept_and_identify_the_folder(tmp_path):
    rule = td.Rule(gains_and_losses, params={"loss_rate": 0.5})
    keywords = {"steps": 1, "runs": 1, "folder": tmp_path}
    keywords["metrics"] = {"q": lambda result: result.q(0, 0)}
    grid = {"params.loss_rate": [0.25, 1.0]}
    assert td.sweep(rule, shop(-4.0), grid, **keywords)["q"].tolist() == [[-1], [-4]]
    assert td.load(tmp_path)["q"].tolist() == [[-1], [-4]]
    with pytest.raises(ValueError, match="differs in its environment"):
        td.sweep(rule, shop(-5.0), grid, **keywords)
    with pytest.raises(ValueError, match="differs in its settings"):
        td.sweep(rule, shop(-4.0), {"params.loss_rate": [0.25, 0.9]}, **keywords)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("loss_rate", "sweep 'params.loss_rate' instead"),
        ("price", "sweep 'params.price' instead"),
        ("params.loss", "params has no 'loss': it has loss_rate"),
        ("env.params.cost", "the simulator has env.params.price"),
    ],
)
def test_a_wrong_name_in_a_grid_gets_the_right_one(name, words):
    rule = td.Rule(gains_and_losses, params={"loss_rate": 0.5})
    with pytest.raises(ValueError, match=words):
        td.sweep(rule, shop(), {name: [1.0]}, steps=1)


def test_a_file_keeps_params_and_refuses_others(tmp_path):
    def rule(rate):
        return td.Rule(gains_and_losses, params={"loss_rate": rate})

    td.save(td.train(rule(0.5), shop(-4.0), steps=1), path := tmp_path / "shop.npz")
    loaded = td.load(path, agent=rule(0.5), env=shop(-4.0))
    assert td.resume(loaded, steps=1).q(0, 0) == -3
    assert td.load(path, agent=rule(0.5)).env.params["price"] == -4
    with pytest.raises(ValueError, match=r"'price': -4\.0"):
        td.load(path, agent=rule(0.5), env=shop(1.0))
    with pytest.raises(ValueError, match=r"'loss_rate': 0\.5"):
        td.load(path, agent=rule(0.4), env=shop(-4.0))


def weighted(q, step):
    return step.reward * step.columns.stake * (10 if step.columns["cue name"] == "risky" else 1)


@both_ways
def test_a_rule_reads_its_row_of_the_other_columns(compile, tmp_path):
    rule = td.Rule(weighted, columns=["stake", "cue name"], compile=compile)
    expected = [1, -20, -60, np.nan, np.nan, 15, 60]
    np.testing.assert_equal(td.replay(rule, TRIALS, group="subject").errors, expected)
    td.save(td.Log(TRIALS, group="subject", keep=rule.columns), path := tmp_path / "log.npz")
    replayed = td.replay(rule, td.load(path))
    np.testing.assert_equal(replayed.errors, expected)
    assert replayed.learner(1).q.values.shape == (1, 2)


def test_columns_that_are_not_there_are_refused():
    rule = td.Rule(weighted, columns=["stake", "cue name"])
    with pytest.raises(ValueError, match="no column 'stake' to keep"):
        td.replay(rule, TRIALS.drop(columns="stake"))
    with pytest.raises(ValueError, match=r"td.Log\(data, keep=\['stake', 'cue name'\]\)"):
        td.replay(rule, td.Log(TRIALS))
    with pytest.raises(ValueError, match=r"only in td\.replay"):
        td.train(rule, shop(), steps=1)
