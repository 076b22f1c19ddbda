"""Arithmetic on single numbers, recorded once for each distinct computation, in the few instructions of a kernel."""

import functools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...ops import BOOL, FLOAT32, FLOAT64

COMPARISONS = ("less", "less_equal", "equal", "not_equal")
CHAIN = 5  # products added in turn. Several short chains overlap in the processor, and round less than a long one
MOST_FACTORS = 16


class Term(NamedTuple):
    op: str  # an op's name, or load, constant, cast or fma
    dtype: np.dtype[Any]
    inputs: tuple[int, ...] = ()
    detail: Any = None  # the input and index of a load, or the value of a constant


class Terms:
    def __init__(self) -> None:
        self.recorded: list[Term] = []
        self.number: dict[Term, int] = {}
        self.dots: dict[int, list[tuple[int, int]]] = {}  # the pairs whose products a term adds up
        self.factored: dict[int, tuple[int, ...]] = {}

    def __len__(self) -> int:
        return len(self.recorded)

    def _record(self, term: Term) -> int:
        if self.number.setdefault(term, len(self)) == len(self):
            self.recorded.append(term)
        return self.number[term]

    def load(self, source: int, index: tuple[int, ...], dtype: np.dtype[Any]) -> int:
        return self._record(Term("load", dtype, (), (source, index)))

    def constant(self, value: Any, dtype: np.dtype[Any]) -> int:
        return self._record(Term("constant", dtype, (), float(value)))

    def cast(self, x: int, dtype: np.dtype[Any]) -> int:
        term = self.recorded[x]
        if term.op == "constant":
            return self.constant(term.detail, dtype)
        return x if term.dtype == dtype else self._record(Term("cast", dtype, (x,)))

    def _is(self, x: int, value: float) -> bool:
        return self.recorded[x].op == "constant" and self.recorded[x].detail == value

    def apply(self, op: str, *inputs: int) -> int:
        """The term for an elementwise op, by the op's name."""
        f, x, y = self.apply, inputs[0], inputs[-1]
        number = functools.partial(self.constant, dtype=self.recorded[x].dtype)
        match op:
            case "float32" | "float64":
                return self.cast(x, np.dtype(op))
            case "add" | "sub" if self._is(y, 0):
                return x
            case "add" if self._is(x, 0):
                return y
            case "neg" if self._is(x, 0):
                return x
            case "mul" | "times":
                simple = self.simple_product(x, y)
                if simple is not None:
                    return simple
                op, inputs = "mul", tuple(sorted(inputs))
            case "where" if self.recorded[x].op == "constant" or inputs[1] == y:
                return y if self._is(x, 0) else inputs[1]
            case "greater" | "greater_equal":
                return f(op.replace("greater", "less"), y, x)
            case "maximum" | "minimum":
                x, y = (y, x) if self._is_number(x) else (x, y)
                wins = f("less", x, y) if op == "maximum" else f("less", y, x)
                return f("where", wins if self._is_number(y) else f("logical_or", wins, f("isnan", y)), y, x)
            case "isnan":
                return f("not_equal", x, x)
            case "isfinite":
                return f("less", f("abs", x), number(math.inf))
            case "keep":
                return f("where", y, x, number(0))
            case "sign":
                return f(
                    "where", f("less", number(0), x), number(1), f("where", f("less", x, number(0)), number(-1), x)
                )
            case "step":
                tie = f("where", f("equal", x, y), number(0.5), number(math.nan))
                return f("where", f("less", y, x), number(1), f("where", f("less", x, y), number(0), tie))
        return self._record(Term(op, BOOL if op in COMPARISONS else self.recorded[y].dtype, inputs))

    def _is_number(self, x: int) -> bool:
        """Whether `x` can never be NaN."""
        term = self.recorded[x]
        if term.op == "cast":
            return self.recorded[term.inputs[0]].dtype.kind != "f"
        return term.op == "constant" and not math.isnan(term.detail)

    def simple_product(self, a: int, b: int) -> int | None:
        """The product, if a factor is 0 or 1. As in the core, a term times a constant zero is unused."""
        for x, factor in ((a, b), (b, a)):
            if self._is(factor, 0) or self._is(factor, 1):
                return x if self._is(factor, 1) else factor
        return None

    def dot(self, left: Sequence[int], right: Sequence[int]) -> int:
        pairs = [pair for pair in zip(left, right, strict=True) if not any(self._is(x, 0) for x in pair)]
        chains = []
        for start in range(0, len(pairs), CHAIN):
            total = self.apply("mul", *pairs[start])
            for pair in pairs[start + 1 : start + CHAIN]:
                total = self._record(Term("fma", self.recorded[total].dtype, (*pair, total)))
            chains.append(total)
        total = self.reduce("sum", chains or [self.constant(0, self.recorded[left[0]].dtype)])
        if len(pairs) > 1:
            self.dots[total] = pairs
        return total

    def reduce(self, name: str, entries: Sequence[int]) -> int:
        if name == "norm":
            return self._norm(entries)
        if len(entries) == 1:
            return entries[0]
        halves = (self.reduce(name, part) for part in (entries[: len(entries) // 2], entries[len(entries) // 2 :]))
        return self.apply({"sum": "add", "max": "maximum", "min": "minimum"}[name], *halves)

    def _norm(self, entries: Sequence[int]) -> int:
        """Scaling by a power of two is exact, and keeps the squares from overflowing or vanishing."""
        f, dtype = self.apply, self.recorded[entries[0]].dtype
        edge, shift = {FLOAT64: (400, 600), FLOAT32: (40, 90)}[dtype]
        tiny, huge, down, one, up = (self.constant(2.0**k, dtype) for k in (-edge, edge, -shift, 0, shift))
        largest = self.reduce("max", [f("abs", x) for x in entries])
        scale = f("where", f("less", huge, largest), down, f("where", f("less", largest, tiny), up, one))
        scaled = [f("mul", x, scale) for x in entries]
        return f("div", f("sqrt", self.dot(scaled, scaled)), scale)

    def factors(self, x: int) -> tuple[int, ...]:
        """The terms whose product is `x`, however it was bracketed."""
        for k in range(len(self.factored), x + 1):
            op, _, inputs, _ = self.recorded[k]
            found = sum((self.factored[i] for i in inputs), ()) if op in ("mul", "neg") else (k,)
            self.factored[k] = (k,) if len(found) > MOST_FACTORS else (*found, -1) if op == "neg" else found
        return self.factored[x]


def needed_by(terms: Mapping[int, Term] | Sequence[Term], roots: Iterable[int]) -> dict[int, Term]:
    """Depth first, so that each term comes just before its first use and few wait in registers."""
    ordered: dict[int, Term] = {}
    pending = list(roots)[::-1]
    while pending:
        term = terms[pending[-1]]
        if missing := [k for k in term.inputs if k not in ordered]:
            pending += missing
        else:
            ordered[pending.pop()] = term
    return ordered
