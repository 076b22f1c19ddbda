"""Linear and logistic regression as scikit-learn estimators.

A fit codes its `columns` and `targets`, lays out the `terms`, drops the redundant ones (`conditioning`), and minimises
a textbook cost (`costs`, `descent`). Every pass over the rows is a compiled function, so it runs where the data lives.
"""

from .linear import LinearRegression
from .loading import from_dict
from .logistic import LogisticRegression
from .summary import Summary
from .terms import MAX_DEGREE, MAX_TERMS
from .training import FitWarning

__all__ = ["MAX_DEGREE", "MAX_TERMS", "FitWarning", "LinearRegression", "LogisticRegression", "Summary", "from_dict"]
