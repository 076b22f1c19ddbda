"""A step back through a user's own rule. That may clip or check its gradient, so it must get one of an ordinary size.

In a wide pass the gradient can then underflow, on its way into the rule or inside it. So the rule is called again.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from .. import ops
from ..ops import Node
from ..ops.base.kinds import InnerOp
from ..ops.base.underflow import report_underflow, underflow_count
from ..ops.math.slope_tails import is_below_normal
from .masks import Masked, map_cotangent
from .wide import Wide, times

Arrivals = list[tuple[Node, Any]]  # each input of a step, with its gradient
Rule = Callable[[Any], Iterable[tuple[Node, Any]]]
ROUNDINGS = 1024  # of the smallest float, that a rule's underflows may add up to


def has_users_rule(node: Node) -> bool:
    """Return whether the step back from the node shows its gradient to a user's code."""
    op = ops.op_of(node)
    if node.equivalent is not None or isinstance(op, ops.Elementwise | ops.Reduction):  # which give a local derivative
        return False
    op = op.owner if isinstance(op, InnerOp) else op
    return not (op.facts.internal or ops.is_built_in(op))


def check_users_rule(result: Any, g: Any) -> None:
    """Report an underflow if a factor that only the rule knows could have taken an entry of g straight to 0."""
    if not np.all(result) and np.any((g != 0) & (abs(g) < np.finfo(np.result_type(g, 0.5)).eps)):
        report_underflow()


def error_step_through_rule(rule: Rule, error: Any) -> Arrivals:
    """Call the rule on the error, divided by its largest entry. If that is not finite, the results are NaN."""
    largest = np.max(abs(ops.known_value(error.dense())), initial=0)
    size = ops.where(ops.isfinite(largest), largest + (largest == 0), np.nan)
    size = ops.detach(size) if ops.is_traced(size) else size
    arrivals = rule(map_cotangent(lambda x: ops.where(ops.isnan(size), 1.0, x / size), error))
    return [(source, map_cotangent(lambda x: times(x, size), gradient)) for source, gradient in arrivals]


def wide_step_through_rule(rule: Rule, g: Wide) -> Arrivals:
    """Call the rule on the true gradient, and then on what that loses to underflow, which is too small to clip."""
    lost = _lost_without_scale(g.small, g.scale)
    arrivals, corrections = _call_rule(rule, g.narrowed(), Masked(g.small - lost, g.live), g.scale)
    has_lost = np.any(ops.known_value(lost) != 0)
    if ops.may_hold(has_lost):
        corrections += [(source, _only_if(has_lost, gradient)) for source, gradient in rule(Masked(lost, g.live))]
    small = [
        (source, Wide(g.scale, np.zeros(x.array.shape, x.array.dtype), x.array, x.live)) for source, x in corrections
    ]
    return [(source, Wide.of(g.scale, gradient)) for source, gradient in arrivals] + small


def _call_rule(rule: Rule, unscaled: Any, scaled: Any, scale: Any) -> tuple[Arrivals, Arrivals]:
    """Return the rule's results for the true gradient and, with the scale, corrections for their underflows."""
    before = underflow_count()
    arrivals = list(rule(unscaled))
    for _, x in arrivals:
        if not isinstance(x.array, Node):
            check_users_rule(x.array, unscaled.array)
    is_reported = underflow_count() != before
    if not any(_may_have_underflowed(x.array, unscaled.array, is_reported) for _, x in arrivals):
        return arrivals, []
    try:
        again = list(rule(scaled))
    except Exception:  # the rule refuses so large a gradient, so its first results stand
        return arrivals, []
    pairs = zip(arrivals, again, strict=True)
    return arrivals, [(source, _correction(first, second, scale)) for (source, first), (_, second) in pairs]


def _may_have_underflowed(result: Any, g: Any, is_reported: bool) -> bool:
    """Return whether the rule has made an entry of g too small for a float. NumPy reports that, and nodes do not."""
    if result is g or not (is_reported or isinstance(result, Node)):
        return False
    is_small = is_below_normal(result)
    return ops.may_hold(is_small & (ops.known_value(g) != 0) if result.shape == g.shape else is_small)


def _correction(first: Any, second: Any, scale: Any) -> Any:
    """Return what the first result lacks of the scaled second, where an underflow explains the difference.

    Where it does not, the rule is not linear in the gradient, and the second result means nothing.
    """
    unscaled = ops.dense(first)
    rounding = ROUNDINGS * np.finfo(np.result_type(unscaled.dtype, 0.5)).smallest_subnormal * scale

    def difference(scaled: Any) -> Any:
        gap = scaled - times(unscaled, scale)
        has_underflowed = is_below_normal(unscaled) & (abs(ops.known_value(gap)) <= rounding) & (scaled != 0)
        return ops.where(has_underflowed, gap, 0.0)

    return map_cotangent(difference, second)


def _lost_without_scale(scaled: Any, scale: Any) -> Any:
    return scaled - times(times(scaled, 1 / scale), scale)


def _only_if(condition: Any, g: Any) -> Any:
    if not ops.is_traced(condition) and condition:
        return g
    return map_cotangent(lambda array: ops.where(condition, array, 0.0), g)
