"""The table within a grid of cells: where its header is, and its columns by name."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .files import Format, Grid, Progress, read_grids
from .numbers import MISSING, NUMBER, decimal_marks, read_numbers
from .words import counted, folded, listed, quoted, spaced, suggestion

TOP_ROWS = 200  # the header is among these
CORNER = 200  # so many rows and columns show how the table writes its numbers


@dataclass
class Table:
    """The cells below the header, as written and indexed by row number. Columns go by position, as names may repeat."""

    grid: Grid
    names: list[str]
    cells: pd.DataFrame
    decimal: str | None
    notes: list[str] = field(default_factory=list)

    def find(self, name: str) -> int:
        """The position of the column, whose name may differ in case, spacing or punctuation if that leaves no doubt."""
        for key, keys in self._keys.items():
            found = np.flatnonzero((keys == key(name)) & (keys != ""))
            if len(found) > 1:
                raise ValueError(f"{len(found)} columns are called {name!r} in {self.grid.source}. Rename one of them.")
            if len(found):
                return int(found[0])
        raise ValueError(
            f"There is no column {name!r} in {self.grid.source}.{suggestion(name, self.names)} "
            f"The columns are {listed(filter(None, self.names))}.{self._advice()}"
        )

    def text(self, position: int, rows: int | None = None) -> pd.Series:
        """The column without stray spaces, and with NA where a cell is missing."""
        cells = self.cells[position].iloc[:rows].str.strip().rename(self.names[position])
        return cells.mask(cells.isin(MISSING))

    def numbers(self, cells: pd.Series) -> pd.Series:
        return read_numbers(cells, self.decimal, self._decimal_marks, "," if self.grid.delimiter == ";" else ".")

    @cached_property
    def _keys(self) -> dict[Callable[[str], str], pd.Index]:
        """The names under each way to compare them, the strictest first."""
        return {key: pd.Index([*map(key, self.names)]) for key in (spaced, folded, _letters)}

    @cached_property
    def _decimal_marks(self) -> set[str]:
        return decimal_marks(self.text(k, CORNER) for k in range(len(self.names))[:CORNER])

    def _advice(self) -> str:
        if any(re.fullmatch(NUMBER, name) for name in self.names):
            return " The table needs a row of column names at its top."
        if len(self.names) == 1:
            return " If these are several, name the --delimiter between them."
        return "".join(f" {note}" for note in self.grid.notes)


def read_table(path: Path, given: Format, wanted: Collection[str], progress: Progress) -> Table:
    """The table that has the `wanted` columns, whatever stands above it and whichever sheet it is on."""
    keys = set(map(_letters, wanted)) - {""}
    grids = [grid for grid in read_grids(path, given, progress) if not grid.cells.empty]
    if not grids:
        raise ValueError(f"{path.name!r} is empty.")
    headers = [(grid, *_header(grid.cells, keys)) for grid in grids]
    grid, row, hits = max(headers, key=lambda header: (header[2], header[0].cells.size))
    if hits and len(rivals := [other.source for other, _, count in headers if count == hits]) > 1:
        raise ValueError(f"The table could be {' or '.join(rivals)}. Choose one with --sheet.")
    names, cells = _aligned(list(map(spaced, _written(grid.cells, row))), grid.cells.loc[row + 1 :], grid)
    table = Table(grid, names, cells, given.decimal, list(grid.notes))
    if above := int(filled(grid.cells.loc[: row - 1]).any(axis=1).sum()):
        table.notes.append(f"The column names are in row {row}. Skipped {counted(above, 'row')} above them.")
    if not filled(cells).any(axis=None):
        raise ValueError(f"There are no rows below the column names in {grid.source}.")
    return table


def containing(cells: pd.DataFrame, pattern: str) -> pd.DataFrame:
    """Which cells match somewhere. pandas' own string methods would take seconds over a wide table."""
    found = [pc.match_substring_regex(pa.array(x.array), pattern).fill_null(False) for _, x in cells.items()]
    return pd.DataFrame(np.array(found, bool).reshape(cells.shape[::-1]).T, cells.index, cells.columns)


def filled(cells: pd.DataFrame) -> pd.DataFrame:
    return containing(cells, r"[^\s\pZ]")


def counts_rows(cells: pd.Series) -> bool:
    """Whether the column reads 1, 2, 3, … or 0, 1, 2, …"""
    values = cells.dropna()
    starts = [start for start in (0, 1) if list(values[:2]) == [str(start), str(start + 1)]]
    return any(list(values) == list(map(str, range(start, start + len(values)))) for start in starts)


def _written(cells: pd.DataFrame, row: int) -> list[str]:
    return [text for text in cells.loc[row] if isinstance(text, str)]


def _letters(name: str) -> str:
    return re.sub(r"[\s_()\[\]]|[.-](?!\d)", "", folded(name)) or folded(name)


def _header(cells: pd.DataFrame, keys: set[str]) -> tuple[int, int]:
    """The first row with the most of the wanted names, and then the most words; and how many of the names it has."""
    top = cells.iloc[:TOP_ROWS]
    scores, wants_a_number = {}, any(re.fullmatch(NUMBER, key) for key in keys)
    for row, texts in zip(top.index, top.to_numpy(object, na_value=""), strict=True):
        words = [text for text in map(str.strip, texts) if text and not re.fullmatch(NUMBER, text)]
        scores[row] = len(keys & set(map(_letters, texts if wants_a_number else words))), len(words), any(texts)
    row = max(scores, key=scores.__getitem__)
    return row, scores[row][0]


def _aligned(names: list[str], cells: pd.DataFrame, grid: Grid) -> tuple[list[str], pd.DataFrame]:
    """One name for each column of cells."""
    beyond = filled(cells.iloc[:, len(names) :]).any(axis=1)
    if beyond.any():
        if cells.shape[1] == len(names) + 1 and counts_rows(cells[0]) and beyond.mean() > 0.5:
            return ["", *names], cells  # R writes no header cell above its row numbers
        if len(names) == 1 and cells.shape[1] == 2 and grid.delimiter == ",":  # one column, with decimal commas
            return names, (cells[0] + ("," + cells[1]).fillna("")).to_frame(0)
        written = _written(cells, row := beyond.index[beyond][0])
        raise ValueError(
            f"Row {row} has {len(written)} cells, but there are {counted(len(names), 'column name')}: "
            f"{quoted(grid.delimiter.join(written))}. Put quotes around a cell that holds "
            f"{grid.delimiter!r}, or name the file's --delimiter."
        )
    kept = [k for k, name in enumerate(names) if name or filled(cells[[k]]).any(axis=None)]
    return [names[k] for k in kept], cells[kept].set_axis(range(len(kept)), axis=1)
