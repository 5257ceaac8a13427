"""PPO with its default settings on seven standard tasks.

    python ppo_returns.py                   a quick look at the first three
    python ppo_returns.py --full [TASK...]  the manual's runs; needs gymnasium[box2d,mujoco]

Each finished run keeps its curve in the folder `ppo_returns`, and is not trained again. Delete that
folder after changing anything.
"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import tdzero as td

# The return to reach, the steps allowed, and the number of seeds.
TASKS = {
    "Pendulum-v1": (-200, 300_000, 10),
    "CartPole-v1": (475, 300_000, 10),
    "Acrobot-v1": (-100, 300_000, 10),
    "LunarLander-v3": (200, 1_000_000, 3),
    "InvertedPendulum-v4": (963, 1_000_000, 3),
    "Hopper-v4": (2383, 1_000_000, 3),
    "HalfCheetah-v4": (1443, 1_000_000, 3),
}
EPISODES = 100


def late_returns(result):
    """At each point of the curve, the mean return of the last 100 or so training episodes."""
    counts = np.r_[0, result.episode_counts[0].cumsum()]
    sums = np.r_[0, np.nancumsum(result.returns[0] * result.episode_counts[0])]
    first = np.searchsorted(counts, counts[1:] - EPISODES, side="right") - 1
    means = (sums[1:] - sums[first.clip(0)]) / np.maximum(counts[1:] - counts[first.clip(0)], 1)
    return np.where(first >= 0, means, np.nan)


def curve(task, steps, seed):
    """The steps and the late returns of one run."""
    path = Path("ppo_returns") / f"{task}-{steps}-{seed}.npy"
    if not path.exists():
        result = td.train(td.PPO(), task, steps=steps, seed=seed)
        path.parent.mkdir(exist_ok=True)
        np.save(path, [result.x, late_returns(result)])
    return np.load(path)


parser = argparse.ArgumentParser(usage=__doc__)
parser.add_argument("--full", nargs="*", choices=TASKS)
full = parser.parse_args().full
tasks = list(TASKS)[:3] if full is None else full or list(TASKS)

figure = plt.figure(figsize=(13, 3 * ((len(tasks) + 3) // 4)), layout="constrained")
for place, task in enumerate(tasks, 1):
    target, steps, seeds = TASKS[task]
    if full is None:
        steps, seeds = 40_000, 1
    panel = figure.add_subplot((len(tasks) + 3) // 4, min(len(tasks), 4), place)
    panel.axhline(target, color="0.4", linestyle="--", linewidth=1)
    panel.set(title=task, xlabel="thousands of steps", ylabel="mean of the last 100 returns")
    arrivals, last = [], []
    for seed in range(seeds):
        x, returns = curve(task, steps, seed)
        panel.plot(x / 1000, returns, color="C0", alpha=0.7, linewidth=1)
        arrivals += x[returns >= target][:1].astype(int).tolist()
        last.append(round(returns[-1]))
    print(f"{task}: {len(arrivals)} of {seeds} seeds reach {target}, at steps {sorted(arrivals)}")
    print(f"    They end at {sorted(last)}, with a mean of {np.mean(last):.0f}")
figure.savefig("ppo_returns.png")
