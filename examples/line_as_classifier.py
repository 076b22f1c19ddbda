"""Why a straight line is a poor classifier.

Fit a line to labels of 0 and 1, and predict a pass where it is above ½. That works until a few students study far
longer than the rest. They pass, as anyone would guess, yet squared error punishes the line for rising above 1 at them.
It tilts, and the boundary moves into the passes. Log-loss hardly notices rows that it gets right with confidence.
"""

import matplotlib.pyplot as plt
import numpy as np

from minigraph.models import LinearRegression, LogisticRegression

rng = np.random.default_rng(0)
hours = rng.uniform(0, 10, 60)
passed = (hours + rng.logistic(0, 0.4, 60) > 7).astype(int)
samples = {
    "60 students": (hours, passed),
    "With 6 more, who studied long and passed": (np.r_[hours, rng.uniform(30, 40, 6)], np.r_[passed, [1] * 6]),
}

figure, axes = plt.subplots(2, figsize=(8, 6.5), sharex=True, layout="constrained")
grid = np.linspace(0, 40, 400)[:, None]
for ax, (title, (x, y)) in zip(axes, samples.items(), strict=True):
    X = x[:, None]
    line, logistic = LinearRegression().fit(X, y), LogisticRegression().fit(X, y)
    fits = {
        "straight line": (line.predict(grid), (0.5 - line.intercept_) / line.coef_[0]),
        "logistic": (logistic.predict_proba(grid)[:, 1], -logistic.intercept_[0] / logistic.coef_[0, 0]),
    }
    print(title)
    for colour, (name, (curve, boundary)) in zip(["C3", "C0"], fits.items(), strict=True):
        label = f"{name}: boundary at {boundary:.1f} hours, {np.sum((x > boundary) != y)} wrong"
        print(f"  {label}")
        ax.plot(grid, curve, color=colour, label=label)
        ax.axvline(boundary, color=colour, linestyle=":")
    ax.scatter(x, y, s=14, color="0.25", zorder=3)
    ax.set(title=title, ylabel="passed", ylim=(-0.25, 1.4), yticks=[0, 0.5, 1])
    ax.legend(loc="lower right")
axes[-1].set_xlabel("hours of study")
figure.savefig("line_as_classifier.png", dpi=120)
