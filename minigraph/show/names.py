"""A name of its own for each box."""

import itertools
import re
from collections.abc import Iterable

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

    def __init__(self, reserved: Iterable[str]) -> None:
        self.reserved = set(map(self._look, reserved))
        self.given: set[str] = set()

    def own(self, name: str) -> str:
        """The user's name, numbered if it has been used before."""
        if self._look(name) in self.given:
            return self.fresh(f"{name[: MAX_CHARACTERS // 2]}#{k}" for k in itertools.count(2))
        self.given.add(self._look(name))
        return name

    def invented(self, letter: str, *rather: str) -> str:
        return self.fresh(itertools.chain(rather, (f"{letter}{k}" for k in itertools.count(1))))

    def fresh(self, candidates: Iterable[str]) -> str:
        name = next(x for x in candidates if (look := self._look(x)) not in self.reserved and look not in self.given)
        self.given.add(self._look(name))
        return name

    @staticmethod
    def _look(name: str) -> str:
        return with_subscript(printable(name))
