"""Python names for the user's names, which may be any text."""

import itertools
import keyword
import re
import unicodedata

from .helpers import HELPERS

MAX_LENGTH = 60
RESERVED = {"np", "scipy", "value_and_grad", "__debug__", *HELPERS}
RESERVED |= {"map", "int", "float", "bool", "len", "range", "reversed", "ValueError"}
RESERVED |= {"nudge", "functools", "all", "any", "FloatingPointError"}


class Identifiers:
    """Hands out each identifier once."""

    def __init__(self) -> None:
        self.taken = set(RESERVED)
        self.counts: dict[str, itertools.count[int]] = {}
        self.counters: list[str] = []

    def counter(self, depth: int) -> str:
        """Return the variable of the loops that lie within so many others."""
        while len(self.counters) <= depth:
            self.counters.append(self.like(next((name for name in "tsij" if name not in self.taken), "t")))
        return self.counters[depth]

    def like(self, name: str) -> str:
        stem = identifier(name)
        if stem in RESERVED or keyword.iskeyword(stem):
            stem += "_"
        if stem in self.taken:
            return self.next_numbered(stem + "_", start=2)
        self.taken.add(stem)
        return stem

    def next_numbered(self, stem: str, start: int = 1) -> str:
        numbers = self.counts.setdefault(stem, itertools.count(start))
        name = next(name for k in numbers if (name := f"{stem}{k}") not in self.taken)
        self.taken.add(name)
        return name


def identifier(name: str) -> str:
    """Return the name as Python reads it, for which ϕ is φ. `h_{t-1}` becomes h_t_1."""
    name = unicodedata.normalize("NFKC", name)
    if name.isidentifier():
        return name
    kept = "".join(c if f"_{c}".isidentifier() else "_" for c in name[:MAX_LENGTH].replace("'", "_prime"))
    stem = re.sub("_+", "_", kept).strip("_")
    return unicodedata.normalize("NFKC", stem if stem.isidentifier() else f"x{stem}")
