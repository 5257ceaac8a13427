"""Evaluating policies from logs."""

import io
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse, special, stats

import tdzero as td
from reference import bandit_rules as reference
from tdzero.bandits import Bandit, evaluate

NAMES = ("replay", "ips", "snips", "direct", "doubly_robust")
SLOPES, LEVELS = np.array([[0.3, -0.1, 0], [0, 0.2, -0.3]]), np.array([0.3, 0.5, 0.4])


def simulated(rng, rows):
    """A log whose choices depend on the context, and the table of another policy."""
    contexts = rng.uniform(-1, 1, (rows, 2))
    probabilities = special.softmax(-2 * contexts @ SLOPES + [0.5, 0, 0], axis=1)
    arms = (probabilities.cumsum(axis=1) < rng.random((rows, 1))).sum(axis=1)
    means, own = LEVELS + contexts @ SLOPES, (np.arange(rows), arms)
    log = {
        "arm": arms,
        "reward": 1.0 * (rng.random(rows) < means[own]),
        "probability": probabilities[own],
    }
    return log | {"context": contexts}, special.softmax(8 * means, axis=1), means


def test_one_row():
    row = {"arm": ["a"], "reward": [1], "probability": [0.5]}
    for target in ([0.975], {"a": 0.975, "b": 0.025}):
        result = evaluate(target, **row, arms=["a", "b"])
        assert result.ips[:3] == (pytest.approx(1.95), -np.inf, np.inf)
        assert (result.snips.value, result.ess) == (1, 1)
    assert "2.5% of the choices go to arms never logged" in repr(result)
    assert evaluate([0.975], **row).direct is None


def test_a_small_log_by_hand():
    log = {"arm": list("abab"), "reward": [1, 5, 0, 7], "probability": [0.5, 0.5, 0.25, 0.75]}
    result = evaluate({"a": 1}, log, arms=["b", "a"], predictions=[[9, 0.75]] * 4)
    values = [getattr(result, name).value for name in NAMES[1:]]
    assert values == pytest.approx([0.5, 1 / 3, 0.75, 0.75 + (0.5 - 3) / 4])
    assert (result.ess, result.mean_weight) == pytest.approx((36 / 20, 1.5))
    even = evaluate({"b": 1}, log | {"probability": [0.5] * 4})
    assert (even.replay.value, even.replayed) == (6, 2)
    assert list(even.to_pandas().index) == list(NAMES)


@settings(max_examples=30)
@given(st.integers(0, 2**32), st.integers(3, 40))
def test_estimates_match_the_reference(seed, rows):
    log, target, _ = simulated(np.random.default_rng(seed), rows)
    result = evaluate(target, log)
    for name, value in reference.off_policy(target, *log.values()).items():
        assert getattr(result, name).value == pytest.approx(value, abs=1e-7)


@pytest.mark.parametrize("rows", [7, 9000])
@pytest.mark.parametrize("by_row", [False, True])
def test_a_log_without_contexts_is_evaluated_as_one_whose_context_never_varies(rows, by_row):
    log, table, _ = simulated(np.random.default_rng(0), rows)
    target = table if by_row else dict(enumerate(table[0]))
    del log["context"]
    bare, regressed = (evaluate(target, log, context=c, arms=3) for c in (None, np.ones(rows)))
    pd.testing.assert_frame_equal(bare.to_pandas(), regressed.to_pandas(), rtol=1e-7)


def test_standard_errors_are_those_of_the_terms():
    rng, rows = np.random.default_rng(0), 9000
    wanted, rewards = rng.integers(2, size=rows), 1e6 + rng.random(rows)
    result = evaluate(wanted, arm=[0] * rows, reward=rewards, probability=[0.25] * rows)
    kept, shares = rewards[wanted > 0], wanted / wanted.mean()
    assert (result.replayed, result.ess) == (len(kept), pytest.approx(len(kept)))
    assert result.replay.value == pytest.approx(kept.mean(), abs=1e-8)
    terms = kept, 4 * wanted * rewards, shares * (rewards - kept.mean())
    errors = [result.replay.se, result.ips.se, result.snips.se]
    assert errors == pytest.approx(list(map(stats.sem, terms)), rel=1e-9)


def test_rewards_that_never_vary_say_nothing_of_the_spread():
    log = {"arm": [0, 1, 0, 0], "reward": [0.1, 5, 0.1, 0.1], "probability": [0.3, 0.5, 0.7, 0.9]}
    assert evaluate({0: 1}, log).snips[:3] == (pytest.approx(0.1), -np.inf, np.inf)
    nothing = evaluate([0.0] * 4, log)
    assert np.isnan([nothing.snips.value, nothing.replay.value]).all()
    assert (nothing.ess, nothing.ips.value) == (0, 0)


def test_intervals_cover_the_truth_95_times_in_100():
    rng = np.random.default_rng(0)
    _, target, means = simulated(rng, 2_000_000)
    truth, covered = (target * means).sum(axis=1).mean(), []
    for seed in range(1000):
        log, target, _ = simulated(rng, 1000)
        result = evaluate(target, log, seed=seed)
        covered.append([getattr(result, n).low < truth < getattr(result, n).high for n in NAMES])
    assert np.mean(covered, axis=0) == pytest.approx([0.95] * 5, abs=0.022)


def test_every_form_of_target_and_log_agrees():
    log, _, _ = simulated(np.random.default_rng(0), 200)
    bandit = Bandit(3, td.bandits.LinEpsilonGreedy(0.3), features=["x", "y"]).warm_start(log)
    table = pd.DataFrame(bandit.probabilities(log["context"]))
    frame = pd.DataFrame({k: log[k] for k in ("arm", "reward", "probability")})
    frame["y"], frame["x"] = log["context"].T[::-1]
    expected = evaluate(table.to_numpy(), **log).to_pandas()
    for result in (
        evaluate(bandit, frame),
        evaluate(bandit.probabilities, log),
        evaluate(table[[2, 0, 1]], frame.to_dict("records"), context=["x", "y"]),
    ):
        pd.testing.assert_frame_equal(result.to_pandas(), expected)


def test_a_policy_is_held_to_the_arms_that_were_on_offer():
    logger = Bandit(["a", "b", "c"], td.EpsilonGreedy(1), seed=0)
    records = logger.decide(among=["a", "b"], n=50) + logger.decide(n=50)
    log = [record | {"reward": float(record["arm"] == "a")} for record in records]
    for target in ("uniform", logger):
        result = evaluate(target, log)
        assert (result.ess, result.mean_weight) == pytest.approx((100, 1))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        *(
            ({"probability": [1, p]}, r"row 1: probability must be in \(0, 1\]")
            for p in (0, -1, 1.01, np.nan)
        ),
        ({"reward": [np.inf, 1]}, "row 0: reward must be finite"),
        ({"reward": [1]}, "each of 2 rows"),
        ({"reward": "click"}, "has no column 'click'"),
        ({"arm": ["a", "a "]}, "look like one"),
        ({"arm": ["red", "RED"]}, "look like one"),
        ({"arm": []}, "no rows"),
        ({"arms": ["a"]}, "unknown arm 'b'"),
        ({"target": {"a": 0.5}}, "sum of the target's probabilities must be 1"),
        ({"target": {"A": 1}}, "look like one"),
        ({"target": [0.5, 2]}, r"row 1: the target's probability must be in \[0, 1\]"),
        ({"target": np.eye(2)}, "unknown arm 'a'"),
        ({"predictions": np.eye(2)}, "give arms="),
        ({"context": [[1], [np.nan]]}, "row 1: context must be finite"),
        ({"level": 95}, "level must be in"),
    ],
)
def test_bad_input(change, message):
    good = {"target": "uniform", "arm": ["a", "b"], "reward": [1, 0], "probability": [0.5, 0.5]}
    with pytest.raises(ValueError, match=message):
        evaluate(**good | change)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('b,0,"0,5"', "row 1: probability must be a number, not '0,5'"),
        (",1,0.5", "row 1 has no arm"),
        (",,\nb,1,2", r"row 2: probability must be in \(0, 1\]"),
    ],
)
def test_a_spreadsheets_faults_are_named(line, message):
    with pytest.raises(ValueError, match=message):
        evaluate("uniform", pd.read_csv(io.StringIO(f"arm,reward,probability\na,1,0.5\n{line}\n")))


@pytest.mark.skipif("TDZERO_OBD" not in os.environ, reason="TDZERO_OBD does not point at the data")
@pytest.mark.parametrize(
    ("campaign", "arms", "ips", "snips"),
    [("all", 80, 0.00235964, 0.00233371), ("men", 34, 0.00300863, 0.00318942)],
)
def test_the_open_bandit_dataset(campaign, arms, ips, snips):
    """ZOZO's Open Bandit Dataset: the folder obp/dataset/obd in the wheel of obp 0.4.1."""
    log = pd.read_csv(Path(os.environ["TDZERO_OBD"], "bts", campaign, f"{campaign}.csv"))
    columns = {"arm": "item_id", "reward": "click", "probability": "propensity_score"}
    result = evaluate("uniform", log, arms=arms, **columns)
    assert (result.ips.value, result.snips.value) == pytest.approx((ips, snips), abs=5e-9)


def test_an_arm_that_the_log_never_mentions_must_be_listed():
    log = {"arm": ["red", "blue"] * 2, "reward": [1, 0, 1, 0], "probability": [0.5] * 4}
    for target in ({"red.": 0.5, "blue": 0.5}, lambda context: "red."):
        with pytest.raises(ValueError, match=r"the arm 'red\.'.*arms="):
            evaluate(target, log | {"context": [[0.0]] * 4})
    target, arms = {"red": 0.5, "pink": 0.5}, ["red", "blue", "pink"]
    assert evaluate(target, log, arms=arms).ips.value == 0.5
    assert evaluate(target, log | {"among": [arms] * 4}).ips.value == 0.5


CLICKS = {"arm": ["a", "b"] * 20, "reward": [1, 0, 0, 0] * 10}


def test_one_probability_may_serve_every_row():
    each = evaluate({"a": 1}, CLICKS, probability=[0.5] * 40)
    assert evaluate({"a": 1}, CLICKS, probability=0.5) == each
    assert evaluate({"a": 1}, CLICKS | {"probability": 0.5}) == each


def test_without_probabilities_only_the_model_speaks():
    for result in (evaluate({"a": 1}, CLICKS), evaluate({"a": 1}, **CLICKS, probability=None)):
        assert list(result.to_pandas().index) == ["direct"]
        assert result.direct.value == pytest.approx(0.5)
        assert result.direct.low < 0.3 < 0.7 < result.direct.high
    with pytest.raises(ValueError, match="probability='propensity'"):
        evaluate({"a": 1}, CLICKS | {"propensity": [0.5] * 40})


def test_what_is_given_beside_a_frame_is_matched_by_its_index():
    log, table, means = simulated(np.random.default_rng(0), 50)
    frame = pd.DataFrame({name: log[name] for name in ("arm", "probability")}, index=range(5, 55))

    def shuffled(array):
        kind = pd.Series if array.ndim == 1 else pd.DataFrame
        return kind(array, index=frame.index).sample(frac=1, random_state=array.size)

    given = {name: shuffled(log[name]) for name in ("reward", "context")}
    assert evaluate(shuffled(table), frame, **given) == evaluate(table, log)
    modelled = evaluate(table, frame, **given, predictions=shuffled(means))
    assert modelled == evaluate(table, log, predictions=means)


def test_a_series_by_arm_is_a_policy():
    shares = pd.Series(["a", "a", "a", "b"]).value_counts(normalize=True)
    assert evaluate(shares, pd.DataFrame(CLICKS), probability=0.5).ips.value == 0.375


@pytest.mark.parametrize(("library", "kind"), [("polars", "DataFrame"), ("pyarrow", "table")])
def test_other_data_frames(library, kind):
    frame = getattr(pytest.importorskip(library, exc_type=ImportError), kind)
    target = frame({"b": [0.25] * 40, "a": [0.75] * 40})
    assert evaluate(target, frame(CLICKS), probability=0.5).ips.value == 0.375


def test_categorical_and_sparse_contexts():
    log = {"arm": [0, 1, 0, 1] * 50, "reward": [1, 0, 0, 1] * 50, "device": list("aabb") * 50}
    log["probability"], flags = 0.5, np.tile(np.repeat(np.eye(2), 2, axis=0), (50, 1))
    named = evaluate(lambda x: "ab".index(x["device"]), log, context=["device"])
    assert named.direct.value == pytest.approx(1, abs=0.01)
    assert evaluate(np.argmax, log, context=sparse.csr_array(flags)) == named


@pytest.mark.parametrize("form", [np.array, list, lambda rows: np.array(rows, np.int8)])
def test_offers_may_be_masks(form):
    log = {"arm": ["b", "a", "c", "b"] * 5, "reward": range(20), "probability": 0.5}
    listed = evaluate("uniform", log, among=[["a", "b"], ["a", "b"], ["b", "c"], ["b", "c"]] * 5)
    masks = form(([[True, True, False]] * 2 + [[False, True, True]] * 2) * 5)
    assert evaluate("uniform", log, among=masks, arms=["a", "b", "c"]) == listed
    assert (listed.ips.value, listed.ess) == pytest.approx((9.5, 20))
    with pytest.raises(ValueError, match="arms="):
        evaluate("uniform", log, among=masks)
    with pytest.raises(ValueError, match="row 0 takes 'b', which its among does not list"):
        evaluate("uniform", log, among=masks, arms=["a", "c", "b"])


def log_with_best_arm(arms):
    best, pulled = np.random.default_rng(0).choice(arms, (2, 300))
    return {"arm": pulled, "reward": pulled == best, "probability": 1 / len(arms), "best": best}


@pytest.mark.parametrize("arms", [[0, 1], [0.0, 1.0], [0, 1, 2], ["a", "b"]])
def test_a_target_may_give_the_arm_of_each_row(arms):
    log = log_with_best_arm(arms)
    assert evaluate("best", log).snips.value == pytest.approx(1)
    if arms != [0, 1]:
        assert evaluate(log["best"], log).snips.value == pytest.approx(1)
        assert evaluate(log["best"] == log["arm"], log).snips.value == pytest.approx(1)


def test_zeros_and_ones_that_could_be_arms_or_probabilities_are_refused():
    log, of_floats = log_with_best_arm([0, 1]), log_with_best_arm([0.0, 1.0])
    for target, own in (log["best"], log), (log["best"] > 0, log), (of_floats["best"], of_floats):
        with pytest.raises(ValueError, match="could be the arm of each row"):
            evaluate(target, own)
    assert evaluate(1.0 * (log["best"] == log["arm"]), log).snips.value == pytest.approx(1)
