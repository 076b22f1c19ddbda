"""`explain`: the forward pass and the chain rule, step by step, as text or LaTeX."""

import itertools
import textwrap
from collections.abc import Callable, Iterator
from typing import Any

from ..core.backprop import require_single_number
from ..core.node import Node
from .chain import Chain
from .formula import ZERO, Formula, Slope, Value, number
from .latex import FOREIGN, latex
from .lesson import Equation, Lesson, Line, Remark
from .notation import Notation, text
from .outline import MAX_BOXES, Box, Outline
from .symbolic import Symbolic

TEXT_WIDTH = 100
PAGE_WIDTH = 76  # in characters of the text form, which is what a LaTeX line is judged by
MAX_EXPANDED = 20_000
DOCUMENT = r"""\documentclass{article}
\usepackage[margin=2cm]{geometry}
\usepackage{amsmath}
\allowdisplaybreaks
\begin{document}
%s
\end{document}
"""


def explain(node: Node, max_steps: int = MAX_BOXES) -> "Derivation":
    """Derive the gradient of `node`, a single number, in the names of its graph.

    A graph with more than `max_steps` inputs and results is summarised.
    """
    outline = Outline(node, max_boxes=max_steps)
    require_single_number(node, "explain")
    return Derivation(Chain(outline))


class Derivation:
    """It prints as text, and is typeset in notebooks."""

    def __init__(self, chain: Chain) -> None:
        self._chain = chain
        self._steps = Lesson(chain).steps

    def __repr__(self) -> str:
        phases = self._phases(_text_rows, "\n", "\n\n")
        return "\n\n".join(f"{phase}\n{textwrap.indent(body, '  ')}" for phase, body in phases)

    def latex(self, document: bool = False) -> str:
        """An `align*` environment, which needs amsmath. With `document`, a whole file for pdflatex."""
        body = f"\\begin{{align*}}\n{self._aligned()}\n\\end{{align*}}"
        return DOCUMENT % body if document else body

    def formula(self, name: str | Node) -> Any:
        """The gradient at the node of that name, as a SymPy expression in the user's names."""
        box = self._box(name)
        definitions: dict[Formula, Formula] = {m: number(n) for n, m in self._chain.counts.items()}
        for other in self._chain.outline.boxes:
            if other.formula and not other.node.name:
                definitions[other.symbol] = other.formula
            if other.kind == "data" and not other.node.name:
                definitions[other.symbol] = Value(other.node.value)
            if other in self._chain.gradients or not self._chain.links[other]:
                definitions[self._chain.slope(other)] = self._chain.gradients.get(other, ZERO)
        if _expanded_size(self._chain.slope(box), definitions, {}) > MAX_EXPANDED:
            raise ValueError(f"The gradient of {box.symbol.name} has no formula of a readable size. Name more steps.")
        return Symbolic(definitions)(self._chain.slope(box))

    def _repr_latex_(self) -> str:
        rows = FOREIGN.sub(lambda code: rf"\text{{{chr(int(code[1], 16))}}}", self._aligned())
        return f"$\\displaystyle\\begin{{aligned}}\n{rows}\n\\end{{aligned}}$"

    def _box(self, name: str | Node) -> Box:
        boxes = [box for box in self._chain.outline.boxes if box.gradient is not None]
        for box in boxes:
            if box.node is name or (isinstance(name, str) and text.name(name) == text(box.symbol)):
                return box
        names = textwrap.shorten(", ".join(box.symbol.name for box in boxes), 200, placeholder=" …")
        raise ValueError(f"{name!r} has no gradient in this derivation. These have: {names or 'none'}.")

    def _phases(self, rows: Callable[[Line], list[str]], newline: str, gap: str) -> Iterator[tuple[str, str]]:
        """Each phase with its text. The steps of the backward pass have a gap between them."""
        for phase, steps in itertools.groupby(self._steps, lambda step: step.phase):
            paragraphs = (newline.join(row for line in step.lines for row in rows(line)) for step in steps)
            yield phase, (gap if phase == "Backward pass" else newline).join(paragraphs)

    def _aligned(self) -> str:
        phases = self._phases(_latex_rows, " \\\\\n", " \\\\[1.5ex]\n")
        return " \\\\[3ex]\n".join(f"&\\textbf{{{phase}}} \\\\\n{body}" for phase, body in phases)


def _expanded_size(formula: Formula, definitions: dict[Formula, Formula], sizes: dict[Formula, float]) -> float:
    """The size once all definitions are put in, which is infinite if a gradient has none."""
    if formula in definitions:
        if formula not in sizes:
            sizes[formula] = _expanded_size(definitions[formula], definitions, sizes)
        return sizes[formula]
    if isinstance(formula, Slope):
        return float("inf")
    return 1 + sum(_expanded_size(arg, definitions, sizes) for arg in formula.args)


def _rows(equation: Equation, width: int) -> list[list[Formula]]:
    """The right-hand sides, broken into rows before an equals sign."""
    rows: list[list[Formula]] = [[]]
    for side in equation.sides[1:]:
        if rows[-1] and len(" = ".join(map(text, [equation.sides[0], *rows[-1], side]))) > width:
            rows.append([])
        rows[-1].append(side)
    return rows


def _worded(remark: Remark, notation: Notation) -> str:
    return "".join(notation.prose(part) if isinstance(part, str) else notation(part) for part in remark)


def _text_rows(line: Line) -> list[str]:
    if not isinstance(line, Equation):
        return [_worded(line, text)]
    left = text(line.sides[0])
    rows = ["".join(f" = {text(side)}" for side in row) for row in _rows(line, TEXT_WIDTH)]
    rows[-1] += f"   ({line.aside})" * bool(line.aside)
    return [left + rows[0], *(" " * len(left) + row for row in rows[1:])]


def _latex_rows(line: Line) -> list[str]:
    if not isinstance(line, Equation):
        return ["&" + _worded(line, latex)]
    rows = ["&" + " ".join(f"= {latex(side)}" for side in row) for row in _rows(line, PAGE_WIDTH)]
    rows[-1] += rf" \qquad {latex.prose(f'({line.aside})')}" * bool(line.aside)
    return [f"{latex(line.sides[0])} {rows[0]}", *rows[1:]]
