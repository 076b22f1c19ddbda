"""What an op may say about itself. Nearly all of it is for the layers that draw, batch and compile."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import DTypeLike

Rule = Callable[..., Any]  # each op has its own inputs and options


@dataclass(frozen=True, kw_only=True, slots=True)
class Facts:
    """The keyword arguments of an op's declaration."""

    # How it is written
    shown: Any = None  # the rule as a textbook prints it or, for an Elementwise op, a list of them
    sympy: str | None = None  # the op for SymPy, in its inputs a, b and c
    numpy: Sequence[Any] = ()  # NumPy's functions that mean this op, other than its `forward`
    internal: bool = False  # users never type it

    # What it takes and gives
    shape: Rule | None = None  # the shape of the result, from the inputs' shapes and the options
    dtype: DTypeLike | None = None  # of the result, if that does not follow from the inputs
    variadic: bool = False  # it takes any number of inputs
    integers: bool = False  # it keeps integers as they are
    stacked: bool = False  # it takes stacks of matrices
    reduces: bool = False  # it collapses the axes in its option `axis`
    along: bool = False  # it works along `axis`, and keeps the shape
    view: bool = False  # in NumPy, its result shares memory with its input

    # Its derivative
    linear: bool = False  # it is linear in its inputs
    domain: tuple[float, float] | None = None  # where the first input must lie
    kink: Rule | None = None  # a function of the inputs that is zero where the slope jumps
    fractions: Mapping[int, Rule] = field(default_factory=dict)  # by input, a partial as (numerator, denominator)
    tails: Mapping[int, Rule] = field(default_factory=dict)  # by input, a partial that underflows as k·eᵘ: (k, u)
    selects: bool = False  # a zero slope means that the input went unused
    drops: bool = False  # some entries of its input may go unused
    withholds: bool = False  # it changes no value, and only marks where there is no slope

    # Other ways to compute it
    expansion: Rule | bool | None = None  # the same values in simpler ops. True says that `forward` runs on nodes
    log: Callable[[], Rule] | None = None  # returns the op for the log of this one
    complement: Callable[[], Rule] | None = None  # returns the op for 1 minus this one
    lapack: bool = False  # it calls LAPACK, which may start threads
