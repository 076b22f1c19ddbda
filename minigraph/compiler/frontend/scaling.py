"""Loss scaling in a program, whose last outputs say whether the scale suited its gradients.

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
from ...stable.loss_scaling import HIGHEST_LEVEL, TracedSweeps, descend_levels, loss_scale
from ..executors.runner import ExecutorChoice, Runner


class NoScaleFits(FloatingPointError):
    """One run of a program has one scale, and its gradients are too far apart for any."""


@revisiting()
def scales_and_checks(sweeps: TracedSweeps, outputs: list[Node]) -> tuple[list[Node], list[Node]]:
    """Return the scales that the outputs depend on, and the checks of their gradients, as `_Attempt` lists them."""
    graph = set(walk(outputs, as_computed)) if sweeps.gradients else set()
    if any(node.op is scan_op for node in graph):  # which may have taken the place of a gradient
        graph.update(walk(sweeps.gradients, as_computed))
    scales = [x for x in sweeps.scales.values() if x in graph]
    if not scales:
        return [], []
    gradients = [g for g in sweeps.gradients if g in graph and g.size]
    faults = [ops.where(ops.isfinite(g), 0.0, 1.0 + ops.isnan(g)).sum() for g in gradients]
    zeros = [ops.where(g == 0, 1.0, 0.0).sum() for g in gradients]
    sizes = [ops.where(abs(g) > 0, abs(g), 1.0).min() for g in gradients]
    return scales, [ops.stack([*faults, 0.0]).sum(), ops.stack([*zeros, 0.0]).sum(), ops.stack([*sizes, 1.0]).min()]


class _Attempt(NamedTuple):
    level: int
    outputs: list[Any]
    is_finite: bool
    fault_count: float
    zero_count: float
    smallest: float  # of the other entries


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
            (*outputs, fault_count), is_finite = self.executor.run(data)
            return outputs, is_finite and not fault_count
        run = self._at_latest_level(data) or self._at_highest_level(data)
        self.level = run.level
        return run.outputs, run.is_finite

    def _at_highest_level(self, data: list[Any]) -> _Attempt:
        """Return the run at the highest level that fits, unless it would lose an entry that a higher one has."""
        *higher, last = descend_levels(functools.partial(self._attempt, data))
        if not all(self._keeps_digits(run.smallest, last.level) for run in higher):
            raise NoScaleFits(
                "Some gradients are so large, and others so small, that one pass over the data cannot hold both. "
                "Change the units so that they are closer, or call .compute() on the data first."
            )
        return last

    def _at_latest_level(self, data: list[Any]) -> _Attempt | None:
        """Return the run at a level that was lowered, if that is still needed. In SI units it is on every call."""
        if (level := self.level) == HIGHEST_LEVEL:
            return None
        run = self._attempt(data, level)
        if run.fault_count or run.zero_count or not self._keeps_digits(run.smallest, level):  # a 0 may be a loss
            return None
        largest = min(np.finfo(dtype).max / loss_scale(level + 1, dtype) for dtype in self.dtypes)
        is_large = not self.is_lazy and any((abs(x) > largest).any() for x in run.outputs)
        return run if is_large or self._attempt(data, level + 1).fault_count else None

    def _keeps_digits(self, entry: float, level: int) -> bool:
        """Return whether an entry is at least 1 once scaled. Then no step is large enough for an underflow to show."""
        return bool(entry >= 1 / min(_scales_at(level, self.dtypes)))

    def _attempt(self, data: list[Any], level: int) -> _Attempt:
        values, is_finite = self.executor.run([*data, *_scales_at(level, self.dtypes)])
        return _Attempt(level, values[:-3], is_finite, *values[-3:])


@functools.cache
def _scales_at(level: int, dtypes: tuple[np.dtype, ...]) -> list[Array]:
    return [np.array(loss_scale(level, dtype)) for dtype in dtypes]
