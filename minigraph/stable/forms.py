"""Other views of a node, each of which keeps digits that its value has lost. Here is the first: `complement(p)`, 1 − p.

Each is built from the same view of p's inputs, and remembered on p, so the work stays linear however often it is used.
"""

import math
from collections.abc import Callable, Generator, Iterable
from typing import Any

from .. import ops
from ..core.node import Node, make
from ..ops import plain
from ..ops.inplace import note, noted
from ..ops.normals import erf, erfc, ndtr
from .patterns import MOVES, argument_of, equals, half_of, like

# A rule yields an input to be sent that input's form, which keeps deep graphs off Python's stack.
Steps = Generator[Node, Any, Any]
LOG_FORM, COMPLEMENT = "log form", "complement"


def known_forms(node: Node) -> dict[str, Node]:
    """For each kind of form that has been built for this node, what collects the gradient that goes through it."""
    log, rest = noted(node, LOG_FORM), noted(node, COMPLEMENT)
    return ({} if log is None else {LOG_FORM: log.u}) | ({} if rest is None else {COMPLEMENT: rest})


def bypassed_nodes(nodes: Iterable[Node]) -> tuple[set[Node], set[Node]]:
    """The nodes that stable forms go around: first those inside a pattern such as 1/(1 + exp(−z)), then all of them."""
    with_notes = [node for node in nodes if node.notes]
    in_patterns = {inner for node in with_notes for inner in noted(node, "bypasses", ())}
    return in_patterns, in_patterns.union(filter(known_forms, with_notes))


def built(kind: str, rule: Callable[[Node], Steps], root: Node) -> Any:
    pending: list[tuple[Node, Steps]] = []
    node: Node | None = root
    while True:
        if node is not None:
            form = noted(node, kind)
            if node.op is not None and kind not in (node.notes or ()):
                pending.append((node, rule(node)))
        if not pending:
            return form
        owner, steps = pending[-1]
        try:
            node = steps.send(form)
        except StopIteration as finished:
            node, form = None, note(owner, kind, finished.value)
            pending.pop()


def collector(x: Node, owner: Node) -> Node:
    """An alias of x, which collects exactly the gradient that went around `owner`."""
    return make(ops.alias, (x,), {}, x._value, owner.requires_grad)


def complement(node: Node) -> Node | None:
    return built(COMPLEMENT, _complement, node)  # type: ignore[no-any-return]


def _complement(p: Node) -> Steps:
    rest = yield from _one_minus(p)
    return None if rest is None else collector(rest, p)


def _one_minus(p: Node) -> Steps:
    op, inputs = p.op, p.inputs
    if op is ops.sigmoid or op is ndtr:
        return op(-inputs[0])
    if op is ops.exp:
        return ops.one_minus_exp(inputs[0])
    if op is erf or op is erfc:
        return (erfc if op is erf else erf)(inputs[0])
    if "complement" in op.facts:
        return op.facts["complement"]()(*inputs)
    if op is ops.softmax_op:
        return ops.sigmoid(-_log_odds(inputs[0], **p.options))
    if op is ops.sub and equals(inputs[0], 1) and inputs[1].shape == p.shape:
        return inputs[1]
    if p.equivalent is not None:
        return (yield p.equivalent)
    if op in MOVES or op in (ops.alias, ops.identity):
        rest = yield inputs[0]
        return None if rest is None else like(p, rest, *inputs[1:])
    if (z := typed_normal(p)) is not None:
        return ndtr(-z)
    if op is ops.mul:
        factor = next((x for one, x in (inputs, inputs[::-1]) if not one.shape and equals(one, 1)), None)
        return None if factor is None else (yield factor)
    if op in (ops.concatenate_op, ops.where):
        return (yield from _one_minus_each(p))
    return None


def _one_minus_each(p: Node) -> Steps:
    """Constants may be among the parts, as are the 0 and the 1 around an ordinal model's probabilities."""
    condition, parts = p.inputs[: p.op is ops.where], p.inputs[p.op is ops.where :]
    rests = []
    for part in parts:
        rests.append((yield part))
        if rests[-1] is None and not ops.is_constant(part):
            return None
    if all(rest is None for rest in rests):
        return None
    return like(p, *condition, *(1 - x if rest is None else rest for x, rest in zip(parts, rests, strict=True)))


def typed_normal(p: Node) -> Node | None:
    """z, if p spells Φ(z) as half of an erfc, or of 1 + erf. The caller goes around those steps."""
    if (twice := half_of(p)) is None or (x := argument_of(twice, erfc)) is None:
        return None
    note(p, "bypasses", (twice,))
    return -math.sqrt(2) * x  # type: ignore[no-any-return]


def _log_odds(z: Node, axis: tuple[int, ...]) -> Any:
    """log(p/(1 − p)) for p = softmax(z). Only the largest p can be near 1, so only it needs care."""
    log_p = ops.log_softmax_op(z, axis=axis)
    is_large = log_p > math.log(0.75)
    others = ops.logsumexp(ops.where(is_large, -math.inf, log_p), axis, keepdims=True)
    return log_p - ops.where(is_large, others, plain(ops.log1p, -ops.exp(log_p)))
