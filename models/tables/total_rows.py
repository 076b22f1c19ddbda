"""Leaving out the totals and statistics among the rows, or stopping where that is in doubt."""

import warnings
from collections import Counter
from itertools import islice, pairwise

import numpy as np

from minigraph.core import Array

from .labels import find_labels, plain_labels
from .non_data_rows import JUDGED_COLUMNS, first_cells, leave_out, name_rows
from .numbers import is_word
from .table import Table
from .totals import DOUBTFUL, exact_sums, group_of_sums, is_within, judge_labelled_rows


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
    labels = find_labels(table, rows, texts, numeric)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of empty columns and vast numbers
        verdicts = judge_labelled_rows(values, labels)
        if _may_end_in_an_average(values, labels):
            verdicts.setdefault(len(rows) - 1, DOUBTFUL)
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
    is_called_so = label in plain_labels(labels) and Counter(labels.values())[label] == 1
    return is_called_so and bool(is_within(values[-1], values[:-1]).any())


def _rows_between(table: Table, rows: Array, totals: list[int]) -> list[int]:
    """Return the rows without numbers that stand between two totals, as pandas' `top` and `freq` do."""
    neighbours = [(rows[a], rows[b]) for a, b in pairwise(sorted(totals)) if b == a + 1]
    between = [row for a, b in neighbours for row in range(a + 1, b)]
    return [int(row) for row in np.intersect1d(between, table.rows)]


def _report_sums(table: Table, rows: list[int], has_verdict: bool) -> None:
    """Make a fault of the rows that may be totals, or a note if they are bare numbers."""
    first = rows[0]
    if has_verdict or any(map(is_word, table.cells.row(first))):
        cause = "looks like a summary of other rows" if has_verdict else "adds up other rows"
        message = f"Row {first + table.first} ({first_cells(table, first)}) {cause}, so it may be a total."
        table.faults[f"{message} To fit every row, add --keep-totals."] = rows
    else:
        table.notes.append(f"The numbers in {name_rows(table, rows)} are the sums of other rows.")


def _note_kept_totals(table: Table, labels: dict[int, str]) -> None:
    """Add a note on the rows that are fitted although they are plainly called a total or a statistic."""
    words = plain_labels(labels)
    rows = [row for row, label in labels.items() if label in words]
    if rows:
        table.notes.append(
            f"Kept {name_rows(table, rows)} in spite of the label, having found no rows that add up to the numbers: "
            f"{first_cells(table, min(rows))}. To leave out a total, add --skip-rows."
        )
