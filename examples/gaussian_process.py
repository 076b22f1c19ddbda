"""Gaussian process regression, with the kernel's settings chosen by the marginal likelihood.

For a kernel matrix K, the negative log-likelihood of y is ½·yᵀK⁻¹y + ½·log det K, plus a constant. The first term
rewards a good fit, and the second charges for a kernel that could have fitted anything. Both are written here in plain
NumPy, and the gradient goes through the linear algebra.
"""

import matplotlib.pyplot as plt
import numpy as np

import minigraph as mg

rng = np.random.default_rng(0)
t = np.sort(np.concatenate([rng.uniform(0, 4, 25), rng.uniform(6.5, 10, 20)]))  # with a gap in the middle
y = np.sin(t) + 0.5 * np.sin(2.3 * t) + rng.normal(0, 0.15, len(t))


def kernel(logs, a, b):
    return np.exp(2 * logs["height"]) * np.exp(-(((a[:, None] - b) / np.exp(logs["length"])) ** 2) / 2)


def covariance(logs):
    return kernel(logs, t, t) + np.exp(2 * logs["noise"]) * np.eye(len(t))


def cost(logs):
    K = covariance(logs)
    return y @ np.linalg.solve(K, y) / 2 + np.linalg.slogdet(K).logabsdet / 2


def predict(logs, points):
    """The mean and the standard deviation of the curve at these points."""
    between = kernel(logs, t, points)
    weights = np.linalg.solve(covariance(logs), between)
    return y @ weights, np.sqrt(np.exp(2 * logs["height"]) - np.sum(between * weights, axis=0))


start = {"height": 0.0, "length": np.log(2.5), "noise": np.log(0.3)}  # logs, so that each stays positive
best = mg.minimize(cost, start).x

grid = np.linspace(-0.5, 10.5, 300)
figure, panels = plt.subplots(1, 2, figsize=(10, 4), sharey=True, layout="constrained")
for panel, title, logs in zip(panels, ["A first guess", "The most likely settings"], [start, best], strict=True):
    settings = ", ".join(f"{name} {np.exp(value):.2f}" for name, value in logs.items())
    print(f"{title}: {settings}; cost {cost(logs):.1f}")
    mean, spread = predict(logs, grid)
    panel.fill_between(grid, mean - 2 * spread, mean + 2 * spread, alpha=0.25, label="± 2 standard deviations")
    panel.plot(grid, mean, label="mean")
    panel.plot(t, y, "k.", label="data")
    panel.set(title=f"{title}\n{settings}", xlabel="t")
panels[0].set(ylabel="y")
panels[0].legend(loc="lower left")
figure.savefig("gaussian_process.png", dpi=120)
