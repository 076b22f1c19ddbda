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
    """Return the scales that the outputs depend on, and of their gradients `count_faults` and the smallest entry."""
    graph = set(walk(outputs, as_computed)) if sweeps.gradients else set()
    if any(node.op is scan_op for node in graph):  # which may have taken the place of a gradient
        graph.update(walk(sweeps.gradients, as_computed))
    scales = [x for x in sweeps.scales.values() if x in graph]
    if not scales:
        return [], []
    counts, sizes = [ops.as_node(0.0)], [ops.as_node(1.0)]
    for g in sweeps.gradients:
        if g in graph and g.size:
            counts.append(ops.where(ops.isfinite(g), 0.0, 1.0 + ops.isnan(g)).sum())
            sizes.append(ops.where(abs(g) > 0, abs(g), 1.0).min())
    return scales, [ops.stack(counts).sum(), ops.stack(sizes).min()]


class _Attempt(NamedTuple):
    level: int
    outputs: list[Any]
    is_finite: bool
    smallest: float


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
        *higher, last = (run for run, _ in descend_levels(functools.partial(self._attempt, data)))
        self.level = last.level
        if any(run.smallest < 1 / min(_scales_at(last.level, self.dtypes)) for run in higher):
            raise NoScaleFits(
                "Some gradients are so large, and others so small, that one pass over the data cannot hold both. "
                "Change the units so that they are closer, or call .compute() on the data first."
            )
        return last.outputs, last.is_finite

    def _attempt(self, data: list[Any], level: int) -> tuple[_Attempt, int]:
        (*outputs, fault_count, smallest), is_finite = self.executor.run([*data, *_scales_at(level, self.dtypes)])
        return _Attempt(level, outputs, is_finite, smallest), fault_count


@functools.cache
def _scales_at(level: int, dtypes: tuple[np.dtype, ...]) -> list[Array]:
    return [np.array(loss_scale(level, dtype)) for dtype in dtypes]
