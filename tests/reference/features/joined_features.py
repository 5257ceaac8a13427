import numpy as np

from . import of


class JoinedFeatures:
    def __init__(self, description):
        self.parts = [of(part) for part in description.parts]
        self.divisor = sum(part.divisor for part in self.parts)
        first, *others = (part.unit_weights for part in self.parts)
        self.unit_weights = np.concatenate([first, *(0 * weights for weights in others)])

    def __call__(self, point):
        return np.concatenate([part(point) for part in self.parts])
