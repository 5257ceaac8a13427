"""The other ways to give a model, and the maze's text."""

import numpy as np
import pytest
from scipy import sparse

import tdzero as td

FOREST = np.array([[[0.1, 0.9, 0], [0.1, 0, 0.9], [0.1, 0, 0.9]], [[1, 0, 0]] * 3])
PAYS = np.array([[0, 0], [0, 1], [4, 2]])


def forest_table():
    action, state, following = np.nonzero(FOREST)
    columns = {"state": state, "action": action, "next_state": following}
    return columns | {"probability": FOREST[FOREST > 0], "reward": PAYS[state, action]}


def test_every_layout_gives_the_forest():
    by_transition = np.repeat(PAYS.T[:, :, None], 3, axis=2)
    matrices = [sparse.csr_matrix(matrix) for matrix in FOREST]
    action, state = np.divmod(np.arange(6), 3)
    for mdp in [
        td.MDP.per_action(FOREST, PAYS),
        td.MDP.per_action(FOREST.tolist(), by_transition),
        td.MDP.per_action(matrices, [sparse.coo_array(pays) for pays in by_transition]),
        td.MDP.from_pairs(sparse.vstack(matrices), PAYS[state, action], state, action),
        td.MDP.from_table(forest_table()),
    ]:
        assert td.solve(mdp, 0.9).v == pytest.approx([26.244, 29.484, 33.484])


def test_a_misspelt_state_is_not_taken_for_an_end():
    table = forest_table()
    table["next_state"][0] = 7
    with pytest.raises(ValueError, match="row 1 leads to state 7"):
        td.MDP.from_table(table)
    assert td.MDP.from_table(table, terminal=[7]).outcomes(0, 0)[-1] == (0.1, 7, 0.0, True)


def test_arrays_explore_what_single_states_do():
    def one(cell, push):
        for gust, chance in ((0, 0.25), (1, 0.75)):
            yield chance, ((cell[0] + push) % 3, cell[1] + gust), -push, cell[1] + gust == 4

    def many(cells, push):
        for chance, reached, reward, ends in one(cells.T, push):
            yield chance, np.column_stack(reached), reward, ends

    slow, fast = td.MDP.explore((1, 0), [2, 1], one), td.MDP.explore_arrays((1, 0), [2, 1], many)
    assert list(fast.states) == sorted(slow.states)
    for cell in (cell for cell in slow.states if cell[1] < 4):
        assert sorted(fast.outcomes(cell, 2)) == sorted(slow.outcomes(cell, 2))
    with pytest.raises(ValueError, match="max_states=50"):
        td.MDP.explore_arrays(0, 1, lambda s, _: [(1, s + 1, 0, False)], max_states=50)


def test_inventory():
    shop = td.envs.Inventory(2, [0.5, 0.5], price=10, unit_cost=1, order_cost=2, holding_cost=1)
    assert shop.outcomes(0, 2) == [(0.5, 1, 5.0, False), (0.5, 2, -6.0, False)]
    assert shop.allowed.sum(axis=1).tolist() == [3, 2, 1]


def test_maze_text():
    assert td.envs.Maze("\r\n   S . #\r\n\r\n\t.XG \r\n").grid == ("S.#", ".XG")
    with pytest.raises(ValueError, match="line 3 of the maze has 2 cells"):
        td.envs.Maze("\nS..\n.G")
    with pytest.raises(ValueError, match="no start"):
        td.envs.Maze("..G")
    rows = ["." * 10] * 3 + ["S......G.."] + ["." * 10] * 3
    windy = td.envs.Maze(rows, step_reward=-1, goal_reward=-1, wind=[0, 0, 0, 1, 1, 1, 2, 2, 1, 0])
    assert td.solve(windy, 1).start_value == pytest.approx(-15)


def test_millions_of_outcomes_found_out_of_order():
    size, spread = 3001, np.arange(400)

    def following(state, action, step):
        return (17 * state + action + 7 * step) % size

    def outcomes(state, action):
        for step in spread:
            yield 1 / 400, following(state, action, step), state + step, step == 3

    mdp = td.MDP.explore_arrays(size - 1, 2, outcomes)
    pairs = np.divmod(np.arange(2 * size), 2)
    v = np.random.default_rng(0).random(size)
    onward = v[following(pairs[0][:, None], pairs[1][:, None], spread[spread != 3])]
    expected = pairs[0] + spread.mean() + onward.sum(axis=1) / 400
    found = td.solve(mdp, horizon=1, final=v).q.values.ravel()
    assert found == pytest.approx(expected, rel=1e-12)
