"""The gambler

The chance of reaching 100 on a coin that wins 40% of the time. Many stakes tie for best.
"""

import matplotlib.pyplot as plt
import numpy as np

import tdzero as td

solution = td.solve(td.envs.Gambler(), gamma=1)
_, (left, right) = plt.subplots(1, 2, figsize=(9, 3.4), layout="constrained")
left.plot(range(1, 100), solution.v[1:100])
left.set(xlabel="capital", ylabel="chance of reaching 100")

best = (solution.q.values > solution.v[:, None] - 1e-9) & solution.mdp.allowed
capital, column = np.nonzero(best)
right.plot(capital, np.array(solution.mdp.actions)[column], ".")
right.set(xlabel="capital", ylabel="best stakes")
print(f"Chance from 75: {solution.value(75):.6f}")
plt.show()
