"""Logs as people keep them."""

import io

import numpy as np
import pandas as pd
import pytest

import tdzero as td

CHOOSER = td.QLearning(alpha=0.5, policy=td.Softmax(1.0))
CARLO = td.MonteCarloPrediction(alpha=1, gamma=1)


def episodes(names, states, rewards, **more):
    columns = {"episode": list(names), "state": list(states), "action": "x", "reward": rewards}
    return pd.DataFrame(columns | more)


def test_each_row_leads_to_the_next_of_its_episode_even_if_they_alternate():
    log = episodes("12121", "adbec", [1, 10, 2, 20, 4])
    model = td.MDP.estimate(log)
    assert td.solve(model, 1).v == pytest.approx([7, 6, 4, 30, 20])
    assert model.start.tolist() == [0.5, 0, 0, 0.5, 0]
    assert [td.replay(CARLO, log).v(state) for state in "abcde"] == [7, 6, 4, 30, 20]


def test_a_truncated_last_row_is_no_end():
    log = episodes("111", "aaa", [1, 1, 1], truncated=[False, False, True])
    assert td.solve(td.MDP.estimate(log), 0.9).start_value == pytest.approx(10)
    assert td.LSPI(gamma=0.9).fit(log).q("a", "x") == pytest.approx(10, rel=1e-4)
    np.testing.assert_allclose(td.replay(td.QLearning(1, 0.9), log).errors, [1, 0.9, np.nan])


def test_a_time_limit_does_not_make_endings_likelier():
    """Half the steps end. At the limit of two, only those that end show where they led."""
    log = episodes("1233445", "aaaaaaa", [1] * 7, truncated=[0, 0, 0, 0, 0, 1, 0])[:6]
    assert td.solve(td.MDP.estimate(log), 1).start_value == pytest.approx(2)
    assert td.LSPI(gamma=1).fit(log).q("a", "x") == pytest.approx(2, rel=1e-4)


@pytest.mark.parametrize("cut", [False, True])
def test_a_last_row_without_an_action_holds_the_last_state(cut):
    log = episodes("111", "abc", [1, 2, None], action=["x", "x", None], truncated=[0, 0, cut])
    assert td.MDP.estimate(log).outcomes("b", "x") == [(1, "c", 2, not cut)]


def test_a_missed_trial_neither_ends_nor_starts_an_episode():
    log = episodes("1111", "abcd", [1, None, 2, 3], action=["x", None, "x", "x"])
    model = td.MDP.estimate(log)
    assert model.outcomes("a", "x") == [(1, "b", 1, False)]
    assert model.start.tolist() == [1, 0, 0, 0]
    assert td.Log(log).following.tolist() == [-1, 2, -1]


def test_missed_trials_and_trials_without_feedback():
    log = pd.DataFrame({"who": 2**62 + 1, "action": [1, None, 1, 2], "reward": [1, 0, None, 0]})
    replayed = td.replay(CHOOSER, log, group="who")
    better = 1 / (1 + np.exp(-0.5))
    np.testing.assert_allclose(replayed.probabilities, [0.5, np.nan, better, 1 - better])
    np.testing.assert_array_equal(replayed.errors, [1, np.nan, np.nan, 0])
    assert replayed.log_likelihood == pytest.approx(np.log(0.5 * better * (1 - better)))
    assert replayed.q.actions == [1, 2]
    assert replayed.to_pandas().group[0] == 2**62 + 1
    assert td.MDP.estimate(log).counts.tolist() == [[1, 1]]


@pytest.mark.parametrize(
    ("log", "words"),
    [
        (episodes("11221122", "abababab", 0), "row 4 is in the first episode again"),
        (episodes("111", "abc", 0, step=[0, 2, 1]), "row 2 has an earlier 'step'"),
        (episodes("1111", "abbc", 0, step=[0, 1, 1, 2]), "row 2 repeats a 'step'"),
        (episodes("1111", "abde", 0, step=[0, 1, 3, 4]), "row 2 skips a 'step'"),
        (episodes("11", "ab", [1, None]), "like every row that terminates"),
        (episodes(["1", None], "ab", 0), "row 1 has no episode"),
        (episodes("11", "ab", [None, 1]), "if a blank means 0"),
        (episodes("11", "ab", [0, 1], action=["x", None]), "move it there"),
        (episodes("11", "ab", 0).rename(columns={"episode": "Episode ID"}), "episode='Episode ID'"),
    ],
)
def test_an_ambiguous_log_is_refused_with_its_cause(log, words):
    for form in (log, log.to_dict("records")):
        with pytest.raises(ValueError, match=words):
            td.Log(form)


def corridor():
    """Every episode takes five steps, and each pays 1."""
    episode, step = np.divmod(np.arange(200), 5)
    log = {"episode": episode, "step": step, "state": step, "next_state": step + 1, "action": 0}
    return pd.DataFrame(log | {"reward": 1, "terminated": step == 4, "probability": 1})


@pytest.mark.parametrize("dropped", [[], ["step"], ["episode", "step"]])
@pytest.mark.parametrize("order", [np.random.default_rng(0).permutation(200), np.s_[::-1]])
def test_rows_out_of_order_start_no_episodes(order, dropped):
    log = corridor().iloc[order].drop(columns=dropped)
    assert td.solve(td.MDP.estimate(log), 1).start_value == pytest.approx(5)
    if dropped:
        with pytest.raises(ValueError, match="put the rows in order"):
            td.evaluate_log("uniform", log, 1)
    else:
        assert td.evaluate_log("uniform", log, 1).to_pandas().value.tolist() == pytest.approx(
            [5] * 3
        )
        assert td.replay(CARLO, log).v(0) == 5


def test_a_column_that_only_looks_like_a_clock_reorders_nothing():
    log = corridor().drop(columns="step").assign(t=np.random.default_rng(0).random(200))
    assert td.replay(CARLO, log).v(0) == 5


def test_trials_that_run_backward_are_not_replayed():
    log = pd.DataFrame({"trial": [1, 2, 3, 4] * 2, "action": "x", "reward": 1})
    assert td.replay(CHOOSER, log).errors[:2].tolist() == [1, 0.5]
    with pytest.raises(ValueError, match="'trial' often runs backward"):
        td.replay(CHOOSER, log[::-1])
    assert td.MDP.estimate(log[::-1]).counts.tolist() == [[8]]


def test_episodes_are_told_apart_by_their_group_or_by_several_columns():
    log = episodes("11221122", "abababab", 1, who=list("ppppqqqq"))
    for keywords in ({"group": "who"}, {"episode": ["who", "episode"]}):
        assert td.solve(td.MDP.estimate(log, **keywords), 1).start_value == pytest.approx(2)


@pytest.mark.parametrize("second", [[1, 1], ["low", "low"]])
def test_a_state_in_several_columns(second):
    frame = pd.DataFrame({"x": [0, 1], "y": second, "action": "go", "reward": [1, 2]})
    frame = frame.assign(x2=[1, None], y2=[second[0], None], terminated=[False, True], episode=7)
    for more in ({"next_state": ["x2", "y2"]}, {}):
        model = td.MDP.estimate(frame, state=["x", "y"], **more)
        assert repr(model.states) == repr([(0, second[0]), (1, second[0])])
        assert td.solve(model, 1).start_value == pytest.approx(3)


def test_tuples_and_printed_arrays_come_back_from_a_csv_file():
    cells = [np.array([0.5, -1]), (np.float64(0.25), np.float64(2))]
    text = pd.DataFrame({"state": cells, "action": [(0, 1), (1, 0)], "reward": 0}).to_csv()
    log = td.Log(pd.read_csv(io.StringIO(text)))
    assert log.continuous[0].tolist() == [[0.5, -1], [0.25, 2]]
    assert log.actions == [(0, 1), (1, 0)]


def test_whole_numbers_are_labels_unless_features_make_them_coordinates():
    log = {"state": np.arange(300), "action": [0] * 300, "reward": np.arange(300) % 2}
    np.testing.assert_allclose(td.LSPI().fit(log).q.values[:, 0], log["reward"], atol=1e-5)
    assert td.LSPI(td.Bins(0, 300, 1)).fit(log).q(0.5, 0) == pytest.approx(0.5)


def test_a_prediction_agent_learns_its_own_policys_values_from_anothers_log():
    action = (np.arange(2000) % 4 == 0).astype(np.int64)
    log = {"action": action, "reward": action}
    assert td.replay(td.LSTD(policy=[[0.1, 0.9]]), log).v(0) == pytest.approx(0.9, abs=1e-3)
    assert td.replay(td.LSTD(policy=[[0.75, 0.25]]), log).v(0) == pytest.approx(0.25, abs=1e-3)
    with pytest.raises(ValueError, match="do not follow LSTD's policy"):
        td.replay(td.LSTD(), log)
    with pytest.raises(ValueError, match="never takes 2"):
        td.replay(td.LSTD(policy=[[0, 0, 1]]), log, actions=3)


@pytest.fixture
def narrow_integers(monkeypatch):
    """NumPy's functions give 32-bit integers by default, as they do on Windows before NumPy 2."""

    def narrowed(function):
        def call(*arguments, **keywords):
            found = function(*arguments, **keywords)
            given = [*arguments, *keywords.values()]
            is_asked = any(x is np.int64 or getattr(x, "dtype", None) == np.int64 for x in given)
            is_default = getattr(found, "dtype", None) == np.int64 and not is_asked
            return found.astype(np.int32) if is_default else found

        return call

    for name in ("arange", "array", "asarray", "full", "cumsum", "where", "tile"):
        monkeypatch.setattr(np, name, narrowed(getattr(np, name)))


@pytest.mark.usefixtures("narrow_integers")
@pytest.mark.parametrize("more", [{}, {"group": "who"}, {"episode": "who"}])
def test_logs_do_not_rely_on_the_default_integer(more):
    assert np.arange(2).dtype == np.int32
    log = {"who": [5, 5, 5], "state": np.array([0, 1, 1]), "action": np.array([0, 0, 1])}
    log |= {"reward": [0, 2, 1], "next_state": [1, 1, 0], "terminated": [0, 1, 1]}
    log = td.Log(log | {"allowed": [[0], [0, 1], [0, 1]]}, **more)
    replayed = td.replay(td.Sarsa(alpha=1), log)
    assert replayed.errors.tolist() == [0, 2, 1]
    assert replayed.learner().q(1, 0) == 2
    assert td.solve(td.MDP.estimate(log), 1).value(0) == pytest.approx(2)
    assert td.LSPI(gamma=1).fit(log).q(0, 0) == pytest.approx(2, rel=1e-4)


VISITS = pd.DataFrame({"patient": np.repeat(range(20), 3), "step": [0, 1, 2] * 20}).assign(
    state=list("abc") * 20, action=0, reward=[0, 0, 1] * 20
)


@pytest.mark.parametrize("name", ["step", "t"])
@pytest.mark.parametrize("by", ["patient", "step"])
def test_steps_that_repeat_need_their_episodes(name, by):
    log = VISITS.sort_values(by, kind="stable").rename(columns={"step": name})
    with pytest.raises(ValueError, match=r"episode='patient'.*episode=None"):
        td.Log(log)
    assert td.Log(log, episode=None).terminated.all()
    assert td.Log(log, group="patient").terminated.all()
    assert td.Log(log, episode="patient").terminated.sum() == 20


DAYS = pd.Timestamp("2024-01-01") + pd.to_timedelta(VISITS.step, "D")


@pytest.mark.parametrize(
    ("name", "clock"),
    [
        ("date", DAYS.astype(str)),
        ("timestamp", DAYS.astype(str)),
        ("created_at", DAYS.dt.tz_localize("UTC")),
        ("seen", DAYS),
        ("seen", DAYS.dt.date),
        ("time", VISITS.step / 2),
    ],
)
def test_a_log_with_the_newest_row_first_is_not_read_backwards(name, clock):
    log = VISITS.drop(columns="step").assign(**{name: clock})
    assert td.Log(log, episode="patient").terminated.sum() == 20
    with pytest.raises(ValueError, match=f"earlier '{name}'"):
        td.Log(log[::-1], episode="patient")


def test_durations_and_other_dates_do_not_order_a_log():
    log, due = VISITS.rename(columns={"patient": "episode"}), DAYS.to_numpy()[::-1]
    td.Log(log.assign(due=due))
    td.Log(log.drop(columns="step").assign(seen=DAYS, due=due))
    td.Log(log.drop(columns="step").assign(time=np.random.default_rng(0).random(60)))


def test_copied_rows_are_refused_even_with_next_states():
    log = VISITS.assign(next_state=list("bcd") * 20, terminated=VISITS.step == 2)
    for copied in pd.concat([log, log[:6]]), pd.concat([log, log]).sort_index():
        with pytest.raises(ValueError, match="repeats a 'step'"):
            td.Log(copied, episode="patient")
    assert len(td.Log(pd.concat([log, log.assign(action=1)]), episode="patient")) == 120
