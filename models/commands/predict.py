"""`minigraph predict`."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import IO, Annotated

import pandas as pd
import typer

from .. import LogisticRegression
from ..summary import printable
from .categories import in_order, match_categories
from .files import TEXT, Format, check_outputs, replacing
from .saved import Saved, load_model
from .table import Table, filled, read_table
from .terminal import Decimal, Delimiter, Encoding, Sheet, progress_bar, tell
from .words import counted, gaps

NOT_CSV = (".xlsx", ".xls", ".ods", ".json", ".parquet")
FORMULA = "( *[=@]| *[-+].|[\t\r])"  # what a spreadsheet would run, unless it is just a signed number
SIGNED_NUMBER = " *[-+][0-9.,' $€£]*([eE][-+]?[0-9]+)?%? *"


def predict(
    model: Annotated[Path, typer.Argument(help="A model that minigraph fit --save wrote.")],
    data: Annotated[Path, typer.Argument(help="A table with the model's features among its columns.")],
    output: Annotated[Path | None, typer.Option("--output", "-o", help="The CSV file. Left out: print it.")] = None,
    encoding: Encoding = None,
    delimiter: Delimiter = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
) -> None:
    """Add a saved model's predictions to each row of a table."""
    check_outputs([output], [model, data])
    if output and output.suffix.lower() in NOT_CSV:
        raise ValueError(f"The output is CSV, so call it {output.with_suffix('.csv').name!r}.")
    saved = load_model(model)
    with progress_bar() as bar:
        reading = bar.add_task("Reading", total=1)
        given, wanted = Format(encoding, delimiter, decimal, sheet), list(saved.model.feature_names_in_)
        table = _without_blank_lines(read_table(data, given, wanted, lambda done: bar.update(reading, completed=done)))
        bar.add_task("Predicting", total=None)
        result = _with_predictions(table, saved)
        if output:
            with replacing(output) as file:
                _write(result, file)
    if not output:
        _write(result.map(printable, na_action="ignore") if sys.stdout.isatty() else result, sys.stdout.buffer)
    tell([*table.notes, *([f"Wrote {counted(len(result) - 1, 'row')} to {output}"] if output else [])])


def _without_blank_lines(table: Table) -> Table:
    """A row of empty cells is still a row, and so is a blank line between the rows of a single column."""
    cells = table.cells
    is_row = filled(cells).any(axis=1) | (cells.count(axis=1) >= min(2, len(table.names)))
    return replace(table, cells=cells[is_row] if len(table.names) > 1 else cells.loc[: is_row[::-1].idxmax()])


def _with_predictions(table: Table, saved: Saved) -> pd.DataFrame:
    """The table as text, with its header as the first row."""
    X = _features(table, saved)
    complete = X.dropna().copy()
    for name, known in saved.model.levels_.items():
        complete[name] = match_categories(complete[name], known, saved.match_case)
    if missed := len(X) - len(complete):
        table.notes.append(f"No prediction for {missed:,} of {counted(len(X), 'row')}, for missing cells: {gaps(X)}.")
    added = _predictions(saved, complete)
    if taken := [name for name in added if name in table.names]:
        raise ValueError(f"There is already a column {taken[0]!r} in {table.grid.source}. Rename it or remove it.")
    body = pd.concat([table.cells, added.reindex(X.index).astype(TEXT)], axis=1, ignore_index=True)
    return pd.concat([pd.DataFrame([[*table.names, *added]], dtype=TEXT), body])


def _features(table: Table, saved: Saved) -> pd.DataFrame:
    names: dict[int, str] = {}
    for name in saved.model.feature_names_in_:
        if (other := names.setdefault(table.find(name), name)) != name:
            raise ValueError(f"The model needs both {other!r} and {name!r}, and {table.grid.source} has only one.")
    columns = {name: table.text(position) for position, name in names.items()}
    return pd.DataFrame({name: x if name in saved.model.levels_ else table.numbers(x) for name, x in columns.items()})


def _predictions(saved: Saved, X: pd.DataFrame) -> pd.DataFrame:
    model = saved.model
    if not isinstance(model, LogisticRegression):
        return pd.DataFrame({"prediction": model.predict(X) if len(X) else []}, X.index)
    labels = list(map(str, model.classes_))
    chances = pd.DataFrame(model.predict_proba(X) if len(X) else [], X.index, labels, float)[in_order(set(labels))]
    return pd.concat([chances.idxmax(axis=1).rename("prediction"), chances.add_prefix("probability_")], axis=1)


def _write(cells: pd.DataFrame, file: IO[bytes]) -> None:
    cells.apply(_as_text).to_csv(file, header=False, index=False)


def _as_text(cells: pd.Series) -> pd.Series:
    """With an apostrophe before each cell that a spreadsheet would take for a formula."""
    cells = cells.astype(TEXT).fillna("")
    return cells.mask(cells.str.match(FORMULA) & ~cells.str.fullmatch(SIGNED_NUMBER), "'" + cells)
