import itertools

import numpy as np


class Polynomial:
    def __init__(self, description):
        self.low, self.high = description.low, description.high
        every = itertools.product(range(description.degree + 1), repeat=len(self.low))
        kept = (powers for powers in every if sum(powers) <= description.degree)
        self.powers = np.array(sorted(kept, key=lambda powers: (-sum(powers), powers))[::-1])
        self.divisor = (self(self.high) ** 2).sum()
        self.unit_weights = ~self.powers.any(axis=1) * 1.0

    def __call__(self, point):
        scaled = np.clip(2 * (point - self.low) / (self.high - self.low) - 1, -1, 1)
        return (scaled**self.powers).prod(axis=1)
