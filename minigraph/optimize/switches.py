"""Whether f may switch to another formula at x. The gradient there is then that of one side, and shows no kink."""

import numpy as np

from .. import ops
from ..core import Array, Function, as_computed, walk
from ..ops import Node, Scope, as_node


def may_switch_at(f: Function, x: Array) -> bool:
    """Return whether f makes a choice on x that a tiny move could change."""
    try:
        with Scope("solver"), Scope("record") as scope:
            result = as_node(f(Node(x)))
    except (TypeError, LookupError):  # as where an argmax, which is a node when recorded, serves as a key
        return True
    decided = [decision.node for decision in scope.decisions]
    is_value_read = any(node.requires_grad for node in decided)
    return is_value_read or any(map(_may_switch, walk([result, *decided], as_computed)))


def _may_switch(node: Node) -> bool:
    if node.op is None or node.equivalent is not None or not any(source.requires_grad for source in node.inputs):
        return False
    if node.op in ops.COMPARISONS:
        left, right = node.inputs
        return bool(np.any(left.raw_value == right.raw_value))
    if not node.requires_grad:  # an argmax, a floor or the like
        return True
    # Our own rules give the mean of the two sides on a kink, and a user's need not.
    rules = (rule for rule, _ in zip(node.op.rules, node.inputs, strict=False) if callable(rule))
    return not all(str(getattr(rule, "__module__", "")).startswith("minigraph.") for rule in rules)
