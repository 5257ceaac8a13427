import numpy as np


class Kanerva:
    def __init__(self, description):
        self.prototypes, self.scale = description.prototypes, description.scale
        self.active = self.divisor = description.active
        self.unit_weights = np.full(len(self.prototypes), 1 / self.active)

    def __call__(self, point):
        distances = (((point - self.prototypes) / self.scale) ** 2).sum(axis=1)
        nearest = np.argsort(distances, kind="stable")[: self.active]
        return np.bincount(nearest, minlength=len(distances)).astype(float)
