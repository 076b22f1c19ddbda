"""Files in and out: a file as grids of text cells, and writes that cannot lose data."""

import csv
import io
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import chardet
import clevercsv
import pandas as pd
import pyarrow as pa
from boltons.fileutils import atomic_save
from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetVisibleEnum

TEXT = pd.StringDtype("pyarrow")
ROW = pa.list_(pa.large_string())
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
# A table of numbers holds too few letters to tell code pages apart, so any other one has to be named.
ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
DELIMITERS = ",;\t|"
SNIFFED_CHARACTERS = 30_000
BATCH_ROWS = 500
Progress = Callable[[float], None]  # is told the share of the file that has been read


@dataclass(frozen=True)
class Format:
    """What the user said about a file. The rest is found out."""

    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    sheet: str | None = None


@dataclass(frozen=True)
class Grid:
    """Cells as text, indexed by the row numbers that a spreadsheet shows. A row that ends early is padded with NA."""

    cells: pd.DataFrame
    source: str  # how messages name it
    delimiter: str = ","
    notes: tuple[str, ...] = ()


def read_grids(path: Path, given: Format, progress: Progress) -> list[Grid]:
    """One grid for a text file, and one for each visible sheet of a workbook."""
    data = read_bytes(path)
    if path.suffix.lower() in WORKBOOKS:
        return _sheets(data, path, given)
    if given.sheet is not None:
        raise ValueError(f"--sheet is for workbooks, and {path.name!r} is not one.")
    encoding = given.encoding or chardet.detect(data, max_bytes=len(data), include_encodings=ENCODINGS)["encoding"]
    if encoding is None:
        raise ValueError(f"{path.name!r} is not text. Save it as CSV or .xlsx, or name its --encoding.")
    try:
        cells, delimiter = _delimited(data, encoding, given, progress)
    except LookupError:
        raise ValueError(f"There is no encoding {encoding!r}. Some common ones are utf-8, cp1250 and cp1251.") from None
    except UnicodeError:
        raise ValueError(f"{path.name!r} is not in {encoding}. Name its --encoding, or save it as UTF-8.") from None
    is_guess = not given.encoding and not encoding.lower().startswith(("ascii", "utf"))
    note = f"Read {path.name!r} as {encoding}. If its letters look wrong, name its --encoding, such as cp1251."
    return [Grid(cells, repr(path.name), delimiter, (note,) if is_guess else ())]


def read_bytes(path: Path) -> bytes:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise ValueError(f"Cannot read {str(path)!r}: {error.strerror}.") from None
    if not data:
        raise ValueError(f"{path.name!r} is empty.")
    return data


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path]) -> None:
    """Refuse, before any work is done, a path that cannot be written or that would replace another of the files."""
    taken = list(inputs)
    for path in filter(None, outputs):
        if not path.parent.is_dir():
            raise ValueError(f"Cannot write {str(path)!r}: there is no folder {str(path.parent)!r}.")
        if path.exists() and not path.is_file():
            raise ValueError(f"Cannot write {str(path)!r}: it is not an ordinary file.")
        if not os.access(path if path.exists() else path.parent, os.W_OK):
            raise ValueError(f"Cannot write {str(path)!r}: permission denied.")
        if any(_is_same(path, other) for other in taken):
            raise ValueError(f"Writing {str(path)!r} would replace a file that this command uses. Choose another name.")
        taken.append(path)


def replacing(path: Path) -> AbstractContextManager[IO[bytes]]:
    """A file to write that takes the place of `path` only once it is complete."""
    saver: AbstractContextManager[IO[bytes]] = atomic_save(path.resolve(), part_file=f".minigraph-{os.getpid()}.part")
    return saver


def _is_same(a: Path, b: Path) -> bool:
    return a.samefile(b) if a.exists() and b.exists() else a.resolve() == b.resolve()


def _delimited(data: bytes, encoding: str, given: Format, progress: Progress) -> tuple[pd.DataFrame, str]:
    text = io.TextIOWrapper(buffer := io.BytesIO(data), encoding, newline="")
    start = "".join(text.readlines(SNIFFED_CHARACTERS)).replace("\0", "")
    dialect = None if given.delimiter else clevercsv.Detector().detect(start, delimiters=DELIMITERS)
    delimiter = given.delimiter or (dialect and dialect.delimiter) or ","
    batches = []
    for batch in _batches(text, delimiter):
        batches.append(pa.array(batch, ROW))
        progress(buffer.tell() / len(data))
    return _frame(batches), delimiter


def _batches(text: IO[str], delimiter: str, strict: bool = False) -> Iterator[list[list[str]]]:
    text.seek(0)
    reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True, strict=strict)
    count, batch = 0, list[list[str]]()
    try:
        for count, row in enumerate(reader, 1):
            batch.append(row)
            if count % BATCH_ROWS == 0:
                yield batch
                batch = []
    except csv.Error as error:
        raise ValueError(f"Row {count + 1} seems to have a quotation mark that is never closed ({error}).") from None
    yield batch
    # A stray quote is harmless within its row. One that runs over a line end may have swallowed other rows.
    if reader.line_num > count and not strict:
        deque(_batches(text, delimiter, strict=True), maxlen=0)


def _sheets(data: bytes, path: Path, given: Format) -> list[Grid]:
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        if given.sheet is not None and given.sheet not in book.sheet_names:
            raise ValueError(f"{path.name!r} has no sheet {given.sheet!r}. Its sheets are {book.sheet_names}.")
        visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                skip_empty_area=False, preserve_errors=True
            )
            for name in ([given.sheet] if given.sheet else visible or book.sheet_names)
        }
    except CalamineError as error:
        raise ValueError(f"{path.name!r} cannot be opened as a workbook: {str(error)!r}.") from None
    return [
        Grid(
            _frame([pa.array([[_as_text(cell, given.decimal or ".") for cell in row] for row in rows], ROW)]),
            f"sheet {name!r} of {path.name!r}",
            notes=(f"Read sheet {name!r}.",) if len(book.sheet_names) > 1 else (),
        )
        for name, rows in sheets.items()
    ]


def _as_text(cell: Any, decimal: str) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal)
    return cell.value if isinstance(cell, CellError) else str(cell)


def _frame(batches: list[pa.Array]) -> pd.DataFrame:
    """Rows of any length as columns."""
    rows = pa.concat_arrays(batches)
    starts, ends = rows.offsets.to_numpy()[:-1], rows.offsets.to_numpy()[1:]
    columns = {
        k: pd.arrays.ArrowStringArray(rows.values.take(pa.array(starts + k, mask=starts + k >= ends)))
        for k in range((ends - starts).max(initial=0))
    }
    return pd.DataFrame(columns, pd.RangeIndex(1, len(rows) + 1), copy=False)
