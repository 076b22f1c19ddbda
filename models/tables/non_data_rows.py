"""Rows that are not observations: comments, the header again, titles, remarks, footnotes and totals."""

import re
import warnings
from collections import Counter
from itertools import islice

import numpy as np

from minigraph.core import Array

from .cells import END
from .numbers import is_number, is_word
from .table import Table
from .totals import BLANK, MANY_PARTS, TOTAL, WEAK_LABEL, exact_sums, group_of_sums, summarises
from .words import count_of, is_comment, list_words

SUMMED_COLUMNS = 30  # so many are enough to know a total by
MANY_NAMES = 200  # that share a word such as Max or SE
SUMMARY = re.compile(  # a word for a total or a statistic
    rf"\b({TOTAL}|"
    r"mean|average|avg|median|sd|sem?|st(an)?d(ard|ev)?|var(iance)?|min(imum)?|max(imum)?|count|quartile|"
    r"mittel\w*|durchschnitt|moyenne|m[eé]dia\w*|promedio|gemiddelde?|keskiarvo|medel\w*|średnia|среднее)\b|"
    r"[合総总總小][計计]|平均|^(n|σ|∑|25%|50%|75%)$"
)
# Digits make no label, but for those of 25%, 50% and 75%. With the rest made alike, a million ids are few to search.
SAME_DIGITS = str.maketrans("34689", "11111")
FOOTNOTE = re.compile(r"[*†‡]|[(\[]?\w[)\]]\s|[^\W\d]+ ?:|(\S+\s+){3}")  # a mark, as in "Source:", or a sentence


def without_headings(table: Table) -> Table:
    """Return the table without its empty rows, and without the rows of words that stand among its observations."""
    table = table.without(np.flatnonzero(~table.filled.any(axis=1)))
    table = _left_out(table, _comments(table), "a comment")
    headers = _headers(table)
    table = _left_out(table, [*{*headers, *_titles(table, headers)}], "the column names again, or a title above them")
    table = _left_out(table, _footnotes(table), "a footnote")
    table = _left_out(table, _remarks(table), "a remark")
    return _without_uneven_rows(table)


def _without_uneven_rows(table: Table) -> Table:
    """Return the table without the rows whose cells cannot be matched to its columns, which are faults."""
    last = max(k for k, name in enumerate(table.names) if name)
    long = table.rows[np.isin(table.rows, list(table.overflow))].tolist()
    if long and table.without(long).is_numeric(last):  # then no cell can have slipped into the last column unseen
        remarked = [
            row for row in long if all(map(is_word, table.overflow[row])) and not is_word(table.cells.cell(row, last))
        ]
        if remarked:
            table.notes.append(f"Ignored the words beyond the last column in {_rows(table, remarked)}.")
        long = sorted(set(long) - set(remarked))
    if long:
        row, width = long[0], len(table.names)
        message = (
            f"Row {row + table.first} has {table.lengths[row]} cells, but the table has {count_of(width, 'column')}: "
            f"{_start(table, row)}. Put quotes around a cell that holds {table.sheet.delimiter!r}, or name the "
            "file's --delimiter."
        )
        table.faults[message] = long
    gaps = table.rows[~table.filled[table.rows, -1]].tolist() if table.sheet.delimiter == " " else []
    if gaps:
        message = (
            f"Row {gaps[0] + table.first} has too few cells, and spaces do not show which one is missing. "
            "Write NA in its place, put quotes around a name of several words, or name the file's --delimiter."
        )
        table.faults[message] = gaps
    table = table.without([*long, *gaps])
    short = table.rows[table.lengths[table.rows] <= last]
    if 0 < len(short) == len(table.rows) and "" in table.names[:last]:
        raise ValueError(
            f"Column {table.names.index('') + 1} has no name, and no row reaches {table.names[last]!r}, so the names "
            "may have slipped. Give that column a name, or delete the extra delimiter among the names."
        )
    if len(short):
        rows = count_of(len(short), "short row")
        table.notes.append(f"The last cells count as empty in {rows}, starting with row {short[0] + table.first}.")
    return table


def without_totals(table: Table) -> Table:
    """Return the table without the rows that both their label and their arithmetic show to be totals."""
    named = [k for k, name in enumerate(table.names) if name]
    numeric = list(islice(filter(table.is_numeric, named), SUMMED_COLUMNS))
    if not numeric or len(table.rows) < 3:
        return table
    values = np.array([table.numbers(k).values.reindex(table.rows + table.first) for k in numeric]).T
    has_number = ~np.isnan(values).all(axis=1)
    rows, values = table.rows[has_number], values if has_number.all() else values[has_number]
    texts = [k for k in range(len(table.names))[:SUMMED_COLUMNS] if k not in numeric and not table.is_numeric(k)]
    labels = _labels(table, rows, texts, numeric)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of empty columns and vast numbers
        verdicts = summarises(values, labels)
        totals = [k for k, is_sure in verdicts.items() if is_sure]
        others = np.delete(np.arange(len(rows)), totals)
        sums = others[exact_sums(values[others] if totals else values)].tolist()
        for k in texts[:2] if not totals else ():
            sums += group_of_sums(values, table.distinct(k)[0][rows])
    doubtful = sorted({*verdicts, *sums} - set(totals))
    if doubtful:
        _report_sums(table, rows[doubtful].tolist(), is_labelled=doubtful[0] in verdicts)
    _note_kept_totals(table, {rows[k]: label for k, label in labels.items() if k not in verdicts})
    return _left_out(table, rows[totals].tolist(), "a total or a statistic (--keep-totals would fit it)")


def _report_sums(table: Table, rows: list[int], is_labelled: bool) -> None:
    """Make a fault of the rows that may be totals, or a note if they are bare numbers."""
    first = rows[0]
    if is_labelled or any(map(is_word, table.cells.row(first))):
        message = f"Row {first + table.first} ({_start(table, first)}) adds up other rows, so it may be a total."
        table.faults[f"{message} To fit every row, add --keep-totals."] = rows
    else:
        table.notes.append(f"The numbers in {_rows(table, rows)} are the sums of other rows.")


def _note_kept_totals(table: Table, labels: dict[int, str]) -> None:
    """Add a note on those of the labelled rows that are called a total and no more."""
    words = {label for label in set(labels.values()) if re.fullmatch(f"(grand )?({TOTAL})", label.casefold())}
    rows = [row for row, label in labels.items() if label in words]
    if rows:
        table.notes.append(
            f"Kept {_rows(table, rows)} in spite of the label, having found no rows that add up to the numbers: "
            f"{_start(table, min(rows))}. To leave out a total, add --skip-rows."
        )


def _labels(table: Table, rows: Array, texts: list[int], numeric: list[int]) -> dict[int, str]:
    """Return the blanks among names and the words for a summary, by position among `rows`."""
    # Beyond the numbers of a short series, text is a remark and no name.
    names = [k for k in texts if k < numeric[-1] or len(rows) > MANY_PARTS]
    blanks = {k: np.flatnonzero(~table.filled[rows, k]).tolist() for k in names}
    found = {row: f"{BLANK} {k}" for k, some in blanks.items() if 2 * len(some) < len(rows) for row in some}
    for k in texts + [k for k in numeric if table.numbers(k).strays]:  # a word may stand in a column of years
        texts_to_search = END.join(table.distinct(k)[1]) if table.repeats(k) else table.cells.columns[k]
        if labels := _summary_spellings(set(_words(texts_to_search))):
            words = _words(table.cells.columns[k])
            found |= {j: _label(table, row, k) for j, row in enumerate(rows.tolist()) if words[row].strip() in labels}
    return found


def _summary_spellings(spellings: set[str]) -> set[str]:
    """Return the texts with a word for a summary, but for names and codes: many a Max has a surname."""
    matches = (SUMMARY.search(text.strip()) for text in spellings if len(text.strip()) < 50)
    words = {match.string: match[0] for match in matches if match}
    names = {word for word, count in Counter(words.values()).items() if count > MANY_NAMES and WEAK_LABEL.match(word)}
    return {text for text, word in words.items() if text == word or word not in names}


def _label(table: Table, row: int, k: int) -> str:
    """Return the cell without the name of the group above it: a spreadsheet writes North Average under North."""
    text = table.cells.cell(row, k)
    rest = text.removeprefix(table.cells.cell(max(row - 1, 0), k) + " ").strip()
    return rest if SUMMARY.search(rest.casefold()) else text


def _words(column: str) -> list[str]:
    return column.casefold().translate(SAME_DIGITS).split(END)


def _left_out(table: Table, rows: list[int], kind: str) -> Table:
    if rows:
        verb = "which is" if len(rows) == 1 else "each of which is"
        table.notes.append(f"Left out {_rows(table, rows)}, {verb} {kind}: {_start(table, min(rows))}.")
    table = table.without(rows)
    if not len(table.rows):
        raise ValueError(f"There are no rows of data below the column names in {table.sheet.source}.")
    return table


def _rows(table: Table, rows: list[int]) -> str:
    numbers = ", ".join(str(row + table.first) for row in sorted(rows)[:8]) + (", …" if len(rows) > 8 else "")
    return f"row {numbers}" if len(rows) == 1 else f"{len(rows):,} rows ({numbers})"


def _start(table: Table, row: int) -> str:
    texts = list(filter(None, table.cells.row(row)))
    return list_words(texts[:3]) + (", …" if len(texts) > 3 else "")


def _comments(table: Table) -> list[int]:
    """Return the rows that start with #. Among names, such as #FF0000 or #1, that may as well be data."""
    marked = [row for row in table.cells.rows_with(0, "#") if is_comment(table.cells.cell(row, 0))]
    if not marked or table.without(marked).is_numeric(0):
        return marked
    sure = [
        row
        for row in marked
        if re.match(r"#+(\s|$)", table.cells.cell(row, 0)) or table.lengths[row] < len(table.names)
    ]
    if 0 < len(others := sorted({*marked} - {*sure})) < len(table.rows) / 2:
        table.notes.append(
            f"Took the # that starts {_rows(table, others)} as part of a name. For a comment, write '# '."
        )
    return sure


def _footnotes(table: Table) -> list[int]:
    """Return the last rows, for as long as they are prose, or stand apart from the data, and lack its numbers."""
    body = table.without(table.rows[len(table.rows) // 2 + 1 :])
    numeric = list(islice(filter(body.is_numeric, range(len(table.names))), SUMMED_COLUMNS))
    tail, first_cells = [], {table.cells.cell(row, 0) for row in body.rows[:1000]}
    for row in table.rows[:0:-1].tolist() if numeric else ():
        texts = [table.cells.cell(row, k) for k in numeric]
        numbers, words = sum(map(is_number, texts)), sum(map(is_word, texts))
        if numbers > words or (numbers and table.lengths[row] == len(table.names) and table.filled[row - 1].any()):
            break
        if table.filled[row].all() and table.cells.cell(row, 0) in first_cells:
            break  # an observation of a known category, or one with typos
        tail.append(row)
    for k in reversed(range(len(tail))):  # from the first of them on
        row = tail[k]
        cells = table.cells.row(row) + table.overflow.get(row, [])
        line = " ".join(cells[:1] + [text for text in cells[1:] if is_word(text)])
        is_prose = table.filled[row].sum() <= 2 or table.sheet.delimiter == " "
        if not table.filled[row - 1].any() or (is_prose and FOOTNOTE.match(line)):
            return tail[: k + 1]
    return []


def _headers(table: Table) -> list[int]:
    """Return the rows that repeat the column names. A single name could as well be a category."""
    named = {k: name for k, name in enumerate(table.names) if name}
    if len(named) < 2 or table.given.header is False:
        return []
    k = min(named)
    rows = table.cells.rows_with(k, named[k].split()[0])
    return [row for row in rows if all(table.cells.cell(row, k).split() == name.split() for k, name in named.items())]


def _titles(table: Table, headers: list[int]) -> list[int]:
    """Return the rows above a header that have a single cell, or only words where its first row has numbers."""
    titles = []
    for header in headers:
        row, below = header - 1, table.cells.row(min(header + 1, len(table.cells) - 1))
        while row >= 0:
            texts = [text for text, under in zip(table.cells.row(row), below, strict=True) if is_number(under)]
            if table.filled[row].sum() > 1 and (any(map(is_number, texts)) or not any(map(is_word, texts))):
                break
            if table.filled[row].any():
                titles.append(row)
            row -= 1
    return titles


def _remarks(table: Table) -> list[int]:
    """Return the rows with words alone in them, in a column of numbers or on a line with no delimiter."""
    lone = table.rows[table.filled.sum(axis=1)[table.rows] == 1]
    if 2 * len(lone) > len(table.rows):
        return []
    is_numeric = table.without(lone).is_numeric
    return [
        row
        for row, k in zip(lone.tolist(), table.filled[lone].argmax(axis=1).tolist(), strict=True)
        if is_word(text := table.cells.cell(row, k)) and not re.match(r"[-+]?\d", text)  # 6O is a typo
        if is_numeric(k) or table.lengths[row] == 1 < len(table.names) - 1
    ]
