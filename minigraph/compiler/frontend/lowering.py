"""From a traced graph to a program: stable forms in place, NumPy's promotion spelled out, and only primitive ops."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ... import ops
from ...core import Function, Op, as_computed, walk
from ...loops.scan import Result, arguments_of, result_op, scan_op
from ...ops import BOOL, FLOAT64, Node, op_of
from ...ops.base.scope import revisiting
from ...ops.base.tracing import Traced, sample_type
from ...ops.math import scaling
from ...stable.underflow_errors import nan_if_lost
from ..program.builder import Builder
from ..program.instructions import ARITHMETIC, COMPARISONS, FUNCTIONS, LOGICAL, Instruction, OpCall, Program, Scan
from ..program.rewrites import RULES, strip_op
from .indexing import lower_index, lower_scatter
from .scans import ScanPlan, plan_scans

ON_TRUTHS = {"add": "logical_or", "maximum": "logical_or", "mul": "logical_and", "minimum": "logical_and"}
ON_TRUTHS["chain_mul"] = "logical_and"
EVERYDAY = {ops.add, ops.sub, ops.mul, ops.chain_mul, ops.div, ops.neg}
REDUCTIONS = {ops.sum_op: "sum", ops.max_op: "max", ops.min_op: "min"}


def lower_graph(
    arguments: Sequence[Node], outputs: Sequence[Node], guarded: set[Node] | None = None, by_rows: bool = False
) -> tuple[Program, bool]:
    """Return the program, and whether it may give a NaN where none is due. `guarded` limits which nodes get guards.

    `by_rows` says that the rows are in partitions, so that nothing can run on all of them.
    """
    lowering = _Lowering(by_rows, guarded)
    g = lowering.g
    for k, x in enumerate(arguments):
        lowering.positions[x] = g.add(Instruction("argument", x.dtype, (), k, x.shape))
    with revisiting():
        graph, lowering.scans = plan_scans(outputs, set(lowering.positions))
        for node in graph:
            g.is_unguarded = guarded is not None and node not in guarded
            lowering.lower(node)
    return g.prune_to(lowering.position(x) for x in outputs), g.has_skipped_guard


def _as_written(node: Node) -> Sequence[Node]:
    return as_computed(node) if isinstance(node.op, ops.Composite | ops.MultiOp) else node.inputs


def where_nan_could_hide(graph: Sequence[Node], guarded: set[Node] | None = None) -> set[Node]:
    """Return the nodes that feed a comparison or the like, which would turn a NaN into a plausible answer."""
    guarded = set() if guarded is None else guarded
    for node in reversed(graph):
        if node.op in (None, ops.kink_at, nan_if_lost) or (node.op in EVERYDAY and node not in guarded):
            continue
        if node.op is scan_op:
            _guard_scan(node, guarded)
        elif node in guarded or (node.equivalent is None and not _passes_nan(node)):
            guarded.update(as_computed(node))
        elif node.op in (ops.where, ops.masked, *ops.BY_DATA):
            guarded.add(node.inputs[node.op is not ops.where])
    return guarded


def _guard_scan(scan: Node, guarded: set[Node]) -> None:
    """Add the steps of the scan's body that must be guarded, and the inputs that go into those."""
    body = scan.options["body"]
    inner, count = {*body.nodes} if scan in guarded else set[Node](), -1
    while len(inner) > count:  # a state's guard goes back through the round before
        count = len(inner)
        inner.update(after for state, after in zip(body.states, body.next_states, strict=True) if state in inner)
        where_nan_could_hide(body.steps, inner)
    guarded.update(inner, (x for x, own in zip(scan.inputs, body.inputs, strict=True) if own in inner))


def _passes_nan(node: Node) -> bool:
    op = op_of(node)
    if op is result_op or op is ops.long_stack_op:
        return node.dtype.kind == "f"
    if node.dtype.kind != "f" or not ops.is_built_in(op):
        return False
    if op in (ops.power, ops.any_power):  # 1 to any power is 1, and so is anything to the power 0
        return ops.is_constant(node.inputs[1]) and bool(np.all(node.inputs[1].value))
    return op in PASS_NAN or op in OWN_LOWERING or op.name in ARITHMETIC or op.facts.linear


class _Lowering:
    def __init__(self, by_rows: bool, guarded: set[Node] | None) -> None:
        self.g, self.by_rows, self.guarded = Builder(RULES), by_rows, guarded
        self.scans: dict[Node, ScanPlan] = {}
        self.bodies: dict[Any, Program] = {}
        self.positions: dict[Node, int] = {}
        self.picks: dict[Any, int] = {}
        self.first_new: dict[Node, int] = {}

    def position(self, node: Node, dtype: np.dtype | None = None) -> int:
        if (found := self.positions.get(node)) is None:
            return self.g.constant(node.raw_value, dtype or node.dtype)
        return found if dtype is None else self.g.cast(found, dtype)

    def lower(self, node: Node, follow: Callable[[Node], Sequence[Node]] = as_computed) -> None:
        g, value, start = self.g, node.raw_value, len(self.g.instructions)
        if node in self.positions or type(value) is not Traced:
            return
        if node.op is scan_op:
            self.positions[node] = self._scan(node)
            return
        if node.equivalent is not None and follow(node) is not node.inputs:
            found = self.position(node.equivalent)
        elif node.op in EVERYDAY and value.dtype.kind == "f":
            found = g(node.op.name, *[self.position(x, value.dtype) for x in node.inputs])
        else:
            found = self._primitive(node)
        self.positions[node] = g.broadcast(g.cast(found, value.dtype), value.shape)
        if self.by_rows:  # a refusal should name `prod`, say, and not the slices that it is made of
            self.first_new[node] = start
            newest = max((x.serial for x in node.inputs), default=0)
            inside = walk([node], lambda x: [y for y in as_computed(x) if y.serial > newest])
            first = min(self.first_new.get(x, start) for x in inside) if isinstance(node.op, ops.Composite) else start
            g.origins.update(dict.fromkeys(range(first, len(g)), op_of(node).name.replace("scatter", "index")))

    def _scan(self, node: Node) -> int:
        plan = self.scans[node]
        arguments = [*plan.fixed, *plan.states, *plan.items]
        key = tuple(x.serial for x in (*arguments, *plan.outputs))
        if key not in self.bodies:
            self.bodies[key], has_skipped_guard = lower_graph(arguments, plan.outputs, self.guarded)
            self.g.has_skipped_guard |= has_skipped_guard
        given = arguments_of(node)
        inputs = tuple(self.position(given[x], x.dtype) for x in arguments)
        scan = Scan(self.bodies[key], len(plan.fixed), len(plan.states), node.options["rounds"])
        return self.g.add(Instruction("scan", FLOAT64, inputs, scan))

    def _primitive(self, node: Node) -> int:
        """Return the position of the node's op in our own instructions or, failing that, of a call out to it."""
        op, inputs = op_of(node), node.inputs
        if op is result_op:
            which = self.scans[inputs[0]].results[Result(**node.options)]
            return self.g.add(Instruction("result", node.dtype, (self.positions[inputs[0]],), which, node.shape))
        if op is ops.alias and not ops.is_traced(inputs[0]):
            return self.g.constant(inputs[0].raw_value, is_seed=True)
        is_elementwise = isinstance(op, ops.Elementwise)
        found = self._elementwise(node) if is_elementwise and ops.is_built_in(op) else self._array_op(node)
        if found is not None:
            return found
        if expand := ops.expansion_of(op):
            return self._lower_expansion(node, expand)
        # Beside float32 or uint8, a Python number must be one too.
        weak_dtype = node.dtype if is_elementwise and node.dtype != BOOL else None
        given = tuple(self._operand(x, weak_dtype) for x in inputs)
        return self.g.add(Instruction("call", node.dtype, given, OpCall(op, node.options), node.shape))

    def _array_op(self, node: Node) -> int | None:
        """Return the position of a reduction, a product or a move of entries, and None for any other op."""
        g, op, inputs, options = self.g, op_of(node), node.inputs, node.options
        if op in REDUCTIONS:
            total = g.reduce(REDUCTIONS[op], self.position(inputs[0], node.dtype), options["axis"])
            return g.reshape(total, node.shape)
        if op is ops.reshape_op:
            return g.reshape(self.position(inputs[0]), node.shape)
        if op is ops.broadcast_op:
            return g.broadcast(self.position(inputs[0]), node.shape)
        if op is ops.transpose_op:
            return g.transpose(self.position(inputs[0]), options["axes"])
        if op is ops.index_op:
            x, *indices = map(self.position, inputs)
            key = (x, *indices, repr(options["key"]), g.is_unguarded)
            if key not in self.picks:
                self.picks[key] = lower_index(g, x, indices, options["key"], self.by_rows)
            return self.picks[key]
        if op is ops.scatter_op:
            x, *indices = map(self.position, inputs)
            return lower_scatter(g, x, indices, options["key"], node.shape, self.by_rows)
        if op in (ops.concatenate_op, ops.cumsum_op, ops.matmul):
            first, *others = (self.position(x, node.dtype) for x in inputs)
            return g.move(op.name, first, node.shape, options.get("axis"), *others)
        return None

    def _operand(self, x: Node, weak_dtype: np.dtype | None) -> int:
        if type(x.raw_value) is int:
            return self.g.constant(x.raw_value, weak_dtype)
        return self.position(x, weak_dtype if sample_type(x.raw_value) in (int, float) else None)

    def _lower_expansion(self, node: Node, expand: Function) -> int:
        """Return the position of the op's expansion.

        That is a kernel, so it is taken as written, with no stable forms.
        """
        stand_ins = [Node.from_op(None, (), {}, x.raw_value, False) for x in node.inputs]
        for stand_in, x in zip(stand_ins, node.inputs, strict=True):
            if ops.is_traced(x):
                self.positions[stand_in] = self.positions[x]
        result = ops.as_node(expand(*stand_ins, **node.options))
        for step in walk([result], _as_written):
            self.lower(step, _as_written)
        return self.position(result)

    def _elementwise(self, node: Node) -> int | None:
        g, op, inputs = self.g, op_of(node), node.inputs
        if op in (ops.alias, ops.identity, ops.detach) or op is ops.CASTS.get(node.dtype):
            return self.position(inputs[0])
        if op is ops.where:
            return g("where", self.position(inputs[0], BOOL), *(self.position(x, node.dtype) for x in inputs[1:]))
        name = "power" if op is ops.any_power else op.name
        if name in LOGICAL:
            return g(name, *(self.position(x, BOOL) for x in inputs))
        if node.dtype == BOOL and name in ON_TRUTHS:
            return g(ON_TRUTHS[name], *map(self.position, inputs))
        if op in OWN_LOWERING:
            lower = OWN_LOWERING[op]
        elif name in COMPARISONS or (node.dtype != BOOL and (name in ARITHMETIC or name in FUNCTIONS)):
            return g(name, *(self.position(x, _common_dtype(node)) for x in inputs))
        else:
            return None
        return lower(g, *(self.position(x, _common_dtype(node)) for x in inputs))


def _common_dtype(node: Node) -> np.dtype:
    if node.dtype != BOOL:
        return node.dtype
    common = np.result_type(*(sample_type(x.raw_value)(1) for x in node.inputs))
    is_narrow = common.kind != "f" and common.itemsize < 8  # a Python integer may not fit, and still compares
    return np.dtype(np.int64) if is_narrow and common != BOOL else FLOAT64 if is_narrow else common


# Sigmoid, softplus and their slopes at x and at −x all share one exp(−|x|).


def _exp_of_minus_abs(g: Builder, x: int) -> int:
    return g("exp", g("neg", g("abs", x)))


def _sigmoid_of_abs(g: Builder, x: int) -> int:
    return g("div", g.like(x, 1), g("add", g.like(x, 1), _exp_of_minus_abs(g, x)))


def _sigmoid(g: Builder, x: int) -> int:
    size, zero = strip_op(g, "neg", x), g.like(x, 0)
    is_positive = g("less", size, zero) if g[x].op == "neg" else g("less", zero, size)
    return g("mul", g("maximum", _exp_of_minus_abs(g, x), g.cast(is_positive, g[x].dtype)), _sigmoid_of_abs(g, x))


def _softplus(g: Builder, x: int) -> int:
    zero, size = g.like(x, 0), strip_op(g, "neg", x)
    shares_ramp = g[x].op == "neg" and g.skips_guard()
    ramp = g("sub", g("maximum", size, zero), size) if shares_ramp else g("maximum", x, zero)
    return g("add", ramp, g("log1p", _exp_of_minus_abs(g, x)))


def _logaddexp(g: Builder, a: int, b: int) -> int:
    gap = g("sub", a, b)
    if not g.skips_guard():  # ∞ − ∞
        gap = g("where", g("equal", a, b), g.like(a, 0), gap)
    return g("add", g("maximum", a, b), g("log1p", _exp_of_minus_abs(g, gap)))


def _tanh_slope(g: Builder, x: int) -> int:
    tail = g("exp", g("mul", g("abs", x), g.like(x, -2)))
    larger = g("div", g.like(x, 1), g("add", tail, g.like(x, 1)))
    return g("mul", g("mul", tail, larger), g("mul", larger, g.like(x, 4)))


def _tanh(g: Builder, x: int) -> int:
    """Return the position of tanh(x). If its slope is needed, that stands beside it, so that one loop finds both."""
    found = g("tanh", x)
    _tanh_slope(g, x)
    return found


def _weigh(g: Builder, term: int, weight: int) -> int:
    product, zero = g("chain_mul", term, weight), g.like(term, 0)
    if g.skips_guard():
        return product
    is_infinite = g("equal", g("abs", term), g.like(term, math.inf))
    return g("where", g("logical_and", g("equal", weight, zero), is_infinite), zero, product)


OWN_LOWERING: dict[Op, Callable[..., int]] = {
    ops.sigmoid: _sigmoid,
    ops.softplus: _softplus,
    ops.logaddexp: _logaddexp,
    ops.weighted: _weigh,
    ops.gated: lambda g, term, weight: g("chain_mul", term, weight),
    ops.tanh: _tanh,
    ops.tanh_slope: _tanh_slope,
    ops.sigmoid_slope: lambda g, x: g(
        "mul", g("mul", _exp_of_minus_abs(g, x), _sigmoid_of_abs(g, x)), _sigmoid_of_abs(g, x)
    ),
    ops.square: lambda g, x: g("mul", x, x),
    ops.greater: lambda g, a, b: g("less", b, a),
    ops.greater_equal: lambda g, a, b: g("less_equal", b, a),
    ops.isnan: lambda g, x: g("not_equal", x, x),
    ops.isinf: lambda g, x: g("equal", g("abs", g.cast(x, FLOAT64)), g.constant(math.inf)),
    ops.isfinite: lambda g, x: g("less", g("abs", g.cast(x, FLOAT64)), g.constant(math.inf)),
}
PASS_NAN = {
    *(ops.alias, ops.identity, ops.detach, ops.where, ops.masked, ops.relu, ops.matmul, *ops.CASTS.values()),
    *(ops.exp, ops.expm1, ops.one_minus_exp, ops.log, ops.log1p, ops.sin, ops.cos, ops.tanh, ops.tanh_slope),
    scaling.shifted_exp,
    *(ops.max_op, ops.min_op, ops.norm_op, ops.softmax_op, ops.log_softmax_op, ops.logsumexp_op, ops.excess_op),
}
