"""Distributions under the names and signatures of `scipy.stats`, for nodes and for plain numbers alike.

`polygamma` and `multigammaln` are here too, because SciPy's own are no ufuncs and so cannot take a node.
"""

from .continuous import beta, chi2, gamma, norm, t
from .discrete import binom, nbinom, poisson
from .functions import multigammaln, polygamma
from .multivariate import dirichlet, multivariate_normal

# fmt: off
__all__ = [
    "beta", "binom", "chi2", "dirichlet", "gamma", "multigammaln", "multivariate_normal", "nbinom", "norm", "poisson",
    "polygamma", "t",
]
# fmt: on
