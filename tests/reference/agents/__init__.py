"""Agents, one to a file. Most need only `learn`."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from .. import policies, schedules
from ..values import Point, Values

NEAR_TIE = 1e-10


@dataclass
class Step:
    point: Point
    action: int
    reward: float
    next: Point | None
    """None if the task is over, and present after a mere time limit."""
    next_action: int | None
    """The next recorded action, or None where the episode or the record stops."""
    ends: bool


class Agent:
    """`settings` is tdzero's description, and `rng` the run's stream of learning draws."""

    def __init__(self, settings, weights, divisor, rng):
        self.settings, self.divisor, self.rng = settings, divisor, rng
        self.q = Values(weights)
        self.clock = schedules.Clock()
        self.visits = defaultdict(lambda: np.zeros(weights.shape[1], dtype=int))

    def learn(self, step):
        raise NotImplementedError

    @property
    def weights(self):
        """What `result.q` should hold."""
        return self.q.weights

    def row(self, point):
        """The values that the policy acts on."""
        return self.q.row(point)

    def chances(self, point, policy=None, slack=0.0):
        """The probability of each action, under the agent's own policy by default."""
        situation = self.row(point), point.allowed, self.visits[point.index], self.clock
        return policies.probabilities(policy or self.settings.policy, *situation, slack)

    def could_pick(self, point, action):
        slack = NEAR_TIE * np.abs(self.weights).max()
        return self.chances(point, slack=slack)[action] > 0

    def alpha(self, point, action):
        """The step size for a pair, whose visit has been counted."""
        visit = max(1, self.visits[point.index][action])
        return schedules.value(self.settings.alpha, self.clock, visit) / self.divisor

    def move(self, q, point, action, target):
        q.correct(point, action, self.alpha(point, action) * (target - q.value(point, action)))
