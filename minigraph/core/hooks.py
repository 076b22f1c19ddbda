"""Where the rest of minigraph plugs in. The core works with every hook left empty.

There are three more hooks: `Op.rewrite` and `Node.notes` in graph.py, and the methods of `Tape` in derivative.py.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from .graph import Node, Op, Options


@dataclass(slots=True)
class Hooks:
    """The steps that a layer may take over."""

    # A subclass of Node with more methods, of which every node is then made.
    node_type: type[Node] | None = None
    # Turns what a user gives to `Node` or `constant` into numbers.
    read_numbers: Callable[[Any], Any] | None = None
    # Turns an op's arguments into operands that are all nodes or all plain.
    coerce_operands: Callable[[Op, tuple[Any, ...]], tuple[Any, ...]] | None = None
    # What `backward` calls in place of `backprop`, with the same arguments, to do more around that sweep.
    around_backprop: Callable[..., dict[Any, Any]] | None = None
    # Is told when a number in an op or a rule leaves the range of a float.
    on_underflow: Callable[[], None] | None = None
    # Fills in an op from its pickled attributes, which an earlier release may have written.
    restore_op: Callable[[Op, dict[str, Any]], None] | None = None


hooks = Hooks()


def quiet_errors() -> np.errstate:
    """Return the context in which NumPy warns of nothing. A NaN may yet go unused, so that would be too early."""
    return np.errstate(all="ignore", under="call", over="call", call=_tell_of_underflow)


def _tell_of_underflow(kind: str, flags: int) -> None:
    if hooks.on_underflow:
        hooks.on_underflow()


class AbstractValue:
    """A value that is not known yet, as while `compile` traces a function. A subclass says what ops make of it."""

    def result_of(self, op: Op, values: Sequence[Any], options: Options) -> AbstractValue:
        """Return what `op` gives for these values, of which this is one."""
        raise NotImplementedError


class Cotangent:
    """A gradient that is more than an array, such as one with a mask. A subclass takes each step back by itself."""

    def __add__(self, other: Any) -> Cotangent:
        raise NotImplementedError

    def vjp(self, op: Op, i: int, out: Any, inputs: Sequence[Any], options: Options) -> Any:
        """Return the gradient at input i of `op`, where this is the gradient at its result `out`."""
        raise NotImplementedError

    def dense(self) -> Any:
        """Return the gradient as an array or a node."""
        raise NotImplementedError
