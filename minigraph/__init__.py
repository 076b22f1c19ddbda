"""minigraph: type the formula as the textbook prints it, and it is right, visible, explained and fast."""

from importlib import import_module
from pkgutil import extend_path
from typing import TYPE_CHECKING, Any

from .core.arrays import broadcast_to, concatenate, cumsum, matmul, max, min, reshape, sum, transpose
from .core.composites import clip, logsumexp, mean, norm, outer, prod, softmax, stack, std, var
from .core.elementwise import (
    abs,
    add,
    cos,
    div,
    exp,
    expm1,
    log,
    log1p,
    logaddexp,
    maximum,
    minimum,
    mul,
    neg,
    power,
    relu,
    sigmoid,
    sin,
    softplus,
    sqrt,
    square,
    sub,
    tanh,
    where,
)
from .core.faults import NotFiniteWarning
from .core.kinds import Composite, Elementwise
from .core.node import Node, constant
from .core.transforms import grad, hessian, jacobian, value_and_grad
from .taylor import taylor

if TYPE_CHECKING:
    from .check import gradcheck
    from .compiler import compile
    from .optimize import maximize, minimize
    from .show import draw, explain

# Python started in a clone finds the clone's package first, and `minigraph.models` only in the installed one.
__path__ = extend_path(__path__, __name__)

# The layers load on first use, so that importing minigraph costs no more than NumPy.
_LAYERS = {
    "compile": "compiler",
    "draw": "show",
    "explain": "show",
    "gradcheck": "check",
    "grade": "grading",
    "maximize": "optimize",
    "minimize": "optimize",
    "record": "recording",
}


def __getattr__(name: str) -> Any:
    if name not in _LAYERS:
        raise AttributeError(f"module 'minigraph' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f".{_LAYERS[name]}", __name__), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__


# fmt: off
__all__ = [
    "Composite", "Elementwise", "Node", "NotFiniteWarning", "abs", "add", "broadcast_to", "clip", "compile",
    "concatenate", "constant", "cos", "cumsum", "div", "draw", "exp", "explain", "expm1", "grad", "gradcheck",
    "hessian", "jacobian", "log", "log1p", "logaddexp", "logsumexp", "matmul", "max", "maximize", "maximum", "mean",
    "min", "minimize", "minimum", "mul", "neg", "norm", "outer", "power", "prod", "relu", "reshape", "sigmoid",
    "sin", "softmax", "softplus", "sqrt", "square", "stack", "std", "sub", "sum", "tanh", "taylor", "transpose",
    "value_and_grad", "var", "where",
]
# fmt: on
