from .td import TD


class TDLambda(TD):
    def learn(self, step):
        self.traces *= self.settings.gamma * self.settings.lam * self.ratio(step)
        self.traces += self.size(step) * self.weight(step) * self.x(step)
        self.q.weights += self.error(step) * self.traces
        self.traces *= not step.ends
