"""Rows that lack a next state or a reward do not change how often episodes end."""

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeRegressor

import tdzero as td

ONE_CELL = td.Bins(0, 1, 1)


def cut_log(points=False, episodes=3000):
    """Each step pays 1 and ends the episode one time in four, so it is worth 4. The limit is 2."""
    rng = np.random.default_rng(0)
    lengths = rng.geometric(0.25, episodes)
    episode = np.repeat(np.arange(episodes), np.minimum(lengths, 2))
    truncated = np.r_[False, episode[1:] == episode[:-1]] & (lengths[episode] > 2)
    state = rng.random(len(episode)) if points else 0
    log = {"episode": episode, "state": state, "truncated": truncated}
    return pd.DataFrame(log | {"action": 0, "reward": 1.0, "probability": 1})


def counted_value(log):
    return len(log) / (log.episode.nunique() - log.truncated.sum())


@pytest.mark.parametrize("points", [False, True])
def test_a_time_limit_adds_no_endings(points):
    log, features = cut_log(points), ONE_CELL if points else None
    state, expected = 0.5 if points else 0, pytest.approx(counted_value(log), rel=1e-3)
    assert counted_value(log) == pytest.approx(4, abs=0.2)
    assert td.replay(td.LSTD(gamma=1, features=features), log).v(state) == expected
    assert td.LSPI(features, gamma=1).fit(log).q(state, 0) == expected
    stump = DecisionTreeRegressor(min_samples_leaf=len(log))
    assert td.FittedQ(stump, gamma=1, iterations=40).fit(log).q(state, 0) == expected
    values = td.evaluate_log("uniform", log, 1, features=features).to_pandas().value
    assert values.fitted == expected
    assert values.tolist() == pytest.approx([4] * 3, abs=0.2)


def test_a_cut_row_has_no_prediction_error_and_heeds_no_other_group():
    log = cut_log(True, 200).assign(who=lambda log: log.episode % 2)
    agent = td.QLearning(0.1, features=td.Bins(0, 1, 5))
    errors = td.replay(agent, log, group="who").errors
    np.testing.assert_array_equal(np.isnan(errors), log.truncated)
    np.testing.assert_array_equal(errors[log.who == 1], td.replay(agent, log[log.who == 1]).errors)


def test_a_cut_point_goes_where_its_neighbour_did():
    log = {"episode": [1, 1, 2, 2, 3], "state": [0.1, 0.3, 0.9, 0.7, 0.85], "action": [0] * 5}
    log |= {"reward": [0, 10, 0, 20, 0], "truncated": [0, 0, 0, 0, 1]}
    agent = td.QLearning(1, 1, features=td.Bins(0, 1, 5))
    assert td.replay(agent, log).q(0.85, 0) == 20


def test_a_pair_that_is_only_cut_or_ended_does_not_always_end():
    log = {"episode": range(4), "state": [0] * 4, "action": [0] * 4, "reward": [1] * 4}
    model = td.MDP.estimate(log | {"truncated": [1, 1, 1, 0]})
    assert td.solve(model, 1).start_value == pytest.approx(4)


@pytest.mark.parametrize("points", [False, True])
@pytest.mark.parametrize("on_last", [False, True])
def test_a_blank_reward_does_not_hide_where_its_row_led(points, on_last):
    rng = np.random.default_rng(0)
    episode = np.repeat(np.arange(500), rng.geometric(0.25, 500))
    blank = (np.r_[episode[1:] != episode[:-1], True] == on_last) & (rng.random(len(episode)) < 0.5)
    log = {"episode": episode, "reward": np.where(blank, np.nan, 1), "action": 0, "probability": 1}
    log = pd.DataFrame(log | {"state": rng.random(len(episode)) if points else 0})
    features, expected = ONE_CELL if points else None, pytest.approx(len(log) / 500, rel=1e-3)
    assert td.LSPI(features, gamma=1).fit(log).q(0, 0) == expected
    result = td.evaluate_log("uniform", log, 1, features=features)
    assert (result.fitted.value, result.episodes) == (expected, 500)
    assert result.weighted.value == pytest.approx(len(log) / 500, abs=2 * result.weighted.se)
    if not points:
        assert td.solve(td.MDP.estimate(log), 1).start_value == expected


@pytest.mark.parametrize("rewards", [[1, 1, 1, None], [5, 12, *[None] * 6], [-3, None, None, None]])
def test_blanks_that_look_like_zeros_are_refused(rewards):
    log = {"action": [0] * 40, "reward": rewards * (40 // len(rewards))}
    with pytest.raises(ValueError, match=r"if a blank means 0.*unknown_rewards=True"):
        td.MDP.estimate(log)
    mean = np.nanmean(np.array(rewards, float))
    assert td.MDP.estimate(log, unknown_rewards=True).expected_rewards == pytest.approx(mean)


@pytest.mark.parametrize("rewards", [[0, 1, None, None, None], [-1, 2, None, None, None]])
def test_blank_rewards_are_counted_in_printouts(rewards):
    log = td.Log({"action": [0] * 50, "reward": rewards * 10})
    for shown in log, td.evaluate_log("uniform", log), td.MDP.estimate(log):
        assert "30 blank rewards" in repr(shown)
