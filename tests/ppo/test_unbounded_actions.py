"""An action without bounds keeps its own units, and its best value may be far from 0."""

import numpy as np
import pytest
from scipy.stats import norm

import tdzero as td


def sell(state, order, rng):
    return 0, 10 * min(order[0], rng.normal(100, 20)) - 3 * order[0], True


@pytest.mark.parametrize("low", [0, -np.inf])
def test_the_newsvendor_orders_the_critical_fractile(low):
    stall = td.Simulator(lambda rng: 0, sell, states=1, action_low=low, action_high=np.inf)
    policy = td.train(td.PPO(), stall, steps=100_000, seed=0).policy
    assert policy(0) == pytest.approx([norm.ppf(0.7, 100, 20)], abs=5)
    assert policy.std(0) < 15
