"""A whole run of PPO, learning again from what the engine recorded. `ppo_update` has its update."""

import numpy as np

from . import features, ppo_update, schedules, streams
from .gaussian import units
from .network import unflat
from .values import OneHot

LARGEST = 10
"""No scaled coordinate or reward is larger."""


def rounds(log, copies, resets_later):
    """The steps of each round, as the copy that made each and its row in the log.

    A copy takes the next episode as soon as it is free, or with `resets_later` one round after.
    """
    ends = np.flatnonzero(log.terminated | log.truncated) + 1
    episodes = (rows.tolist() for rows in np.split(np.arange(len(log)), ends) if len(rows))
    waiting = [[] for _ in range(copies)]
    while True:
        waiting = [rows or [*next(episodes, ()), *[None] * resets_later] for rows in waiting]
        taken = [rows.pop(0) if rows else None for rows in waiting]
        yield [(copy, row) for copy, row in enumerate(taken) if row is not None]


class PPO:
    """It starts from the weights of `agent.init`, an untrained policy."""

    def __init__(self, agent, env, seed):
        self.agent, self.box, self.clock = agent, env._action_box, schedules.Clock()
        first = agent.init._network
        log_std = np.full(self.box.size, np.log(agent.initial_std or 1)) if self.box else []
        actor, critic = np.r_[first.weights, log_std], first._training["critic"]
        self.model = ppo_update.Model(list(first.sizes), actor, critic)
        self.encoder = features.of(agent.features) if agent.features else None
        self.encoder = self.encoder or (env.states and OneHot(len(env.states)))
        self.shuffles, self.draws = (
            streams.Stream(seed, 0, role) for role in (streams.LEARNING, streams.POLICY)
        )
        self.steps, self.seen, self.sums, self.rewards, self.sum_of = [], [], [], [], {}
        self.mean, self.std, self.unit, self.size = 0.0, np.inf, 1.0, None

    def inputs(self, state):
        if self.encoder:
            return self.encoder(state)
        return np.clip((state - self.mean) / self.std, -LARGEST, LARGEST)

    def outputs(self, part, state):
        layers = unflat(self.model.parameters[part], self.model.sizes[part])
        return ppo_update.outputs(layers, [self.inputs(state)])

    @property
    def log_std(self):
        return self.model.parameters[0][-self.box.size :] if self.box else np.zeros(0)

    def value(self, state):
        return self.unit * self.outputs(1, state)[0, 0]

    def action_of(self, sample):
        low, high = self.box.low.ravel().astype(float), self.box.high.ravel().astype(float)
        center, scale = np.transpose(list(map(units, low, high)))
        return np.clip(center + scale * sample, low, high)

    def act(self, state, allowed, noise):
        """The step so far, and the action that the environment gets."""
        outputs, step = self.outputs(0, state), {"state": state, "allowed": allowed}
        if self.box:
            step["action"] = outputs[0] + np.exp(self.log_std) * next(noise)
        else:
            totals = np.cumsum(np.exp(outputs[0]) * (allowed or 1))
            step["action"] = [np.searchsorted(totals / totals[-1], self.draws.uniform(), "right")]
        head = ppo_update.gaussian if self.box else ppo_update.categorical
        step["log_probability"] = head(outputs, self.log_std, [step])[0][0][0]
        return step, self.action_of(step["action"]) if self.box else step["action"][0]

    def keep(self, step):
        total = self.agent.gamma * self.sum_of.pop(step["copy"], 0.0) + step["reward"]
        if not (ends := step["terminated"] or step["truncated"]):
            self.sum_of[step["copy"]] = total
        self.steps.append(step)
        self.seen.append(step["state"])
        self.sums.append(total)
        self.rewards.append(step["reward"])
        self.clock.steps += 1
        self.clock.episodes += ends

    def update(self):
        varies = np.ptp(self.seen, axis=0) > 0
        self.mean, self.std = np.mean(self.seen, 0), np.where(varies, np.std(self.seen, 0), np.inf)
        least = max(np.abs(self.rewards).max(), abs(np.mean(self.sums))) / LARGEST
        self.unit = max(np.std(self.sums), least) or 1.0
        for step in self.steps:
            step["observation"] = self.inputs(step["state"])
            step["next_observation"] = self.inputs(step["next_state"])
            step["reward"] /= self.unit
        settings = vars(self.agent) | {"max_grad_norm": self.agent.max_grad_norm or np.inf}
        for name in ("learning_rate", "clip", "entropy"):
            settings[name] = schedules.value(settings[name], self.clock)
        variance = np.exp(2 * self.log_std)
        self.model.update(self.steps, settings, self.shuffles)
        if self.box:
            self.widen(np.mean([step["action"] ** 2 for step in self.steps], axis=0) - variance)
        self.steps = []

    def widen(self, squared_means):
        size = np.sqrt(squared_means.clip(0))
        self.size = size if self.size is None else 0.75 * self.size + 0.25 * size
        unbounded = np.isinf(self.box.high - self.box.low).ravel()
        std = np.maximum(np.exp(self.log_std), 2 * (size - self.size) * unbounded)
        self.log_std[:] = np.log(std)


def replay(result, copies, noise=None, resets_later=False, bonus=lambda row, clock: 0.0):
    """The twin after a run. Fails unless it would have taken each action too.

    `noise` yields the standard normal draws of each continuous action.
    """
    log, twin = result.transitions, PPO(result.agent, result.env, result.seed)
    for made in rounds(log, copies, resets_later):
        for copy, row in made:
            allowed = [] if log.allowed is None else log.allowed[row].tolist()
            step, action = twin.act(log.states[row], allowed, noise)
            np.testing.assert_allclose(np.ravel(log.actions[row]), action, rtol=0, atol=1e-3)
            step |= {"copy": copy, "next_state": log.next_states[row]}
            step |= {"terminated": log.terminated[row], "truncated": log.truncated[row]}
            twin.keep(step | {"reward": log.rewards[row] + bonus(row, twin.clock)})
        if twin.clock.steps == len(log):
            break
        if len(twin.steps) >= copies * result.agent.horizon:
            twin.update()
    return twin
