"""Reverse-mode autodiff with NumPy alone. Copy this folder anywhere, and it works.

    graph.py       nodes, ops, and the ops of a logistic loss: the forward pass
    sweep.py       the chain rule, node by node: the backward pass
    derivative.py  `grad`, which turns a function into its derivative

Read those three in order. `hooks.py` and `facts.py` are where the rest of minigraph plugs in, and can wait.
"""

from .derivative import Path, Tape, grad, new_variable, steps_between
from .facts import Facts, Rule
from .graph import (
    OPS,
    READ_ONLY,
    Array,
    Elementwise,
    Function,
    Node,
    Op,
    Options,
    Shape,
    add,
    alias,
    broadcast_op,
    chain_mul,
    constant,
    div,
    exp,
    is_constant,
    log,
    mul,
    neg,
    next_serial,
    power,
    readonly_copy,
    reshape_op,
    sigmoid,
    sub,
    sum_op,
    unbroadcast,
)
from .hooks import AbstractValue, Cotangent, hooks, quiet_errors
from .sweep import (
    as_computed,
    backprop,
    initial_gradient,
    input_gradients,
    require_single_number,
    step_on_nodes,
    step_on_values,
    steps_to,
    store_gradients,
    walk,
)

# fmt: off
__all__ = [
    "OPS", "READ_ONLY",
    "AbstractValue", "Array", "Cotangent", "Elementwise", "Facts", "Function", "Node", "Op", "Options", "Path", "Rule",
    "Shape", "Tape", "add", "alias", "as_computed", "backprop", "broadcast_op", "chain_mul", "constant", "div", "exp",
    "grad", "hooks", "initial_gradient", "input_gradients", "is_constant", "log", "mul", "neg", "new_variable",
    "next_serial", "power", "quiet_errors", "readonly_copy", "require_single_number", "reshape_op",
    "sigmoid", "step_on_nodes", "step_on_values",
    "steps_between", "steps_to", "store_gradients", "sub", "sum_op", "unbroadcast", "walk",
]
# fmt: on
