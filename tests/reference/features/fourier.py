import itertools

import numpy as np


class Fourier:
    def __init__(self, description):
        self.low, self.high = description.low, description.high
        every = itertools.product(range(description.order + 1), repeat=len(self.low))
        most = description.coupling or len(self.low)
        self.frequencies = np.array([c for c in every if np.count_nonzero(c) <= most])
        self.divisor = (self(self.low) ** 2).sum()
        self.unit_weights = ~self.frequencies.any(axis=1) * 1.0

    def __call__(self, point):
        scaled = np.clip((point - self.low) / (self.high - self.low), 0, 1)
        return np.cos(np.pi * self.frequencies @ scaled)
