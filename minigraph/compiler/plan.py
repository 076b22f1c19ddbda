"""Arrange a graph in stages: passes over the rows, and between them the steps that run whole.

A cost, its gradient and its Hessian are all sums over rows, so they share one pass. An executor only has to know
how to run a stage on a block of rows.
"""

import math
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .. import ops
from ..core.backprop import walk
from ..core.node import Node
from ..core.op import Op
from ..ops import Shape
from .rows import Split, split

Layout = tuple[int | None, ...]  # the strides that a kernel is built for, and None for those that it looks up
LARGEST_KNOWN_CONSTANT = 2**16
AS_TYPED = {"scatter": "index", "times": "mul"}  # the engine's own ops
FEWEST_ROWS = 16  # with fewer, everything runs whole


@dataclass(frozen=True)
class Value:
    """An array within a stage. `axis` is the one that is cut into blocks."""

    shape: Shape
    dtype: np.dtype[Any]
    axis: int | None

    def block_shape(self, rows: int) -> Shape:
        return tuple(rows if k == self.axis else n for k, n in enumerate(self.shape))

    @property
    def width(self) -> int:
        """Entries per row, or in all if it has no rows."""
        return math.prod(self.block_shape(1))

    def by_columns(self, rows: int) -> Any:
        """Room for a result, laid out so that a kernel stores neighbouring rows in one piece."""
        shape, axis = self.block_shape(rows), self.axis
        if axis is None:
            return np.empty(shape, self.dtype)
        return np.moveaxis(np.empty((*shape[:axis], *shape[axis + 1 :], rows), self.dtype), -1, axis)

    def layout_of(self, array: Any) -> Layout:
        """In column-major data the distance between columns depends on the number of rows, so it is left open."""
        is_by_columns = self.axis is not None and array.strides[self.axis] == array.itemsize
        return tuple(
            stride if k == self.axis or (n > 1 and not is_by_columns) else None
            for k, (n, stride) in enumerate(zip(self.shape, array.strides, strict=True))
        )


@dataclass(frozen=True)
class Step:
    op: Op
    inputs: tuple[int, ...]
    params: dict[str, Any]
    value: Value
    merge: Op | None
    name: str  # of the op that the user wrote

    def block_params(self, rows: int) -> dict[str, Any]:
        return {**self.params, "shape": self.value.block_shape(rows)} if "shape" in self.params else self.params


@dataclass(frozen=True)
class Stage:
    """A straight-line program. Its values are numbered inputs first, then steps."""

    inputs: list[Value] = field(compare=False)
    constants: dict[int, Any] = field(compare=False)  # the small inputs that are known already
    steps: list[Step] = field(compare=False)
    outputs: list[int] = field(compare=False)
    over_rows: bool
    token: uuid.UUID = field(default_factory=uuid.uuid4)  # identifies the stage in other processes

    @property
    def values(self) -> list[Value]:
        return [*self.inputs, *(step.value for step in self.steps)]

    @property
    def results(self) -> list[Step]:
        return [self.steps[k - len(self.inputs)] for k in self.outputs]


@dataclass
class Plan:
    """Stages that read and write numbered slots. The arguments fill the first slots."""

    rows: int
    slots: list[Any]  # those after the arguments: a constant, or None
    stages: list[tuple[Stage, list[int], list[int]]]  # each with the slots that it reads and writes
    outputs: list[int]


def planned(arguments: Sequence[Node], outputs: Sequence[Node], remote: Mapping[Node, int]) -> Plan:
    """The plan for `outputs`. The rows are the given axes of the `remote` arrays, or else the longest axis of all."""
    order = walk(outputs)
    leaves = [node for node in order if node.op is None]
    longest = max((n for node in leaves for n in node.shape if n >= FEWEST_ROWS), default=0)
    rows = next((node.shape[axis] for node, axis in remote.items()), longest)
    cut = {node: node.shape.index(rows) for node in leaves if rows in node.shape and rows >= FEWEST_ROWS} | {**remote}
    splits, times = _schedule(order, cut, rows)

    kept, stages = set(outputs), []  # the nodes that outlive their stage
    for time in range(max(times.values(), default=0), -1, -1):
        if results := [node for node in order if node in kept and node.op is not None and times[node] == time]:
            stage, read = _stage(results, time, splits, times)
            stages.append((stage, read, results))
            kept.update(read)
    slot = {node: k for k, node in enumerate(dict.fromkeys([*arguments, *leaves, *(n for n in order if n in kept)]))}
    return Plan(
        rows,
        [np.asarray(node.value) if ops.is_constant(node) else None for node in slot][len(arguments) :],
        [(stage, [slot[x] for x in read], [slot[x] for x in results]) for stage, read, results in reversed(stages)],
        [slot[node] for node in outputs],
    )


def _schedule(order: list[Node], cut: dict[Node, int], rows: int) -> tuple[dict[Node, Split], dict[Node, int]]:
    """How each node splits, and its earliest stage: odd for passes over the rows, even for whole steps."""
    splits: dict[Node, Split] = {}
    times: dict[Node, int] = {}
    for node in order:
        candidates = sorted((i for i, x in enumerate(node.inputs) if x in cut), key=lambda i: -node.inputs[i].size)
        found = next(filter(None, (split(node, i, cut[node.inputs[i]]) for i in candidates)), None)
        if not candidates and node.op is ops.broadcast_op and rows >= FEWEST_ROWS:
            found = _broadcast_over_rows(node, rows)
        if found:
            splits[node] = found
            if found.axis is not None:
                cut[node] = found.axis
        ready = [times[x] + (x in splits and not _streams(node, i, splits)) for i, x in enumerate(node.inputs)]
        time = max(ready, default=0)
        times[node] = time + (time % 2 != bool(found))
    return splits, times


def _broadcast_over_rows(node: Node, rows: int) -> Split | None:
    narrow = (1,) * (node.ndim - node.inputs[0].ndim) + node.inputs[0].shape
    return next((Split((None,), k) for k, n in enumerate(node.shape) if n == rows and narrow[k] == 1), None)


def _streams(node: Node, i: int, splits: Mapping[Node, Split]) -> bool:
    """Whether input `i` can be made block by block, as `node` needs it. Recomputing is cheaper than storing."""
    x = node.inputs[i]
    return node in splits and x in splits and splits[x].axis is not None and splits[x].axis == splits[node].inputs[i]


def _stage(
    results: list[Node], time: int, splits: Mapping[Node, Split], times: Mapping[Node, int]
) -> tuple[Stage, list[Node]]:
    # A later stage looks for the entry that equals the maximum, and recomputing it could change its last bit.
    stored = {x.inputs[0] for x, how in splits.items() if how.merge in (ops.max_op, ops.min_op) and times[x] < time}

    def is_local(node: Node, i: int) -> bool:
        x = node.inputs[i]
        return _streams(node, i, splits) and x not in stored if time % 2 else x.op is not None and times[x] == time

    def cut_of(node: Node, i: int) -> int | None:
        return splits[node].inputs[i] if time % 2 else None

    nodes = walk(results, lambda node: [x for i, x in enumerate(node.inputs) if is_local(node, i)])
    uses = [(x, cut_of(node, i)) for node in nodes for i, x in enumerate(node.inputs) if not is_local(node, i)]
    read = {key: k for k, key in enumerate({(id(x), axis): None for x, axis in uses})}
    by_id = {id(x): x for x, _ in uses}
    sources = [by_id[key] for key, _ in read]
    position = {node: len(read) + k for k, node in enumerate(nodes)}
    steps = []
    for node in nodes:
        assert node.op is not None
        how = splits.get(node, Split(()))
        inputs = (position[x] if is_local(node, i) else read[id(x), cut_of(node, i)] for i, x in enumerate(node.inputs))
        value = Value(node.shape, node.dtype, how.axis)
        steps.append(
            Step(
                node.op,
                tuple(inputs),
                node.options,
                value,
                how.merge,
                node.name or AS_TYPED.get(node.op.name, node.op.name),
            )
        )
    specs = [Value(x.shape, x.dtype, axis) for x, (_, axis) in zip(sources, read, strict=True)]
    constants = {
        k: np.asarray(x.value)
        for k, x in enumerate(sources)
        if ops.is_constant(x) and specs[k].axis is None and x.size <= LARGEST_KNOWN_CONSTANT
    }
    return Stage(specs, constants, steps, [position[node] for node in results], bool(time % 2)), sources
