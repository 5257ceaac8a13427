"""Several steps, and traces

The error over the first 10 episodes of a 19-state walk. Looking some way ahead does best.
"""

import matplotlib.pyplot as plt
import numpy as np

import tdzero as td

walk, truth = td.envs.RandomWalk(19, left_reward=-1), np.arange(-9, 10) / 10
agents = {
    "1-step TD": lambda alpha: td.TD(alpha, gamma=1),
    "4-step TD": lambda alpha: td.NStepTD(alpha, n=4, gamma=1),
    "TD(0.8)": lambda alpha: td.TDLambda(alpha, lam=0.8, gamma=1),
    "true online TD(0.8)": lambda alpha: td.TrueOnlineTD(alpha, lam=0.8, gamma=1),
}


def errors(agent):
    result = td.train(agent, walk, episodes=10, runs=500, seed=0, snapshots=range(1, 11))
    values = np.array([[v.values[1:-1] for v in run.snapshots.values()] for run in result])
    return np.sqrt(np.mean((values - truth) ** 2, axis=-1)).mean(axis=1)


alphas = np.arange(1, 9) / 10
_, ax = plt.subplots(figsize=(6, 3.8), layout="constrained")
for name, agent in agents.items():
    by_run = np.transpose([errors(agent(alpha)) for alpha in alphas])
    td.plots.mean_curve(alphas, by_run, ax=ax, label=name)
    print(f"Least error, {name}: {by_run.mean(axis=0).min():.4f}")
ax.set(xlabel="α", ylabel="RMS error", ylim=(0.24, 0.55))
plt.show()
