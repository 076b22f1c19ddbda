"""Formulas as SymPy expressions."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
import sympy
from sympy.utilities.lambdify import implemented_function

from ..core.op import Op
from .formula import NAMED_NUMBERS, Call, Formula, Number, Symbol, Value, evaluated

# Those whose SymPy function `lambdify` applies to arrays as NumPy does.
ON_ARRAYS = re.compile(r"[-+*/ ab]+|(sqrt|exp|log|a?(sin|cos|tan)h?)\(a\)")


def _in_sympy(op: Op, on_arrays: bool) -> str | None:
    """The op's `sympy` fact: an expression in its inputs a, b and c."""
    template = op.facts.get("sympy")
    return template if template and (not on_arrays or ON_ARRAYS.fullmatch(template)) else None


def _computed(f: Call, values: Sequence[Any]) -> Any:
    """SymPy may have cancelled an array down to a number, so each value gets its shape back."""
    operands = [np.broadcast_to(value * 1.0, arg.shape) for value, arg in zip(values, f.args, strict=True)]
    return f.op.evaluate(operands, f.options) * 1.0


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
            case Call(op, args) if template := _in_sympy(op, bool(f.shape)):
                return sympy.parse_expr(template, dict(zip("abc", map(self, args), strict=False)))
            case Call(op, args, _, options):
                key = repr((id(op), options, [arg.shape for arg in args]))
                name = op.name + "_" * ("sympy" in op.facts and hasattr(np, op.name))  # lambdify calls NumPy's by name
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
