"""Linear and circular decision boundaries.

Logistic regression predicts class 1 where its score is above 0, so the boundary has the shape of the score. With
b + w₁x₁ + w₂x₂ it is a line. Add the squares, and it can be a circle: −4 + x₁² + x₂² = 0. The model is still linear in
its coefficients, so the fit is as easy as before.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from minigraph.models import LogisticRegression

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.uniform(-3, 3, (500, 2)), columns=["x1", "x2"])
noise = rng.logistic(0, 0.4, len(X))
beyond_line = pd.Series(X.x1 + X.x2 + noise > 1, name="x1 + x2 > 1")
beyond_circle = pd.Series(X.x1**2 + X.x2**2 + noise > 4, name="x1² + x2² > 4")
cases = [("A line", beyond_line, 1), ("No line fits a circle", beyond_circle, 1), ("The squares do", beyond_circle, 2)]

figure, axes = plt.subplots(1, 3, figsize=(12, 4.9), layout="constrained")
for ax, (title, y, degree) in zip(axes, cases, strict=True):
    model = LogisticRegression(degree=degree).fit(X, y)
    model.plot_boundary(X, y, ax=ax)
    ax.set(title=f"{title}: degree {degree}, {model.score(X, y):.0%} right", aspect="equal")
figure.savefig("decision_boundaries.png", dpi=110)

print(model.summary())
estimate = model.summary().table["estimate"]
radius = np.sqrt(-estimate["intercept"] / estimate[["x1^2", "x2^2"]].mean())
print(f"\nThe squares have about equal weights and the other slopes are near 0: a circle of radius {radius:.2f}.")
