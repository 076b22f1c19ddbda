"""Whether a node can leave the range of floats, judged by its structure. Only then is a log form worth its cost."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .. import ops
from ..core.backprop import walk
from ..core.node import Node
from ..ops import bessels, gammas, normals, trigonometry
from ..ops.inplace import note, noted
from .patterns import MOVES

MOST_FACTORS = 4  # a product of so few stays in range, unless one is beyond 10^±77
MOST_IN_A_TERM = 16  # up to this degree a sum is a polynomial, whose roots plain arithmetic finds best
MOST_DIFFERENCES = 4  # a longer chain is a recurrence, such as an ODE's steps, and no likelihood

EXPONENTIALS = {
    *(ops.exp, ops.one_minus_exp, ops.sigmoid, ops.sigmoid_slope, ops.softmax_op, trigonometry.exp2, trigonometry.cosh),
    *(normals.ndtr, normals.erfc, gammas.gamma, gammas.rgamma, gammas.beta, gammas.binom),
    *(bessels.i0, bessels.i1, bessels.iv, bessels.k0, bessels.k1, bessels.kv),
}
PRODUCTS = (ops.mul, ops.times, ops.weighted, ops.div)
POWERS = (ops.power, ops.any_power)
SUMS = (ops.add, ops.sub, ops.sum_op, ops.matmul)
OF_THE_FIRST = {*MOVES, ops.alias, ops.identity, ops.masked, ops.neg, ops.abs, ops.sqrt, ops.square, ops.prod_op}
OF_ALL = {*PRODUCTS, *SUMS, ops.concatenate_op}


class Reach(NamedTuple):
    degree: float  # how many factors it has, with an exponential as infinitely many
    differences: int = 0  # the longest chain of subtractions among such products


PLAIN = Reach(1)


def is_worth_a_product(x: Node) -> bool:
    return _reach(x).degree > MOST_FACTORS


def is_worth_a_sum(x: Node) -> bool:
    return _reach(x).degree > MOST_IN_A_TERM


def has_differences(x: Node) -> bool:
    return _reach(x).differences > 0


def stands_in(p: Node) -> bool:
    """Whether the form is that of the node's equivalent. Some ops tell more as they were written."""
    if p.equivalent is None or p.op is ops.prod_op:
        return False
    return (p.op, p.equivalent.op) not in ((ops.div, ops.where), (ops.sub, ops.sub))


def _reach(root: Node) -> Reach:
    if root.op is not None and noted(root, Reach) is None:
        for node in walk([root], lambda node: () if noted(node, Reach) else _parts(node)):
            if node.op is not None and noted(node, Reach) is None:
                note(node, Reach, _combined(node, [noted(x, Reach, PLAIN) for x in _parts(node)]))
    return noted(root, Reach, PLAIN)  # type: ignore[no-any-return]


def _parts(p: Node) -> Sequence[Node]:
    if p.equivalent is not None and stands_in(p):
        return (p.equivalent,)
    if p.op in OF_THE_FIRST or p.op in POWERS:
        return p.inputs[:1]
    if p.op is ops.where:
        return p.inputs[1:]
    is_between_matrices = p.op is ops.matmul and 1 not in (p.inputs[0].ndim, p.inputs[1].ndim)
    return p.inputs if p.op in OF_ALL and not is_between_matrices else ()


def _combined(p: Node, parts: list[Reach]) -> Reach:
    op = p.op
    if not parts:
        if op in EXPONENTIALS or "log" in op.facts:
            return Reach(math.inf)
        return Reach(MOST_IN_A_TERM) if op is ops.det_op else PLAIN
    if stands_in(p):
        return parts[0]
    degree, differences = max(x.degree for x in parts), max(x.differences for x in parts)
    if op is ops.sub or op is ops.neg:
        differences += degree > MOST_IN_A_TERM
    if op in (ops.square, ops.abs) and differences:  # a residual, whose size is modest
        return Reach(1, differences)
    if op in PRODUCTS:
        degree = sum(x.degree for x in parts)
    elif op in SUMS and (degree <= MOST_IN_A_TERM or differences > MOST_DIFFERENCES):
        degree = 1
    elif op is ops.square:
        degree *= 2
    elif op is ops.prod_op:
        degree *= max(1, ops.count(p.inputs[0], p.options["axis"]))
    elif op in POWERS:
        n = p.inputs[1]
        degree *= float(np.max(np.abs(n._value), initial=1)) if ops.is_constant(n) else math.inf
    return Reach(degree, differences)
