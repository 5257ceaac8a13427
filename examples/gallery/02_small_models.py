"""Four small models

Optimal action values. A blank cell is an action that the state does not allow.
"""

import matplotlib.pyplot as plt
import numpy as np

import tdzero as td

wait, cut = [[0.1, 0.9, 0], [0.1, 0, 0.9], [0.1, 0, 0.9]], [[1, 0, 0]] * 3
forest = td.MDP.per_action(np.array([wait, cut]), [[0, 0], [0, 1], [4, 2]], actions=["wait", "cut"])
solutions = {
    "Student": td.solve(td.envs.Student(), gamma=1),
    "Forest": td.solve(forest, gamma=0.9),
    "RiverSwim": td.solve(td.envs.RiverSwim(), gamma=0.95),
    "Random walk": td.solve(td.envs.RandomWalk(), gamma=0.95),
}
_, panels = plt.subplots(1, 4, figsize=(10, 3.2), width_ratios=[5, 2, 2, 2], layout="constrained")
for ax, (name, solution) in zip(panels, solutions.items(), strict=True):
    solution.q.plot(ax=ax, colorbar=False).set_title(name)
    print(f"{name}, value of the first state: {solution.v[0]:.6f}")
plt.show()
