"""What textbooks leave unwritten: which dots, signs and options a formula can do without."""

import re
from fractions import Fraction
from typing import Any

from .. import ops
from .formula import ONE, Call, Formula, Number, Ones, Slope, Symbol, Value, is_arithmetic, is_call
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
        return "" if is_bracket or is_call(b, ops.sqrt) or (_is_letter(first) and not could_be_exponent) else "·"
    return "" if is_bracket and (_is_letter(last) or is_call(last, ops.add, ops.sub)) else "·"


def is_onehot(f: Formula) -> bool:
    return is_call(f, ops.scatter_op) and (f.args[0] == ONE or isinstance(f.args[0], Ones))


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


def stated_options(f: Call) -> dict[str, Any]:
    """The op's options, less those that go without saying."""
    options = {key: value for key, value in f.options.items() if value or key == "axis"}
    axis, ndim = options.get("axis"), len(f.args[0].shape)
    if isinstance(axis, tuple):
        options["axis"] = axis[0] if len(axis) == 1 else axis
        if axis == tuple(range(len(axis))):  # the result broadcasts alike with or without these axes
            options.pop("keepdims", None)
    if axis == (ndim - 1,) if f.op is ops.softmax_op else axis == tuple(range(ndim)) or ndim == 1 > (axis or 0):
        options.pop("axis", None)
    return options
