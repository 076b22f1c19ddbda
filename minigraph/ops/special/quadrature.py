"""The integrals behind the incomplete gamma and beta functions, for what SciPy lacks: far tails, and slopes in shapes.

Each runs from a point away from the mode, and is divided by the integrand there, so it stays in range. A slope in a
shape brings down a log, which gives another integral of the same family. So there are derivatives of every order.
"""

import functools
import math
from typing import Any

import numpy as np

from ...core import Array, Elementwise, Function, chain_mul, sigmoid
from ..base.node import Tensor

STEP, FIRST, LAST = 0.08, -3.7, 60  # of the double exponential rule, whose nodes are at exp(t − exp(−t))
NEGLIGIBLE = 60  # an integrand of exp(−60)
BLOCK = 1024  # entries at a time, so that memory does not grow with the number of nodes


@np.errstate(under="ignore", over="ignore")  # in terms that are negligible beside the rest
def _by_blocks(integral: Function, *args: Array | float) -> Array:
    columns = [np.asarray(x, float).reshape(-1, 1) for x in np.broadcast_arrays(*args)]
    blocks = [integral(*(x[k : k + BLOCK] for x in columns)) for k in range(0, len(columns[0]), BLOCK)]
    return np.concatenate([[], *blocks]).reshape(np.broadcast(*args).shape).astype(np.result_type(*args, 0.5))


def _quadrature_points(slope: Array, curvature: Array, decay: Array) -> tuple[Array, Array]:
    """Return points and weights for a log-concave integrand, which starts so and ends as exp(−decay·v) or faster."""
    width = 1 / np.maximum(1, abs(slope) + np.sqrt(curvature))
    slowest = np.min(decay, where=decay > 0, initial=1)
    t = np.arange(FIRST, min(LAST, math.log(2 * NEGLIGIBLE) - math.log(slowest)), STEP)
    v = width * np.exp(t - np.exp(-t))
    return v, STEP * v * (1 + np.exp(-t))


def _gamma_kernel(j: int, a: Array, x: Array, side: Array) -> Any:
    v, weights = _quadrature_points(a - x, x, a)
    s = side * v
    return np.sum(weights * s**j * np.exp(a * s - x * np.expm1(s)), 1)


@functools.cache
def gamma_integral(j: int) -> Elementwise:
    """Return the op for ∫ logʲ(t/x) (t/x)ᵃ eˣ⁻ᵗ dt/t. Its inputs are a, x and a side: −1 for t < x, and 1 for t > x."""
    kernel = functools.partial(_by_blocks, functools.partial(_gamma_kernel, j))
    slopes = (functools.partial(_gamma_slope, j, i) for i in range(2))
    return Elementwise(f"gamma_integral_{j}", kernel, *slopes, None, internal=True)


def _gamma_slope(j: int, i: int, out: Tensor, a: Tensor, x: Tensor, side: Tensor) -> Tensor:
    if i == 0:
        return gamma_integral(j + 1)(a, x, side)
    return (chain_mul(x - a, out) - (j * gamma_integral(j - 1)(a, x, side) if j else side)) / x


def _beta_kernel(j: int, k: int, a: Array, b: Array, z: Array) -> Any:
    x, y = sigmoid(z), sigmoid(-z)
    v, weights = _quadrature_points(a * y - b * x, (a + b) * x * y, a)
    second = -np.where(x * np.expm1(-v) > -0.5, np.log1p(x * np.expm1(-v)), np.log(y + x * np.exp(-v)))
    first = np.where(v < 500, -np.log1p(y * np.expm1(v)), second - v)
    return np.sum(weights * first**j * second**k * np.exp(a * first + b * second), 1)


@functools.cache
def beta_integral(j: int, k: int) -> Elementwise:
    """Return the op for ∫ logʲ(p) logᵏ(q) pᵃ qᵇ ds over s < z, for p = σ(s)/σ(z) and q = σ(−s)/σ(−z).

    Its inputs are a, b and z.
    """
    kernel = functools.partial(_by_blocks, functools.partial(_beta_kernel, j, k))
    slopes = (functools.partial(_beta_slope, j, k, i) for i in range(3))
    return Elementwise(f"beta_integral_{j}_{k}", kernel, *slopes, internal=True)


def _beta_slope(j: int, k: int, i: int, out: Tensor, a: Tensor, b: Tensor, z: Tensor) -> Tensor:
    if i < 2:
        return beta_integral(j + 1 - i, k + i)(a, b, z)
    x, y = sigmoid(z), sigmoid(-z)
    slope = chain_mul(chain_mul(b, x) - chain_mul(a, y), out)
    if j:
        slope = slope - j * chain_mul(y, beta_integral(j - 1, k)(a, b, z))
    if k:
        slope = slope + k * chain_mul(x, beta_integral(j, k - 1)(a, b, z))
    return slope if j or k else slope + 1
