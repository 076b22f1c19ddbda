"""The NumPy executor: run a stage on tiles of rows that are small enough to stay in cache."""

import contextlib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ...core import arrays
from ...core.kinds import Reduction
from ..plan import Stage
from .threads import blas, in_parallel, spans

TILE_ENTRIES = 2**18
FEWEST_ROWS, MOST_ROWS = 256, 2**14
MOST_PARTIAL_ENTRIES = 2**21  # bounds the partial sums that wait to be merged


class Tiles:
    def __init__(self, stage: Stage) -> None:
        self.stage = stage
        values = stage.values
        widest = max((value.width for value in values if value.axis is not None), default=1)
        self.tile_rows = min(max(TILE_ENTRIES // max(widest, 1), FEWEST_ROWS), MOST_ROWS)
        merged_entries = sum(step.value.width for step in stage.results if step.merge)
        self.most_spans = min(max(MOST_PARTIAL_ENTRIES // max(merged_entries, 1), 4), 256)
        products = (step for step in stage.steps if step.op is arrays.matmul)
        self.may_thread_blas = any(np.prod(values[k].shape) > 2000 for step in products for k in step.inputs)
        last_use = {k: i for i, step in enumerate(stage.steps) for k in step.inputs if k not in stage.outputs}
        self.finished: list[list[int]] = [[] for _ in stage.steps]
        for k, i in last_use.items():
            self.finished[i].append(k)

    def __call__(self, inputs: Sequence[Any], rows: int, threads: int | None = None) -> list[Any]:
        with blas.on_one_thread() if self.may_thread_blas else contextlib.nullcontext():
            if rows <= self.tile_rows or not self.stage.over_rows:
                return self.block(inputs, rows)
            return self._tiled(inputs, rows, threads)

    @np.errstate(all="ignore")
    def block(self, inputs: Sequence[Any], rows: int) -> list[Any]:
        values = list(inputs)
        for step, finished in zip(self.stage.steps, self.finished, strict=True):
            values.append(step.op.forward(*[values[k] for k in step.inputs], **step.block_params(rows)))
            for k in finished:
                values[k] = None
        return [values[k] for k in self.stage.outputs]

    def _tiled(self, inputs: Sequence[Any], rows: int, threads: int | None) -> list[Any]:
        results = self.stage.results
        outputs = [None if step.merge else np.empty(step.value.block_shape(rows), step.value.dtype) for step in results]

        def tile(start: int, stop: int) -> list[Any]:
            cuts = [cut(x, spec.axis, start, stop) for x, spec in zip(inputs, self.stage.inputs, strict=True)]
            parts = self.block(cuts, stop - start)
            for output, part, step in zip(outputs, parts, results, strict=True):
                if output is not None:
                    cut(output, step.value.axis, start, stop)[...] = part
            return [part if step.merge else None for part, step in zip(parts, results, strict=True)]

        def span(k: int) -> list[Any]:
            first, last = ranges[k]
            starts = range(first, last, self.tile_rows)
            return merged(self.stage, (tile(start, min(start + self.tile_rows, last)) for start in starts))

        ranges = spans(rows, self.tile_rows, self.most_spans)
        totals = merged(self.stage, in_parallel(span, len(ranges), threads))
        return [total if output is None else output for total, output in zip(totals, outputs, strict=True)]


def cut(x: Any, axis: int | None, start: int, stop: int) -> Any:
    return x if axis is None else x[(slice(None),) * axis + (slice(start, stop),)]


MERGES: dict[Reduction, Any] = {arrays.sum: np.add, arrays.max: np.maximum, arrays.min: np.minimum, arrays.euclidean: np.hypot}


@np.errstate(all="ignore")
def merged(stage: Stage, blocks: Iterable[list[Any]]) -> list[Any]:
    """Merge the blocks' reductions pairwise, which keeps the rounding error as small as in NumPy's own sum."""
    merges = [step.merge and MERGES[step.merge] for step in stage.results]

    def join(left: list[Any], right: list[Any]) -> list[Any]:
        return [merge and merge(a, b) for merge, a, b in zip(merges, left, right, strict=True)]

    pending: list[list[Any]] = []
    for count, block in enumerate(blocks, 1):
        pending.append(block)
        for _ in range((count & -count).bit_length() - 1):
            pending[-2:] = [join(*pending[-2:])]
    while len(pending) > 1:
        pending[-2:] = [join(*pending[-2:])]
    return pending[0]
