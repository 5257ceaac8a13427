import numpy as np

from .prioritized_sweeping import PrioritizedSweeping


class RMax(PrioritizedSweeping):
    def __init__(self, settings, weights, divisor, rng):
        best = settings.r_max / (1 - settings.gamma) if settings.r_max > 0 else settings.r_max
        super().__init__(settings, np.full(weights.shape, best), divisor, rng)
        self.least_tries, self.threshold = settings.tries, 1e-6 * (1 - settings.gamma) * abs(best)

    def is_news(self, tries):
        return tries in [self.least_tries * 2**k for k in range(20)]
