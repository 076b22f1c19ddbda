"""A gradient in two parts, which has twice the range of a float: `large + small / scale`.

The *loss scale* is a large power of two. The chain rule is linear in the gradient, so it changes no digit.

An entry is in `small` if the loss scale does not make it overflow. Otherwise it is in `large`, and so far above 1 that
one multiplication cannot make it underflow. After each multiplication, the entries are sorted into the parts again.
"""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import ops
from ..core import Cotangent, Function, Op, Options, as_computed
from ..ops import Node, Tensor
from ..ops.base.kinds import steps_since
from .masks import Masked, TakesCotangent, live_in_either

# These leave each entry its size, and so in its part.
KEEP_SIZES = {ops.neg, ops.masked, ops.where, ops.reshape_op, ops.transpose_op, ops.broadcast_op, ops.index_op}


def loss_scale(dtype: np.dtype) -> Any:
    """Return 2⁹⁷¹, or 2¹⁰⁴ for float32. What underflows even so, no one float can multiply up to a normal number."""
    limits = np.finfo(dtype)
    return dtype.type(2.0 ** (limits.maxexp - limits.nmant - 1))


class Wide(Cotangent):
    """The gradient `large + small / scale`, with a mask of the entries that are `live`."""

    def __init__(self, scale: Any, large: Any, small: Any, live: Tensor | None = None) -> None:
        self.scale, self.large, self.small, self.live = scale, large, small, live

    @classmethod
    def of(cls, scale: Any, g: Masked) -> "Wide":
        return _sorted_into_parts(scale, g.array, times(g.array, scale)).with_mask(g.live)

    def with_mask(self, live: Tensor | None) -> "Wide":
        return Wide(self.scale, self.large, self.small, live)

    def dense(self) -> Any:
        return self.large + times(self.small, 1 / self.scale)

    def narrowed(self) -> Masked:
        return Masked(self.dense(), self.live)

    def __add__(self, other: "Wide") -> "Wide":
        return _apply_linear(operator.add, [self, other], self.scale).with_mask(live_in_either(self.live, other.live))

    def vjp(self, op: Op, i: int, out: Any, inputs: Sequence[Any], options: Options) -> Any:
        """Return the gradient at input i. A rule may multiply more than once, so it is traced and run step by step."""
        if isinstance(op, TakesCotangent):
            return op.vjp(i, self, out, inputs, options)

        def rule(g: Any) -> Masked:
            return Masked(g, self.live).vjp(op, i, out, inputs, options)

        g = ops.placeholder(self.large.shape, self.large.dtype)
        traced = rule(g)
        if traced.array is g:
            return self.with_mask(traced.live)
        steps = _steps_between(g, ops.as_node(traced.array))
        divisors = {node.inputs[1] for node in steps if node.op is ops.div}
        normalises = not divisors.isdisjoint(steps)  # as expm's rule does
        if not steps or normalises:
            return _apply_linear(lambda part: rule(part).array, [self], self.scale).with_mask(traced.live)
        found: dict[Node, Any] = {g: self}
        for node in steps:
            operands = [found.get(x, x if isinstance(out, Node) else x.raw_value) for x in as_computed(node)]
            found[node] = _take_step(node, operands, self.scale)
        return found[steps[-1]].with_mask(traced.live)


def _steps_between(g: Node, result: Node) -> list[Node]:
    """Return the steps from g to the result, inputs first."""
    reached = {g: None}
    for node in steps_since(g.serial, [result]):
        if any(x in reached for x in as_computed(node)):
            reached[node] = None
    return list(reached)[1:]


def _take_step(node: Node, operands: list[Any], scale: Any) -> Any:
    """Return one step of a rule. It is linear in the operands that are wide, unless it compares them."""
    if node.equivalent is not None:
        return operands[0]

    def step(*args: Any) -> Any:
        return ops.apply_without_rewrite(ops.op_of(node), *args, **node.options)

    if node.dtype.kind != "f" or Wide not in map(type, operands):
        return step(*map(ops.dense, operands))
    if node.op in KEEP_SIZES:
        return Wide(scale, step(*_parts(operands, "large")), step(*_parts(operands, "small")))
    is_product = node.op in (ops.mul, ops.chain_mul, ops.div)
    return _apply_linear(step, operands, scale, is_product)


def _apply_linear(f: Function, operands: list[Any], scale: Any, is_product: bool = False) -> Wide:
    """Return f of the wide operands. As f is linear, f(g)·scale = f(small) + f(large)·scale."""
    from_large = f(*_parts(operands, "large"))
    if is_product and getattr(
        from_large, "requires_grad", False
    ):  # or an outer `grad` could find ∞ times an empty part
        wide = next(x for x in operands if type(x) is Wide)
        from_large = ops.masked(from_large, ops.known_value(wide.large) != 0)
    scaled = f(*_parts(operands, "small")) + times(from_large, scale)
    return _sorted_into_parts(scale, f(*map(ops.dense, operands)), scaled)


def _parts(operands: list[Any], which: str) -> list[Any]:
    return [getattr(x, which) if type(x) is Wide else x for x in operands]


def _sorted_into_parts(scale: Any, unscaled: Any, scaled: Any) -> Wide:
    """Return the gradient that is known twice: `unscaled` may have underflowed, and `scaled` overflowed."""
    fits = ops.isfinite(ops.known_value(scaled))
    return Wide(scale, ops.where(fits, 0.0, unscaled), ops.where(fits, scaled, 0.0))


def times(x: Any, factor: Any) -> Any:
    """Return the product, to which no stable form applies."""
    return ops.chain_mul(x, factor) if Node in (type(x), type(factor)) else x * factor
