"""Solutions whose values are costs, or change with the step."""

import pickle

import numpy as np
import pytest

import tdzero as td

SHOP = td.MDP(np.ones((1, 2, 1)), [[5, 1]], actions=["dear", "cheap"], time_limit=4)


@pytest.mark.parametrize(
    "costs",
    [
        lambda: td.solve(SHOP, 0.9, minimize=True),
        lambda: td.evaluate(SHOP, ["dear"], 0.9, minimize=True),
    ],
)
def test_rules_prefer_low_costs_on_every_path(costs, tmp_path):
    q = costs().q
    assert q(0, "dear") - q(0, "cheap") == pytest.approx(4)
    td.save(q, tmp_path / "q.npz")
    for table in (q, pickle.loads(pickle.dumps(q)), td.load(tmp_path / "q.npz")):
        assert td.Greedy().on(table)(0) == "cheap"
    assert td.Softmax(4).on(q).probabilities(0) == pytest.approx(
        [1 / (1 + np.e), 1 / (1 + 1 / np.e)]
    )
    assert td.evaluate(SHOP, td.Greedy().on(q), 0.9).value(0) == pytest.approx(10)
    assert td.rollout(SHOP, td.Greedy().on(q)).returns.tolist() == [4]


def test_marking_costs_changes_no_value_of_a_policy():
    student = td.envs.Student()
    for keywords in ({"gamma": 1}, {"gamma": 0.9}, {"horizon": 3}):
        plain, costs = (
            td.evaluate(student, "uniform", minimize=m, **keywords) for m in (False, True)
        )
        assert costs.v == pytest.approx(plain.v, abs=1e-8)


def test_a_horizon_is_read_at_every_step():
    P = [[[1, 0], [0, 1]], [[0, 1], [0, 1]]]
    mdp = td.MDP(P, [[1, 0], [3, 3]], states=[(0, 0), (0, 1)], actions=["spend", "invest"])
    solution = td.solve(mdp, horizon=3)
    assert [solution.value((0, 0), step=step) for step in range(3)] == [6, 3, 1]
    frame = solution.to_pandas()
    assert frame["value"].tolist() == [6, 9, 3, 6, 1, 3]
    assert frame["action"].tolist()[::2] == ["invest", "invest", "spend"]
    assert frame.index[3] == (1, (0, 1))
    assert len(solution.at(1).to_pandas()) == 4
    with pytest.raises(ValueError, match="only a solution with a horizon"):
        td.solve(mdp, 0.5).value((0, 0), step=1)
