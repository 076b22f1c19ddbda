"""Pickle a graph of any depth: its nodes go in order, inputs first, so that pickle never recurses."""

import copyreg
import weakref
from typing import Any

from ..core.arithmetic import Elementwise
from ..core.backprop import alias, variable, walk
from ..core.node import Node, make, private
from ..core.op import Op
from .kinds import Composite, MultiOp, Reduction
from .spellings import BUILT_IN, is_built_in


class _Entry:
    """One node in a pickle. The pickler keeps it alive while it works, so nodes that are pickled together share it."""

    def __init__(self, node: Node, inputs: tuple["_Entry", ...]) -> None:
        self.node, self.inputs = node, inputs

    def __reduce__(self) -> tuple[Any, ...]:
        x = self.node
        value = x._value if x.op is None else None
        return _rebuilt, (
            x.op,
            self.inputs,
            x.options,
            value,
            x.requires_grad,
            x.equivalent is not None,
            x.name,
            x.grad,
        )


_entries: weakref.WeakValueDictionary[int, _Entry] = weakref.WeakValueDictionary()


def _reduce_node(root: Node) -> tuple[Any, ...]:
    entries: dict[Node, _Entry] = {}

    def sources(node: Node) -> tuple[Node, ...]:
        if entry := _entries.get(node.serial):
            entries[node] = entry
        return () if entry else node.inputs

    order = walk([root], sources)
    for node in order:
        if node not in entries:
            entries[node] = _entries[node.serial] = _Entry(node, tuple(entries[x] for x in node.inputs))
    return _last, ([entries[node] for node in order],)


def _last(nodes: list[Node]) -> Node:
    return nodes[-1]


def _rebuilt(
    op: Op | None, inputs: Any, options: Any, value: Any, requires_grad: bool, rewritten: bool, name: Any, grad: Any
) -> Node:
    if op is None:
        node = make(None, (), {}, private(value), requires_grad)
    elif op is alias and requires_grad:
        node = variable(*inputs)
    else:
        node = op.record(inputs, options, rewrite=rewritten)
    node.name, node._grad = name, grad
    return node


def _reduce_op(op: Op) -> tuple[Any, ...]:
    """The package's own go by name, as the layers know them by identity."""
    return (_built_in, (op.name,)) if is_built_in(op) else (object.__new__, (type(op),), vars(op))


def _built_in(name: str) -> Op:
    return BUILT_IN[name]


copyreg.pickle(Node, _reduce_node)
for _kind in (Op, Elementwise, Reduction, Composite, MultiOp):
    copyreg.pickle(_kind, _reduce_op)
