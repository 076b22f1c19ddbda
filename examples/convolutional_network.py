"""A small convolutional network reads scikit-learn's 8 × 8 digits.

A convolution is two lines of NumPy: look at every 3 × 3 window of the image, and multiply each window by each filter.
Pooling is a reshape and a max. No layer has a backward pass of its own.
"""

import matplotlib.pyplot as plt
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.datasets import load_digits

import minigraph as mg

FILTERS, EPOCHS, BATCH, TRAINING = 8, 8, 50, 1400
rng = np.random.default_rng(0)
digits = load_digits()
order = rng.permutation(len(digits.target))
images, labels = digits.images[order] / 16, digits.target[order]


def scores(p, images):
    windows = sliding_window_view(np.pad(images, ((0, 0), (1, 1), (1, 1))), (3, 3), axis=(1, 2))
    features = np.maximum(np.einsum("nijkl,fkl->nijf", windows, p["filters"]) + p["offsets"], 0)
    pooled = features.reshape(-1, 4, 2, 4, 2, FILTERS).max(axis=(2, 4))
    return np.tensordot(pooled, p["W"], axes=3) + p["b"]


def cost(p, images, labels):
    z = scores(p, images)
    probabilities = np.exp(z) / np.sum(np.exp(z), axis=1, keepdims=True)
    return -np.mean(np.log(np.take_along_axis(probabilities, labels[:, None], axis=1)))


p = {
    "filters": rng.normal(0, 0.4, (FILTERS, 3, 3)),
    "offsets": np.zeros(FILTERS),
    "W": rng.normal(0, 0.1, (4, 4, FILTERS, 10)),
    "b": np.zeros(10),
}
gradient, velocity, accuracies = mg.grad(cost), dict.fromkeys(p, 0.0), []
for _ in range(EPOCHS):
    for batch in rng.permutation(TRAINING).reshape(-1, BATCH):
        for name, slope in gradient(p, images[batch], labels[batch]).items():
            velocity[name] = 0.9 * velocity[name] - 0.1 * slope
            p[name] = p[name] + velocity[name]
    is_right = scores(p, images).argmax(axis=1) == labels
    accuracies.append([100 * is_right[:TRAINING].mean(), 100 * is_right[TRAINING:].mean()])
print(f"{accuracies[-1][1]:.1f}% of {len(labels) - TRAINING} unseen digits are read correctly")

figure = plt.figure(figsize=(10, 4), layout="constrained")
left, right = figure.subfigures(1, 2)
curves = left.subplots()
curves.plot(range(1, EPOCHS + 1), accuracies, "o-", label=["training digits", "unseen digits"])
curves.set(title="Accuracy", xlabel="epoch", ylabel="% correct")
curves.legend()
right.suptitle("The filters that it learned (red adds, blue subtracts)")
for panel, weights in zip(right.subplots(2, FILTERS // 2).flat, p["filters"], strict=True):
    panel.imshow(weights, cmap="RdBu_r", vmin=-abs(weights).max(), vmax=abs(weights).max())
    panel.set(xticks=[], yticks=[])
figure.savefig("convolutional_network.png", dpi=120)
