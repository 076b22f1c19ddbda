"""`logit`, the entropies, and the other functions of SciPy's that are made of logs and powers."""

import numpy as np

from ...core import chain_mul, log, power
from ..base.node import Tensor
from ..base.registry import implements
from ..base.tracing import may_hold
from ..math.elementwise import POSITIVE, expm1, log1p, where
from .declaration import Special


def _ratio(x: Tensor, y: Tensor) -> Tensor:
    """Return x/y, where 0/0 is 0: with x = 0 these functions do not depend on y."""
    return x / (y + ((x == 0) & (y == 0)))


def _log_of_ratio(x: Tensor, y: Tensor) -> Tensor:
    """Return log(x/y), even where a float cannot hold x/y."""
    ratio = x / y
    is_lost = (ratio < np.finfo(ratio.dtype).smallest_normal) | (ratio == np.inf)
    return where(is_lost, log(x) - log(y), log(ratio)) if may_hold(is_lost) else log(ratio)


logit = Special("logit", lambda out, p: 1 / chain_mul(p, 1 - p), domain=(0.0, 1.0), sympy="log(a/(1 - a))")
entr = Special("entr", lambda out, x: -1 - log(x), domain=POSITIVE, sympy="-a*log(a)")
xlogy = Special(
    "xlogy",
    lambda out, x, y: log(y),
    lambda out, x, y: _ratio(x, y),
    tails={1: lambda out, x, y: (x, -log(y))},
    shown=[lambda out, x, y: log(y), lambda out, x, y: x / y],
    sympy="a*log(b)",
    expansion=lambda x, y: where((x == 0) & (y == y), 0, chain_mul(x, log(y))),
)
xlog1py = Special(
    "xlog1py",
    lambda out, x, y: log1p(y),
    lambda out, x, y: _ratio(x, 1 + y),
    tails={1: lambda out, x, y: (x, -log1p(y))},
    shown=[lambda out, x, y: log1p(y), lambda out, x, y: x / (1 + y)],
    sympy="a*log(1 + b)",
    expansion=lambda x, y: where((x == 0) & (y == y), 0, chain_mul(x, log1p(y))),
)
rel_entr = Special(
    "rel_entr",
    lambda out, x, y: _log_of_ratio(x, y) + 1,
    lambda out, x, y: -_ratio(x, y),
    tails={1: lambda out, x, y: (-1.0 * x, -log(y))},
    shown=[lambda out, x, y: log(x / y) + 1, lambda out, x, y: -x / y],
    domain=POSITIVE,
    sympy="a*log(a/b)",
)
kl_div = Special(
    "kl_div",
    lambda out, x, y: _log_of_ratio(x, y),
    lambda out, x, y: 1 - _ratio(x, y),
    shown=[lambda out, x, y: log(x / y), lambda out, x, y: 1 - x / y],
    domain=POSITIVE,
    sympy="a*log(a/b) - a + b",
)

implements("special.log1p")(log1p)
implements("special.expm1")(expm1)
implements("special.exp2", in_formulas=False)(lambda x: power(2.0, x))
implements("special.exp10")(lambda x: power(10.0, x))
