"""Columns of categories, in which Yes and yes are one."""

from collections import defaultdict
from collections.abc import Sequence

import pandas as pd

from .words import folded, listed, quoted, suggestion, tidy

MAX_UNASKED = 100  # categories in a column that --categorical does not name


def is_identifier(cells: pd.Series) -> bool:
    """Whether the values are too many, or repeat too seldom, to be categories."""
    rows, spellings = cells.count(), cells.dropna().unique()
    if len(spellings) > 10 * MAX_UNASKED:
        return True
    values = len(set(map(folded, spellings)))
    return bool(values > MAX_UNASKED or values > max(2, rows / 2) or values > max(20, rows / 10))


def read_categories(cells: pd.Series, match_case: bool, notes: list[str]) -> pd.Series:
    """The column with its categories in order, each under its commonest spelling."""
    spellings: dict[str, list[str]] = defaultdict(list)
    counts = cells.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    for text in counts.index:
        spellings[tidy(text) if match_case else folded(text)].append(text)
    labels = {text: tidy(same[0]) for same in spellings.values() for text in same}
    merged = {tidy(text): label for text, label in labels.items() if tidy(text) != label}
    if merged:
        pairs = ", ".join(f"{quoted(text)} as {quoted(label)}" for text, label in list(merged.items())[:5])
        more = " and so on" * (len(merged) > 5)
        notes.append(f"In {cells.name!r}, read {pairs}{more}. To keep them apart, add --match-case.")
    return _coded(cells, labels, in_order(set(labels.values())))


def match_categories(cells: pd.Series, known: Sequence[str], match_case: bool) -> pd.Series:
    """The column in terms of the categories that a model was fitted on."""
    key = tidy if match_case else folded
    by_key, labels = {key(label): label for label in known}, {}
    for text in cells.dropna().unique():
        if key(text) not in by_key:
            raise ValueError(
                f"Row {(cells == text).idxmax()}, column {cells.name!r}: the model has never seen {quoted(text)}."
                f"{suggestion(text, known)} It knows {listed(known)}."
            )
        labels[text] = by_key[key(text)]
    return _coded(cells, labels, known)


def _coded(cells: pd.Series, labels: dict[str, str], order: Sequence[str]) -> pd.Series:
    codes, spellings = cells.factorize()
    distinct = pd.Categorical([labels[text] for text in spellings], list(order))
    return pd.Series(distinct.take(codes, allow_fill=True), cells.index, name=cells.name)


def in_order(labels: set[str]) -> list[str]:
    """By value if all are numbers, so that 2 comes before 10, and otherwise by alphabet."""
    by_alphabet = sorted(labels, key=lambda label: (folded(label), label))
    try:
        return sorted(by_alphabet, key=float)
    except ValueError:
        return by_alphabet
