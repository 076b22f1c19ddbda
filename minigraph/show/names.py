"""A name of its own for each box."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable

from ..core.node import Node

LOWERED = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
INDEXED = re.compile(r"([^\W\d_]+)([0-9]+)")
MAX_CHARACTERS = 60


def printable(name: str) -> str:
    """The name with control characters spelled out, so that no format or terminal acts on them."""
    text = "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in name)
    return text if len(text) <= MAX_CHARACTERS else text[: MAX_CHARACTERS - 1] + "…"


def with_subscript(name: str) -> str:
    """w1 as w₁."""
    match = INDEXED.fullmatch(name)
    return match[1] + match[2].translate(LOWERED) if match else name


class Names:
    """Hands out names that no reader could confuse with each other or with the user's."""

    def __init__(self, nodes: Iterable[Node]) -> None:
        named = {node: node.name for node in nodes if node.name}
        self.taken = set(map(_look, named.values()))
        self.own: dict[Node, str] = {}  # the user's names, numbered from their second use on
        uses: Counter[str] = Counter()
        for node, name in named.items():
            uses[look := _look(name)] += 1
            numbered = (f"{printable(name)[: MAX_CHARACTERS - 10]}#{k}" for k in itertools.count(uses[look]))
            self.own[node] = name if uses[look] == 1 else self._first_free(numbered)

    def invented(self, letter: str, *rather: str) -> str:
        return self._first_free(itertools.chain(rather, (f"{letter}{k}" for k in itertools.count(1))))

    def _first_free(self, candidates: Iterable[str]) -> str:
        name = next(name for name in candidates if _look(name) not in self.taken)
        self.taken.add(_look(name))
        return name


def _look(name: str) -> str:
    return with_subscript(printable(name))
