"""A network, Adam, and DQN. A layer is a matrix whose last row is its biases."""

from itertools import pairwise

import numpy as np

from . import defaults, policies, schedules


def random_layers(sizes, stream):
    draws = (
        [[2 * stream.uniform() - 1 for _ in range(units)] for _ in range(inputs + 1)]
        for inputs, units in pairwise(sizes)
    )
    return [np.array(layer) / np.sqrt(len(layer) - 1) for layer in draws]


def flat(layers):
    return np.concatenate([layer.ravel() for layer in layers])


def unflat(weights, sizes):
    ends = np.cumsum([(inputs + 1) * units for inputs, units in pairwise(sizes)])
    blocks = np.split(weights, ends)[:-1]
    return [block.reshape(-1, units) for block, units in zip(blocks, sizes[1:], strict=True)]


def relu(values):
    return np.maximum(values, 0)


def activations(layers, inputs, activation=relu):
    values = [inputs]
    for layer in layers:
        summed = values[-1] @ layer[:-1] + layer[-1]
        values.append(summed if layer is layers[-1] else activation(summed))
    return values


def outputs(layers, inputs):
    return activations(layers, inputs)[-1]


def batch_gradients(layers, inputs, derivatives, activation=relu):
    """Of `sum(derivatives * outputs)` over rows of inputs: by the flat weights and the inputs."""
    values, found = activations(layers, inputs, activation), []
    for layer, below in zip(layers[::-1], values[-2::-1], strict=True):
        found.insert(0, np.vstack([below.T @ derivatives, derivatives.sum(axis=0)]))
        derivatives = derivatives @ layer[:-1].T
        if below is not inputs:
            derivatives *= below > 0 if activation is relu else 1 - below**2
    return flat(found), derivatives


def gradient(layers, inputs, action):
    """Of one action's value at one point, for each layer."""
    sizes = [len(inputs), *(layer.shape[1] for layer in layers)]
    derivatives = np.eye(1, sizes[-1], action)
    return unflat(batch_gradients(layers, np.array([inputs]), derivatives)[0], sizes)


class Adam:
    def __init__(self, epsilon=1e-8):
        self.mean = self.square = self.steps = 0
        self.epsilon = epsilon

    def move(self, derivative, rate):
        self.steps += 1
        self.mean = 0.9 * self.mean + 0.1 * derivative
        self.square = 0.999 * self.square + 0.001 * derivative**2
        spread = np.sqrt(self.square / (1 - 0.999**self.steps))
        return -rate * self.mean / (1 - 0.9**self.steps) / (spread + self.epsilon)


class DQN:
    """Steps are `agents.Step`, whose points' features are the inputs."""

    def __init__(self, settings, sizes, stream):
        self.settings, self.stream = defaults.filled(settings, False), stream
        self.rewards, self.unit = defaults.RunningRms(), None
        self.layers = random_layers(sizes, stream)
        self.layers[-1][-1] += settings.init
        self.target, self.average = self.layers, flat(self.layers)
        self.adams, self.buffer = [Adam() for _ in self.layers], {}
        self.clock = schedules.Clock()

    def chances(self, point):
        row = outputs(self.layers, point.features)
        visits = np.zeros(len(row), dtype=int)
        return policies.probabilities(
            self.settings.policy, row, point.allowed, visits, self.clock, 1e-4
        )

    def learn(self, step):
        settings, steps = self.settings, self.clock.steps + 1
        self.buffer[self.clock.steps % settings.buffer_size] = step
        if settings.normalize and step.reward:
            self.rewards.add(step.reward)
        if steps >= settings.warmup and steps % settings.train_every == 0:
            self.update()
        if steps % settings.target_every == 0:
            self.target = self.layers
        self.clock.steps += 1
        self.clock.episodes += step.ends

    def error(self, step):
        future = 0.0
        if step.next is not None:
            judged = outputs(
                self.layers if self.settings.double else self.target, step.next.features
            )
            best = np.where(step.next.allowed, judged, -np.inf).argmax()
            future = outputs(self.target, step.next.features)[best]
        value = outputs(self.layers, step.point.features)[step.action]
        return value - (step.reward + self.settings.gamma * future)

    def find_unit(self):
        """The first size of the rewards also scales how far the outputs are from `init`."""
        first, self.unit = self.unit is None, np.sqrt(self.rewards.square)
        if first:
            level = np.zeros_like(self.layers[-1])
            level[-1] = self.settings.init
            average = self.average[-level.size :].reshape(level.shape)
            self.layers, self.target = (
                [*layers[:-1], level + self.unit * (layers[-1] - level)]
                for layers in (self.layers, self.target)
            )
            average[:] = level + self.unit * (average - level)

    def update(self):
        settings, count = self.settings, len(self.buffer)
        if self.rewards.count:
            self.find_unit()
        unit = self.unit or 1.0
        units = [1.0] * (len(self.layers) - 1) + [unit]
        batch = [self.buffer[self.stream.below(count)] for _ in range(settings.batch_size)]
        terms = [
            [
                self.error(step) * part
                for part in gradient(self.layers, step.point.features, step.action)
            ]
            for step in batch
        ]
        rate = schedules.value(settings.learning_rate, self.clock, 1)
        self.layers = [
            layer + own * adam.move(np.mean(parts, axis=0) * own / unit**2, rate)
            for layer, own, adam, *parts in zip(self.layers, units, self.adams, *terms, strict=True)
        ]
        share = max(1 / settings.average, 10 / (9 + self.adams[0].steps))
        self.average = self.average + share * (flat(self.layers) - self.average)
