"""Two gridworlds

The exact values of walking at random, and of walking as well as possible.
"""

import matplotlib.pyplot as plt

import tdzero as td

_, panels = plt.subplots(2, 2, figsize=(8, 6.5), layout="constrained")
worlds = [("5×5", td.envs.Gridworld(), 0.9), ("4×4", td.envs.SmallGridworld(), 1)]
for (name, grid, gamma), (left, right) in zip(worlds, panels, strict=True):
    uniform, best = td.evaluate(grid, "uniform", gamma=gamma), td.solve(grid, gamma=gamma)
    uniform.plot(ax=left, colorbar=False).set_title(f"{name}, uniform policy")
    best.plot(ax=right, colorbar=False).set_title(f"{name}, an optimal policy")
    print(f"{name}, uniform value of (0, 1): {uniform.value((0, 1)):.6f}")
plt.show()
