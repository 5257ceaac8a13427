"""Replaying any agent, even one that picks its next action first or learns state values."""

import copy
import dataclasses

import numpy as np

from . import features, streams, twin
from .replay import TOLERANCE, Replay, weights_of
from .values import OneHot


def learned(result):
    """The engine's main weights, as a matrix."""
    if getattr(result.agent, "learn", "q") == "q":
        return weights_of(result.q)
    return state_weights(result)


def state_weights(result):
    return (result.v.values if result.v.features is None else result.v.weights)[:, None]


class AnyReplay(Replay):
    """`stopped_at(steps)` is the same run, stopped sooner. The action that SARSA picks at a time
    limit is never taken and so not recorded: the reference adopts the one that explains that run.
    """

    def __init__(self, result, stopped_at):
        settings, self.env, self.stopped_at = result.agent, result.env, stopped_at
        self.described, self.picked = settings.features, False
        tabular = self.described is None
        self.encoder = OneHot(len(self.env.states)) if tabular else features.of(self.described)
        divisor = self.encoder.divisor if settings.scale_alpha else 1.0
        start = self.start(settings.init)
        if start.ndim == 1:
            start = np.outer(start, np.ones(len(self.env.actions)))
        rng = streams.Stream(result.seed, 0, streams.LEARNING)
        self.agent = twin("agents", settings)(settings, start, divisor, rng)
        for step in self.steps(result.transitions):
            self.follow(step)

    def follow(self, step):
        agent = self.agent
        assert self.picked or self.possible(step.point, step.action)
        agent.visits[step.point.index][step.action] += 1
        self.picked = getattr(agent, "picks_first", False) and step.next is not None
        if self.picked and step.next_action is None:
            step.next_action = self.unrecorded_action(step)
        assert not self.picked or self.possible(step.next, step.next_action)
        agent.learn(step)
        agent.clock.steps += 1
        agent.clock.episodes += step.ends
        self.picked &= not step.ends

    def possible(self, point, action):
        return self.agent.chances(point)[action] > 0 or self.agent.could_pick(point, action)

    def unrecorded_action(self, step):
        reached = learned(self.stopped_at(self.agent.clock.steps + 1))

        def distance(action):
            shared = [self.agent.settings, *getattr(self.agent, "waiting", ())]
            trial = copy.deepcopy(self.agent, {id(part): part for part in shared})
            trial.learn(dataclasses.replace(step, next_action=action))
            return np.abs(trial.weights - reached).max()

        actions = range(len(self.env.actions))
        return min((a for a in actions if self.possible(step.next, a)), key=distance)


def replay(result, stopped_at):
    """Replay a run, and fail unless it reaches everything that the engine learned."""
    agent = AnyReplay(result, stopped_at).agent
    pairs = [(learned(result), agent.weights)]
    if hasattr(agent, "v"):
        pairs.append((state_weights(result), agent.v.weights))
    if hasattr(agent, "average_reward"):
        pairs.append((result.average_reward, agent.average_reward))
    largest = max(np.abs(expected).max() for _, expected in pairs)
    for found, expected in pairs:
        np.testing.assert_allclose(found, expected, rtol=0, atol=TOLERANCE * largest + 1e-290)
