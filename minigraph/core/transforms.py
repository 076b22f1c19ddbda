"""`grad` and its kin: functions that turn a function into its derivative.

Each runs `f` on fresh variables and sweeps back to them. If the result also depends on a variable from outside, the
sweep builds its slopes as nodes, so that they can be differentiated in turn. That is all there is to nesting.
"""

import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import arrays, elementwise, faults, tree
from .backprop import Slopes, as_gradient, attempts, require_single_number
from .node import ACTIVE, NO_PARAMS, TRACED, TYPED, Node, as_computed, as_node, constant, make, walk
from .values import BOOL, FLOAT64, Unknown

Function = Callable[..., Any]
Argnums = int | Sequence[int]
JACOBIAN_BATCH_ENTRIES = 2**20  # bounds each slope while many rows of a Jacobian go backward together
TALL_JACOBIAN = 1000  # rows


def value_and_grad(f: Function, argnums: Argnums = 0) -> Function:
    """The function that gives `f`'s value and its gradient in the arguments at `argnums`."""

    @functools.wraps(f)
    def value_and_gradient(*args: Any, **options: Any) -> tuple[Any, Any]:
        call = _Call(f, argnums, args, options)
        result = _as_result(call.result)
        require_single_number(result, "grad")
        path = call.path(result)
        slopes = call.pull_back(result, np.ones(result.shape, result.dtype), None, path)
        value = result if path[1] else as_gradient(result.value, result)
        return value, tree.with_leaves(call.chosen, map(call.released, slopes))

    return value_and_gradient


def grad(f: Function, argnums: Argnums = 0) -> Function:
    """The function that gives the gradient of `f`, which returns one number, in the arguments at `argnums`."""
    both = value_and_grad(f, argnums)
    return functools.wraps(f)(lambda *args, **options: both(*args, **options)[1])


def jacobian(f: Function, argnums: Argnums = 0) -> Function:
    """The function that gives every ∂f[i]/∂x[j], in an array of shape f.shape + x.shape."""

    @functools.wraps(f)
    def derivatives(*args: Any, **options: Any) -> Any:
        call = _Call(f, argnums, args, options)
        return tree.mapped(lambda out: tree.with_leaves(call.chosen, call.jacobians(_as_result(out))), call.result)

    return derivatives


def hessian(f: Function, argnums: Argnums = 0) -> Function:
    """The function that gives the second derivatives of `f`, in an array of shape x.shape + x.shape."""
    return jacobian(grad(f, argnums), argnums)


class _Call:
    """One run of `f`, with variables in place of the chosen arguments."""

    def __init__(self, f: Function, argnums: Argnums, args: Sequence[Any], options: dict[str, Any]) -> None:
        positions = [argnums] if isinstance(argnums, int | np.integer) else list(argnums)
        if not all(-len(args) <= k < len(args) for k in positions):
            raise TypeError(f"argnums is {argnums}, but the function was given {len(args)} positional argument(s).")
        replaced = {k % len(args): tree.mapped(_variable, args[k]) for k in positions}
        chosen = tuple(replaced[k % len(args)] for k in positions)
        self.chosen = chosen[0] if isinstance(argnums, int | np.integer) else chosen
        self.variables: list[Node] = tree.leaves(self.chosen)
        self.own = set(self.variables)
        self.start = min((variable.serial for variable in self.own), default=0)
        self.warned = False
        try:
            self.result = f(*(replaced.get(k, arg) for k, arg in enumerate(args)), **options)
        except ValueError as error:
            if isinstance(error.__cause__, TypeError):  # NumPy wraps our refusal of `array[i] = node`
                raise error.__cause__ from None
            raise

    def path(self, result: Node) -> tuple[list[Node], bool]:
        """The steps from the variables to `result`, and whether it also depends on anything outside."""
        ends: set[Node] = set()

        def sources(node: Node) -> tuple[Node, ...]:
            if node.op is not None and node.traits & ACTIVE and node.serial > self.start and node not in self.own:
                return as_computed(node)
            ends.add(node)
            return ()

        steps = [node for node in walk([result], sources) if node not in ends]
        return steps, any(not (node.inputs[0] if node in self.own else node).is_constant for node in ends)

    def pull_back(self, result: Node, seed: Any, live: Any, path: tuple[list[Node], bool]) -> list[Any]:
        steps, is_nested = path
        if is_nested:
            slopes = Slopes(result, _deferred(seed) if result.traits & TRACED else seed[()], live, on_nodes=True)
            slopes.sweep(steps)
        else:
            for slopes in attempts(result, seed[()], live, steps):
                if faults.all_finite(result, self.variables, slopes):
                    break
            else:
                self.warned = self.warned or faults.warn_unless_finite(result, self.variables, slopes)
        batch = seed.shape[: seed.ndim - result.ndim]
        return [_in_dtype(slopes.at.get(x), batch + x.shape, x.dtype) for x in self.variables]

    def jacobians(self, result: Node) -> list[Any]:
        path, n = self.path(result), result.size
        if not result.shape:
            return list(map(self.released, self.pull_back(result, np.ones((), result.dtype), None, path)))
        if n > max(TALL_JACOBIAN, 8 * sum(x.size for x in self.variables)):
            with contextlib.suppress(TypeError):  # a user's rule may work on arrays only
                return self._by_columns(result, path)
        largest = max(node.size for node in (result, *path[0], *self.variables))
        rows = max(1, n if result.traits & TRACED else JACOBIAN_BATCH_ENTRIES // max(largest, 1))
        batches = []
        for first in range(0, max(n, 1), rows):
            size = min(rows, n - first)
            seed = np.eye(size, n, first, result.dtype).reshape(size, *result.shape)
            batches.append(self.pull_back(result, seed, seed != 0, path))
        joined = (parts[0] if len(parts) == 1 else arrays.concatenate(parts) for parts in zip(*batches, strict=True))
        return [
            self.released(arrays.reshape(whole, result.shape + x.shape))
            for whole, x in zip(joined, self.variables, strict=True)
        ]

    def _by_columns(self, result: Node, path: tuple[list[Node], bool]) -> list[Any]:
        """A sweep is linear in its seed, so its own Jacobian is the transpose of ours, and has far fewer rows."""

        def swept(seed: Node) -> list[Any]:
            slopes = Slopes(result, seed, on_nodes=True)
            slopes.sweep(path[0])
            return [_in_dtype(slopes.at.get(x), x.shape, x.dtype) for x in self.variables]

        ones = np.ones(result.shape, result.dtype)
        if not path[1]:
            self.pull_back(result, ones, None, path)  # for its warning
        return [
            self.released(_in_dtype(arrays.transpose(found, np.roll(range(found.ndim), -x.ndim).tolist()), (), x.dtype))
            for found, x in zip(jacobian(swept)(ones), self.variables, strict=True)
        ]

    def released(self, x: Any) -> Any:
        """NumPy values, unless an outer variable or a trace still needs the node."""
        if not isinstance(x, Node):
            return np.array(x)[()]
        return x if self.path(x)[1] else as_gradient(x.value, x)


def _variable(value: Any) -> Node:
    source = as_node(value)
    source = elementwise.cast(source, FLOAT64) if source.dtype == BOOL else source
    variable = make(elementwise.alias, (source,), NO_PARAMS, source.data, source.traits & TRACED | ACTIVE | TYPED)
    variable.name = source.name
    return variable


def _as_result(result: Any) -> Node:
    if result is None:
        raise TypeError("The function returned None. Is a `return` missing?")
    node = as_node(result)
    return elementwise.cast(node, FLOAT64) if node.dtype == BOOL else node


def _deferred(seed: Any) -> Node:
    """The seed as a traced value, so that tracing never spreads it into a full-size array."""
    return make(elementwise.alias, (constant(seed),), NO_PARAMS, Unknown(seed.shape, seed.dtype), TRACED | TYPED)


def _in_dtype(slope: Any, shape: tuple[int, ...], dtype: Any) -> Any:
    if slope is None:
        return np.zeros(shape, dtype)
    return slope if getattr(slope, "dtype", None) == dtype else elementwise.cast(slope, dtype)
