"""The forward pass. Arithmetic on nodes computes a value, and records how: `z = w * x` is "mul, of w and x".

There are three parts, which need each other: nodes, the ops that make them, and the ops of a logistic loss.
"""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, Self, TypeVar, overload

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import ArrayLike, NDArray

from .facts import Facts, Rule
from .hooks import AbstractValue, hooks, quiet_errors
from .sweep import backward

Array = NDArray[Any]
Shape = tuple[int, ...]
Function = Callable[..., Any]
Options = dict[str, Any]  # an op's keyword arguments, such as an axis
AnyNode = TypeVar("AnyNode", bound="Node")

READ_ONLY = (
    "A node's .value and .grad can only be read. To take a step, make a new variable: "
    "w = Node(w.value - step * w.grad). backward overwrites gradients, so they never need zeroing."
)

FLOAT64 = np.dtype(float)
next_serial = itertools.count().__next__


# 1. Nodes


class Node:
    """A value that remembers how it was made. `Node(value)` makes a variable, to differentiate with respect to."""

    __slots__ = (
        "_grad",
        "equivalent",
        "inputs",
        "name",
        "notes",
        "op",
        "options",
        "raw_value",
        "requires_grad",
        "serial",
    )

    raw_value: Any  # as it is stored: a Python number, NumPy's number or array, or an AbstractValue
    op: Op | None  # None for a variable or a constant
    inputs: tuple[Self, ...]
    options: Options
    requires_grad: bool  # whether it depends on a variable
    serial: int  # nodes are numbered as they are made, so inputs sort before their results
    name: str | None
    equivalent: Self | None  # see Op.rewrite
    notes: Any  # what the layers remember about it. The core never looks
    _grad: Any

    # NumPy then leaves `array * node` to our __rmul__.
    __array_ufunc__: Any = None

    def __new__(cls, value: ArrayLike, name: str | None = None) -> Self:
        # Not __init__, so that every node comes from the one constructor below.
        node = cls.from_op(None, (), {}, as_floats(value), requires_grad=True)
        return node if name is None else node.named(name)

    @classmethod
    def from_op(
        cls, op: Op | None, inputs: tuple[Self, ...], options: Options, value: Any, requires_grad: bool
    ) -> Self:
        """Return a new node that holds `value`, as the result of `op` on `inputs`. It computes nothing."""
        node: Any = object.__new__(hooks.node_type or cls)
        node.op = op
        node.inputs = inputs
        node.options = options
        node.raw_value = value
        node.requires_grad = requires_grad
        node.serial = next_serial()
        node.name = None
        node.equivalent = None
        node.notes = None
        node._grad = None
        return node  # type: ignore[no-any-return]

    def _read_value(self) -> Any:
        return np.asarray(self.raw_value)[()]  # [()] turns an array with no axes into a number

    def _refuse_change(self, new: object) -> None:
        raise AttributeError(READ_ONLY)

    value = property(_read_value, _refuse_change, doc="The number, or a read-only array.")
    grad = property(
        operator.attrgetter("_grad"),
        _refuse_change,
        doc="The gradient from the last `backward` that reached this node, or None.",
    )

    @property
    def shape(self) -> Shape:
        """The length of each axis."""
        return getattr(self.raw_value, "shape", ())

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of entries."""
        return math.prod(self.shape)

    @property
    def dtype(self) -> np.dtype:
        """The type of the entries."""
        return getattr(self.raw_value, "dtype", FLOAT64)

    def named(self, name: str) -> Self:
        """Name this node for pictures, derivations and messages, and return it."""
        if not isinstance(name, str) or not name:
            raise TypeError(f"A name is a piece of text, not {name!r}.")
        self.name = name
        return self

    def backward(self, upstream: ArrayLike | None = None) -> None:
        """Set `.grad` on every node between a variable and this one, whose own gradient is `upstream`, or 1."""
        backward(self, upstream)

    def sum(self, axis: int | Shape | None = None, *, keepdims: bool = False) -> Self:
        """Add up the entries along `axis`, or all of them."""
        axes = range(self.ndim) if axis is None else normalize_axis_tuple(axis, self.ndim)
        return sum_op(self, axis=tuple(sorted(axes)), keepdims=keepdims)

    def reshape(self, shape: Shape, /) -> Self:
        """Return the same entries in another shape."""
        return reshape_op(self, shape=shape)

    def __add__(self, other: Operand) -> Self:
        return add(self, other)

    def __radd__(self, other: ArrayLike) -> Self:
        return add(other, self)

    def __sub__(self, other: Operand) -> Self:
        return sub(self, other)

    def __rsub__(self, other: ArrayLike) -> Self:
        return sub(other, self)

    def __mul__(self, other: Operand) -> Self:
        return mul(self, other)

    def __rmul__(self, other: ArrayLike) -> Self:
        return mul(other, self)

    def __truediv__(self, other: Operand) -> Self:
        return div(self, other)

    def __rtruediv__(self, other: ArrayLike) -> Self:
        return div(other, self)

    def __pow__(self, other: Operand) -> Self:
        return power(self, other)

    def __rpow__(self, other: ArrayLike) -> Self:
        return power(other, self)

    def __neg__(self) -> Self:
        return neg(self)

    def __repr__(self) -> str:
        kind = "Node" if self.requires_grad else "constant"
        name = f", name={self.name!r}" if self.name else ""
        return f"{kind}({self.raw_value}{name})"


Operand = Node | ArrayLike


def constant(value: ArrayLike, name: str | None = None) -> Node:
    """Return data: a node that gets no gradient."""
    node = Node.from_op(None, (), {}, readonly_copy(read_numbers(value)), requires_grad=False)
    return node if name is None else node.named(name)


def is_constant(node: Node) -> bool:
    """Return whether the value is known, and depends on no variable."""
    return not node.requires_grad and not isinstance(node.raw_value, AbstractValue)


def read_numbers(value: ArrayLike) -> Any:
    """Return `value` as an array. A Python number stays one, so that it takes the dtype of whatever it meets."""
    if hooks.read_numbers:
        return hooks.read_numbers(value)
    return float(value) if isinstance(value, int | float) else np.asarray(value)


def as_floats(value: ArrayLike) -> Any:
    """Return `value` as a variable holds it: in NumPy's floats, and read-only."""
    if type(value) is float:
        return np.float64(value)
    array = np.asarray(read_numbers(value))
    return readonly_copy(array if array.dtype.kind == "f" else array.astype(float))


def readonly_copy(value: Any) -> Any:
    """Return `value` in a form that nobody can change, since the backward pass will read it again."""
    if not isinstance(value, np.ndarray):
        return value
    if can_change(value):
        value = value.copy(order="K")
        value.flags.writeable = False
    return value if value.ndim else value[()]


def can_change(array: Any) -> bool:
    """Return whether the array's memory can be written, directly or through an array that it is a view of."""
    while isinstance(array, np.ndarray) and not array.flags.writeable:
        array = array.base
    return array is not None


# 2. Ops

OPS: dict[str, Op] = {}  # every op that has been declared, by name


class Op:
    """A function on whole arrays, with a rule for each input, or None where it has no slope.

    A rule is one step of the chain rule: `rule(g, out, *inputs, **options)` turns g, the gradient at the result `out`,
    into the gradient at that input. A rule that is written in ops also runs on nodes, and so can be differentiated in
    turn. The `facts` are the fields of `Facts`.
    """

    def __init__(
        self, name: str, forward: Function, *rules: Rule | None, symbol: str | None = None, **facts: Any
    ) -> None:
        self.name = name
        self.forward = forward
        self.rules: Sequence[Rule | None] = rules
        self.symbol = symbol or name
        self.facts = Facts(**facts)
        # A hook. Given a new node, it may return an *equivalent*: an equal expression that is safer to compute, as
        # -softplus(-z) is for log(sigmoid(z)). That supplies the node's value, and takes its gradient.
        self.rewrite: Callable[[Any], Any] | None = None
        OPS[name] = self

    # For type checkers: a node among the arguments makes the result a node.
    @overload
    def __call__(self, first: AnyNode, /, *others: Any, **options: Any) -> AnyNode: ...
    @overload
    def __call__(self, first: Any, second: AnyNode, /, *others: Any, **options: Any) -> AnyNode: ...
    @overload
    def __call__(self, *args: Array | float, **options: Any) -> Array: ...
    @overload
    def __call__(self, *args: Any, **options: Any) -> Any: ...

    def __call__(self, *args: Any, **options: Any) -> Any:
        """On plain numbers, compute. On nodes, also record what was done."""
        coerce = hooks.coerce_operands or coerce_operands
        operands = coerce(self, args)
        if isinstance(operands[0], Node):
            return self.record(operands, options)
        return self.evaluate(operands, options)

    @quiet_errors()
    def evaluate(self, values: Sequence[Any], options: Options) -> Any:
        """Return the result for plain numbers."""
        return self.forward(*values, **options)

    def record(self, inputs: tuple[AnyNode, ...], options: Options, rewrite: bool = True) -> AnyNode:
        """Return the node for this op on these inputs.

        On a first reading, skip `rewrite` and `equivalent`: the core alone never sets them.
        """
        requires_grad = False
        for source, rule in zip(inputs, self.rules, strict=False):
            if source.requires_grad and rule:
                requires_grad = True
        node = inputs[0].from_op(self, inputs, options, None, requires_grad)  # the input only supplies the class
        if rewrite and self.rewrite:
            node.equivalent = self.rewrite(node)
        if node.equivalent is None:
            node.raw_value = self._compute_value(inputs, options)
        else:
            node.raw_value = node.equivalent.raw_value
            node.serial = next_serial()  # it must sort after its equivalent
        return node

    def _compute_value(self, inputs: Sequence[Node], options: Options) -> Any:
        values = [source.raw_value for source in inputs]
        try:
            for value in values:
                if isinstance(value, AbstractValue):
                    return value.result_of(self, values, options)
            out = self.evaluate(values, options)
        except ValueError as error:
            given = " and ".join(f"{source.name or 'an input'} of shape {source.shape}" for source in inputs)
            error.args = (f"{self.name} cannot take {given}: {error}",)
            raise
        return _freeze(out, values)

    def vjp(self, i: int, g: Any, out: Any, inputs: Sequence[Any], options: Options) -> Any:
        """Return the gradient at input i, given g at the result. That is a vector-Jacobian product, or vjp."""
        rule = self.rules[i]
        assert rule is not None
        gradient = rule(g, out, *inputs, **options)
        shape = getattr(gradient, "shape", ())
        if gradient is None or shape != inputs[i].shape:
            raise ValueError(f"Rule {i + 1} of {self.name} must give shape {inputs[i].shape}, and gave {shape}.")
        return gradient

    def __repr__(self) -> str:
        return f"<op {self.name}>"

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        if hooks.restore_op:
            hooks.restore_op(self, attributes)
        else:
            vars(self).update(attributes)


def coerce_operands(op: Op, args: tuple[Any, ...]) -> tuple[Any, ...]:
    """Return the arguments as all nodes or all plain numbers. Beside a node, a plain number becomes a constant."""
    if not any(isinstance(x, Node) for x in args):
        return args
    return tuple(x if isinstance(x, Node) else constant(x) for x in args)


def _freeze(out: Any, values: Sequence[Any]) -> Any:
    """Return an op's result as a node stores it. Python numbers alone give a Python number."""
    if isinstance(out, tuple):
        raise TypeError("An Op has one result. For several, declare a MultiOp.")
    array = np.asarray(out)
    if array.ndim:
        array.setflags(write=False)
        return array
    if array.dtype == float and all(type(x) in (int, float) for x in values):
        return float(array)
    return array[()]


class Elementwise(Op):
    """An op that treats each entry alone. Each rule is just a local derivative: `partial(out, *inputs)`."""

    def vjp(self, i: int, g: Any, out: Any, inputs: Sequence[Any], options: Options) -> Any:
        """Return g times the local derivative, in the shape of input i."""
        g = self.times_partial(i, g, out, inputs)
        shape = inputs[i].shape
        return g if g.shape == shape else unbroadcast(g, shape)

    def times_partial(self, i: int, g: Any, out: Any, inputs: Sequence[Any]) -> Any:
        """Return g times the local derivative by input i."""
        times = chain_mul if isinstance(out, Node) else operator.mul  # chain_mul is `mul`: see the end of this file
        if i in self.facts.fractions:  # divide g first, since the fraction alone may not fit in a float
            numerator, denominator = self.facts.fractions[i](out, *inputs)
            return times(g / denominator, numerator)
        rule = self.rules[i]
        assert rule is not None
        partial = rule(out, *inputs)
        is_one = type(partial) is int and partial == 1  # as for `add`, which needs no multiplication
        return g if is_one else times(g, partial)


def unbroadcast(g: Any, shape: Shape) -> Any:
    """Sum g down to `shape`. An entry that broadcasting used many times gets the sum of all their gradients."""
    added_axes = tuple(range(g.ndim - len(shape)))
    if added_axes:
        g = g.sum(added_axes)
    stretched_axes = tuple(k for k, length in enumerate(shape) if length == 1 and g.shape[k] != 1)
    if stretched_axes:
        g = g.sum(stretched_axes, keepdims=True)
    return g


# 3. The ops of a logistic loss. After its name and its `forward`, each has a rule for each input.

add = Elementwise("add", np.add, lambda out, a, b: 1, lambda out, a, b: 1, symbol="+", sympy="a + b")
sub = Elementwise("sub", np.subtract, lambda out, a, b: 1, lambda out, a, b: -1, symbol="−", sympy="a - b")
neg = Elementwise("neg", np.negative, lambda out, x: -1, symbol="−", sympy="-a")
mul = Elementwise("mul", np.multiply, lambda out, a, b: b, lambda out, a, b: a, symbol="·", sympy="a*b")
div = Elementwise(
    "div",
    np.divide,
    lambda out, a, b: 1 / b,
    lambda out, a, b: -out / b,
    fractions={1: lambda out, a, b: (-out, b)},  # the same partial, in the form that backprop uses
    symbol="/",
    sympy="a/b",
)
exp = Elementwise("exp", np.exp, lambda out, x: out, sympy="exp(a)")
log = Elementwise("log", np.log, lambda out, x: 1 / x, domain=(0.0, np.inf), sympy="log(a)")
power = Elementwise(
    "power",
    np.power,
    lambda out, a, b: b * a ** (b - 1),
    lambda out, a, b: out * log(a),
    tails={0: lambda out, a, b: (b * out, -log(a))},
    symbol="^",
    sympy="a**b",
)


def _sigmoid(x: Array) -> Any:
    """Return 1/(1 + exp(−x)). Left of zero it is taken as exp(x)/(1 + exp(x)), so that exp cannot overflow."""
    tail = np.exp(-np.abs(x))
    numerator = np.maximum(tail, x > 0)  # 1 right of zero, and the tail left of it
    return numerator / (1 + tail)


# Textbooks print σ′ as σ(1 − σ), but 1 − σ(x) rounds to zero in the tail, where σ(−x) keeps its digits.
sigmoid: Elementwise = Elementwise(
    "sigmoid",
    _sigmoid,
    lambda out, x: out * sigmoid(-x),
    tails={0: lambda out, x: (1, -abs(x))},
    symbol="σ",
    shown=[lambda out, x: out * (1 - out)],
    sympy="1/(1 + exp(-a))",
)


def _sum_rule(g: Any, out: Any, x: Any, axis: Shape, keepdims: bool) -> Any:
    """Give every term of a sum the gradient of the total."""
    shape_with_axes_kept = tuple(1 if k in axis else length for k, length in enumerate(x.shape))
    if g.shape not in ((), shape_with_axes_kept):
        g = g.reshape(shape_with_axes_kept)
    return broadcast_op(g, shape=x.shape)


# Summing and broadcasting are each other's rule.
sum_op = Op("sum", np.add.reduce, _sum_rule, linear=True, reduces=True)
broadcast_op = Op(
    "broadcast_to",
    np.broadcast_to,
    lambda g, out, x, shape: unbroadcast(g, x.shape),
    linear=True,
    view=True,
)
reshape_op = Op(
    "reshape",
    lambda x, shape: np.asarray(x).reshape(shape),
    lambda g, out, x, shape: g.reshape(x.shape),
    linear=True,
    view=True,
)

# The product in the chain rule. It is `mul` under another name, so that no rewrite of the user's products applies.
chain_mul = Elementwise("chain_mul", operator.mul, *mul.rules, symbol="·", internal=True)
# The same value in a new node, which has a gradient of its own.
alias = Elementwise("alias", lambda x: x, lambda out, x: 1, sympy="a", internal=True)
