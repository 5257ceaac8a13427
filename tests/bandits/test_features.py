"""Arms' features, categorical and sparse contexts, forgetting regressions, and masks."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import tdzero as td
from reference import bandit_rules as reference
from tdzero import bandits
from tdzero.bandits import Bandit, LinUCB

FORGETFUL = [bandits.Discounted(LinUCB(), 0.95), bandits.SlidingWindow(LinUCB(), 17)]


def listed(by_arm):
    return np.array(list(by_arm.values()))


def reloaded(bandit):
    return Bandit.from_json(bandit.to_json(), resume=True)


@pytest.mark.parametrize("batch", [1, 200])
@pytest.mark.parametrize("ridge", [2, None])
def test_arms_with_features_share_one_regression(batch, ridge):
    rng = np.random.default_rng(0)
    own, contexts = rng.normal(size=(4, 2)), rng.normal(size=(200, 3))
    arms, rewards = rng.integers(3, size=200), rng.normal(size=200)
    bandit = Bandit(3, LinUCB(ridge=ridge), features=3, arm_features=own[:3])
    for rows in np.split(np.arange(200), 200 // batch):
        bandit.update(arms[rows], rewards[rows], contexts[rows])
    bandit = reloaded(bandit)
    bandit.add_arm(3, features=own[3])

    def row(arm, context):
        return np.kron([1, *context], [1, *own[arm]])

    design = np.array(list(map(row, arms, contexts)))
    penalty = ridge or reference.default_ridge(design)
    weights = reference.ridge([0] * 200, rewards, design, 1, penalty)[0][0]
    expected = [row(arm, contexts[0]) @ weights for arm in range(4)]
    assert listed(bandit.values(contexts[0])) == pytest.approx(expected)
    assert listed(bandit.weights()) @ [1, *contexts[0]] == pytest.approx(expected)
    assert bandit.features == ("constant", 0, 1, 2)


def test_a_new_arm_starts_informed_and_a_merge_brings_its_features():
    news = Bandit(["a", "b"], LinUCB(), arm_features={"b": [0, 1], "a": [1, 0]}, seed=0)
    other = Bandit(["c", "b"], LinUCB(), arm_features=pd.DataFrame([[0, 1]] * 2, ["b", "c"]))
    news.update(["a"] * 50, [0] * 50)
    other.update(["b"] * 50, [1] * 50)
    news.merge(other)
    assert news.values() == pytest.approx({"a": 0, "b": 1, "c": 1}, abs=0.02)
    news.remove_arm("b")
    assert news.choose() == "c"
    news.add_arm("b", features=[1, 0])
    assert news.values()["b"] == news.values()["a"]


def test_an_arm_with_a_feature_never_seen_gets_tried():
    news = Bandit(1, LinUCB(), arm_features=[[1, 0]], seed=0)
    news.update([0] * 1000, [0, 1] * 500)
    news.add_arm(1, features=[1, 1e-6])
    assert news.choose() == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda b: b.add_arm("c"), "needs features="),
        (lambda b: b.add_arm("c", features=[1]), "must have 2 features"),
        (lambda b: b.add_arm("c", features=[1, 1e60]), "within ±1e50"),
        (lambda b: b.add_arm("a", features=[5, 5]), "already on offer"),
        (lambda b: b.merge(Bandit(["z"], LinUCB(), arm_features=[[1]])), "features differ"),
        (lambda b: Bandit(2).add_arm("c", features=[1]), "have no features"),
        (lambda b: Bandit(2, arm_features=np.eye(2)), "need a linear rule"),
        (lambda b: Bandit(2, LinUCB(), arm_features={0: [1]}), "lacks the arm 1"),
        (lambda b: Bandit(3, LinUCB(), arm_features=np.eye(2)), "each of the 3 arms"),
    ],
)
def test_bad_features_of_arms_are_named_and_change_nothing(call, message):
    bandit = Bandit(["a", "b"], LinUCB(), arm_features=np.eye(2))
    before = bandit.to_json()
    with pytest.raises((TypeError, ValueError), match=message):
        call(bandit)
    assert bandit.to_json() == before


@pytest.mark.parametrize(
    ("rule", "memory"), [(FORGETFUL[0], {"gamma": 0.95}), (FORGETFUL[1], {"size": 17})]
)
def test_a_linear_rule_that_forgets_is_a_weighted_regression(rule, memory):
    record = bandits.simulate(
        rule, bandits.Linear(2, 3), steps=60, runs=2, seed=0, record=True
    ).record
    arms, rewards, contexts = record.arms[1], record.rewards[1], record.contexts[1]
    live = Bandit(2, rule, features=3)
    for step in range(1, 61):
        live.update(arms[step - 1], rewards[step - 1], contexts[step - 1])
        live = reloaded(live) if step % 7 == 0 else live
        roots, seen = np.sqrt(reference.age_weights(step, **memory)), contexts[:step]
        rows = arms[:step], rewards[:step] * roots, seen * roots[:, None]
        weights = reference.ridge(*rows, 2, reference.default_ridge(seen))[0]
        np.testing.assert_allclose(listed(live.weights()), weights, atol=1e-10)
    np.testing.assert_allclose(record.values[1], weights @ contexts[-1], atol=1e-10)


def visits(rows=90):
    rng = np.random.default_rng(0)
    devices = np.r_[["phone"] * 25, rng.choice(["phone", "tv", "desk"], rows - 25)]
    columns = {"device": devices, "age": rng.random(rows), "arm": rng.integers(2, size=rows)}
    return pd.DataFrame(columns | {"reward": rng.normal(size=rows)})


@pytest.mark.parametrize("rule", [LinUCB(), LinUCB(ridge=3), *FORGETFUL], ids=repr)
@pytest.mark.parametrize("own", [None, [[1.0], [-2.0]]])
def test_categories_that_turn_up_one_by_one_act_as_their_indicators(rule, own):
    log = visits()
    live = Bandit(2, rule, features=["device", "age"], arm_features=own)
    for visit in log.to_dict("records"):
        live.update(visit["arm"], visit["reward"], visit)
    table = pd.get_dummies(log[["device", "age"]]).to_numpy(float)
    encoded = Bandit(2, rule, features=4, arm_features=own)
    encoded.update(log.arm, log.reward, table)
    for ours, theirs in zip(reloaded(live).values(log), encoded.values(table), strict=True):
        assert ours == pytest.approx(theirs)


@pytest.mark.parametrize("own", [None, [[1.0], [-2.0]]])
def test_copies_that_met_categories_in_another_order_merge(own):
    log = visits()
    one, other, whole = (
        Bandit(2, LinUCB(), features=["device", "age"], arm_features=own).warm_start(part)
        for part in (log[:25], log[25:].sort_values("device"), log)
    )
    one.merge(other)
    for ours, theirs in zip(one.values(log), whole.values(log), strict=True):
        assert ours == pytest.approx(theirs)


def test_a_category_is_kept_in_records_and_learned_only_with_a_reward():
    bandit = Bandit(1, LinUCB(ridge=1), features=["device"])
    record = bandit.decide({"device": "tv"})
    assert record["context"] == {"device": "tv"}
    with pytest.raises(ValueError, match="row 1: reward"):
        bandit.update([record] * 2, [1, np.nan])
    assert bandit.features == ("device",)
    bandit.update(record, 6)
    assert (bandit.features, bandit.weights()[0].tolist()) == ((("device", "tv"),), [3])
    assert bandit.values([{"device": "tv"}, {"device": "car"}]) == [{0: 3}, {0: 0}]
    with pytest.raises(ValueError, match="give contexts by name"):
        bandit.choose([[1.0]])
    bandit.update(0, 0, ["car"])
    with pytest.raises(ValueError, match="give contexts by name"):
        bandit.choose([1.0, 0.0])


def test_a_feature_that_held_numbers_takes_no_text():
    bandit = Bandit(1, LinUCB(), features=["age"])
    bandit.update(0, 1, {"age": 30})
    for call in (bandit.choose, lambda context: bandit.update(0, 1, context)):
        with pytest.raises((TypeError, ValueError), match="'age' must be a number"):
            call({"age": "unknown"})


def test_an_arm_that_always_pays_leads_one_untried_in_that_context_for_a_while_only():
    bandit = Bandit(2, LinUCB(), features=2, window=0)
    for leaders in ([0, 1], [1, 0]):
        bandit.update([0, 1] * 20, [1] * 40, np.tile(np.eye(2), (20, 1)))
        assert bandit.choose(sparse.eye(2, format="csr")) == leaders


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.coo_array, sparse.csc_array])
def test_sparse_contexts_act_as_dense_ones(form):
    rng = np.random.default_rng(0)
    table = (rng.normal(size=(100, 6)) * (rng.random((100, 6)) < 0.3)).astype(np.float32)
    arms, rewards, found = rng.integers(2, size=100), rng.normal(size=100), []
    for convert in (form, np.array):
        bandit = Bandit(2, LinUCB(), features=6, seed=0)
        bandit.update(arms, rewards, convert(table))
        bandit.update(0, 1, convert(table[:1]))
        records = bandit.decide(convert(table[:9]))
        found.append([(record["arm"], record["context"]) for record in records])
        found[-1].append(listed(bandit.weights()).tolist())
    assert found[0] == found[1]
    table[7, 2] = np.inf
    with pytest.raises(ValueError, match=r"row 7: .* feature 2 is inf"):
        bandit.choose(form(table))


@pytest.mark.parametrize(
    "mask",
    [
        [0, 0, 1],
        [False, False, True],
        np.int8([0, 0, 1]),
        np.array([0.0, 0, 1]),
        pd.Series([True, False, False], [2, 1, 0]),
        {0: False, 2: True},
    ],
)
def test_among_may_be_a_mask(mask):
    bandit = Bandit(3, td.EpsilonGreedy(1))
    assert bandit.decide(among=mask)["among"] == [2]
    assert bandit.probabilities(among=mask) == {2: 1}


def test_a_mask_is_over_the_arms_on_offer_and_labels_stay_labels():
    bandit = Bandit(3)
    bandit.remove_arm(0)
    assert list(bandit.values(among=np.int8([0, 1]))) == [2]
    assert list(bandit.values(among=[0, 1])) == [1]
    with pytest.raises(ValueError, match="each of the 2 arms"):
        bandit.choose(among=[True, False, True])
    with pytest.raises(ValueError, match="could be a mask"):
        Bandit(2).choose(among=[1, 1])


TOPICS = pd.DataFrame({"sport": [1, 0, 1], "politics": [0, 1, 0]}, list("xyz"))
REORDERED = {"politics": 0, "sport": 1}


@pytest.mark.parametrize("new", [REORDERED, pd.Series(REORDERED), pd.DataFrame([REORDERED])])
@pytest.mark.parametrize("own", [TOPICS, dict(TOPICS.T) | {"z": pd.Series(REORDERED)}])
def test_the_features_of_arms_are_matched_by_name(own, new):
    news = Bandit(list("xyz"), LinUCB(), arm_features=own)
    news.update(["x", "y"] * 50, [1, 0] * 50)
    news = Bandit.from_json(news.to_json(), resume=True)
    news.add_arm("new", features=new)
    values = news.values()
    assert values["new"] == values["z"] == values["x"] > 0.9


def test_features_of_arms_that_do_not_match_by_name_are_refused():
    news = Bandit(list("xyz"), LinUCB(), arm_features=TOPICS)
    with pytest.raises(ValueError, match="lacks the feature 'politics'"):
        news.add_arm("new", features={"sport": 1})
    with pytest.raises(ValueError, match="unknown feature 'art'"):
        news.add_arm("new", features=REORDERED | {"art": 1})
    with pytest.raises(ValueError, match=r"cannot merge.*politics"):
        news.merge(Bandit(["new"], LinUCB(), arm_features={"new": REORDERED}))
    with pytest.raises(TypeError, match="have no names"):
        Bandit(2, LinUCB(), arm_features=np.eye(2)).add_arm(2, features=REORDERED)
    with pytest.raises(ValueError, match=r"'topic'.*get_dummies"):
        Bandit(list("xyz"), LinUCB(), arm_features=TOPICS.assign(topic=list("sps")))
