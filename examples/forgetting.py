"""Catastrophic forgetting: learn a sine, then see only its right half, raised by 1.

RBFs are local, so they keep the left half. Every weight of a network reaches everywhere.
"""

import matplotlib.pyplot as plt
import numpy as np

import tdzero as td

rng, x = np.random.default_rng(0), np.linspace(-np.pi, np.pi, 300)
left = x < 0
learners = {
    "30 RBFs": (td.LinearQ(td.RBF.grid(-np.pi, np.pi, 30), 1), 0.2),
    "Network": (td.NetworkQ(td.Scaled(-1, 1), 1, (32, 32), seed=0), 0.02),
}

figure, panels = plt.subplots(1, 2, figsize=(9, 3.5), sharey=True, layout="constrained")
for (name, (q, alpha)), panel in zip(learners.items(), panels, strict=True):
    panel.axvspan(0, np.pi, color="0.92", label="refitted here")
    panel.plot(x, np.sin(x), "k:", label="sine")
    for stage, low, lift, samples in (("before", -np.pi, 0, 15_000), ("after", 0, 1, 5000)):
        for point in rng.uniform(low, np.pi, samples):
            q.correct(point, 0, np.sin(point) + lift, alpha)
        error = np.abs(q(x, 0) - np.sin(x))[left].mean()
        print(f"{name}, {stage}: mean error on the left half {error:.3f}")
        panel.plot(x, q(x, 0), label=stage)
    panel.set(title=name, xlabel="x")
panels[0].legend()
figure.savefig("forgetting.png")
