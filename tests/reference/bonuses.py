"""Exploration bonuses. Each has `begin(state)`, and `pay(action, state)` with None for an ending.

A state is a position in `env.states`, or a point. An action is a position, or a point.
"""

import itertools
from collections import Counter, defaultdict, namedtuple

import numpy as np

from . import features, network, schedules, streams

VisitDecay = namedtuple("VisitDecay", "start end power")


def normal(stream):
    radius = np.sqrt(-2 * np.log(1 - stream.uniform()))
    return radius * np.cos(2 * np.pi * stream.uniform())


def through(description, env):
    encoder = features.of(description)
    return lambda s: encoder(s if env.states is None else np.atleast_1d(env.states[s]))


def cell_view(bins, env):
    return int if bins is None else lambda state: int(through(bins, env)(state).argmax())


def vector_view(given, env, stream):
    """A function from a state to its vector, and the vector's length."""
    if given is not None:
        return through(given, env), len(given)
    if env.states is None:
        low, high = np.array([env.low, env.high], dtype=float)
        bounded = np.maximum(abs(low), abs(high)) < 1e38
        low, high = np.where(bounded, low, -1), np.where(bounded, high, 1)
        middle, reach = (low + high) / 2, (high - low) / 2
        return lambda x: np.where(bounded, (x - middle) / reach, x / (1 + abs(x))), len(low)
    size = len(env.states) + 8 * hasattr(env, "screen")
    noisy = env.states.position(env.screen) if getattr(env, "tv", False) else None

    def one_hot(state):
        vector = np.zeros(size)
        vector[state] = 1
        if state == noisy:
            vector[-8:] = [normal(stream) for _ in range(8)]
        return vector

    return one_hot, size


class Constant:
    def __init__(self, settings, env, stream):
        self.value = self.peak = settings.value

    def begin(self, state):
        pass

    def pay(self, action, state):
        return self.value


class Count:
    peak = 1

    def __init__(self, settings, env, stream):
        self.cell, self.pairs = cell_view(settings.bins, env), settings.on == "pairs"
        self.counts = Counter()

    def begin(self, state):
        self.here = self.cell(state)

    def pay(self, action, state):
        key = (self.here, action)
        if state is not None:
            self.begin(state)
            key = key if self.pairs else self.here
        self.counts[key] += 1
        return self.counts[key] ** -0.5


class SimHash(Count):
    """Counts every code exactly, as the engine does while it has slots to spare."""

    def __init__(self, settings, env, stream):
        self.vector, size = vector_view(settings.features, env, stream)
        bits = settings.bits or (64 if size <= 3 else 32)
        draws = [(normal(stream), 2 * stream.uniform() - 1) for _ in range(bits * size)]
        self.normals, self.anchors = np.transpose(draws).reshape(2, bits, size)
        self.pairs, self.counts = False, Counter()

    def cell(self, state):
        return ((self.normals * (self.vector(state) - self.anchors)).sum(axis=1) > 0).tobytes()


class Forward:
    def __init__(self, size, alpha):
        self.size, self.alpha, self.maps = size, alpha, {}
        self.steps = self.mean = self.mean_square = 0

    def learn(self, before, action, after):
        """The bonus, and the gradients of the squared error with respect to both vectors."""
        key, extra = (None, action) if isinstance(action, np.ndarray) else (action, ())
        inputs = np.concatenate([before, extra, [1]])
        if key not in self.maps:
            self.maps[key] = np.zeros((len(inputs), self.size))
        weights = self.maps[key]
        miss = after - inputs @ weights
        error, derivatives = miss @ miss, np.array([-2 * weights[: self.size] @ miss, 2 * miss])
        weights += np.outer(inputs * (self.alpha / (inputs @ inputs)), miss)
        self.steps += 1
        share = max(0.001, 1 / self.steps)
        self.mean += share * (error - self.mean)
        self.mean_square += share * (error**2 - self.mean_square)
        return (error - self.mean) / np.sqrt(self.mean_square + 1e-24), derivatives


class Prediction:
    peak = 1

    def __init__(self, settings, env, stream):
        self.vector, size = vector_view(settings.features, env, stream)
        self.forward = Forward(size, settings.alpha)

    def begin(self, state):
        self.here = self.vector(state)

    def pay(self, action, state):
        if state is None:
            return 0.0
        before, self.here = self.here, self.vector(state)
        return self.learn(before, action, self.here)

    def learn(self, before, action, after):
        return self.forward.learn(before, action, after)[0]


class ICM(Prediction):
    def __init__(self, settings, env, stream):
        self.settings, size = settings, settings.size
        self.vector, inputs = vector_view(settings.features, env, stream)
        (self.encoder,) = network.random_layers([inputs, size], stream)
        self.inverse = network.random_layers([2 * size, settings.hidden, len(env.actions)], stream)
        self.forward = Forward(size, settings.alpha)

    def learn(self, before, action, after):
        rate, pair = self.settings.learning_rate, np.array([before, after])
        encoded = pair @ self.encoder[:-1] + self.encoder[-1]
        bonus, forward_derivatives = self.forward.learn(encoded[0], action, encoded[1])
        joined, hidden, guess = network.activations(self.inverse, encoded.ravel())
        if isinstance(action, np.ndarray):
            output_derivatives = (guess - action) / len(action)
        else:
            output_derivatives = np.exp(guess - guess.max())
            output_derivatives /= output_derivatives.sum()
            output_derivatives[action] -= 1
        first, second = self.inverse
        hidden_derivatives = (second[:-1] @ output_derivatives) * (hidden > 0)
        derivatives = (first[:-1] @ hidden_derivatives).reshape(2, -1)
        derivatives += self.settings.forward_weight * forward_derivatives
        second -= np.outer(np.append(hidden, 1), rate * output_derivatives)
        first -= np.outer(np.append(joined, 1), rate * hidden_derivatives)
        rate /= max(1, np.square(pair).sum() / 20)
        self.encoder[:-1] -= rate * pair.T @ derivatives
        self.encoder[-1] -= rate * derivatives.sum(axis=0)
        return bonus


def capacity(channel, tolerance):
    """Plain Blahut–Arimoto, in bits."""
    probabilities = np.full(len(channel), 1 / len(channel))
    while True:
        ratios = np.divide(
            channel, probabilities @ channel, out=np.ones_like(channel), where=channel > 0
        )
        divergences = (channel * np.log2(ratios)).sum(axis=1)
        if divergences.max() - probabilities @ divergences <= tolerance:
            return probabilities @ divergences
        probabilities *= 2**divergences
        probabilities /= probabilities.sum()


def state_empowerment(outcomes, actions, start, n, tolerance):
    """`outcomes(state, action)` maps each next state to its probability, and is empty if masked."""
    rows = []
    for sequence in itertools.product(range(actions), repeat=n):
        belief = {start: 1.0}
        for action in sequence:
            usable = [a for a in range(actions) if any(outcomes(s, a) for s in belief)]
            if usable and action not in usable:
                break
            after = defaultdict(float)
            for state, probability in belief.items():
                for reached, p in (outcomes(state, action) or {state: 1}).items():
                    after[reached] += probability * p
            belief = after
        else:
            rows.append(belief)
    columns = list({state: None for row in rows for state in row})
    return capacity(np.array([[row.get(s, 0.0) for s in columns] for row in rows]), tolerance)


def empowerment(mdp, n, tolerance=1e-5):
    table = defaultdict(lambda: defaultdict(float))
    for state, action in np.argwhere(mdp.allowed):
        for p, reached, _, ends in mdp.outcomes(mdp.states[state], mdp.actions[action]):
            table[(state, False), action][mdp.states.position(reached), ends] += p
    starts, actions = [(state, False) for state in range(len(mdp.states))], len(mdp.actions)
    found = (state_empowerment(lambda *k: table[k], actions, s, n, tolerance) for s in starts)
    return np.fromiter(found, float)


class Empowerment:
    def __init__(self, settings, env, stream):
        self.n, self.actions, self.learns = settings.n, len(env.actions), settings.model is not None
        self.bits = {} if self.learns else empowerment(env, self.n)
        most = min(self.actions**self.n, len(env.states) + 1)
        self.peak = np.log2(most) if self.learns else self.bits.max()
        self.seen, self.arrivals, self.due = defaultdict(Counter), Counter(), Counter()

    def begin(self, state):
        self.here = state

    def frequencies(self, state, action):
        seen = self.seen[state, action]
        return {reached: count / seen.total() for reached, count in seen.items()}

    def pay(self, action, state):
        self.seen[self.here, action][state] += 1
        self.here = state
        if state is None:
            return 0.0
        self.arrivals[state] += 1
        if self.learns and self.arrivals[state] > self.due[state]:
            self.due[state] = self.arrivals[state] * 5 // 4
            self.bits[state] = state_empowerment(
                self.frequencies, self.actions, state, self.n, 1e-5
            )
        return self.bits[state]


def default_beta(part):
    """For rewards of size 1."""
    return VisitDecay(0.001, 0.0, 1.0) if type(part).__name__ == "Empowerment" else 0.01


class Bonuses:
    """A bonus or a sum of them, with their weights."""

    def __init__(self, bonus, env, seed, run=0):
        stream = streams.Stream(seed, run, streams.BONUS)
        self.parts = getattr(bonus, "parts", [bonus])
        self.betas = [default_beta(p) if p.beta is None else p.beta for p in self.parts]
        self.terms = [globals()[type(part).__name__](part, env, stream) for part in self.parts]
        self.clock, self.visits, self.under_way = schedules.Clock(), Counter(), False

    def optimism(self, gamma):
        each = zip(self.parts, self.betas, self.terms, strict=True)
        peaks = (getattr(b, "start", b) * t.peak for p, b, t in each if p.optimistic)
        return sum(peaks) / (1 - gamma)

    def pay(self, state, action, reached, terminated, truncated):
        if not self.under_way:
            for term in self.terms:
                term.begin(state)
        key = None if isinstance(state, np.ndarray) else state
        self.visits[key] += 1
        paid = 0.0
        for weight, term in zip(self.betas, self.terms, strict=True):
            beta = schedules.value(weight, self.clock, self.visits[key])
            paid += beta * term.pay(action, None if terminated else reached)
        self.under_way = not (terminated or truncated)
        self.clock.steps += 1
        self.clock.episodes += not self.under_way
        return paid

    def along(self, log):
        """What each recorded step is paid."""
        steps = log.states, log.actions, log.next_states, log.terminated, log.truncated
        return np.array([self.pay(*step) for step in zip(*steps, strict=True)])
