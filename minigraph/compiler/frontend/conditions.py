"""What a replay must check before its result counts: gradients, requirements and decisions, as more outputs."""

from collections.abc import Iterator

import numpy as np

from ... import ops
from ...core import as_computed, walk
from ...loops.scan import scan_op
from ...ops import Node, Scope, revisiting
from ...ops.base.decisions import Decision, Requirement
from ...ops.base.tracing import KEEP_WHOLE, sample_type
from .arguments import EXACT_INTEGERS


@revisiting()
def checks_of(scope: Scope, outputs: list[Node], placeholders: list[Node]) -> tuple[list[Node], list[Exception], bool]:
    """Return the checks, the errors of the requirements, and whether there are decisions."""
    decisions = _as_they_were([decision for decision in scope.decisions if ops.is_traced(decision.node)])
    requirements = list(scope.requirements)
    used = set(walk([*outputs, *decisions], as_computed)) if scope.fallible else set()
    for node in scope.fallible:
        if node not in used:
            requirements.append(Requirement(node == node, ValueError("A matrix holds NaN.")))
    if any(x.raw_value.weak is int for x in placeholders):
        requirements += _exact_integers([*outputs, *decisions, *(x.holds for x in requirements)])
    groups = [x.holds.all() if x.holds.shape else x.holds for x in requirements], decisions
    checks = [ops.stack(group).all() for group in groups if group]
    return checks, [requirement.error for requirement in requirements], bool(decisions)


@revisiting()
def gradient_alarm(gradients: list[Node], outputs: list[Node]) -> list[Node]:
    """Return one more output, which is NaN unless the gradients in use are finite. Later steps could hide that."""
    graph = set(walk(outputs, as_computed)) if gradients else set()
    has_loop = any(node.op is scan_op for node in graph)  # which may have taken the place of a gradient
    sums = [ops.where(ops.isfinite(g), 0.0, np.nan).sum() for g in gradients if has_loop or g in graph]
    return [ops.stack(sums).sum()] if sums else []


def _as_they_were(decisions: list[Decision]) -> list[Node]:
    """Return whether the decisions hold. Those on single truths are one check, as a loop may make thousands."""
    truths = [x for x in decisions if x.node.dtype == bool and not x.node.shape]
    checks = [x.holds() for x in decisions if x.node.dtype != bool or x.node.shape]
    if truths:
        checks.append((ops.stack([x.node for x in truths]) == np.array([x.outcome for x in truths])).all())
    return checks


def _exact_integers(outputs: list[Node]) -> Iterator[Requirement]:
    """Yield a check of each step on Python's integers, which the program carries as floats."""
    whole = set[Node]()
    for node in walk(outputs):
        keeps_whole = node.op is not None and node.op.name in (*KEEP_WHOLE, "power") and whole.issuperset(node.inputs)
        if keeps_whole or sample_type(node.raw_value) is int:
            whole.add(node)
            if node.op is not None and ops.is_traced(node):
                yield Requirement(abs(node) < EXACT_INTEGERS, OverflowError("A Python integer has grown past 2⁵³."))
