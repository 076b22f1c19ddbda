"""Numbers as people write them: with a decimal point or comma, marks between thousands, or a currency sign."""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pandas as pd

from .words import quoted

MISSING = ("", "NA", "N/A", "n/a", "N/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "NULL", "null", "?", ".")
CURRENCIES = "$€£¥₹₩₽"
SPACES = "\u00a0\u202f\u2009"
JUDGED_CELLS = 20_000  # about so many, evenly spaced, decide a column's kind
NOT_FINITE = "(?i)[-+]?inf(inity)?"


def _pattern(decimal: str, thousands: str) -> str:
    whole = f"[0-9]+|[1-9][0-9]{{0,2}}([{thousands} '’][0-9]{{3}})+"
    return rf"[-+]?(({whole})(\{decimal}[0-9]*)?|\{decimal}[0-9]+)([eE][-+]?[0-9]+)?"


PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}  # by decimal mark
NUMBER = f"({'|'.join(PATTERNS.values())})"
# Such as 70 kg, 12%, (3.5) and <0.05: not numbers, but no names of categories either.
NEARLY_A_NUMBER = rf"[-(<>~≈{CURRENCIES} ]*{NUMBER} ?([-)%{CURRENCIES}]|[a-zA-Zµ°/]{{1,4}})?"


def plain(cells: pd.Series) -> pd.Series:
    """The filled cells, in ASCII digits and signs, and without the currency sign if there is just one kind."""
    cells = cells.dropna()
    odd = cells[cells.str.contains(f"[−–{SPACES}０-９{CURRENCIES}]")]
    if odd.empty:
        return cells
    signs = [sign for sign in CURRENCIES if odd.str.contains(sign, regex=False).any()]
    table = {ord("−"): "-", ord("–"): "-"} | dict.fromkeys(map(ord, SPACES), " ")
    table |= {ord(wide): narrow for wide, narrow in zip("０１２３４５６７８９．，＋－", "0123456789.,+-", strict=True)}
    table |= {ord(signs[0]): ""} if len(signs) == 1 else {}
    return cells.mask(cells.index.isin(odd.index), odd.str.translate(table).str.strip())


def is_number(cells: pd.Series) -> pd.Series:
    return cells.str.fullmatch(NUMBER).astype(bool)


def is_numeric(cells: pd.Series) -> bool:
    """Whether the column is meant to hold numbers, though a few of its cells may be something else."""
    cells = cells.dropna().iloc[:: 1 + cells.count() // JUDGED_CELLS]
    with suppress(ValueError):
        _floats(cells)
        return True
    cells = plain(cells)
    fits = is_number(cells)
    if fits.all():
        return True
    words, numbers = cells[~fits].nunique(), cells[fits].nunique()
    has_units = words > 10 and cells.str.fullmatch(NEARLY_A_NUMBER).mean() >= 0.9
    return bool(fits.mean() >= 0.9 or words <= min(3, numbers) or has_units)


def decimal_marks(columns: Iterable[pd.Series]) -> set[str]:
    """The decimal marks that columns of numbers prove to be in use. 1,5 proves a comma, and 1,500 proves nothing."""
    marks = set()
    for cells in map(plain, columns):
        fitting = [mark for mark, pattern in PATTERNS.items() if cells.str.fullmatch(pattern).all()]
        marks |= set(fitting) if len(fitting) == 1 else set()
    return marks


def read_numbers(column: pd.Series, given: str | None, elsewhere: set[str], usual: str) -> pd.Series:
    """The column as floats, with NaN where a cell is missing.

    The decimal mark is the `given` one, or else the one that the column proves. Failing that, it follows from those
    proved `elsewhere` in the table and from the one that is `usual` with the file's delimiter.
    """
    expected = {given} if given else elsewhere or {usual}
    with suppress(ValueError):  # most columns are written as a program writes them, and need no more than this
        if expected == {"."} or (expected == {","} and not column.str.contains(".", regex=False).any()):
            return _floats(column if expected == {"."} else column.str.replace(",", "."))
    cells = plain(column)
    mark = given or _decimal_mark(column, cells, elsewhere, usual)
    wrong = ~cells.str.fullmatch(PATTERNS[mark]).astype(bool)
    if wrong.any():
        raise _not_a_number(column, cells[wrong], mark)
    digits = cells.str.replace(f"[^-0-9eE{mark}]", "", regex=True).str.replace(",", ".", regex=False)
    return _floats(digits).reindex(column.index)


def _floats(cells: pd.Series) -> pd.Series:
    values = cells.astype("float64[pyarrow]").astype(float)
    for row in values.index[~np.isfinite(values) & cells.notna()][:1]:
        raise _bad_cell(cells, row, "is too large a number.")
    return values


def _decimal_mark(column: pd.Series, cells: pd.Series, elsewhere: set[str], usual: str) -> str:
    point, comma = (cells.str.fullmatch(PATTERNS[mark]).astype(bool) for mark in ".,")
    if (point != comma).any():
        return "." if point.sum() >= comma.sum() else ","
    unclear = cells[point & cells.str.contains("[.,]")]
    if unclear.empty:
        return "."
    written = {mark for mark in ".," if unclear.str.contains(mark, regex=False).any()}
    marks = elsewhere | (written & {usual})
    if len(marks) != 1:
        advice = "Name the decimal mark with --decimal . or --decimal ,"
        raise _bad_cell(column, unclear.index[0], f"may have a decimal mark or a mark between thousands. {advice}")
    return marks.pop()


def _not_a_number(column: pd.Series, wrong: pd.Series, mark: str) -> ValueError:
    others = f" (the first of {len(wrong):,} such cells)" * (len(wrong) > 1)
    if is_number(wrong).iloc[0]:
        problem = f"is not a number with the decimal mark {mark!r}{others}. Use one decimal mark in the column."
    elif wrong.str.fullmatch(NOT_FINITE).iloc[0]:
        problem = "is not finite. Correct the cell or empty it."
    else:
        problem = f"is not a number{others}. Write a plain number, or leave the cell empty."
    return _bad_cell(column, wrong.index[0], problem)


def _bad_cell(column: pd.Series, row: int, problem: str) -> ValueError:
    return ValueError(f"Row {row}, column {column.name!r}: {quoted(column[row])} {problem}")
