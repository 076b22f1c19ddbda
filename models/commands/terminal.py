"""What the two commands share on the command line: the options for reading a table, notes, and progress."""

import sys
from collections.abc import Iterable
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from ..summary import printable


def _delimiter(text: str) -> str:
    text = "\t" if text in ("tab", r"\t") else text
    if len(text) != 1 or text in '"\r\n':
        raise typer.BadParameter("Give one character, such as ';', or the word tab.")
    return text


def _decimal(text: str) -> str:
    if text not in (".", ","):
        raise typer.BadParameter("Give a point or a comma.")
    return text


Encoding = Annotated[
    str | None, typer.Option(metavar="NAME", help="For text in neither Unicode nor Windows-1252, such as cp1251.")
]
Delimiter = Annotated[
    str | None, typer.Option(parser=_delimiter, metavar="CHAR", help="What stands between cells, if it is not found.")
]
Decimal = Annotated[
    str | None, typer.Option(parser=_decimal, metavar=".|,", help="The decimal mark, where 1,500 leaves it in doubt.")
]
Sheet = Annotated[str | None, typer.Option(metavar="NAME", help="The sheet to read, if several hold the columns.")]


def progress_bar() -> Progress:
    """A line that shows on a terminal alone, and is wiped when the work is done."""
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    return Progress(*columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty())


def tell(notes: Iterable[str]) -> None:
    """Print beside the result, so that a pipe gets the result alone."""
    for note in notes:
        print(printable(note), file=sys.stderr)
