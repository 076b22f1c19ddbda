"""Distributions of vectors."""

import math
from typing import Any

import numpy as np

from .. import ops
from ..ops import Node, Operand, Tensor, where
from ..ops.special.declaration import as_float64
from ..ops.special.entropies import xlogy
from ..ops.special.gammas import digamma, gammaln
from .distribution import Distribution, require

LOG_2PI = math.log(2 * math.pi)


class Dirichlet(Distribution):
    name = "dirichlet"

    def logpdf(self, x: Operand, alpha: Operand) -> Any:
        """Return the log density.

        The components run along the first axis of x, and the last of them may be left out.
        """
        return self.op("logpdf")(x, alpha)

    def pdf(self, x: Tensor, alpha: Tensor) -> Any:
        return ops.exp(self.logpdf(x, alpha))

    def entropy(self, alpha: Tensor) -> Tensor:
        return self.op("entropy")(alpha)

    def _expanded(self, method: str, *args: Node, **options: Any) -> Any:
        *x, alpha = args
        wide = as_float64(alpha)  # as large values of log Γ cancel
        found = _dirichlet_logpdf(x[0], wide) if method == "logpdf" else _dirichlet_entropy(wide)
        return found.astype(alpha.dtype, copy=False)


def _log_beta(alpha: Node) -> Any:
    if alpha.ndim != 1:
        raise ValueError(f"dirichlet takes alpha as a vector, not with shape {alpha.shape}.")
    fault = require(~(alpha <= 0), "dirichlet needs every alpha to be positive.")
    return ops.sum(gammaln(alpha) + fault) - gammaln(ops.sum(alpha))


def _dirichlet_logpdf(x: Node, alpha: Node) -> Any:
    log_beta = _log_beta(alpha)
    if not x.ndim or len(alpha) - len(x) not in (0, 1):
        raise ValueError(f"dirichlet takes x with {len(alpha)} rows, or one fewer, and not with shape {x.shape}.")
    if len(x) < len(alpha):
        x = ops.concatenate([x, 1 - ops.sum(x, 0, keepdims=True)])
    tolerance = max(1e-9, 10 * float(np.finfo(x.dtype).eps))
    is_off = (abs(ops.sum(x, 0) - 1) > tolerance) | np.any(x < 0, 0)
    fault = require(~is_off, "dirichlet needs the entries of x to be at least 0, and to sum to 1 along the first axis.")
    return np.squeeze(ops.sum(xlogy(alpha.reshape((-1,) + (1,) * (x.ndim - 1)) - 1, x), 0) - log_beta + fault)


def _dirichlet_entropy(alpha: Node) -> Any:
    total = ops.sum(alpha)
    return _log_beta(alpha) + (total - len(alpha)) * digamma(total) - ops.sum((alpha - 1) * digamma(alpha))


class MultivariateNormal(Distribution):
    """The normal distribution of a vector.

    As in SciPy, only the lower triangle of cov is read, and a number or a vector stands for a diagonal.
    """

    name = "multivariate_normal"

    def logpdf(self, x: Any, mean: Any = None, cov: Any = 1, allow_singular: bool = False) -> Any:
        op = self.op("logpdf")
        return op(x, *_with_defaults(mean, cov), allow_singular=bool(allow_singular))

    def pdf(self, x: Any, mean: Any = None, cov: Any = 1, allow_singular: bool = False) -> Any:
        return ops.exp(self.logpdf(x, mean, cov, allow_singular))

    def entropy(self, mean: Any = None, cov: Any = 1) -> Any:
        return self.op("entropy")(*_with_defaults(mean, cov))

    def _expanded(self, method: str, *args: Any, **options: Any) -> Any:
        return _normal_logpdf(*args, **options) if method == "logpdf" else _normal_entropy(*args)


def _with_defaults(mean: Operand | None, cov: Tensor) -> tuple[Operand, Tensor]:
    cov = 1 if cov is None else cov
    if mean is None:
        shape = ops.as_operand(cov).shape
        mean = np.zeros(shape[0] if len(shape) > 1 else 1, np.int8)
    return mean, cov


def _as_vector_and_matrix(mean: Node, cov: Node) -> tuple[Node, Node]:
    size = mean.size
    if (mean.ndim > 1 and size > 1) or cov.shape not in ((), (size,), (size, size)):
        raise ValueError(f"multivariate_normal cannot take a mean of shape {mean.shape} with a cov of {cov.shape}.")
    return mean.reshape(size), cov if cov.ndim == 2 else where(np.eye(size, dtype=bool), cov, 0)


def _root_and_log_det(cov: Node) -> tuple[Node, Node]:
    try:
        root: Any = np.linalg.cholesky(cov)
    except np.linalg.LinAlgError:
        raise np.linalg.LinAlgError(
            "multivariate_normal needs cov to be positive definite. If it is singular, pass allow_singular=True."
        ) from None
    return root, 2 * ops.sum(np.log(np.diagonal(root)))


def _normal_logpdf(x: Node, mean: Node, cov: Node, allow_singular: bool) -> Any:
    mean, cov = _as_vector_and_matrix(mean, cov)
    gaps = (x.reshape((-1, 1)) if len(mean) == 1 and x.ndim < 2 else x) - mean
    if allow_singular:
        return np.squeeze(_singular_logpdf(gaps, cov))
    root, log_det = _root_and_log_det(cov)
    distances = ops.sum(ops.square(gaps @ np.linalg.inv(root).T), -1)
    return np.squeeze(-(distances + (log_det + len(mean) * LOG_2PI)) / 2)


def _singular_logpdf(gaps: Node, cov: Node) -> Any:
    """Return the density within the span of cov. The thresholds are SciPy's."""
    cov = np.tril(cov) + np.tril(cov, -1).T
    variances, cutoff = np.linalg.eigvalsh(cov), (1e6 if cov.dtype == np.float64 else 1e3) * np.finfo(cov.dtype).eps
    least = cutoff * ops.max(abs(variances.detach()))  # type: ignore[attr-defined]
    fault = require(~np.any(variances < -least), "multivariate_normal needs cov to be positive semidefinite.")
    is_kept = variances > least
    log_det = ops.sum(where(is_kept, np.log(where(is_kept, variances, 1)) + LOG_2PI, 0))
    solved = gaps @ np.linalg.pinv(cov, cutoff)
    is_off = np.any(~is_kept) & (ops.norm((gaps - solved @ cov).detach(), axis=-1) >= 1e3 * least)
    return where(is_off, -math.inf, -(ops.sum(solved * gaps, -1) + log_det) / 2) + fault


def _normal_entropy(mean: Node, cov: Node) -> Any:
    mean, cov = _as_vector_and_matrix(mean, cov)
    return (len(mean) * (LOG_2PI + 1) + _root_and_log_det(cov)[1]) / 2


dirichlet, multivariate_normal = Dirichlet(), MultivariateNormal()
