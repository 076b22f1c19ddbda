"""The logistic cost as the textbook prints it, and data for it."""

import numpy as np

import minigraph as mg


def logistic(w, X, y):
    a = mg.sigmoid(X @ w)
    return -mg.mean(y * mg.log(a) + (1 - y) * mg.log(1 - a))


def sample(rows, columns):
    rng = np.random.default_rng(0)
    return rng.normal(size=columns), rng.normal(size=(rows, columns)), rng.integers(0, 2, rows) * 1.0
