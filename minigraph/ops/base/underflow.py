"""Count underflows. A backward pass that leaves the count as it was has lost nothing for being too small for a float.

The processor flags an underflow at no cost, and NumPy tells the core. An overflow counts as one too, since 1/∞ is an
underflow in disguise. Where the flag does not reach us, the checks here raise it themselves, by a product of extremes.
"""

import contextlib
from contextvars import ContextVar
from typing import Any

import numpy as np

from ...core import Elementwise, Op, hooks, next_serial, quiet_errors

SMALL_PRODUCT = 8192  # multiplications, too few for BLAS to start threads
_count = ContextVar("underflows", default=0)


def report_underflow() -> None:
    _count.set(_count.get() + 1)


def _has_flags() -> bool:
    with contextlib.suppress(FloatingPointError), np.errstate(under="raise"):
        np.square(1e-300)
        return False
    return True


hooks.on_underflow = report_underflow
underflow_count = _count.get if _has_flags() else next_serial  # WebAssembly has none, so there any step may underflow


def hides_underflow(op: Op) -> bool:
    """Return whether the op or its rules may call BLAS, LAPACK or SciPy, whose flags do not reach us."""
    facts = op.facts
    return not (isinstance(op, Elementwise) or facts.linear or facts.reduces or facts.along)


@quiet_errors()
def check_extremes(*arrays: Any) -> None:
    """Report an underflow if the arrays hold numbers so extreme that a product of two could leave the range."""
    for x in arrays:
        if np.result_type(x).kind == "f":
            np.square(x)  # for its flag


def check_product(product: Any, a: Any, b: Any) -> None:
    """Report an underflow if a product of matrices has an entry that is tiny or zero, and may have tiny terms."""
    if is_small_product(product, a, b) or product.dtype.kind != "f":
        return
    if np.abs(product).min() < np.finfo(product.dtype).smallest_normal:
        least_a, least_b = (np.abs(x, dtype=product.dtype).min(initial=1, where=x != 0) for x in (a, b))
        with quiet_errors():
            np.multiply(least_a, least_b)  # for its flag


def is_small_product(product: Any, a: Any, b: Any) -> bool:
    """Return whether BLAS starts no threads for it, so that `np.matmul` reports an underflow."""
    return bool(product.size * a.size * b.size <= SMALL_PRODUCT**2)  # mn·mk·kn is the square of its multiplications
