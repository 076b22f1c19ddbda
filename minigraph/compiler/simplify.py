"""Rebuild a traced graph with duplicates merged, dead code dropped, constants folded and every dtype explicit.

The *careful* graph computes just what the eager one does. The *hopeful* graph also leaves out the steps that only
clear away a NaN. If they were needed, the NaN shows in the result, and the careful graph runs instead.
"""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from .. import ops
from ..core.backprop import as_computed, walk
from ..core.node import Node, make
from ..core.op import Op
from ..ops import BOOL, FLOAT64, Composite, Elementwise
from ..ops.tracing import Traced, is_weak, sample_type
from .rewrites import HOPEFUL, SAFE

LOGICAL = (ops.logical_and, ops.logical_or, ops.logical_not, ops.logical_xor)
ON_BOOLS: dict[Op, Op] = {
    ops.add: ops.logical_or,
    ops.maximum: ops.logical_or,
    ops.mul: ops.logical_and,
    ops.times: ops.logical_and,
}
# The position of the input that is a condition and not a number.
CONDITION: dict[Op, int] = {ops.where: 0, ops.masked: 1, ops.kink_at: 1}


def simplified(
    outputs: Sequence[Node], hopeful: bool, must_split: bool, within: Any = None, given: Any = None
) -> list[Node]:
    order = walk(outputs, as_computed)
    careful = _where_nan_could_hide(order, outputs) if hopeful else set(order)
    graph, new = within or Graph(must_split), given or dict[Node, Node]()
    for node in order:
        graph.hopeful = node not in careful
        if node in new:
            continue
        if ops.is_constant(node):
            new[node] = graph.constant(node.value)
        elif node.equivalent is not None:
            new[node] = graph.cast(new[node.equivalent], node.dtype)
            if isinstance(node.op, Composite):
                _name_steps(node, new)
        elif node.op is None:
            new[node] = node
        elif node.op is ops.weighted and graph.hopeful:
            new[node] = graph.typed(make(ops.times, node.inputs, {}, node._value, False), [new[x] for x in node.inputs])
        elif node.op not in SAFE and (expand := ops.expansion_of(node.op)) and node.op is not ops.norm_op:
            inputs = [
                ops.placeholder(x.shape, x.dtype, is_weak(x._value)) if ops.is_traced(x) else x.detach()
                for x in node.inputs
            ]
            inner = ops.as_node(expand(*inputs, **node.options))
            made = simplified(
                [inner], graph.hopeful, must_split, graph, dict(zip(inputs, (new[x] for x in node.inputs), strict=True))
            )
            new[node] = graph(ops.broadcast_op, graph.cast(made[0], node.dtype), shape=node.shape)
        elif isinstance(node.op, Elementwise):
            new[node] = graph.typed(node, [new[x] for x in node.inputs])
        else:
            new[node] = graph(node.op, *(new[x] for x in node.inputs), **node.options)
    return [new[node] for node in outputs]


def _name_steps(composite: Node, new: dict[Node, Node]) -> None:
    """An error about a step should name `prod`, say, and not the indexing that it is made of."""
    assert composite.op is not None
    start = max(x.serial for x in composite.inputs)
    for step in walk([composite], lambda node: [x for x in as_computed(node) if x.serial > start]):
        if step in new and new[step].op is not None:
            new[step].name = composite.op.name


def _where_nan_could_hide(order: list[Node], outputs: Sequence[Node]) -> set[Node]:
    """The nodes that feed a comparison or the like, which would turn a NaN into a plausible answer."""
    needed, careful = set(outputs), set[Node]()
    for node in reversed(order):
        if node not in needed or node.op is None:
            continue
        op = node.op
        drops_mask = False
        sources = node.inputs[:-1] if drops_mask else as_computed(node)
        needed.update(sources)
        if node in careful or not ops.is_built_in(op) or node.dtype == BOOL or op in (ops.power, ops.kink_at):
            careful.update(sources)
        elif op is ops.where:
            careful.add(node.inputs[0])
    return careful


class Graph:
    """Builds nodes, one for each distinct computation."""

    def __init__(self, must_split: bool) -> None:
        self.must_split = must_split  # the rows are in partitions, so nothing can run on all of them
        self.built: dict[Hashable, Node] = {}
        self.hopeful = False

    def __call__(self, op: Op, *inputs: Node, **params: Any) -> Node:
        """The simplest node that equals `op(*inputs, **params)`."""
        key = (op, *map(id, inputs), repr(params), self.hopeful)
        if key not in self.built:
            self.built[key] = self._rewritten(op, inputs, params)
        return self.built[key]

    def _rewritten(self, op: Op, inputs: tuple[Node, ...], params: dict[str, Any]) -> Node:
        # A broadcast stays a step of its own, so that folding never fills a full-size array.
        if op is not ops.broadcast_op and all(ops.is_constant(x) for x in inputs):
            return self.constant(op.evaluate([x.value for x in inputs], params))
        if isinstance(op, Elementwise) and any(x.op is ops.broadcast_op for x in inputs):
            narrow = self(op, *(x.inputs[0] if x.op is ops.broadcast_op else x for x in inputs))
            return self(ops.broadcast_op, narrow, shape=ops.declared_shape(op, [x.shape for x in inputs], {}))
        for rule in (*(HOPEFUL.get(op, ()) if self.hopeful else ()), *SAFE.get(op, ())):
            if (found := rule(self, *inputs, **params)) is not None:
                return self(ops.broadcast_op, found, shape=ops.declared_shape(op, [x.shape for x in inputs], params))
        return self.verbatim(op, *inputs, **params)

    def verbatim(self, op: Op, *inputs: Node, **params: Any) -> Node:
        if op is ops.broadcast_op and inputs[0].shape == params["shape"]:
            return inputs[0]
        key = (op, *map(id, inputs), repr(params))
        if key not in self.built:
            unknown = Traced((), FLOAT64).result_of(op, [x._value for x in inputs], params)
            self.built[key] = make(op, inputs, params, unknown, False)
        return self.built[key]

    def constant(self, value: Any, dtype: Any = None) -> Node:
        array = np.asarray(value, dtype)
        # Comparing large arrays would cost more than merging them saves.
        key = (array.dtype, array.shape, array.tobytes() if array.size <= 4096 else id(array))
        if key not in self.built:
            self.built[key] = make(None, (), {}, array[()], False)
        return self.built[key]

    def cast(self, x: Node, dtype: np.dtype[Any]) -> Node:
        if x.dtype == dtype:
            return x
        return self(ops.not_equal, x, self.constant(0, x.dtype)) if dtype == BOOL else self(ops.CASTS[dtype], x)

    def typed(self, node: Node, inputs: list[Node]) -> Node:
        """An elementwise node with NumPy's promotion spelled out, so that no executor needs to know it."""
        op = ops.power if node.op is ops.any_power else node.op
        if op in ops.CASTS.values():
            return self.cast(inputs[0], node.dtype)
        numbers = [x for i, x in enumerate(node.inputs) if CONDITION.get(op) != i]
        common = BOOL if op in LOGICAL else np.result_type(*(sample_type(x._value)(1) for x in numbers))
        if common == BOOL and op in ON_BOOLS:
            op = ON_BOOLS[op]
        elif common == BOOL and op not in LOGICAL:
            common = FLOAT64
        inputs = [self.cast(x, BOOL if CONDITION.get(op) == i else common) for i, x in enumerate(inputs)]
        return self.cast(self(op, *inputs), node.dtype)
