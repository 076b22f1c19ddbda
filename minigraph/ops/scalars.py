"""The one fast path: arithmetic on single numbers skips NumPy, which would take several times as long.

A node is *ordinary* if all its history was made here. It then has no exp, log or constant zero in it, so no stable
form can apply, and its gradient needs nothing but multiplication.
"""

import math
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from ..core import backprop as core
from ..core.arithmetic import add, div, mul, neg, power, sub
from ..core.node import SPELLINGS, Node, next_serial
from ..core.op import REWRITES, Op
from .elementwise import relu, tanh
from .protocols import declare_operator

ORDINARY: dict[str, Any] = {}  # the options of an ordinary node, which it is known by
float64, new = np.float64, object.__new__


def _tanh_slope(x: float) -> float:
    tail = math.exp(-2 * abs(x))
    return 4 * tail / (1 + tail) ** 2


# By the name of the method: the op, and its value on floats.
BINARY = {"add": (add, float.__add__), "sub": (sub, float.__sub__), "mul": (mul, float.__mul__)}
BINARY |= {"truediv": (div, float.__truediv__), "pow": (power, math.pow)}
UNARY = {"__neg__": (neg, float.__neg__), "relu": (relu, lambda x: 0.0 if x <= 0 else x), "tanh": (tanh, math.tanh)}
SLOPES = {neg: lambda x: -1, relu: lambda x: 1 if x > 0 else 0 if x < 0 else 0.5 + x, tanh: _tanh_slope}


def _node(op: Op | None, inputs: tuple[Node, ...], value: Any, requires_grad: bool) -> Node:
    node = new(Node)
    node.op = op
    node.inputs = inputs
    node.options = ORDINARY
    node._value = value
    node.requires_grad = requires_grad
    node.serial = next_serial()
    node._grad = node.name = node.equivalent = node.notes = node.call = None
    return node


def _binary(op: Op, on_floats: Callable[[float, float], float]) -> Callable[[Any, Any], Any]:
    def apply(left: Any, right: Any) -> Any:
        a = _node(None, (), float(left), False) if type(left) is float or type(left) is int else left
        b = _node(None, (), float(right), False) if type(right) is float or type(right) is int else right
        if (
            type(a) is Node is type(b)
            and isinstance(x := a._value, float)
            and isinstance(y := b._value, float)
            and (a.requires_grad or b.requires_grad)
        ):
            try:
                node = _node(op, (a, b), float64(on_floats(x, y)), True)
            except (ArithmeticError, ValueError):  # NumPy answers with an infinity or NaN
                return op(left, right)
            has_no_history = (a.options is ORDINARY or a.op is None) and (b.options is ORDINARY or b.op is None)
            if has_no_history and (op is add or ((x or a.requires_grad) and (y or b.requires_grad))):
                return _rewritten(node) if op is power and b.requires_grad else node
            return _rewritten(node)
        return NotImplemented if isinstance(right, core.Cotangent) else op(left, right)

    return apply


def _rewritten(node: Node) -> Node:
    node.options = {}
    if node.op in REWRITES and (equivalent := REWRITES[node.op](node)) is not None:
        node.equivalent, node._value, node.serial = equivalent, equivalent._value, next_serial()
    return node


def _unary(op: Op, on_floats: Callable[[float], float]) -> Callable[[Node], Any]:
    def apply(x: Node) -> Any:
        if x.requires_grad and type(x._value) is float64 and (x.options is ORDINARY or x.op is None):
            return _node(op, (x,), float64(on_floats(x._value)), True)
        return op(x)

    return apply


def declare_fast_path() -> None:
    for name, (op, on_floats) in BINARY.items():
        declare_operator(name, _binary(op, on_floats))
    SPELLINGS.update({name: _unary(*pair) for name, pair in UNARY.items()})


def mark_ordinary(variable: Node) -> None:
    """A variable of `grad`'s that starts from a plain number has no history either."""
    if type(variable._value) is float64 and variable.inputs[0].op is None and not variable.inputs[0].requires_grad:
        variable.options = ORDINARY


@np.errstate(all="ignore")
def backprop(root: Node, seed: Any, steps: Sequence[Node], keep: bool = True) -> dict[Node, Any]:
    """The core's sweep. Ordinary nodes depend on no others, so they can wait until the end, and go in a tight loop."""
    if isinstance(seed, core.Cotangent):
        return core.backprop(root, seed, steps, keep=keep)  # type: ignore[no-any-return]
    found: dict[Node, Any] = core.backprop(root, seed, [x for x in steps if x.options is not ORDINARY], keep=keep)
    return _sweep(steps, found)


@np.errstate(all="ignore")
def backward(root: Node) -> bool:
    """Set every `.grad` if the root is ordinary and all is finite, and say whether that was so."""
    if root.options is not ORDINARY or not root.requires_grad:
        return False
    steps, seen = [root], {root}
    for node in steps:  # as `walk` does, but with no time spent on leaves
        for source in node.inputs:
            if source.inputs and source not in seen:
                seen.add(source)
                steps.append(source)
    found = _sweep(sorted(steps, key=attrgetter("serial")), {root: float64(1)})
    if not (math.isfinite(root._value) and all(map(math.isfinite, found.values()))):
        return False
    for node, g in found.items():
        node._grad = g
    return True


def _sweep(steps: Sequence[Node], found: dict[Node, Any]) -> dict[Node, Any]:
    for node in reversed(steps):
        if node.options is not ORDINARY or (g := found.get(node)) is None:
            continue
        op, inputs = node.op, node.inputs
        if type(g) is not float64:
            g = float64(g.dense() if isinstance(g, core.Cotangent) else g)  # type: ignore[attr-defined]
        if len(inputs) == 2:
            a, b = inputs
            if a.requires_grad:
                share = (
                    g if op is add else g * b._value if op is mul else g * op.rules[0](node._value, a._value, b._value)
                )
                found[a] = found[a] + share if a in found else share
            if b.requires_grad:
                share = (
                    g if op is add else g * a._value if op is mul else g * op.rules[1](node._value, a._value, b._value)
                )
                found[b] = found[b] + share if b in found else share
        elif op in SLOPES:
            share = g * SLOPES[op](inputs[0]._value)
            found[inputs[0]] = found[inputs[0]] + share if inputs[0] in found else share
    return found
