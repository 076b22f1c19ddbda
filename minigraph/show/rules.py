"""One step of the chain rule as a formula. It comes from running the op's own rule on stand-ins for its inputs."""

from collections.abc import Callable, Sequence
from typing import Any

from .. import ops
from ..ops import FLOAT64, Elementwise, as_node, placeholder
from .formula import Call, Formula, written


def traced(function: Callable[..., Any], args: Sequence[Formula]) -> Formula:
    """The formula that a function of nodes builds."""
    stand_ins = {placeholder(arg.shape, FLOAT64): arg for arg in args}
    return written(as_node(function(*stand_ins)), stand_ins)


def local_slope(f: Call, i: int, out: Formula) -> Formula:
    """∂f/∂(input i) of an elementwise op, in the textbook's spelling where the op declares one."""
    partial: Any = (f.op.facts.get("shown") or f.op.rules)[i]
    return traced(partial, [out, *f.args])


def step_back(f: Call, i: int, g: Formula, out: Formula) -> Formula:
    """What arrives at input i of `f`, given the gradient `g` at its result `out`."""
    if isinstance(f.op, Elementwise):
        shape = f.args[i].shape
        return traced(lambda g, local: ops.unbroadcast(ops.times(g, local), shape), [g, local_slope(f, i, out)])
    if shown := SHOWN.get(f.op) or f.op.facts.get("shown"):
        return traced(lambda *operands: shown(*operands, **f.options), [g, out, *f.args])
    return traced(lambda g, out, *args: ops.dense(f.op.vjp(i, g, out, args, f.options)), [g, out, *f.args])


def _log_softmax_rule(g: Any, out: Any, x: Any, axis: tuple[int, ...]) -> Any:
    return g - ops.softmax_op(x, axis=axis) * g.sum(axis, keepdims=True)


SHOWN = {ops.log_softmax_op: _log_softmax_rule}
