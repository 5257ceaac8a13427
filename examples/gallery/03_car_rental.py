"""Car rental

How many cars to move overnight from the first lot to the second, and what each state is worth.
"""

import matplotlib.pyplot as plt

import tdzero as td

solution = td.solve(td.envs.CarRental(), gamma=0.9)
_, (left, right) = plt.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
solution.policy.plot(ax=left)
solution.plot(ax=right)
for ax in (left, right):
    ax.set(xlabel="cars in the second lot", ylabel="cars in the first lot")
    ax.invert_yaxis()
print(f"Value with no cars: {solution.value((0, 0)):.6f}")
plt.show()
