"""Users' words: when two spellings are the same, and how messages show them."""

import difflib
import re
import unicodedata
from collections.abc import Iterable
from itertools import groupby

import pandas as pd

LISTED = 12


def single_spaced(text: str) -> str:
    """Return the text with single spaces, and without invisible marks."""
    return " ".join(re.sub("[\u200b\ufeff]", "", unicodedata.normalize("NFC", text)).split())


def fold_case(text: str) -> str:
    """Return what Yes, yes and YES. have in common."""
    return unicodedata.normalize("NFKC", single_spaced(text)).casefold().removesuffix(".")


def letters(name: str) -> str:
    """Return what Net Income, net_income and (net-income) have in common."""
    return re.sub(r"^#|[\s_()\[\]]|[.-](?!\d)", "", fold_case(name)) or fold_case(name)


def is_comment(text: str) -> bool:
    """Return whether a line, or its first cell, starts as a comment does. A spreadsheet's #N/A and #DIV/0! do not."""
    return text.startswith("#") and not re.match(r"#(N/A|[A-Z/0]+[!?])", text)


def comment_words(row: list[str]) -> list[str]:
    """Return the cells, or the words of a comment: a header such as `# x y` may stand above any delimiter."""
    return row[0].split() if len(row) == 1 and is_comment(row[0]) else row


def as_spans(numbers: Iterable[int]) -> str:
    """Return the numbers as --skip-rows takes them: 2,40-42."""
    runs = (list(run) for _, run in groupby(enumerate(sorted(set(numbers))), lambda pair: pair[1] - pair[0]))
    return ",".join(f"{run[0][1]}-{run[-1][1]}" if len(run) > 1 else f"{run[0][1]}" for run in runs)


def suggestion(word: str, known: Iterable[str]) -> str:
    by_fold = {fold_case(name): name for name in known}
    close = difflib.get_close_matches(fold_case(word), by_fold, n=1)
    return f" Did you mean {by_fold[close[0]]!r}?" if close else ""


def quote(text: str) -> str:
    """Return the text quoted, cut short, and with control characters spelled out."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def list_words(words: Iterable[str]) -> str:
    words = list(words)
    return ", ".join(map(quote, words[:LISTED])) + (f" and {len(words) - LISTED:,} more" if len(words) > LISTED else "")


def count_of(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def gaps(is_missing: pd.DataFrame) -> str:
    """Return how many cells are missing in which column, the worst first."""
    counts = is_missing.sum().sort_values(ascending=False, kind="stable")
    return ", ".join(f"{count:,} in {name!r}" for name, count in counts[counts > 0].iloc[:LISTED].items())
