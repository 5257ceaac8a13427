"""Stable-Baselines3 with the settings of a tdzero agent, on one thread, which is its fastest."""

import sys
from importlib.util import find_spec
from typing import Any

import tdzero as td

NAME = "Stable-Baselines3"


def is_installed() -> bool:
    """It brings PyTorch, which is too large to install with the other peers."""
    if find_spec("stable_baselines3") is None:
        print("Install stable-baselines3 to time it too", file=sys.stderr)
        return False
    return True


def dqn(agent: td.DQN, env: str, steps: int) -> Any:
    """It has no double targets, which favours it."""
    import torch
    from stable_baselines3 import DQN

    torch.set_num_threads(1)
    model = DQN(
        "MlpPolicy",
        env,
        learning_rate=agent.learning_rate,
        gamma=agent.gamma,
        buffer_size=agent.buffer_size,
        learning_starts=agent.warmup - 1,
        batch_size=agent.batch_size,
        train_freq=agent.train_every,
        target_update_interval=agent.target_every,
        exploration_fraction=10_000 / steps,
        policy_kwargs={"net_arch": list(agent.hidden)},
        device="cpu",
        seed=0,
    )
    return model.learn(steps)


def ppo(agent: td.PPO, env: str, steps: int) -> Any:
    import torch
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import VecNormalize

    assert agent.envs is not None
    assert agent.horizon is not None
    torch.set_num_threads(1)
    model = PPO(
        "MlpPolicy",
        VecNormalize(make_vec_env(env, agent.envs, seed=0), gamma=agent.gamma),
        learning_rate=agent.learning_rate,
        n_steps=agent.horizon,
        batch_size=agent.envs * agent.horizon // agent.minibatches,
        n_epochs=agent.epochs,
        gamma=agent.gamma,
        gae_lambda=agent.lam,
        clip_range=agent.clip,
        policy_kwargs={"net_arch": list(agent.hidden)},
        device="cpu",
        seed=0,
    )
    return model.learn(steps)
