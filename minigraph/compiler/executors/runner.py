"""Run the stages of a plan in turn, on this machine's processor."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..arguments import on_dask
from ..plan import Plan, Stage
from .choice import Choice, Chooser
from .scalars import Row
from .tiles import Tiles

Executor = Callable[..., list[Any]]  # from a stage's inputs and their number of rows, its results


def local_executor(stage: Stage, row: Row | None) -> Executor:
    if row is None:
        return Tiles(stage)
    from .native import Native  # LLVM is optional, and slow to load

    return Native(stage, row)


class Runner:
    is_lazy = False

    def __init__(self, plan: Plan, wanted: str) -> None:
        self.plan, self.chooser = plan, Chooser(plan, wanted)
        self.executors = [self.executor(stage, None) for stage, _, _ in plan.stages]
        self.fused: Callable[[list[Any]], list[Any] | None] | None = None  # a quicker call, to try first

    @property
    def choice(self) -> Choice:
        return self.chooser.choice

    def executor(self, stage: Stage, row: Row | None) -> Executor:
        return local_executor(stage, row)

    def __call__(self, data: list[Any]) -> tuple[list[Any], bool]:
        """The outputs, and whether they are all finite."""
        rows = None if self.chooser.is_settled else self.chooser.count_call()
        plan, executors = self.plan, self.executors
        if rows:  # in this order, so that another thread never finds it settled on the old executors
            executors = self.executors = list(map(self.executor, self.chooser.stages, rows))
            self.chooser.is_settled = True
        slots = data + plan.slots
        for execute, (_, reads, writes) in zip(executors, plan.stages, strict=True):
            for k, value in zip(writes, execute([slots[k] for k in reads], plan.rows), strict=True):
                slots[k] = value
        if rows and all(rows):
            from .native import fused

            self.fused = fused(plan, executors)
        values: list[Any] = []
        for k in plan.outputs:
            values.append(_for_the_user(slots[k], [*data, *values]))
        return values, all(np.isfinite(x).all() for x in values if not on_dask(x))


def _for_the_user(x: Any, others: Sequence[Any]) -> Any:
    """A NumPy number, or an array that is the user's to change."""
    if on_dask(x):
        return x.copy() if any(x is other for other in others) else x
    x = np.asarray(x)
    if not x.ndim:
        return x[()]
    is_shared = any(np.may_share_memory(x, other) for other in others if type(other) is np.ndarray)
    return x.copy() if is_shared or not x.flags.writeable else x
