"""Regret on nine coins

Both rules' regret grows like the logarithm of the pulls, but Thompson sampling's is far lower.
"""

import matplotlib.pyplot as plt
import numpy as np

import tdzero as td

coins = td.bandits.Bernoulli(np.arange(1, 10) / 10)
_, ax = plt.subplots(figsize=(6, 3.4), layout="constrained")
for name, rule in {"UCB": td.UCB(c=2**0.5), "Thompson": td.bandits.Thompson()}.items():
    curves = td.bandits.simulate(rule, coins, steps=10_000, runs=2000, seed=0)
    curves.plot("regret", ax=ax, label=name)
    print(f"Regret, {name}: {curves.regret[-1]:.1f}")
plt.show()
