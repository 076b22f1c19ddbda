"""The labels that may mark a row as a total or a statistic: a word for one, or a blank among names."""

import re
from collections import Counter

import numpy as np

from minigraph.core import Array

from .cells import END
from .non_data_rows import JUDGED_COLUMNS
from .table import Table

TOTAL = (
    r"(sub)?(tota(l[est]?|al|ux)|sum[as]?|summa)|som(a|me)?|alle?|overall|ensemble|(ins)?gesamt\w*|zusammen|\w*summe|"
    r"razem|ogółem|celkem|összesen|yhteensä|toplam|i alt|ukupno|jumlah|итого|всего|σύνολο|المجموع|합계|소계"
)
ANY_TOTAL = rf"\b({TOTAL})\b|[合総总總小][計计]|^∑$"
AVERAGE = (
    r"\b((geo)?mean|average|avg|median|mittel\w*|durchschnitt|moyenne|m[eé]dia\w*|promedio|gemiddelde?|keskiarvo|"
    r"medel\w*|średnia|среднее)\b|平均|^50%$"
)
SPREAD = r"\b(s\.?d|sem?|st(an)?d(ard|ev)?|var(iance)?)\b|^σ$"
LEAST, MOST = r"\bmin(imum)?\b", r"\bmax(imum)?\b"
QUARTILE = r"\bquartile\b|^[27]5%$"
COUNT = r"\bcount\b|^n$"
SUMMARY = re.compile("|".join([ANY_TOTAL, AVERAGE, SPREAD, LEAST, MOST, QUARTILE, COUNT]))

# A row that lacks its name gets this label, and the column's number. No cell starts with a space.
BLANK = " blank"
# These are also names, and points of the compass.
WEAK_LABEL = re.compile(rf"{BLANK}|(n|se|sd|max|min)$", re.IGNORECASE)
MANY_NAMES = 200  # that share a word such as Max or SE
SHORT_SERIES = 8  # rows
# Makes a million ids into few spellings to search. It spares the digits of 25%, 50% and 75%.
SAME_DIGITS = str.maketrans("34689", "11111")


def find_labels(table: Table, rows: Array, texts: list[int], numeric: list[int]) -> dict[int, str]:
    """Return the blanks among names and the cells with a word for a summary, by position among `rows`."""
    # Beyond the numbers of a short series, text is a remark and no name.
    names = [k for k in texts if k < numeric[-1] or len(rows) > SHORT_SERIES]
    names += [k for k in numeric if _holds_years(table, k)]
    blanks = {k: np.flatnonzero(~table.filled[rows, k]).tolist() for k in names}
    found = {row: f"{BLANK} {k}" for k, some in blanks.items() if 2 * len(some) < len(rows) for row in some}
    for k in range(len(table.names))[: max(JUDGED_COLUMNS, numeric[-1] + 1)]:
        if k not in texts and not (table.is_numeric(k) and table.numbers(k).strays):
            continue  # but a word may stand in a column of years, or of row numbers
        texts_to_search = END.join(table.distinct(k)[1]) if table.repeats(k) else table.cells.columns[k]
        if labels := _summary_spellings(set(_folded_cells(texts_to_search))):
            cells = _folded_cells(table.cells.columns[k])
            for position, row in enumerate(rows.tolist()):
                if cells[row].strip() in labels:
                    found[position] = _without_group_name(table, row, k)
    return found


def plain_labels(labels: dict[int, str]) -> set[str]:
    """Return the labels that call their row a total or a statistic, and say no more."""
    counts = Counter(labels.values())
    totals = {label for label in counts if re.fullmatch(f"(grand )?({TOTAL})", label.casefold())}
    lone = {label for label in counts if counts[label] == 1 and not WEAK_LABEL.match(label)}
    return totals | {label for label in lone if SUMMARY.fullmatch(label.casefold().removeprefix("weighted "))}


def _holds_years(table: Table, k: int) -> bool:
    numbers = table.numbers(k).values.dropna()
    return bool(numbers.between(1800, 2099).all() and not np.any(numbers % 1))


def _summary_spellings(spellings: set[str]) -> set[str]:
    """Return the texts with a word for a summary, but for names and codes: many a Max has a surname."""
    matches = (SUMMARY.search(text.strip()) for text in spellings if len(text.strip()) < 50)
    words = {match.string: match[0] for match in matches if match}
    names = {word for word, count in Counter(words.values()).items() if count > MANY_NAMES and WEAK_LABEL.match(word)}
    return {text for text, word in words.items() if text == word or word not in names}


def _without_group_name(table: Table, row: int, k: int) -> str:
    """Return the cell without the name of the group above it: a spreadsheet writes North Average under North."""
    text = table.cells.cell(row, k)
    rest = text.removeprefix(table.cells.cell(max(row - 1, 0), k) + " ").strip()
    return rest if SUMMARY.search(rest.casefold()) else text


def _folded_cells(column: str) -> list[str]:
    return column.casefold().translate(SAME_DIGITS).split(END)
