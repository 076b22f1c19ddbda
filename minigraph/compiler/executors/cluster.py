"""The Dask executor: each partition runs the local executor, and only its sums travel."""

import functools
import operator
import uuid
from collections.abc import Sequence
from typing import Any

import dask
import dask.array as da
import numpy as np

from ...core.node import Node
from ..plan import Stage, Value, planned
from .blocks import merged
from .choice import Choice, has_llvm
from .runner import Executor, Runner, local_executor
from .scalars import Row, unrolled

MOST_COLUMNS = 2**14  # a longer axis is taken for the rows, wherever it stands
MOST_ENTRIES_TO_GATHER = 2**20
MERGED_AT_ONCE = 16


class OnDask(Runner):
    def __init__(self, arguments: Sequence[Node], outputs: Sequence[Node], spread: Sequence[Node], wanted: str) -> None:
        """`spread` holds the arguments that are Dask arrays."""
        shape = max(spread, key=lambda node: node.size).shape or (0,)
        rows = max(shape) if max(shape) > MOST_COLUMNS else shape[0]
        cut = {node: node.shape.index(rows) for node in spread if rows > 1 and rows in node.shape}
        for node in spread:
            if node not in cut and node.size > MOST_ENTRIES_TO_GATHER:
                raise ValueError(f"A Dask array of shape {node.shape} lacks the {rows:,} rows of the others.")
        super().__init__(planned(arguments, outputs, cut), wanted)
        self.is_lazy = self._ends_lazy({k for k, node in enumerate(arguments) if node in cut})
        self.gathered = {k for k, node in enumerate(arguments) if node in set(spread) - cut.keys()}

    def _ends_lazy(self, lazy: set[int]) -> bool:
        """Follow the slots that hold Dask arrays through the plan. None may be needed whole."""
        for stage, reads, writes in self.plan.stages:
            for k, slot in enumerate(reads):
                if slot in lazy and stage.inputs[k].axis is None:
                    name = next(step.name for step in stage.steps if k in step.inputs)
                    raise ValueError(
                        f"Here {name} needs all the rows at once, so it cannot run by partitions. Across the rows of "
                        "a Dask array use sum, mean, var, std, norm, max, min or X.T @ v, or call .compute() first."
                    )
            if lazy.intersection(reads):
                lazy.update(slot for slot, step in zip(writes, stage.results, strict=True) if not step.merge)
        return bool(lazy.intersection(self.plan.outputs))

    @property
    def choice(self) -> Choice:
        return Choice("dask", f"the data is a Dask array; each partition runs {self.chooser.choice}")

    def executor(self, stage: Stage, row: Row | None) -> Executor:
        return functools.partial(_by_partitions, stage, row is not None)

    def __call__(self, data: list[Any]) -> tuple[list[Any], bool]:
        return super().__call__([np.asarray(x) if k in self.gathered else x for k, x in enumerate(data)])


@functools.lru_cache(maxsize=64)
def _executor(stage: Stage, is_native: bool) -> Executor:
    """Each worker compiles a stage once, for its own processor."""
    return local_executor(stage, unrolled(stage) if is_native and has_llvm() else None)


def _by_partitions(stage: Stage, is_native: bool, inputs: Sequence[Any], rows: int) -> list[Any]:
    pairs = list(zip(inputs, stage.inputs, strict=True))
    if not (lazy := [(x, spec) for x, spec in pairs if isinstance(x, da.Array)]):
        return _executor(stage, is_native)(inputs, rows)
    largest, spec = max(lazy, key=lambda pair: pair[0].nbytes)  # the others move to meet it
    sizes = largest.chunks[spec.axis]
    whole = {k: np.array(x) for k, (x, spec) in enumerate(pairs) if spec.axis is None}  # a copy, for lazy results
    cut = [(_aligned(x, spec, sizes), _axes(spec, k)) for k, (x, spec) in enumerate(pairs) if k not in whole]
    run = functools.partial(_run_partition, stage, is_native, whole)
    parts = _blockwise(run, ("rows",), *(x for pair in cut for x in pair), concatenate=True, meta=np.empty(0, object))

    totals: Any = [None] * len(stage.results)
    if any(step.merge for step in stage.results):
        level, merge = list(parts.to_delayed()), dask.delayed(functools.partial(_merge, stage), pure=False)
        while len(level) > 1:
            level = [merge(*level[k : k + MERGED_AT_ONCE]) for k in range(0, len(level), MERGED_AT_ONCE)]
        totals = level[0].compute()
    return [totals[k] if step.merge else _lazy_result(parts, k, step.value) for k, step in enumerate(stage.results)]


def _blockwise(f: Any, *args: Any, **options: Any) -> Any:
    return da.blockwise(f, *args, name=f"minigraph-{uuid.uuid4().hex}", align_arrays=False, **options)


def _axes(value: Value, label: int) -> tuple[str, ...]:
    return tuple("rows" if k == value.axis else f"{label}.{k}" for k in range(len(value.shape)))


def _aligned(x: Any, spec: Value, sizes: tuple[int, ...]) -> Any:
    chunks = tuple(sizes if k == spec.axis else (n,) for k, n in enumerate(spec.shape))
    return x.rechunk(chunks, method="tasks") if isinstance(x, da.Array) else da.from_array(x, chunks, name=False)


def _lazy_result(parts: Any, k: int, value: Value) -> Any:
    axes = _axes(value, k)
    added = {axis: n for axis, n in zip(axes, value.shape, strict=True) if axis != "rows"}
    meta = np.empty((0,) * len(axes), value.dtype)
    return _blockwise(operator.itemgetter(k), axes, parts, ("rows",), new_axes=added, meta=meta)


def _run_partition(stage: Stage, is_native: bool, whole: dict[int, Any], *blocks: Any) -> list[Any]:
    remaining = iter(blocks)
    inputs = [whole[k] if k in whole else next(remaining) for k in range(len(stage.inputs))]
    rows = next(x.shape[spec.axis] for x, spec in zip(inputs, stage.inputs, strict=True) if spec.axis is not None)
    # A kernel trusts shapes and dtypes, which Dask only declares.
    inputs = [np.asarray(x, spec.dtype) for x, spec in zip(inputs, stage.inputs, strict=True)]
    for x, spec in zip(inputs, stage.inputs, strict=True):
        if x.shape != spec.block_shape(rows):
            raise ValueError(
                f"A partition has shape {x.shape}, where its Dask array declares {spec.block_shape(rows)}."
            )
    if not rows:
        return [None if step.merge else np.empty(step.value.block_shape(0), step.value.dtype) for step in stage.results]
    return _executor(stage, is_native)(inputs, rows, 1)  # Dask already runs a task on each core


def _merge(stage: Stage, *parts: list[Any]) -> list[Any]:
    with_rows = [
        part for part in parts if all(x is not None for x, s in zip(part, stage.results, strict=True) if s.merge)
    ]
    return merged(stage, with_rows or parts[:1])
