"""A first look at the data: a sample that sets the units, and one pass that finds anything that is not a number."""

import functools
from typing import Any, NamedTuple

import numpy as np

import minigraph as mg

from .costs import Data, total
from .inputs import Columns
from .partitions import Array, each, fetched, row_count
from .terms import Design


def sample(data: Data, size: int) -> Data:
    """About `size` evenly spaced rows, in NumPy."""
    rows = slice(None, None, -(-row_count(data.X) // size))
    parts = each(functools.partial(_rows, rows), data.X, data.y, data.weights)
    X, y, weights = (
        None if each_part[0] is None else np.concatenate(each_part) for each_part in zip(*parts, strict=True)
    )
    if weights is not None and (counted := weights > 0).any():
        return Data(*(np.asarray(x)[counted] for x in (X, y, weights)))
    return Data(X, y, weights)


def _rows(rows: slice, *arrays: Any) -> list[Any]:
    return [None if x is None else fetched(x, rows).astype(float) for x in arrays]


class Survey(NamedTuple):
    rows: float  # the total weight
    squares: Array  # of each term
    y_sum: float
    y_squares: float


@mg.compile
def _sums(design: Design, data: Data) -> Any:
    y, weights = data.target, data.weights
    return total(design.matrix(data.X) ** 2, weights), total(y, weights), total(y * y, weights)


@mg.compile
def _weights(weights: Any) -> Any:
    return mg.sum(weights), mg.min(weights)


def total_weight(data: Data) -> float:
    if data.weights is None:
        return row_count(data.X)
    rows, least = _weights(data.weights)
    if not np.isfinite(rows) or least < 0:
        raise ValueError("sample_weight counts the repeats of a row, so it cannot be negative, NaN or infinite.")
    if not rows:
        raise ValueError("Every sample weight is zero, which leaves no rows to fit.")
    return float(rows)


def surveyed(design: Design, data: Data, columns: Columns, rows: float) -> Survey:
    squares, y_sum, y_squares = _sums(design, data)
    for term in np.flatnonzero(~np.isfinite(squares))[:1]:
        name = design.terms.names(columns.names, columns.levels)[term]
        if len(design.terms.factors[term]) > 1:
            raise ValueError(f"The term {name} overflows. Use a lower degree, or drop the extreme rows.")
        raise ValueError(f"Column {name!r} has missing (NaN), infinite or vast values. Drop or fill those rows.")
    if not np.isfinite(y_squares):
        raise ValueError("y has missing (NaN), infinite or vast values. Drop or fill those rows.")
    return Survey(rows, squares, float(y_sum), float(y_squares))
