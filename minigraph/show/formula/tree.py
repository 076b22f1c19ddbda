"""Formulas: small trees of ops over names and numbers, which compare by structure and know their shape."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any, Literal

import numpy as np

from ... import ops
from ...core import Op, Options
from ...ops import Composite, Elementwise, Node, Shape, constant
from .constants import recognise

MAX_SIZE = 600  # every formula is bounded by construction, so any walk over one is quick
MAX_WHOLE = 10**9
MOST_MODERATE = 1e75  # four factors of this size still fit in a float
COMPARISONS = ops.COMPARISONS
LOGICAL = (ops.logical_and, ops.logical_or, ops.logical_xor, ops.logical_not)
TESTS = (*COMPARISONS, *LOGICAL, ops.isnan, ops.isinf, ops.isfinite, ops.CASTS[ops.BOOL])  # they answer True or False
NAMED_NUMBERS = {math.e: "e", math.pi: "π"}


class TooLong(Exception):
    """A formula has outgrown what anyone would read."""


class Formula:
    shape: Shape = ()
    args: tuple["Formula", ...] = ()
    size = 1

    def parts(self) -> Iterator["Formula"]:
        yield self
        for arg in self.args:
            yield from arg.parts()


@dataclass(frozen=True)
class Number(Formula):
    """Whole numbers and their ratios are exact. All others are floats, and print as decimals."""

    value: Fraction | float


@dataclass(frozen=True)
class Ones(Formula):
    """An array of ones, which stands in for broadcasting where nothing else gives a formula its shape."""

    shape: Shape


@dataclass(frozen=True, eq=False)
class Value(Formula):
    """Numbers that were computed, or a short list that was typed. Equal arrays are the same formula."""

    data: Any
    shape: Shape = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "shape", np.shape(self.data))

    def __eq__(self, other: object) -> bool:
        is_alike = type(self) is type(other) is Value and self.shape == other.shape != ()
        return self is other or (is_alike and isinstance(other, Value) and np.array_equal(self.data, other.data))

    def __hash__(self) -> int:
        return hash(self.shape) if self.shape else id(self)


class InFull(Value):
    """Numbers that someone is to work with, so that none may be left out or cut short."""


@dataclass(frozen=True)
class Blank(Formula):
    """The room for an answer on a worksheet."""

    kind: Literal["formula", "number", "numbers"]


@dataclass(frozen=True, eq=False)
class Symbol(Formula):
    name: str
    node: Node
    shape: Shape = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "shape", self.node.shape)


class Count(Symbol):
    """The number of terms in a mean."""


@dataclass(frozen=True)
class Slope(Formula):
    """∂of/∂by."""

    of: Symbol
    by: Symbol
    shape: Shape = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "shape", self.by.shape)


@dataclass(frozen=True)
class Call(Formula):
    op: Op
    args: tuple[Formula, ...]
    shape: Shape
    options: Options = field(default_factory=dict)
    size: int = field(init=False)
    digest: int = field(init=False, repr=False)
    factorised: list[Any] = field(default_factory=list, init=False, repr=False, compare=False)  # `algebra`'s memo

    def __post_init__(self) -> None:
        object.__setattr__(self, "size", 1 + sum(arg.size for arg in self.args))
        if self.size > MAX_SIZE:
            raise TooLong
        object.__setattr__(self, "digest", hash((self.op, self.args)))

    def __hash__(self) -> int:
        return self.digest


ZERO, ONE, PI = Number(Fraction(0)), Number(Fraction(1)), Number(math.pi)


def call(op: Op, *args: Formula, **options: Any) -> Call:
    return Call(op, args, ops.declared_shape(op, [arg.shape for arg in args], options) or (), options)


def number(value: Fraction | float) -> Number:
    if isinstance(value, Fraction):
        if max(abs(value.numerator), value.denominator) <= MAX_WHOLE:
            return Number(value)
        if abs(value) > 1e308:
            raise TooLong
    value = float(value)
    return Number(Fraction(value) if value.is_integer() and abs(value) <= MAX_WHOLE else value)


def as_typed(value: float) -> Formula:
    """Return a number as it was most likely typed, such as 2π or 1/√2."""
    found = None if value in NAMED_NUMBERS else recognise(abs(value))
    if found is None:
        return number(value)
    top, bottom = found.ratio.numerator, found.ratio.denominator
    if found.kind == "log":
        log = call(ops.log, _times(found.k, _pi(found.pi)))
        size = _over(_times(top, log if found.power > 0 else None), _times(bottom, log if found.power < 0 else None))
    else:
        size = _over(_times(top, _pi(found.pi)), _times(bottom, _pi(-found.pi)))
    if found.kind == "root":
        above, below = _root(_times(top, _pi(found.pi))), _root(_times(bottom, _pi(-found.pi)))
        size = call(ops.sqrt, size) if above.args and below.args else _over(above, below)
    return call(ops.neg, size) if value < 0 else size


def _pi(power: int) -> Formula | None:
    return None if power <= 0 else PI if power == 1 else call(ops.power, PI, number(power))


def _times(k: int, factor: Formula | None) -> Formula:
    return number(k) if factor is None else factor if k == 1 else call(ops.mul, number(k), factor)


def _over(top: Formula, bottom: Formula) -> Formula:
    return top if bottom == ONE else call(ops.div, top, bottom)


def _root(x: Formula) -> Formula:
    is_square = isinstance(x, Number) and math.sqrt(x.value).is_integer()
    return number(math.sqrt(x.value)) if isinstance(x, Number) and is_square else call(ops.sqrt, x)


def formula_of(root: Node, names: Mapping[Node, Formula], swap: Callable[[Node], Node] = lambda node: node) -> Formula:
    """Return the formula of `root`, down to the nodes that have `names`.

    `swap` may put an equal node in another's place.
    """

    def of(node: Node, depth: int) -> Formula:
        if depth and node in names:
            return names[node]
        if depth > MAX_SIZE // 8:
            raise TooLong
        node = swap(node)
        if node.op is None:
            return names.get(node) or (Value(node.value) if node.shape else as_typed(float(node.value)))
        return _with_count(Call(node.op, tuple(of(x, depth + 1) for x in node.inputs), node.shape, node.options))

    return of(root, 0)


def _with_count(f: Call) -> Call:
    """Return the product with its factor as a count: before a sum of five terms, 0.2 is 1/5."""
    match f:
        case Call(ops.mul, (Number(float(factor)), x)) if 0 < abs(factor) < 0.5:
            sums = (part for part in x.parts() if is_call(part, ops.sum_op, ops.matmul))
            for n in (k * n for part in sums for n in part.args[0].shape for k in (1, 2)):
                if n and abs(factor) == 1 / n and (not x.shape or is_call(x, ops.sum_op) or x.shape == (1, 1)):
                    return replace(f, args=(Number(Fraction(1 if factor > 0 else -1, n)), x))
    return f


def rewrite_parts(formula: Formula, rule: Callable[[Formula], Formula]) -> Formula:
    """Return the formula with `rule` applied to each part, innermost first."""
    if isinstance(formula, Call):
        formula = replace(formula, args=tuple(rewrite_parts(arg, rule) for arg in formula.args))
    return rule(formula)


def evaluate_formula(formula: Formula) -> Node:
    """Return the formula on the graph's own nodes, so that the stable forms keep its digits too."""
    match formula:
        case Symbol(_, node):
            return node
        case Call(op, args, _, options):
            inputs = tuple(map(evaluate_formula, args))
            if op in (ops.add, ops.sub, ops.neg):  # in a formula, a truth is 0 or 1
                inputs = tuple(x.astype(float) if x.dtype == bool else x for x in inputs)
            return op.record(inputs, options)
        case Number(value):
            return constant(float(value))
        case Value(data):
            return constant(data)
    assert isinstance(formula, Ones)
    return constant(np.ones(formula.shape))


def is_call(formula: Formula, *ops: Op) -> bool:
    return isinstance(formula, Call) and formula.op in ops


def is_fixed(formula: Formula) -> bool:
    """Return whether it is made of numbers alone, as √2 is."""
    return not formula.shape and isinstance(formula, Number | Call) and all(map(is_fixed, formula.args))


def is_closed(formula: Formula) -> bool:
    """Return whether it stands by itself, with no other derivative in it."""
    return not any(isinstance(part, Slope) for part in formula.parts())


def is_function(op: Op | None) -> bool:
    """Return whether the op is written by name, as σ and softmax are."""
    is_named = isinstance(op, Elementwise | Composite) or op in (ops.softmax_op, ops.logsumexp_op)
    is_silent = op in (ops.identity, ops.alias, ops.detach)
    return is_named and not is_arithmetic(op) and not is_silent


def is_arithmetic(op: Op | None) -> bool:
    return op in (ops.add, ops.sub, ops.neg, ops.mul, ops.chain_mul, ops.div, ops.power, ops.square)
