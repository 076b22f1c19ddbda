"""The kinds of op. A kind turns a short declaration into a shape rule and a step of the chain rule."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .node import ACTIVE, NO_PARAMS, TYPED, Node, make
from .op import Op, Rule, is_traced, known, samples
from .values import BOOL, Shape, shape_of

UFUNCS: dict[np.ufunc, Rule] = {}


class Elementwise(Op):
    """An op that treats each entry alone, with broadcasting.

    forward:   the NumPy kernel. If it is a ufunc, that ufunc accepts nodes from now on.
    partials:  for each input, `rule(out, *inputs)`, the local derivative written in ops; None where there is none.
    symbol:    how it prints.
    shown:     the partials as a textbook prints them, where `partials` are spelled for accuracy instead.
    domain:    the open interval in which the first input must lie.
    kink:      `kink(*inputs)` is zero where the slope jumps.
    selects:   a zero partial means that the input went unused, so that not even a NaN passes.
    on_floats: a quicker `forward` for Python floats, which may decline by raising an arithmetic error.
    """

    def __init__(
        self,
        name: str,
        forward: Rule,
        *partials: Rule | None,
        symbol: str | None = None,
        shown: Sequence[Rule] = (),
        domain: tuple[float, float] | None = None,
        kink: Rule | None = None,
        selects: bool = False,
        on_floats: Rule | None = None,
    ) -> None:
        super().__init__(name, forward, symbol)
        self.partials, self.shown = partials, tuple(shown) or partials
        self.domain, self.kink, self.selects, self.on_floats = domain, kink, selects, on_floats
        self.differentiable = any(partials)
        if isinstance(forward, np.ufunc):
            if len(partials) != forward.nin:
                raise TypeError(f"{name} takes {forward.nin} inputs, so it needs as many partials.")
            if forward not in UFUNCS or not getattr(UFUNCS[forward], "built_in", True):
                UFUNCS[forward] = self

    def __call__(self, *args: Any, **params: Any) -> Any:
        if params or len(args) != len(self.partials):
            raise TypeError(f"{self.name} takes {len(self.partials)} positional input(s) and no options.")
        x, rest = args[0], args[1:]
        if self.on_floats and (not rest or type(rest[0]) in (int, float)):
            try:
                if type(x) is float:
                    return np.float64(self.on_floats(*args))
                if type(x) is Node and type(x.data) is float and x.traits == ACTIVE | TYPED and all(rest):
                    inputs = (x, make(None, (), NO_PARAMS, float(rest[0]), 0)) if rest else args
                    return make(self, inputs, NO_PARAMS, self.on_floats(x.data, *rest), x.traits)
            except (ArithmeticError, ValueError):
                pass  # NumPy answers with an infinity or NaN
        return super().__call__(*args)

    def compute(self, values: list[Any], params: dict[str, Any]) -> Any:
        if len(values) == 1 and self.differentiable and getattr(values[0], "dtype", None) == BOOL:
            values = [values[0].astype(np.float64)]  # NumPy would answer in float16
        return super().compute(values, params)

    def shape(self, shapes: Sequence[Shape], /, **params: Any) -> Shape:
        return np.broadcast_shapes(*shapes)

    def dtype(self, inputs: Sequence[Node]) -> np.dtype[Any]:
        return np.asarray(self.compute(samples(inputs), NO_PARAMS)).dtype

    def has_slope_in(self, i: int) -> bool:
        return self.partials[i] is not None

    def pullback(self, i: int, slope: Any, live: Any, out: Any, args: Sequence[Any], /, **params: Any) -> Any:
        partial = self.partials[i](out, *args)  # type: ignore[misc]
        if self.selects:
            live = masks.both(live, known(partial) != 0)
        if self.domain and (is_traced(out) or np.isnan(known(out)).any()):
            # Outside the domain there is no slope, although a formula such as 1/x would offer one.
            partial = elementwise.times(partial, masks.nan_unless(known(out) == known(out), out.dtype))
        if type(partial) is not int or partial != 1:
            slope = masks.cleaned(elementwise.times(slope, partial), live)
        return masks.unbroadcast(slope, live, batch_of(slope, out), shape_of(args[i]))


class Reduction(Op):
    """An op that collapses `axis`. `partial(out, x, axis)` is ∂out/∂x, given `out` with the axes kept."""

    def __init__(self, name: str, forward: Rule, partial: Rule | None, selects: bool = False) -> None:
        super().__init__(name, forward)
        self.partial, self.selects = partial, selects

    def __call__(self, x: Any, axis: Any = None, keepdims: bool = False) -> Any:
        x, axes = arrays.along(x, axis)
        return super().__call__(x, axis=axes, keepdims=bool(keepdims))

    def shape(self, shapes: Sequence[Shape], /, **params: Any) -> Shape:
        return reduced_shape(shapes[0], **params)

    def pullback(self, i: int, slope: Any, live: Any, out: Any, args: Sequence[Any], /, **params: Any) -> Any:
        (x,), batch = args, batch_of(slope, out)
        kept = reduced_shape(shape_of(x), params["axis"], keepdims=True)
        if live is not None and not params["keepdims"]:
            live = arrays.expand_dims(masks.aligned(live, slope), [len(batch) + k for k in params["axis"]])
        slope = arrays.reshape(slope, batch + kept)
        if self.partial is None:
            return arrays.broadcast_to(slope, batch + shape_of(x)), live
        partial = self.partial(arrays.reshape(out, kept), x, params["axis"])
        if self.selects:
            live = masks.both(live, known(partial) != 0)
        return masks.cleaned(elementwise.times(slope, partial), live), live


class Linear(Op):
    """An op that moves or adds up entries. Its derivative is itself, so going backward applies its transpose.

    transpose: `transpose(i, slope, batch, args, **params)`, where `batch` is the shape of the slope's extra axis.
    shape:     `shape(shapes, **params)`; left out, `forward` is tried on arrays that take no memory.
    keyed:     only the first input is data; the others are indices.
    drops:     some entries of the input may go unused.
    """

    def __init__(
        self,
        name: str,
        forward: Rule,
        transpose: Rule,
        shape: Rule | None = None,
        keyed: bool = False,
        drops: bool = False,
    ) -> None:
        super().__init__(name, forward)
        self.transpose, self.shape_rule, self.keyed, self.drops = transpose, shape, keyed, drops

    def shape(self, shapes: Sequence[Shape], /, **params: Any) -> Shape:
        if self.shape_rule:
            return tuple(self.shape_rule(shapes, **params))
        return shape_of(self.forward(*(np.broadcast_to(0.0, shape) for shape in shapes), **params))

    def dtype(self, inputs: Sequence[Node]) -> np.dtype[Any]:
        return super().dtype(inputs[:1] if self.keyed else inputs)

    def pullback(self, i: int, slope: Any, live: Any, out: Any, args: Sequence[Any], /, **params: Any) -> Any:
        batch = batch_of(slope, out)
        if live is not None or self.drops:
            used = arrays.broadcast_to(1.0 if live is None else live * 1.0, shape_of(slope))
            live = masks.simplest(known(self.transpose(i, used, batch, args, **params)) != 0)
        return self.transpose(i, slope, batch, args, **params), live


class Matmul(Op):
    """The matrix product, with NumPy's rules for vectors and for stacks of matrices."""

    def shape(self, shapes: Sequence[Shape], /, **params: Any) -> Shape:
        a, b = shapes
        if not a or not b or a[-1] != b[-2 if len(b) > 1 else 0]:
            raise ValueError("the inner sizes differ")
        return np.broadcast_shapes(a[:-2], b[:-2]) + a[-2:-1] + (b[-1:] if len(b) > 1 else ())

    def pullback(self, i: int, slope: Any, live: Any, out: Any, args: Sequence[Any], /, **params: Any) -> Any:
        batch, other = batch_of(slope, out), args[1 - i]
        if live is not None:
            live = masks.aligned(live, slope)
            # The other factor's unused rows may hold NaN, which the product would spread everywhere.
            other = masks.cleaned(other, masks.any_to(self._reach(1 - i, live, args), (), other.shape))
            live = masks.simplest(self._reach(i, live, args))
        if other.ndim == 1:
            slope = elementwise.times(self._spread(i, slope, args), other[:, None] if i and args[i].ndim > 1 else other)
        elif args[i].ndim == 1 and other.ndim == 2:
            slope = slope @ (other if i else other.T)
        elif args[i].ndim == 1:
            slope = (slope[..., None, :] @ (other if i else arrays.swapaxes(other)))[..., 0, :]
        else:
            slope = arrays.swapaxes(other) @ slope if i else slope @ arrays.swapaxes(other)
        return masks.unbroadcast(masks.cleaned(slope, live), live, batch, args[i].shape)

    @staticmethod
    def _spread(i: int, x: Any, args: Sequence[Any]) -> Any:
        """Give `x` an axis of length one where input `i` has the axis that the product summed over."""
        return arrays.expand_dims(x, -2 if i and args[i].ndim > 1 else -1)

    def _reach(self, i: int, live: Any, args: Sequence[Any]) -> Any:
        """Which rows or columns of input `i` reach a live entry of the product."""
        if args[1 - i].ndim > 1:
            live = arrays.sum(live, -2 if i and args[i].ndim > 1 else -1) > 0
        return self._spread(i, live, args)


class Composite(Op):
    """An op written in other ops. It keeps its own name in pictures, and its expansion is its twin.

    shown: `shown(slope, out, x, **params)`, the textbook's step of the chain rule, where the expansion hides it.
    """

    def __init__(self, name: str, expand: Rule, shown: Rule | None = None) -> None:
        super().__init__(name, expand)
        self.shown = shown

    def stable_form(self, *inputs: Node, **params: Any) -> tuple[Node]:
        return (self.forward(*inputs, **params),)


def batch_of(slope: Any, out: Any) -> Shape:
    return shape_of(slope)[: len(shape_of(slope)) - len(shape_of(out))]


def reduced_shape(shape: Shape, axis: Sequence[int], keepdims: bool) -> Shape:
    return tuple(1 if k in axis else n for k, n in enumerate(shape) if keepdims or k not in axis)


def count(x: Any, axis: Sequence[int]) -> int:
    """How many entries a reduction over `axis` combines."""
    return math.prod(shape_of(x)[k] for k in axis)


# The chain rule is itself written in ops, which is why gradients can be differentiated again.
from . import arrays, elementwise, masks  # noqa: E402
