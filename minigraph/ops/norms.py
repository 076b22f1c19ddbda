"""The other spellings of norms, and the condition number."""

import math
from typing import Any

import numpy as np

from .decompositions import svdvals
from .determinants import inverse_or_nan
from .elementwise import where
from .kinds import along
from .matrices import as_matrices
from .reductions import Ord, norm, vector_norm
from .signatures import Array, Axes, composed
from .spellings import spells


@spells(np.linalg.matrix_norm)
def _matrix_norm(x: Array, *, keepdims: bool = False, ord: Ord = "fro") -> Any:
    return norm(x, ord, (-2, -1), keepdims)


@spells(np.linalg.vector_norm)
def _vector_norm(x: Array, *, axis: Axes = None, keepdims: bool = False, ord: float = 2) -> Any:
    x, axes = along(x, axis)
    return vector_norm(x if x.dtype.kind == "f" else x.astype(float), ord, axes, keepdims)


@composed(np.linalg.cond)
def _cond(x: Array, p: Ord = None) -> Any:
    if p in (None, 2, -2):
        s = svdvals(x)
        return s[..., -1] / s[..., 0] if p == -2 else s[..., 0] / s[..., -1]
    x = as_matrices(x, "cond", square=True)
    product = norm(x, p, (-2, -1)) * norm(inverse_or_nan(x), p, (-2, -1))
    return where(np.isnan(product) & ~np.isnan(x).any((-2, -1)), math.inf, product)
