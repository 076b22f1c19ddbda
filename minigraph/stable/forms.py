"""Two other views of a probability, each of which keeps digits that the probability itself has lost.

`log_form(p)` is log p, for a p that is positive by construction. `complement(p)` is 1 − p. Each is built from the same
view of p's inputs, and remembered on p, so the work stays linear however often it is asked for.
"""

import math
from collections.abc import Callable, Generator
from typing import Any

import numpy as np

from .. import ops
from ..core.backprop import walk
from ..core.node import Node, constant, make
from ..ops import plain
from ..ops.inplace import note, noted

# A rule yields an input to be sent that input's form, which keeps deep graphs off Python's stack.
Steps = Generator[Node, Any, Any]
MOVES = (ops.index_op, ops.reshape_op, ops.transpose_op, ops.broadcast_op)


def log_form(node: Node) -> Node | None:
    return _form(log_rule, node)


def complement(node: Node) -> Node | None:
    return _form(complement_rule, node)


def known_forms(node: Node) -> dict[Any, Node]:
    """The forms that have been built for this node, by their rule."""
    return {rule: form for rule in (log_rule, complement_rule) if (form := noted(node, rule)) is not None}


def _form(rule: Callable[[Node], Steps], root: Node) -> Node | None:
    pending: list[tuple[Node, Steps]] = []
    node: Node | None = root
    while True:
        if node is not None:
            form = noted(node, rule)
            if node.op is not None and rule not in (node.notes or ()):
                pending.append((node, rule(node)))
        if not pending:
            return form  # type: ignore[no-any-return]
        owner, steps = pending[-1]
        try:
            node = steps.send(form)
        except StopIteration as finished:
            # The alias collects exactly the gradient that went around `owner`.
            node, form = None, note(owner, rule, None if finished.value is None else _alias_of(finished.value))
            pending.pop()


def _alias_of(x: Node) -> Node:
    return make(ops.alias, (x,), {}, x._value, x.requires_grad)


def comes_from(root: Node, is_source: Callable[[Node], bool]) -> bool:
    """Whether the root or a number that it is computed from passes the test. Answers are kept, so time is linear."""

    def sources(node: Node) -> tuple[Node, ...]:
        is_settled = noted(node, is_source) is not None or node.dtype == bool
        return () if is_settled else node.inputs

    for node in walk([root], sources):
        if noted(node, is_source) is None:
            note(node, is_source, is_source(node) or any(noted(x, is_source) for x in sources(node)))
    return bool(noted(root, is_source))


def may_be_nan(log: Node) -> bool:
    """Whether a log form takes the log of traced data, which may turn out to be negative."""
    return ops.is_traced(log) and comes_from(log, _is_log_of_data)


def _is_log_of_data(node: Node) -> bool:
    return bool(noted(node, "log of data"))


def log_rule(p: Node) -> Steps:
    op, inputs = p.op, p.inputs
    if op is ops.exp:
        return inputs[0]
    if op is ops.sigmoid:
        return -ops.softplus(-inputs[0])
    if op is ops.softmax_op:
        return ops.log_softmax_op(inputs[0], **p.options)
    if op is ops.sigmoid_slope:
        return -ops.softplus(-inputs[0]) - ops.softplus(inputs[0])
    if op is ops.prod_op:
        log = yield inputs[0]
        return None if log is None else _sum_of_logs(p, ops.sum(log, **p.options), ops.sum(abs(log), **p.options))
    if p.equivalent is not None:
        return (yield p.equivalent)
    if op is ops.one_minus_exp:  # positive if its input is minus something positive
        size = negated(inputs[0])
        log = None if size is None else (yield size)
        if log is None or may_be_nan(log):
            return None
        note(p, "bypasses", inputs)
        return ops.where(log < -50, log, log1mexp(inputs[0]))
    if op is ops.matmul and 1 in (inputs[0].ndim, inputs[1].ndim):
        for operand in inputs:
            if (yield operand) is None and not _may_be_weight(operand):
                return None
        return (yield spelled_out(*inputs))
    if op in MOVES or op in (ops.sum_op, ops.alias, ops.identity, ops.masked, ops.sqrt, ops.square):
        log = yield inputs[0]
        return None if log is None else _through(p, log)
    if op in (ops.power, ops.any_power):
        log = yield inputs[0]
        return None if log is None else inputs[1] * log
    if op in (ops.add, ops.mul, ops.times, ops.weighted, ops.div, ops.where, ops.concatenate_op):
        return (yield from _log_of_several(p))
    return None


def _through(p: Node, log: Node) -> Any:
    if p.op is ops.sum_op:
        return ops.logsumexp(log, **p.options)
    if p.op is ops.masked:
        return ops.where(p.inputs[1], log, -math.inf)
    if p.op in (ops.sqrt, ops.square):
        return log * (0.5 if p.op is ops.sqrt else 2)
    return _like(p, log, *p.inputs[1:])


def _log_of_several(p: Node) -> Steps:
    operands = p.inputs[1:] if p.op is ops.where else p.inputs
    logs = []
    for operand in operands:
        log = yield operand
        if log is None and not _may_be_weight(operand):
            return None
        logs.append(log)
    if all(log is None for log in logs):
        return None
    logs = [_log_of_weight(x) if log is None else log for x, log in zip(operands, logs, strict=True)]
    if p.op is ops.add:
        return ops.logaddexp(*logs)
    if p.op in (ops.where, ops.concatenate_op):
        return _like(p, *p.inputs[: len(p.inputs) - len(logs)], *logs)
    a, b = logs
    return _sum_of_logs(p, a - b if p.op is ops.div else a + b, abs(a) + abs(b))


def _may_be_weight(x: Node) -> bool:
    return not x.requires_grad and bool(ops.is_traced(x) or np.all(x._value >= 0))


def _log_of_weight(x: Node) -> Node:
    log = constant(plain(ops.log, x))
    note(log, "log of data", ops.is_traced(x))
    return log


def _sum_of_logs(p: Node, total: Node, magnitude: Node) -> Any:
    """Large logs of opposite sign cancel and lose digits. Where plain arithmetic agrees within that loss, it wins."""
    correction = plain(ops.log, _like(p, *p.inputs)) - total
    lost = 2 * float(np.finfo(total.dtype).eps) * (magnitude - abs(total))
    return total + ops.where(abs(correction) < lost, correction, 0).detach()


def complement_rule(p: Node) -> Steps:
    op, inputs = p.op, p.inputs
    if op is ops.sigmoid:
        return ops.sigmoid(-inputs[0])
    if op is ops.exp:
        return ops.one_minus_exp(inputs[0])
    if op is ops.softmax_op:
        return ops.sigmoid(-_log_odds(inputs[0], **p.options))
    if op is ops.sub and equals(inputs[0], 1) and inputs[1].shape == p.shape:
        return inputs[1]
    if p.equivalent is not None:
        return (yield p.equivalent)
    if op in MOVES or op in (ops.alias, ops.identity):
        rest = yield inputs[0]
        return None if rest is None else _like(p, rest, *inputs[1:])
    if op is ops.mul:
        factor = next((x for one, x in (inputs, inputs[::-1]) if not one.shape and equals(one, 1)), None)
        return None if factor is None else (yield factor)
    if op in (ops.concatenate_op, ops.where):
        condition, rests = inputs[: op is ops.where], []
        for part in inputs[len(condition) :]:
            rests.append((yield part))
        return None if any(rest is None for rest in rests) else _like(p, *condition, *rests)
    return None


def _log_odds(z: Node, axis: tuple[int, ...]) -> Any:
    """log(p/(1 − p)) for p = softmax(z). Only the largest p can be near 1, so only it needs care."""
    log_p = ops.log_softmax_op(z, axis=axis)
    is_large = log_p > math.log(0.75)
    others = ops.logsumexp(ops.where(is_large, -math.inf, log_p), axis, keepdims=True)
    return log_p - ops.where(is_large, others, plain(ops.log1p, -ops.exp(log_p)))


def log1mexp(u: Node) -> Any:
    """log(1 − exp(u)). Each spelling is exact on one side of −log 2."""
    return ops.where(u < -math.log(2), plain(ops.log1p, -ops.exp(u)), plain(ops.log, ops.one_minus_exp(u)))


def spelled_out(a: Node, b: Node) -> Any:
    """`a @ b` as a sum of products, where one of them is a vector."""
    return ops.sum(a * b, -1) if b.ndim == 1 else ops.sum(a[:, None] * b, -2)


def _like(node: Node, *inputs: Node) -> Node:
    """The op of `node`, on other inputs."""
    return node.op.record(inputs, node.options, rewrite=False)  # type: ignore[no-any-return]


def equals(x: Node, number: float) -> bool:
    if x.requires_grad or ops.is_traced(x):
        return False
    value = x._value
    if not isinstance(value, np.ndarray):
        return bool(value == number)
    return bool(value.size and value.flat[0] == number and (value == number).all())


def negated(x: Node) -> Node | None:
    """p, if `x` spells −p."""
    if x.op is ops.neg:
        return x.inputs[0]
    if x.op is ops.mul:
        return next((p for c, p in (x.inputs, x.inputs[::-1]) if not c.shape and equals(c, -1)), None)
    return None


def complemented(x: Node) -> tuple[Node, ...] | None:
    """p, followed by the nodes that spell 1 − p, if `x` is that."""
    if x.op is ops.sub and equals(x.inputs[0], 1) and x.inputs[1].shape == x.shape:
        return x.inputs[1], x
    if x.op is ops.add:
        for one, minus_p in (x.inputs, x.inputs[::-1]):
            if (p := negated(minus_p)) is not None and equals(one, 1) and p.shape == x.shape:
                return p, x, minus_p
    return None
