"""Recover a learning rate and a temperature from the choices that they produced."""

import numpy as np
from scipy import optimize

import tdzero as td

ALPHA, TAU = 0.3, 0.2


def subject(alpha, tau):
    return td.QLearning(alpha=alpha, policy=td.Softmax(tau))


# Forty simulated subjects choose between two levers, whose odds swap every fifty trials.
rng, rows = np.random.default_rng(0), []
for who in range(40):
    learner = td.Learner(subject(ALPHA, TAU), states=1, actions=["left", "right"], seed=who)
    for trial in range(200):
        lever = learner.act(0)
        reward = float(rng.random() < (0.8 if (lever == "left") == (trial // 50 % 2) else 0.2))
        learner.observe(0, lever, reward, None, terminated=True)
        rows.append((who, lever, reward))
log = td.Log(
    dict(zip(("who", "action", "reward"), zip(*rows, strict=True), strict=True)), group="who"
)

fit = optimize.minimize(
    lambda settings: -td.replay(subject(*settings), log).log_likelihood,
    x0=[0.5, 1.0],
    bounds=[(0.01, 0.99), (0.02, 5)],
)
print(f"alpha {fit.x[0]:.3f} (truly {ALPHA}), tau {fit.x[1]:.3f} (truly {TAU})")
assert np.allclose(fit.x, [ALPHA, TAU], rtol=0.1)
