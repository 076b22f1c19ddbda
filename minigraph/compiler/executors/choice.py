"""When native code repays compiling. Work is estimated and never timed, so a program gives the same bits each run."""

import functools
import importlib.util
import math
from typing import NamedTuple

from ... import ops
from ..plan import Plan, Stage
from .scalars import CannotUnroll, Row, unrolled

# Rough costs in seconds.
NUMPY_STEP, NUMPY_ENTRY = 1.5e-6, 0.5e-9
COMPILE_KERNEL, COMPILE_TERM = 10e-3, 80e-6
SLOW_OPS = (ops.exp, ops.expm1, ops.log, ops.log1p, ops.tanh, ops.where)
# A function that has been called this much will probably be called more, so compile before it has broken even.
EAGERNESS = 4
SMALL_CALL = 2e-3  # below this, the steps between the passes are worth compiling too


class Choice(NamedTuple):
    """Which executor ran, and why."""

    name: str
    reason: str

    def __str__(self) -> str:
        return f"{self.name}: {self.reason}"


@functools.cache
def has_llvm() -> bool:
    return importlib.util.find_spec("llvmlite") is not None


class Chooser:
    def __init__(self, plan: Plan, wanted: str) -> None:
        self.stages = [stage for stage, _, _ in plan.stages]
        self.seconds_per_call = sum(map(_numpy_seconds, self.stages))
        self.spent, self.is_forced = 0.0, wanted == "native"
        self.is_settled = wanted == "numpy" or not has_llvm()
        if self.is_forced and not has_llvm():
            raise ImportError("The native executor needs llvmlite. Install minigraph with its `fast` extra.")
        reason = "the `fast` extra is not installed" if self.is_settled else "the work so far would not repay compiling"
        self.choice = Choice("numpy", "it was asked for" if wanted == "numpy" else reason)

    def count_call(self) -> list[Row | None] | None:
        """Once it is time to compile, the arithmetic of each stage that should be native."""
        self.spent += self.seconds_per_call
        if not self._repays(COMPILE_KERNEL):
            return None
        rows, obstacle = self._unrolled
        if not self._repays(sum(COMPILE_KERNEL + COMPILE_TERM * row.size for row in rows if row)):
            return None
        if not any(rows):
            self.is_settled = True
            self.choice = Choice("numpy", obstacle or "there is nothing to compute")
            return None
        reason = "it was asked for" if self.is_forced else "the work repays compiling"
        self.choice = Choice("native", f"{reason}; one part runs in NumPy, as {obstacle}" if obstacle else reason)
        return rows

    def _repays(self, seconds: float) -> bool:
        return self.is_forced or EAGERNESS * self.spent >= seconds

    @functools.cached_property
    def _unrolled(self) -> tuple[list[Row | None], str]:
        rows: list[Row | None] = [None] * len(self.stages)
        obstacle = ""
        has_passes = any(stage.over_rows for stage in self.stages)
        for k, stage in sorted(enumerate(self.stages), key=lambda pair: not pair[1].over_rows):
            if stage.over_rows or not has_passes or (self.seconds_per_call < SMALL_CALL and not obstacle):
                try:
                    rows[k] = unrolled(stage)
                except CannotUnroll as error:
                    obstacle = str(error)
        return rows, obstacle


def _numpy_seconds(stage: Stage) -> float:
    sizes = [math.prod(value.shape) for value in stage.values]
    seconds = 0.0
    for k, step in enumerate(stage.steps, len(stage.inputs)):
        is_view = step.op in (ops.transpose_op, ops.reshape_op, ops.broadcast_op)
        entries = 0 if is_view else max(sizes[i] for i in (k, *step.inputs))
        seconds += NUMPY_STEP + NUMPY_ENTRY * entries * (4 if step.op in SLOW_OPS else 1)
    return seconds
