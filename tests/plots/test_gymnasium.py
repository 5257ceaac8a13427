"""Gymnasium's finite environments are drawn as their users know them."""

import gymnasium as gym
import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.quiver import Quiver

import tdzero as td


@pytest.fixture
def ax():
    return Figure().subplots()


def arrows(ax):
    (drawn,) = (x for x in ax.collections if isinstance(x, Quiver))
    cells = zip(np.rint(drawn.Y), np.rint(drawn.X), strict=True)
    return dict(zip(cells, zip(np.sign(drawn.V), np.sign(drawn.U), strict=True), strict=True))


def test_a_lake_is_a_grid_with_arrows(ax, tmp_path):
    lake = gym.make("FrozenLake-v1", desc=["SFF", "HHF", "GFF"], is_slippery=False)
    td.save(td.solve(lake, 0.5), tmp_path / "lake.npz")
    td.load(tmp_path / "lake.npz").plot(ax=ax)
    expected = [[1 / 32, 1 / 16, 1 / 8], [np.nan, np.nan, 1 / 4], [np.nan, 1, 1 / 2]]
    np.testing.assert_allclose(ax.images[0].get_array().filled(np.nan), expected)
    right, down, left = (0, 1), (1, 0), (0, -1)
    path = {(0, 0): right, (0, 1): right, (0, 2): down, (1, 2): down, (2, 2): left, (2, 1): left}
    assert arrows(ax) == path


def test_the_cliff_has_its_own_order_of_actions(ax):
    td.solve("CliffWalking-v1", 1).policy.plot(ax=ax)
    drawn = arrows(ax)
    assert [drawn[cell] for cell in [(3, 0), (2, 5), (2, 11)]] == [(-1, 0), (0, 1), (1, 0)]
    assert len(drawn) == 37


def test_blackjack_is_a_strategy_card(ax):
    solution = td.solve("Blackjack-v1", 1)
    solution.plot(ax=ax)
    rows = [label.get_text() for label in ax.get_yticklabels()]
    columns = [label.get_text() for label in ax.get_xticklabels()]
    letters = {
        (rows[t.get_position()[1]], columns[t.get_position()[0]]): t.get_text() for t in ax.texts
    }
    assert [letters["soft 18", card] for card in ("8", "9", "A")] == ["S", "H", "H"]
    drawn = ax.images[0].get_array()[rows.index("20"), columns.index("A")]
    assert drawn == solution.v[solution.mdp.states.position((20, 1, 0))]


def test_a_function_is_drawn_as_a_policy(ax):
    td.plots.strategy_card(lambda state: int(state[0] < 20), ax=ax)
    assert sum(text.get_text() == "S" for text in ax.texts) == 40


@pytest.mark.parametrize("env", ["FrozenLake-v1", td.envs.Maze("S...\n.X.X\n...X\nX..G")])
def test_action_values_alone_are_drawn_on_their_grid(ax, env):
    q = td.solve(env, 0.9).q
    q.plot(ax=ax)
    drawn = ax.images[0].get_array()
    assert drawn.shape == (4, 4)
    assert drawn[0, 0] == q.values[0].max()
    assert (1, 1) not in arrows(ax)
    assert (3, 2) in arrows(ax)


def test_learned_values_of_a_lake_are_drawn_on_it(ax):
    td.train(td.QLearning(), "FrozenLake-v1", steps=100, seed=0).q.plot(ax=ax)
    td.train(td.TD(), "FrozenLake-v1", steps=100, seed=0).v.plot(ax=ax)
    assert {image.get_array().shape[:2] for image in ax.images} == {(4, 4)}


def test_a_large_lake_shows_its_start_and_goal_but_no_letter_for_each_hole(ax):
    rows = ["S" + "F" * 59, *["FFFH" * 15] * 58, "F" * 59 + "G"]
    td.solve(gym.make("FrozenLake-v1", desc=rows), 0.9).plot(ax=ax)
    assert {text.get_text(): text.get_position() for text in ax.texts} == {
        "S": (0, 0),
        "G": (59, 59),
    }


def test_a_line_parts_hitting_from_sticking(ax):
    td.plots.strategy_card(lambda state: int(state[:2] == (5, 3)), ax=ax)
    middles = {tuple(np.mean(ends, axis=0)) for ends in ax.collections[0].get_segments()}
    assert middles == {(0.5, 1), (1.5, 1), (1, 0.5), (1, 1.5)}
