"""Threads and forked children must not share the global generators with a run."""

import multiprocessing
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import numpy as np
import pytest
from scipy import stats

import tdzero as td
from tdzero._base.copies.generators import StateSwitcher


class Noisy(gym.Env):
    """SciPy draws from NumPy's global generator, which nothing in this code shows."""

    observation_space = action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        time.sleep(0.001)
        return 0, stats.norm.rvs(), False, False, {}


def test_a_sweep_on_threads_gives_each_run_its_own_draws_from_a_library():
    def rates(**how):
        table = td.sweep(td.QLearning(), Noisy(), {"alpha": [0.1]}, steps=10, runs=4, seed=0, **how)
        return table["reward_rate"]

    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(rates(executor=pool), rates())


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_does_not_wait_for_a_thread_of_its_parent():
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(not StateSwitcher.lock.acquire(blocking=False))
    )
    with StateSwitcher.lock:
        forking = threading.Thread(target=child.start)
        forking.start()
        forking.join()
    child.join(20)
    assert child.exitcode == 0
