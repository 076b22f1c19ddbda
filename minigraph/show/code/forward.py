"""The forward pass as assignments. It follows the stable forms, and keeps the user's names and order."""

import ast
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ... import ops
from ...core import as_computed, walk
from ...loops.scan import result_op, scan_op
from ...ops import Node, constant, notes_of, op_of
from ...ops.math.scaling import correction
from ...ops.reduce.reductions import std_op, var_op
from ..formula.rules import has_own_adjoint
from ..formula.tree import (
    MAX_SIZE,
    ONE,
    ZERO,
    Call,
    Count,
    Formula,
    Ones,
    Symbol,
    Value,
    as_typed,
    call,
    is_fixed,
    number,
)
from ..outline.cuts import MAX_REPEATED
from ..outline.decisions import MAX_ASSERTED
from .hazards import Hazards
from .identifiers import Identifiers
from .lengths import origin
from .literals import literal
from .loops import ForLoop
from .printing import as_float, has_spelling, is_truth, python
from .rolled import goes_around_inputs
from .simplify import simplify
from .statements import Statement

MAX_LINE = 36  # names, numbers and ops in one expression
ASSERTED = "assert"  # what an assertion counts as assigning, so that it is kept
AVERAGES = (ops.mean_op, var_op, std_op)


def assignment(target: str, formula: Formula, is_final: bool = True) -> Statement:
    return Statement((target,), f"{target} = {python(formula)}", is_final=is_final)


def _assertion(formula: Formula, outcome: Any) -> Statement:
    """Return the check that a decision comes out as it did."""
    if np.size(outcome) > MAX_ASSERTED:
        raise ValueError(
            f"An array of {np.size(outcome):,} entries was turned into plain numbers, so the code would hold for those "
            "alone. Import minigraph.numpy as np, whose asarray keeps it in the graph."
        )
    if outcome.dtype.kind == "f":
        condition = f"np.allclose({python(formula)}, {literal(outcome)}, rtol=1e-12, atol=0, equal_nan=True)"
    elif outcome.shape:
        condition = f"np.array_equal({python(formula)}, {literal(outcome)})"
    elif outcome.dtype == bool:
        condition = python(formula) if outcome else f"not ({python(formula)})"
    else:
        condition = f"({python(formula)}) == {outcome}"
    return Statement((ASSERTED,), ast.unparse(ast.parse(f'assert {condition}, "the code holds on this path alone"')))


def _with_conditions_early(nodes: list[Node], roots: Sequence[Node], divisors: Mapping[Node, Node]) -> list[Node]:
    """Return the nodes with each step that serves only an assertion right after its inputs, before any can fail."""
    needed, places = set(walk(roots, lambda node: (*node.inputs, *as_computed(node)))), dict[Node, int]()
    for node in nodes:
        inputs = (places.get(x, 0) for x in (*divisors.get(node, node).inputs, *as_computed(node)))
        places[node] = node.serial if node in needed else max(inputs, default=0)
    return sorted(nodes, key=places.__getitem__)


def computed_from(node: Node) -> Sequence[Node]:
    if _is_corrected(node):
        return node.inputs[:1]
    return node.inputs if is_primitive(node) else as_computed(node)


def _is_corrected(node: Node) -> bool:
    """Return whether it adds the correction by which a stable form wins back a last digit."""
    return (
        node.op is ops.add
        and node.inputs[0].shape == node.shape
        and (node.inputs[1].op is correction or _is_rounding_error(node))
    )


def _is_rounding_error(node: Node) -> bool:
    """Return whether it adds `where(|error| > 0, error / sum, 0)`."""
    if node.inputs[1].op is not ops.where or notes_of(node).is_users_step:
        return False
    test, share, _ = node.inputs[1].inputs
    if share.requires_grad or share.op is not ops.div or test.op is not ops.greater:
        return False
    return test.inputs[0].op is ops.abs and test.inputs[0].inputs[0] is share.inputs[0]


def is_primitive(node: Node) -> bool:
    """Return whether the code takes its own rule. A MultiOp's equivalent is only a part of a packed vector."""
    if node.equivalent is None or isinstance(node.op, ops.MultiOp):
        return not _is_corrected(node)
    if node.equivalent.op is ops.any_power:  # only an exponent that may be 0 needs more than the textbook's rule
        return ops.is_constant(node.inputs[1]) and bool(np.all(node.inputs[1].value))
    return node.op is ops.stack_op or (
        "subscripts" in node.options
        and has_own_adjoint(Call(op_of(node), tuple(Ones(x.shape) for x in node.inputs), node.shape, node.options))
    )


def becomes_float(node: Node, i: int) -> bool:
    """Return whether input i is an integer that this step takes as a real number."""
    if node.inputs[i].dtype.kind not in "iu" or node.dtype.kind != "f":
        return False
    if isinstance(node.op, ops.Composite):  # its inputs may be positions, and its expansion will tell
        return is_primitive(node)
    return node.op in ops.BY_DATA or op_of(node).rules[i] is not None


def _prints_as_integer(f: Call) -> bool:
    """Return whether it is made of truths and numbers, as `np.where(c, 2.0, 3.0)` is. 2.0 prints as 2."""
    others = [x for x in f.args if not is_fixed(x)]
    return 0 < len(others) < len(f.args) and all(map(is_truth, others))


def is_long_stack(node: Node) -> bool:
    """Return whether it stacks more parts than a formula holds."""
    return node.op in (ops.stack_op, ops.long_stack_op) and len(node.inputs) > MAX_LINE


class Forward:
    """The statements of the function, or of one round of a loop.

    `own` has the identifiers of the nodes that get a line. A stable form goes around those that are `bypassed`.
    """

    def __init__(
        self,
        arguments: Mapping[Node, Formula],
        own: dict[Node, str],
        identifiers: Identifiers,
        hazards: Hazards,
        bypassed: set[Node],
    ) -> None:
        self.arguments, self.own, self.identifiers = arguments, own, identifiers
        self.hazards, self.bypassed = hazards, bypassed
        self.statements: list[Statement | ForLoop] = []
        self.formulas = dict(arguments)  # how the code refers to each node
        self.names: dict[Formula, Formula] = {}  # of the formulas that have been assigned
        self.is_stabilised: set[Node] = set()
        self.counts: dict[str, Count] = {}  # by their definition
        self.loops: dict[Node, ForLoop] = {}
        self.depth = 0  # in loops
        self.bypassed_names: set[str] = set()  # which is all that a scan's body still has of those nodes

    def write(self, roots: Sequence[Node], outcomes: Mapping[Node, Any]) -> None:
        """Write the statements that lead to the roots, and an assertion for each outcome."""

        def computed(node: Node) -> Sequence[Node]:
            return () if node in self.arguments else computed_from(node)

        def written_or_computed(node: Node) -> Sequence[Node]:
            return computed(node) and (*node.inputs[: 1 if _is_corrected(node) else None], *computed(node))

        self.steps = [node for node in walk(roots, computed) if computed(node)]
        uses = Counter(source for node in walk([*roots, *outcomes], computed) for source in computed(node))
        uses.update(node.inputs[0] for node in self.steps if node.op is ops.tanh)  # which its slope reads too
        nodes = walk([*roots, *outcomes], written_or_computed)
        self.divisors = {as_computed(node)[0].inputs[1]: node for node in nodes if _is_average(node)}
        for node in _with_conditions_early(nodes, roots, self.divisors) if outcomes else nodes:
            if node.op is scan_op and node not in self.arguments:
                self.loops[node] = loop = ForLoop(node, self)
                self.statements.append(loop)
            elif node not in self.formulas:
                self.formulas[node] = self._formula_of(node)
                if node in self.own or (uses[node] > 1 and self.formulas[node].size > MAX_REPEATED):
                    self.give_line(node)
            if node in outcomes:
                self.statements.append(_assertion(self.formulas[node], outcomes[node]))

    def for_round(self, arguments: Mapping[Node, Formula], names: Mapping[Node, str], roots: list[Node]) -> "Forward":
        """Return the forward pass of a scan's body."""
        own = {node: self.identifiers.like(name) for node, name in names.items()}
        bypassed = {node for node in names if node.name in self.bypassed_names}
        inner = Forward(arguments, own, self.identifiers, self.hazards.in_round(roots), bypassed)
        inner.depth, inner.bypassed_names = self.depth + 1, self.bypassed_names
        inner.write(roots, {})
        return inner

    def give_line(self, node: Node) -> Formula:
        """Give the node a line of its own."""
        formula = printed = self.formulas[node]
        if isinstance(formula, Symbol) and self.own.get(node, formula.name) == formula.name:
            return formula
        if node in self.is_stabilised or not notes_of(node).is_users_step:
            formula = simplify(formula, self.names)
            printed = self.hazards.magnitudes.in_range(formula)
        self.own[node] = self.own.get(node) or self.identifiers.next_numbered("u")
        self.formulas[node] = symbol = Symbol(self.own[node], node)
        self.statements.append(assignment(symbol.name, printed))
        if isinstance(formula, Call):
            self.names.setdefault(formula, symbol)
        return symbol

    def step(self, node: Node) -> Call:
        """Return the node's op on its inputs, with an integer cast where NumPy would cast it.

        The algebra regroups products, so (a·k)⁶ becomes a⁶·k⁶, and an integer k⁶ could wrap around.
        """
        operands = [self.formulas[x] for x in node.inputs]
        for i, x in enumerate(operands):
            if becomes_float(node, i) and not is_fixed(x):
                operands[i] = call(as_float, x)
        return Call(op_of(node), tuple(operands), node.shape, node.options)

    def shape(self, node: Node) -> str:
        """Return Python for the node's shape."""
        return self._of_whole(node, "shape") or f"({''.join(self._length(node, k) + ', ' for k in range(node.ndim))})"

    def count(self, node: Node, axis: Sequence[int]) -> Formula:
        """Return the number of entries along the axes. It is read from an array, so the code holds for any batch."""
        if not axis:
            return ONE
        if not ops.is_traced(node):
            return number(ops.entry_count(node, axis))
        size = self._of_whole(node, "size") if len(axis) == node.ndim > 1 else None
        return self.named_count(size or " * ".join(self._length(node, k) for k in axis), ops.entry_count(node, axis))

    def named_count(self, text: str, n: int) -> Count:
        if text not in self.counts:
            name = next((name for name in "mnk" if name not in self.identifiers.taken), None)
            name = self.identifiers.like(name) if name else self.identifiers.next_numbered("m")
            self.counts[text] = Count(name, constant(n))
            self.statements.append(Statement((name,), f"{name} = {text}"))
        return self.counts[text]

    def _of_whole(self, node: Node, attribute: str) -> str | None:
        """Return this attribute of a named array, if each axis of the node comes from the same axis of that array."""
        origins = [set(origin(node, k, self.arguments)) for k in range(node.ndim)]
        for x, _ in origin(node, 0, self.arguments) if node.shape else ():
            is_alike = x.ndim == node.ndim and all((x, k) in axes for k, axes in enumerate(origins))
            if is_alike and isinstance(symbol := self.formulas.get(x), Symbol):
                return f"{symbol.name}.{attribute}"
        return None

    def _length(self, node: Node, k: int) -> str:
        axes = origin(node, k, self.arguments)
        for x, j in reversed(axes):
            if isinstance(symbol := self.formulas.get(x), Symbol):
                return f"{symbol.name}.shape[{j}]"
        x, j = axes[-1]
        if "shape" in x.options or x.op in (None, ops.stack_op):
            return str(x.shape[j])
        return "1" if node.shape[k] == 1 and x.op.facts.reduces else f"{python(self.give_line(x))}.shape[{j}]"

    def _formula_of(self, node: Node) -> Formula:
        if node in self.divisors:
            return self._divisor(self.divisors[node])
        if node.op is None:
            return Value(node.value) if node.shape or node.dtype == bool else as_typed(float(node.value))
        if node.op is result_op:
            return self.loops[node.inputs[0]].result(node)
        if isinstance(node.op, ops.MultiOp):
            return self._one_result(node)
        if is_long_stack(node):
            return self._long_stack(node)
        if _is_corrected(node):
            self.is_stabilised.add(node)
            return self.formulas[node.inputs[0]]
        if node.equivalent is not None and not is_primitive(node) and not self._is_as_typed(node):
            if node.equivalent in self.is_stabilised or not isinstance(node.op, ops.Composite):
                self.is_stabilised.add(node)
            return self.formulas[node.equivalent]
        return self._as_typed(node)

    def _as_typed(self, node: Node) -> Formula:
        """Return the node's own op, in the spelling that means the same in NumPy."""
        f = self._call(node)
        if any(x in self.is_stabilised and not isinstance(self.formulas[x], Symbol) for x in node.inputs):
            self.is_stabilised.add(node)
        if node.dtype == float and _prints_as_integer(f):
            return call(as_float, f)
        if node.op is ops.weighted and self.hazards.in_input(node, 0):
            term, weight = f.args
            is_zero_log_zero = call(ops.logical_and, call(ops.equal, weight, ZERO), call(ops.isinf, term))
            return call(ops.where, is_zero_log_zero, ZERO, call(ops.mul, weight, term))
        if node.op in ops.BY_DATA:
            return replace(f, op=ops.mul, args=f.args[::-1])
        if node.op is ops.add and node.dtype == bool:
            return replace(f, op=ops.logical_or)
        if node.op is ops.add and f.args[0] == ZERO:  # as Python's sum starts
            return call(ops.CASTS[node.dtype], f.args[1]) if node.inputs[1].dtype == bool else f.args[1]
        return f

    def _call(self, node: Node) -> Call:
        size = 1 + sum(self.formulas[x].size for x in node.inputs)
        for source in sorted(node.inputs, key=lambda x: -self.formulas[x].size):
            if size > MAX_LINE and self.formulas[source].size > MAX_REPEATED:
                size -= self.formulas[source].size - 1
                self.give_line(source)
        return self.step(node)

    def _is_as_typed(self, node: Node) -> bool:
        """Return whether NumPy's own spelling gives what the node's equivalent does."""
        equivalent = node.equivalent
        assert equivalent is not None
        if not isinstance(node.op, ops.Composite):
            if equivalent.op in ops.BY_DATA and self.hazards.in_input(equivalent, 0):
                return False
            has_same_inputs = set(equivalent.inputs) <= set(node.inputs)
            return has_same_inputs and equivalent.op in (*ops.BY_DATA, ops.square, ops.any_power)
        return not goes_around_inputs(node) and len(set(node.inputs)) < MAX_SIZE // 8 and has_spelling(self._call(node))

    def _long_stack(self, node: Node) -> Formula:
        self.own[node] = name = self.own.get(node) or self.identifiers.next_numbered("u")
        parts = ", ".join(python(self.formulas[x]) for x in node.inputs)
        self.statements.append(Statement((name,), f"{name} = np.stack([{parts}], {node.options['axis']})"))
        return Symbol(name, node)

    def _one_result(self, node: Node) -> Formula:
        """Return the name of one result of a MultiOp.

        All the results are assigned in one line, when the first of them is met.
        """
        f = self._call(node)
        if f not in self.names:
            options = {key: value for key, value in node.options.items() if key != "result"}
            siblings = {
                x.options["result"]: x
                for x in self.own
                if x.op is node.op
                and list(map(id, x.inputs)) == list(map(id, node.inputs))
                and x.options == options | {"result": x.options["result"]}
            }
            targets = []
            for k, result in enumerate(op_of(node)(*node.inputs, **options)):
                targets.append(self.own[siblings[k]] if k in siblings else self.identifiers.next_numbered("u"))
                self.names[replace(f, shape=result.shape, options=options | {"result": k})] = Symbol(
                    targets[-1], result
                )
            whole = python(replace(f, options=options | {"result": None}))
            self.statements.append(Statement(tuple(targets), f"{', '.join(targets)} = {whole}"))
        return self.names[f]

    def _divisor(self, average: Node) -> Formula:
        divisor = self.count(average.inputs[0], average.options["axis"])
        if ddof := average.options.get("ddof"):
            divisor = call(ops.sub, divisor, number(float(ddof)))
        return call(ops.sqrt, divisor) if average.op is std_op else divisor


def _is_average(node: Any) -> bool:
    return node.op in AVERAGES and node.equivalent.op is ops.div and node.equivalent.inputs[1].op is None
