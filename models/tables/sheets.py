"""A text file, or each sheet of a workbook, as rows of text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bs4 import UnicodeDammit
from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetVisibleEnum

from .cells import END
from .files import read_bytes
from .words import comment_words, is_comment, letters

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
# A table of numbers holds too few letters to tell code pages apart, so any other one has to be named.
ENCODINGS = ["utf-8", "cp1252", "latin-1"]  # after a byte order mark, in this order
DELIMITERS = "\t;|,"  # a comma is the likeliest to stand within cells too
SNIFFED_CHARACTERS, SNIFFED_LINES = 100_000, 200
Progress = Callable[[float], None]  # is told the share of the file that has been read


@dataclass(frozen=True)
class Format:
    """What the user said about a file. The rest is found out."""

    encoding: str | None
    delimiter: str | None
    decimal: str | None
    sheet: str | None
    header: bool | None
    missing: list[str] | None
    skipped: list[range]


@dataclass(frozen=True)
class Sheet:
    rows: Iterator[list[str]]
    source: str  # how messages name it
    notes: list[str]
    delimiter: str | None = None  # a workbook has none


def read_sheets(path: Path, given: Format, wanted: Collection[str], progress: Progress) -> list[Sheet]:
    """Return one sheet for a text file, and the visible ones of a workbook."""
    data = read_bytes(path)
    if path.suffix.lower() in WORKBOOKS:
        return _workbook(data, path, given)
    if given.sheet is not None:
        raise ValueError(f"--sheet is for workbooks, and {path.name!r} is not one.")
    text, notes = _decode(data, path, given.encoding)
    delimiter = given.delimiter or _delimiter(text[:SNIFFED_CHARACTERS], wanted)
    # Files that were joined each bring their mark.
    text = text.replace("\ufeff", "").replace(END, "\u200b").replace("\t", " " if delimiter == " " else "\t")
    return [Sheet(_records(text, delimiter, progress), repr(path.name), notes, delimiter)]


def _decode(data: bytes, path: Path, encoding: str | None) -> tuple[str, list[str]]:
    """Return the text, and a note if its encoding is a guess."""
    if encoding:
        try:
            return data.decode(encoding), []
        except LookupError:
            raise ValueError(f"There is no encoding {encoding!r}. Common ones are utf-8, cp1250 and cp1251.") from None
        except UnicodeError:
            raise ValueError(f"{path.name!r} is not in {encoding}. Name its --encoding, or save it as UTF-8.") from None
    found = UnicodeDammit(data, user_encodings=ENCODINGS)
    text, encoding = found.unicode_markup or "", found.original_encoding or ""
    if control := re.search("[\0-\10]", text[:SNIFFED_CHARACTERS]):
        line = text.count("\n", 0, control.start()) + 1
        raise ValueError(
            f"{path.name!r} is not text: line {line} has the control character {control[0]!r}. Save it as CSV or "
            ".xlsx. If it is UTF-16 with no byte order mark, add --encoding utf-16-le."
        )
    note = f"Read {path.name!r} as {encoding}. If its letters look wrong, name its --encoding."
    return text, [] if encoding.startswith("utf") else [note]


def _delimiter(start: str, wanted: Collection[str]) -> str:
    """Return the delimiter that shows the most wanted names or, between equals, gives the most lines as many cells."""
    lines = start.splitlines()[:SNIFFED_LINES]
    keys = set(map(letters, wanted)) - {""}

    def merit(delimiter: str) -> tuple[int, float]:
        rows = list(csv.reader(map(str.strip, lines), delimiter=delimiter, skipinitialspace=True))
        widths = Counter(len(row) for row in rows if len(row) > 1 and not is_comment(row[0]))
        names = max((len(keys.intersection(map(letters, comment_words(row)))) for row in rows), default=0)
        return names, max(widths.values(), default=0) * (delimiter != " " or len(keys & set(map(letters, lines))) == 0)

    return max(DELIMITERS + " ", key=merit)


def _records(text: str, delimiter: str, progress: Progress, strict: bool = False) -> Iterator[list[str]]:
    # Spaces at the start of a cell are part of it, unless they stand before quotes, which they would hide.
    is_padded = delimiter == " " or ('"' in text and bool(re.search(rf'{re.escape(delimiter)} +"(?![",;\r\n])', text)))
    data = io.BytesIO(text.encode())  # a StringIO would take four bytes for each character
    file, size = io.TextIOWrapper(data, "utf-8", newline=""), len(data.getvalue())
    reader, count = csv.reader(file, delimiter=delimiter, skipinitialspace=is_padded, strict=strict), 0
    try:
        for count, row in enumerate(reader, 1):
            if count % 1000 == 0:
                progress(data.tell() / size)
            yield row
    except csv.Error as error:
        raise ValueError(f"Row {count + 1} seems to have a quotation mark that is never closed ({error}).") from None
    # A stray quote is harmless within its row. One that runs over a line end may have swallowed other rows.
    if reader.line_num > count and not strict:
        for _ in _records(text, delimiter, progress, strict=True):
            pass


def _workbook(data: bytes, path: Path, given: Format) -> list[Sheet]:
    sheets = []
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        if given.sheet is not None and given.sheet not in book.sheet_names:
            raise ValueError(f"{path.name!r} has no sheet {given.sheet!r}. Its sheets are {book.sheet_names}.")
        visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        for name in [given.sheet] if given.sheet else visible or book.sheet_names:
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            cells = sheet.to_python(skip_empty_area=False, preserve_errors=True)
            rows = ([_as_text(cell, given.decimal or ".") for cell in row] for row in cells)
            notes = [f"Read sheet {name!r}."] if len(book.sheet_names) > 1 else []
            sheets.append(Sheet(rows, f"sheet {name!r} of {path.name!r}", notes))
    except CalamineError as error:
        raise ValueError(f"{path.name!r} cannot be opened as a workbook: {str(error)!r}.") from None
    return sheets


def _as_text(cell: Any, decimal: str) -> str:
    if not isinstance(cell, float):
        return cell.value if isinstance(cell, CellError) else str(cell).replace(END, "\u200b")
    text = repr(cell).removesuffix(".0")
    if re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", text):  # as text, 1.125 could be thousands
        text += "0"
    return text.replace(".", decimal)
