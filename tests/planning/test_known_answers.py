"""Problems whose answers are known, and requests that have none."""

import pickle
import re

import gymnasium as gym
import numpy as np
import pytest
from scipy import sparse

import tdzero as td
from envs.test_gymnasium_versions import latest


def near(expected, within=1e-6):
    return pytest.approx(expected, abs=within)


def stay_or_leave(stay, leave):
    moves = {"stay": [(1, "s", stay, False)], "leave": [(1, "end", leave, True)]}
    return td.MDP.explore("s", list(moves), lambda _, action: moves[action])


def test_small_textbook_problems():
    walk, student = td.envs.RandomWalk(), td.envs.Student()
    assert td.evaluate(walk, "uniform", 1).v[1:6] == near(np.arange(1, 6) / 6)
    assert td.solve(walk, 0.95).q.values[1:6, 1] == near(0.95 ** np.arange(4, -1, -1))
    assert td.evaluate(student, "uniform", 1).v[:4] * 13 == near([-30, -17, 35, 96])
    assert td.solve(student, 1).v == near([6, 6, 8, 10, 0])
    assert td.solve(student, 1).q("C3", "pub") == near(9.4)
    grid = td.envs.Gridworld()
    assert td.evaluate(grid, "uniform", 0.9).v[:3] == near([3.308996, 8.789292, 4.427619])
    assert td.solve(grid, 0.9).v[:4] == near([21.977485, 24.419428, 21.977485, 19.419428])
    top = td.evaluate(td.envs.SmallGridworld(), "uniform", 1).v[:8]
    assert top == near([0, -14, -20, -22, -14, -18, -20, -20])
    assert td.solve(td.envs.CliffWalking(), 0.99).start_value == near(-12.247898)


def test_larger_textbook_problems():
    cars = td.solve(td.envs.CarRental(), 0.9)
    assert [cars.value((0, 0)), cars.value((20, 20))] == near([421.414063, 636.989607])
    assert [cars.policy((20, 0)), cars.policy((0, 20))] == [5, -4]
    bets = td.solve(td.envs.Gambler(), 1).v[[1, 25, 50, 75, 99]]
    assert bets == near([0.00206562, 0.16, 0.4, 0.64, 0.96433297], 1e-8)
    assert td.solve(td.envs.RiverSwim(), average=True).gain == near(0.25717346, 1e-8)
    assert td.solve(td.envs.RiverSwim(), 0.95).value(0) == near(2.801580)


def test_tiger_opens_at_a_lead_of_two():
    tiger = pickle.loads(pickle.dumps(td.envs.Tiger()))
    solution = td.solve(tiger, 0.95)
    once = tiger.pomdp.update([0.5, 0.5], "listen", "hear_left")
    twice = tiger.pomdp.update(once, "listen", "hear_left")
    assert solution.start_value == near(19.371368)
    assert once == near([0.85, 0.15])
    assert [solution.policy(tiger.nearest(b)) for b in (once, twice)] == ["listen", "open_right"]


@pytest.mark.parametrize(
    ("name", "gamma", "value"),
    [("FrozenLake", 0.99, 0.542026), ("FrozenLake", 1, 14 / 17), ("Taxi", 0.99, 6.327464)],
)
@pytest.mark.parametrize("method", ["auto", "policy_iteration"])
def test_gymnasium(name, gamma, value, method):
    assert td.solve(gym.make(latest(name)), gamma, method=method).start_value == near(value)


def test_only_policies_that_end_count():
    assert td.solve(td.MDP([[[0, 1]], [[0, 1]]], [-1, 0]), 1).v == near([-1, 0])
    for reward in (1, -1):
        mdp = stay_or_leave(0, reward)
        solution = td.solve(mdp, 1)
        assert (solution.value("s"), solution.policy("s")) == (near(reward), "leave")
        assert td.rollout(mdp, solution.policy, episode_cap=5).returns == [reward]
    for reward in (1, 1e-30):
        with pytest.raises(ValueError, match="state 's' lies on a loop with positive reward"):
            td.solve(stay_or_leave(reward, 0), 1)


def test_a_refused_tolerance_names_one_that_works():
    mdp = td.MDP([[[1.0]]], [1000])
    with pytest.raises(ValueError, match="rounding") as refusal:
        td.solve(mdp, 0.9999, tol=1e-12)
    tol = float(re.search(r"use tol=(\S+)", str(refusal.value))[1])
    assert td.solve(mdp, 0.9999, tol=tol).value(0) == near(1000 / (1 - 0.9999), tol)
    with pytest.raises(ValueError, match="max_iterations=3"):
        td.solve(td.envs.RiverSwim(), 0.99, method="value_iteration", max_iterations=3)


@pytest.mark.parametrize("method", ["auto", "direct"])
def test_a_long_shuffled_walk_has_its_closed_form(method):
    size = 2000
    place = np.random.default_rng(0).permutation(size + 1)
    rows, columns = np.tile(place[1:-1], 2), np.concatenate([place[:-2], place[2:]])
    P = sparse.coo_array((np.full(len(rows), 0.5), (rows, columns)), shape=(size + 1,) * 2)
    mdp = td.MDP(P, np.ones(size + 1), terminal=place[[0, -1]].tolist())
    found, at = td.evaluate(mdp, "uniform", 1, method=method), np.arange(size + 1)
    assert abs(found.v[place] - at * (size - at)).max() <= found.bound < 0.1


@pytest.mark.parametrize("gamma", [0.999, 1])
def test_a_slowly_mixing_maze_agrees_with_value_iteration(gamma):
    maze = td.envs.Maze(["S" * 30] * 29 + ["S" * 29 + "G"], step_reward=-1, slip=0.3)
    fast, plain = td.solve(maze, gamma), td.solve(maze, gamma, method="value_iteration")
    assert abs(fast.v - plain.v).max() <= fast.bound + plain.bound < 1e-7
    assert fast.iterations < plain.iterations / 3


def test_chains():
    walk = td.MarkovChain(td.envs.RandomWalk(), "uniform")
    assert walk.visits() == near([0, 1, 2, 3, 2, 1, 0])
    assert pickle.loads(pickle.dumps(walk)).distribution() * 9 == near([0, 1, 2, 3, 2, 1, 0])
    P = [[[0, 0.25, 0.75, 0]], [[0, 1, 0, 0]], [[0, 0, 0, 1]], [[0, 0, 1, 0]]]
    split = td.MarkovChain(td.MDP(P, [0, 0, 0, 0], start=0), "uniform")
    assert split.distribution() == near([0, 0.25, 0.375, 0.375])
    assert split.visits().tolist() == [1, np.inf, np.inf, np.inf]
    river = td.solve(td.envs.RiverSwim(), average=True).chain
    assert river.distribution() @ river.R == near(0.25717346, 1e-8)


def test_policies_in_every_form():
    walk = td.envs.RandomWalk()
    q = td.solve(walk, 0.9).q
    probabilities = {"left": 0.25, "right": 0.75}
    mixed = [td.EpsilonGreedy(0.5).on(q), lambda _: probabilities, [[0.25, 0.75]] * 7]
    for policy in mixed:
        found = pickle.loads(pickle.dumps(td.evaluate(walk, policy, 1)))
        assert found.value("C") == near(27 / 28)
        assert found.policy.probabilities("C") == near([0.25, 0.75])
    for policy in (["right"] * 7, dict.fromkeys("ABCDE", "right"), td.Greedy().on(q)):
        assert td.evaluate(walk, policy, 0.5).value("C") == near(0.25)
    assert td.solve(walk, 0.5).to_pandas().loc["C"].tolist() == [near(0.25), "right"]
    with pytest.raises(ValueError, match="action 'pub', which state 'F' does not allow"):
        td.evaluate(td.envs.Student(), lambda _: "pub", 0.9)


def test_gaps():
    walk = td.envs.RandomWalk()
    agent = td.QLearning(alpha=0.5, gamma=0.9, policy=td.EpsilonGreedy(1.0))
    assert td.train(agent, walk, steps=5000, runs=3, seed=0).gap().tolist() == [0, 0, 0]
    assert td.train(agent, walk, steps=1, runs=2, seed=0).gap() == near([0.81, 0.81])
    stuck = td.train(td.QLearning(gamma=1), td.envs.CliffWalking(), steps=1, seed=0)
    assert stuck.gap().tolist() == [np.inf]


def test_a_loop_that_the_start_never_reaches_has_no_visits():
    loops = td.MDP([[[0, 1, 0]], [[0, 1, 0]], [[0, 0, 1]]], [0, 0, 0], start=[1, 0, 0])
    assert td.MarkovChain(loops, "uniform").visits().tolist() == [1, np.inf, 0]


def test_of_equally_good_actions_a_solution_takes_the_first():
    assert td.solve(td.MDP(np.ones((1, 4, 1)), [[0, 1, 1, 0]]), 0.5).policy(0) == 1
