"""What Python itself asks of a node: operators, length and truth."""

from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import numpy as np

from ..core.node import SPELLINGS, Node, make
from .conversions import require_no_object_array
from .elementwise import cast, detach
from .inplace import mark_changed
from .intake import as_node
from .signatures import Array, Untraced
from .spellings import spells
from .tracing import UNKNOWN_VALUE, is_traced, is_weak

ARITHMETIC = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "truediv": np.divide, "pow": np.power}
OTHERS = {"matmul": np.matmul, "floordiv": np.floor_divide, "mod": np.remainder}
BITWISE = {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}
RELATIONS = {
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "eq": np.equal,
    "ne": np.not_equal,
}
Operator = Callable[[Any, Any], Any]


def declare_operator(name: str, apply: Operator) -> None:
    """`a + b`, `1 + a` and `a += b`."""
    SPELLINGS[f"__{name}__"] = apply
    SPELLINGS[f"__r{name}__"] = lambda self, other: apply(other, self)
    SPELLINGS[f"__i{name}__"] = lambda self, other: _in_place(apply, self, other)


def declare_operators() -> None:
    """Each means what NumPy's function does."""
    for name, ufunc in (ARITHMETIC | OTHERS | BITWISE).items():
        declare_operator(name, SPELLINGS[ufunc])
    SPELLINGS.update({f"__{name}__": SPELLINGS[ufunc] for name, ufunc in RELATIONS.items()})
    SPELLINGS.update({"__divmod__": np.divmod, "__rdivmod__": lambda self, other: np.divmod(other, self)})


def _in_place(apply: Operator, old: Node, other: Any) -> Any:
    if is_variable(old):
        raise TypeError(
            "Updating a variable in place would grow its graph for ever. Make a new variable for each step: "
            "w = Node(w.value - step * w.grad). To keep a running total, start from 0 rather than Node(0)."
        )
    new = apply(old, other)
    if not old.shape:  # NumPy's single numbers never change either
        return new
    require_no_object_array(old)
    if new.shape != old.shape:
        raise ValueError(f"An array of shape {old.shape} cannot grow to {new.shape} in place. Write x = x + y.")
    if not np.can_cast(new.dtype, old.dtype, "same_kind"):
        raise TypeError(f"An array of {old.dtype} cannot hold {new.dtype} in place. Write x = x + y.")
    mark_changed(old)
    return new if new.dtype == old.dtype else cast(new, old.dtype)


def is_variable(node: Node) -> bool:
    return node.op is None and node.requires_grad


@spells("detach")
def _detach(x: Node) -> Node:
    """The same value as a constant."""
    return detach(x) if is_traced(x) else make(None, (), {}, as_node(x)._value, False)


@spells("item")
def _item(x: Array, *args: int) -> Untraced:
    return as_node(x).value.item(*args)


@spells("__len__")
def _length(x: Node) -> int:
    if not x.shape:
        raise TypeError(UNKNOWN_VALUE if is_traced(x) and is_weak(x._value) else "A single number has no length.")
    return int(x.shape[0])


@spells("__iter__")
def _entries(x: Node) -> Iterator[Node]:
    return (x[i] for i in range(len(x)))


@spells("__setitem__")
def _refuse_assignment(x: Node, key: Any, value: Any) -> NoReturn:
    raise TypeError("A node cannot be changed. Build a new one with where, stack or concatenate.")


@spells("__index__")
def _whole_number(x: Node) -> int:
    if not is_traced(x) and (x.shape or x.dtype.kind not in "iu"):
        raise TypeError("This node is no whole number. Use int(node.item()).")
    return int(x.value)


spells("__bool__")(lambda x: bool(as_node(x).value))
spells("__format__")(lambda x, spec: format(x.value, spec) if spec else repr(x))
# A single number cannot change. An array's copy is a new node, as `+=` on it must leave the original usable.
spells("__copy__", "__deepcopy__")(lambda x, memo=None: x.copy() if x.shape and not is_variable(x) else x)
