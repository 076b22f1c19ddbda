"""From what the ops' rules build to what a textbook prints: no bookkeeping, and matrices in their usual order."""

import math
from dataclasses import replace
from fractions import Fraction

from .. import ops
from ..ops import Elementwise
from .algebra import bare, factors, fitted, product, spelled, split, total
from .conventions import is_matrix_transpose
from .formula import COMPARISONS, ONE, ZERO, Call, Formula, Number, Ones, Symbol, call, is_call, number

UNSEEN = (ops.identity, ops.alias, ops.masked, ops.detach, ops.CASTS[ops.FLOAT32], ops.CASTS[ops.FLOAT64])
COLUMN = (slice(None), None)


def tidied(formula: Formula, known: dict[Formula, Formula] | None = None) -> Formula:
    """An equal formula of the same shape, with what is `known` put in. Each part that it tidies joins `known`."""
    known = {} if known is None else known
    if formula not in known and isinstance(formula, Call):
        f = replace(formula, args=tuple(tidied(arg, known) for arg in formula.args))
        result = fitted(_entry_by_entry(f) if isinstance(f.op, Elementwise) else _on_arrays(f), f.shape)
        known[formula] = known.setdefault(result, result)
    return known.get(formula, formula)


def _entry_by_entry(f: Call) -> Formula:
    match f.op, f.args:
        case op, [x, *_] if op in UNSEEN:
            return x
        case (ops.kink_at, _) | (ops.log, [Number(math.e)]) | (ops.step, [Number(math.inf), _]):
            return ONE
        case ops.step, [_, Number(bound)] if bound == -math.inf:  # a clip with one side left open
            return ONE
        case ops.add, [x, guard] if bare(guard) == call(ops.equal, bare(x), ZERO):  # it only keeps 0/0 away
            return x
        case ops.add, [a, b]:
            return total(a, b)
        case ops.sub, [a, b]:
            return total(a, call(ops.neg, b))
        case ops.mul | ops.times | ops.weighted, [a, b]:
            return _as_outer(product(a, b))
        case ops.square, [x]:
            return product(x, x)
        case ops.neg | ops.div | ops.power, _:
            return product(f)
        case ops.not_equal, [Call(op) as condition, Number(0)] if op in COMPARISONS:
            return condition
        case ops.equal, [Call(op) as condition, Number(0)] if op in COMPARISONS:
            return call(ops.logical_not, condition)
    return call(f.op, *map(bare, f.args))


def _as_outer(f: Formula) -> Formula:
    """A column times a row is an outer product."""
    if len(f.shape) != 2:
        return f
    numbers, rest = split(f)
    powers = factors(rest)[1]
    columns = [base for base in powers if isinstance(base, Call) and base.options.get("key") == COLUMN]
    if len(columns) != 1 or powers.pop(columns[0]) != 1 or len(columns[0].shape) != 2:
        return f
    row = spelled(Fraction(1), powers)
    if len(row.shape) != 1:
        return f
    return product(numbers, Call(ops.outer_op, (columns[0].args[0], row), (columns[0].shape[0], *row.shape)))


def _on_arrays(f: Call) -> Formula:
    """Numbers move out in front of a linear op."""
    if f.op is ops.matmul:
        (j, a), (k, b) = map(split, f.args)
        if (len(a.shape), len(b.shape)) == (1, 2):  # vectors are columns
            a, b = tidied(call(ops.transpose_op, b, axes=(1, 0))), a
        return product(j, k, replace(f, args=(a, b)))
    if f.op is ops.scatter_op and (moved := _past_softmax(f)):
        return moved
    if f.op is ops.sum_op or (f.op.facts.get("linear") and f.op is not ops.concatenate_op):
        numbers, rest = split(f.args[0])
        f = replace(f, args=(rest, *f.args[1:]))
        return product(numbers, _summed(f) if f.op is ops.sum_op else _moved(f))
    return f


def _summed(f: Call) -> Formula:
    x, axis = f.args[0], f.options["axis"]
    if not x.shape:
        return x
    if isinstance(x, Ones):
        return number(math.prod(x.shape[k] for k in axis))
    if is_call(x, ops.sub) and any(_is_mean(mean, data, axis) for mean, data in (x.args, x.args[::-1])):
        return ZERO  # the deviations from a mean
    return call(ops.sum_op, x, axis=axis, keepdims=False) if len(axis) == len(x.shape) else f


def _is_mean(f: Formula, data: Formula, axis: tuple[int, ...]) -> bool:
    is_mean = isinstance(f, Call) and f.op is ops.mean_op and f.args == (data,) and f.options["axis"] == axis
    return is_mean and len(f.shape) in (0, len(data.shape))


def _past_softmax(f: Call) -> Formula | None:
    """Dividing by p[i] and placing the result at i is dividing by p, which then cancels against a softmax's slope."""
    x, *indices = f.args
    scale, powers = factors(x)
    for base, n in powers.items():
        if isinstance(base, Call) and n < 0 and _picks(base, f) and is_softmax(base.args[0]):
            rest = fitted(spelled(scale, {other: k for other, k in powers.items() if other != base}), x.shape)
            return product(_on_arrays(replace(f, args=(rest, *indices))), spelled(Fraction(1), {base.args[0]: n}))
    return None


def is_softmax(f: Formula) -> bool:
    if isinstance(f, Symbol):
        return any(node is not None and node.op is ops.softmax_op for node in (f.node, f.node.equivalent))
    return is_call(f, ops.softmax_op)


def _picks(index: Call, scatter: Call) -> bool:
    same_place = index.options.get("key") == scatter.options["key"] and index.args[1:] == scatter.args[1:]
    return index.op is ops.index_op and same_place and index.args[0].shape == scatter.shape


def _moved(f: Call) -> Formula:
    x = f.args[0]
    if f.op in (ops.cumsum_op, ops.scatter_op):
        return f
    if x == ONE or isinstance(x, Ones):
        return ONE
    if f.op is ops.broadcast_op:
        return x
    if f.op is ops.transpose_op and f.options["axes"] == tuple(range(len(f.shape))):
        return x
    if is_matrix_transpose(f) and is_matrix_transpose(x):
        return x.args[0]
    return _reshaped(f) if f.op is ops.reshape_op else f


def _reshaped(f: Call) -> Formula:
    x = f.args[0]
    if f.shape == (1,) * (len(f.shape) - len(x.shape)) + x.shape:
        return x
    match x:
        case Call(ops.reshape_op, (inner,)):
            return _reshaped(replace(f, args=(inner,)))
        case Call(ops.index_op, (whole,), _, {"key": (slice(start=int(i), step=None),)}) if x.shape == (1, *f.shape):
            return call(ops.index_op, whole, key=(i,))
    return call(ops.index_op, x, key=COLUMN) if len(x.shape) == 1 and f.shape == (*x.shape, 1) else f
