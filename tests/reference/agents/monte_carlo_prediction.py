import math

from .monte_carlo import Episodic
from .n_step_sarsa import discounted
from .td import TD


class MonteCarloPrediction(Episodic, TD):
    def __init__(self, settings, weights, divisor, rng):
        super().__init__(settings, weights, divisor, rng)
        self.mean_weights = {}

    def key(self, step):
        return step.point.index, step.action * self.of_actions

    def learn(self, step):
        settings, future = self.settings, self.value(self.mean_x(step.next))
        for tail, alpha in self.counted(self.finished(step), self.key):
            x, earned = self.x(tail[0]), discounted(tail, settings.gamma, future)
            weight = math.prod(map(self.ratio, tail[self.of_actions :]))
            if settings.features is not None or settings.weighted is False:
                self.q.weights += alpha * (weight * earned - self.value(x)) * x
                continue
            mean = (1 - alpha) * self.mean_weights.get(self.key(tail[0]), 1.0) + alpha * weight
            self.mean_weights[self.key(tail[0])] = mean
            if mean:
                self.q.weights += alpha * weight / mean * (earned - self.value(x)) * x
