"""Emphatic TD(λ) as a `Rule` on features: the values of walking right, from walking at random."""

import numpy as np

import tdzero as td

walk = td.envs.RandomWalk()
features = td.Lookup(np.vander(np.linspace(-1, 1, len(walk.states)), 3))


def emphatic_td(q, step, params):
    trace, followon = step.memory
    ratio, w = params.ratios[step.action], q[:, 0]
    error = step.reward + step.gamma * step.next_values[0] - step.values[0]
    followon[0] += 1
    emphasis = params.lam + (1 - params.lam) * followon[0]
    trace[:] = ratio * (step.gamma * params.lam * trace + emphasis * step.x)
    w += step.alpha * error * trace
    followon[0] *= step.gamma * ratio
    if step.terminated or step.truncated:
        trace[:], followon[0] = 0.0, 0.0
    return error


agent = td.Rule(
    emphatic_td,
    features=features,
    memory={"trace": len(features), "followon": 1},
    params={"lam": 0.5, "ratios": np.array([0.3, 0.7]) / 0.5},
    policy=td.EpsilonGreedy(1.0),
    alpha=0.002,
    gamma=0.9,
    compile=True,
)

if __name__ == "__main__":
    q = td.train(agent, walk, steps=200_000, seed=0).q
    exact = td.evaluate(walk, np.tile([0.3, 0.7], (len(walk.states), 1)), gamma=0.9).v
    for state, value in zip(walk.states[1:-1], exact[1:-1], strict=True):
        print(f"{state}: learned {q(state)[0]:.2f}, exact {value:.2f}")
