"""The one fast path: arithmetic on single numbers goes around the core and NumPy, which take several times as long.

A node is *on the fast path* if all its history was made here. It then has no exp, log or constant zero in it, so no
stable form can apply, and its gradient needs nothing but multiplication.
"""

import math
import operator
import sys
from collections.abc import Callable, Mapping, Sequence
from operator import attrgetter
from typing import Any

from numpy import float64

from ...core import (
    Array,
    Cotangent,
    Function,
    Op,
    Options,
    add,
    backprop,
    div,
    mul,
    neg,
    next_serial,
    power,
    quiet_errors,
    store_gradients,
    sub,
)
from ..base.node import Node
from ..base.registry import OPERATORS, implements
from ..base.tracing import NUMBER
from ..base.underflow import report_underflow, underflow_count
from ..math.elementwise import relu, tanh
from ..mutation.storage import collect_if_due

SCALAR_FAST_PATH: Options = {}  # the options of a node on the fast path, which it is known by
SMALLEST_NORMAL = sys.float_info.min  # Python's floats report no underflow, so we look for one
new_node = Node.from_op


def _relu_slope(x: float) -> float:
    return 1 if x > 0 else 0 if x < 0 else 0.5 + x  # a NaN stays one


def _tanh_slope(x: float) -> float:
    tail = math.exp(-2 * abs(x))
    if tail < SMALLEST_NORMAL:
        report_underflow()
    return 4 * tail / (1 + tail) ** 2


SLOPES: dict[Op, Callable[[float], float]] = {neg: lambda x: -1, relu: _relu_slope, tanh: _tanh_slope}


def _binary(op: Op, on_floats: Callable[[float, float], float]) -> Callable[[Any, Any], Any]:
    """Return `op` with a fast path, on which `on_floats` gives its value."""
    may_underflow = op not in (add, sub)

    def apply(left: Any, right: Any) -> Any:
        a, b = left, right
        if type(a) is float or type(a) is int:
            a = new_node(None, (), SCALAR_FAST_PATH, float(a), False)
        elif type(b) is float or type(b) is int:
            b = new_node(None, (), SCALAR_FAST_PATH, float(b), False)
        elif type(b) is float64:
            b = new_node(None, (), SCALAR_FAST_PATH, b, False)
        if type(a) is not Node or type(b) is not Node:
            return NotImplemented if isinstance(right, Cotangent) else op(left, right)
        x, y = a.raw_value, b.raw_value
        if (x is NUMBER or y is NUMBER) and _is_number(a) and _is_number(b):
            return _leave_fast_path(new_node(op, (a, b), {}, NUMBER, a.requires_grad or b.requires_grad), op)
        if not (isinstance(x, float) and isinstance(y, float) and (a.requires_grad or b.requires_grad)):
            return op(left, right)
        try:
            value = on_floats(x, y)
        except (ArithmeticError, ValueError):  # NumPy answers with an infinity or NaN
            return op(left, right)
        node = new_node(op, (a, b), SCALAR_FAST_PATH, float64(value), True)
        if may_underflow and not SMALLEST_NORMAL <= abs(value) < math.inf and x and y:
            report_underflow()
        if (
            (a.options is SCALAR_FAST_PATH or a.op is None)
            and (b.options is SCALAR_FAST_PATH or b.op is None)
            and (op is add or ((x or a.requires_grad) and (y or b.requires_grad)))  # no constant zero
            and not (op is power and (b.requires_grad or y < 0))  # which is an exp, or a quotient
        ):
            return node
        return _leave_fast_path(node, op)

    return apply


def _is_number(node: Node) -> bool:
    """Return whether the node is one float64, known or traced, that cannot be assigned into."""
    value = node.raw_value
    return isinstance(value, float) or (value is NUMBER and not (node.notes and node.notes.is_array))


def _leave_fast_path(node: Node, op: Op) -> Node:
    """Make the node one like any other, which a stable form may stand in for."""
    node.options = {}
    if op.rewrite:
        node.equivalent = op.rewrite(node)
    if node.equivalent is not None:
        node.raw_value = node.equivalent.raw_value
        node.serial = next_serial()
    return node


def _unary(op: Op, on_floats: Callable[[float], float]) -> Callable[[Node], Node]:
    """Return `op` with a fast path, on which `on_floats` gives its value."""

    def apply(x: Node) -> Node:
        if x.requires_grad and type(x.raw_value) is float64 and (x.options is SCALAR_FAST_PATH or x.op is None):
            return new_node(op, (x,), SCALAR_FAST_PATH, float64(on_floats(x.raw_value)), True)
        return op(x)

    return apply


OPERATORS[operator.add] = _binary(add, float.__add__)
OPERATORS[operator.sub] = _binary(sub, float.__sub__)
OPERATORS[operator.mul] = _binary(mul, float.__mul__)
OPERATORS[operator.truediv] = _binary(div, float.__truediv__)
OPERATORS[operator.pow] = _binary(power, math.pow)
OPERATORS[operator.neg] = _unary(neg, float.__neg__)
OPERATORS["relu"] = _unary(relu, lambda x: 0.0 if x <= 0 else x)
OPERATORS["tanh"] = _unary(tanh, math.tanh)


def join_fast_path(variable: Node) -> None:
    """Put a variable of `grad`'s on the fast path if it starts from a plain number, and so has no history."""
    source = variable.inputs[0]
    if type(variable.raw_value) is float64 and source.op is None and not source.requires_grad:
        variable.options = SCALAR_FAST_PATH


def fast_backprop(
    seeds: Mapping[Node, Array], steps: Sequence[Node], step_back: Function, keep: bool
) -> dict[Node, Any]:
    """Run the core's sweep, but leave the nodes on the fast path to a tight loop. They depend on no others."""
    collect_if_due(steps)
    others = [node for node in steps if node.options is not SCALAR_FAST_PATH]
    return _sweep(steps, backprop(seeds, others, step_back, keep))


@implements("fast backward")
@quiet_errors()
def _fast_backward(root: Node) -> bool:
    """Set every `.grad` if the root is on the fast path and all stays in range, and return whether that was so."""
    if root.options is not SCALAR_FAST_PATH or not root.requires_grad:
        return False
    steps, seen = [root], {root}
    for node in steps:  # as `walk` does, but with no time spent on leaves
        for source in node.inputs:
            if source.inputs and source not in seen:
                seen.add(source)
                steps.append(source)
    before = underflow_count()
    gradients = _sweep(sorted(steps, key=attrgetter("serial")), {root: float64(1)})
    if underflow_count() != before or not all(map(math.isfinite, [root.raw_value, *gradients.values()])):
        return False
    store_gradients(gradients)
    return True


def _sweep(steps: Sequence[Node], gradients: dict[Node, Any]) -> dict[Node, Any]:
    """Take the `gradients` back through the steps that are on the fast path."""
    for node in reversed(steps):
        if node.options is not SCALAR_FAST_PATH or (g := gradients.get(node)) is None:
            continue
        op: Any = node.op
        if type(g) is not float64:
            g = float64(g.dense() if isinstance(g, Cotangent) else g)
        if len(node.inputs) == 2:
            a, b = node.inputs
            x, y = a.raw_value, b.raw_value
            if a.requires_grad:
                term = g if op is add else g * y if op is mul else g * op.rules[0](node.raw_value, x, y)
                gradients[a] = gradients[a] + term if a in gradients else term
            if b.requires_grad:
                term = g if op is add else g * x if op is mul else op.times_partial(1, g, node.raw_value, (x, y))
                gradients[b] = gradients[b] + term if b in gradients else term
        elif op in SLOPES:
            [a] = node.inputs
            term = g * SLOPES[op](a.raw_value)
            gradients[a] = gradients[a] + term if a in gradients else term
    return gradients
