"""The backward pass as assignments: one sweep over the graph as it is computed, with formulas for cotangents."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

from ... import ops
from ...loops.scan import result_op
from ...ops import Node, op_of
from ...ops.math.scaling import scaled
from ...ops.math.trigonometry import hypot
from ...ops.special.entropies import rel_entr, xlog1py, xlogy
from ...stable.masks import Masked
from ..formula.algebra import broadcast, factors, from_factors, product, total, without_broadcast
from ..formula.patterns import picks_from_each_row
from ..formula.rules import local_slope, step_back, trace_formula
from ..formula.textbook import without_minus
from ..formula.tree import (
    ONE,
    ZERO,
    Call,
    Formula,
    Number,
    Symbol,
    TooLong,
    call,
    formula_of,
    is_call,
    number,
    rewrite_parts,
)
from .bounds import OPAQUE
from .forward import MAX_LINE, Forward, assignment, computed_from, is_long_stack, is_primitive
from .hazards import LOG_SUMS
from .literals import Verbatim
from .loops import ForLoop, State
from .printing import Unprintable, balance, is_truth, python, python_key
from .saturation import Textbook
from .simplify import shortest, simplify
from .statements import Statement
from .underflow import Underflows

MAX_SHARED = 12  # a longer gradient gets a line before it goes two ways
SOFTMAXES = (ops.softmax_op, ops.log_softmax_op)
QUOTIENTS = {ops.div, hypot, scaled, xlogy, xlog1py, rel_entr}  # whose plain slopes the check for underflow covers


@dataclass(frozen=True)
class MaskedFormula:
    """A gradient as a formula. `g` counts only where `live` holds, if there is such a mask. Elsewhere it may be NaN."""

    g: Formula
    live: Formula | None = None

    def without_unused(self) -> Formula:
        return (
            self.g
            if self.live is None
            else broadcast(call(ops.where, self.live, without_broadcast(self.g), ZERO), self.g.shape)
        )


class Backward:
    """The backward pass of the function, or of one round of a loop."""

    def __init__(self, forward: Forward) -> None:
        self.forward, self.bypassed = forward, forward.bypassed
        self.magnitudes = forward.hazards.magnitudes
        self.underflows = Underflows(forward)
        self.statements: list[Statement | ForLoop] = []
        self.ones: dict[Formula, Node] = {}  # in a node's shape, and called by the Python that makes them
        self.textbook = Textbook(forward)
        self.pending: dict[Node, list[MaskedFormula]] = defaultdict(list)
        self.sums: dict[Node, str] = {}  # the gradients that a loop has begun to add up

    @classmethod
    def from_root(cls, forward: Forward, root: Node) -> "Backward":
        backward = cls(forward)
        backward.sweep([(root, broadcast(ONE, root.shape))])
        return backward

    def sweep(self, seeds: Iterable[tuple[Node, Formula]]) -> None:
        """Take these gradients back to the arguments."""
        for node, g in seeds:
            self._hand_on(node, MaskedFormula(g))
        for node in reversed(self.forward.steps):
            if node in self.forward.loops:
                self._go_back_through(self.forward.loops[node])
            elif node in self.pending and node.op is not result_op:
                self._go_back(node, self._sum_of_paths(node))

    def finish(self, node: Node) -> str:
        """Give the node's whole gradient a line, and return its name."""
        arrivals = self._take_arrivals(node)
        return self._assign(node, arrivals or ([] if node in self.sums else [broadcast(ZERO, node.shape)])).name

    def _take_arrivals(self, node: Node) -> list[Formula]:
        return [incoming.without_unused() for incoming in self.pending.pop(node, [])]

    def _take_all_terms(self, node: Node) -> list[Formula]:
        return [*self._take_arrivals(node), *([self._symbol(self.sums[node], node)] if node in self.sums else [])]

    def _go_back_through(self, loop: ForLoop) -> None:
        """Write the loop in reverse. It carries the gradient of each state, and adds up those of the other inputs."""
        used = [node for node in loop.results if node in self.pending]
        if not used:
            return
        inner, seeds = Backward(loop.inner), list[tuple[Node, Formula]]()
        for node in (node for node in used if not node.options["is_final"]):
            name = self.finish(node)
            self._nudge(name)
            seeds.append((loop.source_of(node), self._symbol(f"{name}[{loop.t}]", loop.source_of(node))))
        carried: dict[Node, Formula] = {}
        for state in (state for state in loop.states if state.node.requires_grad):
            lasts = [node for node in used if node.options["is_final"] and loop.source_of(node) is state.node]
            carried[state.node] = g = self._gradient_of_last(loop, state, lasts)
            seeds.append((state.after, g))
        inner.underflows.enter_loop(g for _, g in seeds)
        inner.sweep(seeds)
        self._add_up_inputs(loop, inner)
        inner._update_carried(carried)
        self.underflows.leave_loop(inner.underflows)
        loop.reverse = inner.statements
        self.statements.append(loop)
        for node, g in carried.items():
            self._hand_on(loop.given[node], MaskedFormula(g))

    def _add_up_inputs(self, loop: ForLoop, inner: "Backward") -> None:
        """Have each round add to the gradients of the loop's inputs, other than its states."""
        for node in (*loop.body.fixed, *loop.body.items):
            if node in inner.pending:
                target, row = loop.rows.get(node) or (loop.given[node], "")
                name, row = self._sum_for(target), f"[{row}]" if row else ""
                inner._emit_sum(name, node, inner._take_all_terms(node), accumulates=True, row=row)
                if inner.underflows.factors(name):  # from factors that only this round knows
                    inner._nudge(name, row)

    def _gradient_of_last(self, loop: ForLoop, state: State, lasts: list[Node]) -> Formula:
        """Return the gradient that a state brings into each round, which begins as that of its last value."""
        parts = [part for node in lasts for part in self._take_all_terms(node)]
        g = total(*parts) if len(parts) == 1 else None
        if g is not None and _is_uniform(g) and loop.is_running_total(state):
            return g
        name, like = self.forward.identifiers.like(f"d{state.name}_next"), lasts[0] if lasts else state.start
        self._emit_sum(name, like, parts or [broadcast(ZERO, like.shape)], accumulates=False)
        self._nudge(name)
        return self._symbol(name, like)

    def _update_carried(self, carried: Mapping[Node, Formula]) -> None:
        """Set what each state brings into the round before. A new value waits if the old one is still to be read."""
        arrivals = {node: self._take_all_terms(node) for node in carried}
        waiting = []
        for node, g in carried.items():
            parts = arrivals.pop(node)
            if not isinstance(g, Symbol) or (len(parts) == 1 and without_broadcast(parts[0]) == g):
                continue
            is_read = any(self.underflows.reads(part, g) for each in (parts, *arrivals.values()) for part in each)
            name = self.forward.identifiers.next_numbered("g") if is_read else g.name
            self._emit_sum(name, node, parts or [broadcast(ZERO, node.shape)], accumulates=False)
            self._nudge(name)
            waiting += [Statement((g.name,), f"{g.name} = {name}")] if is_read else []
        self.statements += waiting

    def _sum_for(self, node: Node) -> str:
        """Return the name of the node's gradient, as zeros that a loop may add to."""
        if node not in self.sums:
            self.sums[node] = name = self._name_for(node)
            self._emit(name, f"{name} = np.zeros({self.forward.shape(node)})" if node.shape else f"{name} = 0.0")
            self.underflows.assign(name, [])
            self.pending.setdefault(node, [])
        return self.sums[node]

    def _symbol(self, name: str, like: Node) -> Symbol:
        return Symbol(name, ops.placeholder(like.shape, ops.FLOAT64))

    def _hand_on(self, node: Node, incoming: MaskedFormula) -> None:
        if node.requires_grad:
            self.pending[node].append(incoming)

    def _sum_of_paths(self, node: Node) -> MaskedFormula:
        """Return the node's gradient, which is the sum over its paths.

        It gets a line if the node has one, if it is long, or if it must be nudged.
        """
        if node in self.sums:
            name = self.finish(node)
            if self.magnitudes.is_huge(node) or node.op in OPAQUE:  # what the loop has added up is not known here
                self._nudge(name)
            return MaskedFormula(self._symbol(name, node))
        arrivals = self.pending.pop(node)
        masks = list(dict.fromkeys(incoming.live for incoming in arrivals))
        live = None if None in masks else reduce(self._either, masks)
        is_alike = len(masks) == 1
        parts = [incoming.g if is_alike else incoming.without_unused() for incoming in arrivals]
        if sum(part.size for part in parts) <= 2 * MAX_LINE:
            g = self._shortest_sum(parts)
            if not self._needs_line(node, g):
                return MaskedFormula(g, live)
            parts = [g]
        terms = [MaskedFormula(part, live if is_alike else None).without_unused() for part in parts]
        symbol = self._assign(node, terms)
        if node.op in OPAQUE or self.magnitudes.may_underflow(node, terms):
            self._nudge(symbol.name)
        return MaskedFormula(symbol, live)

    def _needs_line(self, node: Node, g: Formula) -> bool:
        ways = sum(x.requires_grad for x in computed_from(node))
        has_name = node in self.forward.own and node not in self.bypassed and not _is_uniform(g)
        is_long = g.size > (MAX_SHARED if ways > 1 else MAX_LINE)
        if ways == 1 and (node.op in (ops.add, ops.sub, ops.neg, ops.alias) or op_of(node).facts.view):
            return has_name or is_long  # as g goes on to the next step as it is
        return has_name or is_long or node.op in OPAQUE or self.textbook.short_form(g) is not None

    def _nudge(self, name: str, row: str = "") -> None:
        self.statements += self.underflows.nudge(name, row)

    def _shortest_sum(self, parts: list[Formula]) -> Formula:
        """Return the sum, with common factors taken out unless they are what keeps its terms in range."""
        g = total(*parts)
        return without_minus(g) if self.magnitudes.needs_safe_product(g) else shortest(g, self.forward.names)

    def _either(self, a: Any, b: Any) -> Formula:
        return self._short_mask(call(ops.logical_or, a, b))

    def _short_mask(self, live: Formula) -> Formula:
        if live.size <= MAX_SHARED:
            return live
        symbol = Symbol(self.forward.identifiers.next_numbered("used"), ops.placeholder(live.shape, ops.BOOL))
        self.statements.append(assignment(symbol.name, live))
        return symbol

    def _name_for(self, node: Node) -> str:
        """Return a name for the gradient. It is the node's only if no stable form takes a part of it around."""
        identifiers, own = self.forward.identifiers, self.forward.own.get(node)
        return identifiers.like(f"d{own}") if own and node not in self.bypassed else identifiers.next_numbered("g")

    def _assign(self, node: Node, parts: list[Formula]) -> Symbol:
        """Give the gradient a line."""
        name = self.sums.get(node) or self._name_for(node)
        self._emit_sum(name, node, parts, accumulates=node in self.sums)
        if self.underflows.outgrows_guard(name):
            self._nudge(name)
        return self._symbol(name, node)

    def _emit_sum(self, name: str, node: Node, parts: list[Formula], accumulates: bool, row: str = "") -> None:
        """Assign the sum of the parts or, if the name holds zeros that the code has made, add it in place."""
        symbol, target = self._symbol(name, node), name + row
        placed = list(filter(None, map(_as_scatter, parts)))
        lines = _in_lines([part for part in parts if not _as_scatter(part)])
        terms = [self._as_printed(self._shortest_sum(line), node) for line in lines]
        if len(terms) == 1 and not placed and not accumulates:
            self._emit_whole(name, node, terms[0])
            return
        values = [self.magnitudes.in_range(scatter.args[0]) for scatter in placed]
        self.underflows.assign(name, [*terms, *values], accumulates)
        if placed and not accumulates:
            self._emit(name, f"{name} = np.zeros({self.forward.shape(node)})")
        for k, g in enumerate(terms):
            if placed or accumulates:
                self._emit(name, f"{target} += {python(without_broadcast(g))}")
            else:
                self._emit(name, f"{name} = {python(call(ops.add, symbol, _as_number(g)) if k else _as_number(g))}")
        for scatter, g in zip(placed, values, strict=True):
            self._emit_scatter(name, target, scatter, without_broadcast(g))

    def _emit_whole(self, name: str, node: Node, g: Formula) -> None:
        """Assign the gradient as a textbook does, and then mend it where that loses its digits."""
        self.underflows.assign(name, [g])
        mending = []
        if isinstance(g, Call) and g.op is balance:
            mending = [assignment(name, replace(g, args=(self._symbol(name, node), g.args[1])), is_final=False)]
            g = g.args[0]
        elif short := self.textbook.short_form(g):
            g, mending = self._as_printed(short.formula, node), [short.fallback(name, g)]
        self.statements += [Statement((name,), f"{name} = {python(_as_number(g))}", self.textbook.comment(g)), *mending]

    def _as_printed(self, g: Formula, node: Node) -> Formula:
        return self.magnitudes.in_range(self._in_full(g, node))

    def _emit_scatter(self, name: str, target: str, scatter: Call, values: Formula) -> None:
        key = python_key(scatter)
        if len(scatter.args) > 1 and not picks_from_each_row(scatter):  # an entry may be picked twice
            self._emit(name, f"np.add.at({target}, np.s_{key}, {python(values)})")
        elif is_call(values, ops.neg):
            self._emit(name, f"{target}{key} -= {python(values.args[0])}")
        else:
            self._emit(name, f"{target}{key} += {python(values)}")

    def _emit(self, target: str, text: str) -> None:
        self.statements.append(Statement((target,), text))

    def _in_full(self, g: Formula, node: Node) -> Formula:
        """Return g with its broadcasting spelled out, by an array that has the node's shape."""
        if without_broadcast(g).shape == node.shape:
            return without_broadcast(g)
        if without_broadcast(g) == ZERO:
            return Symbol(f"np.zeros({self.forward.shape(node)})", ops.placeholder(node.shape, ops.FLOAT64))
        ones = Symbol(f"np.ones({self.forward.shape(node)})", ops.placeholder(node.shape, ops.FLOAT64))
        self.ones[ones] = node
        return product(without_broadcast(g), ones)

    def _without_ones(self, f: Formula) -> Formula:
        """Return the formula without arrays of ones.

        A sum of ones is a count, and beside an array of their shape they are not needed.
        """
        if isinstance(f, Call) and f.op is ops.sum_op and (node := self.ones.get(f.args[0])) is not None:
            return broadcast(self.forward.count(node, f.options["axis"]), f.shape)
        if is_call(f, ops.mul):
            scale, powers = factors(f)
            rest = from_factors(scale, {base: n for base, n in powers.items() if base not in self.ones})
            return rest if rest.shape == f.shape and not self.ones.keys().isdisjoint(powers) else f
        return f

    def _go_back(self, node: Node, incoming: MaskedFormula) -> None:
        if not is_primitive(node):
            self._hand_on(computed_from(node)[0], incoming)
            return
        for i, source in enumerate(node.inputs):
            if source.requires_grad and op_of(node).rules[i]:
                try:
                    found = self._step(node, i, incoming)
                except (TypeError, AttributeError, TooLong) as error:
                    raise Unprintable(op_of(node), "has a rule that does not give a formula") from error
                if node.op in LOG_SUMS and self.forward.hazards.has_empty_sum:
                    is_log_of_zero = call(ops.equal, self.forward.formulas[source], number(-math.inf))
                    found = replace(found, g=call(ops.where, is_log_of_zero, ZERO, found.g))
                self._hand_on(source, found)

    def _step(self, node: Node, i: int, incoming: MaskedFormula) -> MaskedFormula:
        forward, source = self.forward, node.inputs[i]
        out = forward.formulas[node]
        if is_long_stack(node):
            return self._part_of_stack(node, i, incoming)
        f = forward.step(node)
        starts_mask = (op_of(node).facts.selects or op_of(node).facts.drops) and forward.hazards.in_input(node, i)
        if isinstance(node.op, ops.Elementwise):
            return self._entry_by_entry(
                node, source, self._simplify(self._local_slope(f, i, out)), incoming, bool(starts_mask)
            )
        g = self.magnitudes.before_a_sum(incoming.without_unused())
        if not op_of(node).facts.reduces and node.op is not ops.index_op and node.size > 1:
            g = self._in_full(g, node)
        if starts_mask or (incoming.live is not None and not forward.hazards.nodes.isdisjoint(node.inputs)):
            found = _masked_step(f, i, MaskedFormula(g, incoming.live), out)
        else:
            found = MaskedFormula(step_back(f, i, g, out))
        live = found.live and self._short_mask(
            self._with_shapes(without_broadcast(self._simplify(found.live)), node, source)
        )
        g = self._with_shapes(self._simplify(found.g), node, source)
        return MaskedFormula(self._balanced(g, f, out) if f.op in SOFTMAXES else g, live)

    def _balanced(self, g: Formula, f: Call, out: Formula) -> Formula:
        """Return the gradient of a softmax's input, with the entry that cancels taken from the others."""
        p = self._simplify(out if f.op is ops.softmax_op else replace(f, op=ops.softmax_op))
        return Call(balance, (self._shortest_sum([g]), p), f.shape, f.options) if p in g.parts() else g

    def _local_slope(self, f: Call, i: int, out: Formula) -> Formula:
        """Return the op's slope. Where its inputs are far from 1, that is the fraction that backprop uses."""
        fraction = f.op.facts.fractions.get(i)
        if fraction is None or f.op in QUOTIENTS or not any(map(self.magnitudes.is_far, f.args)):
            return local_slope(f, i, out)
        return trace_formula(lambda *operands: ops.apply_without_rewrite(ops.div, *fraction(*operands)), [out, *f.args])

    def _part_of_stack(self, node: Node, i: int, incoming: MaskedFormula) -> MaskedFormula:
        def part(whole: Formula) -> Formula:
            stack = Call(ops.stack_op, (), node.shape, node.options)
            return self._simplify(step_back(stack, i, self._in_full(whole, node), ZERO))

        return MaskedFormula(part(incoming.g), incoming.live and call(ops.not_equal, part(incoming.live), ZERO))

    def _entry_by_entry(
        self, node: Node, source: Node, local: Formula, incoming: MaskedFormula, starts_mask: bool
    ) -> MaskedFormula:
        live = incoming.live
        if starts_mask:
            chosen = local if is_truth(local) else call(ops.not_equal, local, ZERO)
            local = ONE if is_truth(local) else local
            live = self._short_mask(chosen if live is None else call(ops.logical_and, live, chosen))
        found = MaskedFormula(self._simplify(call(ops.chain_mul, incoming.g, local)), live)
        is_hazard = source in self.forward.hazards.nodes
        if source.shape == node.shape:
            return found if is_hazard else MaskedFormula(found.without_unused())
        each_use = self._in_full(self.magnitudes.before_a_sum(found.without_unused()), node)
        g = trace_formula(lambda g: ops.unbroadcast(g, source.shape), [each_use])
        if live is None or not is_hazard:
            return MaskedFormula(self._simplify(g))
        uses = trace_formula(lambda n: ops.unbroadcast(n, source.shape) != 0, [self._in_full(live, node)])
        return MaskedFormula(self._simplify(g), self._short_mask(uses))

    def _simplify(self, formula: Formula) -> Formula:
        formula = simplify(formula, self.forward.names)
        counted = rewrite_parts(formula, self._without_ones)
        return formula if counted == formula else simplify(counted, self.forward.names)

    def _with_shapes(self, formula: Formula, node: Node, source: Node) -> Formula:
        """Return the formula with each shape that a rule spelled out read from its array instead."""

        def read(f: Formula) -> Formula:
            if (
                is_call(f, ops.reshape_op, ops.scatter_op)
                and isinstance(f, Call)
                and source.shape
                and f.options["shape"] == source.shape
            ):
                return replace(f, options=f.options | {"shape": Verbatim(self.forward.shape(source))})
            return f

        return rewrite_parts(formula, read)


def _masked_step(f: Call, i: int, incoming: MaskedFormula, out: Formula) -> MaskedFormula:
    """Return the step back through an op on whole arrays, with the mask taken back as the engine does."""
    g, result, *inputs = nodes = [ops.placeholder(x.shape, ops.FLOAT64) for x in (incoming.g, out, *f.args)]
    names = dict(zip(nodes, (incoming.g, out, *f.args), strict=True))
    live = None
    if incoming.live is not None:
        names[live := ops.placeholder(incoming.live.shape, ops.BOOL)] = incoming.live
    found = Masked(g, live).vjp(f.op, i, result, inputs, f.options)
    mask = None if found.live is None else formula_of(ops.as_node(found.live), names)
    return MaskedFormula(formula_of(ops.as_node(found.array), names), mask)


def _is_uniform(g: Formula) -> bool:
    """Return whether g is one short number, such as the 1/m from a mean, which reads better in place."""
    rest = without_broadcast(g)
    return (
        rest.size <= 5
        and not rest.shape
        and all(
            isinstance(x, Call | Number) or (isinstance(x, Symbol) and not ops.is_traced(x.node)) for x in rest.parts()
        )
    )


def _as_scatter(g: Formula) -> Call | None:
    """Return g as one scatter, if it only puts values in their places."""
    scale, powers = factors(g)
    arrays = [base for base in powers if base.shape]
    if len(arrays) != 1 or not isinstance(scatter := arrays[0], Call) or scatter.op is not ops.scatter_op:
        return None
    if powers.pop(scatter) != 1 or scatter.shape != g.shape:
        return None
    return replace(scatter, args=(product(from_factors(scale, powers), scatter.args[0]), *scatter.args[1:]))


def _as_number(g: Formula) -> Formula:
    """Return g as a float, as NumPy would add two truths by `or`."""
    return call(ops.CASTS[ops.FLOAT64], g) if is_truth(g) else g


def _in_lines(parts: list[Formula]) -> list[list[Formula]]:
    lines: list[list[Formula]] = []
    for part in parts:
        if not lines or sum(x.size for x in lines[-1]) + part.size > 2 * MAX_LINE:
            lines.append([])
        lines[-1].append(part)
    return lines
