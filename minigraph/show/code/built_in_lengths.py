"""The lengths that a graph has built in. The code asserts them, as it would be wrong for any other.

Python turns `0.1 / len(x)` into 0.02, and `x[len(x) // 2:]` into `x[2:]`, before any node sees them. So the numbers in
the graph are held against the lengths of its inputs, and against the source of a function that was recorded.
"""

import math
from collections.abc import Iterable, Mapping
from types import CodeType

import numpy as np

from ... import ops
from ...ops import Node
from ...stable.patterns import equals
from ..outline.boxes import Outline
from ..outline.counts import TypedCount
from .lengths import picks_labels
from .retrace import inputs_of

READ_A_LENGTH = {"len", "shape", "size"}
EVERYDAY_NUMBERS = {0.5, 1, 2}  # which are taken for a length only if the function reads one


def built_in_lengths(outline: Outline, counts: Mapping[Node, TypedCount]) -> set[int]:
    """Return the lengths that the graph's constants may have been computed from."""
    constants = [x for x in _constants(outline.order) if x not in outline.given and x not in counts]
    shapes = {x.shape for x in inputs_of(outline)}
    codes = _recorded_codes(outline.order)
    reads_a_length = any(READ_A_LENGTH.intersection(code.co_names) for code in codes)
    has_plain_use = bool(counts) or any(map(picks_labels, outline.order))
    if reads_a_length and not (has_plain_use and _is_all_written(outline.order, constants, codes)):
        return set().union(*shapes)
    numbers = {abs(float(x.value)) for x in constants if not x.shape}
    counted = _counted_by(numbers if reads_a_length else numbers - EVERYDAY_NUMBERS, shapes)
    filled = [x.shape for x in constants if x.size > 1 and np.all(x.value == x.value.flat[0])]  # as by `full_like`
    return {count.n for count in counts.values()}.union(*counted, *filled)


def _recorded_codes(graph: Iterable[Node]) -> set[CodeType]:
    calls = {node.call for node in graph}
    return {code for call in calls if call for code in call.stack()[0].codes}


def _counted_by(numbers: set[float], shapes: set[ops.Shape]) -> list[ops.Shape]:
    """Return the axes, and the whole shapes, whose count of entries gives one of the numbers."""
    axes = {(n,) for shape in shapes for n in shape}
    return [lengths for lengths in axes | shapes if numbers & _usual_numbers(math.prod(lengths))]


def _constants(graph: Iterable[Node]) -> set[Node]:
    """Return the constants that the steps use, but for the 2 of a square."""
    found = set()
    for node in graph:
        is_square = node.op is ops.power and equals(node.inputs[1], 2)
        found |= {x for x in node.inputs[: 1 if is_square else None] if x.op is None and not x.requires_grad}
    return found


def _is_all_written(graph: Iterable[Node], constants: Iterable[Node], codes: Iterable[CodeType]) -> bool:
    """Return whether the source has each of the constants, and each number in an index, as it stands."""
    written = [0, *(abs(x) for code in codes for x in code.co_consts if isinstance(x, int | float))]
    keys = [part for node in graph for part in node.options.get("key", ())]
    ends = [end for part in keys if type(part) is slice for end in (part.start, part.stop, part.step)]
    numbers = [x.value for x in constants if x.dtype.kind == "f" or not x.shape]
    return all(np.isin(np.abs(x), written).all() for x in [*numbers, *(x for x in keys + ends if type(x) is int)])


def _usual_numbers(n: int) -> set[float]:
    """Return what formulas often make of the count n."""
    numbers = {n, n - 1, 2 * n, n / 2, math.sqrt(n)} if n > 1 else set()
    return numbers | {1 / x for x in numbers}


def indexed_lengths(graph: Iterable[Node]) -> set[int]:
    """Return the lengths of the axes that are indexed by plain numbers, as a loop over `range(len(x))` leaves them."""
    found = set()
    for node in graph:
        if node.op in (ops.index_op, ops.assign_op) and ops.is_traced(node) and not picks_labels(node):
            arrays = iter(node.inputs[1 if node.op is ops.index_op else 2 :])
            key = [next(arrays) if part == ops.ARRAY else part for part in node.options["key"] if part is not None]
            for part, length in zip([part for part in key if part is not ...], node.inputs[0].shape, strict=False):
                is_bounded = type(part) is slice and part.stop is not None and part.stop > 0
                if is_bounded or (type(part) is int and part >= 0) or (type(part) is Node and not ops.is_traced(part)):
                    found.add(length)
    return found
