"""The ops that a logistic loss needs."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from .node import SPELLINGS, Node
from .op import Op


class Elementwise(Op):
    """An op that treats each entry alone. Each rule is just a local derivative: `partial(out, *inputs)`."""

    def vjp(self, i: int, g: Any, out: Any, inputs: Sequence[Any], options: dict[str, Any]) -> Any:
        partial = self.rules[i](out, *inputs)  # type: ignore[misc]
        if type(partial) is not int or partial != 1:
            g = times(g, partial) if type(out) is Node else g * partial
        return g if g.shape == inputs[i].shape else unbroadcast(g, inputs[i].shape)


def unbroadcast(g: Any, shape: tuple[int, ...]) -> Any:
    """An entry that broadcasting used many times gets the sum of all their gradients."""
    if added := tuple(range(g.ndim - len(shape))):
        g = g.sum(added)
    stretched = tuple(k for k, n in enumerate(shape) if n == 1 != g.shape[k])
    return g.sum(stretched, keepdims=True) if stretched else g


def sum(x: Any, axis: Any = None, keepdims: bool = False) -> Any:
    axes = range(np.ndim(x)) if axis is None else np.lib.array_utils.normalize_axis_tuple(axis, np.ndim(x))
    return sum_op(x, axis=tuple(sorted(axes)), keepdims=keepdims)


def _spread(g: Any, out: Any, x: Any, axis: tuple[int, ...], keepdims: bool) -> Any:
    """Every term of a sum gets the gradient of the total."""
    kept = tuple(1 if k in axis else n for k, n in enumerate(x.shape))
    return broadcast_op(g if g.shape in ((), kept) else g.reshape(kept), shape=x.shape)


def _sigmoid(x: Any) -> Any:
    small = np.exp(-np.abs(x))  # which cannot overflow, as exp(−x) would
    return np.maximum(small, x > 0) / (1 + small)


add = Elementwise("add", np.add, lambda out, a, b: 1, lambda out, a, b: 1, symbol="+", sympy="a + b")
sub = Elementwise("sub", np.subtract, lambda out, a, b: 1, lambda out, a, b: -1, symbol="−", sympy="a - b")
neg = Elementwise("neg", np.negative, lambda out, x: -1, symbol="−", sympy="-a")
mul = Elementwise("mul", np.multiply, lambda out, a, b: b, lambda out, a, b: a, symbol="·", sympy="a*b")
times = Elementwise("times", operator.mul, *mul.rules, symbol="·", internal=True)  # the chain rule's: never rewritten
div = Elementwise("div", np.divide, lambda out, a, b: 1 / b, lambda out, a, b: -out / b, symbol="/", sympy="a/b")
exp = Elementwise("exp", np.exp, lambda out, x: out, sympy="exp(a)")
log = Elementwise("log", np.log, lambda out, x: 1 / x, domain=(0.0, np.inf), sympy="log(a)")
_power_rules = lambda out, a, b: b * a ** (b - 1), lambda out, a, b: out * log(a)
power = Elementwise("power", np.power, *_power_rules, symbol="^", sympy="a**b")
# Textbooks print σ′ as σ(1 − σ), but 1 − σ(x) rounds to zero in the tail, where σ(−x) keeps its digits.
_printed: Any = {"symbol": "σ", "shown": [lambda out, x: out * (1 - out)], "sympy": "1/(1 + exp(-a))"}
sigmoid: Elementwise = Elementwise("sigmoid", _sigmoid, lambda out, x: out * sigmoid(-x), **_printed)

# Summing and broadcasting are each other's rule.
sum_op = Op("sum", np.add.reduce, _spread, linear=True, reduces=True)
_view: Any = {"linear": True, "view": True}
broadcast_op = Op("broadcast_to", np.broadcast_to, lambda g, out, x, shape: unbroadcast(g, x.shape), **_view)
reshape_op: Op = Op(
    "reshape", lambda x, shape: np.asarray(x).reshape(shape), lambda g, out, x, shape: g.reshape(x.shape), **_view
)

for name, op in {"add": add, "sub": sub, "mul": mul, "truediv": div, "pow": power}.items():
    SPELLINGS[f"__{name}__"] = SPELLINGS[f"__i{name}__"] = SPELLINGS[op.forward] = op
    SPELLINGS[f"__r{name}__"] = lambda self, other, op=op: op(other, self)
SPELLINGS |= {"__neg__": neg, "sum": sum, "reshape": lambda x, shape: reshape_op(x, shape=shape)}
SPELLINGS |= {np.exp: exp, np.log: log, np.ndim: lambda x: x.ndim}
SPELLINGS["__array_ufunc__"] = lambda self, ufunc, method, *args: SPELLINGS[ufunc](*args)
SPELLINGS["__array_function__"] = lambda self, function, types, args, options: SPELLINGS[function](*args, **options)
