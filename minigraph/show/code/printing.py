"""A formula as a Python expression."""

import ast
from fractions import Fraction
from typing import Any

import numpy as np

from ... import ops
from ...core import Op
from ...ops.linalg.determinants import cofactors_op
from ...ops.linalg.from_scipy import expm_op
from ...ops.special import bessels
from ..formula.algebra import without_broadcast
from ..formula.idioms import DEFINITIONS
from ..formula.patterns import is_matrix_transpose, is_onehot, picks_from_each_row
from ..formula.rules import trace_formula
from ..formula.tree import TESTS, ZERO, Call, Formula, Number, Ones, Symbol, Value, call, is_call
from ..notation.typeset import printable
from .literals import literal
from .spelling import Spelling, spelling, through_sympy
from .transcript import transcribe

# Unlike the usual casts, this one is not tidied away.
as_float = ops.Elementwise("as_float", lambda x: np.asarray(x, float), None, dtype=float, internal=True)
# These are only ever printed, as the helpers of their names.
balance = Op("balance", lambda g, p, axis: NotImplemented, None, None, along=True, internal=True)
safe_product = Op("safe_product", lambda *bases, powers: NotImplemented, variadic=True, internal=True)

TEMPLATES: dict[Op, str] = {
    **{ops.add: "{} + {}", ops.sub: "{} - {}", ops.neg: "-{}", ops.div: "{} / {}", ops.matmul: "{} @ {}"},
    **dict.fromkeys([ops.mul, ops.chain_mul, *ops.BY_DATA], "{} * {}"),
    **dict.fromkeys([ops.power, ops.any_power], "{} ** {}"),
    **dict.fromkeys([ops.identity, ops.alias, ops.detach], "{}"),
    **{ops.less: "{} < {}", ops.less_equal: "{} <= {}", ops.equal: "{} == {}"},
    **{ops.greater: "{} > {}", ops.greater_equal: "{} >= {}", ops.not_equal: "{} != {}"},
    ops.square: "{} ** 2",
    ops.abs: "np.abs({})",
    as_float: "np.asarray({}, float)",
    ops.where: "np.where({}, {}, {})",
    ops.softplus: "np.logaddexp(0, {})",
    ops.sigmoid: "sigmoid({})",
    ops.sigmoid_slope: "sigmoid({0}) * sigmoid(-{0})",
    ops.tanh_slope: "(1 / np.cosh({})) ** 2",
    ops.one_minus_exp: "-np.expm1({})",
    expm_op: "scipy.linalg.expm({})",
    ops.relu: "np.maximum({}, 0)",
    **{op: f"first_kind(scipy.special.{op.name}, {{}}, {{}})" for op in bessels.FIRST_KIND},
}
ALONG_AXES = {ops.sum_op: "np.sum", ops.max_op: "np.max", ops.min_op: "np.min", ops.mean_op: "np.mean"}
ALONG_AXES |= {ops.softmax_op: "softmax", ops.log_softmax_op: "log_softmax", ops.logsumexp_op: "logsumexp"}
ALONG_AXES |= {balance: "balance"}
MAX_EXPANSION = 40  # names, numbers and ops


class Unprintable(ValueError):
    def __init__(self, op: Op, what: str = "has no spelling in NumPy or SciPy") -> None:
        super().__init__(
            f"The op {printable(op.name)} {what}, so it cannot be printed as code. "
            "Write it in NumPy's functions, as a Composite or with expansion=."
        )


def python(formula: Formula) -> str:
    """Return the formula as Python.

    Every part is written in brackets, and Python's own printer keeps those that are needed.
    """
    return ast.unparse(ast.parse(_in_brackets(formula), mode="eval"))


def python_key(f: Call) -> str:
    """Return the index of a call that picks or scatters, with its square brackets."""
    return ast.unparse(ast.parse("_" + _key(f), mode="eval"))[1:]


def has_spelling(f: Call) -> bool:
    return f.op in ALONG_AXES or spelling(f) is not None


def _in_brackets(f: Formula) -> str:
    match f:
        case Symbol(name):
            return name
        case Number(Fraction() as value):
            return f"({value})"
        case Number(value):
            return f"({literal(value)})"
        case Value(data):
            return f"({literal(data)})"
        case Ones(shape):
            return f"np.ones({shape})"
        case Call(op, bases, _, {"powers": powers}) if op is safe_product:
            pairs = (f"({_in_brackets(x)}, {n})" for x, n in zip(bases, powers, strict=True))
            return f"safe_product({', '.join(pairs)})"
    assert isinstance(f, Call)
    return f"({_operation(f) or _rearrangement(f) or _function(f)})"


def is_truth(f: Formula) -> bool:
    """Return whether NumPy holds it as True or False, for which + is `or` and − is an error."""
    if isinstance(f, Symbol | Value):
        return bool((f.node.dtype if isinstance(f, Symbol) else np.asarray(f.data).dtype) == ops.BOOL)
    if is_call(f, ops.where):
        return all(map(is_truth, f.args[1:]))
    if is_call(f, ops.mul, ops.chain_mul, *ops.BY_DATA, ops.detach, ops.alias, ops.identity, ops.outer_op):
        return all(map(is_truth, f.args))
    return isinstance(f, Call) and (f.op in TESTS or (f.op.facts.view and is_truth(f.args[0])))


def _operation(f: Call) -> str | None:
    if f.op in (ops.logical_and, ops.logical_or) and all(map(is_truth, f.args)):
        return (" & " if f.op is ops.logical_and else " | ").join(map(_in_brackets, f.args))
    if f.op is ops.step:
        a, b = map(_in_brackets, f.args)
        return f"np.heaviside({a if f.args[1] == ZERO else f'{a} - {b}'}, 0.5)"
    if f.op in ops.CASTS.values():
        return f"np.{'bool_' if f.op.name == 'bool' else f.op.name}({_in_brackets(f.args[0])})"
    if is_call(f, ops.neg, ops.add) and is_call(f.args[-1], ops.neg):
        x = f.args[-1].args[0]
        return _in_brackets(x if f.op is ops.neg else call(ops.sub, f.args[0], x))
    if f.op is ops.neg and is_call(f.args[0], ops.mul, ops.div) and not is_truth(f.args[0].args[0]):
        first, second = f.args[0].args
        sign = " * " if is_call(f.args[0], ops.mul) else " / "
        return _in_brackets(call(ops.neg, first)) + sign + _in_brackets(second)
    if f.op is ops.nonzero_op:
        return f"np.nonzero({_in_brackets(f.args[0])})[{f.options['axis']}]"
    if f.op not in TEMPLATES:
        return None
    args = list(map(_in_brackets, f.args))
    if f.op in (ops.add, ops.sub, ops.neg, ops.matmul) and all(map(is_truth, f.args)):
        args[0] = f"(1.0 * {args[0]})"
    return TEMPLATES[f.op].format(*args)


def _rearrangement(f: Call) -> str | None:
    if f.op not in (ops.index_op, ops.scatter_op, ops.transpose_op, ops.reshape_op):
        return None
    x = _in_brackets(f.args[0])
    if f.op is ops.index_op:
        return (x if f.args[0].shape else f"np.asarray({x})") + _key(f)
    if f.op is ops.scatter_op:
        if is_onehot(f) and picks_from_each_row(f):
            shape = f.options["shape"]
            return (
                f"onehot({_positions(f.args[2])}, {shape[1] if isinstance(shape, tuple) else literal(shape) + '[1]'})"
            )
        key, x = _key(f), _in_brackets(without_broadcast(f.args[0]))
        index = key[1:-1] if len(f.options["key"]) == 1 and ":" not in key else f"np.s_{key}"
        return f"scatter({x}, {index}, {literal(f.options['shape'])})"
    if f.op is ops.reshape_op:
        shape = f.options["shape"]
        if not f.shape:
            return f"np.squeeze({x})"
        return f"{x}.reshape({literal(shape)})" if f.args[0].shape else f"np.reshape({x}, {literal(shape)})"
    if len(f.shape) < 2:
        return x
    if is_matrix_transpose(f):
        return f"{x}.T" if len(f.shape) == 2 else f"{x}.swapaxes(-1, -2)"
    return f"{x}.transpose({literal(f.options['axes'])})"


def _key(f: Call) -> str:
    if picks_from_each_row(f) and isinstance(f.args[2], Symbol):
        return f"[np.arange(len({f.args[2].name})), {_positions(f.args[2])}]"
    arrays = iter(f.args[1:])
    parts = [_positions(next(arrays)) if part == ops.ARRAY else _key_part(part) for part in f.options["key"]]
    return f"[{', '.join(parts) or '()'}]"


def _key_part(part: Any) -> str:
    if isinstance(part, slice):
        ends = [part.start, part.stop] + ([part.step] if part.step is not None else [])
        return ":".join("" if end is None else str(end) for end in ends)
    return "..." if part is ... else literal(part)


def _positions(f: Formula) -> str:
    """Return Python for an index array. Labels may come as floats."""
    if isinstance(f, Value):
        return literal(np.asarray(f.data, int))
    is_whole = (
        isinstance(f, Number)
        or (isinstance(f, Call) and f.op.facts.dtype is np.intp)
        or (isinstance(f, Symbol) and f.node.dtype.kind in "iu")
    )
    return _in_brackets(f) if is_whole else f"np.asarray({_in_brackets(f)}, int)"


def _function(f: Call) -> str:
    if f.op in ALONG_AXES:
        return _call_text(Spelling(ALONG_AXES[f.op], _axes(f)), f)
    if f.op is ops.norm_op and len(f.options["axis"]) in (1, 2, len(f.args[0].shape)):
        return _call_text(Spelling("np.linalg.norm", _axes(f)), f)
    if f.op in DEFINITIONS or (f.op is cofactors_op and len(f.args) == 1):
        return _call_text(Spelling(f.op.name, {}), f)
    result = f.options["result"] if isinstance(f.op, ops.MultiOp) else None
    if found := spelling(f):
        return _call_text(found, f) + ("" if result is None else f"[{result}]")
    args = list(map(_in_brackets, f.args))
    expansion = _expansion_text(f)
    if expansion and expansion.size <= MAX_EXPANSION * max(x.size for x in f.args):
        return _in_brackets(expansion)
    if text := transcribe(f.op.forward, args, f.options) or through_sympy(f.op, args):
        return text
    if expansion is None:
        raise Unprintable(f.op)
    return _in_brackets(expansion)


def _axes(f: Call) -> dict[str, Any]:
    options = {key: value for key, value in f.options.items() if value is not False}
    if len(options["axis"]) == len(f.args[0].shape):
        del options["axis"]
    elif len(options["axis"]) == 1:
        options["axis"] = options["axis"][0]
    return options


def _call_text(spelling: Spelling, f: Call) -> str:
    inputs = ", ".join(map(_in_brackets, f.args))
    try:
        values = list(map(literal, spelling.options.values()))
    except TypeError:
        raise Unprintable(f.op, "has an option that is no number or text") from None
    if spelling.style == "options first":
        return f"{spelling.function}({', '.join([*values, inputs])})"
    if not all(map(str.isidentifier, spelling.options)):
        raise Unprintable(f.op, "has an option whose name is no identifier")
    keywords = map("{}={}".format, spelling.options, values)
    return f"{spelling.function}({', '.join([f'[{inputs}]' if spelling.style == 'listed' else inputs, *keywords])})"


def _expansion_text(f: Call) -> Formula | None:
    """Return the op in simpler ones: its expansion, or else its kernel, if that happens to run on nodes."""
    kernel = ops.expansion_of(f.op) or f.op.forward
    try:
        expansion = trace_formula(lambda *inputs: kernel(*inputs, **f.options), f.args)
    except Exception:  # it may be the user's code, run on what it does not expect
        return None
    is_circular = any(isinstance(part, Call) and part.op is f.op and part.args == f.args for part in expansion.parts())
    return None if is_circular else expansion
