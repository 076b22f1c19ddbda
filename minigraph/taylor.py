"""Taylor series from the ops' own derivative rules.

For y = op(x₁, x₂, ...), the chain rule says y′ = Σ pᵢ·xᵢ′, where pᵢ is the op's partial. Matching powers gives
    y[k] = (1/k) Σᵢ Σⱼ j·xᵢ[j]·pᵢ[k − j].
Each partial is itself a formula in ops, whose series comes the same way. Equal formulas share one series, so the
partials of partials soon come round again, and the cost is quadratic in the order.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from . import ops
from .core import Array, Rule, as_computed, walk
from .ops import Elementwise, Node, Reduction, as_node, op_of, reduced_shape
from .ops.base.scope import Scope, revisiting
from .ops.base.underflow import check_extremes, underflow_count
from .pickles import exported
from .stable import faults
from .stable.underflow_errors import NEGLIGIBLE

KINK_SHOWS_AT = 2  # a kink has a slope by convention, but its second derivative is NaN


@exported
def taylor(f: Callable[[Any], Any], at: float, order: int) -> "np.polynomial.Polynomial":
    """Return the Taylor polynomial of f around `at`. Its `.coef[k]` is f⁽ᵏ⁾(at)/k!, and it is called with x itself."""
    if not isinstance(order, int | np.integer) or order < 0:
        raise ValueError(f"order must be a whole number from 0 up, not {order!r}.")
    point = as_node(at)
    if point.shape or not np.isfinite(point.value):
        raise ValueError(f"`at` must be one finite number, not {at!r:.60}. Along a line, expand lambda t: f(x + t*v).")
    x = Node(float(point.value), "x")
    with Scope("grad") as scope:
        scope.order += order - 1
        if (result := f(x)) is None:
            raise TypeError("The function returned None. Is a `return` missing?")
        result = as_node(result)
    if result.size != 1:
        raise ValueError(f"taylor needs a function that returns a single number, but it returned shape {result.shape}.")
    with np.errstate(all="ignore"), revisiting():
        series, rounding = _Expansion(x, max(order, KINK_SHOWS_AT)).of(result)
    # A coefficient that should be zero is all rounding, which is harmless while it is small beside the others.
    harmless = np.maximum(1e-3 * abs(series), 1e-6 * np.maximum.accumulate(abs(series)).clip(min=1))
    for k in np.flatnonzero(rounding[1 : order + 1] > harmless[1 : order + 1])[:1] + 1:
        raise ValueError(
            f"Rounding swamps the series at {x.item():g} from order {k} on: large terms cancel, as they do "
            "in sin(x)/x near 0. Ask for a lower order, or write the function without the cancellation."
        )
    return _around(x.item(), series[: order + 1])


def _around(at: float, coefficients: Array) -> "np.polynomial.Polynomial":
    """Return a polynomial in x − at. NumPy finds that shift from two intervals, and these ones make it exact."""
    if not at:
        return np.polynomial.Polynomial(coefficients)
    window = np.sort([0, -math.copysign(math.ldexp(0.5, math.frexp(at)[1]), at)])
    return np.polynomial.Polynomial(coefficients, at + window, window)


@dataclass(eq=False)
class _Term:
    """A node and its series, with a row for each power. A term that x does not reach has only the first row."""

    node: Node
    series: Any
    inputs: list["_Term"] = field(default_factory=list)
    partials: dict[int, "_Partial"] = field(default_factory=dict)

    @property
    def moves(self) -> bool:
        return len(self.series) > 1


@dataclass
class _Partial:
    """A local derivative. Of a fraction, the two factors stay apart, as their product may be too small for a float."""

    numerator: _Term
    reciprocal: _Term | None = None  # of the denominator
    rate: list[Array] = field(default_factory=list)  # the series of x′/denominator, so far


class _Expansion:
    def __init__(self, x: Node, order: int) -> None:
        self.at, self.order = x.item(), order
        self.terms = {x: _Term(x, np.array([self.at, 1.0, *[0.0] * (order - 1)]))}
        self.shared: dict[Any, _Term] = {}
        self.steps: list[_Term] = []  # inputs before their results

    def of(self, result: Node) -> tuple[Any, Any]:
        """Return the coefficients, and the rounding in each."""
        before = underflow_count()
        root = self._term(result)
        switches = [(node, self._term(node.inputs[0] - node.inputs[1])) for node in _comparisons(result)]
        # Each generation of partials is needed to one order less than the one before.
        ends = [0]
        while len(ends) <= self.order:
            ends.append(len(self.steps))
            for term in self.steps[ends[-2] :]:
                term.partials = {i: self._partial(*factors) for i, factors in _partials(term)}
        self._fill(ends)
        if not np.isfinite(root.series).all():
            raise self._refusal(root, result)
        for node, gap in switches:
            if np.any((gap.series[0] == 0) & (gap.series != 0).any(axis=0)):
                raise self._no_series(f"it switches there, at {faults.describe_step(node)}")
        series = np.concatenate([root.series.ravel(), np.zeros(self.order + 1 - len(root.series))])
        check_extremes(*self._factors())  # since einsum reports no underflow
        if underflow_count() != before:
            self._refuse_if_underflow_matters(root, ends)
        # To see what rounding has done, round every value another way and go again.
        rng = np.random.default_rng(0)
        for term in self.steps:
            term.series[0] *= 1 + np.finfo(float).eps * rng.choice([-2, -1, 1, 2])
        self._fill(ends)
        return series, abs(root.series.ravel() - series) * root.moves

    def _fill(self, ends: list[int], nudge: Callable[[Any], Any] = lambda x: x) -> None:
        for k in range(1, self.order + 1):
            for term in self.steps[: ends[self.order + 1 - k]]:
                term.series[k] = nudge(_coefficient(term, k))

    def _factors(self) -> Iterator[Array]:
        for term in self.terms.values():
            yield term.series
            yield from (np.array(partial.rate) for partial in term.partials.values())

    def _refuse_if_underflow_matters(self, root: _Term, ends: list[int]) -> None:
        """Go again with every number nudged by what an underflow can lose, and see whether the series changes."""
        rng, series = np.random.default_rng(0), root.series.copy()

        def nudge(x: Any) -> Any:
            return x + np.finfo(float).smallest_subnormal * rng.integers(1, 100, np.shape(x))

        for term in self.steps:
            term.series[0] = nudge(term.series[0])
        self._fill(ends, nudge)
        negligible = np.clip(np.finfo(float).eps * abs(series).max(), 1e-300, NEGLIGIBLE[ops.FLOAT64])
        if not np.allclose(root.series, series, rtol=1e-9, atol=negligible):
            raise ValueError(
                f"The series at {self.at:g} underflows on the way, before a huge factor. For its first few "
                "derivatives, nest grad."
            )

    def _partial(self, numerator: Any, denominator: Node | None = None) -> _Partial:
        reciprocal = (
            None if denominator is None else self._term(ops.apply_without_rewrite(ops.div, 1.0, as_node(denominator)))
        )
        return _Partial(self._term(as_node(numerator)), reciprocal)

    def _term(self, root: Node) -> _Term:
        for node in walk([root], lambda node: () if node in self.terms else as_computed(node)):
            if node not in self.terms:
                self.terms[node] = self._new_term(node)
        return self.terms[root]

    def _new_term(self, node: Node) -> _Term:
        if node.equivalent is not None:
            return self.terms[node.equivalent]
        if node.op in (ops.softmax_op, ops.log_softmax_op, ops.logsumexp_op):
            return self._term(_from_the_peak(node, self.terms[node.inputs[0]].node))
        return self._shared_term(node)

    def _shared_term(self, node: Node) -> _Term:
        """Return the one term for all the nodes that spell the same formula."""
        op, inputs = node.op, [self.terms[source] for source in node.inputs]
        value = np.asarray(node.value, float)
        if op is None or not any(term.moves and op.rules[i] for i, term in enumerate(inputs)):
            return self.shared.setdefault((value.shape, value.tobytes()), _Term(node, value[None]))
        # Without this, the partials of σ(−x) would never come round again.
        if op is ops.neg and inputs[0].node.op is ops.neg:
            return inputs[0].inputs[0]
        key = op, repr(node.options), *inputs
        if key not in self.shared:
            series = np.zeros((self.order + 1, *value.shape))
            series[0] = value
            self.shared[key] = _Term(node, series, inputs)
            self.steps.append(self.shared[key])
        return self.shared[key]

    def _refusal(self, root: _Term, result: Node) -> ValueError:
        if not np.isfinite(result.value).all():
            return self._no_series(f"{faults.describe_step(faults.value_origin(result))} is not finite")
        first = int(np.argmin(np.isfinite(root.series.ravel())))
        while broken := [term for term in root.inputs if not np.isfinite(term.series[1 : first + 1]).all()]:
            root = broken[0]
        if first > KINK_SHOWS_AT:
            return ValueError(
                f"The series at {self.at:g} overflows at order {first}, in {faults.describe_step(root.node)}."
            )
        return self._no_series(f"{faults.describe_step(root.node)} is on a kink or has no finite slope")

    def _no_series(self, cause: str) -> ValueError:
        return ValueError(f"The function has no Taylor series at {self.at:g}: {cause}.")


def _from_the_peak(node: Node, x: Node) -> Node:
    """Return a softmax or its kin in simpler ops. Measured from the largest entry as it moves, the least cancels."""
    axis = node.options["axis"]
    is_peak = x.value == x.value.max(axis, keepdims=True)
    peak = ops.sum(x * (is_peak / is_peak.sum(axis, keepdims=True)), axis, keepdims=True)
    result: Node = op_of(node).forward(x - peak, **node.options)
    return result + peak.reshape(node.shape) if node.op is ops.logsumexp_op else result


def _comparisons(result: Node) -> Iterator[Node]:
    """Yield the comparisons that the user wrote. The engine's own only guard against NaN, and change no value."""
    for node in walk([result], lambda node: node.inputs[:1] if node.op is ops.masked else node.inputs):
        if node.op in ops.COMPARISONS and not all(ops.is_constant(source) for source in node.inputs):
            yield node


def _partials(term: _Term) -> Iterator[tuple[int, tuple[Any, ...]]]:
    """Yield ∂node/∂input as a formula and any denominator, for each input that moves.

    Linear ops and products of matrices need none.
    """
    out, inputs = term.node, [source.node for source in term.inputs]
    op = op_of(out)
    if isinstance(op, Reduction):
        kept = ops.reshape(out, reduced_shape(inputs[0].shape, out.options["axis"], keepdims=True))
        yield 0, (op.partial(kept, inputs[0], out.options["axis"]),)
    elif isinstance(op, Elementwise):
        fractions = _fractions(term, op)
        for i, rule in enumerate(op.rules):
            if rule and term.inputs[i].moves:
                yield i, fractions[i](out, *inputs) if i in fractions else (rule(out, *inputs),)
    elif not (op.facts.linear or op in (ops.matmul, ops.excess_op)):
        name = op.name.partition(".")[0]
        raise TypeError(f"taylor has no rule for {name}. For its first few derivatives, nest grad.")


def _fractions(term: _Term, op: Elementwise) -> Mapping[int, Rule]:
    """Return the op's partials that are fractions. A power's is b·aᵇ/a, or each order would call for a new formula."""
    if op not in (ops.power, ops.any_power):
        return op.facts.fractions
    exponent = term.inputs[1]
    is_polynomial = not exponent.moves and np.all((exponent.series % 1 == 0) & (exponent.series >= 0))
    return {} if is_polynomial else {0: lambda out, a, b: (ops.chain_mul(b, out), a)}


def _coefficient(term: _Term, k: int) -> Any:
    op, params, inputs = term.node.op, term.node.options, term.inputs
    assert op is not None
    if op is ops.matmul:
        a, b = (source.series for source in inputs)
        return sum(a[j] @ b[k - j] for j in range(max(0, k + 1 - len(b)), min(k + 1, len(a))))
    if not term.partials:  # a linear op maps each power on its own. An input with no rule is an index
        rows = [
            x.series[0] if not rule else x.series[k] if x.moves else np.zeros(x.node.shape)
            for x, rule in zip(inputs, op.rules, strict=False)
        ]
        return (ops.sum_op if op is ops.excess_op else op).evaluate(rows, params)
    total: Any = 0.0
    for i, partial in term.partials.items():
        rate = np.einsum("j,j...->j...", np.arange(1, k + 1), inputs[i].series[1 : k + 1])  # the series of x′
        if partial.reciprocal:
            partial.rate[k - 1 :] = [_last_of_product(rate, partial.reciprocal.series)]
            rate = np.array(partial.rate)
        p = partial.numerator.series
        through_input = _last_of_product(rate / k, p)
        total = total + (np.where(p[0] == 0, 0, through_input) if op.facts.selects else through_input)
    return np.sum(total, **params) if isinstance(op, Reduction) else total


def _last_of_product(first: Array, second: Array) -> Any:
    """Return the coefficient of the product of two series, at the highest power that the first one has."""
    second = second[: len(first)]
    return np.einsum("j...,j...->...", first[::-1][: len(second)], second)
