"""Rebuild a traced graph with duplicates merged, dead code dropped, constants folded and every dtype explicit.

The *careful* graph computes just what the eager one does. The *hopeful* graph also leaves out the steps that only
clear away a NaN. If they were needed, the NaN shows in the result, and the careful graph runs instead.
"""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from ..core import arrays
from ..core import elementwise as ew
from ..core.kinds import Composite, Elementwise
from ..core.node import NO_PARAMS, TRACED, TYPED, Node, as_computed, make, walk
from ..core.op import Op, samples
from ..core.values import BOOL, FLOAT64, Unknown, frozen
from .rewrites import HOPEFUL, SAFE

LOGICAL = (ew.logical_and, ew.logical_or, ew.logical_not, ew.kept)
ON_BOOLS: dict[Op, Op] = {
    ew.add: ew.logical_or,
    ew.maximum: ew.logical_or,
    ew.mul: ew.logical_and,
    ew.times: ew.logical_and,
}
# The position of the input that is a condition and not a number.
CONDITION: dict[Op, int] = {ew.where: 0, ew.keep: 1, ew.kinked: 1}


def simplified(outputs: Sequence[Node], hopeful: bool, must_split: bool) -> list[Node]:
    order = walk(outputs, as_computed)
    careful = _where_nan_could_hide(order, outputs) if hopeful else set(order)
    graph, new = Graph(must_split), dict[Node, Node]()
    for node in order:
        graph.hopeful = node not in careful
        if node.is_constant:
            new[node] = graph.constant(node.value)
        elif node.twin is not None:
            new[node] = graph.cast(new[node.twin], node.dtype)
            if isinstance(node.op, Composite):
                _name_steps(node, new)
        elif node.op is None:
            new[node] = node
        elif isinstance(node.op, Elementwise):
            new[node] = graph.typed(node, [new[x] for x in node.inputs])
        else:
            new[node] = graph(node.op, *(new[x] for x in node.inputs), **node.params)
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
        drops_mask = op in (ew.keep, ew.kept) and node not in careful
        sources = node.inputs[:-1] if drops_mask else as_computed(node)
        needed.update(sources)
        if node in careful or not op.built_in or node.dtype == BOOL or op in (ew.power, ew.kinked):
            careful.update(sources)
        elif op is ew.where:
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
        if op is not arrays.broadcast_op and all(x.is_constant for x in inputs):
            return self.constant(op.compute([x.value for x in inputs], params))
        if isinstance(op, Elementwise) and any(x.op is arrays.broadcast_op for x in inputs):
            narrow = self(op, *(x.inputs[0] if x.op is arrays.broadcast_op else x for x in inputs))
            return self(arrays.broadcast_op, narrow, shape=op.shape([x.shape for x in inputs]))
        for rule in (*(HOPEFUL.get(op, ()) if self.hopeful else ()), *SAFE.get(op, ())):
            if (found := rule(self, *inputs, **params)) is not None:
                return self(arrays.broadcast_op, found, shape=op.shape([x.shape for x in inputs], **params))
        return self.verbatim(op, *inputs, **params)

    def verbatim(self, op: Op, *inputs: Node, **params: Any) -> Node:
        if op is arrays.broadcast_op and inputs[0].shape == params["shape"]:
            return inputs[0]
        key = (op, *map(id, inputs), repr(params))
        if key not in self.built:
            unknown = Unknown(op.shape([x.shape for x in inputs], **params), op.dtype(inputs))
            self.built[key] = make(op, inputs, params, unknown, TRACED | TYPED)
        return self.built[key]

    def constant(self, value: Any, dtype: Any = None) -> Node:
        array = np.asarray(value, dtype)
        # Comparing large arrays would cost more than merging them saves.
        key = (array.dtype, array.shape, array.tobytes() if array.size <= 4096 else id(array))
        if key not in self.built:
            self.built[key] = make(None, (), NO_PARAMS, frozen(array), TYPED)
        return self.built[key]

    def cast(self, x: Node, dtype: np.dtype[Any]) -> Node:
        if x.dtype == dtype:
            return x
        return self(ew.not_equal, x, self.constant(0, x.dtype)) if dtype == BOOL else self(ew.CASTS[dtype], x)

    def typed(self, node: Node, inputs: list[Node]) -> Node:
        """An elementwise node with NumPy's promotion spelled out, so that no executor needs to know it."""
        op = node.op
        assert op is not None
        if op in ew.CASTS.values():
            return self.cast(inputs[0], node.dtype)
        numbers = [x for i, x in enumerate(node.inputs) if CONDITION.get(op) != i]
        common = BOOL if op in LOGICAL else np.result_type(*samples(numbers))
        if common == BOOL and op in ON_BOOLS:
            op = ON_BOOLS[op]
        elif common == BOOL and op not in LOGICAL:
            common = FLOAT64
        inputs = [self.cast(x, BOOL if CONDITION.get(op) == i else common) for i, x in enumerate(inputs)]
        return self.cast(self(op, *inputs), node.dtype)
