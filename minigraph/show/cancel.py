"""Cancelling a formula over a common denominator, where that is sure to be quick and makes it shorter."""

import math
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

from sympy import QQ
from sympy.polys.fields import field

from ..core import elementwise as ew
from .algebra import Powers, fitted, product, spelled, terms, total
from .formula import ZERO, Formula, Number, Ones, call, is_call

MAX_UNKNOWNS = 8
MAX_TERMS = 120  # once multiplied out
MAX_DEGREE = 16


def cancelled(formula: Formula) -> Formula:
    """The shorter of the formula and its lowest terms."""
    parts = list(dict.fromkeys(_operands(formula)))
    sums = [part for part in parts if _is_sum(part)]
    unknowns = [part for part in parts if not _is_sum(part)]
    above, below, degree = _expanded_size(formula)
    if not sums or not 0 < len(unknowns) <= MAX_UNKNOWNS or above + below > MAX_TERMS or degree > MAX_DEGREE:
        return formula
    try:
        shortest = fitted(_Fractions(unknowns).lowest_terms(formula, sums), formula.shape)
    except ZeroDivisionError:
        return formula
    return shortest if length(shortest) < length(formula) else formula


def length(formula: Formula) -> int:
    """How many names and numbers there are to read."""
    return sum(not part.args and not isinstance(part, Ones) for part in formula.parts())


def _is_sum(formula: Formula) -> bool:
    return is_call(formula, ew.add, ew.sub)


def _operands(formula: Formula) -> Iterator[Formula]:
    """The sums, and all that is not arithmetic. A decimal counts as an unknown, so that it stays as typed."""
    for scale, powers in terms(formula):
        if isinstance(scale, float):
            yield Number(abs(scale))
        for base in powers:
            yield base
            if _is_sum(base):
                yield from _operands(base)


def _expanded_size(formula: Formula) -> tuple[int, int, int]:
    """Bounds on the number of terms above and below the bar, and on the degree."""
    above, below, degree = 0, 1, 0
    for _, powers in terms(formula):
        top, bottom, order = 1, 1, 0
        for base, n in powers.items():
            up, down, inner = _expanded_size(base) if _is_sum(base) else (1, 1, 1)
            k = min(abs(n), MAX_DEGREE + 1)
            up, down = (math.comb(min(count, MAX_TERMS) + k - 1, k) for count in (up, down)[:: 1 if n > 0 else -1])
            top, bottom, order = top * up, bottom * down, order + inner * k
        above, below, degree = above * bottom + top * below, below * bottom, max(degree, order)
    return max(above, 1), below, degree


class _Fractions:
    """Ratios of polynomials in the unknowns, on SymPy's exact arithmetic."""

    def __init__(self, unknowns: list[Formula]) -> None:
        self.field, *generators = field([f"t{i}" for i in range(len(unknowns))], QQ)
        self.generators = dict(zip(unknowns, generators, strict=True))

    def of(self, formula: Formula) -> Any:
        result = self.field.zero
        for scale, powers in terms(formula):
            if isinstance(scale, float):
                scale, powers = Fraction(1 if scale > 0 else -1), {**powers, Number(abs(scale)): 1}
            term = self.field(QQ(scale.numerator, scale.denominator))
            for base, n in powers.items():
                term *= (self.of(base) if _is_sum(base) else self.generators[base]) ** n
            result += term
        return result

    def lowest_terms(self, formula: Formula, sums: list[Formula]) -> Formula:
        """Factors keep the spelling that they have among `sums`: 1 − a does not turn into a − 1."""
        ratio = self.of(formula)
        if not ratio:
            return ZERO
        divisors = {part: x.numer for part in sums if (x := self.of(part)).denom == 1 and len(x.numer) > 1}
        j, above, rest_above = self._factored(ratio.numer, divisors)
        k, below, rest_below = self._factored(ratio.denom, divisors)
        if all(c < 0 for c in rest_below.coeffs()):
            k, rest_below = -k, -rest_below
        signs = {c > 0 for c in rest_above.coeffs()}
        if signs == {False} or (len(signs) == 2 and j / k < 0):
            j, rest_above = -j, -rest_above
        top = product(spelled(j / k, above), self._spelled(rest_above))
        return product(call(ew.div, top, product(spelled(Fraction(1), below), self._spelled(rest_below))))

    def _factored(self, polynomial: Any, divisors: dict[Formula, Any]) -> tuple[Fraction, Powers, Any]:
        powers: Powers = {}
        for base, divisor in ({x: g.numer for x, g in self.generators.items()} | divisors).items():
            while not (division := divmod(polynomial, divisor))[1]:
                polynomial, powers[base] = division[0], powers.get(base, 0) + 1
        content, polynomial = polynomial.primitive()
        return Fraction(int(content.numerator), int(content.denominator)), powers, polynomial

    def _spelled(self, polynomial: Any) -> Formula:
        monomials = (
            spelled(Fraction(int(c.numerator)), {x: n for x, n in zip(self.generators, exponents, strict=True) if n})
            for exponents, c in sorted(polynomial.terms(), key=lambda term: term[1] < 0)
        )
        return total(*monomials)
