"""The derivation's algebra, held to what is safe in floating point."""

from collections.abc import Mapping

from ... import ops
from ..formula.algebra import terms
from ..formula.cancel import cancel_fractions, length
from ..formula.textbook import factor_out, without_minus
from ..formula.tidy import tidy
from ..formula.tree import ONE, ZERO, Call, Formula, Symbol, call, is_call, rewrite_parts


def simplify(formula: Formula, names: Mapping[Formula, Formula]) -> Formula:
    """Return the formula tidied, with a name in place of each part that has one."""
    return with_names(tidy(rewrite_parts(formula, _guard_as_where)), names)


def with_names(formula: Formula, names: Mapping[Formula, Formula]) -> Formula:
    return rewrite_parts(formula, lambda part: names.get(part, part))


def _guard_as_where(f: Formula) -> Formula:
    """Return a guard against 0/0 spelled with `where`. A derivation leaves it out, but code needs it."""
    match f:
        case Call(ops.masked, (x, live)):
            return call(ops.where, live, x, ZERO)
        case Call(ops.add, (x, Call(ops.equal, (other, zero)) as is_zero)) if other == x and zero == ZERO:
            return call(ops.where, is_zero, ONE, x)
    return f


def shortest(formula: Formula, names: Mapping[Formula, Formula]) -> Formula:
    """Return the shortest spelling."""
    if len(terms(formula)) < 2 or any(_divides(part) for part in formula.parts()):
        return without_minus(formula)
    spellings = (with_names(found, names) for found in (factor_out(formula), cancel_fractions(formula)))
    return without_minus(min(spellings, key=length))


def _divides(f: Formula) -> bool:
    """Return whether f is a division by more than a count.

    A common denominator could then overflow where the terms do not.
    """
    below = f.args[1].parts() if is_call(f, ops.div) else ()
    return any(x.shape or (isinstance(x, Symbol) and x.node.requires_grad) for x in below)
