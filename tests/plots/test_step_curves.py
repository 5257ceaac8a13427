import numpy as np
import pytest
from matplotlib.figure import Figure

import tdzero as td


def test_a_few_runs_give_the_mean_length_of_heavy_tailed_episodes():
    """Nine episodes in ten take 1 step, and the tenth takes 100."""

    def outcomes(left, action):
        yield 1.0, left - 1, 1.0, left == 1

    mdp = td.MDP.explore({1: 0.9, 100: 0.1}, 1, outcomes)
    result = td.train(td.QLearning(), mdp, steps=100_000, runs=80, seed=0)
    axes = Figure().subplots()
    for first in range(0, 80, 8):
        result[first : first + 8].plot("lengths", ax=axes)
    curves = [line.get_ydata()[20:] for line in axes.lines if line.get_gid() != "failures"]
    assert np.concatenate(curves).mean() == pytest.approx(10.9, rel=0.03)
