"""Fitted Q-iteration on the continuous walk, with an SVR, a Gaussian process and trees."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.svm import SVR

import tdzero as td

GAMMA = 0.9
REGRESSORS = {
    "SVR": SVR(gamma=30, epsilon=0.01),
    "Gaussian process": GaussianProcessRegressor(kernels.RBF(0.15), alpha=0.01, optimizer=None),
    "Extra trees": ExtraTreesRegressor(10, min_samples_leaf=3),
}

walk, x = td.envs.ContinuousWalk(), np.linspace(0.02, 0.98, 200)
# The true value of going right, by simulation: gamma to the power of the steps that fall short.
paths = np.random.default_rng(0).uniform(0.15, 0.2, (1000, 1, 7)).cumsum(axis=2)
truth = (GAMMA ** (x[:, None] + paths < 1).sum(axis=2)).mean(axis=0)

figure, panels = plt.subplots(1, 3, figsize=(11, 3.5), sharey=True, layout="constrained")
for (name, regressor), panel in zip(REGRESSORS.items(), panels, strict=True):
    fit = td.FittedQ(regressor, GAMMA, iterations=15).fit(walk, steps=600, seed=0)
    print(f"{name}: mean error of Q(x, right) {np.abs(fit.q(x, 'right') - truth).mean():.3f}")
    panel.plot(x, fit.q(x), label=list(walk.actions))
    panel.plot(x, truth, "k:", label="right, true")
    panel.set(title=name, xlabel="position")
panels[0].set(ylabel="Q")
panels[0].legend()
figure.savefig("fitted_q.png")
