"""What went unused contributes nothing, even if it is NaN.

Multiplying by zero cannot say that, since 0 · NaN is NaN. Letting zero win would be worse: it gives sqrt(x)**2 a
slope of 0 at 0. So a cotangent may carry a mask of its live entries, in which None means that all are.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import ops
from ..core import Cotangent, Op, Options
from ..ops import Node, Tensor
from ..ops.base.kinds import with_axes
from ..ops.base.tracing import as_traced
from ..ops.math.slope_tails import TAIL_RULE, times_slope


class TakesCotangent(Op):
    """An op whose `vjp` takes a gradient as it comes, mask and all."""


class Masked(Cotangent):
    """A gradient, with a mask of the entries that are `live`: those that the result used."""

    def __init__(self, array: Tensor, live: Tensor | None = None) -> None:
        self.array, self.live = array, live

    def __add__(self, other: "Masked") -> "Masked":
        return Masked(self.array + other.array, live_in_either(self.live, other.live))

    def dense(self) -> Any:
        return self.array

    def vjp(self, op: Op, i: int, out: Any, inputs: Sequence[Any], options: Options) -> "Masked":
        """Return the masked gradient at input i.

        The op's rule gives the numbers, and its kind tells where the mask goes.
        """
        if isinstance(op, TakesCotangent):
            return op.vjp(i, self, out, inputs, options)  # type: ignore[no-any-return]
        g, live, x = self.array, self.live, inputs[i]
        if isinstance(op, ops.Elementwise):
            g, live = self._through_elementwise(op, i, out, inputs)
            return Masked(ops.unbroadcast(g, x.shape), _unbroadcast_mask(_mask_with_all_axes(live, g), x.shape))
        if op.facts.reduces:
            if live is not None and not options["keepdims"]:
                live = ops.expand_dims(_mask_with_all_axes(live, g), options["axis"])
            if isinstance(op, ops.Reduction):
                operands = with_axes(out, x, options["axis"]), x, options["axis"]
                partial = op.partial(*operands)
                live = _live_after_selection(op, live, partial)
                g = _times_partial(with_axes(g, x, options["axis"]), partial, op, i, operands)
                return Masked(zero_unused(g, live), live)
            return Masked(op.vjp(i, g, out, inputs, options), live)
        if op.facts.linear:
            if live is not None or op.facts.drops:
                used = (as_traced(1.0) if ops.is_traced(out) else 1.0) if live is None else live * 1.0
                reached = op.vjp(i, ops.broadcast_to(used, g.shape), out, inputs, options)
                live = _simplest(ops.known_value(ops.dense(reached)) != 0)
            return Masked(ops.dense(op.vjp(i, g, out, inputs, options)), live)
        if live is not None:
            live, inputs = _live_inputs(op, i, _mask_with_all_axes(live, g), inputs, options)
        return Masked(zero_unused(ops.dense(op.vjp(i, g, out, inputs, options)), live), live)

    def _through_elementwise(self, op: ops.Elementwise, i: int, out: Any, inputs: Sequence[Any]) -> tuple[Any, Any]:
        """Return the gradient times the local derivative, and the entries that are still live."""
        if i in op.facts.fractions and i not in op.facts.tails:
            g = within_domain(op, op.times_partial(i, self.array, out, inputs), inputs)
            return zero_unused(g, self.live), self.live
        partial = within_domain(op, op.rules[i](out, *inputs), inputs)  # type: ignore[misc]
        if op in ops.BY_DATA:  # 0·NaN is NaN, so that term was used
            partial = ops.where(ops.isnan(out), out, partial)
        live = _live_after_selection(op, self.live, partial)
        if type(partial) is int and partial == 1:
            return self.array, live
        return zero_unused(_times_partial(self.array, partial, op, i, (out, *inputs)), live), live


def _times_partial(g: Any, partial: Any, op: Op, i: int, operands: Sequence[Any]) -> Any:
    tail = op.facts.tails.get(i)
    return times_slope(g, partial, lambda: tail(*operands)) if tail else ops.chain_mul(g, partial)


class Unmasked(Cotangent):
    """A traced gradient's first try. It has no masks, so where they were needed the result is NaN."""

    def __init__(self, array: Any, live: Tensor | None = None) -> None:
        self.array, self.live = array, None  # the mask is dropped

    def __add__(self, other: "Unmasked") -> "Unmasked":
        return Unmasked(self.array + other.array)

    def dense(self) -> Any:
        return ops.dense(self.array)

    def vjp(self, op: Op, i: int, out: Node, inputs: Sequence[Node], options: Options) -> "Unmasked":
        if isinstance(op, TakesCotangent):
            return op.vjp(i, self, out, inputs, options)  # type: ignore[no-any-return]
        if i in op.facts.tails and TAIL_RULE.get():
            return Unmasked(Masked(self.dense()).vjp(op, i, out, inputs, options).array)
        return Unmasked(op.vjp(i, within_domain(op, self.dense(), inputs), out, inputs, options))


def map_cotangent(f: Callable[[Any], Any], g: Any) -> Any:
    """Return the gradient with f applied to its array. A mask stays as it is."""
    if isinstance(g, Masked):
        return Masked(f(g.array), g.live)
    return Unmasked(f(g.dense())) if isinstance(g, Unmasked) else f(ops.dense(g))


def zero_unused(x: Any, live: Tensor | None) -> Any:
    return x if live is None else ops.masked(x, live)


def within_domain(op: Op, partial: Tensor | float, inputs: Sequence[Tensor]) -> Tensor | float:
    """Return the slope, with NaN outside the op's domain, where a formula such as 1/x would offer a number."""
    if not (domain := op.facts.domain):
        return partial
    x, number = ops.known_value(inputs[0]), np.result_type(inputs[0].dtype, 0.5).type
    outside = x < domain[0] if domain[1] == np.inf else (x < domain[0]) | (x > domain[1])
    if not ops.may_hold(outside):
        return partial
    return ops.chain_mul(partial, ops.where(outside, number(np.nan), number(1)))


def live_in_either(a: Tensor | None, b: Tensor | None) -> Tensor | None:
    return None if a is None or b is None else _simplest(a | b)


def live_in_both(a: Tensor | None, b: Tensor) -> Tensor | None:
    return _simplest(b if a is None else a & b)


def _simplest(live: Any) -> Tensor | None:
    return live if live is None or ops.is_traced(live) or not np.all(live) else None


def _live_after_selection(op: Op, live: Tensor | None, partial: Tensor | float) -> Tensor | None:
    if not op.facts.selects:
        return live
    return live_in_both(live, np.not_equal(ops.known_value(partial), 0))


def _mask_with_all_axes(live: Tensor | None, g: Tensor) -> Tensor | None:
    """Return the mask with as many axes as the gradient. Those along which it does not vary stay of length one."""
    return live if live is None or live.ndim == g.ndim else live.reshape((1,) * (g.ndim - live.ndim) + live.shape)


def _unbroadcast_mask(live: Tensor | None, shape: ops.Shape) -> Tensor | None:
    """Return the mask in the input's shape. An entry that was used many times lives if any use does."""
    if live is None:
        return None
    total = ops.unbroadcast(live, shape)
    return live if total is live else _simplest(total != 0)


def _live_inputs(op: Op, i: int, live: Any, inputs: Sequence[Tensor], options: Options) -> tuple[Any, Sequence[Any]]:
    """Return the entries of input i that may reach a live entry of the result, and the inputs to use in the rule."""
    if op is ops.matmul:
        a, b = inputs
        lives = [_unbroadcast_mask(_live_in_factor(k, live, inputs), inputs[k].shape) for k in (0, 1)]
        # The other factor's unused rows may hold NaN, which the product would spread everywhere.
        return lives[i], (zero_unused(a, lives[0]), b) if i else (a, zero_unused(b, lives[1]))
    return _simplest(live.any(options["axis"], keepdims=True) if op.facts.along else live.any()), inputs


def _live_in_factor(i: int, live: Tensor, factors: Sequence[Tensor]) -> Any:
    inner = -2 if i and factors[i].ndim > 1 else -1
    return ops.expand_dims(live.any(inner) if factors[1 - i].ndim > 1 else live, inner)
