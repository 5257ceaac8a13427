"""Bonuses on MuJoCo's HalfCheetah, for an agent from any library. It needs `gymnasium[mujoco]`.

The agent here only stands still and then flails: the bonus fades, and returns with novelty.
"""

import gymnasium as gym
import numpy as np

import tdzero as td

bonus = td.bonus.SimHash(beta=0.1) + td.bonus.Prediction(beta=0.01)
env = td.bonus.Wrapper(gym.make("HalfCheetah-v5"), bonus)
env.reset(seed=0)
env.action_space.seed(0)

for name, effort in (("lands", 0), ("stands", 0), ("flails", 1)):
    infos = [env.step(effort * env.action_space.sample())[-1] for _ in range(300)]
    task, paid = (np.mean([info[key] for info in infos]) for key in ("task_reward", "bonus"))
    print(f"While it {name}, a step earns {task:+.3f} from the task and {paid:+.3f} in bonus")
