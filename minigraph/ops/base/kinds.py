"""Kinds of op beyond the core's. Each turns a shorter declaration into an op's rules."""

import functools
import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ...core import (
    Array,
    Cotangent,
    Op,
    Options,
    Rule,
    Shape,
    as_computed,
    backprop,
    chain_mul,
    new_variable,
    step_on_nodes,
    step_on_values,
    steps_between,
    walk,
)
from ...core.graph import AnyNode
from .node import Node, Operand, Tensor
from .operands import as_node, as_operand, coerce_operands
from .tracing import is_traced, reduced_shape, shape_of, trial_result
from .views import current

Axes = tuple[int, ...]
MOST_INPUTS = 64  # of a variadic op. Each input's rule sees all the others, so more are joined in groups


def dense(g: Any) -> Any:
    """Return a cotangent as an array or a node."""
    return g.dense() if isinstance(g, Cotangent) else g


def apply_without_rewrite(op: Op, *args: Any, **options: Any) -> Any:
    """Apply an op with no rewrite. The rewrites themselves are written with this."""
    operands = coerce_operands(op, args)
    return op.record(operands, options, rewrite=False) if type(operands[0]) is Node else op.evaluate(operands, options)


def steps_since(serial: int, results: Iterable[Node]) -> list[Node]:
    """Return the steps towards the results that are newer than the serial, with the older nodes that those read."""
    return walk(results, lambda node: as_computed(node) if node.serial > serial else ())


def expansion_of(op: Op) -> Rule | None:
    """Return the same values in simpler ops. An `expansion` fact of True says that `forward` itself runs on nodes."""
    expansion = op.facts.expansion
    return op.forward if expansion is True else expansion or None


def operand_and_axes(x: Operand, axis: Any) -> tuple[Any, Axes]:
    """Return `x` as an operand, and `axis` as a tuple of positions."""
    if isinstance(axis, Node) and not is_traced(axis):
        raise TypeError(
            "An axis is a whole number, not a node. For the larger or smaller of two, use maximum or minimum."
        )
    x = current(x) if type(x) is Node else as_operand(x)
    ndim = len(x.shape)
    if not ndim and axis in (0, -1):  # as NumPy allows
        return x, ()
    if type(axis) is int and -ndim <= axis < ndim:
        return x, (axis % ndim,)
    return x, tuple(range(ndim) if axis is None else sorted(normalize_axis_tuple(axis, ndim)))


def entry_count(x: Any, axis: Sequence[int]) -> int:
    """Return how many entries a reduction over `axis` combines."""
    return math.prod(shape_of(x)[k] for k in axis)


def with_axes(y: Tensor, x: Tensor, axis: Axes) -> Tensor:
    """Return a reduction `y` of `x`, shaped to broadcast against `x`."""
    return y if len(y.shape) in (0, len(x.shape)) else y.reshape(reduced_shape(x.shape, axis, keepdims=True))


class Reduction(Op):
    """An op that collapses `axis`. `partial(out, x, axis)` is ∂out/∂x, given `out` with the axes kept."""

    def __init__(self, name: str, forward: Rule, partial: Rule, **facts: Any) -> None:
        super().__init__(name, forward, self._rule, reduces=True, **facts)
        self.partial = partial

    def _rule(self, g: Tensor, out: Tensor, x: Tensor, axis: Axes, keepdims: bool) -> Tensor:
        g, partial = with_axes(g, x, axis), self.partial(with_axes(out, x, axis), x, axis)
        return chain_mul(g, partial) if type(out) is Node else g * partial


class RuleForEachInput(Sequence[Any]):
    """Stands for a rule for each of any number of inputs."""

    def __getitem__(self, i: Any) -> Any:
        return [True] if isinstance(i, slice) else True

    def __len__(self) -> int:
        return 0


class Composite(Op):
    """An op written in other ops. It keeps its own name in pictures, and its expansion is its equivalent.

    shown: `shown(g, out, *inputs, **options)`, the textbook's step of the chain rule, where the expansion hides it.
    """

    def __init__(self, name: str, expand: Rule, shown: Rule | None = None, **facts: Any) -> None:
        super().__init__(name, expand, variadic=True, shown=shown, **facts)
        self.rules = RuleForEachInput()

    def record(self, inputs: tuple[AnyNode, ...], options: Options, rewrite: bool = True) -> AnyNode:
        expansion: Any = as_node(self.forward(*inputs, **options))
        node = inputs[0].from_op(self, inputs, options, expansion.raw_value, expansion.requires_grad)
        node.equivalent = expansion
        return node

    def vjp(self, i: int, g: Array, out: Array, inputs: Sequence[Array], options: Options) -> Any:
        [gradient] = self.input_gradients([i], g, inputs, options)
        return np.zeros(inputs[i].shape, inputs[i].dtype)[()] if gradient is None else dense(gradient)

    def input_gradients(self, positions: Sequence[int], g: Any, inputs: Sequence[Any], options: Options) -> list[Any]:
        """Return the gradients at these inputs.

        The op is expanded on new variables, so no stable form reaches past them.
        """
        nodes = list(map(as_node, inputs))
        for i in positions:
            nodes[i] = new_variable(nodes[i])
        result = as_node(self.forward(*nodes, **options))
        steps, _ = steps_between({nodes[i] for i in positions}, result)
        cotangents = backprop({result: g}, steps, step_on_nodes if type(inputs[0]) is Node else step_on_values)
        return [cotangents.get(nodes[i]) for i in positions]


class MultiOp(Op):
    """An op whose `forward` returns a tuple of float arrays, as `eigh` does.

    In `rule(g, out, *inputs, **options)`, g and out are tuples. A rule is called once for each result that was used,
    with None for the others in g. Its `shape` fact, if any, gives a list of shapes.
    """

    def __init__(self, name: str, forward: Rule, *rules: Rule | None, shape: Rule | None = None, **facts: Any) -> None:
        super().__init__(name, self._one_result, *rules, **facts)
        self.all_results, self.shapes = forward, shape
        # All the results are computed once, into one vector. Each is read from there, and has slopes in the inputs.
        self.packed = InnerOp(self, "packed", self._packed, *(None for _ in rules), shape=_packed_shape)
        part_rules = (rule and functools.partial(self._part_rule, i) for i, rule in enumerate(rules))
        self.part = InnerOp(self, "part", _part, None, *part_rules, shape=_part_shape, expansion=_part)

    def __call__(self, *args: Any, **options: Any) -> Any:
        inputs = coerce_operands(self, args)
        if type(inputs[0]) is not Node:
            return self.evaluate(inputs, options | {"result": None})
        values = [x.raw_value for x in inputs]
        if any(map(is_traced, inputs)):
            given = self.shapes and self.shapes(*(x.shape for x in inputs), **options)
            shapes = tuple(map(tuple, given or map(np.shape, trial_result(self, values, options | {"result": None}))))
            packed = self.packed.record(inputs, options | {"shapes": shapes})
        else:
            results = self.evaluate(values, options | {"result": None})
            shapes, vector = tuple(map(np.shape, results)), _as_one_vector(results)
            vector.flags.writeable = False
            packed = Node.from_op(self.packed, inputs, options | {"shapes": shapes}, vector, False)
        nodes = []
        for k, part in enumerate(self.parts(packed, inputs, shapes, options)):
            nodes.append(Node.from_op(self, inputs, options | {"result": k}, part.raw_value, part.requires_grad))
            nodes[-1].equivalent = part
        return tuple(nodes)

    def record(self, inputs: tuple[AnyNode, ...], options: Options, rewrite: bool = True) -> AnyNode:
        return self(*inputs, **_without_result(options))[options["result"]]  # type: ignore[no-any-return]

    def vjp(self, i: int, g: Node, out: Node, inputs: Sequence[Node], options: Options) -> Any:
        return self.vjp_from_result(
            i, g, options["result"], self(*inputs, **_without_result(options)), inputs, _without_result(options)
        )

    def vjp_from_result(
        self, i: int, g: Tensor, k: int, out: Sequence[Tensor], inputs: Sequence[Tensor], options: Options
    ) -> Any:
        """Return the gradient at input i, given g at result k."""
        rule: Any = self.rules[i]
        return rule(tuple(g if j == k else None for j in range(len(out))), tuple(out), *inputs, **options)

    def parts(self, packed: Any, inputs: Sequence[Any], shapes: Sequence[Shape], options: Options) -> list[Any]:
        """Return each result, as read from the packed vector."""
        return [self.part(packed, *inputs, result=k, shapes=shapes, **options) for k in range(len(shapes))]

    def _one_result(self, *inputs: Array, result: int | None, **options: Any) -> Any:
        results = self.all_results(*inputs, **options)
        return results if result is None else results[result]

    def _packed(self, *inputs: Array, shapes: Sequence[Shape], **options: Any) -> Any:
        """Return all the results in one vector."""
        return _as_one_vector(self.all_results(*inputs, **options))

    def _part_rule(
        self,
        i: int,
        /,
        g: Tensor,
        out: Tensor,
        packed: Tensor,
        *inputs: Tensor,
        result: int,
        shapes: Any,
        **options: Any,
    ) -> Any:
        return self.vjp_from_result(i, g, result, self.parts(packed, inputs, shapes, options), inputs, options)


class InnerOp(Op):
    """An op that a MultiOp, its `owner`, declares for itself and keeps in the attribute `role`."""

    def __init__(self, owner: MultiOp, role: str, forward: Rule, *rules: Rule | None, **facts: Any) -> None:
        super().__init__(f"{owner.name}.{role}", forward, *rules, internal=True, **facts)
        self.owner, self.role = owner, role


def _without_result(options: Options) -> dict[str, Any]:
    return {key: value for key, value in options.items() if key != "result"}


def _as_one_vector(results: Sequence[Array]) -> Any:
    return np.concatenate([np.ravel(x) for x in results])


def _part(packed: Tensor, *inputs: Tensor, result: int, shapes: Sequence[Shape], **options: Any) -> Tensor:
    starts = [0, *itertools.accumulate(map(math.prod, shapes))]
    return packed[starts[result] : starts[result + 1]].reshape(shapes[result])


def _packed_shape(*given: Shape, shapes: Sequence[Shape], **options: Any) -> Shape:
    return (sum(map(math.prod, shapes)),)


def _part_shape(*given: Shape, result: int, shapes: Sequence[Shape], **options: Any) -> Shape:
    return shapes[result]
