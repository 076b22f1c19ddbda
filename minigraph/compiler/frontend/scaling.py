"""Loss scaling in a program, whose last output counts the faults: the entries of gradients that are not finite.

The scale is an argument, so that the program can run again at a lower level. A first try may have a constant instead,
since a known seed saves much of the work in a Jacobian.
"""

import functools
from typing import Any, NamedTuple

import numpy as np

from ... import ops
from ...core import Array, as_computed, walk
from ...loops.scan import scan_op
from ...ops import Node, revisiting
from ...stable.loss_scaling import HIGHEST_LEVEL, TracedSweeps, at_highest_level, loss_scale
from ..executors.runner import ExecutorChoice, Runner


@revisiting()
def scales_and_fault_count(sweeps: TracedSweeps, outputs: list[Node]) -> tuple[list[Node], Node]:
    """Return the scales that the outputs depend on, and `count_faults` of their gradients as a node."""
    gradients = sweeps.gradients
    graph = set(walk(outputs, as_computed)) if gradients else set()
    if any(node.op is scan_op for node in graph):  # which may have taken the place of a gradient
        graph.update(walk(gradients, as_computed))
    counts = [ops.where(ops.isfinite(g), 0.0, 1.0 + ops.isnan(g)).sum() for g in gradients if g in graph]
    return [x for x in sweeps.scales.values() if x in graph], ops.stack(counts).sum() if counts else ops.as_node(0.0)


class _Attempt(NamedTuple):
    level: int
    outputs: list[Any]
    is_finite: bool


class ScaledRunner:
    """Runs a program that may have a loss scale: in each of the `dtypes`, and either a constant or an argument."""

    def __init__(self, executor: Runner, dtypes: tuple[np.dtype, ...], has_constant_scale: bool) -> None:
        self.executor, self.dtypes, self.has_constant_scale = executor, dtypes, has_constant_scale
        self.is_lazy = executor.is_lazy
        self.level = HIGHEST_LEVEL  # of the latest run

    @property
    def choice(self) -> ExecutorChoice:
        return self.executor.choice

    def run(self, data: list[Any]) -> tuple[list[Any], bool]:
        """Return the outputs, and whether all is finite."""
        if not self.dtypes:
            return self.executor.run(data)
        if self.has_constant_scale:
            values, is_finite = self.executor.run(data)
            return values[:-1], is_finite and not values[-1]
        run = self._at_latest_level(data) or at_highest_level(functools.partial(self._attempt, data))[0]
        self.level = run.level
        return run.outputs, run.is_finite

    def _at_latest_level(self, data: list[Any]) -> _Attempt | None:
        """Return the run at a level that was lowered, if that is still needed. In SI units it is on every call."""
        if (level := self.level) == HIGHEST_LEVEL:
            return None
        run, fault_count = self._attempt(data, level)
        if fault_count or not run.is_finite:
            return None
        largest = min(np.finfo(dtype).max / loss_scale(level + 1, dtype) for dtype in self.dtypes)
        is_large = not self.is_lazy and any((abs(x) > largest).any() for x in run.outputs)
        return run if is_large or self._attempt(data, level + 1)[1] else None

    def _attempt(self, data: list[Any], level: int) -> tuple[_Attempt, int]:
        values, is_finite = self.executor.run([*data, *_scales_at(level, self.dtypes)])
        return _Attempt(level, values[:-1], is_finite), values[-1]


@functools.cache
def _scales_at(level: int, dtypes: tuple[np.dtype, ...]) -> list[Array]:
    return [np.array(loss_scale(level, dtype)) for dtype in dtypes]
