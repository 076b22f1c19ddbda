"""A node of the graph: a value, and the op and inputs that made it."""

import itertools
import math
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

# Seam: what each of a node's methods, and each of NumPy's functions, means. So a node need not know of any op.
SPELLINGS: dict[Any, Callable[..., Any]] = {}
# Seam: how "numbers" are read from what a user gives, and how an op's arguments become its "operands".
INTAKE: dict[str, Callable[..., Any]] = {"numbers": lambda x: float(x) if type(x) in (int, float) else np.asarray(x)}
next_serial = itertools.count().__next__


class _Spelled:
    """Becomes the method that SPELLINGS holds under the name that it is assigned to."""

    def __set_name__(self, owner: type, name: str) -> None:
        setattr(owner, name, lambda *args, **options: SPELLINGS[name](*args, **options))


def _refuse_change(*args: Any) -> NoReturn:
    raise AttributeError(
        "A node's .value and .grad can only be read. To take a step, make a new variable: "
        "w = Node(w.value - step * w.grad). backward overwrites gradients, so they never need zeroing."
    )


class Node:
    """A variable: a number or an array to differentiate with respect to. Arithmetic on nodes builds the graph."""

    __slots__ = "_grad _value call equivalent inputs name notes op options requires_grad serial".split()  # noqa: SIM905

    _value: Any
    _grad: Any
    op: Any  # None for a variable or a constant
    inputs: tuple["Node", ...]
    options: dict[str, Any]  # such as an axis
    requires_grad: bool  # whether it depends on a variable
    serial: int  # nodes are numbered as they are made, so inputs sort before their results
    name: str | None
    equivalent: "Node | None"  # an equal expression, which supplies the value and takes the gradient
    notes: Any  # what the layers outside remember about it
    call: Any  # which call of a recorded function made it

    def __new__(cls, value: Any, name: str | None = None) -> "Node":
        value = np.float64(value) if type(value) is float else private(np.asarray(INTAKE["numbers"](value)), True)
        node = make(None, (), {}, value, True)
        return node if name is None else node.named(name)

    value = property(lambda self: np.asarray(self._value)[()], _refuse_change, doc="A number or a read-only array.")
    grad = property(lambda self: self._grad, _refuse_change, doc="From the last `backward` that came here, or None.")
    data = property(_refuse_change, _refuse_change)  # torch and micrograd take a step by changing this
    shape = property(lambda self: getattr(self._value, "shape", ()))
    dtype = property(lambda self: getattr(self._value, "dtype", np.dtype(float)))
    ndim, size = property(lambda self: len(self.shape)), property(lambda self: math.prod(self.shape))
    T, mT = property(lambda self: self.transpose()), property(np.matrix_transpose)
    real, imag = property(np.real), property(np.imag)

    def named(self, name: str) -> "Node":
        """Name this node for pictures, derivations and messages, and return it."""
        if not isinstance(name, str) or not name:
            raise TypeError(f"A name is a piece of text, not {name!r}.")
        self.name = name
        return self

    def backward(self, upstream: Any = None) -> None:
        """Set `.grad` on every node between a variable and this one, whose own gradient is `upstream`, or 1."""
        SPELLINGS["backward"](self, upstream)

    def __repr__(self) -> str:
        name = f", name={self.name!r}" if self.name else ""
        return f"{'Node' if self.requires_grad else 'constant'}({self._value}{name})"

    _spelled: Any = _Spelled()
    __add__ = __sub__ = __mul__ = __truediv__ = __pow__ = __matmul__ = __floordiv__ = __mod__ = __neg__ = _spelled
    __radd__ = __rsub__ = __rmul__ = __rtruediv__ = __rpow__ = __rmatmul__ = __rfloordiv__ = __rmod__ = _spelled
    __iadd__ = __isub__ = __imul__ = __itruediv__ = __ipow__ = __imatmul__ = __ifloordiv__ = __imod__ = _spelled
    __and__ = __rand__ = __iand__ = __or__ = __ror__ = __ior__ = __xor__ = __rxor__ = __ixor__ = __invert__ = _spelled
    __lt__ = __le__ = __gt__ = __ge__ = __eq__ = __ne__ = __pos__ = __abs__ = __divmod__ = __rdivmod__ = _spelled
    __getitem__ = __setitem__ = __len__ = __iter__ = __bool__ = __float__ = __index__ = __format__ = _spelled
    __array__ = __array_ufunc__ = __array_function__ = __copy__ = __deepcopy__ = item = detach = astype = _spelled
    sum = mean = var = std = prod = max = min = cumsum = cumprod = any = all = argmax = argmin = argsort = _spelled
    reshape = transpose = ravel = flatten = squeeze = swapaxes = copy = repeat = take = diagonal = trace = _spelled
    __round__ = dot = clip = round = exp = exp2 = expm1 = log = log2 = log10 = log1p = sqrt = cbrt = nonzero = _spelled
    sigmoid = relu = sin = cos = tan = sinh = cosh = tanh = arcsin = arccos = arctan = arcsinh = arccosh = _spelled
    arctanh = arctan2 = hypot = fabs = rint = deg2rad = rad2deg = radians = degrees = conj = conjugate = _spelled
    __hash__ = object.__hash__  # == compares entries, as in NumPy, but each node is a key of its own
    __pandas_priority__ = 5000  # so that `series * node` comes here too


def make(op: Any, inputs: tuple[Node, ...], options: dict[str, Any], value: Any, requires_grad: bool) -> Node:
    node = object.__new__(Node)
    node.op, node.inputs, node.options = op, inputs, options
    node._value, node.requires_grad, node.serial = value, requires_grad, next_serial()
    node._grad = node.name = node.equivalent = node.notes = node.call = None
    return node


def constant(value: Any, name: str | None = None) -> Node:
    """Data: a node that gets no gradient. A Python number stays one, and so takes the dtype that it meets."""
    node = value.detach() if isinstance(value, Node) else make(None, (), {}, private(INTAKE["numbers"](value)), False)
    return node if name is None else node.named(name)


def private(value: Any, floats: bool = False) -> Any:
    """The value as nobody can change it under the graph: an array is copied, unless its memory is read-only."""
    if not isinstance(value, np.ndarray):
        return value
    owner: Any = value
    while isinstance(owner, np.ndarray) and not owner.flags.writeable:
        owner = owner.base
    value = value.astype(float if floats and value.dtype.kind != "f" else value.dtype, copy=owner is not None)
    value.flags.writeable = False
    return value if value.ndim else value[()]
