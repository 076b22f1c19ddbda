"""Formulas as SymPy expressions."""

import math
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np
import sympy
from sympy.utilities.lambdify import implemented_function

from ..core import elementwise as ew
from .formula import COMPARISONS, NAMED_NUMBERS, Call, Formula, Number, Symbol, Value, evaluated


def _indicator(relation: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *args: sympy.Piecewise((1, relation(*args)), (0, True))


RELATIONS = ("<", "<=", ">", ">=", "==", "!=")
ON_NUMBERS: dict[Any, Callable[..., Any]] = {
    **{op: op.on_floats for op in (ew.neg, ew.add, ew.sub, ew.mul, ew.div) if op.on_floats},
    **{op: getattr(sympy, op.name) for op in (ew.sqrt, ew.exp, ew.log, ew.sin, ew.cos, ew.tanh, ew.sign)},
    **dict.fromkeys((ew.identity, ew.alias, ew.detach), lambda x: x),
    ew.square: lambda x: x**2,
    ew.power: sympy.Pow,
    ew.expm1: lambda x: sympy.exp(x) - 1,
    ew.log1p: lambda x: sympy.log(1 + x),
    ew.sigmoid: lambda x: 1 / (1 + sympy.exp(-x)),
    ew.softplus: lambda x: sympy.log(1 + sympy.exp(x)),
    ew.logaddexp: lambda a, b: sympy.log(sympy.exp(a) + sympy.exp(b)),
    ew.abs: sympy.Abs,
    ew.relu: lambda x: sympy.Max(x, 0),
    ew.maximum: sympy.Max,
    ew.minimum: sympy.Min,
    ew.step: lambda a, b: sympy.Heaviside(a - b),
    ew.where: lambda c, a, b: sympy.Piecewise((a, sympy.Ne(c, 0)), (b, True)),
    ew.logical_not: _indicator(lambda x: sympy.Eq(x, 0)),
    **{op: _indicator(partial(sympy.Rel, rop=sign)) for op, sign in zip(COMPARISONS, RELATIONS, strict=True)},
}
ON_ARRAYS = (ew.neg, ew.add, ew.sub, ew.mul, ew.div, ew.power, ew.sqrt, ew.exp, ew.log, ew.sin, ew.cos, ew.tanh)


def _computed(f: Call, values: Sequence[Any]) -> Any:
    """SymPy may have cancelled an array down to a number, so each value gets its shape back."""
    operands = [np.broadcast_to(value * 1.0, arg.shape) for value, arg in zip(values, f.args, strict=True)]
    return f.op.compute(operands, f.params) * 1.0


class Symbolic:
    """Writes formulas in the user's names alone: those that have a definition are replaced by it."""

    def __init__(self, definitions: Mapping[Formula, Formula]) -> None:
        self.definitions = definitions
        self.done: dict[Formula, Any] = {}
        self.functions: dict[str, Any] = {}

    def __call__(self, formula: Formula) -> Any:
        if formula not in self.done:
            definition = self.definitions.get(formula)
            self.done[formula] = self(definition) if definition else self._converted(formula)
        return self.done[formula]

    def _converted(self, f: Formula) -> Any:
        match f:
            case Symbol(name):
                return sympy.Symbol(name)
            case Number(Fraction() as value):
                return sympy.Rational(value.numerator, value.denominator)
            case Number(value):
                return (sympy.E if value == math.e else sympy.pi) if value in NAMED_NUMBERS else sympy.Float(value)
            case Call(op, args) if op in (ON_ARRAYS if f.shape else ON_NUMBERS):
                return ON_NUMBERS[op](*map(self, args))
            case Call(op, args, _, params):
                key = repr((id(op), params, [arg.shape for arg in args]))
                name = op.name + "_" * (op in ON_NUMBERS and hasattr(np, op.name))  # lambdify calls NumPy's by name
                return self._function(name, key, lambda *values: _computed(f, values))(*map(self, args))
        data = np.asarray(evaluated(f).value)
        return self._function("array" if isinstance(f, Value) else "ones", str(id(f)), lambda: data)()

    def _function(self, name: str, key: str, implementation: Callable[..., Any]) -> Any:
        """SymPy has no broadcasting, so an op on arrays is a function of its own, which `lambdify` can run."""
        if key not in self.functions:
            namesakes = sum(
                f.__name__.rstrip("0123456789_") == name.rstrip("0123456789_") for f in self.functions.values()
            )
            self.functions[key] = implemented_function(f"{name}_{namesakes + 1}" if namesakes else name, implementation)
        return self.functions[key]
