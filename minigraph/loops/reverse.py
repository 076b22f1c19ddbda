"""The gradient of a scan is a scan in reverse. That is backpropagation through time.

Its states are the gradients of the states, and the running sums of those of the fixed inputs. Its items are what the
forward rounds started from, and their costly steps. The cheap ones it computes again, which takes no memory.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import ops
from ..core import Cotangent, Op, Options, step_on_nodes
from ..ops import Node, Tensor
from ..ops.base.tracing import as_traced
from ..stable.masks import Masked, Unmasked
from ..stable.passes import RUNNING, SweepMode, carry_back
from ..stable.wide import Wide
from .scan import Body, Result, arguments_of, final, history, result_op, scan_op, stand_in

Parts = list[Any]  # of a gradient: its arrays and, if there are masks, which of its entries are live
CHEAP: set[Op] = {ops.add, ops.sub, ops.neg, ops.mul, ops.chain_mul, ops.square, ops.abs, ops.relu, ops.maximum}
CHEAP |= {ops.minimum, ops.where, ops.masked, *ops.BY_DATA, *ops.COMPARISONS}
CHEAP |= {ops.alias, ops.identity, ops.detach, ops.concatenate_op}
CHEAP |= {scan_op, result_op}  # an inner loop runs again, rather than keep its rounds for each outer one


class ScanGradient(Cotangent):
    """The gradients at those of a scan's results that were used."""

    def __init__(self, by_result: dict[Result, Any]) -> None:
        self.by_result, self._at_inputs = by_result, list[Any]()

    def __add__(self, other: "ScanGradient") -> "ScanGradient":
        sums = {key: g + other.by_result[key] for key, g in self.by_result.items() if key in other.by_result}
        return ScanGradient(self.by_result | other.by_result | sums)

    def vjp(self, op: Op, i: int, out: Any, inputs: Sequence[Any], options: Options) -> Any:
        self._at_inputs = self._at_inputs or _run_backward(out, self.by_result)
        return self._at_inputs[i]


@dataclass(frozen=True)
class _Layout:
    """How a scan carries a gradient of one kind, as plain nodes."""

    kind: type
    mode: SweepMode

    @property
    def array_count(self) -> int:
        return 2 if self.kind is Wide else 1

    def gradient(self, parts: Parts) -> Any:
        return Wide(self.mode.scale, *parts) if self.kind is Wide else self.kind(*parts)

    def placeholders(self, node: Node) -> Parts:
        """Return new inputs for the parts of the node's gradient."""
        like = ops.placeholder(node.shape, self._dtype(node))
        arrays = [stand_in(like, requires_grad=True) for _ in range(self.array_count)]
        return arrays if self.kind is Unmasked else [*arrays, ops.placeholder(node.shape, ops.BOOL)]

    def parts(self, g: Any, node: Node, *rounds: int) -> Parts:
        """Return the parts of the gradient at a node, or at its history. None is a zero of which no entry is live."""
        shape, dtype = (*rounds, *node.shape), self._dtype(node)
        if g is None:
            g = self.gradient([dtype.type(0)] * self.array_count + [np.False_])
        arrays = [_in_full(x, shape, dtype) for x in ((g.large, g.small) if self.kind is Wide else (ops.dense(g),))]
        if self.kind is Unmasked:
            return arrays
        live = getattr(g, "live", None)
        return [*arrays, _in_full(np.True_ if live is None else live, shape, ops.BOOL)]

    def _dtype(self, node: Node) -> np.dtype:
        scale = self.mode.scale
        return node.dtype if scale is None else np.result_type(node.dtype, scale)  # it must hold the scale


@dataclass
class _Backward:
    """The body of a scan in reverse. Each dict gives the parts of a gradient there, for a node of the forward body."""

    body: Body
    from_histories: dict[Node, Parts]  # items
    carried: dict[Node, Parts]  # states: of a state, or the sum so far for a fixed input
    at_items: dict[Node, Parts]


def _run_backward(scan: Node, by_result: dict[Result, Any]) -> list[Any]:
    """Return the gradient at each input of the scan."""
    body, rounds = scan.options["body"], scan.options["rounds"]
    kinds = set(map(type, by_result.values()))
    layout = _Layout(Wide if Wide in kinds else Masked if Masked in kinds else Unmasked, RUNNING.get() or SweepMode())
    key = layout, tuple(sorted(position for position, is_final in by_result if not is_final))
    if key not in body.derived:
        body.derived[key] = _backward_body(body, *key)
    backward: _Backward = body.derived[key]
    values: dict[Any, Any] = arguments_of(scan)
    for node in backward.body.items:
        if node in body.positions:
            values[node] = history(scan, node)[::-1]
    for node, parts in backward.from_histories.items():
        g = layout.parts(by_result[Result(body.positions[node], is_final=False)], node, rounds)
        values.update(zip(parts, (x[::-1] for x in g), strict=True))
    for node, parts in backward.carried.items():
        g = layout.parts(by_result.get(Result(body.positions[node], is_final=True)), node)
        values.update(zip(parts, g, strict=True))
    reverse = backward.body.scan(values, rounds)
    found = {node: [final(reverse, x) for x in parts] for node, parts in backward.carried.items()}
    found |= {node: [history(reverse, x)[::-1] for x in parts] for node, parts in backward.at_items.items()}
    return [layout.gradient(found.get(x) or layout.parts(None, given)) for x, given in arguments_of(scan).items()]


def _backward_body(body: Body, layout: _Layout, with_history: Sequence[int]) -> _Backward:
    """Return one round in reverse, for gradients that come from the states and from these nodes' histories."""
    from_histories = {body.nodes[k]: layout.placeholders(body.nodes[k]) for k in with_history}
    carried = {x: layout.placeholders(x) for x in (*body.states, *body.fixed) if x.requires_grad}
    pairs = zip(body.states, body.next_states, strict=True)
    seeds: dict[Node, Any] = {}
    for node, parts in [*((after, carried[x]) for x, after in pairs if x in carried), *from_histories.items()]:
        seeds[node] = seeds[node] + layout.gradient(parts) if node in seeds else layout.gradient(parts)
    steps = [node for node in body.steps if node.requires_grad]
    gradients = carry_back(seeds, steps, layout.mode, step_on_nodes, keep=False)
    for x in body.fixed:
        if x in carried:
            so_far = layout.gradient(carried[x])
            gradients[x] = so_far + gradients[x] if x in gradients else so_far
    after = [part for x in carried for part in layout.parts(gradients.get(x), x)]
    at_items = {x: layout.parts(gradients[x], x) for x in body.items if x in gradients and x.requires_grad}
    items = [*body.states, *body.items, *filter(_is_saved, body.steps), *_each(from_histories)]
    backward = Body(body.fixed, _each(carried), items, after, _each(at_items))
    return _Backward(backward, from_histories, carried, at_items)


def _is_saved(step: Node) -> bool:
    """Return whether the pass in reverse reads the step's history. Otherwise it computes the step again."""
    return step.equivalent is None and step.op not in CHEAP and not ops.op_of(step).facts.view


def _each(gradients: dict[Node, Parts]) -> list[Node]:
    return [part for parts in gradients.values() for part in parts]


def _in_full(x: Tensor | np.generic, shape: ops.Shape, dtype: np.dtype) -> Node:
    node = ops.as_node(x) if ops.is_traced(x) else as_traced(ops.known_value(x))
    node = node if node.dtype == dtype else node.astype(dtype)
    return node if node.shape == shape else ops.as_node(ops.broadcast_to(node, shape))
