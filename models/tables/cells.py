"""The cells of a table, as one string for each column. A string for each cell would take eight times the memory."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

END = "\0"  # follows each cell. Where a file holds one, `sheets` puts a space of zero width in its place
Row = list[str]
Positions = NDArray[np.intp]


class Cells:
    """A grid of text, as written. `filled` says which cells hold more than spaces."""

    def __init__(self, batches: Iterable[Sequence[Row]], width: int) -> None:
        """Take the rows, which all have this width, a batch at a time."""
        pieces = [[END.join(column) + END for column in zip(*batch, strict=True)] for batch in batches]
        self.columns = ["".join(batch[k] for batch in pieces) for k in range(width)]
        self.starts = np.array([_starts(column) for column in self.columns])
        self.filled = np.array(list(map(_filled, self.columns, self.starts))).T

    def __len__(self) -> int:
        return len(self.filled)

    def column(self, k: int, first: int = 0, stop: int | None = None) -> list[str]:
        return self.columns[k][self.starts[k, first] : self.starts[k, stop or len(self)]].split(END)[:-1]

    def cell(self, row: int, k: int) -> str:
        """Return the cell without the spaces around it."""
        return self.columns[k][self.starts[k, row] : self.starts[k, row + 1] - 1].strip()

    def row(self, row: int) -> Row:
        return [self.cell(row, k) for k in range(len(self.columns))]

    def rows_with(self, k: int, text: str) -> list[int]:
        """Return the rows whose cell in column k has this text in it."""
        places = [match.start() for match in re.finditer(re.escape(text), self.columns[k])]
        return sorted({*(self.starts[k].searchsorted(places, "right") - 1).tolist()})


def _filled(column: str, starts: Positions) -> NDArray[np.bool_]:
    without_spaces = "".join(column.split())
    return np.diff(starts if len(without_spaces) == len(column) else _starts(without_spaces)) > 1


def _starts(column: str) -> Positions:
    """Return where each cell starts, and where the last one ends."""
    characters = np.frombuffer((END + column).encode("ascii", "replace"), np.uint8)  # a byte for each character
    return np.flatnonzero(characters == ord(END))
