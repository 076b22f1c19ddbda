"""What the files of linear algebra share.

An op with the fact `stacked` takes stacks of matrices, whose leading axes broadcast. So a Jacobian can batch it.
"""

from typing import Any

import numpy as np

from ...core import Shape
from ..base.node import Tensor
from ..base.operands import as_operand
from ..base.tracing import known_value
from ..math.elementwise import detach


def transposed_matrices(a: Tensor) -> Tensor:
    """Return each matrix of a stack, transposed."""
    return a.swapaxes(-1, -2)


def as_matrices(a: Tensor, function: str, square: bool = False) -> Any:
    a = as_operand(a)
    if a.ndim < 2 or (square and a.shape[-1] != a.shape[-2]):
        kind = "a square matrix" if square else "a matrix"
        raise np.linalg.LinAlgError(f"{function} takes {kind} or a stack of them, not shape {a.shape}.")
    return a if a.dtype.kind == "f" else a.astype(float)


def per_matrix(x: Tensor) -> Tensor:
    """Return one number for each matrix, shaped to broadcast against the stack."""
    return x.reshape((*x.shape, 1, 1)) if x.shape else x


def same_shape(*shapes: Shape, **options: Any) -> Shape:
    return np.broadcast_shapes(*shapes)


def stack_shape(shape: Shape, **options: Any) -> Shape:
    return shape[:-2]


def largest_entry(a: Tensor) -> Any:
    """Return the size of each matrix's largest entry, with no slope, and shaped to broadcast against it."""
    return detach(np.max(np.abs(known_value(a)), (-2, -1), keepdims=True, initial=0))
