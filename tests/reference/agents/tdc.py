import numpy as np

from .td import TD


class TDC(TD):
    """`traces` serves as the second set of weights."""

    def learn(self, step):
        x, error, weight = self.x(step), self.error(step), self.weight(step)
        expected = np.vdot(x, self.traces)
        direction = error * x - self.settings.gamma * expected * self.mean_x(step.next)
        self.q.weights += self.size(step) * weight * direction
        self.traces += self.size(step, self.settings.beta) * weight * (error - expected) * x
