"""A step back through a user's own rule. That may clip or check its gradient, so it must get it without the loss scale.

Then the gradient can underflow, on its way into the rule or inside it. The rule is called again for what was lost.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from .. import ops
from ..ops import Node
from ..ops.base.kinds import InnerOp
from ..ops.base.underflow import report_underflow
from ..ops.math.slope_tails import is_below_normal
from .masks import Masked, map_cotangent
from .wide import Wide, times, without_scale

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


def through_users_rule(rule: Rule, g: Any, scale: Any) -> Arrivals:
    """Return the gradients at the rule's inputs. They hold the scale, as g does."""
    return _wide_step(rule, g) if type(g) is Wide else _scaled_step(rule, g, scale)


def _scaled_step(rule: Rule, g: Any, scale: Any) -> Arrivals:
    """Take the step on the true gradient. If a float cannot hold that, return NaN, which asks for a wide pass."""
    array = ops.dense(g)
    fits = np.all(_lost_without_scale(ops.known_value(array), scale) == 0)
    factor = ops.where(fits, scale, scale.dtype.type(np.nan))
    # This is 0 or NaN, and so is its slope. Otherwise the zeros would make a second derivative 0.
    link = times(array.sum(), factor - scale) if getattr(array, "requires_grad", False) else None

    def scale_result(x: Any) -> Any:
        return times(x, factor) if link is None else times(x, factor) + link

    g = _only_if(fits, g)
    arrivals, corrections = _call_rule(rule, without_scale(g, scale), g, scale)
    return [(source, map_cotangent(scale_result, gradient)) for source, gradient in arrivals] + corrections


def _wide_step(rule: Rule, g: Wide) -> Arrivals:
    """Call the rule on the true gradient, and then on what that loses to underflow, which is too small to clip."""
    lost = _lost_without_scale(g.small, g.scale)
    arrivals, corrections = _call_rule(rule, without_scale(g, g.scale), Masked(g.small - lost, g.live), g.scale)
    has_lost = np.any(ops.known_value(lost) != 0)
    if ops.may_hold(has_lost):
        corrections += [(source, _only_if(has_lost, gradient)) for source, gradient in rule(Masked(lost, g.live))]
    small = [
        (source, Wide(g.scale, np.zeros(x.array.shape, x.array.dtype), x.array, x.live)) for source, x in corrections
    ]
    return [(source, Wide.of(g.scale, gradient)) for source, gradient in arrivals] + small


def _call_rule(rule: Rule, unscaled: Any, scaled: Any, scale: Any) -> tuple[Arrivals, Arrivals]:
    """Return the rule's results for the true gradient and, with the scale, corrections for their underflows."""
    arrivals = list(rule(unscaled))
    if not any(_may_have_underflowed(ops.dense(x), ops.dense(unscaled)) for _, x in arrivals):
        return arrivals, []
    try:
        again = list(rule(scaled))
    except Exception:  # the rule refuses so large a gradient, so its first results stand
        return arrivals, []
    pairs = zip(arrivals, again, strict=True)
    return arrivals, [(source, _correction(first, second, scale)) for (source, first), (_, second) in pairs]


def _may_have_underflowed(result: Any, g: Any) -> bool:
    """Return whether the rule has made an entry of g too small for a float."""
    if result is g:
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
