import numpy as np


class Coarse:
    def __init__(self, description):
        self.centers, self.radius = description.centers, description.radius
        overlaps = np.array([self(center).sum() for center in self.centers])
        self.divisor, self.unit_weights = overlaps.max(), 1 / overlaps

    def __call__(self, point):
        return ((((point - self.centers) / self.radius) ** 2).sum(axis=1) <= 1 + 1e-14) * 1.0
