"""Many rows of a Jacobian at once. The backward pass is traced for one row, and replayed with a batch axis.

So no rule ever sees that axis. An op that is not in the table here runs once for each row, which is slow and right.
"""

import contextlib
import functools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .. import ops
from ..core import Array, Function, Op, Path, as_computed, step_on_nodes
from ..loops.scan import NO_VALUE, Body, final, history, result_op, scan_op, stand_in
from ..ops import Node, Tensor, op_of
from ..ops.base.kinds import steps_since
from ..ops.base.scope import revisiting
from ..ops.base.tracing import as_traced
from ..ops.base.underflow import check_extremes, check_product, hides_underflow
from ..stable.faults import Gradients, all_finite
from ..stable.passes import Pass, sweep_back
from ..stable.retries import node_gradients, retry_gradients, sweep_and_watch, traced_gradients
from .tape import NestedTape

BATCH_ENTRIES = 2**20  # bounds each array while many rows go backward together


@revisiting()
def jacobian_rows(tape: NestedTape, result: Node, path: Path) -> list[Tensor]:
    """Return, for each variable, its gradients from every entry of the result, along a new first axis."""
    if result.size > 2 or not result.size or ops.is_traced(result):
        with contextlib.suppress(TypeError):  # a user's rule may work on arrays only
            return list(_batched_rows(tape, result, path).values())
    found = [tape.pull_back(result, seed, path, seed != 0) for seed in _seeds(result, 0, result.size)]
    return [ops.stack(blocks) for blocks in zip(*found, strict=True)]


def _batched_rows(tape: NestedTape, result: Node, path: Path) -> Gradients:
    sweep = functools.partial(_rows_in_batches, tape, result, path)
    if ops.is_traced(result):
        return traced_gradients(sweep)
    if path.is_nested:
        return node_gradients(sweep)
    rows, has_underflowed = sweep_and_watch(sweep, Pass.UNMASKED)
    if has_underflowed or not all_finite([result.raw_value, *rows.values()]):
        rows = retry_gradients(sweep, has_underflowed)
        _warn_of_first_fault(tape, result, path, rows.values())
    return rows


def _warn_of_first_fault(tape: NestedTape, result: Node, path: Path, rows: Iterable[Any]) -> None:
    is_finite = np.isfinite(result.raw_value).ravel()
    for block in rows:
        is_finite &= np.isfinite(block).reshape(len(is_finite), -1).all(axis=1)
    if not is_finite.all():
        (seed,) = _seeds(result, int(np.argmin(is_finite)), 1)
        tape.pull_back(result, seed, path, seed != 0)


def _seeds(result: Node, first: int, count: int) -> Any:
    return np.eye(count, result.size, first, result.dtype).reshape(count, *result.shape)


def _rows_in_batches(tape: NestedTape, result: Node, path: Path, kind: Pass) -> Gradients:
    steps, is_nested = path
    seed = ops.placeholder(result.shape, result.dtype)
    arrived = sweep_back(result, seed, seed != 0, steps, step_on_nodes, tape.leaves, kind, is_identity_row=True)
    gradients = list(map(ops.as_node, tape.gradients(arrived)))
    order = steps_since(seed.serial, gradients)
    largest = max(1, *(node.size for node in order))
    size = max(1, result.size if ops.is_traced(result) else BATCH_ENTRIES // largest)
    batches = []
    for first in range(0, max(result.size, 1), size):
        seeds = _seeds(result, first, min(size, result.size - first))
        seeds = as_traced(seeds) if ops.is_traced(result) else seeds
        batches.append(_replay(order, {seed: seeds}, gradients, len(seeds), is_nested))
    rows = [blocks[0] if len(blocks) == 1 else ops.concatenate(blocks) for blocks in zip(*batches, strict=True)]
    return dict(zip(tape.leaves, rows, strict=True))


def _replay(order: list[Node], batched: dict[Node, Any], outputs: list[Node], n: int, on_nodes: bool) -> list[Tensor]:
    def operand(x: Node) -> Any:
        return batched.get(x, x if on_nodes else x.raw_value)

    last_user = {source: node for node in order for source in as_computed(node)} | {x: x for x in outputs}
    for node in order:
        if any(x in batched for x in as_computed(node)):
            if node.equivalent is not None:
                batched[node] = batched[node.equivalent]
            else:
                marks = [x in batched for x in node.inputs]
                operands = list(map(operand, node.inputs))
                batched[node] = _with_batch_axis(node, operands, marks, n)
                _check_for_underflow(op_of(node), [batched[node], *operands])
            for source in as_computed(node):
                if last_user[source] is node:
                    batched.pop(source, None)
    return [operand(x) if x in batched else ops.broadcast_to(operand(x), (n, *x.shape)) for x in outputs]


def _check_for_underflow(op: Op, result_and_operands: list[Any]) -> None:
    if hides_underflow(op) and op not in (scan_op, result_op) and not any(map(ops.is_traced, result_and_operands)):
        check = check_product if op is ops.matmul else check_extremes
        check(*map(ops.known_value, result_and_operands))


def _with_batch_axis(node: Node, args: list[Any], marks: list[bool], n: int) -> Any:
    """Return the node's op, where the marked inputs have one more axis, in front and of length n."""
    op, options = op_of(node), node.options
    if isinstance(op, ops.Elementwise):
        return ops.apply_without_rewrite(
            op, *(_batch_axis_in_front(x, node.ndim) if mark else x for x, mark in zip(args, marks, strict=True))
        )
    if op is result_op:
        scan, nodes = args[0]
        inner = nodes[node.inputs[0].options["body"].nodes[options["position"]]]
        return final(scan, inner) if options["is_final"] else ops.moveaxis(history(scan, inner), 1, 0)
    if op in BATCH_RULES and (found := BATCH_RULES[op](node, args, marks, n)) is not None:
        return found
    if op.facts.stacked:
        depth = max(x.ndim for x in node.inputs)
        return ops.apply_without_rewrite(
            op, *(_batch_axis_in_front(x, depth) if mark else x for x, mark in zip(args, marks, strict=True)), **options
        )
    if op.facts.reduces or op.facts.along:
        axis = options["axis"]
        return ops.apply_without_rewrite(
            op, *args, **options | {"axis": axis + 1 if type(axis) is int else _after_batch_axis(axis)}
        )
    rows = ([x[k] if mark else x for x, mark in zip(args, marks, strict=True)] for k in range(n))
    return (
        ops.stack([ops.apply_without_rewrite(op, *row, **options) for row in rows])
        if n
        else np.zeros((0, *node.shape), node.dtype)
    )


def _batch_axis_in_front(x: Any, ndim: int) -> Any:
    """Return x with its batch axis in front of `ndim` others, since broadcasting lines axes up from the end."""
    return x if x.ndim == ndim + 1 else x.reshape((len(x),) + (1,) * (ndim + 1 - x.ndim) + x.shape[1:])


def _after_batch_axis(axes: Sequence[int]) -> tuple[int, ...]:
    return tuple(k + 1 for k in axes)


def _concatenate(node: Node, args: list[Array], marks: list[bool], n: int) -> Any:
    parts = (x if mark else ops.broadcast_to(x, (n, *x.shape)) for x, mark in zip(args, marks, strict=True))
    return ops.concatenate_op(*parts, axis=node.options["axis"] + 1)


def _indexing(node: Node, args: list[Tensor], marks: list[bool], n: int) -> Any:
    if any(marks[1:]):
        return None
    options, key = dict(node.options), node.options["key"]
    if len(args) == 1:
        options["key"] = (slice(None), *key)
        return op_of(node)(*args, **options | ({"shape": (n, *node.shape)} if "shape" in options else {}))
    # Index arrays may move their axes to the front, so the batch goes last, where no key reaches.
    options["key"] = (*key, slice(None)) if ... in key else key
    if "shape" in options:
        options["shape"] = (*node.shape, n)
    return ops.moveaxis(op_of(node)(ops.moveaxis(args[0], 0, -1), *args[1:], **options), -1, 0)


def _matmul(node: Node, args: list[Tensor], marks: list[bool], n: int) -> Any:
    (a, b), (left, right) = args, (x.ndim for x in node.inputs)
    if marks == [True, False] and right <= 2:
        return ops.apply_without_rewrite(ops.matmul, a, b)
    if marks == [False, True] and right == 1 and left <= 2:
        return ops.apply_without_rewrite(ops.matmul, b, a.T)
    a, b = a if left > 1 else ops.expand_dims(a, -2), b if right > 1 else ops.expand_dims(b, -1)
    a, b = (_batch_axis_in_front(x, max(left, right, 2)) if mark else x for x, mark in zip((a, b), marks, strict=True))
    return ops.apply_without_rewrite(ops.matmul, a, b).reshape((n, *node.shape))


def _solve(node: Node, args: list[Any], marks: list[bool], n: int) -> Any:
    """Solve for a batch. The rows become more right-hand sides, so each matrix is factorised once."""
    if marks[0]:
        return None
    columns = np.moveaxis(args[1], 0, -1)
    if node.inputs[1].ndim > 1:
        columns = columns.reshape((*columns.shape[:-2], columns.shape[-2] * n))
    return np.moveaxis(ops.apply_without_rewrite(ops.solve_op, args[0], columns).reshape((*node.shape, n)), -1, 0)


def _diagonal(node: Node, args: list[Any], marks: list[bool], n: int) -> Any:
    return op_of(node)(*args, **node.options | {key: node.options[key] + 1 for key in ("axis1", "axis2")})


def _scan(node: Node, args: list[Any], marks: list[bool], n: int) -> Any:
    """Return the scan whose states all have the batch axis, and its body's node for each of the old body's."""
    body, states = node.options["body"], set(node.options["body"].states)
    key = tuple(marks), n
    if key not in body.derived:
        inputs = {
            x: stand_in(ops.placeholder((n, *x.shape), x.dtype), x.requires_grad)
            for x, mark in zip(body.inputs, marks, strict=True)
            if mark or x in states
        }
        nodes = [x for x in body.nodes if x.raw_value is not NO_VALUE]
        batched = dict(
            zip(nodes, map(ops.as_node, _replay(body.steps, dict(inputs), nodes, n, on_nodes=True)), strict=True)
        )
        fixed, items = ([inputs.get(x, x) for x in group] for group in (body.fixed, body.items))
        after = [batched[x] for x in body.next_states]
        body.derived[key] = (
            Body(fixed, [inputs[x] for x in body.states], items, after, list(batched.values())),
            inputs,
            batched,
        )
    new_body, inputs, batched = body.derived[key]
    values = {}
    for x, value, mark in zip(body.inputs, args, marks, strict=True):
        if x in states and not mark:
            value = ops.broadcast_to(value, (n, *x.shape))
        values[inputs.get(x, x)] = ops.moveaxis(value, 0, 1) if mark and x in set(body.items) else value
    return new_body.scan(values, node.options["rounds"]), batched


def _long_stack(node: Node, args: list[Array], marks: list[bool], n: int) -> Any:
    parts = [x if mark else ops.broadcast_to(x, (n, *np.shape(x))) for x, mark in zip(args, marks, strict=True)]
    return ops.stack(parts, node.options["axis"] + 1)


BATCH_RULES: dict[Op, Function] = {
    ops.reshape_op: lambda node, args, marks, n: args[0].reshape((n, *node.shape)),
    ops.broadcast_op: lambda node, args, marks, n: ops.broadcast_to(
        _batch_axis_in_front(args[0], node.ndim), (n, *node.shape)
    ),
    ops.transpose_op: lambda node, args, marks, n: args[0].transpose((0, *_after_batch_axis(node.options["axes"]))),
    ops.concatenate_op: _concatenate,
    ops.long_stack_op: _long_stack,
    scan_op: _scan,
    ops.index_op: _indexing,
    ops.scatter_op: _indexing,
    ops.matmul: _matmul,
    ops.solve_op: _solve,
    ops.diagonal_op: _diagonal,
    ops.windows_op: lambda node, args, marks, n: op_of(node)(
        *args, **node.options | {"axis": _after_batch_axis(node.options["axis"])}
    ),
}
