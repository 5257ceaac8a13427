import numpy as np


class CustomFeatures:
    """For a function of the state alone, with an `alpha_divisor`."""

    def __init__(self, description):
        self.function, self.divisor = description.function, description.alpha_divisor
        self.unit_weights = np.zeros(description.size)

    def __call__(self, point):
        return np.array(self.function(point), dtype=float)
