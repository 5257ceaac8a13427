from . import Agent


class Sarsa(Agent):
    picks_first = True

    def future(self, step):
        return 0.0 if step.next is None else self.q.value(step.next, step.next_action)

    def learn(self, step):
        target = step.reward + self.settings.gamma * self.future(step)
        self.move(self.q, step.point, step.action, target)
