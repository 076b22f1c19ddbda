"""`minigraph predict`."""

import csv
import re
import sys
from pathlib import Path
from types import SimpleNamespace
from typing import Annotated, TextIO

import numpy as np
import pandas as pd
import typer

from .. import LogisticRegression
from ..output.summary import printable
from ..tables.categories import Spellings, category_cells, in_order, match_categories
from ..tables.cells import Positions
from ..tables.files import check_outputs, replacing
from ..tables.non_data_rows import without_headings
from ..tables.sheets import Format
from ..tables.table import Table, read_table
from ..tables.words import count_of, gaps
from . import terminal
from .saved import SavedModel, load_model

NOT_CSV = (".xlsx", ".xls", ".ods", ".json", ".parquet")
WRITTEN_ROWS = 10_000  # at a time
SIGNED_NUMBER = "[-+][0-9.,' $€£]*([eE][-+]?[0-9]+)?%? *"
FORMULA = re.compile(rf" *[=@]| *(?!{SIGNED_NUMBER}\Z)[-+]|[\t\r]")  # what a spreadsheet would run


def predict(
    model: Annotated[Path, typer.Argument(help="A model that minigraph fit --save wrote.")],
    data: Annotated[Path, typer.Argument(help="A table with the model's features among its columns.")],
    output: Annotated[Path | None, typer.Option("--output", "-o", help="The CSV file. Left out: print it.")] = None,
    merge_spellings: terminal.MergeSpellings = False,
    header: terminal.Header = None,
    missing: terminal.Missing = None,
    skip_rows: terminal.SkipRows = None,
    encoding: terminal.Encoding = None,
    delimiter: terminal.Delimiter = None,
    decimal: terminal.Decimal = None,
    sheet: terminal.SheetName = None,
) -> None:
    """Add a saved model's predictions to each row of a table."""
    check_outputs([output], [model, data])
    if output and output.suffix.lower() in NOT_CSV:
        raise ValueError(f"The output is CSV, so call it {output.with_suffix('.csv').name!r}.")
    saved = load_model(model)
    marks = saved.missing if missing is None else terminal.missing_marks(missing)
    given = Format(encoding, delimiter, decimal, sheet, header, marks, terminal.row_spans(skip_rows))
    spellings = Spellings.chosen(saved.match_case, saved.merge_spellings or merge_spellings)
    with terminal.progress_bar() as bar:
        reading = bar.add_task("Reading", total=1)
        wanted = list(saved.model.feature_names_in_)
        table = read_table(data, given, wanted, lambda fraction: bar.update(reading, completed=fraction))
        bar.add_task("Predicting", total=None)
        added = _predictions(saved, _features(table, saved, spellings)).reindex(_rows(table) + table.first)
        if taken := [name for name in added if name in table.names]:
            raise ValueError(f"There is already a column {taken[0]!r} in {table.sheet.source}. Rename or remove it.")
        if output:
            with replacing(output) as file:
                _write(table, added, file)
    if not output:
        _write(table, added, sys.stdout)
    terminal.tell([*table.notes, *([f"Wrote {count_of(len(added), 'row')} to {output}"] if output else [])])


def _rows(table: Table) -> Positions:
    """Return the positions of the rows.

    A row of empty cells is still a row, and so is a blank line between the rows of a single column.
    """
    is_row = table.filled.any(axis=1) | (table.lengths >= min(2, len(table.names)))
    rows = np.flatnonzero(is_row)
    return rows if len(table.names) > 1 else np.arange(rows[-1] + 1)


def _features(table: Table, saved: SavedModel, spellings: Spellings) -> pd.DataFrame:
    """Return the complete rows."""
    positions: dict[int, str] = {}
    for name in saved.model.feature_names_in_:
        if (other := positions.setdefault(table.find(name), name)) != name:
            raise ValueError(f"The model needs both {other!r} and {name!r}, and {table.sheet.source} has only one.")
    body, levels = without_headings(table), saved.model.levels_
    columns = {
        name: category_cells(body, k, levels[name]) if name in levels else body.checked_numbers(k)
        for k, name in positions.items()
    }
    table.refuse_faults()
    X = pd.DataFrame(columns, _rows(table) + table.first)
    complete = X.dropna().copy()
    for name, known in levels.items():
        complete[name] = match_categories(complete[name], known, spellings)
    if missed := len(X) - len(complete):
        where = gaps(X.isna())
        table.notes.append(f"No prediction for {missed:,} of {count_of(len(X), 'row')}, for missing cells: {where}.")
    return complete


def _predictions(saved: SavedModel, X: pd.DataFrame) -> pd.DataFrame:
    model = saved.model
    if not isinstance(model, LogisticRegression):
        return pd.DataFrame({"prediction": model.predict(X) if len(X) else []}, X.index)
    labels = list(map(str, model.classes_))
    chances = pd.DataFrame(model.predict_proba(X) if len(X) else [], X.index, labels, float)[in_order(set(labels))]
    return pd.concat([chances.idxmax(axis=1).rename("prediction"), chances.add_prefix("probability_")], axis=1)


def _write(table: Table, added: pd.DataFrame, file: TextIO) -> None:
    """Write the table and the added columns as CSV. A column with neither a name nor any text is left out."""
    kept = [k for k, name in enumerate(table.names) if name or table.filled[:, k].any()]
    # csv quotes a carriage return only if lines end in one, so they do, until they are written.
    writer = csv.writer(SimpleNamespace(write=lambda line: file.write(line[:-2] + "\n")))
    writer.writerow(_as_text([*(table.names[k] for k in kept), *added], file))
    for start in range(0, len(added), WRITTEN_ROWS):
        part = added.iloc[start : start + WRITTEN_ROWS]
        rows = part.index.to_numpy() - table.first
        written = [
            np.array(table.cells.column(k, rows[0], rows[-1] + 1), object)[rows - rows[0]].tolist() for k in kept
        ]
        new = [["" if pd.isna(x) else str(x) for x in column.tolist()] for _, column in part.items()]
        writer.writerows(zip(*(_as_text(texts, file) for texts in written + new), strict=True))


def _as_text(texts: list[str], file: TextIO) -> list[str]:
    """Return the cells, with an apostrophe before each that a spreadsheet would take for a formula."""
    texts = ["'" + text if text[:1] in " =@+-\t\r" and FORMULA.match(text) else text for text in texts]
    return list(map(printable, texts)) if file.isatty() else texts
