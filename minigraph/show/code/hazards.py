"""Where an entry that goes unused could be NaN or infinite, so that multiplying its gradient by zero would not do."""

from collections.abc import Mapping, Sequence

import numpy as np

from ... import ops
from ...core import as_computed, backprop, walk
from ...ops import Node
from .magnitudes import GROWING, Magnitude, Magnitudes

LOGS = (ops.log, ops.log1p)
LOG_SUMS = (ops.logaddexp, ops.logsumexp_op)
NEVER_NEGATIVE = (ops.exp, ops.square, ops.abs, ops.sqrt, ops.sigmoid, ops.softplus, ops.relu, ops.norm_op)


class Hazards:
    """The steps at which an unused entry could be NaN or infinite.

    It follows the steps that work entry by entry, and all steps if it `is_acute`, as when `needs_masks`.
    `originals` has the node, with its numbers, of which each step is a copy.
    """

    def __init__(
        self,
        roots: Sequence[Node],
        originals: Mapping[Node, Node],
        is_acute: bool,
        of_inputs: Magnitude = Magnitude.MODERATE,
    ) -> None:
        self.values, self.is_acute = {copy: node.value for copy, node in originals.items()}, is_acute
        self.magnitudes = Magnitudes(roots, self.values, of_inputs)
        # Whether all the terms of some sum are log 0. The usual slopes are then NaN.
        self.has_empty_sum = any(
            -np.inf in np.ravel(step.value) for step in walk(originals.values(), as_computed) if step.op in LOG_SUMS
        )
        self.signs: dict[Node, int] = {}  # 2 for positive, and 1 for never negative
        self.nodes: set[Node] = set()
        for node in walk(roots, as_computed):
            self.signs[node] = self._sign(node)
            passes_on = self.is_acute or node.equivalent is not None or _keeps_entries(node)
            if self._is_singular(node) or (passes_on and not self.nodes.isdisjoint(as_computed(node))):
                self.nodes.add(node)

    def in_round(self, roots: Sequence[Node]) -> "Hazards":
        """Return those of a scan's body, whose numbers are not known."""
        inner = Hazards(roots, {}, False, self.magnitudes.widest)
        inner.has_empty_sum = self.has_empty_sum
        return inner

    def in_input(self, node: Node, i: int) -> bool:
        """Return whether input i must be kept from the entries that this node leaves unused."""
        source = node.inputs[i]
        if node.op not in ops.BY_DATA or self.is_acute:
            return source in self.nodes
        weight = node.inputs[1]
        is_label = bool(weight.shape) or self.values.get(weight, 0) in (0, 1)
        while source.equivalent is not None or source.op in (ops.neg, ops.alias, ops.transpose_op):
            source = as_computed(source)[0]
        return is_label and source.op in LOGS and source in self.nodes

    def _is_singular(self, node: Node) -> bool:
        if self.is_acute and node in self.values and not np.isfinite(self.values[node]).all():
            return True
        if node.op is None or node.equivalent is not None or not ops.is_traced(node):
            return False
        if node.op is ops.div:
            return ops.is_traced(node.inputs[1]) and self.signs[node.inputs[1]] < 2
        if node.op in (ops.power, ops.any_power):
            exponent = node.inputs[1]
            is_polynomial = not ops.is_traced(exponent) and np.all((exponent.value % 1 == 0) & (exponent.value >= 0))
            return not is_polynomial and self.signs[node.inputs[0]] < 2
        if domain := node.op.facts.domain:
            return domain[1] < np.inf or self.signs[node.inputs[0]] < (1 if domain[0] < 0 else 2)
        return node.op in GROWING

    def _sign(self, node: Node) -> int:
        if not ops.is_traced(node):
            return int(np.all(node.value >= 0)) + int(np.all(node.value > 0))
        signs = [self.signs[x] for x in as_computed(node)]
        if node.equivalent is not None or node.op in (ops.sum_op, ops.alias) or (node.op is ops.sqrt and signs[0]):
            return signs[0]
        if node.op is ops.add:
            return max(signs) if min(signs) else 0
        if node.op in (ops.mul, ops.div):
            return 1 if node.inputs[0] is node.inputs[1] else min(signs)
        return max(signs) if node.op is ops.maximum else int(node.op in NEVER_NEGATIVE)


def _keeps_entries(node: Node) -> bool:
    return node.op is not None and (isinstance(node.op, ops.Elementwise) or node.op.facts.view)


def needs_masks(root: Node) -> bool:
    """Return whether the graph's own numbers give a NaN or an infinity without masks."""
    steps = walk([root], as_computed)
    if any(node.op in ops.BY_DATA and not np.isfinite(node.inputs[0].value).all() for node in steps):
        return True
    cotangents = backprop({root: np.ones(root.shape)[()]}, [node for node in steps if node.requires_grad], keep=False)
    return not all(np.isfinite(ops.dense(g)).all() for g in cotangents.values())
