"""Polynomials as NumPy's older functions write them, with the highest power first."""

from typing import Any

import numpy as np

from ...core import chain_mul
from ..arrays.shapes import at_least, concatenate
from ..base.node import Node
from ..base.registry import implements
from ..base.signatures import Number, Numbers, composite_function
from ..reduce.pairwise import prefix_scan


@composite_function(np.polyval, in_formulas=False)
def _polyval(p: Numbers, x: Numbers) -> Any:
    value = np.zeros_like(x)
    for coefficient in p:
        value = value * x + coefficient
    return value


@composite_function(np.vander, in_formulas=False)
def _vander(x: Numbers, N: int | None = None, increasing: bool = False) -> Any:
    if x.ndim != 1:
        raise ValueError(f"vander takes a vector, not shape {x.shape}.")
    n, x = len(x) if N is None else N, x.astype(np.promote_types(x.dtype, int), copy=False)
    powers = prefix_scan(chain_mul, np.broadcast_to(x[:, None], (len(x), max(n - 1, 0))), 1)
    powers = concatenate([np.ones((len(x), min(n, 1)), x.dtype), powers], 1)
    return powers if increasing else powers[:, ::-1]


def _pad_to_same_degree(a: Node, b: Node) -> list[Any]:
    a, b = at_least(1, a), at_least(1, b)
    return [
        concatenate([np.zeros(n, x.dtype), x]) if n > 0 else x for x, n in ((a, len(b) - len(a)), (b, len(a) - len(b)))
    ]


@composite_function(np.polyadd)
def _polyadd(a1: Numbers, a2: Numbers) -> Any:
    return np.add(*_pad_to_same_degree(a1, a2))


@composite_function(np.polysub)
def _polysub(a1: Numbers, a2: Numbers) -> Any:
    return np.subtract(*_pad_to_same_degree(a1, a2))


@composite_function(np.polyder, in_formulas=False, itself=("m", 0))
def _polyder(p: Numbers, m: int = 1) -> Any:
    if m < 0:
        raise ValueError(f"The order of a derivative cannot be negative, and is {m}.")
    for _ in range(min(m, len(p))):
        p = p[:-1] * np.arange(len(p) - 1, 0, -1)
    return p


@composite_function(np.polyint, in_formulas=False, itself=("m", 0))
def _polyint(p: Numbers, m: int = 1, k: Number = None) -> Any:
    if m < 0:
        raise ValueError(f"The order of an integral cannot be negative, and is {m}.")
    constants = np.zeros(1) if k is None else at_least(1, k)
    for step in range(m):
        p = concatenate([p / np.arange(len(p), 0, -1), constants[step if len(constants) > 1 else 0][None]])
    return p


@composite_function()
def _polyfit(x: Numbers, y: Numbers, deg: int, rcond: float | None = None, w: Numbers = None) -> Any:
    powers, y = _vander(x * 1.0, deg + 1), y * 1.0
    if w is not None:
        powers, y = powers * w[:, None], (y.T * w).T
    scale = np.linalg.norm(powers, axis=0)
    cutoff = len(x) * float(np.finfo(powers.dtype).eps) if rcond is None else rcond
    return (np.linalg.lstsq(powers / scale, y, cutoff)[0].T / scale).T


@implements(np.polyfit, in_formulas=False)
def _polyfit_alone(x: Numbers, y: Numbers, deg: int, rcond: float | None = None, *, w: Numbers = None) -> Any:
    if deg < 0 or np.ndim(y) not in (1, 2):
        raise ValueError("polyfit takes a degree from 0 up, and y as a vector or a matrix.")
    return _polyfit(x, y, deg, rcond, w)
