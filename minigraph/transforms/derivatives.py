"""Gradients, Jacobians and Hessians of functions."""

import contextlib
import functools
import sys
from typing import Any

import numpy as np

from .. import ops, tree
from ..core.node import Node
from ..stable.gradients import as_gradient, require_single_number
from .call import Argnums, Call, Function, as_result, in_dtype
from .rows import jacobian_rows

TALL = 8  # a Jacobian with this many times more rows than columns is found by columns
FEW_ROWS = 64


class _Derivative:
    """A function with the name and the signature of f. Unlike a closure, it pickles when f does."""

    def __init__(self, compute: Function, f: Function, argnums: Argnums, has_aux: bool) -> None:
        if not callable(f):
            raise TypeError(f"Expected a function to differentiate, but got a {type(f).__name__}.")
        functools.update_wrapper(self, f, updated=())
        self._compute, self._f, self._argnums, self._has_aux = compute, f, argnums, has_aux

    def __call__(self, *args: Any, **options: Any) -> Any:
        call = Call(self._f, self._argnums, args, options, self._has_aux)
        found = self._compute(call)
        if not self._has_aux:
            return found
        return ((found[0], call.aux), found[1]) if self._compute is _value_and_grad else (found, call.aux)

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        """In a class it is a method, as a function would be."""
        return self if instance is None else functools.partial(self, instance)

    def __reduce__(self) -> Any:
        return own_name(self) or (_Derivative, (self._compute, self._f, self._argnums, self._has_aux))

    def __repr__(self) -> str:
        return f"{self._compute.__name__.lstrip('_')}({self._f!r})"


def own_name(wrapper: Any) -> str | None:
    """As a decorator, a wrapper takes its function's place in the module, and pickle must find it by that name."""
    name = getattr(wrapper, "__qualname__", "")
    return name if getattr(sys.modules.get(wrapper.__module__), name, None) is wrapper else None


def grad(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """The function that gives the gradient of `f`, which returns one number, in the arguments at `argnums`.

    With `has_aux`, f returns (value, aux), and this gives (gradient, aux).
    """
    return _Derivative(_grad, f, argnums, has_aux)


def value_and_grad(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """The function that gives (value, gradient) or, with `has_aux`, ((value, aux), gradient)."""
    return _Derivative(_value_and_grad, f, argnums, has_aux)


def elementwise_grad(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """The gradient of the sum of `f`. If f treats each entry alone, that is its derivative at each."""
    return _Derivative(_elementwise_grad, f, argnums, has_aux)


def jacobian(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """The function that gives every ∂f[i]/∂x[j], in an array of shape f.shape + x.shape."""
    return _Derivative(_jacobian, f, argnums, has_aux)


def hessian(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """The function that gives the second derivatives of `f`, in an array of shape x.shape + x.shape."""
    return jacobian(grad(f, argnums, has_aux), argnums, has_aux)


def _value_and_grad(call: Call) -> tuple[Any, Any]:
    result = as_result(call.result)
    require_single_number(result, "grad")
    path = call.path(result)
    gradient = call.nested(call.pull_back(result, _ones(result), path))
    return result if path[1] else as_gradient(result.value, result), gradient


def _grad(call: Call) -> Any:
    return _value_and_grad(call)[1]


def _elementwise_grad(call: Call) -> Any:
    result = as_result(call.result)
    return call.nested(call.pull_back(result, _ones(result), call.path(result)))


def _ones(result: Node) -> Any:
    return np.ones(result.shape, result.dtype) if result.shape else result.dtype.type(1)


def _jacobian(call: Call) -> Any:
    return tree.mapped(lambda result: call.nested(_blocks(call, as_result(result))), call.result)


def _blocks(call: Call, result: Node) -> list[Any]:
    path = call.path(result)
    if result.size > max(FEW_ROWS, TALL * sum(x.size for x in call.variables)):
        with contextlib.suppress(TypeError):  # a user's rule may work on arrays only
            return _by_columns(call, result, path)
    rows = jacobian_rows(call, result, path)
    return [ops.reshape(block, result.shape + x.shape) for block, x in zip(rows, call.variables, strict=True)]


def _by_columns(call: Call, result: Node, path: tuple[list[Node], bool]) -> list[Any]:
    """A backward pass is linear in its seed, so its own Jacobian is the transpose of ours, and has far fewer rows."""
    transposed = Call(lambda seed: call.pull_back(result, seed, path), 0, [_ones(result)], {})
    if not path[1]:
        call.pull_back(result, _ones(result), path)  # for its warning, which names the user's own step
    transposed.warned = True
    blocks = []
    for g, x in zip(map(as_result, transposed.result), call.variables, strict=True):
        (columns,) = jacobian_rows(transposed, g, transposed.path(g))
        blocks.append(in_dtype(ops.reshape(ops.moveaxis(columns, 0, -1), result.shape + x.shape), x))
    return blocks
