"""Baird's example

Off the policy and with features, TD's weights grow without end. TDC's do not.
"""

import matplotlib.pyplot as plt
import numpy as np

import tdzero as td

moves = np.zeros((7, 2, 7))
moves[:, 0, :6], moves[:, 1, 6] = 1 / 6, 1
star = td.MDP(moves, np.zeros((7, 2)))
shared = {
    "features": td.Lookup(np.c_[np.diag([2] * 6 + [1]), [1] * 6 + [2]]),
    "init": [1, 1, 1, 1, 1, 1, 10, 1],
    "policy": [[0, 1]] * 7,
    "behavior": [[6 / 7, 1 / 7]] * 7,
    "scale_alpha": False,
}
agents = {"TD": td.TD(0.01, **shared), "TDC": td.TDC(0.005, beta=0.05, **shared)}
steps = range(50, 1001, 50)
_, panels = plt.subplots(1, 2, figsize=(9, 3.4), layout="constrained")
for ax, (name, agent) in zip(panels, agents.items(), strict=True):
    result = td.train(agent, star, steps=1000, runs=1000, seed=0, snapshots=steps)
    weights = np.mean([[v.weights for v in run.snapshots.values()] for run in result], axis=0)
    ax.plot(steps, weights, label=[f"w{i}" for i in range(1, 9)])
    ax.set(title=name, xlabel="steps", ylabel="mean weight")
    print(f"Last weight, {name}: {weights[-1, 7]:.1f}")
panels[0].legend(ncols=2)
plt.show()
