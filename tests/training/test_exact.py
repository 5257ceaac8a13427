"""Stacked values, their error, and regret."""

import pickle

import numpy as np
import pytest

import tdzero as td

WALK, CLIFF = td.envs.RandomWalk(), td.envs.CliffWalking()
RANDOM = td.QLearning(alpha=1, gamma=0.5, policy=td.EpsilonGreedy(1))


def two_ways(**keywords):
    """From "a", "quick" ends with 1, and "slow" ends a step later with 3. "x" is never reached."""
    moves = {"quick": ("end", 1.0, True), "slow": ("b", 0.0, False)}

    def outcomes(state, action):
        yield 1.0, *(moves[action] if state == "a" else ("end", 3.0, True))

    def actions(state):
        return {"a": ["quick", "slow"], "end": []}.get(state, ["slow"])

    return td.MDP.explore("a", actions, outcomes, states=["a", "b", "x", "end"], **keywords)


def test_values_stack_what_each_run_has():
    tables = td.train(td.QLearning(), CLIFF, steps=200, runs=3, seed=0)
    np.testing.assert_array_equal(tables[1:].values, [run.q.values for run in tables[1:]])
    states = td.train(td.TD(), WALK, episodes=9, runs=3, seed=0)
    np.testing.assert_array_equal(states.values, [run.v.values for run in states])
    tiles = td.train(td.Sarsa(), td.envs.MountainCar(), steps=50, runs=2, seed=0)
    np.testing.assert_array_equal(tiles.values, [run.q.weights for run in tiles])


@pytest.mark.parametrize("agent", [td.LSTD(learn="q"), td.TDC(learn="q"), td.ActorCritic()])
def test_values_are_the_runs_q_whatever_else_the_agent_keeps(agent):
    result = td.train(agent, WALK, steps=200, runs=2, seed=0)
    np.testing.assert_array_equal(result.values, [run.q.values for run in result])


@pytest.mark.parametrize("agent", [td.Sarsa(features=td.Tiles([0, 0], [3, 11])), td.DQN(hidden=4)])
def test_approximate_values_are_read_at_each_finite_state(agent):
    result = td.train(agent, CLIFF, steps=200, runs=2, seed=0)
    expected = [[run.q(state) for state in CLIFF.states] for run in result]
    np.testing.assert_allclose(result.values, expected, atol=1e-12)


def test_the_error_is_over_the_allowed_pairs_that_can_be_reached():
    # At gamma 0.5 the three pairs are worth 1, 1.5 and 3.
    start = td.train(RANDOM, two_ways(), steps=0, runs=2)
    np.testing.assert_allclose(start.value_error(), [np.sqrt((1 + 1.5**2 + 9) / 3)] * 2)
    assert td.train(RANDOM, two_ways(), steps=99, seed=0).value_error() == pytest.approx(
        0, abs=1e-9
    )
    critic = td.train(td.ActorCritic(gamma=0.5), two_ways(), steps=0)
    assert critic.value_error() == pytest.approx(np.sqrt((1.5**2 + 9) / 2))


def test_a_prediction_is_measured_against_the_values_of_its_policy():
    result = td.train(td.TD(gamma=1, init=0.5), WALK, episodes=20, runs=3, seed=0)
    learned = [[run.v(state) for state in "ABCDE"] for run in result]
    expected = np.sqrt(np.square(learned - np.arange(1, 6) / 6).mean(axis=1))
    np.testing.assert_allclose(result.value_error(), expected)


@pytest.mark.parametrize("agent", [td.QLearning(0.5), td.TD(), td.ActorCritic()])
def test_the_curves_hold_what_a_shorter_training_would_give(agent, tmp_path):
    def train(episodes, **more):
        return td.train(agent, WALK, episodes=episodes, runs=3, seed=0, **more)

    td.save(train(10, evaluate_every=5), tmp_path / "runs.npz")
    curve = td.resume(td.load(tmp_path / "runs.npz")[1:], episodes=5).evaluation
    curve = pickle.loads(pickle.dumps(curve))
    shorter = [train(episodes)[1:] for episodes in (5, 10, 15)]
    np.testing.assert_array_equal(curve.gap.T, [result.gap() for result in shorter])
    np.testing.assert_array_equal(curve.value_error.T, [r.value_error() for r in shorter])


def test_a_curve_that_was_not_recorded_says_why():
    def curve(agent, env, **more):
        return td.train(
            agent, env, steps=2, evaluate_every=1, evaluation_steps=1, **more
        ).evaluation

    for unrecorded in (
        curve(td.Sarsa(), td.envs.MountainCar()),
        curve(td.Sarsa(), WALK, evaluate_exactly=False),
    ):
        with pytest.raises(ValueError, match="evaluate_exactly=True"):
            _ = unrecorded.gap
    average = curve(td.DifferentialSarsa(), WALK)
    assert average.gap.shape == (1, 2)
    with pytest.raises(ValueError, match="no fixed level"):
        _ = average.value_error
    with pytest.raises(ValueError, match="evaluate_exactly needs a finite model"):
        curve(td.Sarsa(), td.envs.MountainCar(), evaluate_exactly=True)
    with pytest.raises(ValueError, match=r"value_error\(\) needs a finite model"):
        td.train(td.Sarsa(), td.envs.MountainCar(), steps=1).value_error()


@pytest.mark.parametrize(
    ("unit", "time_limit", "best"),
    [
        ("episodes", None, 3),
        ("episodes", 1, 1),
        ("steps", None, 1.5),
        ("steps", 1, 1),
        ("steps", 2, 1.5),
    ],
)
def test_regret_is_the_best_reward_less_the_one_earned(unit, time_limit, best):
    mdp = two_ways(time_limit=time_limit)
    result = td.train(RANDOM, mdp, **{unit: 25}, runs=2, seed=0, points=3, record=True)
    for regret, run in zip(result.regret(), result, strict=True):
        log = run.transitions
        counted = np.ones(len(log), bool) if unit == "steps" else log.terminated | log.truncated
        earned = log.rewards.cumsum()[counted][result.x - 1]
        np.testing.assert_allclose(regret, best * result.x - earned, atol=1e-6)


def test_regret_counts_from_a_change_of_environment():
    first = td.train(RANDOM, two_ways(), episodes=4, seed=0)
    later = td.resume(first, episodes=6, env=two_ways(time_limit=1))
    assert np.isnan(later.regret()[0, :4]).all()
    np.testing.assert_allclose(later.regret()[0, 4:], np.cumsum(1 - later.returns[0, 4:]))


@pytest.mark.parametrize("points", [1, 7, 1000])
@pytest.mark.parametrize("unit", ["steps", "episodes"])
def test_regret_is_exact_where_a_change_falls_inside_a_window(unit, points, tmp_path):
    def paying(best):
        return td.MDP(np.ones((1, 2, 1)), [[0, best]], time_limit=1)

    first = td.train(RANDOM, paying(1), runs=3, seed=0, points=points, record=True, **{unit: 103})
    td.save(td.resume(first[1:], env=paying(2), **{unit: 900}), tmp_path / "runs.npz")
    later = td.resume(td.load(tmp_path / "runs.npz")[1], **{unit: 2000})
    lost = np.r_[np.full(104, np.nan), np.cumsum(2 - later.transitions.rewards[103:])]
    np.testing.assert_allclose(later.regret()[0], lost[later.x], atol=1e-9)
