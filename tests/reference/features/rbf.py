import numpy as np


class RBF:
    def __init__(self, description):
        self.centers, self.sigma = description.centers, description.sigma
        self.normalize = description.normalize
        at_centers = np.array([self(center) for center in self.centers])
        self.divisor = (at_centers**2).sum(axis=1).max()
        self.unit_weights = 1 / at_centers.sum(axis=1)

    def __call__(self, point):
        exponents = -(((point - self.centers) / self.sigma) ** 2).sum(axis=1) / 2
        return np.exp(exponents - (np.logaddexp.reduce(exponents) if self.normalize else 0))
