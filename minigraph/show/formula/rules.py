"""One step of the chain rule as a formula. It comes from running the op's own rule on stand-ins for its inputs."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from ... import ops
from ...core import Function, Op, Rule
from ...ops import FLOAT64, Elementwise, Node, as_node, placeholder
from ...ops.linalg.determinants import cofactors_op, det_op, inverse_or_nan
from ...ops.linalg.einsum import einsum_op
from ...ops.linalg.matrices import per_matrix, transposed_matrices
from ...ops.math.scaling import scaled, shifted_exp
from ...ops.special.betas import binom
from ...ops.special.gammas import digamma
from .algebra import numbers_and_arrays
from .idioms import as_idiom, vjp
from .tree import ONE, ZERO, Call, Formula, Symbol, TooLong, call, formula_of, rewrite_parts

SAFE_AS_SHOWN = {ops.logaddexp, scaled, shifted_exp}  # whose textbook slopes do not cancel
MAX_READABLE = 10  # mentions of the gradient, the result and the inputs in one step


def trace_formula(function: Function, args: Sequence[Formula]) -> Formula:
    """Return the formula that a function of nodes builds."""
    stand_ins = {placeholder(arg.shape, FLOAT64): arg for arg in args}
    return formula_of(as_node(function(*stand_ins)), stand_ins)


def local_slope(f: Call, i: int, out: Formula, on_paper: bool = False) -> Formula:
    """Return ∂f/∂(input i) of an elementwise op. On paper, that is in the textbook's spelling, which may cancel."""
    shown = (f.op.facts.shown or SLOPES_ON_PAPER.get(f.op)) if on_paper or f.op in SAFE_AS_SHOWN else None
    slopes: Any = shown or f.op.rules
    return trace_formula(slopes[i], [out, *f.args])


def step_back(f: Call, i: int, g: Formula, out: Formula, on_paper: bool = False) -> Formula:
    """Return what arrives at input i of `f`, given the gradient `g` at its result `out`.

    On paper, a rule may divide by what could be zero.
    """
    if isinstance(f.op, Elementwise):
        shape = f.args[i].shape
        return trace_formula(
            lambda g, local: ops.unbroadcast(ops.chain_mul(g, local), shape), [g, local_slope(f, i, out, on_paper)]
        )
    numbers, rest = numbers_and_arrays(g)
    if numbers != ONE:  # every rule is linear in g
        return call(ops.chain_mul, numbers, step_back(f, i, rest, out, on_paper))
    if f.op is ops.stack_op:
        return trace_formula(lambda g: g[(slice(None),) * f.options["axis"] + (i,)], [g])
    if f.op is ops.assign_op and i == 0 and on_paper:
        return Call(f.op, (g, ZERO, *f.args[2:]), f.shape, f.options)
    if has_own_adjoint(f):
        terms, result = _letters(f)
        others = [k for k in range(len(terms)) if k != i]
        subscripts = f"{','.join([result, *(terms[k] for k in others)])}->{terms[i]}"
        return Call(f.op, (g, *(f.args[k] for k in others)), f.args[i].shape, {"subscripts": subscripts})
    if shown := (on_paper and ON_PAPER.get(f.op)) or SHOWN.get(f.op) or f.op.facts.shown:
        return trace_formula(lambda *operands: shown(*operands, **f.options), [g, out, *f.args])
    return _by_the_ops_rule(f, i, g, out, on_paper)


def _by_the_ops_rule(f: Call, i: int, g: Formula, out: Formula, on_paper: bool) -> Formula:
    """Return what the op's own rule computes. On paper, one that is too long to read goes by the name `vjp`."""
    operands = [g, out, *f.args]
    stand_ins: list[Formula] = [Symbol("", placeholder(x.shape, FLOAT64)) for x in operands]
    backward = opaque_vjp(f, i, g, out)
    try:
        step = trace_formula(lambda g, out, *args: ops.dense(f.op.vjp(i, g, out, args, f.options)), stand_ins)
    except TooLong:
        if on_paper:
            return backward
        raise
    step = rewrite_parts(step, as_idiom)
    if on_paper and sum(isinstance(x, Symbol) for x in step.parts()) > MAX_READABLE:
        return backward
    given = dict(zip(stand_ins, operands, strict=True))
    return rewrite_parts(step, lambda part: given.get(part, part))


def opaque_vjp(f: Call, i: int, g: Formula, out: Formula) -> Formula:
    """Return the step under the name `vjp`."""
    return Call(vjp, (g, out, *f.args), f.args[i].shape, {"op": f.op, "i": i, "options": f.options})


def has_own_adjoint(f: Call) -> bool:
    """Return whether it is an einsum whose steps back are einsums too, and read better so than as matmuls."""
    if f.op is not einsum_op or "." in f.options["subscripts"] or all(len(x.shape) < 3 for x in (f, *f.args)):
        return False
    terms, result = _letters(f)
    sizes = {pair for term, x in zip(terms, f.args, strict=True) for pair in zip(term, x.shape, strict=True)}
    letters = Counter("".join([*terms, result]))
    is_each_once = all(len(set(term)) == len(term) for term in terms)
    return is_each_once and len(sizes) == len(letters) and min(letters.values()) > 1


def _letters(f: Call) -> tuple[list[str], str]:
    inputs, arrow, result = f.options["subscripts"].partition("->")
    return inputs.split(","), result if arrow else "".join(
        sorted(c for c in inputs if inputs.count(c) == 1 and c != ",")
    )


def _log_softmax_rule(g: Node, out: Node, x: Node, axis: tuple[int, ...]) -> Node:
    return g - ops.softmax_op(x, axis=axis) * g.sum(axis, keepdims=True)


def _jacobi(g: Node, out: Node, a: Node) -> Any:
    return per_matrix(g * out) * transposed_matrices(inverse_or_nan(a))


SHOWN: dict[Op, Rule] = {
    ops.log_softmax_op: _log_softmax_rule,
    det_op: lambda g, out, a: ops.chain_mul(per_matrix(g), cofactors_op(a)),
}
ON_PAPER: dict[Op, Rule] = {det_op: _jacobi}
SLOPES_ON_PAPER: dict[Op, list[Rule]] = {  # these are 0·∞ where binom is 0
    binom: [
        lambda out, n, k: out * (digamma(n + 1) - digamma(n - k + 1)),
        lambda out, n, k: out * (digamma(n - k + 1) - digamma(k + 1)),
    ]
}
