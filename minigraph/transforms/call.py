"""One run of a function on fresh variables, and the way back to them.

If the result also depends on a variable from outside, or on a traced argument, the gradients are built as nodes.
"""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any

import numpy as np

from .. import ops, tree
from ..core.backprop import backprop, steps_between, variable
from ..core.node import Node, constant
from ..ops import scalars
from ..ops.inplace import note
from ..ops.intake import refuse_labelled
from ..ops.objects_in_scipy import explain_objects_in_scipy
from ..ops.tracing import Traced, deferred
from ..stable import faults
from ..stable.gradients import as_gradient, backprop_on_nodes
from ..stable.masks import Masked

Function = Callable[..., Any]
Argnums = int | Sequence[int]
# What a traced gradient starts from. The compiler sets this, to try first without masks.
TRACED_SEED: ContextVar[Callable[[Any, Any], Any]] = ContextVar("traced seed", default=Masked)


class Call:
    def __init__(
        self, f: Function, argnums: Argnums, args: Sequence[Any], options: dict[str, Any], has_aux: bool = False
    ) -> None:
        positions = [argnums] if isinstance(argnums, int | np.integer) else list(argnums)
        if not all(-len(args) <= k < len(args) for k in positions):
            raise TypeError(f"argnums is {argnums}, but the function was given {len(args)} positional argument(s).")
        replaced = {k % len(args): tree.mapped(new_variable, args[k]) for k in positions}
        chosen = tuple(replaced[k % len(args)] for k in positions)
        # The function may change the lists and dicts that it is given.
        self.chosen = tree.mapped(lambda x: x, chosen[0] if isinstance(argnums, int | np.integer) else chosen)
        self.variables: list[Node] = tree.leaves(self.chosen)
        self.own, self.warned = set(self.variables), False
        try:
            self.result = f(*(replaced.get(k, arg) for k, arg in enumerate(args)), **options)
        except TypeError as error:
            explain_objects_in_scipy(error)
            raise
        except ValueError as error:
            if isinstance(error.__cause__, TypeError):  # NumPy wraps our refusal of `array[i] = node`
                raise error.__cause__ from None
            raise
        if has_aux:
            if not isinstance(self.result, tuple | list) or len(self.result) != 2:
                raise TypeError("With has_aux=True, the function must return a pair: its value, and anything else.")
            self.result, self.aux = self.result[0], tree.mapped(self._released_aux, self.result[1])

    def path(self, result: Node) -> tuple[list[Node], bool]:
        """The steps from the variables to `result`, and whether it also depends on anything outside."""
        steps, outside = steps_between(self.own, result)
        return steps, not all(map(ops.is_constant, outside))

    def pull_back(self, result: Node, seed: Any, path: tuple[list[Node], bool], live: Any = None) -> list[Any]:
        """The gradient of each variable, given that of the result."""
        steps, is_nested = path
        if ops.is_traced(result):
            cotangent = TRACED_SEED.get()(seed if isinstance(seed, Node) else deferred(seed), live)
            return self.gradients(backprop_on_nodes(result, cotangent, steps))
        if is_nested or isinstance(seed, Node):
            return self.gradients(backprop_on_nodes(result, Masked(seed, live), steps))
        # Masks only keep a NaN in an unused entry from spreading. So they are left out, unless one shows.
        cotangents = scalars.backprop(result, seed, steps, keep=False)
        if not faults.all_finite(result, self.variables, cotangents):
            cotangents = backprop(result, Masked(seed, live), steps)
            self.warned = self.warned or faults.warn_unless_finite(result, self.variables, cotangents)
        return self.gradients(cotangents)

    def gradients(self, cotangents: dict[Node, Any]) -> list[Any]:
        return [in_dtype(ops.dense(cotangents.get(x)), x) for x in self.variables]

    def nested(self, gradients: Sequence[Any]) -> Any:
        """One value for each variable, nested as the arguments were."""
        return tree.with_leaves(self.chosen, map(self.released, gradients))

    def released(self, x: Any) -> Any:
        """NumPy values, unless an outer variable or a trace still needs the node."""
        if not isinstance(x, Node):
            return np.array(x)[()]
        if ops.is_traced(x):
            note(x, "gradient", True)  # which the compiler must not compare unless it was found with masks
        if ops.is_traced(x) or self.path(x)[1]:
            return x.copy() if x.shape else x  # so that += on one result leaves the others usable
        return as_gradient(x.value, x)

    def _released_aux(self, x: Any) -> Any:
        return self.released(ops.as_node(x)) if ops.holds_node(x) else x


def new_variable(value: Any) -> Node:
    refuse_labelled(value)
    source = ops.as_node(value) if ops.holds_node(value) else constant(value)
    name, source = source.name, source if source.dtype.kind == "f" else source.astype(float)
    x = variable(source)
    if ops.is_traced(x):  # a variable has a dtype of its own, even if it was given as a Python number
        x._value = Traced(x.shape, x.dtype)
    x.name = name
    scalars.mark_ordinary(x)
    return x


def as_result(result: Any) -> Node:
    if result is None:
        raise TypeError("The function returned None. Is a `return` missing?")
    node = ops.as_node(result) if ops.holds_node(result) else constant(result)
    return node if node.dtype.kind == "f" else node.astype(float)


def in_dtype(g: Any, like: Any) -> Any:
    if g is None:
        return np.zeros(like.shape, like.dtype)
    g = ops.as_node(g) if g.dtype == object else g  # a user's rule may have made an array of nodes
    return g if g.dtype == like.dtype else g.astype(like.dtype)
