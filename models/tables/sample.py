"""From a table to what an estimator takes: which columns, of which kind, and which rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from .categories import Spellings, category_cells, check_codes, is_identifier, read_categories
from .non_data_rows import without_headings
from .numbers import TIME
from .table import JUDGED_CELLS, Table
from .total_rows import without_totals
from .words import count_of, gaps, list_words, quote

ID_NAME = re.compile(r"(?i:(.*[\W_])?id|id[\W_].*)|.*[a-z]I[dD]")
DATE_NAME = re.compile(r"(?i:(.*[\W_])?(date|datum|fecha)([\W_].*)?)|.*[a-z]Date")
SERIAL_DATES = 10_000, 60_000  # a spreadsheet's days since 1900, which show once a date has lost its format
COUNTER_NAME = re.compile(
    r"(?i)(.*[\W_])?(n[or°]|num(ber)?|#|№)\.?|row(s|id|names?|n[or]|num(ber)?)?|s[lr]?no|seq|idx|index|line|serial|"
    r"unnamed: \d+|\.\.\.1|level_0|obs(ervation)?|case|record|sample|subject|patient|participant|respondent|student"
)


@dataclass(frozen=True)
class ColumnChoice:
    """The user's choice of columns. Each of the lists holds names as typed, with commas between them."""

    target: str
    features: Sequence[str]
    categorical: Sequence[str]
    ignored: Sequence[str]
    model: str | None
    spellings: Spellings
    keep_totals: bool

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


def draw_sample(table: Table, choice: ColumnChoice) -> Sample:
    """Return the complete rows of the chosen columns."""
    _positions(table, [*choice.features, *choice.categorical, *choice.ignored])  # a wrong name comes before any row
    try:
        return _draw_sample(table, choice)
    except ValueError:
        table.refuse_faults()  # which may well be the cause
        raise


def _draw_sample(table: Table, choice: ColumnChoice) -> Sample:
    target = table.find(choice.target)
    table = without_headings(table)
    if not choice.keep_totals:
        table = without_totals(table)
    categorical = _positions(table, choice.categorical)
    y = _target(table, target, choice, target in categorical)
    features, rows = _features(table, target, choice, categorical), table.rows + table.first
    table.refuse_faults()
    columns = pd.concat([column.reindex(rows) for column in [*features, y]], axis=1)
    complete = _complete_rows(columns, table.notes)
    for name in complete.select_dtypes(exclude="number"):
        complete[name] = read_categories(complete[name], choice.spellings, table.notes)
    X, y = complete.iloc[:, :-1], complete.iloc[:, -1]
    if (y == y.iloc[0]).all():
        raise ValueError(f"The target {y.name!r} is {quote(str(y.iloc[0]))} in every row used. It has to vary.")
    X = _without_lone_categories(X, table.notes)
    return Sample(X, y, len(columns) - len(complete), [*table.notes, _model_note(y, choice)])


def _positions(table: Table, lists: Sequence[str]) -> list[int]:
    """Return the columns named, each once. A name that holds a comma may be given as an option of its own."""
    names = (name for text in lists for name in ([text] if text in table.names else text.split(",")))
    return list(dict.fromkeys(table.find(name) for name in names if name.strip()))


def _target(table: Table, position: int, choice: ColumnChoice, is_categorical: bool) -> pd.Series:
    """Return the target: floats for a linear model, and text for a logistic one."""
    name = table.names[position]
    if is_categorical and choice.model == "linear":
        raise ValueError(f"A linear model needs numbers as its target, but --categorical names {name!r}.")
    if is_categorical:
        return _categories(table, position)
    if choice.model == "linear" or table.is_numeric(position):
        values = _numbers(table, position)
        if choice.model == "linear" or (choice.model is None and values.nunique() != 2):
            return values
        cells = _spelled_alike(_categories(table, position), values)
    else:
        cells = _categories(table, position)
    if is_identifier(cells):
        raise ValueError(
            f"The target {name!r} has {_variety(cells)}, too many to be classes. "
            f"If they are, add --categorical {name!r}."
        )
    return cells


def _spelled_alike(cells: pd.Series, values: pd.Series) -> pd.Series:
    """Return the classes with one spelling for each number, if some bear a mark, as 0* does."""
    spellings = cells.unique()
    has_marks = len(spellings) > values.nunique() and re.search(r"[^-\d.]", "".join(spellings))
    return cells.groupby(values).transform(lambda same: min(same, key=len)).dropna() if has_marks else cells


def _features(table: Table, target: int, choice: ColumnChoice, categorical: list[int]) -> list[pd.Series]:
    named, ignored = _positions(table, choice.features), _positions(table, choice.ignored)
    if target in named:
        raise ValueError(f"{table.names[target]!r} is the target, so it cannot also be a feature.")
    if choice.features and not named:
        raise ValueError("--features names no column.")
    positions = [k for k in named or range(len(table.names)) if k != target and k not in ignored]
    if unused := [table.names[k] for k in categorical if k not in [*positions, target]]:
        raise ValueError(f"--categorical names {list_words(unused)}, which is not among the features.")
    columns = []
    for k in positions:
        if not table.names[k]:
            if table.filled[table.rows, k].any():
                table.notes.append(f"Left out column {k + 1}, which has no name.")
        elif table.find(table.names[k]) in categorical:  # finding it also refuses a repeated name
            columns.append(_categories(table, k))
        elif (column := _feature(table, k, is_named=bool(named))) is not None:
            columns.append(column)
    return columns


def _feature(table: Table, position: int, is_named: bool) -> pd.Series | None:
    """Return floats, text, or None for a column that is better left out."""
    name = table.names[position]
    if table.is_numeric(position):
        if is_named or not (reason := _why_no_measure(table, position)):
            values = _numbers(table, position)
            if not is_named and values.iloc[0] in (0, 1) and values.diff().iloc[1:].eq(1).all():
                table.notes.append(f"Used {name!r}, which counts the rows. To leave it out, add --ignore {name!r}.")
            return values
    elif (cells := _cells_to_judge(table, position)).empty and not is_named:
        reason = "is empty."
    elif not is_named and all(map(TIME.fullmatch, cells.iloc[:1000])):
        reason = f"holds times or dates. To use it, add --categorical {name!r}."
    elif not is_identifier(cells):
        check_codes(table, position)
        return cells
    else:
        variety = _variety(cells) + (f" of {len(table.rows):,}" if len(cells) < len(table.rows) else "")
        reason = f"looks like an identifier: it has {variety}. To use it, add --categorical {name!r}."
        if is_named:
            raise ValueError(f"{name!r} {reason}")
    table.notes.append(f"Left out {name!r}, which {reason}")
    return None


def _cells_to_judge(table: Table, position: int) -> pd.Series:
    """Return the column's categories, or only some of its cells if those show it to be an identifier."""
    some = pd.Series(table.some(position, JUDGED_CELLS))
    return some if not table.repeats(position) and is_identifier(some) else category_cells(table, position)


def _categories(table: Table, position: int) -> pd.Series:
    check_codes(table, position)
    return category_cells(table, position)


def _numbers(table: Table, position: int) -> pd.Series:
    may_be_categories = table.numbers(position).problem and not is_identifier(table.text(position))
    advice = f" If these are categories, add --categorical {table.names[position]!r}." if may_be_categories else ""
    return table.checked_numbers(position, advice)


def _why_no_measure(table: Table, position: int) -> str | None:
    """Return why a column of numbers is better left out.

    Its values alone are no proof: x = 1, 2, 3, … is a fine feature.
    """
    name = table.names[position]
    if not any(pattern.fullmatch(name) for pattern in (ID_NAME, COUNTER_NAME, DATE_NAME)):
        return None
    values = table.numbers(position).values.dropna()
    is_whole = bool((values % 1 == 0).all() and values.min() >= 0)
    is_id = ID_NAME.fullmatch(name) and is_identifier(values.astype(str))
    if is_whole and (is_id or (COUNTER_NAME.fullmatch(name) and values.diff().min() > 0)):
        return "identifies the rows. To use it, name it in --features."
    if DATE_NAME.fullmatch(name) and values.between(*SERIAL_DATES).all():
        return "holds dates. To use them as counts of days, name it in --features."
    return None


def _variety(cells: pd.Series) -> str:
    return f"{cells.nunique():,} different values in {count_of(len(cells), 'row')}"


def _complete_rows(columns: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    is_missing = columns.isna()
    complete, where = columns[~is_missing.any(axis=1)], gaps(is_missing)
    if complete.empty:
        raise ValueError(f"Every row has a missing cell ({where}). Leave a column out with --features or --ignore.")
    if dropped := len(columns) - len(complete):
        notes.append(f"Dropped {dropped:,} of {len(columns):,} rows for missing cells: {where}.")
    return complete.copy()


def _without_lone_categories(X: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    for name, column in X.select_dtypes("category").items():
        first, *others = column.cat.categories
        if others:
            notes.append(f"{name!r} has {len(others) + 1:,} categories, with {quote(first)} as the reference.")
        else:
            notes.append(f"Left out {name!r}, which is {quote(first)} in every row used.")
            X = X.drop(columns=name)
    if X.columns.empty:
        raise ValueError(" ".join(["No column is left to use as a feature.", *notes]))
    return X


def _model_note(y: pd.Series, choice: ColumnChoice) -> str:
    if y.dtype != "category":
        reason = "as asked" if choice.model else f"as {y.name!r} holds numbers"
        count = y.nunique()
        advice = f" To treat its {count} values as classes, add --model logistic."
        may_be_classes = not choice.model and count <= min(10, len(y) / 5)
        return f"Chose linear regression, {reason}.{advice if may_be_classes else ''}"
    classes = list(y.cat.categories)
    reason = "as asked" if choice.model else f"as {y.name!r} has {len(classes)} classes"
    if len(classes) == 2:
        return f"Chose logistic regression, {reason}. {quote(classes[1])} counts as 1, and {quote(classes[0])} as 0."
    return f"Chose logistic regression, {reason}. It compares {list_words(classes[1:])} with {quote(classes[0])}."
