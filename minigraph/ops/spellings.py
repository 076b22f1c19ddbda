"""NumPy's own spellings reach the same ops, so plain NumPy code differentiates unchanged."""

import sys
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from .. import tree
from ..core.arithmetic import Elementwise
from ..core.node import SPELLINGS, Node
from ..core.op import OPS, Op
from .intake import as_node

Function = Callable[..., Any]
F = TypeVar("F", bound=Function)
FUNCTIONS: dict[str, Function] = {}  # what a typed formula may call, by name
BUILT_IN: dict[str, Op] = {}


def spells(*spellings: Any, in_formulas: bool = True) -> Callable[[F], F]:
    """Declare that a function, with NumPy's signature, is what these mean on nodes.

    A spelling is one of NumPy's callables, the name of a method of Node, or "special.name" for a ufunc of SciPy's.
    """

    def register(function: F) -> F:
        for spelling in spellings:
            SPELLINGS[spelling] = function
            if isinstance(spelling, np.ufunc) and hasattr(Node, spelling.__name__):
                SPELLINGS[spelling.__name__] = function  # which NumPy calls on each node in an object array
            is_method = isinstance(spelling, str) and "." not in spelling
            if in_formulas and not is_method:
                FUNCTIONS.setdefault(getattr(spelling, "__name__", None) or spelling.rpartition(".")[2], function)
        return function

    return register


def in_numpy(name: str) -> list[Any]:
    """The function, if this release of NumPy has it."""
    return [getattr(np, name)] if hasattr(np, name) else []


def public(function: F) -> F:
    """One of minigraph's own functions. In a typed formula it goes before NumPy's of the same name."""
    FUNCTIONS[function.__name__] = function
    return function


def declare_built_in() -> None:
    """Every op so far is the package's own. An elementwise one is spelled as its kernel, and as its `numpy` fact."""
    BUILT_IN.update(OPS)
    for op in BUILT_IN.values():
        if isinstance(op, Elementwise) and not op.facts.get("internal"):
            kernel = [op.forward] if isinstance(op.forward, np.ufunc) and op.forward not in SPELLINGS else []
            method = [op.name] if hasattr(Node, op.name) and op.name not in SPELLINGS else []
            spells(*kernel, *method, *op.facts.get("numpy", ()))(op)
            FUNCTIONS[op.name] = op


def is_built_in(op: Op) -> bool:
    return BUILT_IN.get(op.name) is op


class Unsupported(TypeError):
    """An option of NumPy's that has no meaning on nodes. On constants, NumPy's own function runs instead."""


def refuse_options(**options: Any) -> None:
    for name, value in options.items():
        if value is not None:
            raise Unsupported(
                f"On a node, {name}= is not supported. Leave it out, and use the result that is returned."
            )


def meaning_of(ufunc: np.ufunc) -> Function | None:
    if ufunc in SPELLINGS:
        return SPELLINGS[ufunc]
    name = ufunc.__name__
    if f"special.{name}" in SPELLINGS and getattr(sys.modules.get("scipy.special"), name, None) is ufunc:
        return SPELLINGS[f"special.{name}"]
    return next((op for op in reversed(OPS.values()) if op.forward is ufunc and isinstance(op, Elementwise)), None)


def without_slope(function: Function) -> Function:
    """NumPy's own function on the nodes' values, for one that answers with positions or truths."""

    def on_values(*args: Any, **options: Any) -> Any:
        args, options = tree.mapped(lambda x: as_node(x).value if isinstance(x, Node) else x, (args, options))
        return function(*args, **options)

    return on_values
