"""The log form of a node: the same number as k·eᵘ, built from the forms of its inputs."""

import math
from collections.abc import Callable

from .. import ops
from ..core import Function, Op, as_computed
from ..ops import Node, annotate, apply_without_rewrite, op_of, where
from ..ops.base.tracing import is_weak
from ..ops.math import trigonometry
from ..ops.special import bessels, betas, gammas, normals
from . import scaled
from .forms import Steps, build_form, collector, complement, typed_normal
from .overflow_risk import POWERS, PRODUCTS, has_form_of_equivalent, is_worth_a_product, is_worth_a_sum
from .patterns import MOVES, argument_of, argument_of_minus, in_dtype, matmul_as_sum, promote, same_op_on, spread
from .scaled import LOG_2, Scaled, as_scaled

FAR = 30  # from here on, the functions that grow or fall as eˣ have that taken out


def log_form(node: Node) -> Scaled | None:
    return build_form("log_form", _log_form, node)  # type: ignore[no-any-return]


def log_of(node: Node) -> Node | None:
    """Return the log of the node by its form, if it has one."""
    form = log_form(node)
    return None if form is None else scaled.logarithm(form, node)


def _log_form(p: Node) -> Steps:
    if p.op in FUNCTIONS:
        form = FUNCTIONS[p.op](*p.inputs, **p.options)
    elif p.op is ops.alias or (p.equivalent is not None and has_form_of_equivalent(p)):
        form = yield as_computed(p)[0]
        return form and Scaled(form.k, collector(form.u, p), *form[2:])
    elif not is_worth_a_product(p) or not p.size or p.dtype.kind != "f" or (form := (yield from _by_op(p))) is None:
        return None
    u = ops.as_node(0.0) if form.u is None else form.u
    if not is_weak(p.raw_value):
        u = in_dtype(u, p.dtype)
    return Scaled(form.k, collector(spread(u, p.shape), p), *form[2:])


def _operand(x: Node, p: Node, has_zeros: bool = False) -> Steps:
    """Return the form of x in the dtype of p, which is computed from it. So integers cannot wrap around."""
    form = yield x
    if form is None:
        form = as_scaled(promote(x, p), has_zeros)
    elif x.dtype != p.dtype:
        form = scaled.join_parts([form], lambda each: promote(each[0], p))
    return form if has_zeros else scaled.with_zeros_in_k(form)


def _by_op(p: Node) -> Steps:
    op, inputs = op_of(p), p.inputs
    if op.facts.log:
        return Scaled(None, op.facts.log()(*inputs))
    if op is ops.one_minus_exp:
        return (yield from _one_minus_exp(p))
    if op is ops.matmul:
        return (yield from _product_with_a_vector(p))
    if op is ops.sub:
        return (yield from _difference(p))
    if op in (ops.where, ops.concatenate_op, ops.long_stack_op):
        return (yield from _of_parts(p))
    if (z := typed_normal(p)) is not None:
        return Scaled(None, normals.log_ndtr(z))
    if not inputs[0].size:
        return None
    x = yield from _operand(inputs[0], p, has_zeros=op in MOVES)
    if op is ops.add:
        return scaled.total(x, (yield from _operand(inputs[1], p)))
    if op in PRODUCTS:
        form = (scaled.quotient if op is ops.div else scaled.product)(x, (yield from _operand(inputs[1], p)))
        return _where_used(form, (inputs[1] != 0) | ops.isnan(p)) if op is ops.weighted else form
    if op in POWERS:
        return scaled.power(x, promote(inputs[1], p))
    return _of_one(p, x)


def _product_with_a_vector(p: Node) -> Steps:
    a, b = p.inputs
    if not (a.requires_grad and b.requires_grad) or b.ndim == 1:  # data may hold zeros, which a product looks for
        return (yield matmul_as_sum(a, b))
    # The same in fewer steps, since a Markov chain takes it in every round.
    column = scaled.join_parts([(yield from _operand(a, p))], lambda each: spread(each[0], a.shape)[:, None])
    return scaled.total_along(scaled.product(column, (yield from _operand(b, p))), b.shape, (b.ndim - 2,), False)


def _of_one(p: Node, x: Scaled) -> Scaled:
    op, shape = p.op, p.inputs[0].shape
    if op is ops.sum_op:
        return scaled.total_along(x, shape, **p.options)
    if op is ops.prod_op:
        return scaled.product_along(x, shape, **p.options)
    if op is ops.square or op is ops.sqrt:
        return scaled.power(x, ops.as_node(2.0 if op is ops.square else 0.5))
    if op is ops.neg:
        return scaled.negative(x)
    if op is ops.abs:
        return x if x.k is None else x._replace(k=abs(x.k))
    if op is ops.masked:
        return _where_used(x, p.inputs[1])
    if op in MOVES:
        return scaled.join_parts(
            [x], lambda each: same_op_on(p, spread(each[0], shape), *p.inputs[1:]) if each[0].shape else each[0]
        )
    return x


def _where_used(x: Scaled, is_used: Node) -> Scaled:
    return scaled.join_parts([x, Scaled(ops.as_node(0.0), None)], lambda each: where(is_used, *each))


def _of_parts(p: Node) -> Steps:
    given, parts = p.inputs[p.op is ops.where :], []
    for x in given:
        parts.append((yield from _operand(x, p, has_zeros=True)))
    if p.op is ops.where:
        return scaled.join_parts(parts, lambda each: where(p.inputs[0], *each))
    return scaled.join_parts(
        parts, lambda each: same_op_on(p, *(spread(y, x.shape) for x, y in zip(given, each, strict=True)))
    )


def _one_minus_exp(p: Node) -> Steps:
    """Return the form of 1 − e⁻ˢ. That is s itself where s is tiny, as in a complementary log-log."""
    (x,) = p.inputs
    size = argument_of_minus(x)
    form = (yield size) if size is not None and is_worth_a_sum(size) else None
    rest = scaled.one_minus_exp(x)
    if form is None:
        return rest
    annotate(p).bypassed = p.inputs
    if form.k is None:
        return Scaled(None, where(form.u < -50, form.u, rest.u + apply_without_rewrite(ops.log, rest.k)))
    return scaled.join_parts([form, rest], lambda each: where(abs(x) < 1e-20, *each))


def _difference(p: Node) -> Steps:
    a, b = p.inputs
    if (x := argument_of(a, ops.sigmoid)) is not None and (y := argument_of(b, ops.sigmoid)) is not None:
        return _between_sigmoids(x, y)
    if p.equivalent is not None:  # which has already turned to the tail that keeps its digits
        return (yield p.equivalent)
    first, second = (
        scaled.with_lost_digits((yield from _operand(a, p, True)), a),
        scaled.with_lost_digits((yield from _operand(b, p, True)), b),
    )
    is_exact = a.op is ops.exp and b.op is ops.exp
    if first.k is None and second.k is None and not is_exact:
        rests = complement(b), complement(a)
        if rests[0] is not None and rests[1] is not None:  # near 1, a − b is (1 − b) − (1 − a)
            is_near = (abs(first.u) < LOG_2) & (abs(second.u) < LOG_2)
            turned = (yield from _operand(rests[0], p, True)), (yield from _operand(rests[1], p, True))
            if turned[0].k is None and turned[1].k is None:
                # By way of log nodes, which keep the complements in the graph, so that a and b get their gradients.
                pairs = zip((Scaled(None, ops.log(rest)) for rest in rests), (first, second), strict=True)
                first, second = (scaled.join_parts(pair, lambda each: where(is_near, *each)) for pair in pairs)
    return scaled.difference(first, second, is_exact)


def _between_sigmoids(a: Node, b: Node) -> Scaled:
    """Return the form of σ(a) − σ(b), which is σ(a)·σ(−b)·(1 − eᵇ⁻ᵃ)."""
    k, u, *_ = scaled.one_minus_exp(apply_without_rewrite(ops.sub, b, a))
    return Scaled(k, u - ops.softplus(-a) - ops.softplus(b))


def _gamma(x: Node) -> Scaled:
    return Scaled(gammas.gammasgn(x), gammas.gammaln(x), is_sign=True)


def _where_regular(op: Op, is_regular: Function, log: Function) -> Callable[..., Scaled]:
    """Return the form of a function whose log is known where it is positive. Elsewhere it is left as it is."""

    def form(*inputs: Node) -> Scaled:
        regular = is_regular(*inputs)
        return Scaled(where(regular, 1.0, op(*inputs)), where(regular, log(*inputs), 0.0))

    return form


def _with_exponent(op: Op, rest: Function, sign: int) -> Callable[..., Scaled]:
    """Return the form of a function that is `rest` times exp(±|x|), for its last input x."""

    def form(*inputs: Node) -> Scaled:
        is_far = abs(inputs[-1]) > FAR
        return Scaled(where(is_far, rest(*inputs), op(*inputs)), where(is_far, sign * abs(inputs[-1]), 0.0))

    return form


def _log_binom(n: Node, k: Node) -> Node:
    return -ops.log1p(n) - betas.betaln(n - k + 1, k + 1)


def _erfc(x: Node) -> Scaled:
    is_far = x > 1
    return Scaled(
        None,
        where(is_far, LOG_2 + normals.log_ndtr(-math.sqrt(2) * x), apply_without_rewrite(ops.log1p, -normals.erf(x))),
    )


FUNCTIONS: dict[Op, Callable[..., Scaled]] = {
    ops.exp: lambda x: Scaled(None, x),
    trigonometry.exp2: lambda x: Scaled(None, LOG_2 * x),
    ops.sigmoid: lambda x: Scaled(None, -ops.softplus(-x)),
    ops.sigmoid_slope: lambda x: Scaled(None, -ops.softplus(-x) - ops.softplus(x)),
    ops.softmax_op: lambda x, axis: Scaled(None, ops.log_softmax_op(x, axis=axis)),
    normals.ndtr: lambda x: Scaled(None, normals.log_ndtr(x)),
    normals.erfc: _erfc,
    ops.det_op: lambda a: Scaled(ops.det_sign_op(a), ops.logabsdet_op(a), is_sign=True),
    gammas.gamma: _gamma,
    gammas.rgamma: _where_regular(gammas.rgamma, lambda x: x > 0, lambda x: -gammas.gammaln(x)),
    betas.beta: _where_regular(betas.beta, lambda a, b: (a > 0) & (b > 0), betas.betaln),
    betas.binom: _where_regular(betas.binom, lambda n, k: (k >= 0) & (n >= k), _log_binom),
    trigonometry.cosh: _with_exponent(trigonometry.cosh, lambda x: 0.5, 1),
    bessels.i0: _with_exponent(bessels.i0, bessels.i0e, 1),
    bessels.i1: _with_exponent(bessels.i1, bessels.i1e, 1),
    bessels.iv: _with_exponent(bessels.iv, bessels.ive, 1),
    bessels.k0: _with_exponent(bessels.k0, bessels.k0e, -1),
    bessels.k1: _with_exponent(bessels.k1, bessels.k1e, -1),
    bessels.kv: _with_exponent(bessels.kv, bessels.kve, -1),
}
