"""Action values. A table is the linear case whose features are one-hot."""

from dataclasses import dataclass

import numpy as np


@dataclass
class Point:
    """A state as an agent sees it. `index` is None for a continuous one."""

    index: int | None
    features: np.ndarray
    allowed: np.ndarray


class OneHot:
    divisor = 1.0

    def __init__(self, states):
        self.unit_weights = np.ones(states)

    def __call__(self, index):
        return (np.arange(len(self.unit_weights)) == index).astype(float)


class Values:
    """`weights` has a row for each state or feature, and a column for each action."""

    def __init__(self, weights):
        self.weights = np.array(weights, dtype=float)

    def row(self, point):
        return point.features @ self.weights

    def value(self, point, action):
        return self.row(point)[action]

    def max(self, point):
        return self.row(point)[point.allowed].max()

    def correct(self, point, action, change):
        self.weights[:, action] += change * point.features
