import numpy as np

from .td import TD


class LSTD(TD):
    def __init__(self, settings, weights, divisor, rng):
        super().__init__(settings, weights, divisor, rng)
        self.matrix = settings.ridge * np.eye(self.traces.size)
        self.wanted = settings.ridge * self.q.weights.ravel()

    def learn(self, step):
        gamma, x = self.settings.gamma, self.x(step)
        self.traces *= gamma * self.settings.lam * self.ratio(step)
        self.traces += self.weight(step) * x
        self.matrix += np.outer(self.traces, x - gamma * self.mean_x(step.next))
        self.wanted += step.reward * self.traces.ravel()
        self.traces *= not step.ends

    @property
    def weights(self):
        return np.linalg.solve(self.matrix, self.wanted).reshape(self.traces.shape)
