"""The per-sample loop of logistic regression gives the vectorised gradient. Each sample pulls on w₁ by (a − y)·x₁."""

import matplotlib.pyplot as plt
import numpy as np

import minigraph as mg

rng = np.random.default_rng(0)
m = 20
X = rng.normal(size=(m, 2))
y = (X @ [2, -1] + rng.normal(size=m) > 0) * 1.0
w, b = np.array([0.5, -0.25]), 0.5


def cost(w, b):
    a = mg.sigmoid(X @ w + b)
    return -mg.mean(y * mg.log(a) + (1 - y) * mg.log(1 - a))


dw, db, pulls = np.zeros(2), 0.0, []
for x, label in zip(X, y, strict=True):
    a = mg.sigmoid(x @ w + b)
    dz = a - label
    dw += dz * x
    db += dz
    pulls.append(dz * x[0])
dw, db = dw / m, db / m

engine_dw, engine_db = mg.grad(cost, (0, 1))(w, b)
print(f"loop:   dw = {dw}, db = {db:.8f}")
print(f"engine: dw = {engine_dw}, db = {engine_db:.8f}")
np.testing.assert_allclose([*dw, db], [*engine_dw, engine_db], rtol=1e-12)

figure, ax = plt.subplots(figsize=(8, 4), layout="constrained")
samples = np.arange(1, m + 1)
for label in (0, 1):
    ax.bar(samples[y == label], np.array(pulls)[y == label], label=f"y = {label}")
ax.axhline(0, color="0.5", linewidth=0.8)
ax.axhline(engine_dw[0], color="black", linestyle="--", label=f"their mean, ∂J/∂w₁ = {engine_dw[0]:.4f}")
ax.set(xlabel="sample", xticks=samples, ylabel="(a − y)·x₁", title="Each sample's pull on w₁: below zero, it raises w₁")
ax.legend()
figure.savefig("per_sample_gradient.png")
