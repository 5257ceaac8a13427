"""The 10-armed testbed

Six ways to explore, each over 20,000 runs.
"""

import matplotlib.pyplot as plt

import tdzero as td

rules = {
    "greedy": (td.Greedy(), {}),
    "ε 0.01": (td.EpsilonGreedy(0.01), {}),
    "ε 0.1": (td.EpsilonGreedy(0.1), {}),
    "UCB": (td.UCB(c=2), {}),
    "greedy from 5": (td.Greedy(), {"init": 5, "alpha": 0.1}),
    "gradient": (td.bandits.Gradient(0.1), {}),
}
testbed = td.bandits.Testbed(arms=10)
_, (left, right) = plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
for name, (rule, estimates) in rules.items():
    curves = td.bandits.simulate(rule, testbed, steps=1000, runs=20_000, seed=0, **estimates)
    curves.plot("reward", ax=left, label=name)
    curves.plot("optimal", ax=right)
    print(f"Mean reward, {name}: {curves.reward.mean():.3f}")
plt.show()
