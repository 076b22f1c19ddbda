"""One run of a function on placeholders, which gives the graph of its result and of what a replay must check."""

import functools
import operator
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np

from ... import ops, tree
from ...core import Array, Function, walk
from ...loops import roll
from ...objects import is_object
from ...ops import Node, Tensor, notes_of
from ...ops.base.scope import CannotTrace, Scope
from ...stable.passes import Pass
from ...stable.retries import TRACED_SWEEPS, TracedSweeps
from .arguments import is_static, on_dask
from .conditions import checks_of, gradient_alarm
from .snapshot import Snapshot

TRACING = ContextVar("tracing", default=False)
STORED = (
    "The function stores a computed value in {}, which cannot be done under compile, as the value is unknown while "
    "the function is traced. Return it, and store it outside."
)


class Ending(NamedTuple):
    """How to read a program's outputs. The result's are followed by the requirements and the decisions, if any."""

    assemble: Callable[[Sequence[Any]], Any]
    result_count: int
    errors: list[Exception]  # of the requirements
    has_decisions: bool
    layouts: list[bool] | None  # of the arguments, if the function read them

    def is_off_path(self, values: Sequence[Any], data: list[Any]) -> bool:
        if self.has_decisions and not values[self.result_count + bool(self.errors)]:
            return True
        return self.layouts is not None and self.layouts != _layouts(data)

    def fails_requirement(self, values: Sequence[Any]) -> bool:
        return bool(self.errors) and not values[self.result_count]

    def result(self, values: Sequence[Any]) -> Any:
        return self.assemble(values[: self.result_count])


class Run(NamedTuple):
    kind: Pass
    placeholders: list[Node]
    outputs: list[Node]
    alarm: list[Node]  # empty, or one more output that is NaN if a gradient is not finite
    ending: Ending


class ArgumentSpec:
    """How to make a placeholder for an argument, so that the data itself need not be kept."""

    def __init__(self, given: Any, array: Any) -> None:
        self.weak = type(given) if type(given) in (float, int) else None
        self.placeholder = functools.partial(ops.placeholder, array.shape, array.dtype, self.weak)


def run_on_placeholders(f: Function, outline: Any, data: list[Any], kind: Pass, snapshot: Snapshot) -> Run:
    """Run f with this kind of backward pass. `outline` is its arguments and options, with a spec for each array."""
    sweeps, is_remote = TracedSweeps(kind), any(map(on_dask, data))
    token, outer = TRACED_SWEEPS.set(sweeps), TRACING.set(True)
    try:
        with Scope("compile") as scope:
            args, options = tree.map_leaves(lambda x: x.placeholder() if type(x) is ArgumentSpec else x, outline)
            leaves = tree.leaves((args, options))
            placeholders = [x for x in leaves if type(x) is Node]
            scope.values = scope.values | ({} if is_remote else _values_of(placeholders, data))
            scope.may_roll = not is_remote
            result = f(*args, **options)
            outputs = outputs_of(result)
    finally:
        TRACED_SWEEPS.reset(token)
        TRACING.reset(outer)
        stored = snapshot.undo_traced_stores()
    if stored:
        raise TypeError(STORED.format(stored))
    now = tree.leaves((args, options))
    if len(now) != len(leaves) or any(map(_is_replaced, leaves, now)) or _loses_update(placeholders, outputs):
        raise TypeError(
            "The function changes an argument in place, which its caller would never see under compile. "
            "Return the new values instead, as in `return [w - step for w in weights]`."
        )
    is_flat = type(result) is tuple and all(isinstance(x, Node | np.ndarray) for x in result)
    assemble = tuple if is_flat else _assembler(result, iter(range(len(outputs))))
    checks, errors, has_decisions = checks_of(scope, outputs, placeholders)
    ending = Ending(assemble, len(outputs), errors, has_decisions, _layouts(data) if scope.reads_layout else None)
    outputs += checks
    count = len(outputs)
    outputs += gradient_alarm(sweeps.gradients, outputs)
    if scope.may_roll:
        outputs = roll(outputs, scope.start)
    return Run(kind, placeholders, outputs[:count], outputs[count:], ending)


def _values_of(placeholders: list[Node], data: list[Array]) -> dict[Node, Any]:
    kinds = (x.raw_value.weak or _read_only for x in placeholders)
    return {x: kind(array) for x, kind, array in zip(placeholders, kinds, data, strict=True)}


def _read_only(array: Array) -> Array:
    view = np.asarray(array).view()
    view.flags.writeable = False
    return view


def _layouts(data: list[Any]) -> list[bool]:
    return [np.asarray(x).flags.c_contiguous for x in data]


def _is_replaced(before: Any, now: Any) -> bool:
    """Return whether an item of a list or dict is another than it was, and not just a later version."""
    return now is not before and not (type(now) is type(before) is Node and ops.as_node(now) is ops.as_node(before))


def _loses_update(placeholders: list[Node], outputs: list[Node]) -> bool:
    """Return whether the function updates an argument, as by `w -= step`, for none but its caller to see."""
    storages = [window.storage for x in placeholders if (window := notes_of(x).window) and window.storage.written > 0]
    used = set(walk(outputs)) if storages else set()
    return any(not outputs or (storage.is_joined and storage.pieces[0] not in used) for storage in storages)


def outputs_of(result: Any) -> list[Node]:
    if any(map(is_object, tree.leaves(result))):
        raise CannotTrace("it returns an object")
    return [ops.as_node(x) for x in tree.leaves(result) if not _is_fixed(x)]


def _is_fixed(result: Tensor | float | None) -> bool:
    return is_static(result) or type(result) is int


def _assembler(result: Any, positions: Any) -> Callable[[Sequence[Any]], Any]:
    """Return the function that nests a flat list of values as `result` is.

    Walking the tree on each call would be slow.
    """
    if not isinstance(result, dict | list | tuple):
        return (lambda values: result) if _is_fixed(result) else operator.itemgetter(next(positions))
    branches = list(result.values() if isinstance(result, dict) else result)
    keys = list(result) if isinstance(result, dict) else []
    kind: Any = getattr(type(result), "_make", type(result))
    build = (lambda items: dict(zip(keys, items, strict=True))) if isinstance(result, dict) else kind
    if branches and all(isinstance(x, Node | np.ndarray) for x in branches):
        span = [next(positions) for _ in branches]
        return lambda values: build(values[span[0] : span[-1] + 1])
    parts = [_assembler(branch, positions) for branch in branches]
    return lambda values: build([part(values) for part in parts])
