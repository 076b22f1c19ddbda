"""A node of the graph: a value, and the op and inputs that made it."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from .values import BOOL, FLOAT64, Shape, Unknown, frozen, numeric, private, shape_of

if TYPE_CHECKING:
    from .op import Op

# Traits pass from a node to everything computed from it.
ACTIVE = 1  # depends on a variable, so it has a gradient
TRACED = 2  # depends on an argument of a compiled function, so its value is unknown
TYPED = 4  # has a dtype of its own; a plain Python number takes that of whatever it meets, as in NumPy
DELICATE = 8  # comes from exp, log or their kin, so a stable form may apply
UNSURE = 16  # takes the log of traced data, which may turn out to be negative

UNKNOWN_VALUE = (
    "This value is unknown while compile traces the function, so only minigraph's ops can use it. Write "
    "where(condition, a, b) in place of `if`, and value_and_grad in place of backward. Prepare data before the call, "
    "and bind whole numbers such as sizes and axes with functools.partial."
)
NO_PARAMS: dict[str, Any] = {}
METHODS: dict[str, Any] = {}  # the ops by name, filled in at the end of this file
_serials = itertools.count()


def _arithmetic(name: str, reflected: bool = False) -> Any:
    """An operator method. Two ordinary numbers skip NumPy, which would take ten times as long."""

    def method(self: Node, other: Any) -> Any:
        op = METHODS[name]
        if type(other) is float or type(other) is int:
            other = make(None, (), NO_PARAMS, float(other), 0)
        inputs = a, b = (other, self) if reflected else (self, other)
        if type(other) is Node and type(x := a.data) is float and type(y := b.data) is float and x and y:
            traits = a.traits | b.traits
            if traits < DELICATE:
                return make(op, inputs, NO_PARAMS, op.on_floats(x, y), traits)
        return op(a, b)

    return method


def _calling(name: str, reflected: bool = False) -> Any:
    """A method that calls the op of that name."""

    def method(self: Node, *args: Any, **options: Any) -> Any:
        return METHODS[name](*args, self) if reflected else METHODS[name](self, *args, **options)

    return method


def _in_place(method: Callable[[Node, Any], Node]) -> Any:
    def update(self: Node, other: Any) -> Node:
        if self.is_variable:
            raise TypeError(
                "Updating a variable in place would grow its graph for ever. Make a new variable for each step: "
                "w = Node(w.value - step * w.grad). To keep a running total, start from 0 rather than Node(0)."
            )
        return method(self, other)

    return update


class Node:
    """A variable: a number or an array to differentiate with respect to. Arithmetic on nodes builds the graph."""

    __slots__ = ("_grad", "data", "forms", "inputs", "name", "op", "params", "serial", "skipped", "traits", "twin")

    data: Any  # the value as `values.frozen` keeps it, or an Unknown
    op: Op | None
    inputs: tuple[Node, ...]
    params: dict[str, Any]
    traits: int
    serial: int  # order of creation, so inputs always sort before their results
    name: str | None
    twin: Node | None  # an equal expression that supplies the value and carries the gradient
    skipped: tuple[Node, ...]  # the nodes that the twin goes around
    forms: dict[Any, Node | None] | None  # the node's log and complement, as `stable` found them
    _grad: Any

    def __new__(cls, value: Any, name: str | None = None) -> Node:
        if holds_node(value):
            raise TypeError("Node() takes numbers, not nodes. For a new variable write Node(node.value).")
        data = private(value)
        if getattr(data, "dtype", None) == BOOL:
            data = frozen(data.astype(FLOAT64))
        node = make(None, (), NO_PARAMS, data, ACTIVE | TYPED)
        return node if name is None else node.named(name)

    @property
    def value(self) -> Any:
        """The NumPy number or read-only array."""
        if self.traits & TRACED:
            raise TypeError(UNKNOWN_VALUE)
        return np.float64(self.data) if type(self.data) is float else self.data

    @property
    def grad(self) -> Any:
        """The gradient from the last `backward` that reached this node, or None."""
        return np.float64(self._grad) if type(self._grad) is float else self._grad

    @grad.setter
    def grad(self, value: Any) -> None:
        raise AttributeError("Only backward sets .grad. It overwrites, so gradients never need zeroing.")

    @property
    def shape(self) -> Shape:
        return shape_of(self.data)

    @property
    def dtype(self) -> np.dtype[Any]:
        return getattr(self.data, "dtype", FLOAT64)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def T(self) -> Node:
        return self.transpose()

    @property
    def is_variable(self) -> bool:
        return self.op is None and bool(self.traits & ACTIVE)

    @property
    def is_constant(self) -> bool:
        """Whether the value is known and depends on no variable."""
        return not self.traits & (ACTIVE | TRACED)

    def named(self, name: str) -> Node:
        """Name this node for pictures, derivations and messages, and return it."""
        if not isinstance(name, str) or not name:
            raise TypeError(f"A name is a piece of text, not {name!r}.")
        self.name = name
        return self

    def backward(self) -> None:
        """Set `.grad` on every node between a variable and this one, replacing any earlier gradient."""
        backprop.backward(self)

    def item(self) -> Any:
        return self.value.item()

    def detach(self) -> Node:
        """The same value as a constant."""
        if self.traits & TRACED:
            return elementwise.detach.build((self,))
        return make(None, (), NO_PARAMS, self.data, self.traits & TYPED)

    def reshape(self, *shape: Any) -> Any:
        return arrays.reshape(self, shape[0] if len(shape) == 1 else shape)

    def transpose(self, *axes: Any) -> Node:
        result: Node = arrays.transpose(self, axes[0] if len(axes) == 1 else axes or None)
        return result

    def ravel(self) -> Any:
        return self.reshape(-1)

    def astype(self, dtype: Any) -> Any:
        return elementwise.cast(self, dtype)

    def copy(self) -> Any:
        return +self

    def any(self, axis: Any = None, keepdims: bool = False) -> Any:
        return arrays.sum(self != 0, axis, keepdims) > 0

    def all(self, axis: Any = None, keepdims: bool = False) -> Any:
        return arrays.sum(self == 0, axis, keepdims) == 0

    def argmax(self, *args: Any, **options: Any) -> Any:
        return self.value.argmax(*args, **options)

    def argmin(self, *args: Any, **options: Any) -> Any:
        return self.value.argmin(*args, **options)

    flatten = ravel
    sum, mean, var, std, prod = map(_calling, ("sum", "mean", "var", "std", "prod"))
    max, min, cumsum, clip, dot = map(_calling, ("max", "min", "cumsum", "clip", "dot"))
    squeeze, swapaxes = map(_calling, ("squeeze", "swapaxes"))

    __add__, __radd__ = _arithmetic("add"), _arithmetic("add", True)
    __sub__, __rsub__ = _arithmetic("sub"), _arithmetic("sub", True)
    __mul__, __rmul__ = _arithmetic("mul"), _arithmetic("mul", True)
    __truediv__, __rtruediv__ = _arithmetic("div"), _arithmetic("div", True)
    __pow__, __rpow__ = _calling("power"), _calling("power", True)
    __matmul__, __rmatmul__ = _calling("matmul"), _calling("matmul", True)
    __iadd__, __isub__, __imul__, __itruediv__ = map(_in_place, (__add__, __sub__, __mul__, __truediv__))
    __neg__, __pos__, __abs__, __getitem__ = map(_calling, ("neg", "identity", "abs", "index"))
    __lt__, __le__, __gt__, __ge__ = map(_calling, ("less", "less_equal", "greater", "greater_equal"))
    __eq__, __ne__, __invert__ = map(_calling, ("equal", "not_equal", "logical_not"))
    __and__ = __rand__ = _calling("logical_and")
    __or__ = __ror__ = _calling("logical_or")
    __hash__ = object.__hash__
    __pandas_priority__ = 5000  # so that `series * node` comes here too

    def __bool__(self) -> bool:
        return bool(self.value)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError(UNKNOWN_VALUE if self.traits == TRACED else "This node is one number, and has no length.")
        return self.shape[0]

    def __iter__(self) -> Iterator[Node]:
        return (self[i] for i in range(len(self)))

    def __setitem__(self, key: Any, value: Any) -> NoReturn:
        raise TypeError("A node cannot be changed. Build a new one with where, stack or concatenate.")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(interop.plain_value(self), dtype, copy=copy)

    def __float__(self) -> float:
        return float(interop.plain_value(self))

    def __index__(self) -> NoReturn:
        raise TypeError(UNKNOWN_VALUE if self.traits & TRACED else "A node is no whole number. Use int(node.item()).")

    def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **options: Any) -> Any:
        return interop.call_ufunc(ufunc, method, args, options)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        return interop.call_function(function, args, options)

    def __deepcopy__(self, memo: Any = None) -> Node:
        return self  # it cannot change, and a separate copy would cut the gradient

    __copy__ = __deepcopy__

    def __reduce__(self) -> tuple[Any, ...]:
        # Rebuilding gives serials that are in order in the process that loads the pickle.
        labels = (None, {"name": self.name, "_grad": self._grad})
        if self.op is None:
            return _restore_leaf, (self.data, self.traits), labels
        return self.op.build, (self.inputs, self.params), labels

    def __format__(self, spec: str) -> str:
        return format(self.value, spec) if spec else repr(self)

    def __repr__(self) -> str:
        shown = self.data if self.traits & TRACED else np.array2string(np.asarray(self.data), separator=", ")
        name = f", name={self.name!r}" if self.name else ""
        return f"{'Node' if self.traits & ACTIVE else 'constant'}({shown}{name})"


def make(op: Op | None, inputs: tuple[Node, ...], params: dict[str, Any], data: Any, traits: int) -> Node:
    node = object.__new__(Node)
    node.op, node.inputs, node.params = op, inputs, params
    node.data, node.traits, node.serial = data, traits, next(_serials)
    node.name = node.twin = node.forms = node._grad = None
    node.skipped = ()
    return node


def _restore_leaf(data: Any, traits: int) -> Node:
    return make(None, (), NO_PARAMS, frozen(data), traits)


def constant(value: Any, name: str | None = None) -> Node:
    """Data: a node that gets no gradient."""
    if holds_node(value):
        node = as_node(value).detach()
    else:
        node = make(None, (), NO_PARAMS, private(value), 0 if type(value) in (int, float) else TYPED)
    return node if name is None else node.named(name)


def placeholder(shape: Shape, dtype: Any, typed: bool = True) -> Node:
    """An argument of a function that is being traced."""
    return make(None, (), NO_PARAMS, Unknown(shape, np.dtype(dtype)), TRACED | (TYPED if typed else 0))


def holds_node(x: Any) -> bool:
    return isinstance(x, Node) or (isinstance(x, list | tuple) and any(map(holds_node, x)))


def as_node(x: Any) -> Node:
    if isinstance(x, Node):
        return x
    return composites.stack(x) if holds_node(x) else constant(x)


def as_operand(x: Any) -> Any:
    """A node if `x` holds any, and plain numbers otherwise. Both have a shape and go into ops."""
    return as_node(x) if holds_node(x) else numeric(x)


def raw(node: Node) -> Any:
    """The value as NumPy should see it: only an untyped number stays a Python float."""
    return np.float64(node.data) if type(node.data) is float and node.traits & TYPED else node.data


def as_computed(node: Node) -> tuple[Node, ...]:
    """What supplies the node's value and takes its gradient."""
    return node.inputs if node.twin is None else (node.twin,)


as_written = operator.attrgetter("inputs")


def walk(roots: Iterable[Node], follow: Callable[[Node], Iterable[Node]] = as_written) -> list[Node]:
    """Every node that the roots depend on, inputs first. It is a loop, so depth is no obstacle."""
    found = list(dict.fromkeys(roots))
    seen = set(found)
    for node in found:
        for source in follow(node):
            if source not in seen:
                seen.add(source)
                found.append(source)
    return sorted(found, key=operator.attrgetter("serial"))


# These modules build nodes, and the methods above call them: hence the late import.
from . import arrays, backprop, composites, elementwise, interop  # noqa: E402

METHODS.update({**vars(arrays), **vars(composites), **vars(elementwise)})
