"""The Dyna maze

Replaying a learned model between steps finds the way in three episodes.
"""

import matplotlib.pyplot as plt

import tdzero as td

maze = td.envs.Maze(
    """
    .......#G
    ..#....#.
    S.#....#.
    ..#......
    .....#...
    .........
    """
)
_, (left, right) = plt.subplots(1, 2, figsize=(11, 4), layout="constrained")
for steps in (0, 5, 50):
    agent = td.DynaQ(alpha=0.1, gamma=0.95, planning_steps=steps)
    result = td.train(agent, maze, episodes=50, runs=500, seed=0)
    result.plot("lengths", ax=left, label=f"{steps} planning steps")
    print(f"Steps in episode 3, planning {steps}: {result.lengths[:, 2].mean():.1f}")
td.plots.maze(maze, result[0], ax=right, colorbar=False)
plt.show()
