"""A kernel's running totals. They are doubles, and as accurate as NumPy's pairwise sums.

Each lane adds up a short block of rows. Then the block's sum joins a two-part total, which loses nothing.
"""

import math
from collections.abc import Callable, Sequence

from ..scalars import Total
from .ir import Code, Vector

START = {"sum": 0.0, "max": -math.inf, "min": math.inf}


def _merged(merge: str, a: Vector, b: Vector) -> Vector:
    return a + b if merge == "sum" else a.call({"max": "maximum", "min": "minimum"}[merge], b)


class Totals:
    def __init__(self, code: Code, totals: Sequence[Total], lanes: int) -> None:
        self.code, self.lanes, self.type = code, lanes, f"<{lanes} x double>"
        self.totals = sorted(totals, key=lambda total: total.merge)
        self.place = {total: k for k, total in enumerate(self.totals)}
        self.block, self.high, self.low = (
            code.value(f"alloca {self.type}, i64 {len(totals)}, align 64") for _ in range(3)
        )
        self._for_each(self._start)

    def _for_each(self, action: Callable[[str, str, str, str], None]) -> None:
        """A loop for each kind of total, which compiles far sooner than straight code."""
        for merge in START:
            if places := [k for k, total in enumerate(self.totals) if total.merge == merge]:
                with self.code.loop(places[0], places[-1] + 1) as k:
                    action(merge, *(self.code.at(array, k, self.type) for array in (self.block, self.high, self.low)))

    def _read(self, pointer: str) -> Vector:
        return self.code.load(pointer, "double", self.lanes)

    def _start(self, merge: str, *pointers: str) -> None:
        for pointer in pointers:
            self.code.constant(START[merge], "double", self.lanes).store(pointer)

    def add(self, total: Total, factors: Sequence[Vector]) -> None:
        pointer = self.code.at(self.block, self.place[total], self.type)
        before, (a, *b) = self._read(pointer), factors
        (a.fma(b[0], before) if b else _merged(total.merge, before, a)).store(pointer)

    def end_block(self, is_repeat: Vector) -> None:
        def carry(merge: str, block: str, high: str, low: str) -> None:
            if merge == "sum":  # the others do not mind a row twice
                a, b = self._read(high), self._read(block).replaced(is_repeat, 0)
                total = a + b
                taken = total - a
                (self._read(low) + ((a - (total - taken)) + (b - taken))).store(low)
                total.store(high)
                self._start(merge, block)

        self._for_each(carry)

    def finish(self) -> None:
        self._for_each(self._across_lanes)

    def _across_lanes(self, merge: str, block: str, high: str, low: str) -> None:
        x = self._read(high if merge == "sum" else block)
        if merge == "sum":
            x = x.replaced(abs(x) < math.inf, x + self._read(low))
        while (half := x.lanes // 2) > 0:
            x = _merged(merge, x.shuffled(range(half)), x.shuffled(range(half, 2 * half)))
        x.store(block)

    def result(self, place: str) -> Vector:
        return self.code.load(self.code.at(self.block, place, self.type), "double", 1)
