import numpy as np


class Lookup:
    """For states that are numbered from 0."""

    def __init__(self, description):
        self.matrix = description.matrix
        self.divisor = (self.matrix**2).sum(axis=1).max()
        sums = {row.sum() for row in self.matrix if row.any()}
        if len(sums) == 1 and 0 not in sums:
            self.unit_weights = np.full(self.matrix.shape[1], 1 / sums.pop())
        else:
            self.unit_weights = np.linalg.pinv(self.matrix) @ self.matrix.any(axis=1)

    def __call__(self, point):
        return self.matrix[int(point[0])]
