"""Numbers as people write them: with either decimal mark, marks between thousands, a currency or percent sign."""

import math
import re
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import compress, islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from minigraph.core import Array

from .cells import END, Positions
from .words import quote

MISSING = frozenset(["NA", "N/A", "n/a", "N/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "NULL", "null", "?", "."])
AS_NAN = dict.fromkeys(MISSING - {"."}, "nan")
NO_NUMBER = re.compile(r"(?i)[-–—−*.…?:_]+|n\.? ?a\.?|[-+]?nan")  # marks that mean missing only among numbers
CURRENCIES = "$€£¥₹₩₽"
FLAG = r"(?<=\d) ?[*#†‡]+"  # the mark of a footnote
PLAIN = str.maketrans("−–—\u00a0\u202f\u2009０１２３４５６７８９．，＋－％", "---   0123456789.,+-%")


def _pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = f"[0-9]+|[1-9][0-9]{{0,2}}([{thousands} '’][0-9]{{3}})+"
    digits = rf"(({whole})(\{decimal}[0-9]*)?|\{decimal}[0-9]+)([eE][-+]?[0-9]+)?"
    before, after = f"([{CURRENCIES}] *)?", f"( *[%{CURRENCIES}])?"
    return re.compile(rf"{before}([-+]?{before}{digits}|\({before}{digits}{after}\)){after}({FLAG})?")


PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}  # by decimal mark
OTHER = {".": ",", ",": "."}
NOT_OF_A_NUMBER = re.compile("[^-(0-9eE.,]")
ZERO = re.compile(f"[{CURRENCIES}] *-+|-+ *[{CURRENCIES}]")  # as accountants write it
EITHER_MARK = re.compile(r"[^\d.,]*[1-9]\d{0,2}[.,]\d{3}[^\d.,]*")
TIME = re.compile(r"\d\d?([.:])\d\d\1\d\d")
WITH_UNIT = re.compile(
    r"(?!\d+\.\d\d?\.\d+$)[-<>~≈ ]*[\d.,]*\d ?(-|[a-zA-Zµ°/]{1,4})?"
)  # no number, but no name of a category either


class Numbers(NamedTuple):
    values: pd.Series  # NaN where a cell is missing, or is no number
    problem: str | None  # why the values must not be used
    notes: list[str]
    strays: tuple[int, ...] = ()  # the rows whose cells are no numbers


def is_missing(text: str) -> bool:
    return text in MISSING or bool(NO_NUMBER.fullmatch(text))


@lru_cache(maxsize=4096)
def is_number(text: str) -> bool:
    return math.isfinite(value(text, ".")) or math.isfinite(value(text, ","))


def is_word(text: str) -> bool:
    return bool(text) and not is_number(text) and not is_missing(text)


def value(text: str, mark: str) -> float:
    """Return the number that has this decimal mark, or else NaN."""
    if OTHER[mark] not in text and "_" not in text:
        try:
            return float(text.replace(",", "."))
        except ValueError:
            pass
    text = text if text.isascii() else text.translate(PLAIN)
    if PATTERNS[mark].fullmatch(text):
        return float(NOT_OF_A_NUMBER.sub("", text).replace(OTHER[mark], "").replace("(", "-").replace(",", "."))
    return 0.0 if ZERO.fullmatch(text) else math.nan


def is_numeric(texts: list[str]) -> bool:
    """Return whether these filled cells are meant to be numbers, though a few may be something else."""
    numbers = list(filter(is_number, texts))
    words = list(filter(is_word, texts)) if len(numbers) < len(texts) else []
    if len(set(words)) > 10:
        return len(numbers) + sum(bool(WITH_UNIT.fullmatch(word)) for word in words) >= 0.9 * len(numbers + words)
    return bool(numbers) and (len(numbers) >= 9 * len(words) or len(set(words)) <= min(3, len(set(numbers))))


def proved_marks(cells: Iterable[str]) -> Iterator[str]:
    """Yield the decimal mark of each cell that proves one. 1,5 proves a comma, and 1,500 proves nothing."""
    for text in cells:
        if ("." in text or "," in text) and not EITHER_MARK.fullmatch(text):
            yield from (mark for mark in OTHER if not math.isnan(value(text, mark)))


def plain_numbers(column: str, rows: Positions, mark: str | None) -> Array | None:
    """Return these rows as floats if they are as a program writes them. That is several times as quick.

    With no decimal `mark` known, they must be whole numbers.
    """
    if "_" in column or ("." in column and mark != "."):
        return None
    texts = (column.replace(",", ".") if mark == "," else column).split(END)
    if any(sign in column for sign in "Nn?"):  # which each mark for a missing cell has
        texts = list(map(AS_NAN.get, texts, texts))
    is_used = np.zeros(len(texts), bool)
    is_used[rows] = True
    try:
        values = np.fromiter(map(float, compress(texts, is_used.tolist())), float)
    except ValueError:
        return None
    return None if np.isinf(values).any() else values


def read_numbers(column: pd.Series, given: str | None, elsewhere: set[str], usual: str) -> Numbers:
    """Return the filled cells of a column as floats.

    The decimal mark is the `given` one, or else the one that the column proves. Failing that, it follows from those
    proved `elsewhere` in the table and from the one that is `usual` with the file's delimiter.
    """
    texts, notes = column.tolist(), []
    joined = "".join(texts)
    proofs = Counter([given] if given else islice(proved_marks(texts), 100))
    mark, doubtful = (proofs.most_common()[0][0], None) if proofs else _unproved_mark(texts, elsewhere, usual)
    codes, distinct = column.factorize()
    values = pd.Series(np.array([value(text, mark) for text in distinct])[codes], column.index, float, column.name)
    others = column[~np.isfinite(values)]
    strays = others[~others.isin(list(filter(is_missing, others.unique())))]
    if "%" in joined:
        notes.append(f"Read {column.name!r} in percent, so that 5% is 5.")
    if any(sign in joined for sign in "*#†‡") and len(flagged := column[column.str.contains(FLAG + "$")]):
        notes.append(f"In {column.name!r}, read numbers such as {quote(flagged.iloc[0])} without their mark.")
    if "(" in joined:
        notes.append(f"Read the numbers in brackets in {column.name!r} as negative.")
    if marks := [quote(text) for text in others.unique()[:5] if text not in MISSING]:
        notes.append(f"In {column.name!r}, read {', '.join(marks)} as missing.")
    problem: str | None
    if len(strays):
        problem = _not_a_number(strays, mark)
    elif doubtful:
        advice = "Name the decimal mark with --decimal . or --decimal ,"
        problem = _cell(column[column == doubtful], f"may have a decimal mark or a mark between thousands. {advice}")
    else:
        may_mix_units = "%" in joined or sum(sign in joined for sign in CURRENCIES) > 1
        problem = _mixed_units(column[values.abs() > 0]) if may_mix_units else None
    return Numbers(values.where(np.isfinite(values)), problem, notes, tuple(strays.index))


def _unproved_mark(texts: list[str], elsewhere: set[str], usual: str) -> tuple[str, str | None]:
    """Return the likelier decimal mark, and a cell that leaves it in doubt, if there is one."""
    marked = [text for text in texts if ("." in text or "," in text) and EITHER_MARK.fullmatch(text)]
    if not marked:
        return ".", None
    written = "." if "." in marked[0] else ","
    marks = elsewhere | ({written} & {usual})
    if marks == {OTHER[written]}:
        return OTHER[written], None
    if marks != {written}:
        return OTHER[written], marked[0]
    # Whoever writes 500 and not 500.000 writes 1.2 and not 1.200, unless that is a count of thousands.
    whole = [abs(value(text, written)) for text in texts if written not in text and is_number(text)]
    padded = [text for text in marked if re.search(r"0\D*$", text)]
    if any(whole) and (padded or (max(whole) >= 10 and not elsewhere)):
        return OTHER[written], (padded or marked)[0]
    return written, None


def _not_a_number(strays: pd.Series, mark: str) -> str:
    first, others = strays.iloc[0], f" (the first of {len(strays):,} such cells)" if len(strays) > 1 else ""
    if math.isinf(value(first, mark)):
        return _cell(strays, "is not finite. Correct the cell or empty it.")
    if is_number(first):
        return _cell(strays, f"is not a number with the decimal mark {mark!r}{others}. Use one mark in the column.")
    words = ",".join(strays.unique())
    may_be_marks = strays.nunique() <= 5 and words.count(",") < strays.nunique() and words.isprintable()
    advice = f" If that means missing, add --missing {shlex.quote(words)}." if may_be_marks else ""
    return _cell(strays, f"is not a number{others}.{advice}")


def _mixed_units(cells: pd.Series) -> str | None:
    """Return the problem with a column of mixed units.

    A currency sign may be left off, but 0.05 among percentages could be either of two numbers.
    """
    units = cells.str.extract(f"([%{CURRENCIES}])", expand=False)
    units = units.fillna("") if (units == "%").any() else units.dropna()
    if units.nunique() < 2:
        return None
    same = units == units.mode()[0]
    return _cell(cells[units.index[~same]], f"is not in the unit of {quote(cells[same.idxmax()])}. Use one unit.")


def _cell(cells: pd.Series, problem: str) -> str:
    return f"Row {cells.index[0]}, column {cells.name!r}: {quote(cells.iloc[0])} {problem}"
