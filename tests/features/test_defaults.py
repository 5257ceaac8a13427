"""Default settings learn the classic tasks."""

import numpy as np
import pytest

import tdzero as td

CAR = td.envs.MountainCar()
BOX = CAR.low, CAR.high
POINTS = np.random.default_rng(0).uniform(*BOX, (2000, 2))
KINDS = {
    "coarse": lambda: td.Coarse.random(*BOX, 2048, seed=0),
    "kanerva": lambda: td.Kanerva.random(*BOX, 512, seed=0),
    "fourier": lambda: td.Fourier(*BOX),
    "random": lambda: td.RBF.random(*BOX, 256, seed=0),
    "kmeans": lambda: td.RBF.kmeans(POINTS, 256, seed=0),
    "gmm": lambda: td.RBF.gmm(POINTS, 128, seed=0),
    "normalized": lambda: td.RBF.grid(*BOX, 16, normalize=True),
}


def played(env, features=None):
    policy = td.train(td.QLearning(features=features), env, steps=500_000, seed=0).policy
    return td.rollout(env, policy, episodes=20, seed=0)


@pytest.mark.parametrize("kind", KINDS)
def test_mountain_car(kind):
    assert played(CAR, KINDS[kind]()).terminated.mean() >= 0.9


def test_default_tiles_balance_the_pole_and_swing_the_acrobot_up():
    assert played(td.envs.CartPole()).returns.mean() >= 475
    assert played(td.envs.Acrobot()).terminated.mean() >= 0.9
