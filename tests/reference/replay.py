"""Learning again from the transitions that the engine recorded."""

import numpy as np

from . import features, streams, twin
from .agents import Step
from .values import OneHot, Point

TOLERANCE = 1e-10


class Replay:
    """The reference `agent` after one run of `train(..., record=True)`, and its `chances` of each
    action at each step. Fails if a recorded action was impossible.

    `run` is the run's number, which keys its streams. `bonus(step)` is added to each reward.
    """

    def __init__(self, result, run=0, bonus=None):
        settings, self.env = result.agent, result.env
        self.described = getattr(result.q, "features", None)
        tabular = self.described is None
        self.encoder = OneHot(len(self.env.states)) if tabular else features.of(self.described)
        divisor = self.encoder.divisor if settings.scale_alpha else 1.0
        rng = streams.Stream(result.seed, run, streams.LEARNING)
        self.agent = twin("agents", settings)(settings, self.start(settings.init), divisor, rng)
        self.chances = np.array([self.take(step, bonus) for step in self.steps(result.transitions)])

    def start(self, init):
        if np.ndim(init):
            return np.array(init)
        return np.outer(self.encoder.unit_weights, np.full(len(self.env.actions), init))

    def point(self, state):
        everything = np.ones(len(self.env.actions), dtype=bool)
        if self.env.states is None:
            return Point(None, self.encoder(state), everything)
        allowed = self.env.allowed[state] if hasattr(self.env, "allowed") else everything
        seen = state if self.described is None else np.atleast_1d(self.env.states[state])
        return Point(int(state), self.encoder(seen), allowed)

    def steps(self, log):
        for t, action in enumerate(log.actions):
            ends = bool(log.terminated[t] or log.truncated[t])
            reached = None if log.terminated[t] else self.point(log.next_states[t])
            following = None if ends or t + 1 == len(log) else log.actions[t + 1]
            yield Step(self.point(log.states[t]), action, log.rewards[t], reached, following, ends)

    def take(self, step, bonus):
        agent = self.agent
        chances = agent.chances(step.point)
        possible = chances[step.action] > 0 or agent.could_pick(step.point, step.action)
        assert possible, f"step {agent.clock.steps} took {step.action}, at chances {chances}"
        agent.visits[step.point.index][step.action] += 1
        if bonus is not None:
            step.reward += bonus(step)
        agent.learn(step)
        agent.clock.steps += 1
        agent.clock.episodes += step.ends
        return chances


def weights_of(q):
    return q.weights if hasattr(q, "weights") else q.values


def replay(result, run=0, bonus=None):
    """Replay a run, and fail unless it reaches the engine's values."""
    replayed = Replay(result, run, bonus)
    expected, found = replayed.agent.weights, weights_of(result.q)
    # The floor is for features so far from every state that the engine rounds them to 0.
    tolerance = TOLERANCE * np.abs(expected).max() + 1e-290
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance)
    return replayed
