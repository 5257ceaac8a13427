from . import Agent


class QLearning(Agent):
    def learn(self, step):
        future = 0.0 if step.next is None else self.q.max(step.next)
        self.move(self.q, step.point, step.action, step.reward + self.settings.gamma * future)
