"""Products of vectors and matrices."""

from typing import Any

import numpy as np

from ..core.arithmetic import mul, times, unbroadcast
from ..core.op import Op
from .intake import as_operand
from .kinds import Composite
from .shapes import reshape
from .spellings import Unsupported, public, refuse_options, spells
from .tracing import Shape


def _product_shape(a: Shape, b: Shape) -> Shape:
    if not a or not b or a[-1] != b[-2 if len(b) > 1 else 0]:
        raise ValueError("the shapes do not fit")
    return np.broadcast_shapes(a[:-2], b[:-2]) + a[-2:-1] + (b[-1:] if len(b) > 1 else ())


def _matmul(a: Any, b: Any) -> Any:
    try:
        return np.matmul(a, b)
    except ValueError:
        _product_shape(np.shape(a), np.shape(b))  # which says it more plainly
        raise


def _left_rule(g: Any, out: Any, a: Any, b: Any) -> Any:
    if b.ndim == 1:
        return times(g.reshape(*g.shape, 1) if g.shape else g, b)
    if a.ndim == 1:
        return unbroadcast(g @ b.T if b.ndim == 2 else (g[..., None, :] @ b.swapaxes(-1, -2))[..., 0, :], a.shape)
    return unbroadcast(g @ b.swapaxes(-1, -2), a.shape)


def _right_rule(g: Any, out: Any, a: Any, b: Any) -> Any:
    if a.ndim == 1:
        return times(g, a) if b.ndim == 1 else times(g.reshape(*g.shape[:-1], 1, g.shape[-1]), a[:, None])
    if b.ndim == 1:
        return unbroadcast(g @ a if a.ndim == 2 else (g[..., None, :] @ a)[..., 0, :], b.shape)
    return unbroadcast(a.swapaxes(-1, -2) @ g, b.shape)


matmul = Op("matmul", _matmul, _left_rule, _right_rule, symbol="@", shape=_product_shape, integers=True)
outer_op = Composite("outer", lambda a, b: reshape(a, (-1, 1)) * reshape(b, -1), integers=True)
spells(np.matmul)(matmul)


@public
@spells(np.outer)
def outer(a: Any, b: Any) -> Any:
    return outer_op(a, b)


@spells(np.dot, "dot")
def dot(a: Any, b: Any, out: None = None) -> Any:
    refuse_options(out=out)
    left, right = as_operand(a).ndim, as_operand(b).ndim
    if left > 1 and right > 2:
        raise Unsupported("dot with a stack of matrices on the right is not supported. Use a @ b.")
    return matmul(a, b) if left and right else mul(a, b)
