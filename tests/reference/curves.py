"""Learning curves, from recorded transitions."""

import numpy as np

NAMES = ("returns", "lengths", "terminated", "reward_rate")


def curves(log, unit, x):
    """Each curve, in the windows of steps or episodes that end at `x`."""
    last_steps = np.flatnonzero(log.terminated | log.truncated)
    episodes = np.split(log.rewards, last_steps + 1)[:-1]
    step_edges = x if unit == "steps" else last_steps[x - 1] + 1
    episode_edges = np.searchsorted(last_steps, step_edges)

    def means(numbers, edges):
        windows = np.split(np.asarray(numbers, dtype=float), edges)[:-1]
        return np.array([window.mean() if len(window) else np.nan for window in windows])

    return {
        "returns": means([rewards.sum() for rewards in episodes], episode_edges),
        "lengths": means([len(rewards) for rewards in episodes], episode_edges),
        "terminated": means(log.terminated[last_steps], episode_edges),
        "reward_rate": means(log.rewards, step_edges),
    }
