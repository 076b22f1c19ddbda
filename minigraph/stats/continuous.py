"""Distributions on the line, each with a location and a scale."""

import math
from typing import Any

import numpy as np

from ..ops import Node, Tensor, log, square, where
from ..ops.special import normals, tails
from .distribution import Univariate, precise_if_large

LOG_ROOT_2PI = math.log(2 * math.pi) / 2


class Continuous(Univariate):
    point, placing = "x", {"loc": 0.0, "scale": 1.0}
    low, high = -math.inf, math.inf

    def pdf(self, *args: Tensor | float, **options: Any) -> Any:
        return self._apply("pdf", args, options)

    def logpdf(self, *args: Tensor | float, **options: Any) -> Any:
        return self._apply("logpdf", args, options)

    def _is_outside(self, z: Node, *shapes: Node) -> Any:
        if self.is_everywhere:
            return np.isinf(z)
        return (z < self.low) | (z == self.high if self.high == math.inf else z > self.high)

    def _ends(self, z: Node, *shapes: Node) -> tuple[Node, Node]:
        return z <= self.low, z >= self.high


class Normal(Continuous):
    name, is_everywhere = "norm", True

    def _log_density(self, z: Node, *shapes: Any) -> Node:
        return -square(z) / 2 - LOG_ROOT_2PI

    def _tail(self, is_upper: bool, is_log: bool, z: Node, *shapes: Any) -> Node:
        return (normals.log_ndtr if is_log else normals.ndtr)(-z if is_upper else z)


class Student(Continuous):
    """With infinitely many degrees of freedom it is the normal."""

    name, shapes, is_everywhere = "t", ("df",), True

    def _log_density(self, z: Node, *shapes: Node) -> Node:
        (df,) = shapes
        return where(df == math.inf, norm._log_density(z), tails.STUDENT.log_density(df, z))

    def _tail(self, is_upper: bool, is_log: bool, z: Node, *shapes: Node) -> Node:
        (df,) = shapes
        return where(
            df == math.inf, norm._tail(is_upper, is_log, z), tails.tail_op(tails.STUDENT, is_upper, is_log)(df, z)
        )


class Gamma(Continuous):
    name, shapes, low = "gamma", ("a",), 0.0

    def _log_density(self, z: Node, *shapes: Node) -> Any:
        return tails.GAMMA.log_density(*shapes, z)

    def _tail(self, is_upper: bool, is_log: bool, z: Node, *shapes: Node) -> Node:
        return tails.tail_op(tails.GAMMA, is_upper, is_log)(*shapes, z)


class ChiSquared(Continuous):
    name, shapes, low = "chi2", ("df",), 0.0

    def _log_density(self, z: Node, *shapes: Node) -> Any:
        return gamma._log_density(z / 2, shapes[0] / 2) - math.log(2)

    def _tail(self, is_upper: bool, is_log: bool, z: Node, *shapes: Node) -> Node:
        return gamma._tail(is_upper, is_log, z / 2, shapes[0] / 2)


class Beta(Continuous):
    name, shapes, low, high = "beta", ("a", "b"), 0.0, 1.0

    def _log_density(self, z: Node, *shapes: Node) -> Any:
        return tails.BETA.log_density(*shapes, z)

    def _precise_log_density(self, z: Node, *shapes: Node) -> Any:
        a, b = shapes
        return precise_if_large(a + b, self._log_density(z, a, b), lambda: tails.BETA.precise_log_density(a, b, z))

    def _tail(self, is_upper: bool, is_log: bool, z: Node, *shapes: Node) -> Node:
        return tails.tail_op(tails.BETA, is_upper, is_log)(*shapes, z)


class Exponential(Continuous):
    name, low = "expon", 0.0

    def _log_density(self, z: Node, *shapes: Node) -> Node:
        return -z

    def _tail(self, is_upper: bool, is_log: bool, z: Node, *shapes: Node) -> Any:
        if is_upper:
            return -z if is_log else np.exp(-z)
        return where(z > 1, np.log1p(-np.exp(-z)), np.log(-np.expm1(-z))) if is_log else -np.expm1(-z)


class LogNormal(Continuous):
    name, shapes, low = "lognorm", ("s",), 0.0

    def _is_outside(self, z: Node, *shapes: Node) -> Any:
        return super()._is_outside(z) | (z == 0)

    def _log_density(self, z: Node, *shapes: Node) -> Any:
        (s,) = shapes
        return norm._log_density(log(z) / s) - log(z) - log(s)

    def _tail(self, is_upper: bool, is_log: bool, z: Node, *shapes: Node) -> Node:
        return norm._tail(is_upper, is_log, log(z) / shapes[0])


class InverseGamma(Continuous):
    name, shapes, low = "invgamma", ("a",), 0.0

    def _is_outside(self, z: Node, *shapes: Node) -> Any:
        return super()._is_outside(z) | (z == 0)

    def _log_density(self, z: Node, *shapes: Node) -> Any:
        return gamma._log_density(1 / z, *shapes) - 2 * log(z)

    def _tail(self, is_upper: bool, is_log: bool, z: Node, *shapes: Node) -> Node:
        return gamma._tail(not is_upper, is_log, 1 / z, *shapes)


class Uniform(Continuous):
    name, low, high = "uniform", 0.0, 1.0

    def _log_density(self, z: Node, *shapes: Node) -> Node:
        return 0 * z

    def _tail(self, is_upper: bool, is_log: bool, z: Node, *shapes: Node) -> Any:
        if is_upper:
            return np.log1p(-z) if is_log else 1 - z
        return log(z) if is_log else z


norm, t, gamma, chi2, beta = Normal(), Student(), Gamma(), ChiSquared(), Beta()
expon, lognorm, invgamma, uniform = Exponential(), LogNormal(), InverseGamma(), Uniform()
