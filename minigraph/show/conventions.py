"""What textbooks leave unwritten: which dots, signs and options a formula can do without."""

import functools
import inspect
import re
from fractions import Fraction
from typing import Any

import numpy as np

from .. import ops
from ..core.node import Node
from ..core.op import Op
from .formula import ONE, PI, Call, Formula, Number, Ones, Slope, Symbol, Value, is_arithmetic, is_call
from .typeset import typeset


def product_sign(a: Formula, b: Formula) -> str:
    """A dot, except as in 2x and a(1 − a)."""
    last = a.args[-1] if is_call(a, ops.mul, ops.times, ops.neg) else a
    first = b.args[0] if is_call(b, ops.power, ops.square) else b
    if isinstance(last, Slope) or isinstance(b, Slope):
        return " · "
    if isinstance(a, Value) and isinstance(b, Value):
        return " × "
    is_bracket = is_call(first, ops.add, ops.sub)
    if isinstance(last, Number) and (isinstance(last.value, Fraction) or 1e-4 <= abs(last.value) < 1e6):
        could_be_exponent = isinstance(first, Symbol) and first.name[0] in "eE"  # 2e1
        return (
            ""
            if is_bracket or is_call(b, ops.sqrt) or first == PI or (_is_letter(first) and not could_be_exponent)
            else "·"
        )
    return "" if is_bracket and (_is_letter(last) or is_call(last, ops.add, ops.sub)) else "·"


def is_onehot(f: Formula) -> bool:
    return is_call(f, ops.scatter_op) and (f.args[0] == ONE or isinstance(f.args[0], Ones))


def picks_from_each_row(f: Formula) -> bool:
    """Whether its index is `[np.arange(m), labels]`, into a matrix of m rows."""
    if not isinstance(f, Call) or f.options.get("key") != (ops.ARRAY, ops.ARRAY):
        return False
    matrix = f.shape if f.op is ops.scatter_op else f.args[0].shape
    return len(matrix) == 2 and f.args[2].shape == matrix[:1] and _counts_up_to(f.args[1], matrix[0])


def is_identity(f: Formula) -> bool:
    is_square = len(f.shape) == 2 and f.shape[0] == f.shape[1]
    if isinstance(f, Value):
        return is_square and np.array_equal(f.data, np.eye(f.shape[0]))
    return is_square and is_onehot(f) and picks_from_each_row(f) and _counts_up_to(f.args[2], f.shape[0])


def is_counting(node: Node, n: int) -> bool:
    """Whether it is `np.arange(n)`, and no data of the user's."""
    return node.op is None and ops.is_constant(node) and not node.name and np.array_equal(node.value, np.arange(n))


def _counts_up_to(f: Formula, n: int) -> bool:
    if isinstance(f, Symbol):
        return is_counting(f.node, n)
    return isinstance(f, Value) and np.array_equal(f.data, np.arange(n))


def is_inverse(f: Formula) -> bool:
    return isinstance(f, Call) and f.op.symbol == "inv" and ops.is_built_in(f.op)


def is_row(f: Formula) -> bool:
    """A vector is written as a column, unless it is a vector times a matrix, as xᵀA is."""
    return len(f.shape) == 1 and is_call(f, ops.matmul) and len(f.args[0].shape) == 1


def _is_letter(f: Formula) -> bool:
    return isinstance(f, Symbol) and typeset(f.name).is_letter and not re.search("[_^#]", typeset(f.name).text())


def is_negative(f: Formula) -> bool:
    if is_call(f, ops.mul, ops.times, ops.div):
        return is_negative(f.args[0])
    return is_call(f, ops.neg) or (isinstance(f, Number) and f.value < 0)


def matrix_sign(a: Formula, b: Formula) -> str:
    """Matrices stand side by side, unless their names would run together."""
    return " " if _is_word(a) or _is_word(b) else ""


def _is_word(f: Formula) -> bool:
    """Whether it starts with a name of several letters, a function's included."""
    if is_call(f, ops.transpose_op, ops.index_op, ops.power, ops.square):
        return _is_word(f.args[0])
    if isinstance(f, Call):
        if is_inverse(f):
            return _is_word(f.args[0])
        return not (is_arithmetic(f.op) or f.op in (ops.matmul, ops.outer_op))
    return isinstance(f, Symbol) and not _is_letter(f)


def is_matrix_transpose(f: Formula) -> bool:
    """Whether it swaps the last two axes, which transposes each matrix of a stack."""
    n = len(f.shape)
    return isinstance(f, Call) and f.op is ops.transpose_op and f.options["axes"] == (*range(n - 2), n - 1, n - 2)


def index_text(part: Any) -> str:
    if isinstance(part, slice):
        ends = [part.start, part.stop] + [part.step] * (part.step is not None)
        return ":".join("" if end is None else str(end) for end in ends).replace("-", "−")
    return str(part).replace("-", "−")


@functools.lru_cache(maxsize=1024)
def defaults_of(op: Op) -> dict[str, Any]:
    try:
        parameters = inspect.signature(op.all_results if isinstance(op, ops.MultiOp) else op.forward).parameters
    except (TypeError, ValueError):
        return {}
    return {key: p.default for key, p in parameters.items() if isinstance(p.default, int | float | str)}


def stated_options(f: Call) -> dict[str, Any]:
    """The op's options, less those that go without saying."""
    defaults = defaults_of(f.op)
    given = {key: value for key, value in f.options.items() if key == "axis" or value is not None}
    options = {
        k: value for k, value in given.items() if k == "axis" or not np.array_equal(value, defaults.get(k, False))
    }
    if isinstance(f.op, ops.MultiOp):
        options.pop("result", None)
    axis, ndim = options.get("axis"), len(f.args[0].shape)
    if isinstance(axis, tuple):
        options["axis"] = axis[0] if len(axis) == 1 else axis
        if axis == tuple(range(len(axis))):  # the result broadcasts alike with or without these axes
            options.pop("keepdims", None)
    is_whole = axis is None or axis == tuple(range(ndim)) or (ndim == 1 and axis in (0, -1))
    if axis == (ndim - 1,) if f.op is ops.softmax_op else is_whole:
        options.pop("axis", None)
    return options
