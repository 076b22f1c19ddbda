"""Rows that are not observations: comments, the header again, titles, remarks and footnotes."""

import re
from itertools import islice

import numpy as np

from .numbers import is_number, is_word
from .table import Table
from .words import count_of, is_comment, list_words

JUDGED_COLUMNS = 30  # so many are enough to know a row by
FOOTNOTE = re.compile(r"[*†‡]|[(\[]?\w[)\]]\s|[^\W\d]+ ?:|(\S+\s+){3}")  # a mark, as in "Source:", or a sentence


def without_headings(table: Table) -> Table:
    """Return the table without its empty rows, and without the rows of words that stand among its observations."""
    table = table.without(np.flatnonzero(~table.filled.any(axis=1)))
    table = leave_out(table, _comments(table), "a comment")
    headers = _headers(table)
    table = leave_out(table, [*{*headers, *_titles(table, headers)}], "the column names again, or a title above them")
    table = leave_out(table, _footnotes(table), "a footnote")
    table = leave_out(table, _remarks(table), "a remark")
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
            table.notes.append(f"Ignored the words beyond the last column in {name_rows(table, remarked)}.")
        long = sorted(set(long) - set(remarked))
    if long:
        row, width = long[0], len(table.names)
        message = (
            f"Row {row + table.first} has {table.lengths[row]} cells, but the table has {count_of(width, 'column')}: "
            f"{first_cells(table, row)}. Put quotes around a cell that holds {table.sheet.delimiter!r}, or name the "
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


def leave_out(table: Table, rows: list[int], kind: str) -> Table:
    """Return the table without these rows, and with a note that says what they are."""
    if rows:
        verb = "which is" if len(rows) == 1 else "each of which is"
        table.notes.append(f"Left out {name_rows(table, rows)}, {verb} {kind}: {first_cells(table, min(rows))}.")
    table = table.without(rows)
    if not len(table.rows):
        raise ValueError(f"There are no rows of data below the column names in {table.sheet.source}.")
    return table


def name_rows(table: Table, rows: list[int]) -> str:
    numbers = ", ".join(str(row + table.first) for row in sorted(rows)[:8]) + (", …" if len(rows) > 8 else "")
    return f"row {numbers}" if len(rows) == 1 else f"{len(rows):,} rows ({numbers})"


def first_cells(table: Table, row: int) -> str:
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
            f"Took the # that starts {name_rows(table, others)} as part of a name. For a comment, write '# '."
        )
    return sure


def _footnotes(table: Table) -> list[int]:
    """Return the last rows, for as long as they are prose, or stand apart from the data, and lack its numbers."""
    body = table.without(table.rows[len(table.rows) // 2 + 1 :])
    numeric = list(islice(filter(body.is_numeric, range(len(table.names))), JUDGED_COLUMNS))
    tail, known_names = [], {table.cells.cell(row, 0) for row in body.rows[:1000]}
    for row in table.rows[:0:-1].tolist() if numeric else ():
        texts = [table.cells.cell(row, k) for k in numeric]
        numbers, words = sum(map(is_number, texts)), sum(map(is_word, texts))
        if numbers > words or (numbers and table.lengths[row] == len(table.names) and table.filled[row - 1].any()):
            break
        if table.filled[row].all() and table.cells.cell(row, 0) in known_names:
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
