"""The graph again, on inputs that are not known yet. Every number of the page is a node of it, with a slot."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ... import ops
from ...core import initial_gradient, step_on_nodes, steps_to, walk
from ...ops import Node, constant, op_of
from ...ops.math.elementwise import detach
from ...stable.bypass import bypassed_gradients
from ...stable.passes import Pass, sweep_back
from ...transforms.tape import as_variable
from ..formula.tree import evaluate_formula
from ..lesson.readings import Reading
from ..outline.boxes import Box


class Copies(dict[Node, Node]):
    """A copy of each step, on the copies that are given for some. Stable forms apply afresh.

    A constant that was `detached` from a step follows that step.
    """

    def __init__(self, given: Mapping[Node, Node], detached: Mapping[Node, Node]) -> None:
        super().__init__(given)
        self.detached = detached

    def __missing__(self, root: Node) -> Node:
        for node in walk([root], lambda node: () if node in self else node.inputs):
            if node in self:
                continue
            if node in self.detached:
                self[node] = ops.as_node(detach(self[self.detached[node]]))
            elif node.inputs:
                self[node] = op_of(node).record(tuple(self[source] for source in node.inputs), node.options)
            else:
                self[node] = node
        return self[root]


class Replay:
    """The program as it grows. Each part of the page adds its `arguments` and `outputs`, and then it is printed."""

    def __init__(self, root: Node, inputs: Mapping[Box, np.dtype], detached: Mapping[Node, Node]) -> None:
        self.arguments: list[Node] = []
        self.outputs: dict[Node, int] = {}
        self.optional: set[Node] = set()  # the outputs that a live page can do without
        self.given: dict[Node, Node] = {}
        self._slots: dict[tuple[str, Any], int] = {}
        for box, dtype in inputs.items():
            array = self.new_argument(box.node.shape, dtype)
            pieces = box.group.entries(array) if box.group else {box.node: array}
            self.given |= {node: as_variable(x) if node.requires_grad else x for node, x in pieces.items()}
        self.copies = Copies(self.given, detached)
        self.result = self.copies[root]
        self.in_graph = set(self.copies)
        self.handed: list[tuple[Node, Node, Any]] = []  # each step, one of its inputs, and the gradient between
        self.gradients = self._sweep() if root.size == 1 and root.requires_grad else {}

    def new_argument(self, shape: ops.Shape, dtype: np.dtype) -> Node:
        self.arguments.append(ops.placeholder(shape, dtype))
        return self.arguments[-1]

    def output(self, node: Any, is_optional: bool = False) -> int:
        """Return the slot in which the page's script finds the node's numbers."""
        node = ops.as_node(node)
        if not is_optional:
            self.optional.discard(node)
        elif node not in self.outputs:
            self.optional.add(node)
        return self.outputs.setdefault(node, len(self.outputs))

    def slot(self, reading: Reading) -> int:
        if (key := (reading.kind, reading.subject)) not in self._slots:
            self._slots[key] = self.output(self._node_for(reading))
        return self._slots[key]

    def _node_for(self, reading: Reading) -> Any:
        subject = reading.subject
        if not isinstance(subject, Node):
            return self.copies[evaluate_formula(subject)]
        if reading.kind == "value":
            return self.copies[subject]
        if reading.kind == "plain":
            return op_of(subject).record(self.copies[subject].inputs, subject.options, rewrite=False)
        return self._gradient(subject) if reading.kind == "gradient" else _norm(self._gradient(subject))

    def _gradient(self, node: Node) -> Node:
        if node not in self.in_graph:  # it stacks a group, so it stacks their gradients too
            return op_of(node).record(tuple(map(self._gradient, node.inputs)), node.options)
        gradient = self.gradients.get(self.copies[node])
        return constant(np.zeros(node.shape)) if gradient is None else ops.as_node(gradient.array)

    def _sweep(self) -> dict[Node, Any]:
        """Return the gradient at every node as a node, also at those that a stable form goes around."""

        def step(node: Node, g: Any) -> Iterator[tuple[Node, Any]]:
            for source, gradient in step_on_nodes(node, g):
                self.handed.append((node, source, gradient))
                yield source, gradient

        root, steps = self.result, steps_to(self.result)
        carried = sweep_back(root, constant(initial_gradient(root)), None, steps, step, None, Pass.WIDE)
        return carried | bypassed_gradients(root, steps, carried, on_nodes=True)


def _norm(array: Node) -> Any:
    largest = ops.max(abs(array))
    is_ordinary = (largest > 0) & (largest < np.inf)
    return ops.where(is_ordinary, largest * ops.sqrt(ops.sum(ops.square(array / largest))), largest)
