"""The lengths that a graph has built in. The code asserts them, as it would be wrong for any other."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ... import ops
from ...ops import Node
from ...ops.base.decisions import is_literal
from ...recording.calls import RecordedCall
from ..outline.counts import LEAST_COUNT
from .length_reads import reads_a_length
from .lengths import Axis, origin, picks_labels


def built_in_lengths(graph: Sequence[Node], inputs: Iterable[Node], copies: Mapping[Node, Node]) -> set[int]:
    """Return the lengths of the inputs that must not change. Where it is not clear which, that is all of them.

    `copies` are the graph's nodes as `retrace` has built them again.
    """
    traced_inputs = {copies[x] for x in inputs}
    lengths = {n for x in traced_inputs for n in x.shape}
    calls = {call.stack()[0] for call in {node.call for node in graph} if call}
    by_serial = {node.serial: copy for node, copy in copies.items()}
    iterated = {serial for call in calls for serial in call.iterated}
    if _may_hide_a_length(graph, calls) or not iterated <= by_serial.keys():
        return lengths
    axes = {*_axes_indexed_by_number(copies.values()), *((by_serial[serial], 0) for serial in iterated)}
    sources = [origin(node, k, traced_inputs)[-1] for node, k in axes if ops.is_traced(node)]
    if any(node not in traced_inputs for node, _ in sources):  # as in a loop over x[1:]
        return lengths
    return {node.shape[k] for node, k in sources} | {n for n in _typed_divisors(graph) & lengths if n >= LEAST_COUNT}


def _may_hide_a_length(graph: Sequence[Node], calls: Iterable[RecordedCall]) -> bool:
    """Return whether a constant may have come from a length, as Python turns `0.1 / len(x)` into 0.02."""
    has_labels = any(map(picks_labels, graph))
    is_read = any(reads_a_length(code, but_to_pick_labels=has_labels) for call in calls for code in call.codes)
    return is_read or any(_clamps_an_index(node) or _is_filled(node) for node in graph)


def _clamps_an_index(node: Node) -> bool:
    """Return whether the step holds an integer below a number, as `np.interp` and `np.take` do with a length."""
    is_clamp = node.op is not None and node.op.name in ("minimum", "clip", "remainder")
    return is_clamp and node.dtype.kind in "iu" and any(map(is_literal, node.inputs))


def _is_filled(node: Node) -> bool:
    """Return whether it is a constant such as `np.ones_like` makes."""
    return is_literal(node) and node.size > 1 and bool(np.all(node.value == node.value.flat[0]))


def _typed_divisors(graph: Iterable[Node]) -> set[Any]:
    divisors = (node.inputs[1] for node in graph if node.op is ops.div)
    return {x.value.item() for x in divisors if is_literal(x) and not x.shape}


def _axes_indexed_by_number(graph: Iterable[Node]) -> Iterator[Axis]:
    """Yield the axes with a position that is counted from the start, as a loop over their entries leaves them."""
    for node in graph:
        if node.op in (ops.index_op, ops.assign_op) and not picks_labels(node):
            x, arrays = node.inputs[0], iter(node.inputs[1 if node.op is ops.index_op else 2 :])
            key = [next(arrays) if part == ops.ARRAY else part for part in node.options["key"] if part is not None]
            skipped = 0  # the further axes that an ellipsis stands for
            for k, part in enumerate(key):
                if part is ...:
                    skipped = x.ndim - len(key)
                elif _is_position(part):
                    yield x, k + skipped


def _is_position(part: Any) -> bool:
    if type(part) is slice:
        return part.stop is not None and part.stop > 0
    return part >= 0 if type(part) is int else type(part) is Node and not ops.is_traced(part)
