"""The lengths that a graph has built in. The code asserts them, as it would be wrong for any other."""

import dis
from collections.abc import Iterable, Sequence
from itertools import pairwise
from types import CodeType

import numpy as np

from ... import ops
from ...ops import Node
from ..outline.counts import LEAST_COUNT
from .lengths import picks_labels

LENGTH_NAMES = ("len", "shape", "size")
NAMING_OPCODES = {*dis.hasname, *dis.haslocal, *dis.hasfree}


def lengths_in_constants(graph: Sequence[Node], inputs: Iterable[Node]) -> set[int]:
    """Return the lengths that the graph's constants may have come from.

    Python turns `0.1 / len(x)` into 0.02, and `x[len(x) // 2:]` into `x[2:]`, before any node sees them. So if a
    recorded function uses a length, any of them may be built in.
    """
    lengths = {n for x in inputs for n in x.shape}
    may_count_rows = any(map(picks_labels, graph))
    if any(_uses_a_length(code, may_count_rows) for code in _recorded_codes(graph)) or any(map(_limits_index, graph)):
        return lengths
    divisors = [node.inputs[1] for node in graph if node.op is ops.div]
    counts = {float(x.value) for x in divisors if _is_typed(x) and not x.shape and x.value >= LEAST_COUNT}
    return {n for n in lengths if n in counts} | {n for x in filter(_is_filled, graph) for n in x.shape}


def _recorded_codes(graph: Iterable[Node]) -> set[CodeType]:
    calls = {node.call for node in graph}
    return {code for call in calls if call for code in call.stack()[0].codes}


def _limits_index(node: Node) -> bool:
    """Return whether the step holds an integer below a number, as `np.interp` and `np.take` do with a length."""
    is_limit = node.op is not None and node.op.name in ("minimum", "clip", "remainder")
    return is_limit and node.dtype.kind in "iu" and any(map(_is_typed, node.inputs))


def _is_filled(node: Node) -> bool:
    """Return whether it is a constant such as `np.full_like` makes."""
    return _is_typed(node) and node.size > 1 and bool(np.all(node.value == node.value.flat[0]))


def _is_typed(node: Node) -> bool:
    return node.op is None and not node.requires_grad and not node.name


def _uses_a_length(code: CodeType, may_count_rows: bool) -> bool:
    """Return whether the code reads a length, other than to count rows by `np.arange(len(y))` or `np.arange(m)`."""
    names, stores = _names_in_order(code)
    lengths, counted = set(LENGTH_NAMES), {name for before, name in pairwise(names) if before == "arange"}
    for k, name in enumerate(names):
        if name not in lengths or k in stores:
            continue
        end = k + 2 if name == "len" else k + 1  # of `len(y)` or `y.shape`
        is_assigned = end in stores and end + 1 not in stores and names.index(names[end]) == end
        if may_count_rows and is_assigned and names[end] in counted:  # m = len(y)
            lengths.add(names[end])
        elif not (may_count_rows and "arange" in names[max(k - 2, 0) : k]):
            return True
    return False


def _names_in_order(code: CodeType) -> tuple[list[str], set[int]]:
    """Return the names that the code mentions, and the positions at which it assigns a local variable."""
    names, stores = list[str](), set[int]()
    for instruction in dis.get_instructions(code):
        if instruction.opcode in NAMING_OPCODES:
            both = instruction.argval if isinstance(instruction.argval, tuple) else [instruction.argval]
            count = instruction.opname.count("STORE_FAST")  # Python may fuse two instructions
            stores.update(range(len(names), len(names) + count))
            names += both
    return names, stores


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
