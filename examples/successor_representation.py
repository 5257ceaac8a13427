"""A successor representation as a `Rule`: where a walk goes, and so what a reward is worth."""

import numpy as np

import tdzero as td

walk = td.envs.RandomWalk()
features = td.Lookup(np.eye(len(walk.states)))


def successor(q, step):
    successors, rewards = step.memory
    errors = step.x + (step.gamma * step.next_x - step.x) @ successors
    surprise = step.reward - step.x @ rewards
    for i in step.active:
        successors[i] += step.alpha * step.x[i] * errors
        rewards[i] += step.alpha * step.x[i] * surprise
    q[:, 0] = successors @ rewards
    return surprise


agent = td.Rule(
    successor,
    features=features,
    memory={"successors": (len(features), len(features)), "rewards": len(features)},
    policy=td.EpsilonGreedy(1.0),
    alpha=0.005,
    gamma=0.9,
    compile=True,
)

if __name__ == "__main__":
    result = td.train(agent, walk, steps=100_000, seed=0)
    print("Discounted visits from C:", result.memory.successors[3].round(2))
    print("Values:", result.q.values[:, 0].round(2))
    paid_at_a = np.eye(len(walk.states))[1]
    print("Values if only A paid:", (result.memory.successors @ paid_at_a).round(2))
