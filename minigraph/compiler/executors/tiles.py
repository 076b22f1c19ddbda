"""The NumPy executor: run a stage on tiles of rows that are small enough to stay in cache."""

import contextlib
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ... import ops
from ..plan import Stage
from .blocks import in_blocks
from .threads import allowed_threads, blas

TILE_ENTRIES = 2**19
FEWEST_ROWS, MOST_ROWS = 256, 2**15
TILES_PER_THREAD = 8  # at least, so that all the threads' temporaries stay small beside the data
SMALL_PRODUCT = 2000  # entries, too few for BLAS to start threads


class Tiles:
    def __init__(self, stage: Stage) -> None:
        self.stage, values = stage, stage.values
        widest = max([1, *(value.width for value in values if value.axis is not None)])
        self.tile_rows = min(max(TILE_ENTRIES // widest, FEWEST_ROWS), MOST_ROWS)
        factors = (values[k] for step in stage.steps if step.op is ops.matmul for k in step.inputs)
        self.may_thread_blas = any(math.prod(factor.shape) > SMALL_PRODUCT for factor in factors)
        self.kernels = [_product if step.op is ops.matmul else step.op.forward for step in stage.steps]
        last_use = {k: i for i, step in enumerate(stage.steps) for k in step.inputs if k not in stage.outputs}
        self.finished: list[list[int]] = [[] for _ in stage.steps]
        for k, i in last_use.items():
            self.finished[i].append(k)

    def __call__(self, inputs: Sequence[Any], rows: int, threads: int | None = None) -> list[Any]:
        with blas.on_one_thread() if self.may_thread_blas else contextlib.nullcontext():
            if rows <= self.tile_rows or not self.stage.over_rows:
                return self._block(inputs, rows)
            return self._tiled(inputs, rows, threads)

    @np.errstate(all="ignore")
    def _block(self, inputs: Sequence[Any], rows: int) -> list[Any]:
        values = list(inputs)
        for step, kernel, finished in zip(self.stage.steps, self.kernels, self.finished, strict=True):
            values.append(kernel(*[values[k] for k in step.inputs], **step.block_params(rows)))
            for k in finished:
                values[k] = None
        return [values[k] for k in self.stage.outputs]

    def _tiled(self, inputs: Sequence[Any], rows: int, threads: int | None) -> list[Any]:
        results = self.stage.results
        by_row = {k: np.empty(s.value.block_shape(rows), s.value.dtype) for k, s in enumerate(results) if not s.merge}

        def tile(start: int, stop: int) -> list[Any]:
            cuts = [_cut(x, spec.axis, start, stop) for x, spec in zip(inputs, self.stage.inputs, strict=True)]
            parts = self._block(cuts, stop - start)
            for k, whole in by_row.items():
                _cut(whole, results[k].value.axis, start, stop)[...] = parts[k]
                parts[k] = whole
            return parts

        most_threads = max(2, rows // (TILES_PER_THREAD * self.tile_rows))
        return in_blocks(self.stage, tile, rows, self.tile_rows, threads or min(allowed_threads(), most_threads))


def _product(a: Any, b: Any) -> Any:
    """matmul keeps the GIL when its result is small, however long it works. dot does not."""
    return np.dot(a, b) if max(a.ndim, b.ndim) <= 2 else a @ b


def _cut(x: Any, axis: int | None, start: int, stop: int) -> Any:
    return x if axis is None else x[(slice(None),) * axis + (slice(start, stop),)]
