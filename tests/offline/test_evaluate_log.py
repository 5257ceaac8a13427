"""A policy's value from a log of episodes."""

import pickle

import numpy as np
import pandas as pd
import pytest

import tdzero as td

NAMES = ("weighted", "doubly_robust", "fitted")
TARGET = np.array([[0.8, 0.2], [0.3, 0.7], [0.9, 0.1], [0.5, 0.5]])
LOGGER = np.array([[0.5, 0.5], [0.6, 0.4], [0.6, 0.4], [0.5, 0.5]])
REWARDS = np.array([[1.0, 0], [-1, 2], [0.5, -2], [0, 0]])


def model(ending=0.3):
    """Three states, and a fourth that ends the episode."""
    moves = np.zeros((4, 2, 4))
    moves[:3, :, :3] = (1 - ending) * np.random.default_rng(0).dirichlet([1] * 3, (3, 2))
    moves[:3, :, 3], moves[3, :, 3] = ending, 1
    return moves, td.MDP(moves, REWARDS, start=0, terminal=[3])


MOVES = model()[0]


def sampled(rng, episodes, moves=MOVES, logger=LOGGER, limit=100):
    """The episodes are interleaved, as in a log that is sorted by time."""
    episode, state, steps = np.arange(episodes), np.zeros(episodes, int), []
    while len(state) and len(steps) < limit:
        action = 1 * (rng.random(len(state)) < logger[state, 1])
        reached = (moves[state, action].cumsum(axis=1)[:, :3] < rng.random((len(state), 1))).sum(1)
        ended, cut = reached == 3, (reached < 3) & (len(steps) == limit - 1)
        paid, chance = REWARDS[state, action], logger[state, action]
        steps.append((episode, state, action, paid, reached, ended, cut, chance))
        episode, state = episode[~ended], reached[~ended]
    names = ["episode", "state", "action", "reward", "next_state", "terminated", "truncated"]
    columns = map(np.concatenate, zip(*steps, strict=True))
    return dict(zip([*names, "probability"], columns, strict=True))


def evaluated(log, gamma=0.9, policy=TARGET, **keywords):
    return td.evaluate_log(policy, log, gamma, states=4, **keywords)


def holds(result, truth):
    return [getattr(result, name).low <= truth <= getattr(result, name).high for name in NAMES]


def test_two_episodes_by_hand():
    log = {
        "episode": [1, 1, 2],
        "state": ["s", "t", "s"],
        "action": ["go", "go", "stop"],
        "reward": [1, 4, 2],
        "probability": [0.5, 0.5, 0.5],
    }
    result = td.evaluate_log({"s": {"go": 0.75, "stop": 0.25}, "t": "go"}, log, gamma=0.5)
    # The weights are 1.5 and then 3, and 0.5, which stays after the second episode has ended.
    assert result.weighted.value == pytest.approx((1.5 * 1 + 0.5 * 2) / 2 + 0.5 * (3 * 4) / 3.5)
    assert result.fitted.value == pytest.approx(0.75 * (1 + 0.5 * 4) + 0.25 * 2)
    assert (result.episodes, result.ess) == (2, pytest.approx(3.5**2 / 9.25))


def test_the_loggers_own_policy_is_worth_its_mean_return():
    log = pd.DataFrame(sampled(np.random.default_rng(0), 400))
    returns = (0.9 ** log.groupby("episode").cumcount() * log.reward).groupby(log.episode).sum()
    weighted = evaluated(log, policy=LOGGER).weighted
    assert (weighted.value, weighted.se) == pytest.approx((returns.mean(), returns.sem()))
    assert 1 <= (weighted.high - weighted.low) / (2 * 1.96 * returns.sem()) < 1.3


@pytest.mark.parametrize("gamma", [0, 0.9, 1])
def test_the_fitted_value_is_that_of_the_counted_model(gamma):
    log, counts = sampled(np.random.default_rng(0), 300), np.zeros((4, 2, 4))
    np.add.at(counts, (log["state"], log["action"], log["next_state"]), 1)
    counts[3, :, 3] = 1
    counted = td.MDP(counts / counts.sum(axis=2, keepdims=True), REWARDS, start=0, terminal=[3])
    assert evaluated(log, gamma).fitted.value == pytest.approx(
        td.evaluate(counted, TARGET, gamma).start_value
    )


@pytest.mark.parametrize(("ending", "limit", "gamma"), [(0.3, 100, 1), (0, 4, 0.9)])
def test_intervals_cover_the_exact_value(ending, limit, gamma):
    rng, (moves, mdp) = np.random.default_rng(0), model(ending)
    truth = td.evaluate(mdp, TARGET, gamma).start_value
    results = [evaluated(sampled(rng, 200, moves, limit=limit), gamma) for _ in range(40)]
    assert np.mean([holds(result, truth) for result in results], axis=0).min() >= 0.9
    for name in NAMES:
        value, low, high, _ = np.transpose([getattr(result, name) for result in results])
        assert value.mean() == pytest.approx(truth, abs=4 * value.std() / 40**0.5)
        assert np.median(high - low) < 25 * value.std()


def test_an_action_that_the_logger_never_takes_may_lead_anywhere():
    logger = LOGGER.copy()
    logger[1] = 1, 0
    result = evaluated(sampled(np.random.default_rng(0), 3000, logger=logger))
    assert all(holds(result, td.evaluate(model()[1], TARGET, 0.9).start_value))
    assert result.unseen > 0.05


def test_a_policy_that_no_episode_follows_is_not_evaluated_with_confidence():
    log = {"episode": range(50), "action": ["old"] * 50, "reward": [0, 1] * 25, "probability": 1}
    result = td.evaluate_log(lambda state: "new", log, actions=["old", "new"])
    assert (result.to_pandas()[["low", "high"]] == [0, 1]).all(axis=None)
    with pytest.raises(ValueError, match="unknown action 'new'"):
        td.evaluate_log(lambda state: "new", log)


def test_a_loop_that_never_ends_has_no_undiscounted_value():
    log = {"state": [0, 0] * 20, "action": ["stay", "leave"] * 20, "reward": [-1, 0] * 20}
    log |= {"next_state": [0, 0] * 20, "terminated": [False, True] * 20}
    result = td.evaluate_log({0: "stay"}, log, gamma=1)
    assert (result.fitted.low, result.unseen) == (-np.inf, 1)


def test_every_form_of_log_and_policy_agrees():
    log = pd.DataFrame(sampled(np.random.default_rng(0), 100))
    expected, ordered = evaluated(log).to_pandas(), log.sort_values("episode", kind="stable")
    named = ordered.assign(action=np.take(["a", "b"], ordered.action))
    for result in (
        evaluated(ordered.drop(columns="episode")),
        evaluated(ordered.drop(columns=["next_state", "terminated"]).to_dict("records")),
        evaluated(log.rename(columns={"probability": "chance"}), probability="chance"),
        td.evaluate_log(TARGET, td.Log(log, states=4), 0.9),
        td.evaluate_log(lambda s: dict(zip("ab", TARGET[s], strict=True)), named, 0.9),
        evaluated(log, policy=td.Softmax(1.0).on(td.QTable(4, 2, np.log(TARGET)))),
    ):
        pd.testing.assert_frame_equal(result.to_pandas(), expected)


def test_without_probabilities_only_the_fit_is_given():
    log = sampled(np.random.default_rng(0), 100)
    whole, result = evaluated(log), evaluated({k: v for k, v in log.items() if k != "probability"})
    assert (result.weighted, result.doubly_robust) == (None, None)
    assert result.fitted.value == whole.fitted.value
    assert "without probabilities" in repr(result)


def test_rewards_that_were_not_recorded_cut_their_episodes_short():
    rng = np.random.default_rng(0)
    log = sampled(rng, 4000)
    log["reward"][rng.random(len(log["reward"])) < 0.2] = np.nan
    result, truth = evaluated(log), td.evaluate(model()[1], TARGET, 0.9).start_value
    assert all(holds(result, truth))
    assert result.weighted.high - result.weighted.low < 0.6


@pytest.mark.parametrize("points", [False, True])
def test_a_policy_is_asked_among_the_allowed_actions(points):
    """Action 1 pays 1, and is allowed on 30% of the steps. Half the steps end the episode."""
    rng = np.random.default_rng(0)
    episode = np.repeat(np.arange(2000), rng.geometric(0.5, 2000))
    offered = rng.random(len(episode)) < 0.3
    action = 1 * (offered & (rng.random(len(episode)) < 0.5))
    log = {"episode": episode, "action": action, "reward": action, "probability": 1 - offered / 2}
    log |= {"state": rng.random(len(episode)) if points else 0 * episode}
    log |= {"allowed": [[0, 1] if flag else [0] for flag in offered]}
    if points:
        greedy = td.LinearQ(td.Bins(0, 1, 1), 2)
        greedy.weights[:, 1] = 1
    else:
        greedy = td.QTable(1, 2, [[0, 1]])
    for policy, truth in ("uniform", 0.3), (td.EpsilonGreedy(0).on(greedy), 0.6):
        result = td.evaluate_log(policy, log, 1)
        assert all(holds(result, truth))
        assert result.to_pandas().value.tolist() == pytest.approx([truth] * 3, rel=0.1)
    with pytest.raises(ValueError, match=r"takes action 1, which state .* does not allow"):
        td.evaluate_log(lambda state: 1, log, 1)


def test_a_recorded_run_evaluates_a_plan():
    mdp = model()[1]
    run = td.train(td.QLearning(policy=td.EpsilonGreedy(1)), mdp, steps=8000, record=True, seed=0)
    plan = td.solve(mdp, 0.9)
    result = td.evaluate_log(plan.policy, run.transitions, 0.9, probability=0.5, confidence=0.999)
    assert all(holds(result, plan.start_value))
    assert result.fitted.value == pytest.approx(plan.start_value, rel=0.1)


def test_a_large_table_is_solved_as_exactly_as_a_small_one():
    rng, count = np.random.default_rng(0), 2500
    state = np.tile(np.arange(count), 2)
    log = {"state": state, "action": 0 * state, "reward": rng.random(2 * count)}
    log |= {"next_state": rng.integers(count, size=2 * count), "terminated": 0 * state}
    values = np.zeros(count)
    for _ in range(250):
        values = np.bincount(state, log["reward"] + 0.9 * values[log["next_state"]]) / 2
    fitted = td.evaluate_log("uniform", log | {"truncated": 1 + 0 * state}, 0.9).fitted
    assert fitted.value == pytest.approx(values.mean(), rel=1e-9)


@pytest.mark.parametrize("features", [None, td.Tiles(-1, 1), td.Fourier(-1, 1, 5)], ids=repr)
def test_continuous_states(features):
    """A step pays x, and halves x or else mirrors it too. So V(x) = x / (1 − 0.9 · 0.8 · 0.3)."""
    rng = np.random.default_rng(0)
    episode, x, steps = np.arange(1000), rng.uniform(0, 1, 1000), []
    while len(x):
        action, ended = rng.integers(2, size=len(x)), rng.random(len(x)) < 0.2
        steps.append(pd.DataFrame({"episode": episode, "state": x, "action": action, "reward": x}))
        episode, x = episode[~ended], (x * (action - 0.5))[~ended]
    policy, log = lambda point: {0: 0.2, 1: 0.8}, pd.concat(steps, ignore_index=True)
    result = td.evaluate_log(policy, log, 0.9, probability=0.5, features=features)
    truth = 0.5 / (1 - 0.9 * 0.8 * 0.3)
    assert all(holds(result, truth))
    assert result.to_pandas().value.tolist() == pytest.approx([truth] * 3, abs=0.04)
    assert result.fitted.high - result.fitted.low < 0.15


def test_states_that_hide_the_time_do_not_make_the_fit_confident():
    """Only the first of ten steps pays, which a fit to one state spreads over them all."""
    episode = np.repeat(np.arange(500), 10)
    log = {"episode": episode, "state": 0 * episode, "action": 0 * episode, "probability": 1}
    result = td.evaluate_log("uniform", log | {"reward": np.arange(5000) % 10 == 0}, 0.5)
    assert all(holds(result, 1 - 1e-9))


def test_a_result_is_saved_and_pickled(tmp_path):
    result = evaluated(sampled(np.random.default_rng(0), 50))
    td.save(result, tmp_path / "value.npz")
    assert td.load(tmp_path / "value.npz") == pickle.loads(pickle.dumps(result)) == result


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"gamma": 1.1}, "gamma must be in"),
        ({"confidence": 1}, "confidence must be below 1"),
        ({"probability": 0}, "probability must be in"),
        ({"reward_range": (0, 1)}, "rewards go from -2 to 2"),
        ({"policy": TARGET / 2}, "must sum to 1"),
        ({"policy": np.ones((9, 2)) / 2, "states": None}, "give states="),
    ],
)
def test_bad_input(change, message):
    good = {"policy": TARGET, "log": sampled(np.random.default_rng(0), 50), "states": 4}
    with pytest.raises(ValueError, match=message):
        td.evaluate_log(**good | change)


@pytest.mark.parametrize("reward", [1, -1, 0.5])
def test_one_step_episodes_may_all_pay_the_same(reward):
    log = {"action": [0, 1] * 50, "reward": [reward] * 100}
    found = td.evaluate_log("uniform", log, probability=0.5)
    for value, low, high, _ in found.weighted, found.doubly_robust, found.fitted:
        assert value == pytest.approx(reward)
        assert low < reward <= high
    assert reward != 1 or found.weighted.low > 0.9


@pytest.mark.parametrize("end", [2, -1, "end"])
@pytest.mark.parametrize("form", [list, np.array, pd.DataFrame])
def test_a_state_that_only_ends_episodes_needs_no_row_of_the_policy(end, form):
    log = {"state": [1, 0] * 20, "next_state": [0, end] * 20, "terminated": [0, 1] * 20}
    log |= {"action": [0, 0, 1, 1] * 10, "reward": [0, 0, 1, 2] * 10}
    policy = form([[0.0, 1.0], [1.0, 0.0]])
    for states in None, [0, 1, end]:
        assert td.evaluate_log(policy, log, 1, states=states).fitted.value == pytest.approx(2)


def test_a_column_that_looks_like_the_probabilities_is_not_ignored():
    log = {"action": [0, 1] * 5, "reward": [0, 1] * 5, "propensity": [0.5] * 10}
    with pytest.raises(ValueError, match="probability='propensity'"):
        td.evaluate_log("uniform", log)
    assert td.evaluate_log("uniform", log, probability=None).weighted is None
