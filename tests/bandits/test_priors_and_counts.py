"""What a bandit is told beforehand, or in totals."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import tdzero as td
from tdzero import bandits
from tdzero.bandits import Bandit, Thompson


@pytest.mark.parametrize("prior", [(1, 49), (0.5, 0.5), (0.02, 3)])
def test_a_beta_prior_gives_its_posterior(prior):
    bandit = Bandit(2, Thompson(prior=prior), samples=40_000, seed=0)
    bandit.update([0] * 30, [1] + [0] * 29)
    bandit = Bandit.from_json(bandit.to_json(), resume=True)
    seen, fresh = stats.beta(prior[0] + 1, prior[1] + 29), stats.beta(*prior)
    assert bandit.values() == pytest.approx({0: seen.mean(), 1: fresh.mean()})
    wins = fresh.cdf(seen.ppf(np.arange(0.5, 1000) / 1000)).mean()
    assert bandit.probabilities()[0] == pytest.approx(wins, abs=0.01)


def test_a_normal_prior_gives_its_posterior():
    bandit = Bandit(2, Thompson(sigma=2, prior=(10, 1)), samples=40_000, seed=0)
    bandit.update([0] * 4, [12] * 4)
    assert bandit.values() == pytest.approx({0: 11, 1: 10})
    assert bandit.probabilities()[0] == pytest.approx(stats.norm.cdf(1.5**-0.5), abs=0.01)


def test_a_normal_prior_yields_to_many_rewards_of_unknown_spread():
    bandit = Bandit(2, Thompson("gaussian", prior=(10, 1)), samples=40_000, seed=0)
    bandit.update([0] * 2000, [10, 12] * 1000)
    assert bandit.values() == pytest.approx({0: 11, 1: 10}, abs=1e-3)
    assert bandit.probabilities()[0] == pytest.approx(stats.norm.cdf(1), abs=0.01)


def test_a_true_prior_lowers_the_regret():
    problem = bandits.Bernoulli(np.linspace(0.005, 0.04, 100))
    flat, informed = (
        bandits.simulate(rule, problem, steps=3000, runs=16, seed=0).regret[-1]
        for rule in (Thompson(), Thompson(prior=(2, 90)))
    )
    assert informed < 0.95 * flat


@pytest.mark.parametrize("rule", [Thompson(), td.UCB(), bandits.LinUCB()], ids=repr)
@pytest.mark.parametrize("clicks", [True, False])
def test_counts_teach_what_their_rewards_would(rule, clicks):
    rng = np.random.default_rng(0)
    log = pd.DataFrame({"arm": rng.integers(2, size=300), "x": rng.integers(9, size=300)})
    log["reward"] = rng.random(300) < 0.3 if clicks else rng.random(300)
    log.loc[0, "x"] = 20
    rows = log.groupby(["arm", "x"]).reward.agg(["size", "sum", "mean", "std"]).reset_index()
    counted, whole = (Bandit(2, rule, features=["x"], seed=0) for _ in range(2))
    totals = {"successes": rows["sum"]} if clicks else {"mean": rows["mean"], "std": rows["std"]}
    counted.update_counts(rows.arm, rows["size"], **totals, context=rows[["x"]])
    whole.warm_start(log)
    # Beta posteriors round each fraction at random.
    close = {"abs": 0.06} if rule == Thompson() and not clicks else {}
    assert counted.values([3]) == pytest.approx(whole.values([3]), **close)
    for ours, theirs in zip(counted.summary().values(), whole.summary().values(), strict=True):
        assert ours[: 4 if clicks else 2] == pytest.approx(theirs[: 4 if clicks else 2])


def test_counts_of_one_arm_settle_its_choices_and_merge():
    bandit = Bandit(["a"])
    other = bandit.copy()
    bandit.choose(n=5)
    bandit.update_counts("a", 10**12 - 2, 10**10 - 1)
    bandit.update_counts("a", 0, 0)
    other.merge(bandit)
    assert (bandit.pending, other.values()) == ({"a": 0}, {"a": pytest.approx(0.01, rel=1e-12)})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda b: b.update_counts([0, 1], [5, 5], [1, 6]), "row 1: successes"),
        (lambda b: b.update_counts(0, 2.5, 1), "pulls must be a whole number"),
        (lambda b: b.update_counts(0, 5, mean=0.5), "mean and std"),
        (lambda b: b.update_counts(0, 5, mean=3, std=1), r"reward must be in \[0, 1\]"),
        (lambda b: Bandit(1, bandits.EXP3()).update_counts(0, 5, 1), "order of the rewards"),
        (lambda b: Thompson(prior=(0, 1)), "Beta prior must be in"),
        (lambda b: Thompson(prior=0.02), "must be the pair"),
        (lambda b: Thompson("gaussian", prior=(0, -1)), "standard deviation must be in"),
    ],
)
def test_bad_counts_and_priors_are_named(call, message):
    bandit = Bandit(2, Thompson("beta"))
    with pytest.raises((TypeError, ValueError), match=message):
        call(bandit)
    assert bandit.pulls == 0


def test_a_prior_by_arm_is_pointed_to_counts():
    with pytest.raises(TypeError, match=r"every arm.*update_counts"):
        Thompson(prior={"a": (1, 9), "b": (2, 8)})
