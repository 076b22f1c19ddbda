"""Numbers and arrays, short enough to read at a glance."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

DIGITS = 4
MAX_ENTRIES = 4
MAX_ROWS = 3
GAP, DOWNWARD_GAP = "…", "⋮"


def decimal(x: Any, digits: int = DIGITS) -> str:
    if math.isnan(x):
        return "NaN"
    whole = 10**digits <= abs(x) < 1e7
    text = f"{x:.0f}" if whole else f"{x + 0.0:.{digits}g}"
    mantissa, _, exponent = text.replace("inf", "∞").partition("e")
    return (f"{mantissa}e{int(exponent)}" if exponent else mantissa).replace("-", "−")


def preview(array: Any, digits: int = DIGITS) -> list[list[str]]:
    """The first entries of the first rows. A vector is one row, and leading axes are run together."""
    count = math.prod(array.shape[:-1])
    rows = (array[np.unravel_index(i, array.shape[:-1])] for i in range(count if count <= MAX_ROWS else MAX_ROWS - 1))
    table = [_row(row, digits) for row in rows]
    return [*table, [DOWNWARD_GAP] * len(table[0])] if len(table) < count else table


def _row(row: Sequence[Any], digits: int) -> list[str]:
    shown = row if len(row) <= MAX_ENTRIES else row[: MAX_ENTRIES - 1]
    return [decimal(float(x), digits) for x in shown] + [GAP] * (len(shown) < len(row))


def dimensions(shape: Sequence[int]) -> str:
    if len(shape) == 1:
        return counted(shape[0], "entry", "entries")
    return " × ".join(f"{n:,}" for n in shape)


def counted(n: int, one: str, several: str = "") -> str:
    return f"{n:,} {one if n == 1 else several or one + 's'}"


def is_finite(value: Any) -> bool:
    return bool(np.isfinite(value).all())
