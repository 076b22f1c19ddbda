"""Choose how a program becomes native code, and keep a machine for each layout of its arguments."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...core import Array
from ..executors.interpreter import NumpyInterpreter
from ..executors.tiles import Executable, in_tiles, tile_rows
from ..program.instructions import Instruction, Program
from ..program.plan import Plan, plan_over_rows
from .driver import BAD_INDEX, OTHER_LAYOUT
from .factors import with_shared_factors
from .fusion import fuse
from .machine import Machine, place_buffers
from .rows.passes import add_pass, unrolled_passes
from .rows.unroll import RowProgram
from .schedule import ArrayView, Schedule, Storage, view_of

LARGEST_WORKSPACE = 2**24  # past this, the rows go a tile at a time if they can
TILE_ENTRIES = 2**16
MOST_TO_STORE = 2**20  # entries, rather than take an exp or a log again in a later pass
MOST_LAYOUTS = 16


class NativeExecutable:
    def __init__(self, program: Program, threads: int | None = None, may_tile: bool = True) -> None:
        self.program, self.threads, self.may_tile = with_shared_factors(program), threads, may_tile
        self.machines: dict[Any, Any] = {}
        self.latest: Any = lambda data: ([], OTHER_LAYOUT)

    def __call__(self, data: Sequence[Any]) -> list[Any]:
        return self.run_and_check([np.asarray(x) for x in data])[0]

    def run_and_check(self, data: Sequence[Array]) -> tuple[list[Any], bool]:
        """Return the outputs, and whether they are all finite."""
        outputs, status = self.latest(data)
        if not status:
            return outputs, True
        if status == OTHER_LAYOUT:
            layout = tuple(x.strides for x in data)
            self.latest = machine = self.machines.get(layout) or self._build(data)
            self.machines = dict([*self.machines.items(), (layout, machine)][-MOST_LAYOUTS:])
            outputs, status = machine(data)
        if status & BAD_INDEX:  # NumPy words the error for an index that is out of range
            outputs = [np.asarray(x)[()] for x in NumpyInterpreter(self.program)(data)]
        return outputs, not status or all(np.isfinite(x).all() for x in outputs)

    @functools.cached_property
    def _plan(self) -> Plan | None:
        return plan_over_rows(self.program, MOST_TO_STORE)

    @functools.cached_property
    def _rows(self) -> list[RowProgram] | None:
        return unrolled_passes(self._plan) if self._plan else None

    def _build(self, data: Sequence[Array]) -> Any:
        schedule, plan, program = Schedule(), self._plan, self.program
        arguments = [view_of(x, Storage(slot=1 + k)) for k, x in enumerate(data)]
        if plan and self._rows:
            outputs = _by_stages(schedule, plan, self._rows, arguments)
        else:
            outputs = fuse(schedule, program, arguments, range(len(program.outputs)))
        outputs = _as_results(schedule, outputs, 1 + len(data))
        if plan and not self._rows and self.may_tile and place_buffers(schedule)[1] > LARGEST_WORKSPACE:
            size = tile_rows(plan, TILE_ENTRIES)
            prepare = functools.partial(NativeExecutable, threads=1, may_tile=False)
            return functools.partial(_run_tiles, in_tiles(plan, prepare, size, self.threads))
        return Machine(schedule, arguments, outputs, self.threads)


def _run_tiles(execute: Executable, data: Sequence[Array]) -> tuple[list[Any], int]:
    return [np.asarray(x)[()] for x in execute(data)], 1  # so they are yet to be tested for being finite


def _by_stages(
    schedule: Schedule, plan: Plan, rows: list[RowProgram], arguments: Sequence[ArrayView]
) -> list[ArrayView]:
    program, remaining = plan.program, iter(rows)
    views = {k: arguments[x.detail] for k, x in enumerate(program) if x.op == "argument"}
    for k, x in enumerate(program):
        if x.op == "constant":
            views[k] = view_of(x.detail.array, Storage(constant=x.detail.array))
    for stage in plan.stages:
        inputs, checked = (
            [views[k] for k in stage.reads],
            {j for j, k in enumerate(stage.writes) if k in program.outputs},
        )
        if stage.over_rows:
            found = add_pass(schedule, stage, next(remaining), plan.rows, inputs, checked)
        else:
            found = fuse(schedule, stage.program, inputs, checked)
        views.update(zip(stage.writes, found, strict=True))
    return [views[k] for k in program.outputs]


def _as_results(schedule: Schedule, outputs: list[ArrayView], first_slot: int) -> list[ArrayView]:
    """Return the outputs, each placed in an array that the call returns.

    Kernels write straight into the arrays that are returned. What does not fill a storage of its own is copied.
    """
    results = []
    for j, view in enumerate(outputs):
        storage, size = view.storage, np.prod(view.shape) * view.dtype.itemsize
        is_own = storage.slot is None and storage.size == size and not view.offset
        if not is_own or any(stride <= 0 for stride, n in zip(view.strides, view.shape, strict=True) if n > 1):
            (view,) = fuse(schedule, _copy_program(view), [view], ())
        view.storage.slot = first_slot + j
        results.append(view)
    return results


def _copy_program(view: ArrayView) -> Program:
    program = Program()
    given = program.add(Instruction("argument", view.dtype, (), 0, view.shape))
    program.outputs = [program.add(Instruction("copy", view.dtype, (given,), None, view.shape))]
    return program
