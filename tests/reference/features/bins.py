import numpy as np


class Bins:
    divisor = 1.0

    def __init__(self, description):
        self.shape = np.broadcast_to(description.n, description.low.shape)
        sides = zip(description.low, description.high, self.shape, strict=True)
        self.cuts = description.cuts or [a + (b - a) * np.arange(1, n) / n for a, b, n in sides]
        self.unit_weights = np.ones(self.shape.prod())

    def __call__(self, point):
        cells = np.zeros(self.shape)
        cells[tuple(np.sum(x >= np.array(c)) for x, c in zip(point, self.cuts, strict=True))] = 1
        return cells.ravel()
