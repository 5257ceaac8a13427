"""From a log, to a judged policy, to a live bandit that survives a restart."""

import tempfile
from pathlib import Path

import numpy as np

import tdzero as td
from tdzero.bandits import Bandit

# A made-up shop: the chance of a click depends on the banner, and on how cold the day is.
CLICKS = {"sandals": (0.30, -0.25), "boots": (0.05, 0.30), "socks": (0.15, 0.0)}
FEATURES = ["one", "cold"]
rng = np.random.default_rng(0)


def serve(bandit, visitors, learn=True):
    """Show each visitor a banner, and return the records with their rewards."""
    log = []
    for cold in rng.random(visitors):
        record = bandit.decide({"one": 1, "cold": cold})
        base, slope = CLICKS[record["arm"]]
        log.append(record | {"reward": int(rng.random() < base + slope * cold)})
        if learn:
            bandit.update(record, log[-1]["reward"])
    return log


def click_rate(log):
    return np.mean([record["reward"] for record in log])


# 1. So far the shop has shown banners at random.
at_random = Bandit(list(CLICKS), td.EpsilonGreedy(1), features=FEATURES, seed=1)
log = serve(at_random, 10_000, learn=False)
print(f"The log's click rate is {click_rate(log):.3f}\n")

# 2. Train a candidate on one half of the log, and judge it on the other.
rule = td.bandits.LinEpsilonGreedy(0.05)
bandit = Bandit(list(CLICKS), rule, features=FEATURES, seed=2).warm_start(log[:5000])
verdict = td.bandits.evaluate(bandit, log[5000:])
print(verdict, end="\n\n")
assert verdict.doubly_robust.low > click_rate(log)

# 3. Go live, save, and restart.
served = serve(bandit.warm_start(log[5000:]), 2500)
with tempfile.TemporaryDirectory() as folder:
    path = Path(folder, "bandit.json")
    path.write_text(bandit.to_json())
    restarted = Bandit.from_json(path.read_text(), resume=True)
days = [{"one": 1, "cold": cold} for cold in rng.random(100)]
assert restarted.choose(days) == bandit.choose(days)

served += serve(restarted, 2500)
print(f"The live click rate is {click_rate(served):.3f}\n{restarted.summary()}")
