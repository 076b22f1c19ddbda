"""Which of a sheet's first rows holds the names of the columns."""

import re
from collections.abc import Collection, Sequence

from .cells import Row
from .numbers import is_missing, is_number, is_numeric, is_word
from .words import comment_words, is_comment, letters


def find_header(top: Sequence[Row], wanted: Collection[str]) -> tuple[int, int]:
    """Return the position of the first row with the most of the wanted names, and how many of them it has."""
    keys = set(map(letters, wanted)) - {""}
    filled = [[text for text in comment_words(row) if text.strip()] for row in top]
    hits = [len(keys.intersection(map(letters, row))) for row in filled]
    most = max(hits)
    first, *later = (k for k, row in enumerate(filled) if row and hits[k] == most)
    if most and is_comment(top[first][0]):  # a comment may mention the names, and the shortest may be the header
        shortest = min([first, *later][::-1], key=lambda k: len(filled[k]))
        return next((k for k in later if not is_comment(top[k][0])), shortest), most
    # A title may hold a name too, and so may a row of data. The first has few cells, and the second has numbers.
    for k in later:
        if len(filled[k]) >= 2 * len(filled[first]) and (len(filled[first]) == 1 or not any(map(is_number, filled[k]))):
            return k, most
    return first, most


def looks_like_data(names: Row, below: Sequence[Row]) -> bool:
    """Return whether nothing sets the supposed names apart from the cells under them."""
    below = [row for row in ([text.strip() for text in row] for row in below) if row != names]
    alike, recurring = [], []
    for k, name in enumerate(names):
        cells = [row[k] for row in below if k < len(row) and row[k]]
        if not name or is_missing(name):
            continue
        if is_numeric(cells) == is_word(name):  # a word above numbers, or a number above words
            return False
        if is_word(name):
            recurring.append(name in cells)
        else:
            alike.append(not _is_year(name) or any(map(_is_year, cells)))
    return any(alike) if alike else 2 * sum(recurring) > len(recurring)


def _is_year(text: str) -> bool:
    return bool(re.fullmatch(r"(1[89]|20)\d\d", text))
