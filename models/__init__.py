"""Linear and logistic regression as scikit-learn estimators, and `maximum_likelihood` for any other model.

A regression codes its `columns` and `targets`, lays out the `terms`, drops the redundant ones (`conditioning`), and
minimises a textbook cost (`costs`, `descent`). Every pass over the rows is compiled, so it runs where the data lives.
"""

from .likelihood import LikelihoodFit, maximum_likelihood
from .linear import LinearRegression
from .loading import from_dict
from .logistic import LogisticRegression
from .summary import Summary
from .terms import MAX_DEGREE, MAX_TERMS
from .training import FitWarning

# fmt: off
__all__ = [
    "MAX_DEGREE", "MAX_TERMS", "FitWarning", "LikelihoodFit", "LinearRegression", "LogisticRegression", "Summary",
    "from_dict", "maximum_likelihood",
]
# fmt: on
