"""Linear systems, inverses and least squares."""

import math
import operator
from typing import Any

import numpy as np

from ...core import Op, Shape, unbroadcast
from ..base.decisions import may_raise, require
from ..base.node import Node, Tensor
from ..base.operands import as_operand
from ..base.registry import Unsupported, implements
from ..base.signatures import Numbers, composite_function
from ..base.tracing import is_traced, known_value
from ..math.elementwise import where
from .decompositions import svd, svdvals
from .determinants import inverse_rule
from .matrices import as_matrices, largest_entry, per_matrix, same_shape, transposed_matrices

NEGLIGIBLE = 1e-10  # a singular value this far below the smallest that pinv keeps does not affect its slopes


def _solution_shape(a: Shape, b: Shape) -> Shape:
    if not b or a[-1] != b[-2:][0]:
        raise ValueError("the shapes do not fit")
    return a[:-1] if len(b) == 1 else np.broadcast_shapes(a[:-2], b[:-2]) + b[-2:]


def _solve_transposed(g: Tensor, a: Tensor, b: Tensor) -> Tensor:
    """Return A⁻ᵀg, shaped as the solution is. NumPy would take a stack of vectors for one matrix."""
    return (
        solve_op(transposed_matrices(a), g[..., None])[..., 0]
        if b.ndim == 1 < g.ndim
        else solve_op(transposed_matrices(a), g)
    )


def _solve_rule(g: Tensor, out: Tensor, a: Tensor, b: Tensor) -> Any:
    back = -_solve_transposed(g, a, b)
    return unbroadcast(back[..., None] * out[..., None, :] if b.ndim == 1 else back @ transposed_matrices(out), a.shape)


def _pinv_rule(g: Tensor, out: Tensor, a: Tensor, rcond: float) -> Any:
    """Return Golub and Pereyra's gradient, for a constant rank. No product in it is long on both sides."""
    if a.shape[-2] < a.shape[-1]:
        return transposed_matrices(
            _pinv_rule(transposed_matrices(g), transposed_matrices(out), transposed_matrices(a), rcond)
        )
    back, small = transposed_matrices(out), out @ transposed_matrices(g)
    size = largest_entry(out) + np.finfo(out.dtype).smallest_normal
    gram = (out / size) @ back  # over the size, as a square could underflow
    outward = ((transposed_matrices(g) - a @ small) * size) @ gram
    return back @ (small - transposed_matrices(small) - small @ (out @ a)) + outward


solve_op: Op = Op(
    "solve",
    np.linalg.solve,
    _solve_rule,
    lambda g, out, a, b: unbroadcast(_solve_transposed(g, a, b), b.shape),
    shape=_solution_shape,
)
inv_op = Op("inv", np.linalg.inv, inverse_rule, shape=same_shape, stacked=True)
pinv_op = Op(
    "pinv", np.linalg.pinv, _pinv_rule, shape=lambda shape, rcond: (*shape[:-2], shape[-1], shape[-2]), stacked=True
)


@implements(np.linalg.solve)
def solve(a: Numbers, b: Numbers) -> Any:
    a, b = as_matrices(a, "solve", square=True), as_operand(b)
    b = b if b.dtype.kind == "f" else b.astype(float)
    shared = [k for k in range(-b.ndim, -2) if b.shape[k] > 1 and (k < -a.ndim or a.shape[k] == 1)]
    if not shared:
        return may_raise(solve_op(a, b))
    # Systems that share a matrix become the columns of one, so that it is factorised once.
    last = range(-len(shared), 0)
    columns = np.moveaxis(b, shared, last)
    widths = columns.shape[-len(shared) - 1 :]
    shape = [1 if k in shared else b.shape[k] for k in range(-b.ndim, -1)]
    found = solve_op(a, columns.reshape((*shape, math.prod(widths)))).squeeze(tuple(shared))
    return np.moveaxis(found.reshape(found.shape[:-1] + widths), last, shared).copy()


@implements(np.linalg.inv)
def inv(a: Numbers) -> Any:
    return may_raise(inv_op(as_matrices(a, "inv", square=True)))


def _symmetric_from_lower(a: Node) -> Any:
    return np.tril(a) + transposed_matrices(np.tril(a, -1))


def _default_cutoff(a: Node) -> float:
    return float(max(a.shape[-2:]) * float(np.finfo(a.dtype).eps))


@implements(np.linalg.pinv)
def pinv(a: Numbers, rcond: float | None = None, hermitian: bool = False, *, rtol: float | None = 1e-15) -> Any:
    a = as_matrices(a, "pinv", square=hermitian)
    a = _symmetric_from_lower(a) if hermitian else a
    if np.iterable(rcond) or np.iterable(rtol):
        raise Unsupported("On a node, the cutoff is one number. Give all matrices the same one, or take them in turn.")
    cutoff = float(rcond if rcond is not None else _default_cutoff(a) if rtol is None else rtol)
    whole = pinv_op(a, rcond=cutoff)
    if cutoff <= max(NEGLIGIBLE, _default_cutoff(a)):
        return whole
    # What a high cutoff throws away still steers the vectors that are kept, so the slopes must go through them.
    u, s, vh = svd(a, full_matrices=False)
    is_kept = s > cutoff * s[..., :1]
    cut = (transposed_matrices(vh) * where(is_kept, 1 / s, 0.0)[..., None, :]) @ transposed_matrices(u)
    return where(per_matrix((~is_kept & (s > NEGLIGIBLE * s[..., :1])).any(-1)), cut, whole)


@implements(np.linalg.lstsq, in_formulas=False)
def _lstsq(a: Numbers, b: Numbers, rcond: float | None = None) -> Any:
    a, b = as_matrices(a, "lstsq"), as_operand(b)
    if a.ndim != 2 or b.ndim not in (1, 2) or len(a) != len(b):
        raise np.linalg.LinAlgError(
            f"lstsq takes a matrix and a vector or matrix as long, not {a.shape} and {b.shape}."
        )
    cutoff = _default_cutoff(a) if rcond is None else rcond if 0 < rcond < 1 else float(np.finfo(float).eps)
    x, s = pinv(a, cutoff) @ b, svdvals(a).astype(np.result_type(a, b, 0.5), copy=False)
    rank = (known_value(s) > cutoff * known_value(s)[:1]).sum().astype(np.int32)
    residuals = np.square(b - a @ x).sum(0).reshape(-1)
    if a.shape[0] > a.shape[1] and is_traced(rank):  # a trace cannot wait for the rank to tell the shape
        require(rank == a.shape[1], np.linalg.LinAlgError("The matrix is below full rank, so it has no residuals."))
        return x, where(rank == a.shape[1], residuals, math.nan), rank, s
    return x, residuals if a.shape[0] > a.shape[1] and rank == a.shape[1] else residuals[:0], rank, s


@composite_function(np.linalg.matrix_power, in_formulas=False, itself=("n", 1))
def _matrix_power(a: Numbers, n: int) -> Any:
    as_matrices(a, "matrix_power", square=True)
    if operator.index(n) == 0:
        return np.broadcast_to(np.eye(a.shape[-1], dtype=a.dtype), a.shape)
    result = base = a if n > 0 else inv(a)
    for bit in f"{abs(n):b}"[1:]:
        result = result @ result @ base if bit == "1" else result @ result
    return result


@composite_function(np.linalg.tensorinv)
def _tensorinv(a: Numbers, ind: int = 2) -> Any:
    if ind <= 0:
        raise ValueError(f"ind must be positive, and is {ind}.")
    return inv(a.reshape(math.prod(a.shape[ind:]), -1)).reshape(a.shape[ind:] + a.shape[:ind])


@composite_function(np.linalg.tensorsolve)
def _tensorsolve(a: Numbers, b: Numbers, axes: tuple[int, ...] | None = None) -> Any:
    if axes is not None:
        last = list(dict.fromkeys(reversed(axes)))[::-1]  # an axis that is named twice goes to its later place
        a = np.moveaxis(a, last, range(-len(last), 0))
    shape = a.shape[b.ndim - a.ndim :]
    return solve(a.reshape(-1, math.prod(shape)), b.ravel()).reshape(shape)
