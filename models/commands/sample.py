"""From a table to what an estimator takes: which columns, of which kind, and which rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from .categories import is_identifier, read_categories
from .margins import without_margins
from .numbers import is_numeric
from .table import Table, counts_rows
from .words import counted, gaps, listed, quoted

ID_NAME = re.compile(r"(?i:(.*[\W_])?id|id[\W_].*)|.*[a-z]I[dD]")
DATE_NAME = re.compile(r"(?i:(.*[\W_])?(date|datum|fecha)([\W_].*)?)|.*[a-z]Date")
SERIAL_DATE = "[1-5][0-9]{4}([.,][0-9]+)?"
COUNTER_NAME = re.compile(
    r"(?i)(.*[\W_])?(n[or°]|num(ber)?|#|№)\.?|row(s|id|names?|n[or]|num(ber)?)?|s[lr]?no|seq|idx|index|line|serial|"
    r"unnamed: \d+|\.\.\.1|level_0|obs(ervation)?|case|record|sample|subject|patient|participant|respondent|student"
)


@dataclass(frozen=True)
class Choice:
    """The user's choice of columns. Each of the lists holds names as typed, with commas between them."""

    target: str
    features: Sequence[str]
    categorical: Sequence[str]
    ignored: Sequence[str]
    model: str | None
    match_case: bool

    @property
    def names(self) -> list[str]:
        return [self.target, *",".join([*self.features, *self.categorical]).split(",")]


@dataclass(frozen=True)
class Sample:
    """The complete rows. The target is categorical if the model is logistic."""

    X: pd.DataFrame
    y: pd.Series
    rows_dropped: int
    notes: list[str]

    @property
    def model(self) -> str:
        return "logistic" if self.y.dtype == "category" else "linear"


def draw_sample(table: Table, choice: Choice) -> Sample:
    table = without_margins(table)
    target = table.find(choice.target)
    categorical = _positions(table, choice.categorical)
    y = _target(table, target, choice, target in categorical)
    columns = pd.concat([*_features(table, target, choice, categorical), y], axis=1)
    complete = _complete_rows(columns, table.notes)
    for name in complete.select_dtypes(exclude="number"):
        complete[name] = read_categories(complete[name], choice.match_case, table.notes)
    X, y = complete.iloc[:, :-1], complete.iloc[:, -1]
    if y.nunique() == 1:
        raise ValueError(f"The target {y.name!r} is {quoted(str(y.iloc[0]))} in every row used. It has to vary.")
    X = _without_lone_categories(X, table.notes)
    return Sample(X, y, len(columns) - len(complete), [*table.notes, _model_note(y, choice)])


def _positions(table: Table, lists: Sequence[str]) -> list[int]:
    """The columns named, each once. A name that holds a comma may be given as an option of its own."""
    names = (name for text in lists for name in ([text] if text in table.names else text.split(",")))
    return list(dict.fromkeys(table.find(name) for name in names if name.strip()))


def _target(table: Table, position: int, choice: Choice, is_categorical: bool) -> pd.Series:
    """Floats for a linear model, and text for a logistic one."""
    cells = table.text(position)
    if is_categorical and choice.model == "linear":
        raise ValueError(f"A linear model needs numbers as its target, but --categorical names {cells.name!r}.")
    if is_categorical:
        return cells
    if choice.model == "linear" or is_numeric(cells):
        values = _numbers(table, cells)
        if choice.model == "linear" or (choice.model is None and values.nunique() != 2):
            return values
    if is_identifier(cells):
        raise ValueError(
            f"The target {cells.name!r} has {_variety(cells)}, too many to be classes. "
            f"If they are, add --categorical {cells.name!r}."
        )
    return cells


def _features(table: Table, target: int, choice: Choice, categorical: list[int]) -> list[pd.Series]:
    named, ignored = _positions(table, choice.features), _positions(table, choice.ignored)
    if target in named:
        raise ValueError(f"{table.names[target]!r} is the target, so it cannot also be a feature.")
    if choice.features and not named:
        raise ValueError("--features names no column.")
    positions = [k for k in named or range(len(table.names)) if k != target and k not in ignored]
    if unused := [table.names[k] for k in categorical if k not in [*positions, target]]:
        raise ValueError(f"--categorical names {listed(unused)}, which is not among the features.")
    columns = []
    for k in positions:
        cells = table.text(k)
        if not cells.name:
            table.notes.append(f"Left out column {k + 1}, which has no name.")
        elif table.find(table.names[k]) in categorical:  # finding it also refuses a repeated name
            columns.append(cells)
        elif (column := _feature(table, cells, is_named=bool(named))) is not None:
            columns.append(column)
    return columns


def _feature(table: Table, cells: pd.Series, is_named: bool) -> pd.Series | None:
    """Floats, text, or None for a column that is better left out."""
    name = str(cells.name)
    if not is_named and not cells.count():
        reason = "is empty."
    elif not is_named and _is_serial_number(cells):
        reason = "identifies the rows. To use it, name it in --features."
    elif not is_named and _is_serial_date(cells):
        reason = "holds dates. To use them as counts of days, name it in --features."
    elif is_numeric(cells):
        if not is_named and counts_rows(cells):
            table.notes.append(f"Used {name!r}, which counts the rows. To leave it out, add --ignore {name!r}.")
        return _numbers(table, cells)
    elif not is_identifier(cells):
        return cells
    else:
        reason = f"looks like an identifier: it has {_variety(cells)}. To use it, add --categorical {name!r}."
        if is_named:
            raise ValueError(f"{name!r} {reason}")
    table.notes.append(f"Left out {name!r}, which {reason}")
    return None


def _numbers(table: Table, cells: pd.Series) -> pd.Series:
    try:
        return table.numbers(cells)
    except ValueError as error:
        advice = "" if is_identifier(cells) else f" If these are categories, add --categorical {cells.name!r}."
        raise ValueError(f"{error}{advice}") from None


def _is_serial_date(cells: pd.Series) -> bool:
    """A spreadsheet counts days from 1900, and shows the count once a date has lost its format."""
    return bool(DATE_NAME.fullmatch(str(cells.name)) and cells.dropna().str.fullmatch(SERIAL_DATE).all())


def _is_serial_number(cells: pd.Series) -> bool:
    """The values alone are no proof: x = 1, 2, 3, … is a fine feature."""
    name, values = str(cells.name), cells.dropna()
    if ID_NAME.fullmatch(name):
        return is_identifier(values) and bool(values.str.fullmatch("[0-9,. ]+(E[+][0-9]+)?").all())
    if not COUNTER_NAME.fullmatch(name) or not values.str.fullmatch("[0-9]{1,15}").all():
        return False
    return bool(values.is_unique and values.astype(float).is_monotonic_increasing)


def _variety(cells: pd.Series) -> str:
    return f"{cells.nunique():,} different values in {counted(cells.count(), 'row')}"


def _complete_rows(columns: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    complete, where = columns.dropna(), gaps(columns)
    if complete.empty:
        raise ValueError(f"Every row has a missing cell ({where}). Leave a column out with --features or --ignore.")
    if dropped := len(columns) - len(complete):
        notes.append(f"Dropped {dropped:,} of {len(columns):,} rows for missing cells: {where}.")
    return complete.copy()


def _without_lone_categories(X: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    for name, column in X.select_dtypes("category").items():
        first, *others = column.cat.categories
        if others:
            notes.append(f"{name!r} has {len(others) + 1:,} categories, with {quoted(first)} as the reference.")
        else:
            notes.append(f"Left out {name!r}, which is {quoted(first)} in every row used.")
            X = X.drop(columns=name)
    if X.columns.empty:
        raise ValueError(" ".join(["No column is left to use as a feature.", *notes]))
    return X


def _model_note(y: pd.Series, choice: Choice) -> str:
    if y.dtype != "category":
        reason = "as asked" if choice.model else f"as {y.name!r} holds numbers"
        advice = f" To treat its {y.nunique()} values as classes, add --model logistic."
        return f"Chose linear regression, {reason}.{advice * (not choice.model and y.nunique() <= min(10, len(y) / 5))}"
    classes = list(y.cat.categories)
    reason = "as asked" if choice.model else f"as {y.name!r} has {len(classes)} classes"
    if len(classes) == 2:
        return f"Chose logistic regression, {reason}. {quoted(classes[1])} counts as 1, and {quoted(classes[0])} as 0."
    return f"Chose logistic regression, {reason}. It compares {listed(classes[1:])} with {quoted(classes[0])}."
