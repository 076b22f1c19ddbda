"""Run the stages of a plan in turn."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...core.node import Node
from ..plan import planned
from .tiles import Tiles

Executor = Callable[[Sequence[Any], int], list[Any]]  # from a stage's inputs and their rows, its results


class Choice(NamedTuple):
    name: str
    reason: str

    def __str__(self) -> str:
        return f"{self.name}: {self.reason}"


class Runner:
    is_lazy = False

    def __init__(self, arguments: Sequence[Node], outputs: Sequence[Node], wanted: str) -> None:
        self.plan = planned(arguments, outputs)
        self.executors: list[Executor] = [Tiles(stage) for stage, _, _ in self.plan.stages]
        self.choice = Choice("numpy", "it was asked for")

    def __call__(self, data: list[Any]) -> tuple[list[Any], bool]:
        """The outputs, and whether they are all finite."""
        plan = self.plan
        slots = data + plan.slots
        for execute, (_, reads, writes) in zip(self.executors, plan.stages, strict=True):
            for k, value in zip(writes, execute([slots[k] for k in reads], plan.rows), strict=True):
                slots[k] = value
        values: list[Any] = []
        for k in plan.outputs:
            x = np.asarray(slots[k])
            is_shared = not x.flags.writeable or any(np.may_share_memory(x, other) for other in (*data, *values))
            values.append(x.copy() if x.ndim and is_shared else x if x.ndim else x[()])
        return values, all(np.isfinite(x).all() for x in values)
