"""Time `maximum_likelihood` beside statsmodels: a probit and a Poisson regression, each with its standard errors."""

import sys
from functools import partial

import numpy as np
from scipy import special
from statsmodels.discrete.discrete_model import Poisson, Probit
from timing import machine, medians, readable, require_agreement, seconds

from minigraph.models import maximum_likelihood

ROWS, COLUMNS = int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000, 10


def probit(w, X, y):
    chance = special.ndtr(X @ w)
    return y * np.log(chance) + (1 - y) * np.log(1 - chance)


def poisson(w, X, y):
    rate = np.exp(X @ w)
    return y * np.log(rate) - rate - special.gammaln(y + 1)


def ours(log_likelihood, X, y):
    table = maximum_likelihood(log_likelihood, np.zeros(COLUMNS), X, y).summary().table
    return table["estimate"].to_numpy(), table["std_error"].to_numpy()


def theirs(Model, X, y):
    """Newton's method with derivatives written by hand. Checking the rank is optional, and left out."""
    fit = Model(y, X, check_rank=False).fit(method="newton", disp=False)
    return fit.params, fit.bse


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    X = np.column_stack([np.ones(ROWS), rng.standard_normal((ROWS, COLUMNS - 1))])
    z = X @ np.linspace(0.5, -0.3, COLUMNS)
    cases = [(probit, Probit, z + rng.standard_normal(ROWS) > 0), (poisson, Poisson, rng.poisson(np.exp(z)))]
    print("| Fit | minigraph | Its first call | statsmodels | Ratio |\n|---|---|---|---|---|")
    for log_likelihood, Model, y in cases:
        rivals = {"ours": partial(ours, log_likelihood, X, y * 1.0), "theirs": partial(theirs, Model, X, y * 1.0)}
        first = seconds(rivals["ours"])
        require_agreement({name: run() for name, run in rivals.items()}, digits=8)
        own, peer = medians(rivals, rounds=3).values()
        times = " | ".join(map(readable, (own, first, peer)))
        print(f"| {Model.__name__}, {ROWS:,} × {COLUMNS} | {times} | {peer / own:.1f}× |")
    print(f"\n{machine('numpy', 'scipy', 'llvmlite', 'statsmodels')}")
