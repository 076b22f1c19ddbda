"""Cholesky, QR, eigenvalues and singular values.

The gradient is that of what NumPy computes, so a routine that reads one triangle has slopes only there.
"""

import math
from typing import Any, Literal, NamedTuple

import numpy as np

from ...core import Array, Elementwise, Op, Shape, chain_mul
from ..base.decisions import may_raise
from ..base.kinds import MultiOp
from ..base.node import Node, Tensor
from ..base.registry import Unsupported, implements
from ..base.scope import Refusal, keeps_choices
from ..base.signatures import Numbers, composite_function, require_one_of
from ..base.tracing import is_traced, known_value
from ..math.elementwise import where
from .determinants import inverse_or_nan
from .matrices import as_matrices, same_shape, transposed_matrices

TIE = 16  # values that differ by no more than this many roundings of the largest cannot be told apart
NEAR_TIE = 1e-10  # of the values' own size. Dividing by a smaller gap would leave fewer than six digits
Pair = tuple[Any, Any]


class EigResult(NamedTuple):
    eigenvalues: Any
    eigenvectors: Any


class SVDResult(NamedTuple):
    U: Any
    S: Any
    Vh: Any


class QRResult(NamedTuple):
    Q: Any
    R: Any


# Vectors that share an eigenvalue may turn freely in their plane, so they have no slope. The rules below leave that
# turning out, and this op makes the gradient NaN unless those vectors went unused.
tied_vectors = Elementwise(
    "tied_vectors",
    lambda vectors, is_tied: vectors + np.zeros_like(is_tied),
    lambda out, vectors, is_tied: where(is_tied, out.dtype.type(math.nan), out.dtype.type(1)),
    None,
    expansion=lambda vectors, is_tied: vectors,
    withholds=True,
    internal=True,
)


def guard_ties(vectors: Node, is_tied: Tensor) -> Node:
    """Return the vectors, marked to have no slope where their values are tied."""
    return tied_vectors(vectors, is_tied) if is_traced(is_tied) or np.any(is_tied) else vectors  # a decision


def rounding_of(values: Any) -> Any:
    return TIE * float(np.finfo(values.dtype).eps) * (abs(values).max(-1, keepdims=True) if values.size else values)


def _gaps(values: Tensor) -> Any:
    return values[..., None, :] - values[..., None]


def are_close(values: Any) -> Any:
    values = values if keeps_choices() else known_value(values)
    sizes = abs(values[..., None] + values[..., None, :])
    return abs(_gaps(values)) <= rounding_of(values)[..., None] + NEAR_TIE * sizes


def _is_repeated(values: Tensor) -> Any:
    """Return which values are repeated, as a row that broadcasts against their vectors."""
    return are_close(values).sum(-1)[..., None, :] > 1


def _divide_or_zero(x: Tensor, divisor: Tensor, is_zero: Tensor) -> Tensor:
    """Return x/divisor, or 0 where that `is_zero`. A NaN in x stays: it says that tied vectors were used."""
    return chain_mul(x / where(is_zero, 1.0, divisor), ~is_zero)


def _halved_diagonal(a: Tensor) -> Tensor:
    """Return the lower triangle, with its diagonal halved."""
    n = a.shape[-1]
    return chain_mul(a, np.tri(n, dtype=a.dtype) - np.eye(n, dtype=a.dtype) / 2)


def _fold_to_lower_triangle(g: Tensor) -> Tensor:
    """Return the gradient of a lower triangle, where each entry also stands for its mirror image."""
    return _halved_diagonal(g + transposed_matrices(g))


def _cholesky_rule(g: Tensor, out: Tensor, a: Tensor) -> Tensor:
    inverse = inverse_or_nan(out)
    return _fold_to_lower_triangle(
        transposed_matrices(inverse) @ _halved_diagonal(transposed_matrices(out) @ np.tril(g)) @ inverse
    )


def _eigh_rule(g: Pair, out: Pair, a: Tensor, UPLO: str = "L") -> Tensor:
    if UPLO == "U":
        return transposed_matrices(_eigh_rule(g, out, a))
    values, vectors = out
    if g[1] is None:
        vectors = guard_ties(vectors, _is_repeated(values)) if type(a) is Node else vectors
        return _fold_to_lower_triangle((vectors * g[0][..., None, :]) @ transposed_matrices(vectors))
    turns = _divide_or_zero(transposed_matrices(vectors) @ g[1], _gaps(values), are_close(values))
    return _fold_to_lower_triangle(vectors @ turns @ transposed_matrices(vectors))


def _real_eig(a: Array) -> Any:
    values, vectors = np.linalg.eig(a)
    if np.any(values.imag):
        raise Refusal("This matrix has complex eigenvalues, and minigraph works on real numbers. Is it eigh you want?")
    return values.real, vectors.real  # from NumPy 2.5 on, they have a complex dtype even so


def _eig_rule(g: Pair, out: Pair, a: Tensor) -> Any:
    values, vectors = out
    if g[1] is None:
        vectors = guard_ties(vectors, _is_repeated(values)) if type(a) is Node else vectors
        return (transposed_matrices(inverse_or_nan(vectors)) * g[0][..., None, :]) @ transposed_matrices(vectors)
    across = g[1] - vectors * (vectors * g[1]).sum(-2, keepdims=True)  # each vector keeps its length of 1
    turns = _divide_or_zero(transposed_matrices(vectors) @ across, _gaps(values), are_close(values))
    return transposed_matrices(inverse_or_nan(vectors)) @ turns @ transposed_matrices(vectors)


def _guard_singular_ties(vectors: Any, s: Node) -> Node:
    """Return the singular vectors, marked to have no slope where their values are tied.

    Along the longer side of a matrix, the vectors that have no singular value of their own count as having 0.
    """
    (length, count), k = vectors.shape[-2:], s.shape[-1]
    zeros = np.zeros((*s.shape[:-1], min(length - k, 2)), s.dtype)
    is_tied = _is_repeated(np.concatenate([known_value(s), zeros], -1))
    return guard_ties(vectors, is_tied[..., np.minimum(np.arange(count), k)])


def _left_vectors_rule(g: Tensor, u: Tensor, s: Tensor, vh: Tensor) -> Tensor:
    k = s.shape[-1]
    thin, g_thin, row = u[..., :k], g[..., :k], s[..., None, :]
    inner = transposed_matrices(thin) @ g_thin
    is_tied = are_close(s)
    share = _divide_or_zero(row, row + s[..., None], is_tied)  # s/(s² − t²) in two steps, as a square could overflow
    found = thin @ _divide_or_zero((inner - transposed_matrices(inner)) * share, _gaps(s), is_tied)
    if u.shape[-2] > k:
        outward = g_thin - thin @ inner - u[..., k:] @ (transposed_matrices(g[..., k:]) @ thin)
        found = found + _divide_or_zero(outward, row, known_value(row) <= rounding_of(known_value(row)))
    return found @ vh[..., :k, :]


def _svd_rule(g: tuple[Any, Any, Any], out: tuple[Any, Any, Any], a: Tensor, full_matrices: bool) -> Any:
    u, s, vh = out
    if g[0] is not None:
        return _left_vectors_rule(g[0], u, s, vh)
    if g[2] is not None:
        return transposed_matrices(
            _left_vectors_rule(transposed_matrices(g[2]), transposed_matrices(vh), s, transposed_matrices(u))
        )
    u, v = u[..., : s.shape[-1]], transposed_matrices(vh[..., : s.shape[-1], :])
    if type(a) is Node:
        u, v = _guard_singular_ties(u, s), _guard_singular_ties(v, s)
    return (u * chain_mul(g[1], np.sign(s))[..., None, :]) @ transposed_matrices(
        v
    )  # at 0 a singular value has the kink of abs


def _qr_rule(g: Pair, out: Pair, a: Tensor, mode: str) -> Any:
    n = a.shape[-1]
    q, r = out[0][..., :n], out[1][..., :n, :]
    inner = (
        r @ transposed_matrices(np.triu(g[1][..., :n, :]))
        if g[0] is None
        else -(transposed_matrices(g[0][..., :n]) @ q)
    )
    lower = _halved_diagonal(inner)
    found = q @ (lower + transposed_matrices(lower))
    if g[0] is not None:
        found = found + g[0][..., :n] - out[0][..., n:] @ (transposed_matrices(g[0][..., n:]) @ q)
    return found @ transposed_matrices(inverse_or_nan(r))


def _svd_shapes(shape: Shape, full_matrices: bool) -> list[Shape]:
    (*stack, m, n), k = shape, min(shape[-2:])
    return [(*stack, m, m if full_matrices else k), (*stack, k), (*stack, n if full_matrices else k, n)]


def _qr_shapes(shape: Shape, mode: str) -> list[Shape]:
    *stack, m, n = shape
    k = m if mode == "complete" else n
    return [(*stack, m, k), (*stack, k, n)]


cholesky_op = Op("cholesky", np.linalg.cholesky, _cholesky_rule, shape=same_shape, stacked=True)
eigh_op = MultiOp("eigh", np.linalg.eigh, _eigh_rule, shape=lambda shape, UPLO="L": [shape[:-1], shape])
eig_op = MultiOp("eig", _real_eig, _eig_rule, shape=lambda shape: [shape[:-1], shape])
svd_op = MultiOp("svd", np.linalg.svd, _svd_rule, shape=_svd_shapes)
qr_op = MultiOp("qr", np.linalg.qr, _qr_rule, shape=_qr_shapes)


@implements(np.linalg.cholesky)
def _cholesky(a: Numbers, *, upper: bool = False) -> Any:
    a = as_matrices(a, "cholesky", square=True)
    lower = may_raise(cholesky_op(transposed_matrices(a) if upper else a))
    return transposed_matrices(lower) if upper else lower


def _symmetric_eig(a: Node, function: str, triangle: str) -> Any:
    require_one_of("UPLO", triangle.upper(), "L", "U")
    return eigh_op(as_matrices(a, function, square=True), **{"UPLO": "U"} if triangle.upper() == "U" else {})


@implements(np.linalg.eigh, in_formulas=False)
def _eigh(a: Numbers, UPLO: Literal["L", "U"] = "L") -> EigResult:
    values, vectors = _symmetric_eig(a, "eigh", UPLO)
    return EigResult(values, guard_ties(vectors, _is_repeated(values)))


@composite_function(np.linalg.eigvalsh)
def _eigvalsh(a: Numbers, UPLO: Literal["L", "U"] = "L") -> Any:
    return _symmetric_eig(a, "eigvalsh", UPLO)[0]


@implements(np.linalg.eig, in_formulas=False)
def _eig(a: Numbers) -> EigResult:
    values, vectors = eig_op(as_matrices(a, "eig", square=True))
    return EigResult(values, guard_ties(vectors, _is_repeated(values)))


@composite_function(np.linalg.eigvals, in_formulas=False)
def _eigvals(a: Numbers) -> Any:
    return eig_op(as_matrices(a, "eigvals", square=True))[0]


@composite_function(np.linalg.svdvals)
def svdvals(x: Numbers) -> Any:
    return svd_op(as_matrices(x, "svd"), full_matrices=False)[1]


@implements(np.linalg.svd, in_formulas=False)
def svd(a: Numbers, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False) -> Any:
    if hermitian:
        values, vectors = _eigh(a)
        order = np.argsort(abs(values))[..., ::-1]
        values, u = np.take_along_axis(values, order, -1), np.take_along_axis(vectors, order[..., None, :], -1)
        vh = transposed_matrices(where(values[..., None, :] < 0, -u, u))
        return SVDResult(u, abs(values), vh) if compute_uv else abs(values)
    if not compute_uv:
        return svdvals(a)
    u, s, vh = svd_op(as_matrices(a, "svd"), full_matrices=bool(full_matrices))
    v = transposed_matrices(vh)
    guarded = _guard_singular_ties(v, s)
    return SVDResult(_guard_singular_ties(u, s), s, vh if guarded is v else transposed_matrices(guarded))


@implements(np.linalg.qr, in_formulas=False)
def _qr(a: Numbers, mode: Literal["reduced", "complete", "r"] = "reduced") -> Any:
    if mode not in ("reduced", "complete", "r"):
        raise Unsupported(f'On a node, qr has the modes "reduced", "complete" and "r", not {mode!r}.')
    a = as_matrices(a, "qr")
    m, n = a.shape[-2:]
    q, r = qr_op(a[..., :m] if n > m else a, mode="complete" if mode == "complete" else "reduced")
    if n > m:  # the first columns settle Q
        r = np.concatenate([r, transposed_matrices(q) @ a[..., m:]], -1)
    if mode == "complete" and m > n + 1:
        q = tied_vectors(q, np.arange(m) >= n)
    return r if mode == "r" else QRResult(q, r)
