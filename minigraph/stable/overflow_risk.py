"""Whether a node can leave the range of floats, judged by its structure. Only then is a log form worth its cost."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import ops
from ..ops import Node, annotate, notes_of, op_of
from ..ops.math import trigonometry
from ..ops.special import bessels, betas, gammas, normals
from .patterns import MOVES

MOST_FACTORS = 4  # a product of so few stays in range, unless one is beyond 10^±75
MOST_IN_A_TERM = 16  # up to this degree a sum is a polynomial, whose roots plain arithmetic finds best
# Sums that nest deeper are a recurrence, such as an ODE's steps or a moving average, where logs would only cost time.
DEEPEST_DIFFERENCE, MOST_UNEVEN = 1, 2
MOST_SUBTRACTIONS = 30  # what lies behind so many, one inside the other, is not even looked at

EXPONENTIALS = {
    *(ops.exp, ops.one_minus_exp, ops.sigmoid, ops.sigmoid_slope, ops.softmax_op, trigonometry.exp2, trigonometry.cosh),
    *(normals.ndtr, normals.erfc, gammas.gamma, gammas.rgamma, betas.beta, betas.binom),
    *(bessels.i0, bessels.i1, bessels.iv, bessels.k0, bessels.k1, bessels.kv),
}
PRODUCTS = (ops.mul, ops.chain_mul, ops.weighted, ops.gated, ops.div)
POWERS = (ops.power, ops.any_power)
SUMS = (ops.add, ops.sub, ops.sum_op, ops.matmul)
OF_THE_FIRST = {*MOVES, ops.alias, ops.identity, ops.masked, ops.neg, ops.abs, ops.sqrt, ops.square, ops.prod_op}
BINARY = {*PRODUCTS, ops.add, ops.sub}
OF_ALL = {*PRODUCTS, *SUMS, ops.concatenate_op, ops.long_stack_op}


class Risk(NamedTuple):
    """How far a node's size can run: the number of factors in it, and whether its terms can cancel."""

    degree: float  # how many factors it has, with an exponential as infinitely many
    is_signed: bool = True  # rather than positive by construction
    has_difference: bool = False
    depth: int = 0  # how many sums of exponentials nest inside it, with a product around each
    is_sum: bool = False  # of exponentials
    is_recurrence: bool = False  # or a product with one. No sum of that gets a form


PLAIN, EXPONENTIAL = Risk(1), Risk(math.inf, is_signed=False)
FEW_FACTORS = [Risk(degree) for degree in range(MOST_FACTORS + 1)]
RECURRENCE = Risk(1, is_recurrence=True)
OF_A_PLAIN_NUMBER = dict.fromkeys(MOVES, PLAIN) | {ops.square: FEW_FACTORS[2]}
OF_FUNCTIONS = dict.fromkeys(EXPONENTIALS, EXPONENTIAL) | {ops.det_op: Risk(MOST_IN_A_TERM)}


def is_worth_a_product(x: Node) -> bool:
    return _risk_of(x).degree > MOST_FACTORS


def is_worth_a_sum(x: Node) -> bool:
    return _risk_of(x).degree > MOST_IN_A_TERM


def has_differences(x: Node) -> bool:
    return _risk_of(x).has_difference


def has_form_of_equivalent(p: Node) -> bool:
    """Return whether the form is that of the node's equivalent. Some ops tell more as they were written."""
    if p.equivalent is None or p.op is ops.prod_op:
        return False
    return (p.op, p.equivalent.op) not in ((ops.div, ops.where), (ops.sub, ops.sub))


def _risk_of(root: Node) -> Risk:
    """Return the node's risk. Every log asks this of all the arithmetic before it, so answers are kept."""
    pending = [(root, 0)]
    while pending:
        node, subtractions = pending.pop()
        if node.op is None or (node.notes and node.notes.overflow_risk):
            continue
        parts = node.inputs if node.op in BINARY and node.equivalent is None else _parts(node)
        risks: list[Any] = [PLAIN if x.op is None else x.notes and x.notes.overflow_risk for x in parts]
        if all(risks):
            annotate(node).overflow_risk = _combine_risks(node, parts, risks)
        elif subtractions > MOST_SUBTRACTIONS:
            annotate(node).overflow_risk = PLAIN
        else:
            pending.append((node, subtractions))
            pending += [(x, subtractions + (node.op is ops.sub)) for x in parts]
    return notes_of(root).overflow_risk or PLAIN


def _parts(p: Node) -> Sequence[Node]:
    if p.equivalent is not None and has_form_of_equivalent(p):
        return (p.equivalent,)
    if p.op in OF_THE_FIRST or p.op in POWERS:
        return p.inputs[:1]
    if p.op is ops.where:
        return p.inputs[1:]
    is_between_matrices = p.op is ops.matmul and 1 not in (p.inputs[0].ndim, p.inputs[1].ndim)
    return p.inputs if p.op in OF_ALL and not is_between_matrices else ()


def _combine_risks(p: Node, parts: Sequence[Node], risks: list[Risk]) -> Risk:
    """Return the risk of `p`, given those of its parts."""
    op = op_of(p)
    if not parts:
        return OF_FUNCTIONS.get(op) or (EXPONENTIAL if op.facts.log else PLAIN)
    if p.equivalent is not None and has_form_of_equivalent(p):
        return risks[0]
    if risks[0] is PLAIN and op in OF_A_PLAIN_NUMBER:  # the commonest cases come first
        return OF_A_PLAIN_NUMBER[op]
    if op in BINARY:
        a, b = risks
        if a.is_recurrence or b.is_recurrence:
            return RECURRENCE if op in SUMS else Risk(a.degree + b.degree, is_recurrence=True)
        if a.degree + b.degree <= MOST_FACTORS:
            return PLAIN if op in SUMS else FEW_FACTORS[int(a.degree + b.degree)]
    return _risk_of_sum(p, parts, risks) if op in SUMS else _risk_of_product(p, parts, risks)


def _risk_of_sum(p: Node, parts: Sequence[Node], risks: list[Risk]) -> Risk:
    if any(x.is_recurrence for x in risks):
        return RECURRENCE
    degree = max(x.degree for x in risks)
    if degree <= MOST_IN_A_TERM:
        return PLAIN
    is_signed, has_difference = _signs(p, parts, risks)
    depths = [x.depth for x in risks]
    is_deep = max(depths) > DEEPEST_DIFFERENCE if has_difference else max(depths) - min(depths) > MOST_UNEVEN
    return RECURRENCE if is_deep and is_signed else Risk(degree, is_signed, has_difference, max(depths), is_sum=True)


def _risk_of_product(p: Node, parts: Sequence[Node], risks: list[Risk]) -> Risk:
    """Return the risk of a product, a power, or a step that only picks or moves entries."""
    highest = max(x.degree for x in risks)
    if any(x.is_recurrence for x in risks):
        return Risk(highest * _exponent(p), is_recurrence=True)
    degree = sum(x.degree for x in risks) if p.op in PRODUCTS else highest * _exponent(p)
    if highest <= MOST_IN_A_TERM:
        return Risk(degree)
    is_signed, has_difference = _signs(p, parts, risks)
    if p.op in (ops.square, ops.abs) and has_difference:  # a residual, whose size is modest
        return PLAIN
    if p.op in PRODUCTS:
        return Risk(degree, is_signed, has_difference, max(x.depth + x.is_sum for x in risks))
    return Risk(degree, is_signed, has_difference, max(x.depth for x in risks), any(x.is_sum for x in risks))


def _signs(p: Node, parts: Sequence[Node], risks: list[Risk]) -> tuple[bool, bool]:
    """Return whether `p` may be negative, and whether it holds a difference."""
    if p.op in (ops.sub, ops.neg) or any(x.has_difference for x in risks):
        return True, True
    return any(risk.is_signed and not _is_weight(x) for x, risk in zip(parts, risks, strict=True)), False


def _is_weight(x: Node) -> bool:
    return ops.is_constant(x) and bool(x.raw_value >= 0 if isinstance(x.raw_value, float) else np.all(x.raw_value >= 0))


def _exponent(p: Node) -> float:
    """Return how many times the op multiplies its input by itself, and at least 1."""
    if p.op is ops.prod_op:
        return max(1, ops.entry_count(p.inputs[0], p.options["axis"]))
    if p.op in POWERS:
        n = p.inputs[1]
        return float(np.max(np.abs(n.raw_value), initial=1)) if ops.is_constant(n) else math.inf
    return 2 if p.op is ops.square else 1
