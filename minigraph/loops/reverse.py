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
from ..stable.scaled_sweep import RUNNING_SCALE, carry_back
from .scan import Body, Result, arguments_of, final, history, result_op, scan_op, stand_in

Parts = list[Any]  # of a gradient: the array and, if there are masks, which of its entries are live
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


@dataclass
class _Backward:
    """The body of a scan in reverse. Each dict gives the parts of a gradient there, for a node of the forward body."""

    body: Body
    scale: Node | None  # a fixed input, for the loss scale
    from_histories: dict[Node, Parts]  # items
    carried: dict[Node, Parts]  # states: of a state, or the sum so far for a fixed input
    at_items: dict[Node, Parts]


def _run_backward(scan: Node, by_result: dict[Result, Any]) -> list[Any]:
    """Return the gradient at each input of the scan."""
    body, rounds = scan.options["body"], scan.options["rounds"]
    cotangent = Masked if any(isinstance(g, Masked) for g in by_result.values()) else Unmasked
    scale = RUNNING_SCALE.get()
    key = (
        cotangent,
        None if scale is None else scale.dtype,
        tuple(sorted(position for position, is_final in by_result if not is_final)),
    )
    if key not in body.derived:
        body.derived[key] = _backward_body(body, *key)
    backward: _Backward = body.derived[key]
    values: dict[Any, Any] = arguments_of(scan) | {backward.scale: scale}
    for node in backward.body.items:
        if node in body.positions:
            values[node] = history(scan, node)[::-1]
    for node, parts in backward.from_histories.items():
        g = _parts(
            by_result[Result(body.positions[node], is_final=False)], cotangent, (rounds, *node.shape), parts[0].dtype
        )
        values.update(zip(parts, (x[::-1] for x in g), strict=True))
    for node, parts in backward.carried.items():
        g = _parts(by_result.get(Result(body.positions[node], is_final=True)), cotangent, node.shape, parts[0].dtype)
        values.update(zip(parts, g, strict=True))
    reverse = backward.body.scan(values, rounds)
    found = {node: [final(reverse, x) for x in parts] for node, parts in backward.carried.items()}
    found |= {node: [history(reverse, x)[::-1] for x in parts] for node, parts in backward.at_items.items()}
    return [
        cotangent(*(found.get(x) or _parts(None, cotangent, given.shape, given.dtype)))
        for x, given in arguments_of(scan).items()
    ]


def _backward_body(body: Body, cotangent: Any, scale_dtype: np.dtype | None, with_history: Sequence[int]) -> _Backward:
    """Return one round in reverse, for gradients that come from the states and from these nodes' histories."""
    scale = None if scale_dtype is None else ops.placeholder((), scale_dtype)

    def gradient_dtype(node: Node) -> np.dtype:
        return node.dtype if scale is None else np.result_type(node.dtype, scale.dtype)  # it must hold the scale

    def new_gradient(node: Node) -> Parts:
        array = stand_in(ops.placeholder(node.shape, gradient_dtype(node)), requires_grad=True)
        return [array, ops.placeholder(node.shape, ops.BOOL)] if cotangent is Masked else [array]

    from_histories = {body.nodes[k]: new_gradient(body.nodes[k]) for k in with_history}
    carried = {x: new_gradient(x) for x in (*body.states, *body.fixed) if x.requires_grad}
    pairs = zip(body.states, body.next_states, strict=True)
    seeds: dict[Node, Any] = {}
    for node, parts in [*((after, carried[x]) for x, after in pairs if x in carried), *from_histories.items()]:
        seeds[node] = seeds[node] + cotangent(*parts) if node in seeds else cotangent(*parts)
    steps = [node for node in body.steps if node.requires_grad]
    gradients = carry_back(seeds, steps, scale, step_on_nodes, keep=False)
    for x in body.fixed:
        if x in carried:
            gradients[x] = cotangent(*carried[x]) + gradients[x] if x in gradients else cotangent(*carried[x])
    after = [part for x in carried for part in _parts(gradients.get(x), cotangent, x.shape, gradient_dtype(x))]
    at_items = {
        x: _parts(gradients[x], cotangent, x.shape, gradient_dtype(x))
        for x in body.items
        if x in gradients and x.requires_grad
    }
    items = [*body.states, *body.items, *filter(_is_saved, body.steps), *_each(from_histories)]
    fixed = body.fixed if scale is None else [*body.fixed, scale]
    backward = Body(fixed, _each(carried), items, after, _each(at_items))
    return _Backward(backward, scale, from_histories, carried, at_items)


def _is_saved(step: Node) -> bool:
    """Return whether the pass in reverse reads the step's history. Otherwise it computes the step again."""
    return step.equivalent is None and step.op not in CHEAP and not ops.op_of(step).facts.view


def _each(gradients: dict[Node, Parts]) -> list[Node]:
    return [part for parts in gradients.values() for part in parts]


def _parts(g: Any, cotangent: Any, shape: ops.Shape, dtype: np.dtype) -> Parts:
    """Return a gradient's parts as nodes of this shape. None is a zero of which no entry is live."""
    array = _in_full(dtype.type(0) if g is None else ops.dense(g), shape, dtype)
    live = np.False_ if g is None else getattr(g, "live", None)
    return [array, _in_full(np.True_ if live is None else live, shape, ops.BOOL)] if cotangent is Masked else [array]


def _in_full(x: Tensor | np.generic, shape: ops.Shape, dtype: np.dtype) -> Node:
    node = ops.as_node(x) if ops.is_traced(x) else as_traced(ops.known_value(x))
    node = node if node.dtype == dtype else node.astype(dtype)
    return node if node.shape == shape else ops.as_node(ops.broadcast_to(node, shape))
