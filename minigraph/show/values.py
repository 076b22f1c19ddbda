"""Numbers and arrays, short enough to read at a glance."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

DIGITS = 4
MAX_ENTRIES = 4
MAX_ROWS = 3
GAP = "…"


def decimal(x: Any, digits: int = DIGITS) -> str:
    if math.isnan(x):
        return "NaN"
    whole = 10**digits <= abs(x) < 1e7
    text = f"{x:.0f}" if whole else f"{x + 0.0:.{digits}g}"
    mantissa, _, exponent = text.replace("inf", "∞").partition("e")
    return (f"{mantissa}e{int(exponent)}" if exponent else mantissa).replace("-", "−")


def preview(array: Any) -> list[list[str]]:
    """The first entries of the first rows. A vector is one row, and leading axes are run together."""
    array = np.asarray(array)
    rows = math.prod(array.shape[:-1])
    shown = [array[np.unravel_index(i, array.shape[:-1])] for i in range(rows if rows <= MAX_ROWS else MAX_ROWS - 1)]
    table = [_row(row) for row in shown]
    return table + [[GAP]] * (len(table) < rows)


def _row(row: Sequence[Any]) -> list[str]:
    if len(row) <= MAX_ENTRIES:
        return [decimal(float(x)) for x in row]
    return [*(decimal(float(x)) for x in row[: MAX_ENTRIES - 1]), GAP]


def dimensions(shape: Sequence[int]) -> str:
    if len(shape) == 1:
        return counted(shape[0], "entry", "entries")
    return " × ".join(f"{n:,}" for n in shape)


def counted(n: int, one: str, several: str = "") -> str:
    return f"{n:,} {one if n == 1 else several or one + 's'}"


def is_finite(value: Any) -> bool:
    return bool(np.isfinite(value).all())
