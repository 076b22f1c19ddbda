"""Run a stage's kernel on blocks of rows, across threads."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...plan import Layout, Plan, Stage, Value
from ..blocks import in_blocks
from ..scalars import Row
from ..tiles import Tiles
from . import jit
from .kernel import FINITE, kernel_text

BLOCK_TERMS = 2**23  # a few hundred microseconds of work: worth a thread, and no delay to Ctrl-C


class Native:
    def __init__(self, stage: Stage, row: Row) -> None:
        self.stage, self.row = stage, row
        self.lanes = jit.LANES if stage.over_rows else 1
        self.block_rows = BLOCK_TERMS // (row.size + 32) // self.lanes * self.lanes
        self.kernels: dict[tuple[Layout, ...], jit.Kernel] = {}
        self.latest: Any = None

    def __call__(self, inputs: Sequence[Any], rows: int, threads: int | None = None) -> list[Any]:
        rows = rows if self.stage.over_rows else 1
        if rows < self.lanes:
            return Tiles(self.stage)(inputs, rows)
        inputs = list(map(np.asarray, inputs))
        layouts = tuple(map(Value.layout_of, self.stage.inputs, inputs))
        if layouts not in self.kernels:
            self.kernels[layouts] = jit.compiled(kernel_text(self.stage, self.row, layouts, self.lanes))
        kernel = self.latest = self.kernels[layouts]
        values = [step.value for step in self.stage.results]
        by_row = {k: value.by_columns(rows) for k, value in enumerate(values) if value.axis is not None}

        def block(start: int, stop: int) -> list[Any]:
            outputs = [by_row[k] if k in by_row else np.empty(x.shape, x.dtype) for k, x in enumerate(values)]
            kernel((*inputs, *outputs, np.array([rows, start, stop], np.int64)))
            return outputs

        return in_blocks(self.stage, block, rows, self.block_rows, threads)


def fused(plan: Plan, executors: Sequence[Any]) -> Callable[[list[Any]], list[Any] | None] | None:
    """A small plan's kernels, called back to back. At this size the time goes on Python, so little of it is left.

    The function gives None if a result is not finite, or if an array is laid out otherwise than in the last call.
    """
    calls, results, bounds = [], {}, list[Any]()
    for (stage, reads, writes), executor in zip(plan.stages, executors, strict=True):
        rows = plan.rows if stage.over_rows else 1
        if not isinstance(executor, Native) or rows > executor.block_rows:
            return None
        bounds.insert(0, np.array([rows, 0, rows], np.int64))
        calls.append((executor.latest, operator.itemgetter(*[*reads, *writes, -len(bounds)])))
        results.update({k: step.value for k, step in zip(writes, stage.results, strict=True)})
    constants = [x for x in plan.slots if x is not None]
    idle: list[list[Any]] = []  # a call borrows its working arrays from here, so no two threads share any

    def run(data: list[Any]) -> list[Any] | None:
        try:
            borrowed = idle.pop()
        except IndexError:
            borrowed = [*constants, *(results[k].by_columns(plan.rows) for k in sorted(results)), *bounds]
        slots, values = data + borrowed, []
        for kernel, arrays_of in calls:
            if kernel(arrays_of(slots)) != FINITE:
                return None
        for k in plan.outputs:
            values.append(x.copy("K") if (x := slots[k]).ndim else x[()])
        idle.append(borrowed)
        return values

    return run
