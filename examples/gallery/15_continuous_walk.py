"""The continuous walk

Five RBFs carry the values. The only reward is 1, and no run's values pass it.
"""

import matplotlib.pyplot as plt
import numpy as np

import tdzero as td

rbf = td.RBF(np.linspace(0, 1, 5), sigma=0.025**0.5)
agent = td.QLearning(0.02, 0.9, td.EpsilonGreedy(0.4), features=rbf, scale_alpha=False)
result = td.train(agent, td.envs.ContinuousWalk(), episodes=100, runs=1000, seed=0)
largest = [run.q(np.linspace(0, 1, 101)).max() for run in result]

_, (left, middle, right) = plt.subplots(1, 3, figsize=(10, 3), layout="constrained")
rbf.plot(ax=left)
result[0].q.plot(ax=middle)
right.hist(largest, bins=30)
right.set(xlabel="largest value", ylabel="runs")
print(f"Largest value, on average: {np.mean(largest):.4f}")
plt.show()
