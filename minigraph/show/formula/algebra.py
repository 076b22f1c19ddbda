"""Sums and products in a tidy form: numbers multiplied out, like terms collected, and the writer's order kept."""

import math
from collections import Counter
from collections.abc import Iterable
from fractions import Fraction
from functools import reduce

import numpy as np

from ... import ops
from ...ops import Shape
from .tree import (
    MOST_MODERATE,
    NAMED_NUMBERS,
    ONE,
    ZERO,
    Call,
    Count,
    Formula,
    Number,
    Ones,
    call,
    is_call,
    is_fixed,
    number,
)

MAX_EXPONENT = 16
MAX_EXPANDED = 8  # terms
Coefficient = Fraction | float
Powers = dict[Formula, int]
Term = tuple[Coefficient, Powers]


def factors(formula: Formula) -> tuple[Coefficient, Powers]:
    """Return the formula as a number times whole powers of other formulas. Its shape is for the caller to keep."""
    if not isinstance(formula, Call):
        return _factors(formula)
    if not formula.factorised:
        formula.factorised.append(_factors(formula))
    scale, powers = formula.factorised[0]
    return scale, dict(powers)


def _factors(formula: Formula) -> tuple[Coefficient, Powers]:
    match formula:
        case Ones():
            return Fraction(1), {}
        case Number(value) if value not in NAMED_NUMBERS and _is_moderate([(value, 1)]):
            return (Fraction(value) if abs(value) == 0.5 else value), {}
        case Call(ops.neg, (x,)):
            scale, powers = factors(x)
            return -scale, powers
        case Call(ops.mul, (a, b)):
            return _multiply([(a, 1), (b, 1)])
        case Call(ops.div, (a, b)):
            return _multiply([(a, 1), (b, -1)])
    x, n = base_and_exponent(formula)
    if x is not formula and n % 1 == 0 and -MAX_EXPONENT <= n <= MAX_EXPONENT:
        return _multiply([(x, int(n))])
    return Fraction(1), {formula: 1}


def _is_moderate(powers: Iterable[tuple[Coefficient, int]]) -> bool:
    """Return whether the product of these powers may become one number. An extreme one keeps its factors."""
    return abs(sum(n * math.log(abs(float(x))) for x, n in powers if x)) < math.log(MOST_MODERATE)


def base_and_exponent(formula: Formula) -> tuple[Formula, Coefficient]:
    """Return x and n, if the formula is xⁿ for a number n. Any other formula is its own first power."""
    if is_call(formula, ops.power):
        n, unknowns = factors(formula.args[1])
        if not unknowns:
            return formula.args[0], n
    return formula, Fraction(1)


def _multiply(parts: Iterable[tuple[Formula, int]]) -> tuple[Coefficient, Powers]:
    scale: Coefficient = Fraction(1)
    powers: Powers = {}
    for part, n in parts:
        own_scale, own_powers = factors(part)
        if not own_scale and n < 0:
            own_scale, own_powers = Fraction(1), {ZERO: 1}
        if own_scale not in (0, 1, -1) and not _is_moderate([(scale, 1), (own_scale, n)]):
            sign = Fraction(1 if own_scale > 0 else -1)
            size = number(own_scale * sign)
            own_scale, powers[size] = sign, powers.get(size, 0) + n
        if own_scale != 1:
            scale = number(scale * own_scale**n).value
        for base, k in own_powers.items():
            powers[base] = powers.get(base, 0) + k * n
    powers = {base: n for base, n in powers.items() if n}
    for root, n in powers.items():
        if is_call(root, ops.sqrt) and (n % 2 == 0 or root.args[0] in powers):
            return _with_one_root(scale, powers, root)
    bases = [base_and_exponent(factor)[0] for factor in powers]
    for x, count in Counter(bases).items():
        if count > 1:
            return _with_one_power(scale, powers, x)
    return scale, powers


def _with_one_power(scale: Coefficient, powers: Powers, x: Formula) -> tuple[Coefficient, Powers]:
    """Return the factors with the powers of x merged. x^1.5/x^2.5 is 1/x."""
    exponent: Coefficient = Fraction(0)
    others = []
    for factor, k in powers.items():
        base, n = base_and_exponent(factor)
        if base == x:
            exponent += n * k
        else:
            others.append((factor, k))
    own_scale, powers = _multiply([*others, (call(ops.power, x, from_factors(number(exponent).value, {})), 1)])
    return number(scale * own_scale).value, powers


def _with_one_root(scale: Coefficient, powers: Powers, root: Formula) -> tuple[Coefficient, Powers]:
    """Return the factors with the powers of this root merged. (√x)² is x, and x/√x is √x."""
    x = root.args[0]
    n = powers[root] + 2 * powers.get(x, 0)
    parts = [
        (base, k) if base != root else (root, n) if n % 2 else (x, n // 2) for base, k in powers.items() if base != x
    ]
    own_scale, powers = _multiply(parts)
    return number(scale * own_scale).value, powers


def from_factors(scale: Coefficient, powers: Powers) -> Formula:
    """Undo `factors`: return the product, with one sign and one fraction bar."""
    if not scale:
        return ZERO
    top, bottom = (abs(scale.numerator), scale.denominator) if isinstance(scale, Fraction) else (abs(scale), 1)
    ordered = sorted(powers.items(), key=lambda power: _rank(power[0]))
    above, below = (
        ([] if k == 1 else [number(k)]) + [_power(base, n * sign) for base, n in ordered if n * sign > 0]
        for k, sign in ((top, 1), (bottom, -1))
    )
    result = _chain_product(above)
    if below:
        result = call(ops.div, result, _chain_product(below))
    return call(ops.neg, result) if scale < 0 else result


def _rank(factor: Formula) -> int:
    """Return the factor's place in a product.

    Constants come first, then counts, then other single numbers, and arrays last.
    """
    return 0 if is_fixed(factor) else 1 if isinstance(factor, Count) else 3 if factor.shape else 2


def _power(base: Formula, n: int) -> Formula:
    return base if n == 1 else call(ops.power, base, number(n))


def _chain_product(parts: list[Formula]) -> Formula:
    return reduce(lambda a, b: call(ops.mul, a, b), parts) if parts else ONE


def product(*parts: Formula) -> Formula:
    shape = np.broadcast_shapes(*(part.shape for part in parts))
    scale, powers = _multiply((part, 1) for part in parts)
    if scale == -1 and list(powers.values()) == [1] and is_call(next(iter(powers)), ops.sub):
        return broadcast(total(from_factors(scale, powers)), shape)  # −(y − a) is a − y
    return broadcast(from_factors(scale, powers), shape)


def terms(formula: Formula) -> list[Term]:
    scale, powers = factors(formula)
    match list(powers.items()):
        case [(Call(ops.add | ops.sub as op, (a, b)), 1)] if abs(scale) == 1:
            signs = ((a, scale), (b, -scale if op is ops.sub else scale))
            return [(sign * k, inner) for x, sign in signs for k, inner in terms(x)]
    return [(scale, powers)]


def negation_of(formula: Formula) -> Formula | None:
    """Return a + b, if the formula is −a − b."""
    parts = terms(formula)
    return total(call(ops.neg, formula)) if len(parts) > 1 and all(scale < 0 for scale, _ in parts) else None


def expand_terms(formula: Formula) -> list[Formula]:
    """Return the terms, with brackets multiplied out as long as they stay few."""
    found = [from_factors(*term) for term in terms(formula)]
    while True:
        for k, term in enumerate(found):
            scale, powers = factors(term)
            bracket = next((base for base, n in powers.items() if n == 1 and is_call(base, ops.add, ops.sub)), None)
            if bracket and len(found) + len(terms(bracket)) - 1 <= MAX_EXPANDED:
                rest = from_factors(scale, {base: n for base, n in powers.items() if base != bracket})
                found[k : k + 1] = [
                    from_factors(*_multiply([(from_factors(*x), 1), (rest, 1)])) for x in terms(bracket)
                ]
                break
        else:
            return found


def total(*parts: Formula) -> Formula:
    like: dict[frozenset[tuple[Formula, int]], Term] = {}
    for scale, powers in (term for part in parts for term in terms(part)):
        so_far, powers = like.get(key := frozenset(powers.items()), (Fraction(0), powers))
        like[key] = number(so_far + scale).value, powers
    found = [term for term in like.values() if term[0]]
    if len(found) == 2 and found[0][0] < 0 < found[1][0]:
        found.reverse()
    (scale, powers), *rest = found or [(Fraction(0), {})]
    result = from_factors(scale, powers)
    for scale, powers in rest:
        op, size = (ops.sub, -scale) if scale < 0 else (ops.add, scale)
        result = call(op, result, from_factors(size, powers))
    return broadcast(result, np.broadcast_shapes(*(part.shape for part in parts)))


def broadcast(formula: Formula, shape: Shape) -> Formula:
    """Return the formula, broadcast to `shape`."""
    if formula.shape == shape:
        return formula
    scale, powers = factors(formula)
    return from_factors(scale, {**powers, Ones(shape): 1}) if scale else call(ops.mul, ZERO, Ones(shape))


def without_broadcast(formula: Formula) -> Formula:
    """Return the formula without its broadcasting."""
    return from_factors(*factors(formula))


def numbers_and_arrays(formula: Formula) -> tuple[Formula, Formula]:
    """Return the factors that are single numbers, and those that are arrays."""
    scale, powers = factors(formula)
    arrays = {base: n for base, n in powers.items() if base.shape}
    numbers = {base: n for base, n in powers.items() if not base.shape}
    return from_factors(scale, numbers), broadcast(from_factors(Fraction(1), arrays), formula.shape)
