"""Likelihoods typed as textbooks print them, against the fits of statsmodels and SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from minigraph.models import maximum_likelihood

discrete, ordinal = (
    pytest.importorskip(f"statsmodels.{name}") for name in ("discrete.discrete_model", "miscmodels.ordinal_model")
)

RNG = np.random.default_rng(0)
X = RNG.standard_normal((300, 2)) * [1, 50] + [0, 100]
ONES = np.column_stack([np.ones(300), X])
Z = X @ [0.6, -0.01] + 1.5
PASSED, COUNTS = Z + RNG.standard_normal(300) > 0, RNG.poisson(np.exp(Z) * RNG.gamma(2, 1 / 2, 300))


def probit(p, X, y):
    chance = special.ndtr(p["b"] + X @ p["w"])
    return y * np.log(chance) + (1 - y) * np.log(1 - chance)


def poisson(p, X, y):
    rate = np.exp(p["b"] + X @ p["w"])
    return np.log(rate**y * np.exp(-rate) / special.gamma(y + 1))


def negative_binomial(p, X, y):
    mean, r = np.exp(p["b"] + X @ p["w"]), 1 / p["alpha"]
    ways = special.gammaln(y + r) - special.gammaln(r) - special.gammaln(y + 1)
    return ways + r * np.log(r / (r + mean)) + y * np.log(mean / (r + mean))


@pytest.mark.parametrize(
    ("log_likelihood", "Peer", "y", "extra"),
    [
        (probit, discrete.Probit, PASSED * 1, {}),
        (poisson, discrete.Poisson, COUNTS, {}),
        (negative_binomial, discrete.NegativeBinomial, COUNTS, {"alpha": 1}),
    ],
)
def test_counts_and_choices(log_likelihood, Peer, y, extra):
    near, far = ({"b": b, "w": [0, w]} | extra for b, w in [(0, 0), (-5, 0.2)])
    fit = maximum_likelihood(log_likelihood, near, X, y)
    assert (fit.converged, fit.compiled) == (True, True)
    guess = fit.summary().table["estimate"].to_numpy() * 1.01
    for robust, cov_type in [(False, "nonrobust"), (True, "HC0")]:
        peer = Peer(y, ONES).fit(guess, "newton", disp=False, cov_type=cov_type, tol=1e-12)
        table = fit.summary(robust).table
        assert_allclose(table.T, [peer.params, peer.bse, peer.tvalues, peer.pvalues, *peer.conf_int().T], rtol=1e-6)
    assert fit.summary().statistics == pytest.approx(
        {"rows": 300, "log-likelihood": peer.llf, "AIC": peer.aic, "BIC": peer.bic}
    )
    assert_allclose(maximum_likelihood(log_likelihood, far, X, y).params["w"], fit.params["w"], rtol=1e-8)


def test_ordered_logit():
    def log_likelihood(p, X, y):
        cuts, z = np.concatenate([[-np.inf], p["cut"], [np.inf]]), X @ p["w"]
        return np.log(special.expit(cuts[y + 1] - z) - special.expit(cuts[y] - z))

    y = np.digitize(Z + np.random.default_rng(1).logistic(size=300), [-0.5, 0.5, 2])
    fit = maximum_likelihood(log_likelihood, {"w": [0, 0], "cut": [-1, 0, 1]}, X, y)
    model = ordinal.OrderedModel(y, X, distr="logit")
    peer = model.fit(np.array([0.5, -0.01, -2, 0, 0.3]), "newton", disp=False)
    assert fit.converged
    assert fit.log_likelihood == pytest.approx(peer.llf, rel=1e-10)
    assert_allclose(fit.params["cut"], model.transform_threshold_params(peer.params)[1:-1], rtol=1e-4)
    # Its other cuts are logs of gaps, and its Hessian is numerical.
    assert_allclose(fit.summary().table[["estimate", "std_error"]][:3].T, [peer.params[:3], peer.bse[:3]], rtol=1e-3)


def test_censored_weibull():
    def log_likelihood(p, t, died):
        survival = np.exp(-((t / p["scale"]) ** p["shape"]))
        density = p["shape"] / p["scale"] * (t / p["scale"]) ** (p["shape"] - 1) * survival
        return died * np.log(density) + (1 - died) * np.log(survival)

    life = 900 * np.random.default_rng(2).weibull(1.7, 100)
    t, died = np.minimum(life, 1000), life < 1000
    fit = maximum_likelihood(log_likelihood, {"shape": 1, "scale": 1}, t, died)
    k, _, scale = stats.weibull_min.fit(stats.CensoredData.right_censored(t, ~died), floc=0)
    assert fit.converged
    assert fit.params == pytest.approx({"shape": k, "scale": scale}, rel=1e-4)
    k, scale = fit.params.values()
    logs, deaths = np.log(t / scale), died.sum()
    hazards = np.exp(k * logs)
    across = -k / scale * hazards @ logs
    information = [[deaths / k**2 + hazards @ logs**2, across], [across, deaths * (k / scale) ** 2]]
    assert_allclose(fit.covariance(), np.linalg.inv(information), rtol=1e-8)
