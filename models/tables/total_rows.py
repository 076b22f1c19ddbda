"""Totals and statistics among the rows: their labels, and what is done about them. `totals` checks the numbers."""

import re
import warnings
from collections import Counter
from itertools import islice, pairwise

import numpy as np

from minigraph.core import Array

from .cells import END
from .non_data_rows import JUDGED_COLUMNS, first_cells, leave_out, name_rows
from .numbers import is_word
from .table import Table
from .totals import BLANK, MANY_PARTS, TOTAL, WEAK_LABEL, exact_sums, group_of_sums, is_within, summarises

MANY_NAMES = 200  # that share a word such as Max or SE
SUMMARY = re.compile(  # a word for a total or a statistic
    rf"\b({TOTAL}|"
    r"(geo)?mean|average|avg|median|s\.?d|sem?|st(an)?d(ard|ev)?|var(iance)?|min(imum)?|max(imum)?|count|quartile|"
    r"mittel\w*|durchschnitt|moyenne|m[eé]dia\w*|promedio|gemiddelde?|keskiarvo|medel\w*|średnia|среднее)\b|"
    r"[合総总總小][計计]|平均|^(n|σ|∑|25%|50%|75%)$"
)
# Digits make no label, but for those of 25%, 50% and 75%. With the rest made alike, a million ids are few to search.
SAME_DIGITS = str.maketrans("34689", "11111")


def without_totals(table: Table) -> Table:
    """Return the table without the rows that both their label and their arithmetic show to be totals."""
    named = [k for k, name in enumerate(table.names) if name]
    numeric = list(islice((k for k in named if _is_mostly_numbers(table, k)), JUDGED_COLUMNS))
    if not numeric or len(table.rows) < 3:
        return table
    values = np.array([table.numbers(k).values.reindex(table.rows + table.first) for k in numeric]).T
    has_number = ~np.isnan(values).all(axis=1)
    rows, values = table.rows[has_number], values if has_number.all() else values[has_number]
    texts = [k for k in range(len(table.names))[:JUDGED_COLUMNS] if not _is_mostly_numbers(table, k)]
    labels = _labels(table, rows, texts, numeric)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of empty columns and vast numbers
        verdicts = summarises(values, labels)
        if _may_end_in_an_average(values, labels):
            verdicts.setdefault(len(rows) - 1, False)
        totals = [k for k, is_sure in verdicts.items() if is_sure]
        others = np.delete(np.arange(len(rows)), totals)
        sums = others[exact_sums(values[others] if totals else values)].tolist()
        for k in texts[:2] if not totals else ():
            sums += group_of_sums(values, table.distinct(k)[0][rows])
    doubtful = sorted({*verdicts, *sums} - set(totals))
    if doubtful:
        _report_sums(table, rows[doubtful].tolist(), has_verdict=doubtful[0] in verdicts)
    _note_kept_totals(table, {rows[k]: label for k, label in labels.items() if k not in verdicts})
    left_out = rows[totals].tolist() + _rows_between(table, rows, totals)
    return leave_out(table, left_out, "a total or a statistic (--keep-totals would fit it)")


def _is_mostly_numbers(table: Table, k: int) -> bool:
    return table.is_numeric(k) and len(table.numbers(k).strays) <= table.numbers(k).values.count()


def _may_end_in_an_average(values: Array, labels: dict[int, str]) -> bool:
    """Return whether the last row may average data that is not in the table, as the All of a pivot table does."""
    label = labels.get(len(values) - 1, "")
    is_called_so = label in _plain_labels(labels) and Counter(labels.values())[label] == 1
    return is_called_so and bool(is_within(values[-1], values[:-1]).any())


def _rows_between(table: Table, rows: Array, totals: list[int]) -> list[int]:
    """Return the rows without numbers that stand between two totals, as pandas' `top` and `freq` do."""
    neighbours = [(rows[a], rows[b]) for a, b in pairwise(sorted(totals)) if b == a + 1]
    return list(
        np.intersect1d([row for a, b in neighbours for row in range(a + 1, b)], table.rows).astype(int).tolist()
    )


def _report_sums(table: Table, rows: list[int], has_verdict: bool) -> None:
    """Make a fault of the rows that may be totals, or a note if they are bare numbers."""
    first = rows[0]
    if has_verdict or any(map(is_word, table.cells.row(first))):
        cause = "sums up other rows, or stands among rows that do" if has_verdict else "adds up other rows"
        message = f"Row {first + table.first} ({first_cells(table, first)}) {cause}, so it may be a total."
        table.faults[f"{message} To fit every row, add --keep-totals."] = rows
    else:
        table.notes.append(f"The numbers in {name_rows(table, rows)} are the sums of other rows.")


def _plain_labels(labels: dict[int, str]) -> set[str]:
    """Return the labels that call their row a total or a statistic, and say no more."""
    counts = Counter(labels.values())
    totals = {label for label in counts if re.fullmatch(f"(grand )?({TOTAL})", label.casefold())}
    lone = {label for label in counts if counts[label] == 1 and not WEAK_LABEL.match(label)}
    return totals | {label for label in lone if SUMMARY.fullmatch(label.casefold().removeprefix("weighted "))}


def _note_kept_totals(table: Table, labels: dict[int, str]) -> None:
    """Add a note on the rows that are fitted although they are plainly called a total or a statistic."""
    words = _plain_labels(labels)
    rows = [row for row, label in labels.items() if label in words]
    if rows:
        table.notes.append(
            f"Kept {name_rows(table, rows)} in spite of the label, having found no rows that add up to the numbers: "
            f"{first_cells(table, min(rows))}. To leave out a total, add --skip-rows."
        )


def _labels(table: Table, rows: Array, texts: list[int], numeric: list[int]) -> dict[int, str]:
    """Return the blanks among names and the words for a summary, by position among `rows`."""
    # Beyond the numbers of a short series, text is a remark and no name.
    names = [k for k in texts if k < numeric[-1] or len(rows) > MANY_PARTS]
    names += [k for k in numeric if _holds_years(table, k)]
    blanks = {k: np.flatnonzero(~table.filled[rows, k]).tolist() for k in names}
    found = {row: f"{BLANK} {k}" for k, some in blanks.items() if 2 * len(some) < len(rows) for row in some}
    for k in range(len(table.names))[: max(JUDGED_COLUMNS, numeric[-1] + 1)]:
        if k not in texts and not (table.is_numeric(k) and table.numbers(k).strays):
            continue  # but a word may stand in a column of years, or of row numbers
        texts_to_search = END.join(table.distinct(k)[1]) if table.repeats(k) else table.cells.columns[k]
        if labels := _summary_spellings(set(_words(texts_to_search))):
            words = _words(table.cells.columns[k])
            found |= {j: _label(table, row, k) for j, row in enumerate(rows.tolist()) if words[row].strip() in labels}
    return found


def _holds_years(table: Table, k: int) -> bool:
    numbers = table.numbers(k).values.dropna()
    return bool(numbers.between(1800, 2099).all() and not np.any(numbers % 1))


def _summary_spellings(spellings: set[str]) -> set[str]:
    """Return the texts with a word for a summary, but for names and codes: many a Max has a surname."""
    matches = (SUMMARY.search(text.strip()) for text in spellings if len(text.strip()) < 50)
    words = {match.string: match[0] for match in matches if match}
    names = {word for word, count in Counter(words.values()).items() if count > MANY_NAMES and WEAK_LABEL.match(word)}
    return {text for text, word in words.items() if text == word or word not in names}


def _label(table: Table, row: int, k: int) -> str:
    """Return the cell without the name of the group above it: a spreadsheet writes North Average under North."""
    text = table.cells.cell(row, k)
    rest = text.removeprefix(table.cells.cell(max(row - 1, 0), k) + " ").strip()
    return rest if SUMMARY.search(rest.casefold()) else text


def _words(column: str) -> list[str]:
    return column.casefold().translate(SAME_DIGITS).split(END)
