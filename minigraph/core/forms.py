"""Two other views of a probability, each of which keeps digits that the probability itself has lost.

`log_form(p)` is log p, for a p that is positive by construction. `complement(p)` is 1 − p. Each is built from the same
view of p's inputs, and remembered on p, so the work stays linear however often it is asked for.
"""

import math
from collections.abc import Callable, Generator
from typing import Any

import numpy as np

from . import arrays, composites
from . import elementwise as ew
from .node import ACTIVE, DELICATE, NO_PARAMS, TRACED, UNSURE, Node, constant, make

# A rule yields an input to be sent that input's form, which keeps deep graphs off Python's stack.
Steps = Generator[Node, Any, Any]
MOVES = (arrays.index_op, arrays.reshape_op, arrays.transpose_op, arrays.broadcast_op)


def log_form(node: Node) -> Node | None:
    return _form(log_rule, node)


def complement(node: Node) -> Node | None:
    return _form(complement_rule, node)


def _form(rule: Callable[[Node], Steps], root: Node) -> Node | None:
    pending: list[tuple[Node, Steps]] = []
    node: Node | None = root
    while True:
        if node is not None:
            if not node.traits & DELICATE:
                form = None
            elif node.forms and rule in node.forms:
                form = node.forms[rule]
            else:
                pending.append((node, rule(node)))
                form = None
        if not pending:
            return form
        owner, steps = pending[-1]
        try:
            node = steps.send(form)
        except StopIteration as finished:
            # The alias collects exactly the gradient that went around `owner`.
            node, form = None, None if finished.value is None else alias_of(finished.value)
            owner.forms = {**(owner.forms or {}), rule: form}
            pending.pop()


def alias_of(x: Node) -> Node:
    return make(ew.alias, (x,), NO_PARAMS, x.data, x.traits)


def log_rule(p: Node) -> Steps:
    op, inputs = p.op, p.inputs
    if op is ew.exp:
        return inputs[0]
    if op is ew.sigmoid:
        return -ew.softplus(-inputs[0])
    if op is composites.softmax_op:
        _, gap, rest = composites.shares(inputs[0], **p.params)
        return gap - ew.log1p.plain(rest)
    if op is composites.prod_op:
        log = yield inputs[0]
        return None if log is None else _sum_of_logs(p, arrays.sum(log, **p.params), arrays.sum(abs(log), **p.params))
    if p.twin is not None:
        return (yield p.twin)
    if op is ew.one_minus_exp:  # positive if its input is minus something positive
        size = negated(inputs[0])
        log = None if size is None else (yield size)
        return None if log is None or log.traits & UNSURE else ew.where(log < -50, log, log1mexp(inputs[0]))
    if op is arrays.matmul and 1 in (inputs[0].ndim, inputs[1].ndim):
        for operand in inputs:
            if (yield operand) is None and not _may_be_weight(operand):
                return None
        return (yield spelled_out(*inputs))
    if op in MOVES or op in (arrays.sum, ew.alias, ew.identity, ew.keep, ew.sqrt, ew.square):
        log = yield inputs[0]
        return None if log is None else _through(p, log)
    if op is ew.power:
        log = (yield inputs[0]) if inputs[0].traits & DELICATE else None
        return None if log is None else inputs[1] * log
    if op in (ew.add, ew.mul, ew.times, ew.div, ew.where, arrays.concatenate_op):
        return (yield from _log_of_several(p))
    return None


def _through(p: Node, log: Node) -> Any:
    if p.op is arrays.sum:
        return composites.logsumexp(log, **p.params)
    if p.op is ew.keep:
        return ew.where(p.inputs[1], log, -math.inf)
    if p.op in (ew.sqrt, ew.square):
        return log * (0.5 if p.op is ew.sqrt else 2)
    return _like(p, log, *p.inputs[1:])


def _log_of_several(p: Node) -> Steps:
    operands = p.inputs[1:] if p.op is ew.where else p.inputs
    logs = []
    for operand in operands:
        log = yield operand
        if log is None and not _may_be_weight(operand):
            return None
        logs.append(log)
    if all(log is None for log in logs):
        return None
    logs = [_log_of_weight(x) if log is None else log for x, log in zip(operands, logs, strict=True)]
    if p.op is ew.add:
        return ew.logaddexp(*logs)
    if p.op in (ew.where, arrays.concatenate_op):
        return _like(p, *p.inputs[: len(p.inputs) - len(logs)], *logs)
    a, b = logs
    return _sum_of_logs(p, a - b if p.op is ew.div else a + b, abs(a) + abs(b))


def _may_be_weight(x: Node) -> bool:
    return not x.traits & ACTIVE and bool(x.traits & TRACED or np.all(x.data >= 0))


def _log_of_weight(x: Node) -> Node:
    log = constant(ew.log.plain(x * 1.0 if x.dtype == bool else x))
    log.traits |= UNSURE if x.traits & TRACED else 0
    return log


def _sum_of_logs(p: Node, total: Node, magnitude: Node) -> Any:
    """Large logs of opposite sign cancel and lose digits. Where plain arithmetic agrees within that loss, it wins."""
    correction = ew.log.plain(_like(p, *p.inputs)) - total
    lost = 2 * float(np.finfo(total.dtype).eps) * (magnitude - abs(total))
    return total + ew.where(abs(correction) < lost, correction, 0).detach()


def complement_rule(p: Node) -> Steps:
    op, inputs = p.op, p.inputs
    if op is ew.sigmoid:
        return ew.sigmoid(-inputs[0])
    if op is ew.exp:
        return ew.one_minus_exp(inputs[0])
    if op is composites.softmax_op:
        return ew.sigmoid(-_log_odds(inputs[0], **p.params))
    if op is ew.sub and equals(inputs[0], 1) and inputs[1].shape == p.shape:
        return inputs[1]
    if p.twin is not None:
        return (yield p.twin)
    if op in MOVES or op in (ew.alias, ew.identity):
        rest = yield inputs[0]
        return None if rest is None else _like(p, rest, *inputs[1:])
    if op is ew.mul:
        factor = next((x for one, x in (inputs, inputs[::-1]) if not one.shape and equals(one, 1)), None)
        return None if factor is None else (yield factor)
    if op in (arrays.concatenate_op, ew.where):
        condition, rests = inputs[: op is ew.where], []
        for part in inputs[len(condition) :]:
            rests.append((yield part))
        return None if any(rest is None for rest in rests) else _like(p, *condition, *rests)
    return None


def _log_odds(z: Node, axis: tuple[int, ...]) -> Any:
    """log(p/(1 − p)) for p = softmax(z). Only the largest p can be near 1, so only it needs care."""
    top, gap, rest = composites.shares(z, axis)
    log_p = gap - ew.log1p.plain(rest)
    others = composites.logsumexp(ew.where(top, -math.inf, gap), axis, keepdims=True)
    return ew.where(top, -others, log_p - ew.log1p.plain(-ew.exp(log_p)))


def log1mexp(u: Node) -> Any:
    """log(1 − exp(u)). Each spelling is exact on one side of −log 2."""
    return ew.where(u < -math.log(2), ew.log1p.plain(-ew.exp(u)), ew.log.plain(ew.one_minus_exp(u)))


def spelled_out(a: Node, b: Node) -> Any:
    """`a @ b` as a sum of products, where one of them is a vector."""
    return arrays.sum(a * b, -1) if b.ndim == 1 else arrays.sum(a[:, None] * b, -2)


def _like(node: Node, *inputs: Node) -> Node:
    """The op of `node`, on other inputs."""
    assert node.op is not None
    return node.op.build(inputs, node.params, stable=node.op is composites.prod_op)


def equals(x: Node, number: float) -> bool:
    return x.is_constant and x.size > 0 and bool(np.all(x.data == number))


def negated(x: Node) -> Node | None:
    """p, if `x` spells −p."""
    if x.op is ew.neg:
        return x.inputs[0]
    if x.op is ew.mul:
        return next((p for c, p in (x.inputs, x.inputs[::-1]) if not c.shape and equals(c, -1)), None)
    return None


def complemented(x: Node) -> tuple[Node, ...] | None:
    """p, followed by the nodes that spell 1 − p, if `x` is that."""
    if x.op is ew.sub and equals(x.inputs[0], 1) and x.inputs[1].shape == x.shape:
        return x.inputs[1], x
    if x.op is ew.add:
        for one, minus_p in (x.inputs, x.inputs[::-1]):
            if (p := negated(minus_p)) is not None and equals(one, 1) and p.shape == x.shape:
                return p, x, minus_p
    return None
