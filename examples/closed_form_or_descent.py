"""The closed form against gradient descent, as the number of features grows.

With m rows and n features, solving least squares exactly takes about m·n² + n³ operations, and one step of descent
about m·n. So descent wins once n is large beside the number of steps that it needs. The catch is in that number: it
grows as the features become correlated, while the closed form does the same work regardless. That is why
`LinearRegression(solver="auto")` solves exactly until the terms run into thousands.
"""

import time

import matplotlib.pyplot as plt
import numpy as np
from threadpoolctl import threadpool_limits

import minigraph as mg

ROWS = 6000
rng = np.random.default_rng(0)
threadpool_limits(1)  # on a busy machine, the threads of BLAS wait for one another and spoil the timings


def cost(w, X, y):
    return mg.mean((X @ w - y) ** 2) / 2


gradient = mg.compile(mg.grad(cost))


def closed_form(X, y):
    """w = (XᵀX)⁻¹Xᵀy, found by factorising X, which keeps more digits than the inverse would."""
    return np.linalg.lstsq(X, y)[0]


def descend(X, y, step):
    """The weights at which the gradient has fallen a millionfold, and the number of steps to them."""
    w, steps = np.zeros(X.shape[1]), 0
    small = 1e-6 * np.linalg.norm(slope := gradient(w, X, y))
    while np.linalg.norm(slope) > small:
        w, steps = w - step * slope, steps + 1
        slope = gradient(w, X, y)
    return w, steps


def problem(features, correlation=0.0):
    """Data, and a step of one over the cost's greatest curvature, which is known for such columns."""
    own, shared = rng.standard_normal((ROWS, features)), rng.standard_normal((ROWS, 1))
    X = np.sqrt(1 - correlation) * own + np.sqrt(correlation) * shared
    curvature = (1 + (features - 1) * correlation) * (1 + np.sqrt(features / ROWS)) ** 2
    return X, X @ rng.standard_normal(features) + rng.standard_normal(ROWS), 1 / curvature


def timed(solve, *args):
    """The result and the seconds of the quickest of three runs. The first one also compiles."""
    runs = []
    for _ in range(3):
        start = time.perf_counter()
        runs.append((solve(*args), time.perf_counter() - start))
    return min(runs, key=lambda run: run[1])


sizes, seconds = [2, 10, 30, 100, 300, 800], []
print("features  closed form    descent  steps  largest difference")
for features in sizes:
    X, y, step = problem(features)
    (exact, exact_time), ((w, steps), descent_time) = timed(closed_form, X, y), timed(descend, X, y, step)
    seconds.append([exact_time, descent_time])
    print(f"{features:8}  {exact_time:9.4f} s  {descent_time:7.4f} s  {steps:5}  {np.abs(w - exact).max():18.1e}")

correlations = [0, 0.2, 0.4, 0.6, 0.8, 0.9, 0.95]
steps = [descend(*problem(10, correlation))[1] for correlation in correlations]

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
left.loglog(sizes, seconds, "o-", label=["closed form", "gradient descent"])
left.set(title=f"Independent features, {ROWS:,} rows", xlabel="features", ylabel="seconds")
left.legend()
right.semilogy(correlations, steps, "o-", color="C1")
right.set(title="Descent slows as 10 features grow alike", xlabel="correlation between features", ylabel="steps")
figure.savefig("closed_form_or_descent.png", dpi=120)
