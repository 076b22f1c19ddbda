"""The fast path: arithmetic on two single numbers skips NumPy, which would take several times as long."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..core.arithmetic import add, div, mul, sub
from ..core.backprop import Cotangent
from ..core.node import Node, make, next_serial
from ..core.op import REWRITES, Op
from .protocols import declare_operator

NO_OPTIONS: dict[str, Any] = {}
float64 = np.float64


def _quick(op: Op, on_floats: Callable[[float, float], float]) -> Callable[[Any, Any], Any]:
    def apply(left: Any, right: Any) -> Any:
        a = make(None, (), NO_OPTIONS, float(left), False) if type(left) is float or type(left) is int else left
        b = make(None, (), NO_OPTIONS, float(right), False) if type(right) is float or type(right) is int else right
        if type(a) is Node and type(b) is Node and (a.requires_grad or b.requires_grad):
            x, y = a._value, b._value
            if isinstance(x, float) and isinstance(y, float) and y:  # Python would raise for a division by zero
                node = make(op, (a, b), NO_OPTIONS, float64(on_floats(x, y)), True)
                if (equivalent := REWRITES[op](node)) is not None:
                    node.equivalent, node._value, node.serial = equivalent, equivalent._value, next_serial()
                return node
        return NotImplemented if isinstance(right, Cotangent) else op(left, right)

    return apply


def declare_fast_path() -> None:
    for name, op in {"add": add, "sub": sub, "mul": mul, "truediv": div}.items():
        REWRITES.setdefault(op, lambda node: None)
        declare_operator(name, _quick(op, getattr(float, f"__{name}__")))
