"""The whole file: its imports, its helpers, its guards and the function."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence

from ...ops import Node, revisiting
from ...ops.base.decisions import Decision
from ..formula.tree import Symbol
from ..lesson.chain import Chain
from ..outline.boxes import Outline
from ..outline.decisions import decisions_of
from .function import FunctionBody
from .helpers import HELPERS
from .literals import literal
from .statements import Statement

MAX_DEFAULT = 400  # entries of an array with no name that are written into the code
WIDTH = 100
TRIES_ALWAYS = "@functools.partial(refusing_underflow, always=True)  # NumPy does not report every underflow"


def source(chain: Chain) -> str:
    """Return Python that defines `value_and_grad(<variables>, <data>)`.

    It covers the whole graph, even of a summary.
    """
    return source_of(chain.outline)


@revisiting()
def source_of(outline: Outline) -> str:
    decisions = decisions_of(outline.order)
    outline = outline.with_steps_to([decision.node for decision in decisions])
    function = FunctionBody(outline, {}, decisions)
    body, inputs = function.lines, function.inputs
    guards = list(_guards(function, decisions))
    used = Statement((), "\n".join(body)).reads
    defaults = dict.fromkeys(_defaults(outline, inputs))
    parameters = [f"{x.name}={x.name}" if node in defaults else x.name for node, x in inputs.items()]
    modules = [name for name in ("scipy.linalg", "scipy.special") if any(f"{name}." in line for line in body[:-1])]
    imports = ["numpy as np", *modules]
    head = []
    if any("np.where(" in line for line in body):
        head.append('@np.errstate(all="ignore")  # np.where computes the branch that it does not take, too')
    elif any("1 / np.cosh(" in line for line in body):
        head.append('@np.errstate(over="ignore")  # if a cosh overflows, its reciprocal is rightly 0')
    if "nudge" in used:
        head.append(TRIES_ALWAYS if function.must_always_try else "@refusing_underflow")
        imports.insert(0, "functools")
        parameters.append("nudge=lambda g, *factors: g")
        used = used | {"refusing_underflow"}
    if any("np.seterr(" in line for line in body[:-1]):
        head.append("@np.errstate()  # so that np.seterr holds only in here")
    head.append(f"def value_and_grad({', '.join(parameters)}):")
    lines = [*_conversions(inputs), *guards, *body]
    parts = [
        "\n".join(f"import {module}" for module in imports),
        "\n".join(f"{inputs[node].name} = {literal(node.value)}" for node in defaults),
        *(text.strip() for name, text in HELPERS.items() if name in used),
        "\n".join([*head, textwrap.indent("\n".join(lines), "    ")]),
    ]
    return "\n\n\n".join(filter(None, parts)) + "\n"


def _defaults(outline: Outline, inputs: Mapping[Node, Symbol]) -> list[Node]:
    """Return the last arguments, as far as they are small arrays that the user did not name."""
    found: list[Node] = []
    for node in reversed(list(inputs)):
        if node.requires_grad or node in outline.given or node.size > MAX_DEFAULT:
            break
        found.insert(0, node)
    return found


def _conversions(inputs: Mapping[Node, Symbol]) -> Iterator[str]:
    """Yield the lines that convert the arguments.

    Labels may come as floats, and data as integers, which would wrap around. Python's numbers raise, or turn
    complex, where NumPy's give inf or NaN.
    """
    for node, symbol in inputs.items():
        if symbol.node.dtype == int and node.dtype != int:
            yield f"{symbol.name} = np.asarray({symbol.name}, int)"
    arrays = [symbol.name for node, symbol in inputs.items() if node.shape and symbol.node.dtype == float]
    if len(arrays) == 1:
        yield f"{arrays[0]} = np.asarray({arrays[0]}, float)"
    elif arrays:
        yield f"{', '.join(arrays)} = (np.asarray(array, float) for array in ({', '.join(arrays)}))"
    numbers = [symbol.name for node, symbol in inputs.items() if not node.shape and symbol.node.dtype.kind == "f"]
    if numbers:
        yield f"{', '.join(numbers)} = {', '.join(f'np.float64({name})' for name in numbers)}"


def _guards(function: FunctionBody, decisions: Sequence[Decision]) -> Iterator[str]:
    """Return a check of the lengths that the code has built in.

    It finds them by printing it again for other lengths.
    """
    lengths = sorted({n for node in function.inputs for n in node.shape if n > 1})

    def holds(changed: list[int]) -> bool:
        try:
            return (
                FunctionBody(function.outline, {n: n + max(lengths) for n in changed}, decisions).lines
                == function.lines
            )
        except (ValueError, TypeError, IndexError):
            return False

    fixed = [] if not lengths or holds(lengths) else [n for n in lengths if not holds([n])] or lengths
    found = {}
    for node, symbol in function.inputs.items():
        for k, n in enumerate(node.shape):
            if n in fixed or n in function.fixed_lengths:
                found[f"{symbol.name}.shape[{k}]"] = n
    if found:
        condition = " and ".join(f"{axis} == {n}" for axis, n in found.items())
        yield f'assert {condition}, "these lengths are built in"'
