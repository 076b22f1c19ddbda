"""The NumPy executor: one call for each instruction, and each array freed after its last use."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...core import quiet_errors
from ..program.instructions import Instruction, Program, Scan
from ..program.numpy_kernels import numpy_kernel


class NumpyInterpreter:
    """A program as a list of NumPy calls."""

    def __init__(self, program: Program) -> None:
        self.outputs = program.outputs
        self.constants = [x.detail.array[()] if x.op == "constant" else None for x in program]
        self.arguments = [(k, x.detail) for k, x in enumerate(program) if x.op == "argument"]
        last_use = {source: k for k, x in enumerate(program) for source in x.inputs}
        finished: list[list[int]] = [[] for _ in program]
        for source in last_use.keys() - set(program.outputs):
            if program[source].shape or program[source].op == "scan":
                finished[last_use[source]].append(source)
        self.steps = [(k, _kernel(program, x), x.inputs, finished[k]) for k, x in enumerate(program) if x.inputs]

    @quiet_errors()
    def __call__(self, data: Sequence[Any]) -> list[Any]:
        values = self.constants.copy()
        for k, position in self.arguments:
            values[k] = data[position]
        for k, kernel, inputs, finished in self.steps:
            if len(inputs) == 2:
                values[k] = kernel(values[inputs[0]], values[inputs[1]])
            else:
                values[k] = kernel(*map(values.__getitem__, inputs))
            for source in finished:
                values[source] = None
        return [values[k] for k in self.outputs]


def _kernel(program: Program, x: Instruction) -> Callable[..., Any]:
    if x.op != "scan":
        return numpy_kernel(program, x)
    return functools.partial(run_scan, x.detail, NumpyInterpreter(x.detail.body))


def run_scan(scan: Scan, run_round: Callable[[Sequence[Any]], list[Any]], *inputs: Any) -> list[Any]:
    """Return a scan's results, with its loop in Python."""
    fixed, states = inputs[: scan.fixed], list(inputs[scan.fixed : scan.fixed + scan.states])
    items, kept = inputs[scan.fixed + scan.states :], [scan.body[k] for k in scan.body.outputs[scan.states :]]
    histories = [np.empty((scan.rounds, *x.shape), x.dtype) for x in kept]
    for t in range(scan.rounds):
        outputs = run_round([*fixed, *states, *(item[t] for item in items)])
        states = outputs[: scan.states]
        for rows, row in zip(histories, outputs[scan.states :], strict=True):
            rows[t] = row
    return [*states, *histories]
