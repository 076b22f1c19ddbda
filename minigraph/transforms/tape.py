"""One run of a function on fresh variables, and the way back to them.

If the result also depends on a variable from outside, or on a traced argument, the gradients are built as nodes.
"""

import functools
import inspect
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import ops, tree
from ..core import Function, Options, Path, Tape, new_variable, step_on_nodes, step_on_values
from ..loops import roll
from ..objects import is_object, map_parameters, parameters, with_parameters
from ..ops import Node, Scope, Tensor, constant, revisiting
from ..ops.arrays.creation import as_buffer
from ..ops.base.operands import refuse_labelled
from ..ops.base.scope import imports_our_numpy
from ..ops.base.tracing import Traced, as_traced
from ..ops.dispatch.fast_path import join_fast_path
from ..stable import faults
from ..stable.gradients import as_gradient
from ..stable.passes import Pass, sweep_back
from ..stable.retries import node_gradients, retry_gradients, sweep_and_watch, traced_gradients
from . import bisection

Argnums = int | Sequence[int]


class NestedTape(Tape):
    """The core's tape for several arguments, each a nesting of numbers and arrays, and with masks where needed."""

    def __init__(
        self, f: Function, args: Sequence[Any], options: Options, argnums: Argnums = 0, has_aux: bool = False
    ) -> None:
        positions = [argnums] if isinstance(argnums, int | np.integer) else list(argnums)
        if not all(-len(args) <= k < len(args) for k in positions):
            raise TypeError(f"argnums is {argnums}, but the function was given {len(args)} positional argument(s).")
        replaced = {k % len(args): map_parameters(as_variable, args[k]) for k in positions}
        chosen = tuple(replaced[k % len(args)] for k in positions)
        # The function may change the lists, dicts and objects that it is given.
        self.chosen = map_parameters(lambda x: x, chosen[0] if isinstance(argnums, int | np.integer) else chosen)
        self.leaves: list[Node] = parameters(self.chosen)
        self.variables = self.leaves
        self.has_aux, self.warned = has_aux, False
        with Scope("grad") as scope:
            earlier = len(scope.decisions)
            given = with_buffers(f, [*(replaced.get(k, arg) for k, arg in enumerate(args)), *options.values()])
            result = f(*given[: len(args)], **dict(zip(options, given[len(args) :], strict=True)))
            if has_aux and (not isinstance(result, tuple | list) or len(result) != 2):
                raise TypeError("With has_aux=True, the function must return a pair: its value, and anything else.")
            self.result = _with_scans(result, scope) if scope.may_roll else result
            if has_aux:
                result, self.result, self.aux = result[0], self.result[0], self.result[1]
                self.aux = tree.map_leaves(self._release_aux, self.aux)
            if bisection.is_found_by_comparing(scope.decisions[earlier:], result):
                faults.warn(bisection.MESSAGE, RuntimeWarning)

    def result_node(self) -> Node:
        return as_result(self.result)

    def sweep(self, result: Any, seed: Any, path: Path, live: Tensor | None = None) -> dict[Node, Any]:
        """Return the gradients that arrive at the variables. `live` marks the entries of the seed that count."""
        if ops.is_traced(result) or path.is_nested or isinstance(seed, Node):
            return self._sweep_on_nodes(result, seed, path, live)
        sweep = functools.partial(sweep_back, result, seed, live, path.steps, step_on_values)
        to_variables = functools.partial(sweep, self.leaves)
        gradients, has_underflowed = sweep_and_watch(to_variables, Pass.UNMASKED)
        if not has_underflowed and faults.all_finite([result.raw_value, *gradients.values()]):
            return gradients
        with revisiting():
            gradients = retry_gradients(to_variables, has_underflowed)
            if not (self.warned or faults.all_finite([result.raw_value, *gradients.values()])):
                at_every_step = retry_gradients(functools.partial(sweep, None), has_underflowed)
                self.warned = faults.warn_unless_finite(result, self.leaves, at_every_step)
        return gradients

    @revisiting()
    def _sweep_on_nodes(self, result: Node, seed: Any, path: Path, live: Tensor | None) -> dict[Node, Any]:
        if ops.is_traced(result) and not isinstance(seed, Node):
            seed = as_traced(seed)
        sweep = functools.partial(sweep_back, result, seed, live, path.steps, step_on_nodes, self.leaves)
        if ops.is_traced(result) or ops.is_traced(seed):
            return traced_gradients(sweep)
        return node_gradients(sweep)

    def answer(self, gradients: dict[Node, Any]) -> Any:
        return self.with_aux(self.nest(self.gradients(gradients)))

    def with_aux(self, answer: Any) -> Any:
        return (answer, self.aux) if self.has_aux else answer

    def pull_back(self, result: Node, seed: Tensor, path: Path, live: Tensor | None = None) -> list[Tensor]:
        """Return the gradient of each variable, given that of the result."""
        return self.gradients(self.sweep(result, seed, path, live))

    def gradients(self, cotangents: dict[Node, Any]) -> list[Any]:
        with revisiting():
            return [in_dtype(ops.dense(cotangents.get(x)), x) for x in self.leaves]

    def nest(self, gradients: Sequence[Tensor]) -> Any:
        """Return one value for each variable, nested as the arguments were."""
        return with_parameters(self.chosen, map(self.release, gradients))

    def release(self, x: Tensor) -> Any:
        """Return NumPy values, unless an outer variable or a trace still needs the node."""
        if type(x) is not Node:
            return np.array(x)[()]
        if ops.is_traced(x) or self.path_to(x).is_nested:
            with revisiting():
                return x.copy() if x.shape else x  # so that += on one result leaves the others as they are
        return as_gradient(x.raw_value, x)

    def _release_aux(self, x: Any) -> Any:
        return self.release(ops.as_node(x)) if ops.holds_node(x) else x


def _with_scans(result: Any, scope: Scope) -> Any:
    """Return the result with its loops rolled up, so that the backward pass is made for one round of each."""
    result = tree.map_leaves(lambda x: ops.as_node(x) if ops.holds_node(x) else x, result)
    rolled = iter(roll([x for x in tree.leaves(result) if ops.is_traced(x)], since=scope.start))
    return tree.map_leaves(lambda x: next(rolled) if ops.is_traced(x) else x, result)


def with_buffers(f: Function, args: Sequence[Any]) -> Sequence[Any]:
    """Return the arguments, with nodes for their float arrays if f's module has imported `minigraph.numpy`."""
    if "minigraph.numpy" not in sys.modules or np.ndarray not in map(type, args):
        return args
    while isinstance(f, functools.partial):
        f = f.func
    f = type(f).__call__ if is_object(f) else f
    if not imports_our_numpy(getattr(inspect.unwrap(f), "__globals__", {})):
        return args
    return [as_buffer(x.copy("K")) if type(x) is np.ndarray and x.dtype.kind == "f" else x for x in args]


def as_variable(value: Any) -> Node:
    refuse_labelled(value)
    source = ops.as_node(value) if ops.holds_node(value) else constant(value)
    name, source = source.name, source if source.dtype.kind == "f" else source.astype(float)
    x = new_variable(source)
    if ops.is_traced(x):  # a variable has a dtype of its own, even if it was given as a Python number
        x.raw_value = Traced(x.shape, x.dtype)
    x.name = name
    join_fast_path(x)
    return x


def as_result(result: Tensor | float | None) -> Node:
    if result is None:
        raise TypeError("The function returned None. Is a `return` missing?")
    node = ops.as_node(result) if ops.holds_node(result) else constant(result)
    return node if node.dtype.kind == "f" else node.astype(float)


def in_dtype(g: Any, like: Node) -> Any:
    if g is None:
        return np.zeros(like.shape, like.dtype)
    g = ops.as_node(g) if g.dtype == object else g  # a user's rule may have made an array of nodes
    return g if g.dtype == like.dtype else g.astype(like.dtype)
