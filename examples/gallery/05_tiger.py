"""The tiger

A state is a belief about where the tiger is. Listen until one door leads by two hearings.
"""

import matplotlib.pyplot as plt

import tdzero as td

tiger = td.envs.Tiger()
solution = td.solve(tiger, gamma=0.95)
_, ax = plt.subplots(figsize=(6, 3.4), layout="constrained")
ax.plot(*zip(*sorted((b[0], solution.value(b)) for b in tiger.states), strict=True), color="0.8")
for action in tiger.actions:
    beliefs = [belief for belief in tiger.states if solution.policy(belief) == action]
    ax.plot([left for left, _ in beliefs], [solution.value(b) for b in beliefs], "o", label=action)
ax.set(xlabel="belief that the tiger is on the left", ylabel="value")
ax.legend(title="best action")
print(f"Value of the even belief: {solution.start_value:.6f}")
plt.show()
