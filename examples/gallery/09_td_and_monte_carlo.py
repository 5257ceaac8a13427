"""TD and Monte Carlo on the random walk

TD(0) nears the true values, 1/6 to 5/6, sooner than Monte Carlo does.
"""

import matplotlib.pyplot as plt
import numpy as np

import tdzero as td

walk, truth = td.envs.RandomWalk(), np.arange(1, 6) / 6
episodes = [1, *range(5, 101, 5)]
agents = {
    "TD(0), α 0.1": td.TD(0.1, gamma=1, init=0.5),
    "Monte Carlo, α 0.03": td.MonteCarloPrediction(0.03, first_visit=False, gamma=1, init=0.5),
}
_, ax = plt.subplots(figsize=(6, 3.4), layout="constrained")
for name, agent in agents.items():
    result = td.train(agent, walk, episodes=100, runs=2000, seed=0, snapshots=episodes)
    values = np.array([[v.values[1:-1] for v in run.snapshots.values()] for run in result])
    errors = np.sqrt(np.mean((values - truth) ** 2, axis=-1))
    td.plots.mean_curve(episodes, errors, ax=ax, label=name)
    print(f"Error after 100 episodes, {name}: {errors[:, -1].mean():.4f}")
ax.set(xlabel="episodes", ylabel="RMS error")
plt.show()
