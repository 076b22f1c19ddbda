"""Bessel functions. Each slope is the half sum or difference of the neighbouring orders, which holds at 0 too."""

from functools import partial
from typing import Any

import numpy as np

from ...core import Array, Rule, chain_mul
from ..base.kinds import Composite
from ..base.node import Tensor
from ..base.registry import implements
from ..math.elementwise import POSITIVE, sign
from .approximations import polynomial
from .asymptotics import power_law_slope
from .declaration import Quotient, Special, SpecialWithFractions, scipy_kernel

FAR = 1000  # a series gives the slope where |x| > FAR·(1 + |order|)
TINY = 1e-100


def _first_kind(name: str, n: Array | float, x: Array) -> Any:
    """Return SciPy's function of this name. Near 0 that underflows too soon, so there it is continued as a power."""
    kernel, is_tiny = scipy_kernel(name), (np.abs(x) < TINY) & (x != 0)
    usual = kernel(n, x)
    if not np.any(is_tiny):
        return usual
    power = np.where(np.rint(n) == n, np.abs(n), n)
    continued = kernel(n, TINY * np.sign(x)) * (np.abs(x) / TINY) ** power
    return np.where(is_tiny & (usual == 0), continued, usual)


jv: Special = Special("jv", None, lambda out, n, x: (jv(n - 1.0, x) - jv(n + 1.0, x)) / 2, sympy="besselj(a, b)")
yv: Special = Special("yv", None, lambda out, n, x: (yv(n - 1.0, x) - yv(n + 1.0, x)) / 2, sympy="bessely(a, b)")
iv: Special = Special("iv", None, lambda out, n, x: (iv(n - 1.0, x) + iv(n + 1.0, x)) / 2, sympy="besseli(a, b)")
kv: Special = Special("kv", None, lambda out, n, x: -(kv(n - 1.0, x) + kv(n + 1.0, x)) / 2, sympy="besselk(a, b)")
# These two drop the fraction of the order.
yn = implements("special.yn")(Composite("yn", lambda n, x: yv(sign(1.0 * n) * (abs(1.0 * n) // 1), x)))
kn = implements("special.kn")(Composite("kn", lambda n, x: kv(abs(1.0 * n) // 1, x)))

j0: Special = Special("j0", lambda out, x: -j1(x), sympy="besselj(0, a)")
j1: Special = Special("j1", lambda out, x: (j0(x) - jv(2, x)) / 2, sympy="besselj(1, a)")
y0: Special = Special("y0", lambda out, x: -y1(x), domain=POSITIVE, sympy="bessely(0, a)")
y1: Special = Special("y1", lambda out, x: y0(x) - out / x, domain=POSITIVE, sympy="bessely(1, a)")
i0: Special = Special("i0", lambda out, x: i1(x), sympy="besseli(0, a)")
i1: Special = Special("i1", lambda out, x: (i0(x) + iv(2, x)) / 2, sympy="besseli(1, a)")
k0: Special = Special("k0", lambda out, x: -k1(x), domain=POSITIVE, sympy="besselk(0, a)")
k1: Special = Special("k1", lambda out, x: -k0(x) - out / x, domain=POSITIVE, sympy="besselk(1, a)")


def _declare_scaled(name: str, slope: Rule, *, is_k: bool, order: int | None = None, **facts: Any) -> Special:
    """Return the op for K·exp(x) or I·exp(−|x|), which stay in range. With no `order`, that is its first input.

    Far out, the terms of `slope` cancel. There Bessel's equation gives x·f′/f = −½ + c·r − c·r² + ½c(3 + c)·r³, where
    r is 1/x for K, and −1/|x| for I.
    """

    def fraction(out: Tensor, *inputs: Tensor) -> Quotient:
        n: Any = inputs[0] if order is None else order
        x, c = inputs[-1], 0.5 * (0.5 - n) * (0.5 + n)

        def exponent(r: Any) -> Any:
            return polynomial(r if is_k else -abs(r), [c * (3 + c) / 2, -c, c, -0.5])

        return power_law_slope(slope(out, *inputs), out, x, abs(x) > FAR * (1.0 + abs(n)), exponent)

    no_rule_for_order = [None] if order is None else []
    return SpecialWithFractions(name, *no_rule_for_order, fraction, shown=[*no_rule_for_order, slope], **facts)


ive: Special = _declare_scaled(
    "ive",
    lambda out, n, x: (ive(n - 1, x) + ive(n + 1, x)) / 2 - chain_mul(sign(x), out),
    is_k=False,
    kink=lambda n, x: x,
    sympy="besseli(a, b)*exp(-Abs(b))",
)
kve: Special = _declare_scaled(
    "kve", lambda out, n, x: out - (kve(n - 1, x) + kve(n + 1, x)) / 2, is_k=True, sympy="besselk(a, b)*exp(b)"
)
i0e: Special = _declare_scaled(
    "i0e",
    lambda out, x: i1e(x) - chain_mul(sign(x), out),
    is_k=False,
    order=0,
    kink=lambda x: x,
    sympy="besseli(0, a)*exp(-Abs(a))",
)
i1e: Special = _declare_scaled(
    "i1e",
    lambda out, x: (i0e(x) + ive(2, x)) / 2 - chain_mul(sign(x), out),
    is_k=False,
    order=1,
    kink=lambda x: x,
    sympy="besseli(1, a)*exp(-Abs(a))",
)
k0e: Special = _declare_scaled(
    "k0e", lambda out, x: out - k1e(x), is_k=True, order=0, domain=POSITIVE, sympy="besselk(0, a)*exp(a)"
)
k1e: Special = _declare_scaled(
    "k1e", lambda out, x: out - k0e(x) - out / x, is_k=True, order=1, domain=POSITIVE, sympy="besselk(1, a)*exp(a)"
)

FIRST_KIND = (jv, iv, ive)
for _op in FIRST_KIND:
    _op.forward = partial(_first_kind, _op.name)
