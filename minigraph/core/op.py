"""An op: applied to plain numbers it computes, and applied to nodes it also records what it did."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .node import INTAKE, Node, constant, make, next_serial

Rule = Callable[..., Any]
OPS: dict[str, "Op"] = {}
# Seam: given a new node of this op, `rewrite(node)` returns an equivalent that is better to compute, or None.
REWRITES: dict["Op", Callable[[Node], Node | None]] = {}


class Unknown:
    """Seam: a value that arrives later. In place of an op's forward, its `result_of(op, values, options)` runs."""

    result_of: Rule


class Op:
    """A function on whole arrays, with a rule for each input, or None where it has no slope.

    `rule(g, out, *inputs, **options)` turns g, the gradient at the result `out`, into the gradient at that input.
    A rule that is written in ops also runs on nodes, and so can be differentiated in turn.
    The `facts` are a seam: the core only keeps them, for the layers that draw, batch and compile.
    """

    def __init__(self, name: str, forward: Rule, *rules: Rule | None, symbol: str | None = None, **facts: Any) -> None:
        self.name, self.forward, self.symbol, self.facts = name, forward, symbol or name, facts
        self.rules: Sequence[Rule | None] = rules
        OPS[name] = self

    def __call__(self, *args: Any, **options: Any) -> Any:
        operands = INTAKE["operands"](self, args)
        return self.record(operands, options) if isinstance(operands[0], Node) else self.evaluate(operands, options)

    def record(self, inputs: tuple[Node, ...], options: dict[str, Any], rewrite: bool = True) -> Node:
        """The node for this op on these inputs."""
        node = make(self, inputs, options, None, False)
        for source, rule in zip(inputs, self.rules, strict=False):
            if source.requires_grad and rule:
                node.requires_grad = True
        if rewrite and self in REWRITES and (equivalent := REWRITES[self](node)) is not None:
            node.equivalent, node._value = equivalent, equivalent._value
            node.serial = next_serial()  # it must sort after its equivalent
        else:
            node._value = self._value_of(inputs, options)
        return node

    def _value_of(self, inputs: tuple[Node, ...], options: dict[str, Any]) -> Any:
        values = [source._value for source in inputs]
        try:
            for value in values:
                if isinstance(value, Unknown):
                    return value.result_of(self, values, options)
            out = self.evaluate(values, options)
        except ValueError as error:
            given = " and ".join(f"{source.name or 'an input'} of shape {source.shape}" for source in inputs)
            error.args = (f"{self.name} cannot take {given}: {error}",)
            raise
        return _frozen(out, values)

    @np.errstate(all="ignore")  # a NaN may yet go unused, so it is for the backward pass to report
    def evaluate(self, values: Sequence[Any], options: dict[str, Any]) -> Any:
        return self.forward(*values, **options)

    def vjp(self, i: int, g: Any, out: Any, inputs: Sequence[Any], options: dict[str, Any]) -> Any:
        """One step of the chain rule, the vector-Jacobian product: from the gradient at `out`, that at input i."""
        share = self.rules[i](g, out, *inputs, **options)  # type: ignore[misc]
        if (shape := getattr(share, "shape", ())) != inputs[i].shape or share is None:
            raise ValueError(f"Rule {i + 1} of {self.name} must give shape {inputs[i].shape}, and gave {shape}.")
        return share

    def __repr__(self) -> str:
        return f"<op {self.name}>"


def _frozen(out: Any, values: list[Any]) -> Any:
    if isinstance(out, tuple):
        raise TypeError("An Op has one result. For several, declare a MultiOp.")
    out = np.asarray(out)
    if out.ndim:
        out.setflags(write=False)
        return out
    return float(out) if out.dtype == float and all(type(x) in (int, float) for x in values) else out[()]


def _operands(op: Op, args: tuple[Any, ...]) -> tuple[Any, ...]:
    """Beside a node, a plain number is a constant."""
    if any(isinstance(x, Node) for x in args):
        return tuple(x if isinstance(x, Node) else constant(x) for x in args)
    return args


INTAKE["operands"] = _operands
