"""Why logistic regression uses cross-entropy: it is convex in z, and squared error through a sigmoid is not.

The label is 1. Where the second derivative is negative, a prediction that is more wrong is pushed less.
"""

import matplotlib.pyplot as plt
import numpy as np

import minigraph as mg

y = 1


def cross_entropy(z):
    a = mg.sigmoid(z)
    return -(y * mg.log(a) + (1 - y) * mg.log(1 - a))


def squared_error(z):
    return (mg.sigmoid(z) - y) ** 2


z = np.linspace(-6, 6, 241)
figure, axes = plt.subplots(2, 2, figsize=(9, 5.5), sharex=True, layout="constrained")
for (top, bottom), loss in zip(axes.T, (cross_entropy, squared_error), strict=True):
    curvature = np.array([mg.grad(mg.grad(loss))(point) for point in z])
    name, convex = loss.__name__.replace("_", " "), np.all(curvature >= 0)
    print(f"{name}: the least second derivative is {curvature.min():.4f}")
    top.plot(z, loss(z))
    top.set(title=f"{name}: {'convex' if convex else 'not convex'}", ylabel="L")
    bottom.plot(z, curvature)
    bottom.axhline(0, color="0.5", linewidth=0.8)
    bottom.fill_between(z, curvature, where=curvature < 0, color="tab:red", alpha=0.3)
    bottom.set(xlabel="z", ylabel="∂²L/∂z²")
figure.savefig("convex_losses.png")
