"""Distributions of counts. Their tails are those of a gamma or a beta distribution, in the other argument."""

import math
from typing import Any

import numpy as np

from ..ops import Elementwise, Node, Tensor, where
from ..ops.special import tails
from ..ops.special.declaration import as_float64
from ..ops.special.entropies import xlog1py, xlogy
from ..ops.special.gammas import gammaln
from .distribution import Univariate, precise_if_large


def _is_no_count(k: Any) -> Any:
    return (k < 0) | (k == math.inf) | (abs(k - np.rint(k)) > 0)


is_no_count = Elementwise("is_no_count", _is_no_count, None, expansion=True)  # one op, to keep derivations short


class Discrete(Univariate):
    point, placing = "k", {"loc": 0.0}

    def pmf(self, *args: Tensor | float, **options: Any) -> Any:
        return self._apply("pmf", args, options)

    def logpmf(self, *args: Tensor | float, **options: Any) -> Any:
        return self._apply("logpmf", args, options)

    def _gamma_arguments_in_float64(self, z: Node, *shapes: Node) -> tuple[Any, ...]:
        *counts, rate = shapes  # which stays as it is, and so keeps its stable forms
        return *map(as_float64, (z, *counts)), rate

    def _is_outside(self, z: Node, *shapes: Node) -> Node:
        return is_no_count(z)

    def _ends(self, z: Node, *shapes: Node) -> tuple[Node, Node]:
        return z < 0, z == math.inf


class Poisson(Discrete):
    name, shapes = "poisson", ("mu",)

    def _checks(self, *shapes: Node) -> list[Node]:
        return [shapes[0] >= 0]

    def _log_density(self, z: Node, *shapes: Node) -> Node:
        (mu,) = shapes
        return xlogy(z, mu) - gammaln(z + 1) - mu

    def _tail(self, is_upper: bool, is_log: bool, z: Node, *shapes: Node) -> Any:
        return tails.tail_op(tails.GAMMA, not is_upper, is_log)(_floor(z) + 1, *shapes)


class Binomial(Discrete):
    name, shapes = "binom", ("n", "p")

    def _checks(self, *shapes: Node) -> list[Node]:
        n, p = shapes
        return [n >= 0, n == np.rint(n), p >= 0, p <= 1]

    def _is_outside(self, z: Node, *shapes: Node) -> Node:
        return super()._is_outside(z) | (z > shapes[0])

    def _ends(self, z: Node, *shapes: Node) -> tuple[Node, Node]:
        return z < 0, z >= shapes[0]

    def _log_density(self, z: Node, *shapes: Node) -> Node:
        n, p = shapes
        return gammaln(n + 1) - (gammaln(z + 1) + gammaln(n - z + 1)) + xlogy(z, p) + xlog1py(n - z, -p)

    def _precise_log_density(self, z: Node, *shapes: Node) -> Any:
        n, p = shapes
        usual = self._log_density(z, n, p)
        return precise_if_large(n, usual, lambda: tails.BETA.precise_log_density(z + 1, n - z + 1, p) - np.log1p(n))

    def _tail(self, is_upper: bool, is_log: bool, z: Node, *shapes: Node) -> Any:
        (n, p), k = shapes, _floor(z)
        return tails.tail_op(tails.BETA, not is_upper, is_log)(k + 1, n - k, p)


class NegativeBinomial(Discrete):
    name, shapes = "nbinom", ("n", "p")

    def _checks(self, *shapes: Node) -> list[Node]:
        n, p = shapes
        return [n > 0, p >= 0, p <= 1]  # a sigmoid may round to 0, and its log is still right

    def _log_density(self, z: Node, *shapes: Node) -> Node:
        n, p = shapes
        ways = where(z == 0, 0.0, gammaln(n + z) - gammaln(z + 1) - gammaln(n))  # whose slopes cancel there
        return ways + n * np.log(p) + xlog1py(z, -p)

    def _precise_log_density(self, z: Node, *shapes: Node) -> Any:
        n, p = shapes
        usual = self._log_density(z, n, p)
        return precise_if_large(n + z, usual, lambda: tails.BETA.precise_log_density(n, z + 1, p) + np.log(p / (n + z)))

    def _tail(self, is_upper: bool, is_log: bool, z: Node, *shapes: Node) -> Node:
        n, p = shapes
        return tails.tail_op(tails.BETA, is_upper, is_log)(n, _floor(z) + 1, p)


class Bernoulli(Discrete):
    name, shapes = "bernoulli", ("p",)

    def _checks(self, *shapes: Node) -> list[Node]:
        return [shapes[0] >= 0, shapes[0] <= 1]

    def _is_outside(self, z: Node, *shapes: Node) -> Node:
        return (z != 0) & (z != 1) & (z == z)

    def _ends(self, z: Node, *shapes: Node) -> tuple[Node, Node]:
        return z < 0, z >= 1

    def _log_density(self, z: Node, *shapes: Node) -> Node:
        return xlogy(z, shapes[0]) + xlog1py(1 - z, -shapes[0])

    def _tail(self, is_upper: bool, is_log: bool, z: Node, *shapes: Node) -> Any:
        (p,) = shapes
        if is_upper:
            return (np.log(p) if is_log else p) + 0 * z
        return (np.log1p(-p) if is_log else 1 - p) + 0 * z


def _floor(z: Node) -> Any:
    return np.floor(z.detach())


poisson, binom, nbinom, bernoulli = Poisson(), Binomial(), NegativeBinomial(), Bernoulli()
