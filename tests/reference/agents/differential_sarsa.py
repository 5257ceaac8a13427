from .. import schedules
from .sarsa import Sarsa


class DifferentialSarsa(Sarsa):
    average_reward = 0.0
    ending = None

    def learn(self, step):
        if self.ending is not None:
            self.update(self.ending, self.q.value(step.point, step.action))
        self.ending = step if step.next is None else None
        if step.next is not None:
            self.update(step, self.future(step))

    def update(self, step, future):
        error = step.reward - self.average_reward + future - self.q.value(step.point, step.action)
        visit = self.visits[step.point.index][step.action]
        self.average_reward += schedules.value(self.settings.beta, self.clock, visit) * error
        self.q.correct(step.point, step.action, self.alpha(step.point, step.action) * error)
