"""What all ops share: applied to plain numbers they compute, and applied to nodes they also record."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .node import DELICATE, NO_PARAMS, TRACED, TYPED, Node, as_node, holds_node, make, raw
from .values import Shape, Unknown, frozen, numeric

Rule = Callable[..., Any]
OPS: dict[str, "Op"] = {}


class Op:
    """One declaration, read by backprop, the compiler, the pictures and the tests. Subclasses are the kinds."""

    differentiable = True
    delicate = False
    built_in = False  # the package's own ops are pickled by name
    on_floats: Rule | None = None
    stable_form: Rule | None = None  # set by `stable`

    def __init__(self, name: str, forward: Rule, symbol: str | None = None) -> None:
        self.name, self.forward, self.symbol = name, forward, symbol or name
        OPS.setdefault(name, self)

    def __call__(self, *args: Any, **params: Any) -> Any:
        for x in args:
            if type(x) is Node or (type(x) is not np.ndarray and holds_node(x)):
                return self.build(tuple(map(as_node, args)), params)
        return self.compute(list(map(numeric, args)), params)

    def build(self, inputs: tuple[Node, ...], params: dict[str, Any] = NO_PARAMS, stable: bool = True) -> Node:
        """The node for this op on these inputs, with a twin if a stable form applies."""
        traits = DELICATE if self.delicate else 0
        for node in inputs:
            traits |= node.traits
        if not self.differentiable:
            traits &= TRACED | TYPED
        try:
            twin, *skipped = (stable and self.stable_form and self.stable_form(*inputs, **params)) or (None,)
            if twin is not None:
                data, traits = twin.data, traits | twin.traits
            elif traits & TRACED:
                data = Unknown(self.shape([node.shape for node in inputs], **params), self.dtype(inputs))
            else:
                data = frozen(self.compute([raw(node) for node in inputs], params))
        except ValueError as error:
            raise self.misfit(inputs, error) from None
        node = make(self, inputs, params or NO_PARAMS, data, traits)
        node.twin, node.skipped = twin, tuple(skipped)
        return node

    def plain(self, *args: Any) -> Any:
        """Apply the op with no stable form. The stable forms themselves are written with this."""
        return self.build(tuple(map(as_node, args)), stable=False) if any(map(holds_node, args)) else self(*args)

    @np.errstate(all="ignore")  # a stable form may yet rescue the result, and `backward` reports what remains
    def compute(self, values: list[Any], params: dict[str, Any]) -> Any:
        return self.forward(*values, **params)

    def shape(self, shapes: Sequence[Shape], /, **params: Any) -> Shape:
        raise NotImplementedError

    def dtype(self, inputs: Sequence[Node]) -> np.dtype[Any]:
        return np.result_type(*samples(inputs))

    def has_slope_in(self, i: int) -> bool:
        return True

    def pullback(self, i: int, slope: Any, live: Any, out: Any, args: Sequence[Any], /, **params: Any) -> Any:
        """The chain rule: from the slope at `out`, the slope at `args[i]`, and the mask of its live entries.

        An entry is live unless it went unused, and None means that all are. `out` and `args` are arrays or, when
        the gradient will itself be differentiated or compiled, nodes. `slope` may have one extra leading axis,
        which carries many rows of a Jacobian at once.
        """
        raise NotImplementedError

    def misfit(self, inputs: Sequence[Node], cause: Exception) -> ValueError:
        described = " and ".join(f"{node.name or 'an input'} of shape {node.shape}" for node in inputs)
        detail = f" ({cause})" if len(inputs) == 1 else ""
        return ValueError(f"{self.name} cannot take {described}{detail or ': the shapes do not fit'}.")

    def __reduce__(self) -> tuple[Any, ...]:
        if self.built_in:
            return _built_in, (self.name,)
        return object.__new__, (type(self),), self.__dict__

    def __repr__(self) -> str:
        return f"<op {self.name}>"


def _built_in(name: str) -> Op:
    return OPS[name]


def samples(inputs: Sequence[Node]) -> list[Any]:
    """One number for each input, which NumPy promotes as it would the real value."""
    return [1.0 if is_untyped(node) else node.dtype.type(1) for node in inputs]


def is_untyped(node: Node) -> bool:
    return not (node.traits & TYPED or node.shape or node.dtype == bool)


def is_traced(x: Any) -> bool:
    return isinstance(x, Node) and bool(x.traits & TRACED)


def known(x: Any) -> Any:
    """The numbers in `x` where they are known. Masks have no gradient, so they need no graph."""
    return raw(x) if isinstance(x, Node) and not x.traits & TRACED else x
