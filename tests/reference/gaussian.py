"""Policy gradients with continuous actions, learning again from what the engine recorded."""

from types import SimpleNamespace

import numpy as np
from scipy.stats import norm

from . import defaults, features, schedules, streams
from .values import OneHot


def units(low, high):
    """The centre and the scale of one coordinate of an action."""
    if np.isfinite([low, high]).all():
        return (low + high) / 2, (high - low) / 2 or 1.0
    return min(max(0.0, low + 1), high - 1), 1.0


def log_likelihood(action, mean, log_std, low, high):
    """That of one coordinate of a normal draw that was clipped to its bounds."""
    if low == high:
        return 0.0
    function = norm.logsf if action >= high else norm.logcdf if action <= low else norm.logpdf
    return function(action, mean, np.exp(log_std))


def natural_gradient(action, mean, log_std, low, high):
    """The gradient of that by the mean and the log deviation, over their Fisher information."""
    std = np.exp(log_std)
    z = np.clip((action - mean) / std, -5, 5)
    if low == high:
        return 0.0, 0.0
    if low < action < high:
        by_mean, by_log_std = z / std, z**2 - 1
    else:
        by_z = -norm.pdf(z) / norm.sf(z) if action >= high else norm.pdf(z) / norm.cdf(z)
        by_mean, by_log_std = -by_z / std, -by_z * z
    return by_mean * std**2, by_log_std / 2


def filled(agent):
    is_reinforce, fields = type(agent).__name__ == "Reinforce", dict(vars(agent))
    rising = (0.0, 0.02) if is_reinforce else (0.005, 0.03)
    alpha = 0.02 if is_reinforce else 0.05
    pace = 1.0 if agent.alpha is None else agent.alpha / alpha
    usual = {
        "alpha": alpha,
        "critic_alpha": 0.03 if is_reinforce else 0.1,
        "std": 1.5 if is_reinforce else 1.0,
        "std_alpha": defaults.LinearDecay(*np.multiply(pace, rising), 300_000),
        "normalize": True,
    }
    return SimpleNamespace(**fields | {k: x for k, x in usual.items() if fields[k] is None})


class Actor:
    """`weights` has those of the means and of the log deviations, by feature and coordinate."""

    def __init__(self, agent, box, encoder):
        self.settings, self.divisor = filled(agent), encoder.divisor
        self.low, self.high = (end.ravel().astype(float) for end in (box.low, box.high))
        self.center, self.scale = np.transpose(list(map(units, self.low, self.high)))
        self.weights = np.zeros((2, len(encoder.unit_weights), len(self.low)))
        self.critic = np.zeros(len(encoder.unit_weights))
        self.clock, self.rms = schedules.Clock(), defaults.RunningRms()

    def distribution(self, x):
        """In the action's own units."""
        mean, log_std = x @ self.weights
        return self.center + self.scale * mean, self.scale * self.settings.std * np.exp(log_std)

    def draw(self, x, rng):
        mean, std = self.distribution(x)
        pairs = np.array([(rng.uniform(), rng.uniform()) for _ in mean])
        noise = np.sqrt(-2 * np.log(1 - pairs[:, 0])) * np.cos(2 * np.pi * pairs[:, 1])
        return np.clip(mean + std * noise, self.low, self.high)

    def size(self, setting):
        return schedules.value(setting, self.clock, 1) / self.divisor

    def gradient(self, x, action):
        mean, std = self.distribution(x)
        each = map(natural_gradient, action, mean, np.log(std), self.low, self.high)
        return np.transpose(list(each))

    def regularize(self, x):
        if self.settings.normalize:
            mean, std = self.distribution(x)
            back = np.clip(mean, self.low, self.high) - mean
            is_narrow = std < self.scale * self.settings.std / 5
            by_mean = 0.1 * np.minimum(std / self.scale, 1) ** 2 * back
            self.weights += self.direction(x, by_mean, 0.05 * is_narrow / 2)

    def direction(self, x, by_mean, by_log_std):
        alpha, std_alpha = map(self.size, (self.settings.alpha, self.settings.std_alpha))
        return np.array(
            [alpha * np.outer(x, by_mean / self.scale), std_alpha * np.outer(x, by_log_std)]
        )

    def scaled(self, advantage):
        return self.rms.normalized(advantage) if self.settings.normalize else advantage


class ActorCritic(Actor):
    actor_traces = critic_traces = 0.0

    def learn(self, x, action, reward, reached, ends):
        settings = self.settings
        error = reward + (settings.gamma * reached - x) @ self.critic
        room = 1 - np.sum(self.critic_traces * x)
        self.critic_traces += self.size(settings.critic_alpha) * room * x
        self.actor_traces += self.direction(x, *self.gradient(x, action))
        self.critic += error * self.critic_traces
        self.weights += self.scaled(error) * self.actor_traces
        self.regularize(x)
        self.critic_traces *= settings.gamma * settings.lam * (not ends)
        self.actor_traces *= settings.gamma * settings.lam * (not ends)


class Reinforce(Actor):
    waiting = ()

    def learn(self, x, action, reward, reached, ends):
        settings = self.settings
        self.waiting = [*self.waiting, (x, self.gradient(x, action), reward)]
        if not ends and len(self.waiting) < settings.horizon:
            return
        steps, self.waiting = self.waiting, ()
        paid = [*(reward for *_, reward in steps), reached @ self.critic]
        for t, (here, gradient, _) in enumerate(steps):
            earned = sum(settings.gamma**k * reward for k, reward in enumerate(paid[t:]))
            value = here @ self.critic
            self.critic += self.size(settings.critic_alpha) * (earned - value) * here
            advantage = self.scaled(earned - value * settings.baseline)
            self.weights += advantage * self.direction(here, *gradient)
            self.regularize(here)


def replay(result):
    """The twin after run 0, and its encoder. Fails unless it would have drawn each action too."""
    agent, env, log = result.agent, result.env, result.transitions
    encoder = OneHot(len(env.states)) if agent.features is None else features.of(agent.features)
    twin = globals()[type(agent).__name__](agent, env.actions, encoder)
    rng = streams.Stream(result.seed, 0, streams.POLICY)
    tolerance = 1e-6 if env.actions.dtype == np.float32 else 1e-9
    for t, action in enumerate(log.actions.reshape(len(log), -1)):
        x, ends = encoder(log.states[t]), bool(log.terminated[t] or log.truncated[t])
        np.testing.assert_allclose(action, twin.draw(x, rng), tolerance, tolerance)
        reached = 0 * x if log.terminated[t] else encoder(log.next_states[t])
        twin.learn(x, action, log.rewards[t], reached, ends)
        twin.clock.steps += 1
        twin.clock.episodes += ends
    return twin, encoder
