"""PPO alone, with SimHash and with a constant bonus, on the four tasks of Tang et al. (2017).

    python hard_exploration.py                   a quick look, too short to find much
    python hard_exploration.py --full [TASK...]  the manual's runs

HalfCheetah needs gymnasium[mujoco]. Each finished run keeps its curve in the folder
`hard_exploration`, and is not trained again. Delete that folder after changing anything.
"""

import argparse
from pathlib import Path

import gymnasium as gym
import matplotlib.pyplot as plt
import numpy as np

import tdzero as td


class PaidPastFiveMetres(gym.Wrapper):
    """Pays 1 for each step that ends more than 5 m ahead of the origin."""

    def step(self, action):
        observation, _, terminated, truncated, info = self.env.step(action)
        return observation, float(info["x_position"] > 5), terminated, truncated, info


def sparse_half_cheetah():
    options = {"max_episode_steps": 500, "exclude_current_positions_from_observation": False}
    return PaidPastFiveMetres(gym.make("HalfCheetah-v5", **options))


# The environment, the steps of a run, the number of seeds, and PPO's settings.
TASKS = {
    "MountainCar": (td.envs.SparseMountainCar(continuous=True), 100_000, 10, {}),
    "CartPoleSwingUp": (td.envs.CartPoleSwingUp(continuous=True), 400_000, 10, {}),
    "HalfCheetah": (sparse_half_cheetah, 400_000, 10, {}),
    # Its rewards are so noisy that an update needs more steps, and must fit them less closely.
    "SwimmerGather": (td.envs.SwimmerGather(), 3_000_000, 5, {"horizon": 1024, "epochs": 4}),
}
BONUSES = {"SimHash": td.bonus.SimHash(), "constant": td.bonus.Constant(), "none": None}
STYLES = {"SimHash": ("C0", "-"), "constant": ("C1", "-"), "none": ("0.2", "--")}


def curve(task, bonus, steps, seed):
    """The steps and the mean training returns of one run. These leave out the bonus."""
    path = Path("hard_exploration") / f"{task}-{bonus}-{steps}-{seed}.npy"
    if not path.exists():
        env, _, _, settings = TASKS[task]
        agent = td.PPO(bonus=BONUSES[bonus], **settings)
        # Episodes end in every window of 4,000 steps: 500 in each of the 8 copies.
        result = td.train(agent, env, steps=steps, seed=seed, points=min(steps // 4000, 40))
        path.parent.mkdir(exist_ok=True)
        np.save(path, [result.x, result.returns[0]])
    return np.load(path)


parser = argparse.ArgumentParser(usage=__doc__)
parser.add_argument("--full", nargs="*", choices=TASKS)
full = parser.parse_args().full
tasks = full or list(TASKS)

figure = plt.figure(figsize=(9, 3 * ((len(tasks) + 1) // 2)), layout="constrained")
for place, task in enumerate(tasks, 1):
    steps, seeds = (4000, 1) if full is None else TASKS[task][1:3]
    panel = figure.add_subplot((len(tasks) + 1) // 2, min(len(tasks), 2), place)
    panel.set(title=task, xlabel="thousands of steps", ylabel="return")
    for bonus, (color, line) in STYLES.items():
        x, returns = np.stack([curve(task, bonus, steps, seed) for seed in range(seeds)], axis=1)
        panel.plot(x[0] / 1000, returns.T, color=color, alpha=0.25, linewidth=0.8)
        panel.plot(x[0] / 1000, returns.mean(axis=0), line, color=color, linewidth=2, label=bonus)
        paid, late = (returns > 0).any(axis=1).sum(), returns[:, x[0] > 0.8 * steps].mean(axis=1)
        print(f"{task}, {bonus}: {paid} of {seeds} seeds are paid. The last fifth returns")
        print(f"    {late.mean():.2f} on average: {np.sort(late).round(2).tolist()}")
figure.legend(*panel.get_legend_handles_labels(), loc="outside upper center", ncols=3)
figure.savefig("hard_exploration.png", dpi=90)
