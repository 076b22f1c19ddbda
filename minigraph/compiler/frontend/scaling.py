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
    """A program computes with gradients that are too far apart for any one scale."""


class Scaling(NamedTuple):
    scales: list[Node]  # those that the outputs depend on
    checks: list[Node]  # of the gradients, as `_Attempt` lists them
    only_returns_gradients: bool  # and computes nothing from them, so that no overflow can hide


@revisiting()
def scaling_of(sweeps: TracedSweeps, outputs: list[Node]) -> Scaling:
    steps = walk(outputs, as_computed) if sweeps.gradients else []
    has_loop = any(node.op is scan_op for node in steps)  # which may have taken the place of a gradient
    graph = {*steps, *(walk(sweeps.gradients, as_computed) if has_loop else ())}
    scales = [x for x in sweeps.scales.values() if x in graph]
    if not scales:
        return Scaling([], [], False)
    gradients = [g for g in sweeps.gradients if g in graph and g.size]
    faults = [ops.where(ops.isfinite(g), 0.0, 1.0 + ops.isnan(g)).sum() for g in gradients]
    zeros = [ops.where(g == 0, 1.0, 0.0).sum() for g in gradients]
    sizes = [ops.where(abs(g) > 0, abs(g), 1.0).min() for g in gradients]
    checks = [ops.stack([*faults, 0.0]).sum(), ops.stack([*zeros, 0.0]).sum(), ops.stack([*sizes, 1.0]).min()]
    return Scaling(scales, checks, not has_loop and _are_only_copied(set(gradients), steps))


def _are_only_copied(gradients: set[Node], steps: list[Node]) -> bool:
    for node in steps:
        if not gradients.isdisjoint(as_computed(node)):
            if node.op not in (ops.identity, ops.reshape_op, *ops.CASTS.values()):
                return False
            gradients.add(node)
    return True


class _Attempt(NamedTuple):
    level: int
    outputs: list[Any]
    is_finite: bool
    fault_count: float
    zero_count: float
    smallest: float  # of the other entries


class ScaledRunner:
    """Runs a program that may have loss scales, which are either constants or arguments."""

    def __init__(self, executor: Runner, scaling: Scaling, has_constant_scale: bool) -> None:
        self.executor, self.has_constant_scale = executor, has_constant_scale
        self.dtypes, self.can_merge = tuple(x.dtype for x in scaling.scales), scaling.only_returns_gradients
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
        """Return the run at the highest level that fits, with any entries that only a higher one can hold."""
        *higher, last = descend_levels(functools.partial(self._attempt, data))
        finer = [run for run in higher if not self._keeps_digits(run.smallest, last.level)]
        if finer and not self.can_merge:
            raise NoScaleFits(
                "Some gradients are so large, and others so small, that one pass over the data cannot hold both. "
                "Change the units so that they are closer, or call .compute() on the data first."
            )
        outputs = last.outputs
        for run in reversed(finer):
            outputs = [np.where(np.isfinite(x), x, lower)[()] for x, lower in zip(run.outputs, outputs, strict=True)]
        return last._replace(outputs=outputs)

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
