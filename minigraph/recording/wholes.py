"""Whole-number arguments, which may turn out to be data, sizes or indices.

A node is no use to `range` or as an index into an array. So a whole number stays what it is, and carries its named node
along through arithmetic, for the moment when it meets the graph.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ..core import tree
from ..core.node import Node

# The array functions that only move entries about. All others give plain arrays.
MOVES = (np.transpose, np.reshape, np.ravel, np.squeeze, np.expand_dims)


class Carrier:
    """Mixed into int, float and ndarray."""

    node: Node | None = None

    def plain(self) -> Any:
        raise NotImplementedError

    def __reduce__(self) -> tuple[Any, ...]:
        return operator.getitem, ([self.plain()], 0)

    def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **options: Any) -> Any:
        if method == "__call__" and not options:
            return _applied(ufunc, *args)
        return getattr(ufunc, method)(*map(_plain, args), **tree.mapped(_plain, options))


def _operators(function: Callable[[Any, Any], Any]) -> tuple[Any, Any]:
    return (lambda self, other: _applied(function, self, other)), (lambda self, other: _applied(function, other, self))


class _Number(Carrier):
    number: Any  # as it was given, which may be one of NumPy's

    def plain(self) -> Any:
        return self.number

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.number, name)

    def __neg__(self) -> Any:
        return _applied(operator.neg, self)

    __add__, __radd__ = _operators(operator.add)
    __sub__, __rsub__ = _operators(operator.sub)
    __mul__, __rmul__ = _operators(operator.mul)
    __truediv__, __rtruediv__ = _operators(operator.truediv)
    __pow__, __rpow__ = _operators(operator.pow)


class _Int(_Number, int):
    pass


class _Float(_Number, float):
    """What arithmetic makes of a whole number, so that int(0.8 * n) is a size again."""


class _Array(Carrier, np.ndarray[Any, Any]):
    def plain(self) -> Any:
        return self.view(np.ndarray)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if function in MOVES or Node in types:
            return _applied(functools.partial(function, **options), *args)
        return function(*tree.mapped(_plain, args), **tree.mapped(_plain, options))

    def __getitem__(self, key: Any) -> Any:
        return _applied(lambda x: x[tree.mapped(_plain, key)], self)

    def __repr__(self) -> str:
        return repr(self.plain())

    @property
    def T(self) -> Any:
        return _applied(np.transpose, self)

    def reshape(self, *shape: Any, **options: Any) -> Any:
        return _applied(lambda x: x.reshape(*shape, **options), self)

    def astype(self, dtype: Any, *args: Any, **options: Any) -> Any:
        return _applied(lambda x: x.astype(dtype, *args, **options), self)

    def dot(self, other: Any) -> Any:  # type: ignore[override]
        return _applied(np.dot, self, other)


def carrying(value: Any, node: Node) -> Any:
    """`value` with `node` on board. An array of anything but whole numbers is simply the node."""
    carrier: Any
    if type(value) is np.ndarray:
        if value.dtype.kind not in "iu":
            return node
        carrier = value.view(_Array)
    elif type(value) in (int, float) or isinstance(value, np.integer | np.floating):
        carrier = _Int(value) if isinstance(value, int | np.integer) else _Float(value)
        carrier.number = value
    else:
        return value
    carrier.node = node
    return carrier


def node_of(value: Any) -> Node | None:
    """The node that a value is or carries. An array that was changed in place has lost its own."""
    if isinstance(value, Node):
        return value
    if isinstance(value, Carrier) and value.node is not None and np.array_equal(value.node.value, value.plain()):
        return value.node
    return None


def _plain(value: Any) -> Any:
    return value.plain() if isinstance(value, Carrier) else value


def _on_graph(value: Any) -> Any:
    return _plain(value) if (node := node_of(value)) is None else node


def _applied(function: Callable[..., Any], *args: Any) -> Any:
    if any(isinstance(arg, Node) for arg in args):
        return function(*map(_on_graph, args))
    result = function(*tree.mapped(_plain, args))
    if not isinstance(result, int | float | np.number | np.ndarray):  # as from n * [0]
        return result
    try:
        node = function(*map(_on_graph, args))
    except (TypeError, ValueError, IndexError):  # the graph has no such op
        return result
    return carrying(result, node) if isinstance(node, Node) and np.array_equal(node.value, result) else result
