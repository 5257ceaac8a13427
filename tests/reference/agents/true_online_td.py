import numpy as np

from .td import TD


class TrueOnlineTD(TD):
    former_weights = 0.0

    def learn(self, step):
        x, alpha = self.x(step), self.size(step) * self.weight(step)
        moved = np.vdot(x, self.q.weights - self.former_weights)
        self.traces *= self.settings.gamma * self.settings.lam * self.ratio(step)
        self.traces += alpha * (1 - np.vdot(self.traces, x)) * x
        change = self.error(step) * self.traces + moved * (self.traces - alpha * x)
        self.former_weights, self.q.weights = self.q.weights, self.q.weights + change
        self.traces *= not step.ends
