from .sarsa_lambda import SarsaLambda


class TrueOnlineSarsa(SarsaLambda):
    former = 0.0

    def learn(self, step):
        gamma, x, alpha = (
            self.settings.gamma,
            step.point.features,
            self.alpha(step.point, step.action),
        )
        value, future = self.q.value(step.point, step.action), self.future(step)
        error = step.reward + gamma * future - value
        self.traces[:, step.action] += alpha * (1 - self.traces[:, step.action] @ x) * x
        self.q.weights += (error + value - self.former) * self.traces
        self.q.correct(step.point, step.action, -alpha * (value - self.former))
        self.traces *= gamma * self.settings.lam * (not step.ends)
        self.former = 0.0 if step.ends else future
