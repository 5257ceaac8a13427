"""Mountain Car

SARSA on tiles, and the values and policy that Q-learning reaches on a grid of RBFs.
"""

import matplotlib.pyplot as plt

import tdzero as td

figure = plt.figure(figsize=(12, 3.6), layout="constrained")
figure.get_layout_engine().set(wspace=0.1)
tiles = td.Tiles([-1.2, -0.07], [0.5, 0.07])
sarsa = td.Sarsa(alpha=0.5, gamma=1, policy=td.Greedy(), features=tiles)
result = td.train(sarsa, td.envs.MountainCar(time_limit=None), episodes=500, runs=100, seed=0)
result.plot("lengths", ax=figure.add_subplot(131)).set(yscale="log", title="SARSA on tiles")
print(f"Steps with tiles: {result.lengths[:, 400:].mean():.1f}")

car = td.envs.MountainCar()
rbf = td.RBF.grid(car.low, car.high, 16, sigma=0.05 * (car.high - car.low))
agent = td.QLearning(alpha=0.5, policy=td.Greedy(), features=rbf, scale_alpha=False)
result = td.train(agent, car, steps=200_000, seed=0)
names = {"xlabel": "position", "ylabel": "velocity", "title": "Q-learning on RBFs"}
td.plots.value_surface(result.q, ax=figure.add_subplot(132, projection="3d")).set(**names)
result.policy.plot(ax=figure.add_subplot(133)).set(**names)
print(f"Steps with RBFs: {td.rollout(car, result.policy, episodes=100, seed=0).lengths.mean():.1f}")
plt.show()
