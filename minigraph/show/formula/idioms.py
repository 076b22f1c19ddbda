"""Short names for what some rules, such as those of matrix decompositions, spell out at length."""

from typing import Any

import numpy as np

from ... import ops
from ...core import Array, Op
from ...ops import Composite
from ...ops.linalg.decompositions import TIE
from ...ops.special.gammas import digamma_rise
from ...ops.special.tails import gamma_log_density
from .patterns import is_matrix_transpose
from .tree import ONE, Call, Formula, Value, call


def _halves(n: int) -> Array:
    return np.tri(n) - np.eye(n) / 2


def _inverse_gaps(w: Array) -> Any:
    gaps = w[..., None, :] - w[..., None]
    is_tied = abs(gaps) <= TIE * np.finfo(float).eps * abs(w).max(-1, keepdims=True)[..., None]
    return ops.where(is_tied, 0.0, 1 / ops.where(is_tied, 1.0, gaps))


half_tril = Composite("half_tril", lambda x: x * _halves(x.shape[-1]))
fold_lower = Composite("fold_lower", lambda x: (x + x.swapaxes(-1, -2)) * _halves(x.shape[-1]))
inverse_gaps = Composite("inverse_gaps", _inverse_gaps)
# A step that is too long to read. Its inputs are the gradient, the op's result and the op's own inputs.
vjp = Op("vjp", lambda g, out, *inputs, op, i, options: ops.dense(op.vjp(i, g, out, inputs, options)), variadic=True)

DEFINITIONS: dict[Op, str] = {
    vjp: "vjp(y, x, g) is what x gets of the gradient g at y, by a rule that is too long to print.",
    half_tril: "half_tril(M) is the lower triangle of M, with its diagonal halved.",
    fold_lower: "fold_lower(M) moves each entry above the diagonal onto its mirror image, as only that one is read.",
    inverse_gaps: "inverse_gaps(w) holds 1/(w[j] − w[i]) in row i and column j, and 0 where the two are equal.",
    digamma_rise: "digamma_rise(a, b) is ψ(a + b) − ψ(a).",
    gamma_log_density: "gamma_log_density(a, x) is the log of xᵃ⁻¹e⁻ˣ/Γ(a).",
}


def definition(f: Formula) -> str | None:
    return DEFINITIONS.get(f.op) if isinstance(f, Call) else None


def as_idiom(f: Formula) -> Formula:
    match f:
        case Call(ops.chain_mul, (x, Value(mask))) if np.ndim(mask) == 2 and np.array_equal(mask, _halves(len(mask))):
            match x:
                case Call(ops.add, (matrix, mirrored)) if is_matrix_transpose(mirrored) and mirrored.args == (matrix,):
                    return Call(fold_lower, (matrix,), f.shape)
            return Call(half_tril, (x,), f.shape)
        case Call(ops.chain_mul, (Call(ops.div, (x, Call(ops.where, (is_tied, one, divisor)))), _)) if one == ONE:
            return _over_gaps(x, is_tied, divisor) or f
    return f


def _over_gaps(x: Formula, is_tied: Formula, divisor: Formula) -> Formula | None:
    match is_tied:
        case Call(ops.less_equal, (Call(ops.abs, (Call(ops.sub, (row, column)) as gaps,)), _)):
            if not row.args or row.args != column.args or gaps.shape != (*row.args[0].shape, gaps.shape[-1]):
                return None
            return call(ops.chain_mul, Call(inverse_gaps, row.args, gaps.shape), x) if divisor == gaps else None
    return None
