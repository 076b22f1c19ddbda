"""The Dask executor: each partition runs a local executor, and only its sums travel."""

import functools
import uuid
from collections.abc import Sequence
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np

from ...core import Array
from ...ops.base.underflow import report_underflow, underflow_count
from ..program.instructions import Program
from ..program.plan import Stage, plan_over_partitions
from .blocks import merge_blocks
from .runner import CheckedExecutable, ExecutorChoice, Runner, has_llvm, numpy_executable, with_finite_check
from .tiles import Executable, run_stages

MOST_COLUMNS = 2**14  # a longer axis is taken for the rows, wherever it stands
MOST_ENTRIES_TO_GATHER = 2**20
MERGED_AT_ONCE = 16


class _Part(NamedTuple):
    """What a worker makes of some partitions."""

    outputs: list[Any]
    has_underflowed: bool = False

    def output(self, j: int) -> Any:
        return self.outputs[j]


class OnDask(Runner):
    def __init__(self, program: Program, remote: Sequence[int], wanted: str) -> None:
        """Plan the program for Dask. `remote` holds the positions of the arguments that are Dask arrays."""
        super().__init__(program, wanted)
        spread = {k: x for k, x in enumerate(self.program) if x.op == "argument" and x.detail in remote}
        shape = max(spread.values(), key=lambda x: x.size).shape if spread else ()
        rows = max(shape) if max(shape, default=0) > MOST_COLUMNS else (*shape, 0)[0]
        cut = {k: x.shape.index(rows) for k, x in spread.items() if rows > 1 and rows in x.shape}
        for k, x in spread.items():
            if k not in cut and x.size > MOST_ENTRIES_TO_GATHER:
                raise ValueError(f"A Dask array of shape {x.shape} lacks the {rows:,} rows of the others.")
        self.plan = plan_over_partitions(self.program, rows, cut)
        self.is_lazy = self._ends_lazy(set(cut))
        self.gathered = {x.detail for k, x in spread.items() if k not in cut}

    def _ends_lazy(self, lazy: set[int]) -> bool:
        """Return whether a result is a Dask array. Refuse a plan that needs one of those whole."""
        for stage in self.plan.stages:
            for source, k in zip(stage.reads, stage.arguments, strict=True):
                if source in lazy and stage.axes[k] is None:
                    name = next(stage.program.name_of(j) for j, x in enumerate(stage.program) if k in x.inputs)
                    raise ValueError(
                        f"Here {name} needs all the rows at once, so it cannot run by partitions. Across the rows of a "
                        "Dask array use sum, mean, var, std, norm, max, min, logsumexp or X.T @ v, or call .compute()."
                    )
            if lazy.intersection(stage.reads):
                lazy.update(k for k, merge in zip(stage.writes, stage.merges, strict=True) if not merge)
        return bool(lazy.intersection(self.program.outputs))

    @property
    def choice(self) -> ExecutorChoice:
        return ExecutorChoice("dask", f"the data is a Dask array; each partition runs {self.local_choice}")

    @functools.cached_property
    def in_numpy(self) -> Executable:
        return functools.partial(self._run, False)

    def in_native_code(self) -> CheckedExecutable:
        return lambda data: with_finite_check(self._run(True, data))

    def _run(self, is_native: bool, data: Sequence[Any]) -> list[Any]:
        stages = [functools.partial(_by_partitions, stage, is_native, self.plan.rows) for stage in self.plan.stages]
        return run_stages(self.plan, stages, [np.asarray(x) if k in self.gathered else x for k, x in enumerate(data)])


@functools.lru_cache(maxsize=256)
def _executable(stage: Stage, is_native: bool, rows: int) -> Executable:
    """Return the stage's executable, compiled for this worker's processor. Dask already runs a task on each core."""
    if not (is_native and stage.over_rows and has_llvm()):
        return numpy_executable(stage.on_rows(rows), threads=1)
    from ..native import NativeExecutable

    return NativeExecutable(stage.on_rows(rows), threads=1)


def _by_partitions(stage: Stage, is_native: bool, rows: int, inputs: Sequence[Any]) -> list[Any]:
    axes = [stage.axes[k] for k in stage.arguments]
    if not (lazy := [(x, axis) for x, axis in zip(inputs, axes, strict=True) if isinstance(x, da.Array)]):
        return _executable(stage, is_native, rows)(list(map(np.asarray, inputs)))
    largest, along = max(lazy, key=lambda pair: pair[0].nbytes)  # the others move to meet it
    whole, cut = {}, list[Any]()
    for j, (x, axis) in enumerate(zip(inputs, axes, strict=True)):
        if axis is None:
            whole[j] = np.array(x)  # a copy, for lazy results
        else:
            cut += _rechunk(x, axis, largest.chunks[along]), _labels(x.ndim, axis, j)
    run = functools.partial(_run_partition, stage, is_native, whole)
    parts = _blockwise(run, ("rows",), *cut, concatenate=True, meta=np.empty(0, object))

    totals: Any = [None] * len(stage.merges)
    if any(stage.merges):
        level, merge = list(parts.to_delayed()), dask.delayed(functools.partial(_merge, stage), pure=False)
        while len(level) > 1:
            level = [merge(*level[k : k + MERGED_AT_ONCE]) for k in range(0, len(level), MERGED_AT_ONCE)]
        totals, has_underflowed = level[0].compute()
        if has_underflowed:
            report_underflow()
    return [totals[j] if how else _lazy_result(parts, stage, j) for j, how in enumerate(stage.merges)]


def _blockwise(f: Any, *args: Any, **options: Any) -> Any:
    return da.blockwise(f, *args, name=f"minigraph-{uuid.uuid4().hex}", align_arrays=False, **options)


def _labels(ndim: int, axis: int | None, owner: int) -> tuple[str, ...]:
    return tuple("rows" if k == axis else f"{owner}.{k}" for k in range(ndim))


def _rechunk(x: Any, axis: int, sizes: tuple[int, ...]) -> Any:
    chunks = tuple(sizes if k == axis else (n,) for k, n in enumerate(x.shape))
    return x.rechunk(chunks, method="tasks") if isinstance(x, da.Array) else da.from_array(x, chunks, name=False)


def _lazy_result(parts: Any, stage: Stage, j: int) -> Any:
    k = stage.program.outputs[j]
    result = stage.program[k]
    labels = _labels(len(result.shape), stage.axes[k], j)
    added = {label: n for label, n in zip(labels, result.shape, strict=True) if label != "rows"}
    meta = np.empty((0,) * len(labels), result.dtype)
    return _blockwise(functools.partial(_Part.output, j=j), labels, parts, ("rows",), new_axes=added, meta=meta)


def _run_partition(stage: Stage, is_native: bool, whole: dict[int, Array], *blocks: Array) -> _Part:
    program, remaining, inputs, rows = stage.program, iter(blocks), [], None
    for j, k in enumerate(stage.arguments):
        # Native code trusts shapes and dtypes, which Dask only declares.
        inputs.append(x := np.asarray(whole[j] if j in whole else next(remaining), program[k].dtype))
        if (axis := stage.axes[k]) is not None:
            rows = x.shape[axis] if rows is None else rows
            if x.shape != (declared := stage.block_shape(k, rows)):
                raise ValueError(f"A partition has shape {x.shape}, where its Dask array declares {declared}.")
    if rows:
        before = underflow_count()
        found = _executable(stage, is_native, rows)(inputs)
        return _Part(found, underflow_count() != before)
    outputs = zip(program.outputs, stage.merges, strict=True)
    return _Part([None if merge else np.empty(stage.block_shape(k, 0), program[k].dtype) for k, merge in outputs])


def _merge(stage: Stage, *parts: _Part) -> _Part:
    with_rows = [part.outputs for part in parts if all(x is not None for x in part.outputs)]
    return _Part(merge_blocks(stage, with_rows or [parts[0].outputs]), any(part.has_underflowed for part in parts))
