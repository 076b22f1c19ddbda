"""Rows that are not observations: empty ones, subtotals, and the totals and remarks at the foot of a table."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .numbers import is_number, is_numeric, plain
from .table import Table, containing, filled
from .words import counted, quoted

TOTAL = r"total|sum(me)?\b|gesamt|ergebnis|итог|合计|合計|小计|小計"  # a hint, which the numbers must bear out
SUMMARY = re.compile(r"(?i)(grand )?(totals?|totale|totaal|sum|summe|gesamt|mean|average|итого|合计|合計):?")
MIN_SUMMED_ROWS = 6  # among fewer, a row may be the sum of the others by chance
MAX_FOOTER_ROWS = 20


def without_margins(table: Table) -> Table:
    table = replace(table, cells=table.cells[filled(table.cells).any(axis=1)])
    if len(sums := _subtotals(table)):
        table.notes.append(f"Left out {counted(len(sums), 'row')} of subtotals, starting with row {sums[0]}.")
        table = replace(table, cells=table.cells.drop(sums))
    for _ in range(MAX_FOOTER_ROWS):
        if not (kind := _footer_kind(table)):
            break
        table.notes.append(f"Left out row {table.cells.index[-1]}, which is {kind}.")
        table = replace(table, cells=table.cells.iloc[:-1])
    if len(short := table.cells.index[table.cells.iloc[:, -1].isna()]):
        rows = counted(len(short), "short row")
        table.notes.append(f"The last cells count as empty in {rows}, starting with row {short[0]}.")
    return table


def _subtotals(table: Table) -> pd.Index:
    """The rows that are labelled as totals, and whose numbers add up the rows since the last such label."""
    is_labelled = containing(table.cells, f"(?i){TOTAL}").any(axis=1)
    labelled, runs = table.cells[is_labelled], is_labelled.shift(fill_value=False).cumsum()
    if not is_labelled.iloc[:-1].any():  # a lone total at the end belongs to the foot
        return labelled.index[:0]
    is_sum = is_labelled & (runs.groupby(runs).transform("size") > 1)
    has_number = np.zeros(len(runs), bool)
    for k in np.flatnonzero(containing(labelled, "[0-9]").any()).tolist():
        with suppress(ValueError):  # a column of text
            values = table.numbers(table.text(k))
            is_sum &= values.isna() | _is_close(values.mask(is_labelled).groupby(runs).transform("sum"), values)
            has_number |= np.abs(values.to_numpy()) > 0
    found = table.cells.index[is_sum & has_number]
    return found if 2 * len(found) >= len(labelled) else found[:0]  # or else it is a category, and these are chance


def _is_close(sums: Any, written: Any) -> Any:
    return np.isclose(sums, written, rtol=1e-4, atol=1e-9)


def _footer_kind(table: Table) -> str | None:
    """What the last row is, unless it is an observation."""
    row = table.cells.iloc[-1].dropna().str.strip()
    written = row[row != ""]
    label, above = written.iloc[0], table.text(written.index[0]).iloc[:-1]
    if above.empty or len(table.names) == 1:
        return None
    numbers = plain(written).loc[is_number].index
    if SUMMARY.fullmatch(label) and not (above == label).any():
        return f"a summary ({quoted(label)})"
    if numbers.empty:
        is_remark = len(row) == 1 or (len(written) == 1 and is_numeric(above))
        return f"a remark ({quoted(label)})" if is_remark else None
    return "the sum of the rows above it" if _ends_in_sums(table, numbers) else None


def _ends_in_sums(table: Table, positions: pd.Index) -> bool:
    stands_out = False  # small numbers of either sign often add up to one of themselves
    for k in positions:
        try:
            values = table.numbers(table.text(k))
        except ValueError:  # a column that the fit may never use
            return False
        last, rest = values.iloc[-1], values.iloc[:-1]
        if rest.count() < MIN_SUMMED_ROWS or not _is_close(rest.sum(), last):
            return False
        stands_out |= bool(abs(last) > rest.abs().max())
    return stands_out
