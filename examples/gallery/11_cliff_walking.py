"""Cliff walking

Q-learning learns the shortest path, and falls off it while exploring. SARSA keeps its distance.
"""

import matplotlib.pyplot as plt

import tdzero as td

cliff = td.envs.CliffWalking()
agents = {"Q-learning": td.QLearning, "SARSA": td.Sarsa, "Expected SARSA": td.ExpectedSarsa}
layout = [["returns", "Q-learning"], ["returns", "SARSA"]]
_, panels = plt.subplot_mosaic(layout, figsize=(11, 4.6), width_ratios=[2, 3], layout="constrained")
for name, kind in agents.items():
    result = td.train(kind(alpha=0.5, gamma=1), cliff, episodes=500, runs=1000, seed=0)
    result.plot(ax=panels["returns"], label=name).set_ylim(-100, 0)
    if name in panels:
        td.plots.maze(cliff, result[0], ax=panels[name], colorbar=False).set_title(name)
    print(f"Return in the last 100 episodes, {name}: {result.returns[:, 400:].mean():.2f}")
plt.show()
