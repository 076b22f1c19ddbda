"""Loss scaling in a program, whose last output counts the faults: the entries of gradients that are not finite.

The scale is an argument, so that the program can run again at a lower level. Only the first try has a constant, since
a known seed saves much of the work in a Jacobian.
"""

import functools
from typing import Any

import numpy as np

from ... import ops
from ...core import Array, as_computed, walk
from ...loops.scan import scan_op
from ...ops import Node, revisiting
from ...stable.loss_scaling import HIGHEST_LEVEL, TracedSweeps, at_highest_level, loss_scale
from ..executors.runner import ExecutorChoice, Runner


@revisiting()
def scales_and_faults(sweeps: TracedSweeps, outputs: list[Node]) -> tuple[list[Node], list[Node]]:
    """Return the scales that the outputs depend on and, if there are any, the one more output."""
    gradients = sweeps.gradients
    graph = set(walk(outputs, as_computed)) if gradients else set()
    if any(node.op is scan_op for node in graph):  # which may have taken the place of a gradient
        graph.update(walk(gradients, as_computed))
    scales = [x for x in sweeps.scales.values() if x in graph]
    counts = [ops.where(ops.isfinite(g), 0.0, 1.0).sum() for g in gradients if g in graph]
    return (scales, [ops.stack(counts).sum() if counts else ops.as_node(0.0)]) if scales else ([], [])


class ScaledRunner:
    """Runs a program that may have a loss scale: in each of the `dtypes`, and either a constant or an argument."""

    def __init__(self, runner: Runner, dtypes: tuple[np.dtype, ...], has_constant_scale: bool) -> None:
        self.runner, self.dtypes, self.has_constant_scale = runner, dtypes, has_constant_scale
        self.is_lazy = runner.is_lazy
        self.has_overflowed = False  # in the latest run, at the highest level

    @property
    def choice(self) -> ExecutorChoice:
        return self.runner.choice

    def run(self, data: list[Any]) -> tuple[list[Any], bool]:
        """Return the outputs, and whether all is finite."""
        if not self.dtypes:
            return self.runner.run(data)
        if self.has_constant_scale:
            values, is_finite = self.runner.run(data)
            return values[:-1], is_finite and not values[-1]
        return at_highest_level(functools.partial(self._run_at, data))[0]

    def _run_at(self, data: list[Any], level: int) -> tuple[tuple[list[Any], bool], int]:
        values, is_finite = self.runner.run([*data, *scales_at(level, self.dtypes)])
        self.has_overflowed = level < HIGHEST_LEVEL
        return (values[:-1], is_finite), values[-1]


@functools.cache
def scales_at(level: int, dtypes: tuple[np.dtype, ...]) -> list[Array]:
    return [np.array(loss_scale(level, dtype)) for dtype in dtypes]
