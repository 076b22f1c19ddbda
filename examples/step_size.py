"""Why no single step suits a numerical derivative, and how a wrong gradient shows.

A wide step errs by truncation and a narrow one by rounding, so the error makes a V.
A claim fails if its own error lies well above the tip.
"""

import matplotlib.pyplot as plt
import numpy as np

import minigraph as mg


def softplus(z):
    return np.log(1 + np.exp(z))


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


claims = {"A right claim": sigmoid, "A claim that is off by 0.001%": lambda z: 1.00001 * sigmoid(z)}

figure, axes = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
for ax, (title, claim) in zip(axes, claims.items(), strict=True):
    report = mg.gradcheck(softplus, 0.75, grad=claim)
    print(report)
    report.plot(ax)
    ax.set(title=f"{title}: {report.verdict}", ylim=(1e-17, 10))
figure.savefig("step_size.png")
