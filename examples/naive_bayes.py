"""Logistic regression against Gaussian naive Bayes.

Naive Bayes models each feature within each class as a normal. If the two classes share each feature's variance, the
squares cancel from the log-odds, and what is left has the logistic form:

    P(y = 1 | x) = σ(b + w·x),   wⱼ = (μ₁ⱼ − μ₀ⱼ)/σⱼ²,   b = log(π₁/π₀) + Σⱼ (μ₀ⱼ² − μ₁ⱼ²)/(2σⱼ²)

So the two differ only in how they choose w. Naive Bayes assumes that the features are independent within a class,
which lets it learn from fewer rows. Where that is false, logistic regression overtakes it as the rows grow.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.naive_bayes import GaussianNB

import minigraph as mg
from minigraph.models import LogisticRegression

FEATURES, REPEATS = 20, 12
rng = np.random.default_rng(0)
shift = np.linspace(0.1, 0.8, FEATURES)  # of class 1's means from class 0's


def sample(rows, correlation=0.0):
    y = np.arange(rows) % 2
    own, shared = rng.standard_normal((rows, FEATURES)), rng.standard_normal((rows, 1))
    return np.sqrt(1 - correlation) * own + np.sqrt(correlation) * shared + np.outer(y, shift), y


def shared_variance_bayes(X, y):
    model = GaussianNB().fit(X, y)
    model.var_[:] = model.class_prior_ @ model.var_
    return model


def error_rates(rows, correlation, test):
    X, y = sample(rows, correlation)
    # A few rows are always separable, and then only a penalty keeps the weights finite.
    return [1 - model.score(*test) for model in (shared_variance_bayes(X, y), LogisticRegression(l2=0.01).fit(X, y))]


X, y = sample(20_000)
bayes, logistic = shared_variance_bayes(X, y), LogisticRegression().fit(X, y)
(mean0, mean1), variance, prior = bayes.theta_, bayes.var_[0], bayes.class_prior_
w = (mean1 - mean0) / variance
b = np.log(prior[1] / prior[0]) + np.sum((mean0**2 - mean1**2) / (2 * variance))
gap = np.abs(mg.sigmoid(b + X @ w) - bayes.predict_proba(X)[:, 1]).max()
print(f"Naive Bayes with shared variances differs from sigmoid(b + w.x) by at most {gap:.0e}.")
print(f"Its w differs from that of logistic regression by at most {np.abs(w - logistic.coef_[0]).max():.2f}.")

figure, (left, *panels) = plt.subplots(1, 3, figsize=(12.5, 4), layout="constrained")
left.axline((0, 0), slope=1, color="0.7", zorder=0)
left.scatter(w, logistic.coef_[0], color="0.2")
left.set(title="The same weights, on 20,000 rows", xlabel="w from naive Bayes", ylabel="w from logistic regression")

sizes = [10, 20, 40, 80, 160, 400, 1000]
for ax, correlation in zip(panels, [0.0, 0.3], strict=True):
    test = sample(5000, correlation)
    errors = np.array([np.mean([error_rates(m, correlation, test) for _ in range(REPEATS)], axis=0) for m in sizes])
    ax.semilogx(sizes, 100 * errors, "o-", label=["naive Bayes", "logistic regression"])
    title = f"Features with correlation {correlation}" if correlation else "Independent features"
    ax.set(title=title, xlabel="training rows", ylabel="test error, %")
    ax.legend()
    for k in (1, -1):
        print(f"{title}, {sizes[k]} rows: naive Bayes errs on {errors[k, 0]:.1%}, logistic on {errors[k, 1]:.1%}.")
figure.savefig("naive_bayes.png", dpi=110)
