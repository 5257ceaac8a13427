"""PPO's update. A layer is a matrix whose last row is its biases, and a step is a dict."""

import numpy as np

from .network import Adam, activations, batch_gradients, flat, unflat


def outputs(layers, inputs):
    return activations(layers, np.array(inputs), np.tanh)[-1]


def column(steps, name):
    return np.array([step[name] for step in steps])


def advantages(critic, steps, gamma, lam):
    """Each step's discounted sum of the errors that its copy goes on to make in that episode."""

    def error(step):
        future = 0 if step["terminated"] else outputs(critic, step["next_observation"])[0]
        return step["reward"] + gamma * future - outputs(critic, step["observation"])[0]

    errors, found = [error(step) for step in steps], np.zeros(len(steps))
    for first, step in enumerate(steps):
        later = (i for i in range(first, len(steps)) if steps[i]["copy"] == step["copy"])
        for distance, index in enumerate(later):
            found[first] += (gamma * lam) ** distance * errors[index]
            if steps[index]["terminated"] or steps[index]["truncated"]:
                break
    return found


def gaussian(means, log_std, steps):
    """The log probabilities and the entropies, each with its derivatives by both parameters."""
    z = (column(steps, "action") - means) / np.exp(log_std)
    log_probabilities = (-(z**2) / 2 - log_std - np.log(2 * np.pi) / 2).sum(axis=1)
    entropies = np.full(len(z), (log_std + np.log(2 * np.pi * np.e) / 2).sum())
    return (log_probabilities, z / np.exp(log_std), z**2 - 1), (entropies, 0 * z, 0 * z + 1)


def categorical(logits, log_std, steps):
    allowed = np.array([step["allowed"] or [True] * logits.shape[1] for step in steps])
    logs = logits - np.log((np.exp(logits) * allowed).sum(axis=1, keepdims=True))
    p, nothing = np.exp(logs) * allowed, np.zeros((len(steps), 0))
    taken = np.eye(logits.shape[1])[column(steps, "action")[:, 0].astype(int)]
    entropies = -(p * logs).sum(axis=1)
    return (
        ((logs * taken).sum(axis=1), taken - p, nothing),
        (entropies, -p * (logs + entropies[:, None]), nothing),
    )


def policy_loss(parameters, sizes, steps, advantage, settings):
    """The loss, its gradient and its statistics. `parameters` is the weights, then any log std."""
    layers = unflat(parameters, sizes)
    log_std, inputs = parameters[len(flat(layers)) :], column(steps, "observation")
    head = gaussian if len(log_std) else categorical
    (logs, *by_log), (entropies, *by_entropy) = head(outputs(layers, inputs), log_std, steps)
    if len(steps) > 1:
        advantage = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
    ratios, clip = np.exp(logs - column(steps, "log_probability")), settings["clip"]
    gains = np.minimum(ratios * advantage, ratios.clip(1 - clip, 1 + clip) * advantage)
    held = np.where(advantage > 0, ratios > 1 + clip, ratios < 1 - clip)
    by_output, by_log_std = (
        -((ratios * advantage * ~held)[:, None] * of_log + settings["entropy"] * of_entropy)
        / len(steps)
        for of_log, of_entropy in zip(by_log, by_entropy, strict=True)
    )
    by_weight = batch_gradients(layers, inputs, by_output, np.tanh)[0]
    statistics = {
        "policy_loss": -gains,
        "entropy": entropies,
        "approx_kl": ratios - 1 - np.log(ratios),
        "clip_fraction": abs(ratios - 1) > clip,
    }
    loss = -(gains + settings["entropy"] * entropies).mean()
    return loss, np.concatenate([by_weight, by_log_std.sum(axis=0)]), statistics


def value_loss(parameters, sizes, steps, returns, settings):
    layers, inputs = unflat(parameters, sizes), column(steps, "observation")
    errors = outputs(layers, inputs) - returns[:, None]
    gradient = batch_gradients(layers, inputs, errors / len(steps), np.tanh)[0]
    return (errors**2).mean() / 2, gradient, {"value_loss": errors[:, 0] ** 2 / 2}


class Model:
    """The actor's and the critic's parameters, in that order."""

    losses = (policy_loss, value_loss)

    def __init__(self, sizes, actor, critic):
        self.sizes, self.parameters = [sizes, [*sizes[:-1], 1]], [actor, critic]
        self.adams = [Adam(epsilon=1e-5), Adam(epsilon=1e-5)]

    def targets(self, steps, settings):
        """The advantages and the returns."""
        critic = unflat(self.parameters[1], self.sizes[1])
        found = advantages(critic, steps, settings["gamma"], settings["lam"])
        return found, found + outputs(critic, column(steps, "observation"))[:, 0]

    def update(self, steps, settings, stream):
        targets, statistics = self.targets(steps, settings), {}
        for picked in minibatches(len(steps), settings, stream):
            some = [steps[index] for index in picked]
            for part, loss in enumerate(self.losses):
                _, gradient, found = loss(
                    self.parameters[part], self.sizes[part], some, targets[part][picked], settings
                )
                if (length := np.linalg.norm(gradient)) > settings["max_grad_norm"]:
                    gradient *= settings["max_grad_norm"] / length
                move = self.adams[part].move(gradient, settings["learning_rate"])
                self.parameters[part] = self.parameters[part] + move
                for name, numbers in found.items():
                    statistics.setdefault(name, []).extend(numbers)
        means = {name: np.mean(numbers) for name, numbers in statistics.items()}
        variance = targets[1].var() or np.nan
        return means | {"explained_variance": 1 - targets[0].var() / variance}


def minibatches(count, settings, stream):
    order, parts = list(range(count)), min(settings["minibatches"], count)
    for _ in range(settings["epochs"]):
        for last in range(count - 1, 0, -1):
            other = stream.below(last + 1)
            order[last], order[other] = order[other], order[last]
        for part in range(parts):
            yield order[part * count // parts : (part + 1) * count // parts]
