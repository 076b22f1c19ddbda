"""A schedule made ready to run: its kernels compiled, and its buffers placed in a workspace that calls reuse."""

import contextlib
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...core import Array, quiet_errors
from ...ops.base.underflow import report_underflow
from ..executors.threads import allowed_threads, blas_on_one_thread
from . import jit
from .driver import BAD_INDEX, OTHER_LAYOUT, UNDERFLOW, drive, drive_with_helpers
from .schedule import LARGEST_CHUNK, ArrayView, Callout, Schedule, Storage, Task

ALIGNMENT = 64
LONGEST_RUN = 4 * LARGEST_CHUNK  # of native code, before Python gets a turn to see Ctrl-C
LEAST_FOR_THREADS, LEAST_SHARE = 100_000, 0.4  # of work that can be shared. Less loses more in cache than it gains
SMALL_MATRICES = range(64, 300)  # for which LAPACK would start threads, and gain nothing by them
ALL_CHUNKS = 2**31 - 1


def place_buffers(schedule: Schedule) -> tuple[dict[Storage, int], int]:
    """Return the offset of each part of the workspace, and its size.

    A part that is done with serves the next of its size.
    """
    last_use = {storage: k for k, task in enumerate(schedule.tasks) for storage, _ in task.pointers}
    offsets, size, free = {schedule.flags: 0}, ALIGNMENT, defaultdict[int, list[int]](list)
    for k, task in enumerate(schedule.tasks):
        own = [x for x in dict.fromkeys(x for x, _ in task.pointers) if x.slot is None and x.constant is None]
        for storage in own:
            if storage not in offsets and free[storage.size]:
                offsets[storage] = free[storage.size].pop()
            elif storage not in offsets:
                unit = ALIGNMENT if storage.size > 8 else 8
                offsets[storage] = size + -size % unit
                # One more line keeps large arrays from landing on the same sets of the cache.
                size = offsets[storage] + storage.size + ALIGNMENT * (storage.size >= 4096)
        for storage in own:
            if last_use[storage] == k and storage is not schedule.flags:
                free[storage.size].append(offsets[storage])
    return offsets, size


class _Run(NamedTuple):
    """The tasks from `first` to `end`, or some chunks of one."""

    first: int
    end: int
    low: int
    high: int
    is_shared: bool


def _runs(tasks: Sequence[Task | Callout]) -> list[_Run | Callout]:
    runs: list[_Run | Callout] = []
    first, work, shared = 0, 0.0, 0.0
    # BLAS's own threads spin for a while after a call, and would take turns with ours.
    uses_blas = any(isinstance(x, Callout) and x.lapack_rows >= SMALL_MATRICES.start for x in tasks)
    least = LARGEST_CHUNK if uses_blas else LEAST_FOR_THREADS
    for k, task in enumerate([*tasks, None]):
        is_in_loop = isinstance(task, Task) and task.is_in_loop
        is_apart = not isinstance(task, Task) or (task.work > LONGEST_RUN and not is_in_loop)
        if is_apart or (work > LONGEST_RUN and not is_in_loop):
            if first < k or not runs:  # the first run also links the arguments
                runs.append(_Run(first, k, 0, ALL_CHUNKS, shared > max(least, LEAST_SHARE * work)))
            first, work, shared = k + is_apart, 0.0, 0.0
        if isinstance(task, Callout):
            runs.append(task)
        elif task and is_apart:
            each = max(int(task.chunks * LONGEST_RUN / task.work), 16)
            runs += [_Run(k, k + 1, low, low + each, True) for low in range(0, task.chunks, each)]
        elif task:
            work, shared = work + task.work, shared + task.work * (task.chunks > 1)
    return runs


class Machine:
    def __init__(
        self, schedule: Schedule, arguments: Sequence[ArrayView], outputs: Sequence[ArrayView], threads: int | None
    ):
        self.schedule, self.arguments, self.threads = schedule, arguments, threads
        self.results: list[Any] = [
            (x.shape, x.dtype) + ((None, 0, x.strides) if not x.is_contiguous else ()) for x in outputs
        ]
        self.numbers = [j for j, x in enumerate(outputs) if not x.shape]
        self.offsets, self.size = place_buffers(schedule)
        self.runs = _runs(schedule.tasks)
        self.is_one_run = len(self.runs) == 1 and isinstance(run := self.runs[0], _Run) and not run.is_shared
        self.kernels = jit.compile_kernels({task.kernel for task in schedule.tasks if isinstance(task, Task)})
        self.idle: list[_Workspace] = []  # a call borrows one from here, so no two threads share any

    def __call__(self, data: Sequence[Any]) -> tuple[list[Any], int]:
        """Return the outputs, and the driver's status."""
        try:
            space = self.idle.pop()
        except IndexError:
            space = _Workspace(self)
        outputs: list[Any] = [np.ndarray(*how) for how in self.results]
        status = drive((space.steps[0][1], *data, *outputs)) if self.is_one_run else self._run(space, data, outputs)
        if status:
            space.memory[:ALIGNMENT] = 0
            if status & UNDERFLOW:
                report_underflow()
                status -= UNDERFLOW
        self.idle.append(space)
        for j in self.numbers:
            outputs[j] = outputs[j][()]
        return outputs, status

    def _run(self, space: "_Workspace", data: Sequence[Array], outputs: list[Array]) -> int:
        status = helpers = 0
        for run, order in space.steps:
            if type(run) is Callout:
                if not status & BAD_INDEX:  # after a bad index its inputs are not what they should be
                    space.call_out(run, order, (None, *data, *outputs))
                continue
            if run.is_shared and (helpers := helpers or self.threads or allowed_threads()) > 1:
                status = drive_with_helpers((order, *data, *outputs), helpers - 1)
            else:
                status = drive((order, *data, *outputs))
            if status == OTHER_LAYOUT:
                break
        return status


class _Workspace:
    """The memory of one call at a time, and the driver's tables, which point into it."""

    def __init__(self, machine: Machine) -> None:
        self.offsets, tasks = machine.offsets, machine.schedule.tasks
        block = np.zeros(machine.size + ALIGNMENT, np.uint8)
        self.memory = block[-block.ctypes.data % ALIGNMENT :]
        base, words, starts, links = self.memory.ctypes.data, list[int](), list[int](), list[Any]()
        for task in tasks:
            starts.append(len(words))
            if isinstance(task, Task):
                length = 3 + len(task.numbers) + len(task.pointers)
                words += machine.kernels[task.kernel].address, length, task.chunks, *task.numbers
                for storage, offset in task.pointers:
                    if storage.slot is not None:
                        links.append((storage.slot, offset, len(words)))
                    words.append(offset + self._address(storage, base))
        starts.append(len(words))
        self.records = np.array(words, np.int64)
        first = self.records.ctypes.data
        self.links = np.array([(slot, offset, first + 8 * at) for slot, offset, at in links], np.int64)
        self.checks = np.array([check for each in machine.arguments for check in _checks(each)], np.int64)
        tables = [table.ctypes.data + end for table in (self.checks, self.links) for end in (0, table.nbytes)]
        self.steps: list[tuple[Any, Any]] = []
        for run in machine.runs:
            if isinstance(run, Callout):
                self.steps.append((run, [self._fixed_array(view) for view in (*run.inputs, run.output)]))
            else:
                span = [first + 8 * starts[run.first], first + 8 * starts[run.end], run.low, run.high]
                self.steps.append((run, np.array([*([0] * 4 if self.steps else tables), *span, base, 0], np.int64)))

    def _address(self, storage: Storage, base: int) -> int:
        if storage.constant is not None:
            return int(storage.constant.ctypes.data)
        return 0 if storage.slot is not None else base + self.offsets[storage]

    def _fixed_array(self, view: ArrayView) -> Array | None:
        """Return the array for a view, unless that is in one of the call's own."""
        if view.storage.slot is not None:
            return None
        if view.storage.constant is not None:
            return view.storage.constant
        return np.ndarray(view.shape, view.dtype, self.memory, self.offsets[view.storage] + view.offset, view.strides)

    @quiet_errors()
    def call_out(self, step: Callout, fixed: list[Array | None], arrays: Sequence[Array | None]) -> None:
        views = zip((*step.inputs, step.output), fixed, strict=True)
        *inputs, output = (_array_for(arrays, view) if array is None else array for view, array in views)
        with blas_on_one_thread() if step.lapack_rows in SMALL_MATRICES else contextlib.nullcontext():
            output[...] = step.function(*inputs)


def _checks(view: ArrayView) -> list[tuple[Any, int, int]]:
    return [(view.storage.slot, k, view.strides[k]) for k, n in enumerate(view.shape) if n > 1]


def _array_for(arrays: Sequence[Any], view: ArrayView) -> Any:
    """Return the view's array among those of the call.

    An argument is given whole. A result lies in one piece, so it can be viewed.
    """
    array = arrays[view.storage.slot or 0]
    if not view.storage.size:
        return array
    return np.ndarray(view.shape, view.dtype, array.ravel("K"), view.offset, view.strides)
