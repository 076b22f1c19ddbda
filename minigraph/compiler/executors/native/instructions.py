"""The vector instructions for each kind of term."""

from collections.abc import Sequence

from ....ops import BOOL, FLOAT64
from ..terms import Term
from .elementary import FUNCTIONS
from .ir import Vector, element_type

PREDICATES = {"less": "olt", "less_equal": "ole", "equal": "oeq", "not_equal": "une"}
BINARY = {"add": "add", "sub": "sub", "mul": "mul", "div": "div", "logical_and": "and", "logical_or": "or"}
INTRINSICS = {"abs": "fabs", "sqrt": "sqrt", "fma": "fmuladd"}


def element_of(term: Term) -> str:
    return "i1" if term.dtype == BOOL else element_type(term.dtype)


def computed(term: Term, inputs: Sequence[Vector], first_input: Term) -> Vector:
    op, (x, *rest) = term.op, inputs
    if op == "cast" and x.element == "i1":
        return x.code.constant(0, element_of(term), x.lanes).replaced(x, 1)
    if op == "cast":
        to_float = "fpext" if term.dtype == FLOAT64 else "fptrunc"
        return x.convert({"f": to_float, "i": "sitofp"}.get(first_input.dtype.kind, "uitofp"), element_of(term))
    if op in FUNCTIONS:
        return FUNCTIONS[op](*(x.convert("fpext", "double") for x in inputs)).convert("fptrunc", element_of(term))
    if op in PREDICATES:
        return x.compare(PREDICATES[op], *rest)
    if op in BINARY:
        return x.binary(BINARY[op], *rest)
    if op in INTRINSICS:
        return x.call(INTRINSICS[op], *rest)
    if op == "where":
        return rest[1].replaced(x, rest[0])
    if op == "logical_not":
        return x.binary("xor", 1)
    assert op == "neg", op
    return -x
