"""Resuming in a changed environment, and evaluating on another."""

import pickle

import gymnasium as gym
import numpy as np
import pytest

import tdzero as td
from training.test_executor import AGENT, Drifting, assert_same

WALK = td.envs.RandomWalk()


def maze(wall):
    return td.envs.Maze(["........G", ".........", ".........", wall, ".........", "...S....."])


RIGHT, LEFT, BOTH = maze("########."), maze(".########"), maze(".#######.")


def paying(reward, states=("a", "b"), actions=("stay", "go"), **keywords):
    """Only "go" from "a" pays."""

    def outcomes(state, action):
        goes = action == "go"
        yield 1.0, "ab"[(state == "a") == goes], reward * (goes and state == "a"), False

    return td.MDP.explore("a", actions, outcomes, states=states, **keywords)


def simulator(reward):
    def step(state, action, rng):
        return (state + 1) % 9, reward, False

    return td.Simulator(lambda rng: 0, step, states=9, actions=2)


@pytest.mark.parametrize("make", [td.envs.CliffWalking, td.envs.MountainCar, lambda: simulator(1)])
def test_an_equal_environment_changes_nothing(make):
    first = td.train(AGENT, make(), steps=70, runs=3, seed=0)
    assert_same(td.resume(first[1:], steps=50, env=make()), td.resume(first[1:], steps=50))


def test_states_and_actions_are_matched_by_label_and_gap_speaks_of_the_new_problem():
    agent = td.QLearning(alpha=1, gamma=0.5, policy=td.EpsilonGreedy(1))
    first = td.train(agent, paying(1), steps=501, seed=0, record=True)
    changed = paying(-1, states=("b", "a"), actions=("go", "stay"))
    unchanged = td.resume(first, steps=0, env=changed)
    assert unchanged.q == first.q
    # The old policy goes to and fro, and now pays 1 at every other step, where staying is free.
    assert (first.gap(), unchanged.gap()) == (0, pytest.approx(4 / 3))
    later = td.resume(first, steps=1000, env=changed)
    assert (later.gap(), later.q("a", "go")) == (0, pytest.approx(-1))
    log = later.transitions
    np.testing.assert_array_equal(log.states[1:], log.next_states[:-1])
    assert (set(log.rewards[:501]), set(log.rewards[501:])) == ({0, 1}, {0, -1})


def test_dyna_q_plus_finds_the_shortcut_that_dyna_q_misses():
    rates = []
    for kappa in (0, 1e-3):
        agent = td.DynaQ(alpha=1, gamma=0.95, planning_steps=50, kappa=kappa)
        first = td.train(agent, LEFT, steps=3000, runs=8, seed=0, points=12)
        rates.append(td.resume(first, steps=3000, env=BOTH).reward_rate[:, -1].mean())
    # The long way takes 16 steps, and the shortcut 10.
    assert rates[0] < 1 / 16 < rates[1] < 1 / 10


@pytest.mark.parametrize(
    "agent",
    [
        td.DynaQ(alpha=1, gamma=0.95, kappa=1e-3),
        td.QLearning(alpha=1, gamma=0.95, init=1),
        td.QLearning(alpha=0.5, gamma=0.95, bonus=td.bonus.Count()),
    ],
)
def test_runs_get_round_a_wall_that_has_moved_and_then_save(agent, tmp_path):
    first = td.train(agent, RIGHT, steps=1000, runs=4, seed=0, snapshots=[1000])
    moved = td.resume(first, steps=0, env=LEFT)
    for state in RIGHT.states:
        np.testing.assert_array_equal(moved[3].q(state), first[3].q(state))
        np.testing.assert_array_equal(moved[3].snapshots[1000](state), first[3].q(state))
    assert moved[3].q((3, 0), "up") == agent.init
    later = td.resume(moved, steps=20_000)
    assert later.env.grid == LEFT.grid
    assert later.episode_counts[:, -100:].sum(axis=1).min() > 0
    td.save(later, tmp_path / "maze.npz")
    assert_same(td.resume(td.load(tmp_path / "maze.npz"), steps=99), td.resume(later, steps=99))


def test_a_run_that_stands_where_a_wall_appears_starts_again():
    open_, closed = td.envs.Maze(["S.G", "..."]), td.envs.Maze(["S#G", "..."])
    first = td.train(td.QLearning(), open_, steps=1, runs=20, seed=0, record=True)
    later = td.resume(first, steps=1, env=closed)
    walled = [open_.states[run.transitions.next_states[0]] == (0, 1) for run in first]
    assert 0 < sum(walled) < 20
    assert later.episodes.tolist() == walled
    for run, is_walled in zip(later, walled, strict=True):
        log = run.transitions
        assert log.truncated[0] == is_walled
        assert log.states[1] == (0 if is_walled else log.next_states[0])


def test_a_python_environment_starts_a_new_episode_even_after_a_file(tmp_path):
    td.save(td.train(AGENT, Drifting(), steps=1030, seed=0, record=True), tmp_path / "run.npz")
    first = td.load(tmp_path / "run.npz")
    negated = gym.wrappers.TransformReward(Drifting(), lambda reward: -reward)
    log = td.resume(first, steps=7, env=negated).transitions
    assert np.flatnonzero(log.truncated).tolist() == [1029]
    assert log.terminated[-1]
    assert (log.rewards[1030:] < 0).all()
    assert not first.transitions.truncated.any()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (WALK, td.envs.CliffWalking(), "must have the actions"),
        ("FrozenLake-v1", "FrozenLake8x8-v1", "adds the state 16"),
        ("FrozenLake8x8-v1", "FrozenLake-v1", "lacks the state 16"),
        (LEFT, td.envs.Maze("S.G"), "same rows and columns"),
        ("CartPole-v1", Drifting(), "points in 4 dimensions.*are finite"),
        (paying(1), paying(1, allowed=lambda state: ["go"]), "must restrict actions"),
        (
            paying(1, allowed=lambda state: ["go"]),
            paying(1, allowed=lambda state: ["go" if state == "a" else "stay"]),
            "allows others in state 'b'",
        ),
    ],
)
def test_an_environment_that_does_not_fit_is_refused(old, new, message):
    features = td.Tiles([-3] * 4, [3] * 4) if old == "CartPole-v1" else None
    first = td.train(td.QLearning(features=features), old, steps=9)
    with pytest.raises(ValueError, match=message):
        td.resume(first, steps=9, env=new)


def test_default_features_must_stay_the_same():
    def line(high):
        return td.Simulator(
            lambda rng: 0.0, lambda x, a, rng: (x, 0.0, False), actions=2, low=0, high=high
        )

    with pytest.raises(ValueError, match="other bounds"):
        td.resume(td.train(td.Sarsa(), line(1), steps=9), steps=9, env=line(2))


def test_evaluations_are_made_on_the_other_environment_and_change_nothing():
    agent = td.QLearning(alpha=1, gamma=0.5, policy=td.EpsilonGreedy(1))
    how = {"steps": 200, "runs": 2, "seed": 0}
    other = paying(-3, states=("b", "a"), time_limit=10)
    result = td.train(agent, paying(1), evaluate_every=100, evaluate_on=other, **how)
    assert_same(result, td.train(agent, paying(1), **how))
    more = td.resume(pickle.loads(pickle.dumps(result)), steps=100, env=paying(2))
    assert more.evaluation.returns.tolist() == [[-15] * 3] * 2
    np.testing.assert_allclose(more.evaluation.gap, 4)


def test_a_file_asks_for_the_code_of_the_other_environment_again(tmp_path):
    how = {"evaluate_every": 5, "evaluation_steps": 3, "evaluate_on": simulator(2)}
    result = td.train(AGENT, simulator(1), steps=5, **how)
    td.save(result, tmp_path / "run.npz")
    loaded = td.load(tmp_path / "run.npz", env=simulator(1))
    with pytest.raises(ValueError, match="evaluate_on=env"):
        td.resume(loaded, steps=5)
    resumed = td.resume(loaded, steps=5, evaluate_on=simulator(2))
    assert resumed.evaluation.returns.tolist() == [[6, 6]]


def test_a_bad_environment_for_evaluation_is_refused_at_once():
    with pytest.raises(TypeError, match="evaluate_on needs evaluations"):
        td.train(AGENT, WALK, steps=9, evaluate_on=WALK)
    with pytest.raises(ValueError, match="evaluate_on must have the actions"):
        td.train(AGENT, WALK, steps=9, evaluate_every=99, evaluate_on=LEFT)
    with pytest.raises(ValueError, match=r"evaluate_on has the state \(3, 8\)"):
        td.train(AGENT, LEFT, steps=9, evaluate_every=99, evaluate_on=BOTH)


@pytest.mark.parametrize("agent", [td.DQN(hidden=2), td.QLearning(bonus=td.bonus.Prediction())])
def test_an_agent_whose_table_cannot_grow_refuses_a_new_cell(agent):
    with pytest.raises(ValueError, match=r"env adds the cell \(3, 8\) to the states, but"):
        td.resume(td.train(agent, LEFT, steps=9), steps=9, env=BOTH)


def test_least_squares_keeps_its_equations_with_a_new_cell():
    first = td.train(td.LSTD(init=0.5), LEFT, steps=300, seed=0)
    later = td.resume(first, steps=0, env=BOTH).v
    assert [later(cell) for cell in LEFT.states] == pytest.approx(first.v.values)
    assert later((3, 8)) == pytest.approx(0.5)


def test_features_reach_a_new_cell():
    agent = td.Sarsa(features=td.Tiles([0, 0], [5, 8]))
    first = td.train(agent, LEFT, steps=2000, seed=0)
    np.testing.assert_array_equal(td.resume(first, steps=0, env=BOTH).q((3, 8)), first.q((3, 8)))
