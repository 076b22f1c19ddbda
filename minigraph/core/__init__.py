"""Reverse-mode autodiff with NumPy alone. Read it in this order: node, op, arithmetic, backprop."""

from .arithmetic import Elementwise, add, div, exp, log, mul, neg, power, sigmoid, sub, sum
from .backprop import grad
from .node import Node, constant
from .op import Op

__all__ = ["Elementwise", "Node", "Op", "constant", "grad"]
__all__ += ["add", "div", "exp", "log", "mul", "neg", "power", "sigmoid", "sub", "sum"]
