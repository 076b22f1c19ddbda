"""Taylor series from the ops' own derivative rules.

For y = op(x₁, x₂, ...), the chain rule says y′ = Σ pᵢ·xᵢ′, where pᵢ is the op's partial. Matching powers gives
    y[k] = (1/k) Σᵢ Σⱼ j·xᵢ[j]·pᵢ[k − j].
Each partial is itself a formula in ops, whose series comes the same way. Equal formulas share one series, so the
partials of partials soon come round again, and the cost is quadratic in the order.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .core import arrays, faults
from .core import elementwise as ew
from .core.kinds import Elementwise, Linear, Reduction, reduced_shape
from .core.node import Node, as_computed, as_node, walk

COMPARISONS = (ew.less, ew.less_equal, ew.greater, ew.greater_equal, ew.equal, ew.not_equal)
KINK_SHOWS_AT = 2  # a kink has a slope by convention, but its second derivative is NaN


def taylor(f: Callable[[Any], Any], at: float, order: int) -> "np.polynomial.Polynomial":
    """The Taylor polynomial of f around `at`. Its `.coef[k]` is f⁽ᵏ⁾(at)/k!, and it is called with x itself."""
    if not isinstance(order, int | np.integer) or order < 0:
        raise ValueError(f"order must be a whole number from 0 up, not {order!r}.")
    point = as_node(at)
    if point.shape or not np.isfinite(point.value):
        raise ValueError(f"`at` must be one finite number, not {at!r:.60}. Along a line, expand lambda t: f(x + t*v).")
    x = Node(float(point.value), "x")
    if (result := f(x)) is None:
        raise TypeError("The function returned None. Is a `return` missing?")
    result = as_node(result)
    if result.size != 1:
        raise ValueError(f"taylor needs a function that returns a single number, but it returned shape {result.shape}.")
    with np.errstate(all="ignore"):
        series, rounding = _Expansion(x, max(order, KINK_SHOWS_AT)).of(result)
    # A coefficient that should be zero is all rounding, which is harmless while it is small beside the others.
    harmless = np.maximum(1e-3 * abs(series), 1e-6 * np.maximum.accumulate(abs(series)).clip(min=1))
    for k in np.flatnonzero(rounding[1 : order + 1] > harmless[1 : order + 1])[:1] + 1:
        raise ValueError(
            f"Rounding swamps the series at {x.item():g} from order {k} on: large terms cancel, as they do "
            "in sin(x)/x near 0. Ask for a lower order, or write the function without the cancellation."
        )
    return _around(x.item(), series[: order + 1])


def _around(at: float, coefficients: Any) -> "np.polynomial.Polynomial":
    """A polynomial in x − at. NumPy finds that shift from two intervals, and these ones make it exact."""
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
    partials: dict[int, "_Term"] = field(default_factory=dict)

    @property
    def moves(self) -> bool:
        return len(self.series) > 1


class _Expansion:
    def __init__(self, x: Node, order: int) -> None:
        self.at, self.order = x.item(), order
        self.terms = {x: _Term(x, np.array([self.at, 1.0, *[0.0] * (order - 1)]))}
        self.shared: dict[Any, _Term] = {}
        self.steps: list[_Term] = []  # inputs before their results

    def of(self, result: Node) -> tuple[Any, Any]:
        """The coefficients, and the rounding in each."""
        root = self._term(result)
        switches = [(node, self._term(node.inputs[0] - node.inputs[1])) for node in _comparisons(result)]
        # Each generation of partials is needed to one order less than the one before.
        ends = [0]
        while len(ends) <= self.order:
            ends.append(len(self.steps))
            for term in self.steps[ends[-2] :]:
                term.partials = {i: self._term(partial) for i, partial in _partials(term)}
        self._fill(ends)
        if not np.isfinite(root.series).all():
            raise self._refusal(root, result)
        for node, gap in switches:
            if np.any((gap.series[0] == 0) & (gap.series != 0).any(axis=0)):
                raise self._no_series(f"it switches there, at {faults.described(node)}")
        series = np.concatenate([root.series.ravel(), np.zeros(self.order + 1 - len(root.series))])
        # To see what rounding has done, round every value another way and go again.
        rng = np.random.default_rng(0)
        for term in self.steps:
            term.series[0] *= 1 + np.finfo(float).eps * rng.choice([-2, -1, 1, 2])
        self._fill(ends)
        return series, abs(root.series.ravel() - series) * root.moves

    def _fill(self, ends: list[int]) -> None:
        for k in range(1, self.order + 1):
            for term in self.steps[: ends[self.order + 1 - k]]:
                term.series[k] = _coefficient(term, k)

    def _term(self, root: Node) -> _Term:
        for node in walk([root], lambda node: () if node in self.terms else as_computed(node)):
            if node not in self.terms:
                self.terms[node] = self.terms[node.twin] if node.twin is not None else self._shared(node)
        return self.terms[root]

    def _shared(self, node: Node) -> _Term:
        """The one term for all the nodes that spell the same formula."""
        op, inputs = node.op, [self.terms[source] for source in node.inputs]
        value = np.asarray(node.value, float)
        if op is None or not any(term.moves and op.has_slope_in(i) for i, term in enumerate(inputs)):
            return self.shared.setdefault((value.shape, value.tobytes()), _Term(node, value[None]))
        # Without this, the partials of σ(−x) would never come round again.
        if op is ew.neg and inputs[0].node.op is ew.neg:
            return inputs[0].inputs[0]
        key = op, repr(node.params), *inputs
        if key not in self.shared:
            series = np.zeros((self.order + 1, *value.shape))
            series[0] = value
            self.shared[key] = _Term(node, series, inputs)
            self.steps.append(self.shared[key])
        return self.shared[key]

    def _refusal(self, root: _Term, result: Node) -> ValueError:
        if not np.isfinite(result.value).all():
            return self._no_series(f"{faults.described(faults.value_origin(result))} is not finite")
        first = int(np.argmin(np.isfinite(root.series.ravel())))
        while broken := [term for term in root.inputs if not np.isfinite(term.series[1 : first + 1]).all()]:
            root = broken[0]
        if first > KINK_SHOWS_AT:
            return ValueError(
                f"The series at {self.at:g} overflows at order {first}, in {faults.described(root.node)}."
            )
        return self._no_series(f"{faults.described(root.node)} is on a kink or has no finite slope")

    def _no_series(self, cause: str) -> ValueError:
        return ValueError(f"The function has no Taylor series at {self.at:g}: {cause}.")


def _comparisons(result: Node) -> Iterator[Node]:
    """Those that the user wrote. The engine's own feed `keep`, and guard against NaN without changing a value."""
    for node in walk([result], lambda node: node.inputs[:1] if node.op is ew.keep else node.inputs):
        if node.op in COMPARISONS and not all(source.is_constant for source in node.inputs):
            yield node


def _partials(term: _Term) -> Iterator[tuple[int, Node]]:
    """∂node/∂input as a formula, for each input that moves. Linear ops and products of matrices need none."""
    out, inputs = term.node, [source.node for source in term.inputs]
    op = out.op
    if isinstance(op, Reduction) and op.partial:
        kept = arrays.reshape(out, reduced_shape(inputs[0].shape, out.params["axis"], keepdims=True))
        yield 0, op.partial(kept, inputs[0], out.params["axis"])
    elif isinstance(op, Elementwise):
        for i, rule in enumerate(_rules(term, op)):
            if rule and term.inputs[i].moves:
                yield i, as_node(rule(out, *inputs))


def _rules(term: _Term, op: Elementwise) -> Any:
    """The op's partials, respelled where each would otherwise call for a new formula at every order."""
    if op is ew.div:
        return op.partials[0], lambda out, a, b: ew.times(-out, ew.div.plain(1.0, b))
    if op is ew.power:
        exponent = term.inputs[1]
        if exponent.moves or np.any((exponent.series % 1 != 0) | (exponent.series < 0)):
            return lambda out, a, b: ew.times(ew.times(b, out), ew.div.plain(1.0, a)), op.partials[1]
    return op.partials


def _coefficient(term: _Term, k: int) -> Any:
    op, params, inputs = term.node.op, term.node.params, term.inputs
    assert op is not None
    if op is arrays.matmul:
        a, b = (source.series for source in inputs)
        return sum(a[j] @ b[k - j] for j in range(max(0, k + 1 - len(b)), min(k + 1, len(a))))
    if not term.partials:  # a linear op maps each power on its own
        keys = inputs[1:] if isinstance(op, Linear) and op.keyed else []
        rows = [x.series[k] if x.moves else np.zeros(x.node.shape) for x in inputs[: len(inputs) - len(keys)]]
        return op.compute([*rows, *(key.series[0] for key in keys)], params)
    total: Any = 0.0
    for i, partial in term.partials.items():
        p = partial.series[:k]
        share = np.einsum("j,j...,j...->...", np.arange(k, k - len(p), -1) / k, inputs[i].series[k::-1][: len(p)], p)
        total = total + (np.where(p[0] == 0, 0, share) if op.selects else share)  # type: ignore[attr-defined]
    return np.sum(total, **params) if isinstance(op, Reduction) else total
