"""The table within a sheet, and its columns by name."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .cells import Cells, Positions, Row
from .header import find_header, looks_like_data
from .numbers import Numbers, is_number, is_numeric, plain_numbers, proved_marks, read_numbers, value
from .sheets import DELIMITERS, Format, Progress, Sheet, read_sheets
from .words import (
    as_spans,
    comment_words,
    count_of,
    fold_case,
    is_comment,
    letters,
    list_words,
    single_spaced,
    suggestion,
)

TOP_ROWS = 200  # the header is among these
JUDGED_CELLS = 2_000  # about so many, evenly spaced, decide a column's kind
JUDGED_COLUMNS = 200  # so many show how the table writes its numbers
BATCH_ROWS = 200
MOST_TO_SKIP = 1000  # rows that a refusal offers to leave out


@dataclass
class Table:
    """The cells below the header, as written. Columns go by position, as names may repeat.

    A row is an index into `cells`. Messages and pandas' indices use its number in a spreadsheet, which is `first` more.
    """

    sheet: Sheet
    given: Format
    names: list[str]
    cells: Cells
    lengths: Positions  # of the rows, before the short ones were padded
    first: int  # the number that a spreadsheet shows beside the first row of cells
    rows: Positions  # those that are in use
    overflow: dict[int, Row]  # the cells beyond the last column, by row
    notes: list[str]
    faults: dict[str, list[int]] = field(default_factory=dict)  # why some rows cannot be read, and which
    _distinct: dict[int, tuple[Positions, NDArray[Any]]] = field(default_factory=dict)
    _numbers: dict[int, Numbers] = field(default_factory=dict, init=False)  # of the rows in use, so not passed on
    _kinds: dict[int, bool] = field(default_factory=dict, init=False)  # whether each is numeric, likewise

    @property
    def filled(self) -> NDArray[np.bool_]:
        return self.cells.filled

    def find(self, name: str) -> int:
        """Return the position of the column. Case, spacing and punctuation may differ, if that leaves no doubt."""
        source = self.sheet.source
        for key, keys in self._keys.items():
            found = np.flatnonzero((keys == key(name)) & (keys != ""))
            if len(found) > 1:
                raise ValueError(f"{len(found)} columns are called {name!r} in {source}. Rename one of them.")
            if len(found):
                return int(found[0])
        advice = "".join(f" {note}" for note in self.sheet.notes)
        if self.given.header is None and name.isdigit():
            advice = " If the table has no names, add --no-header."
        elif len(self.names) == 1 or self.sheet.delimiter == " ":
            advice = " If the cells were split wrongly, name the --delimiter between them."
        raise ValueError(
            f"There is no column {name!r} in {source}.{suggestion(name, self.names)} "
            f"The columns are {list_words(filter(None, self.names))}.{advice}"
        )

    def without(self, rows: list[int] | Positions) -> Self:
        return replace(self, rows=self.rows[~np.isin(self.rows, rows)]) if len(rows) else self

    def refuse_faults(self) -> None:
        """Stop at rows that cannot be read. They are collected first, so that one refusal can name them all."""
        if not self.faults:
            return
        numbers = {row + self.first for rows in self.faults.values() for row in rows}
        advice, end = "", self.first + len(self.cells)
        if len(numbers) <= MOST_TO_SKIP and len(numbers) < self.filled.any(axis=1).sum():
            skipped = (k for span in self.given.skipped for k in range(span.start, min(span.stop, end)))
            which = "this row" if len(numbers) == 1 else f"all {len(numbers):,} such rows"
            advice = f"To leave out {which}, add --skip-rows {as_spans([*numbers, *skipped])}"
        by_rows = {tuple(rows): message for message, rows in reversed(self.faults.items())}  # the first for each
        raise ValueError(" ".join([*islice(reversed(by_rows.values()), 3), advice]).strip())

    def text(self, position: int) -> pd.Series:
        """Return the column by row number, stripped, and without the cells that are empty or named in --missing."""
        codes, texts = self.distinct(position)
        rows = self._filled_rows(position)
        if self.given.missing:
            rows = rows[~np.fromiter(map(self._is_named_missing, texts), bool)[codes[rows]]]
        return pd.Series(texts[codes[rows]], rows + self.first, object, self.names[position])

    def distinct(self, position: int) -> tuple[Positions, NDArray[Any]]:
        """Return the place of each row's cell among the column's distinct ones, and those, stripped."""
        if position not in self._distinct:
            codes, texts = pd.factorize(np.fromiter(map(str.strip, self.cells.column(position)), object))
            if len(texts) > JUDGED_CELLS:  # only one such column is kept, since they are large
                self._distinct = {k: kept for k, kept in self._distinct.items() if len(kept[1]) <= JUDGED_CELLS}
            self._distinct[position] = codes, texts
        return self._distinct[position]

    def is_numeric(self, position: int) -> bool:
        if position not in self._kinds:
            self._kinds[position] = is_numeric(self.some(position, JUDGED_CELLS))
        return self._kinds[position]

    def repeats(self, position: int) -> bool:
        """Return whether the column has few values beside its length, so that its distinct ones are worth finding."""
        return len(set(self.some(position, JUDGED_CELLS))) < JUDGED_CELLS / 2

    def numbers(self, position: int) -> Numbers:
        if position not in self._numbers:
            self._numbers[position] = self._read_numbers(position)
        return self._numbers[position]

    def _read_numbers(self, position: int) -> Numbers:
        mark = self.given.decimal or next(proved_marks(self.some(position, TOP_ROWS)), None)
        rows = self._filled_rows(position)
        values = None if self.given.missing else plain_numbers(self.cells.columns[position], rows, mark)
        if values is not None:
            return Numbers(pd.Series(values, rows + self.first, name=self.names[position]), None, [])
        usual = "," if self.sheet.delimiter == ";" else "."
        return read_numbers(self.text(position), self.given.decimal, self._decimal_marks, usual)

    def checked_numbers(self, position: int, advice: str = "") -> pd.Series:
        """Return the column's numbers. A cell that is none is a fault, with this `advice` if it has words."""
        values, problem, notes, strays = self.numbers(position)
        if problem and not strays:
            raise ValueError(problem + advice)
        if problem:
            self.faults[problem + advice] = [number - self.first for number in strays]
        self.notes += notes
        return values

    def _filled_rows(self, position: int) -> Positions:
        filled = self.filled[:, position]
        return self.rows if filled.all() else self.rows[filled[self.rows]]

    def some(self, position: int, count: int) -> list[str]:
        """Return about so many of the column's filled cells, evenly spaced."""
        rows = self._filled_rows(position)
        texts = (self.cells.cell(row, position) for row in rows[:: 1 + len(rows) // count])
        return [text for text in texts if not (self.given.missing and self._is_named_missing(text))]

    def _is_named_missing(self, text: str) -> bool:
        """Return whether --missing names this cell. -99 also stands for -99.0 and -99,00."""
        mark = self.given.decimal or next(proved_marks([text]), ".")
        return any(text == word or value(text, mark) == value(word, ".") for word in self.given.missing or ())

    @cached_property
    def _keys(self) -> dict[Callable[[str], str], pd.Index]:
        """The names under each way to compare them, the strictest first."""
        return {key: pd.Index([*map(key, self.names)], object) for key in (single_spaced, fold_case, letters)}

    @cached_property
    def _decimal_marks(self) -> set[str]:
        columns = (self.some(k, TOP_ROWS) for k in range(len(self.names))[:JUDGED_COLUMNS])
        proofs = (set(proved_marks(cells)) for cells in columns if is_numeric(cells))
        return {mark for marks in proofs if len(marks) == 1 for mark in marks}


def read_table(path: Path, given: Format, wanted: Collection[str], progress: Progress) -> Table:
    """Return the table that has the `wanted` columns, whatever stands above it and whichever sheet it is on."""
    found = []
    for sheet in read_sheets(path, given, wanted, progress):
        rows = _blank_skipped(sheet.rows, given.skipped)
        top = list(islice(rows, TOP_ROWS))
        if any(map(_has_text, top)):
            found.append((*((-1, 1) if given.header is False else find_header(top, wanted)), top, rows, sheet))
    if not found:
        raise ValueError(f"{path.name!r} is empty.")
    header, hits, top, rows, sheet = max(found, key=lambda item: (item[1], len(item[2])))
    if hits and len(rivals := [other.source for _, count, *_, other in found if count == hits]) > 1:
        raise ValueError(f"The table could be {' or '.join(rivals)}. Choose one with --sheet.")
    names, first = _names(top, header, sheet, given), header + 2
    cells, lengths, overflow = _cells(chain(top[header + 1 :], rows), len(names), sheet)
    if not cells.filled.any():
        raise ValueError(f"There are no rows below the column names in {sheet.source}.")
    notes = list(sheet.notes)
    if above := sum(map(_has_text, top[: max(header, 0)])):
        notes.append(f"The column names are in row {header + 1}. Skipped {count_of(above, 'row')} above them.")
    return Table(sheet, given, names, cells, lengths, first, np.arange(len(cells)), overflow, notes)


def _has_row_numbers(rows: list[Row], width: int) -> bool:
    """Return whether each row has one cell too many, and their first cells count them."""
    firsts = [row[0] for row in rows if len(row) == width + 1]
    counts = [list(map(str, range(start, start + len(rows)))) for start in (0, 1)]
    return len(rows) > 1 and firsts in counts and any(_has_text(row[width:]) for row in rows)


def _has_text(row: Row) -> bool:
    return any(map(str.strip, row))


def _blank_skipped(rows: Iterator[Row], skipped: Collection[range]) -> Iterator[Row]:
    """Return the rows, with each skipped one as a blank line, so that the others keep their numbers."""
    return ([] if any(k in span for span in skipped) else row for k, row in enumerate(rows, 1)) if skipped else rows


def _names(top: list[Row], header: int, sheet: Sheet, given: Format) -> list[str]:
    below = list(filter(_has_text, top[header + 1 :]))
    below = [row for row in below if not is_comment(row[0])] or below
    if given.header is False:
        width = max(k for row in below for k, text in enumerate(row, 1) if text.strip())
        return [str(k + 1) for k in range(width)]
    names = [single_spaced(name) if name.strip(DELIMITERS + " ") else "" for name in comment_words(top[header])]
    if sheet.delimiter == " " and not names[-1]:
        names.pop()
    if below:
        names = _without_comment_mark(names, below[0])
    if _has_row_numbers(below, len(names)):
        return ["", *names]  # R writes no name above its row numbers
    if given.header is None and looks_like_data(names, below):
        raise ValueError(
            f"Row {header + 1} of {sheet.source} looks like data, not like column names: {list_words(names)}. "
            "Add --no-header to number the columns from 1, or --header if these are names."
        )
    return names


def _without_comment_mark(names: Row, below: Row) -> Row:
    """Return the names in a header such as `# x y`, which np.savetxt writes. `# of cars` is a name."""
    if not any(map(is_number, below)):
        return names
    if names[0] in ("#", "%") and len(names) > len(below):
        return names[1:]
    return [re.sub(r"^#(?! ?of ) ?(?=\S)", "", names[0]), *names[1:]]


def _cells(rows: Iterator[Row], width: int, sheet: Sheet) -> tuple[Cells, Positions, dict[int, Row]]:
    """Return the rows cut or padded to this width, their own lengths, and the text that was cut off."""
    lengths: list[int] = []
    overflow: dict[int, Row] = {}

    def fit_to_width(row: Row, position: int) -> Row:
        if (width, len(row), sheet.delimiter) == (1, 2, ",") and row[1]:  # one column, with decimal commas
            return [",".join(row)]
        if _has_text(row[width:]):
            overflow[position] = [text.strip() for text in row[width:] if text.strip()]
        return row[:width] + [""] * (width - len(row))

    def batches() -> Iterator[list[Row]]:
        while batch := list(islice(rows, BATCH_ROWS)):
            start = len(lengths)
            lengths.extend(map(len, batch))
            is_even = set(lengths[start:]) == {width}
            yield batch if is_even else [fit_to_width(row, k) for k, row in enumerate(batch, start)]

    return Cells(batches(), width), np.array(lengths, np.intp), overflow
