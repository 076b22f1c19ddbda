"""NumPy's own spellings reach the same ops, so plain NumPy code differentiates unchanged."""

import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import arrays, composites, tree
from . import elementwise as ew
from .kinds import UFUNCS
from .node import ACTIVE, Node, as_operand

Function = Callable[..., Any]

# By name, so that SciPy's ufuncs are recognised without importing SciPy.
UFUNCS_BY_NAME: dict[str, Function] = {
    "matmul": arrays.matmul,
    "expit": ew.sigmoid,
    "log_expit": lambda x: -ew.softplus(-x),
    "fabs": ew.abs,
    "reciprocal": lambda x: 1 / x,
    "log2": lambda x: ew.log(x) / math.log(2),
    "log10": lambda x: ew.log(x) / math.log(10),
    "isinf": lambda x: ew.abs(x) == math.inf,
    "float_power": ew.power,
    "bitwise_and": ew.logical_and,
    "bitwise_or": ew.logical_or,
    "invert": ew.logical_not,
}


def _at_least(ndim: int, x: Any) -> Any:
    x = as_operand(x)
    return arrays.reshape(x, (1,) * (ndim - np.ndim(x)) + np.shape(x))


def _hstack(parts: Sequence[Any]) -> Any:
    parts = [_at_least(1, part) for part in parts]
    return arrays.concatenate(parts, 0 if parts[0].ndim == 1 else 1)


def _column_stack(parts: Sequence[Any]) -> Any:
    return arrays.concatenate([x if np.ndim(x) > 1 else arrays.reshape(x, (-1, 1)) for x in map(as_operand, parts)], 1)


def _diff(a: Any, n: int = 1, axis: int = -1) -> Any:
    before = (slice(None),) * (axis % a.ndim)
    return _diff(a[(*before, slice(1, None))] - a[(*before, slice(-1))], n - 1, axis) if n else a


def _diag(v: Any) -> Any:
    return ew.where(np.eye(len(v)), v, 0) if v.ndim == 1 else v[(np.arange(min(v.shape)),) * 2]


def _like(fill: Function) -> Function:
    return lambda x, *args, dtype=None, shape=None: fill(x.shape if shape is None else shape, *args, dtype or x.dtype)


FUNCTIONS: dict[Any, Function] = {
    np.sum: lambda a, axis=None, *, keepdims=False: arrays.sum(a, axis, keepdims),
    np.mean: lambda a, axis=None, *, keepdims=False: composites.mean(a, axis, keepdims),
    np.prod: lambda a, axis=None, *, keepdims=False: composites.prod(a, axis, keepdims),
    np.var: lambda a, axis=None, *, ddof=0, keepdims=False: composites.var(a, axis, keepdims, ddof),
    np.std: lambda a, axis=None, *, ddof=0, keepdims=False: composites.std(a, axis, keepdims, ddof),
    **dict.fromkeys([np.max, np.amax], lambda a, axis=None, *, keepdims=False: arrays.max(a, axis, keepdims)),
    **dict.fromkeys([np.min, np.amin], lambda a, axis=None, *, keepdims=False: arrays.min(a, axis, keepdims)),
    np.clip: lambda a, a_min=None, a_max=None, *, min=None, max=None: composites.clip(
        a, min if a_min is None else a_min, max if a_max is None else a_max
    ),
    np.where: lambda condition, x, y: ew.where(condition, x, y),
    np.outer: lambda a, b: composites.outer(a, b),
    np.cumsum: arrays.cumsum,
    np.linalg.norm: composites.norm,
    np.dot: composites.dot,
    np.transpose: arrays.transpose,
    np.diff: _diff,
    np.diag: _diag,
    np.trace: lambda a: arrays.sum(a[(np.arange(min(a.shape[:2])),) * 2], 0),
    np.append: lambda arr, values, axis=None: arrays.concatenate([arr, values], axis),
    np.swapaxes: arrays.swapaxes,
    np.moveaxis: arrays.moveaxis,
    np.reshape: arrays.reshape,
    np.ravel: lambda a: a.ravel(),
    np.copy: lambda a: a.copy(),
    np.squeeze: arrays.squeeze,
    np.expand_dims: arrays.expand_dims,
    np.broadcast_to: arrays.broadcast_to,
    np.atleast_1d: lambda a: _at_least(1, a),
    np.atleast_2d: lambda a: _at_least(2, a),
    np.stack: composites.stack,
    np.concatenate: arrays.concatenate,
    np.hstack: _hstack,
    np.vstack: lambda parts: arrays.concatenate([_at_least(2, part) for part in parts]),
    np.column_stack: _column_stack,
    # These read no gradient.
    np.shape: lambda a: a.shape,
    np.ndim: lambda a: a.ndim,
    np.size: lambda a, axis=None: a.size if axis is None else a.shape[axis],
    np.zeros_like: _like(np.zeros),
    np.ones_like: _like(np.ones),
    np.any: Node.any,
    np.all: Node.all,
    np.full_like: _like(np.full),
}
# These answer with positions or truths, so they may read the value of any node.
WITHOUT_SLOPE = (np.argmax, np.argmin, np.argsort, np.nonzero, np.count_nonzero, np.isclose, np.allclose)


def call_ufunc(ufunc: np.ufunc, method: str, args: Sequence[Any], options: dict[str, Any]) -> Any:
    op = UFUNCS.get(ufunc) or UFUNCS_BY_NAME.get(ufunc.__name__)
    if op and method == "__call__" and not options:
        return op(*args)
    if op and "out" in options and _has_gradient(args):
        raise TypeError("A node cannot be written into an array. In place of `array += node` write `x = array + node`.")
    name = ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}"
    return _on_plain_values(getattr(ufunc, method), name + (f" with {', '.join(options)}=" * bool(op)), args, options)


def call_function(function: Any, args: Sequence[Any], options: dict[str, Any]) -> Any:
    name = function.__name__
    if function in WITHOUT_SLOPE or (function is np.where and len(args) == 1):
        args = tree.mapped(lambda x: x.detach() if isinstance(x, Node) else x, args)
    elif ours := FUNCTIONS.get(function):
        try:
            if options or len(args) > 1:
                inspect.signature(ours).bind(*args, **options)
        except TypeError:
            name += " with these arguments"
        else:
            return ours(*args, **options)
    return _on_plain_values(function, name, args, options)


def _on_plain_values(function: Function, name: str, args: Sequence[Any], options: dict[str, Any]) -> Any:
    """Constants have no gradient to lose, so any NumPy function may read them."""
    if _has_gradient((args, options)):
        raise TypeError(
            f"minigraph cannot differentiate NumPy's {name}. Write it with minigraph's ops, declare it with "
            "minigraph.Elementwise, or pass node.detach() if no gradient should flow through it."
        )
    args, options = tree.mapped(lambda x: x.value if isinstance(x, Node) else x, (args, options))
    return function(*args, **options)


def _has_gradient(arguments: Any) -> bool:
    return any(isinstance(x, Node) and x.traits & ACTIVE for x in tree.leaves(arguments))


def plain_value(node: Node) -> Any:
    """The value for `float(node)` and `np.asarray(node)`, which must not drop a gradient in silence."""
    if node.traits & ACTIVE:
        raise TypeError(
            "Turning this node into a plain number or array would lose its gradient. Use minigraph's functions in "
            "place of math's and SciPy's, and for a list of nodes. Write X @ w for X.dot(w), and stack([...]) for "
            "np.array([...]) or assigning into an array. To read the value, use node.value or node.item()."
        )
    return node.value
