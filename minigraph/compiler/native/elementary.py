"""exp, log, sin and their kin on vectors of doubles, to within 4 ulp.

Each takes out a power of two or a multiple of π/2, and sums a Taylor series on what is left.
A NaN passes through every step.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from .ir import Vector

# log 2 in two parts. The first has 32 bits, so its product with an exponent is exact.
LOG2_HIGH = math.ldexp(round(math.ldexp(math.log(2), 32)), -32)
LOG2_LOW = -4.2009150726810846e-11
HALF_PI = (1.5707963267341256, 6.077100506303966e-11, 2.0222662487959506e-21)  # in three parts, likewise
LARGEST_ANGLE = 1e5  # for which those are enough
ROUNDER = 1.5 * 2**52  # adding this rounds to a whole number, and leaves that number in the low bits
NEGLIGIBLE = 2.0**-200  # added to a square, so that the higher powers flag no underflow
FRACTION_BITS, BIAS = 52, 1023

EXPM1_SERIES = [1 / math.factorial(k) for k in range(2, 14)]  # of (eʳ − 1 − r)/r², for |r| ≤ ½ log 2
ATANH_SERIES = [2 / k for k in range(3, 23, 2)]  # of (2 atanh s − 2s)/s³ in s², for |s| ≤ 0.172
SINE_SERIES = [(-1) ** k / math.factorial(2 * k + 1) for k in range(1, 9)]  # of (sin r − r)/r³ in r², for |r| ≤ π/4
COSINE_SERIES = [(-1) ** k / math.factorial(2 * k) for k in range(1, 9)]  # of (cos r − 1)/r²


def _polynomial(x: Vector, coefficients: Sequence[Vector | float]) -> Vector:
    """Return the polynomial at x by Estrin's scheme, whose steps do not wait for one another as Horner's do."""
    pairs = [x.fma(b, a) for a, b in zip(coefficients[::2], coefficients[1::2], strict=False)]
    rest = [*pairs, *coefficients[2 * len(pairs) :]]
    return _polynomial(x.fma(x, NEGLIGIBLE), rest) if len(rest) > 1 else pairs[0]


def _bits(x: Vector) -> Vector:
    return x.convert("bitcast", "i64")


def _double(bits: Vector) -> Vector:
    return bits.convert("bitcast", "double")


def _two_to(n: Vector) -> Vector:
    """Return 2ⁿ, from an integer whose low bits hold n."""
    return _double((n + BIAS).binary("shl", FRACTION_BITS))


def _split_exp(x: Vector, lowest: float) -> tuple[Vector, Vector]:
    """Return n and e, such that exp(x) = 2ⁿ(1 + e)."""
    x = x.replace_where(x < lowest, lowest)
    x = x.replace_where(x > 710, 710)
    rounded = x.fma(1 / math.log(2), ROUNDER)
    n = rounded - ROUNDER
    r = n.fma(-LOG2_LOW, n.fma(-LOG2_HIGH, x))
    return _bits(rounded), (r * r).fma(_polynomial(r, EXPM1_SERIES), r)


def exp(x: Vector) -> Vector:
    n, e = _split_exp(x, -746)
    half = n.binary("lshr", 1)  # 2ⁿ itself may be subnormal or too large
    scale = _two_to(half)
    rest = _two_to(n - half).replace_where(x.compare("oeq", -math.inf), 0)  # so that exp(−∞) flags no underflow
    return e.fma(scale, scale) * rest


def expm1(x: Vector) -> Vector:
    n, e = _split_exp(x, -40)
    half = _two_to(n - 1)
    return (e.fma(half, half - 0.5) * 2).replace_where(abs(x) < 2**-54, x)


def tanh(x: Vector) -> Vector:
    """Return tanh(x). These are the steps of its slope, too, and LLVM takes them once for both."""
    size = abs(x) * -2
    n, e = _split_exp(size, -746)
    scale = _two_to(n).replace_where(size < -700, 0)
    return (
        (e.fma(scale, scale - 1) * (x.like(1) / (exp(size) + 1))).call("copysign", x).replace_where(size > -(2**-53), x)
    )


def _split_log(x: Vector) -> tuple[Vector, Vector]:
    """Return the k that brings x/2ᵏ between √½ and √2: as the low bits of an integer, and as a double."""
    one, root_half, rounder = np.array([1, math.sqrt(0.5), ROUNDER]).view(np.int64).tolist()
    k = (_bits(x) + (one - root_half)).binary("lshr", FRACTION_BITS) + (rounder - BIAS)
    return k, _double(k) - ROUNDER


def _log_of_parts(x: Vector, k: Vector, f: Vector) -> Vector:
    """Return log x for x = 2ᵏ(1 + f). With s = f/(2 + f), log(1 + f) is 2 atanh s, and 2s is f − sf."""
    s = f / (f + 2)
    squared = s * s
    log = k.fma(LOG2_HIGH, f + s.fma(squared.fma(_polynomial(squared, ATANH_SERIES), -f), k * LOG2_LOW))
    return (
        log.replace_where(x.compare("ueq", math.inf), x)
        .replace_where(x < 0, math.nan)
        .replace_where(x.compare("oeq", 0), -math.inf)
    )


def log(x: Vector) -> Vector:
    is_subnormal = x < 2.0**-1022
    normal = x.replace_where(is_subnormal, x * 2.0**54)
    bits, k = _split_log(normal)
    mantissa = _double(_bits(normal) - bits.binary("shl", FRACTION_BITS))
    return _log_of_parts(x, k.replace_where(is_subnormal, k - 54), mantissa - 1)


def log1p(x: Vector) -> Vector:
    """Return log(1 + x). f = x/2ᵏ + (1/2ᵏ − 1) keeps the digits of x that 1 + x rounds away."""
    total = x + 1
    bits, k = _split_log(total)
    fourfold = _two_to(bits.like(2) - bits)  # 1/2ᵏ itself may be subnormal
    return _log_of_parts(total, k, (x * fourfold).fma(0.25, fourfold.fma(0.25, -1)))


def _sine(x: Vector, quarter_turns: int, name: str) -> Vector:
    """Return the sine of x plus so many quarter turns. For a huge angle, the C library's function of this name does."""
    rounded = x.fma(2 / math.pi, ROUNDER)
    n, r = rounded - ROUNDER, x
    for part in HALF_PI:
        r = n.fma(-part, r)
    squared, quadrant = r * r, _bits(rounded) + quarter_turns
    sine = (r * squared).fma(_polynomial(squared, SINE_SERIES), r).call("copysign", r)
    cosine = squared.fma(_polynomial(squared, COSINE_SERIES), 1)
    size = sine.replace_where(quadrant.binary("and", 1).compare("ne", 0), cosine)
    found, is_huge = size.replace_where(quadrant.binary("and", 2).compare("ne", 0), -size), abs(x) > LARGEST_ANGLE
    code = x.code
    return code.either(
        is_huge.any(), lambda: [found.replace_where(is_huge, code.lane_by_lane(name, [x]))], lambda: [found]
    )[0]


def sin(x: Vector) -> Vector:
    return _sine(x, 0, "sin")


def cos(x: Vector) -> Vector:
    return _sine(x, 1, "cos")


IN_VECTORS: dict[str, Callable[..., Vector]] = {f.__name__: f for f in (exp, expm1, tanh, log, log1p, sin, cos)}
