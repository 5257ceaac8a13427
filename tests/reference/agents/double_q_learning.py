from ..values import Values
from . import Agent


class DoubleQLearning(Agent):
    def __init__(self, settings, weights, divisor, rng):
        super().__init__(settings, weights, divisor, rng)
        self.both = [Values(weights), Values(weights)]

    def learn(self, step):
        moved, judge = self.both[:: 1 if self.rng.below(2) == 0 else -1]
        future = 0.0
        if step.next is not None:
            best = step.next.allowed & (moved.row(step.next) == moved.max(step.next))
            future = judge.row(step.next)[best].mean()
        self.move(moved, step.point, step.action, step.reward + self.settings.gamma * future)
        self.q.weights = (moved.weights + judge.weights) / 2
