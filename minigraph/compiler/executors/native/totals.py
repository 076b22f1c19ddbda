"""A kernel's running totals. They are doubles, and as accurate as NumPy's pairwise sums.

A few totals at a time run through a batch's factors, held in registers. After a short block of rows each lane's sum
joins a two-part total, which loses nothing.
"""

import functools
import math
from collections.abc import Callable, Sequence

from ..scalars import Total
from .batch import Batch
from .ir import Code, Vector

START = {"sum": 0.0, "max": -math.inf, "min": math.inf}
AT_ONCE = 12  # enough to keep the multipliers busy, and few enough to stay in registers


def _merged(merge: str, a: Vector, b: Vector) -> Vector:
    return a + b if merge == "sum" else a.call({"max": "maximum", "min": "minimum"}[merge], b)


class Totals:
    def __init__(self, code: Code, totals: Sequence[Total], batch: Batch) -> None:
        self.code, self.batch, self.lanes, self.type = code, batch, batch.lanes, batch.unit
        self.totals = sorted(totals, key=lambda total: total.merge)
        self.place = {total: k for k, total in enumerate(self.totals)}
        self.block, self.high, self.low = (
            code.value(f"alloca {self.type}, i64 {len(totals)}, align 64") for _ in range(3)
        )
        self.block_groups = 32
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

    def end_batch(self, groups: str) -> None:
        for first in range(0, len(self.totals), AT_ONCE):
            totals = self.totals[first : first + AT_ONCE]
            pointers = [self.code.at(self.block, self.place[total], self.type) for total in totals]
            sums = self.code.fold(groups, list(map(self._read, pointers)), functools.partial(self._add, totals))
            for pointer, x in zip(pointers, sums, strict=True):
                x.store(pointer)

    def _add(self, totals: Sequence[Total], group: str, sums: list[Vector]) -> list[Vector]:
        self.batch.seek(group)
        factor = functools.cache(lambda term: self.batch.get(term).convert("fpext", "double"))
        return [
            factor(a).fma(factor(b[0]), x) if b else _merged(merge, x, factor(a))
            for (merge, (a, *b)), x in zip(totals, sums, strict=True)
        ]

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
