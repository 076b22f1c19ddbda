"""Columns of categories, in which Yes and yes are one, and mW and MW are not."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from enum import Enum, auto
from unicodedata import normalize

import pandas as pd

from .numbers import MISSING, is_missing, value
from .table import Table
from .words import fold_case, list_words, quote, single_spaced, suggestion

MAX_UNASKED = 100  # categories in a column that --categorical does not name
CODE = re.compile("[A-Z]{2,5}")
MAY_BE_CODES = ("NA", "NAN")  # North America, Namibia, an airport


class Spellings(Enum):
    """What becomes of categories that differ only in case, a final period or how a number is written."""

    APART = auto()
    MERGED = auto()
    WORDS_MERGED = auto()

    @staticmethod
    def chosen(match_case: bool, merge_spellings: bool) -> "Spellings":
        if merge_spellings:
            return Spellings.MERGED
        return Spellings.APART if match_case else Spellings.WORDS_MERGED

    def merges(self, *labels: str) -> bool:
        return self is Spellings.MERGED or (self is Spellings.WORDS_MERGED and _is_same_word(*labels))


def category_cells(table: Table, position: int, known: Collection[str] = ()) -> pd.Series:
    """Return the column without its missing cells. A category that a model has `known` is not one of them."""
    cells = table.text(position)
    if table.is_numeric(position):
        marks = set(filter(is_missing, cells.unique()))
    else:
        marks = set(MISSING) if table.given.missing is None else set()
    return cells[~cells.isin(marks - set(known))]


def check_codes(table: Table, position: int) -> None:
    """Stop at an NA that stands among other codes, unless --missing has settled what it is."""
    cells = table.text(position)
    values = set(cells.unique())
    codes = sorted(filter(CODE.fullmatch, values - MISSING))
    if table.given.missing is not None or 2 * len(codes) <= len(values - MISSING):
        return
    for mark in filter(values.__contains__, MAY_BE_CODES):
        raise ValueError(
            f"Row {(cells == mark).idxmax()}, column {cells.name!r}: {mark!r} may mean missing, or be a code like "
            f"{list_words(codes[:2])}. Add --missing {mark} to drop such rows, or --missing '' to keep them."
        )


def is_identifier(cells: pd.Series) -> bool:
    """Return whether the values are too many, or repeat too seldom, to be categories."""
    if cells.iloc[:100_000].nunique() > 10 * MAX_UNASKED:
        return True
    rows, values = len(cells), len(set(map(fold_case, cells.unique())))
    return bool(values > MAX_UNASKED or values > max(2, rows / 2) or values > max(20, rows / 10))


def read_categories(cells: pd.Series, rule: Spellings, notes: list[str]) -> pd.Series:
    """Return the column with its categories in order, each under its commonest spelling."""
    counts = cells.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    labels = {text: _tidy(text) for text in counts.index}
    alike = defaultdict(list)
    for label in dict.fromkeys(labels.values()):
        alike[_loose(label)].append(label)
    merged: dict[str, str] = {}
    for commonest, *others in (same for same in alike.values() if len(same) > 1 and rule is not Spellings.APART):
        if rule.merges(commonest, *others):
            merged |= dict.fromkeys(others, commonest)
        elif value(commonest, ".") == value(others[0], "."):
            notes.append(f"In {cells.name!r}, kept {list_words([commonest, *others])} apart. Or add --merge-spellings.")
        else:
            raise ValueError(
                f"In {cells.name!r}, {list_words([commonest, *others])} may be one category or several. "
                "Add --match-case to keep them apart, or --merge-spellings to make them one."
            )
    if merged:
        pairs = ", ".join(f"{quote(text)} as {quote(label)}" for text, label in list(merged.items())[:5])
        more = " and so on" if len(merged) > 5 else ""
        notes.append(f"In {cells.name!r}, read {pairs}{more}. To keep them apart, add --match-case.")
    labels = {text: merged.get(label, label) for text, label in labels.items()}
    return _as_categorical(cells, labels, in_order(set(labels.values())))


def match_categories(cells: pd.Series, known: Sequence[str], rule: Spellings) -> pd.Series:
    """Return the column in terms of the categories that a model was fitted on."""
    exact, alike, labels = set(known), defaultdict(list), {}
    for label in known:
        alike[_loose(label)].append(label)
    for text in cells.unique():
        label, same = _tidy(text), alike[_loose(_tidy(text))]
        if label not in exact and len(same) == 1 and rule.merges(label, same[0]):
            label = same[0]
        if label not in exact:
            hint = f" If it is {same[0]!r}, add --merge-spellings." if len(same) == 1 else suggestion(text, known)
            raise ValueError(
                f"Row {(cells == text).idxmax()}, column {cells.name!r}: the model has never seen {quote(text)}."
                f"{hint} It knows {list_words(known)}."
            )
        labels[text] = label
    return _as_categorical(cells, labels, known)


def in_order(labels: set[str]) -> list[str]:
    """Return the labels sorted: by value if all are numbers, so that 2 comes before 10, and otherwise by alphabet."""
    by_alphabet = sorted(labels, key=lambda label: (fold_case(label), label))
    try:
        return sorted(by_alphabet, key=float)
    except ValueError:
        return by_alphabet


def _tidy(text: str) -> str:
    """Return the category without the differences that nobody means: spacing, 1,5 for 1.5, and 2.0 for 2."""
    text = single_spaced(text)
    if re.fullmatch(r"-?\d+[.,](?!\d{3}$)\d+", text):
        return re.sub(r"\.0+$", "", text.replace(",", "."))
    return text


def _loose(label: str) -> str:
    is_decimal = re.fullmatch(r"[-+]?\d*\.?\d+([eE][-+]?\d+)?", label) and not label.isdigit()  # 007 is a name
    return repr(float(label)).removesuffix(".0") if is_decimal else fold_case(label)


def _is_same_word(*spellings: str) -> bool:
    """Return whether these are a word in small letters, in capitals or capitalised.

    AA and Aa are no words, nor is mWh.
    """
    texts = [normalize("NFKC", text).removesuffix(".") for text in spellings]
    parts = [part for text in texts for part in re.findall(r"[^\W\d_]+", text)]
    is_word = len(set("".join(parts).casefold())) > 2 or texts[0].lower() == "no"
    return len(set(texts)) == 1 or (is_word and all(part.isupper() or part[1:] == part[1:].lower() for part in parts))


def _as_categorical(cells: pd.Series, labels: dict[str, str], order: Sequence[str]) -> pd.Series:
    codes, spellings = cells.factorize()
    distinct = pd.Categorical([labels[text] for text in spellings], list(order))
    return pd.Series(distinct.take(codes), cells.index, name=cells.name)
